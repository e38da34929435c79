"""Which tiles each query scans: all that its reach touches, or those on its list."""

from typing import NamedTuple

import numpy as np

from .first_tile import run_length, scan_first_tiles
from .jit import helper, kernel
from .lanes import (
    LANES,
    clamp,
    clear_lowest,
    load,
    lowest_bit,
    multiply_add,
    passes,
    splat,
    subtract,
)
from .panels import Bytes
from .scan import BATCH, Scan, prepare, scan_tile
from .tree import Tree


class Route(NamedTuple):
    """Where queries go after their first tiles: down a tree, if it has tiles, and by a list."""

    tree: Tree
    stack: np.ndarray
    tiles: np.ndarray  # pairs with one tile are next to each other
    queries: np.ndarray


@kernel
def search_tiles(
    scan: Scan, squares: np.ndarray, rounded: Bytes, route: Route, stop: np.ndarray
) -> None:
    """One kernel serves every index, since most of its compilation would be repeated."""
    _search_tiles(scan, squares, rounded, route, stop)


@helper
def _search_tiles(
    scan: Scan, squares: np.ndarray, rounded: Bytes, route: Route, stop: np.ndarray
) -> None:
    prepare(scan, squares, rounded)
    scan_first_tiles(scan, stop)
    if len(route.tree.cuts):
        _scan_tree(scan, route.tree, route.stack, stop)
    _scan_lists(scan, route.tiles, route.queries, stop)


@helper
def _scan_lists(scan: Scan, tiles: np.ndarray, queries: np.ndarray, stop: np.ndarray) -> None:
    first = 0
    while first < len(tiles) and not stop[0]:
        count = run_length(tiles, first, BATCH)
        for i in range(count):
            scan.scratch.active[i] = queries[first + i]
        scan_tile(scan, tiles[first], count)
        first += count


@helper
def _scan_tree(scan: Scan, tree: Tree, stack: np.ndarray, stop: np.ndarray) -> None:
    """Scan every tile that a query's reach touches, but its first.

    A batch of nearby queries descends together, nearer child first. The tests are per query.
    """
    total = len(scan.queries.rows)
    for first in range(0, total, BATCH):
        end = min(first + BATCH, total)
        middle = scan.queries.coordinates[(first + end) // 2]
        stack[0, 0] = 0
        stack[0, 1] = len(tree.cuts)
        depth = 1
        while depth and not stop[0]:
            depth -= 1
            a = stack[depth, 0]
            b = stack[depth, 1]
            m = (a + b) // 2
            if b - a == 1:
                count = _activate(scan, tree.boxes[a], first, end, a)
                if count:
                    scan_tile(scan, a, count)
            elif _touched(scan, tree.boxes[len(tree.cuts) + m], first, end):
                right_first = middle[tree.axes[m]] >= tree.cuts[m]
                left = depth + 1 - right_first
                right = depth + right_first
                stack[left, 0], stack[left, 1], stack[right, 0], stack[right, 1] = a, m, m, b
                depth += 2


@helper
def _reaching(scan: Scan, box: np.ndarray, first: int) -> int:
    """A bit for each query of one panel whose reach touches the box."""
    panel = scan.queries.panels[first // LANES]
    total = splat(np.float32(0))
    for axis in range(box.shape[1]):
        line = load(panel, (axis,))
        gap = subtract(line, clamp(line, splat(box[0, axis]), splat(box[1, axis])))
        total = multiply_add(total, gap, gap)
    return passes(total, load(scan.queries.box_limits, (first,)))


@helper
def _touched(scan: Scan, box: np.ndarray, first: int, end: int) -> bool:
    while first < end and not _reaching(scan, box, first):
        first += LANES
    return first < end


@helper
def _activate(scan: Scan, box: np.ndarray, first: int, end: int, tile: int) -> int:
    """In a mutual search, the rows of a later tile will offer themselves."""
    count = 0
    for start in range(first, end, LANES):
        mask = _reaching(scan, box, start)
        while mask:
            query = start + lowest_bit(mask)
            scan.scratch.active[count] = query
            first_tile = scan.queries.first_tiles[query]
            count += first_tile > tile if len(scan.own.locks) else first_tile != tile
            mask = clear_lowest(mask)
    return count
