"""A kd-tree whose leaves are tiles.

A node is a range [a, b) of tiles and splits at m = (a + b) // 2, so it needs no links. Splits come
from a sample and only steer rows to tiles; boxes come from the rows, and they alone prune.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .lanes import LANES

MOST_DEPTH = 64
_SPREAD_PAIRS = 128


class Tree(NamedTuple):
    axes: np.ndarray  # by m
    cuts: np.ndarray  # by m; a row at or above the cut goes right
    boxes: np.ndarray  # (low, high) corners: of tile t at t, of the node split at m at tiles + m


@kernel
def split_nodes(
    sample: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    spreads: np.ndarray,
    tree: Tree,
) -> None:
    """Cut each node's share of the sample on its widest axis, in proportion to its tiles."""
    share = len(sample) // len(tree.cuts)
    for node in range(len(nodes)):
        a = nodes[node, 0]
        b = nodes[node, 1]
        first = a * share
        count = (b - a) * share
        m = (a + b) // 2
        pairs = min(count // 2, _SPREAD_PAIRS)
        spreads[:] = 0
        for pair in range(pairs):
            i = first + pair * (count // 2) // pairs
            one = sample[order[i]]
            other = sample[order[i + count // 2]]
            for axis in range(len(spreads)):
                spreads[axis] += np.sqrt(abs(one[axis] - other[axis]))  # so no outlier decides
        widest = spreads.argmax()
        for i in range(first, first + count):
            keys[i] = sample[order[i], widest]
        _select(keys, order, first, first + count, m * share)
        tree.axes[m] = widest
        tree.cuts[m] = keys[m * share]


@helper
def _select(keys: np.ndarray, order: np.ndarray, low: int, high: int, rank: int) -> None:
    """Quickselect on [low, high), with a partition that has no branch to mispredict."""
    while high - low > 1:
        pivot = keys[(low + high) // 2]
        below = _partition(keys, order, low, high, pivot, False)
        if rank < below:
            high = below
        elif below > low:
            low = below
        else:  # the pivot is the least key: step over all that equal it
            low = _partition(keys, order, low, high, pivot, True)
            if rank < low:
                return


@helper
def _partition(
    keys: np.ndarray, order: np.ndarray, low: int, high: int, pivot: float, inclusive: bool
) -> int:
    edge = low
    for i in range(low, high):
        key = keys[i]
        row = order[i]
        keys[i] = keys[edge]
        order[i] = order[edge]
        keys[edge] = key
        order[edge] = row
        edge += (key < pivot) | (inclusive & (key == pivot))
    return edge


@kernel
def descend(panels: np.ndarray, tree: Tree, ends: np.ndarray, tiles: np.ndarray) -> None:
    """The tile of each lane of each panel. Lanes take each step together, to hide its latency."""
    count = len(tree.cuts)
    for p in range(len(panels)):
        found = tiles[p * LANES :]
        found[:LANES] = 0
        ends[:] = count
        span = 1
        while span < count:
            span *= 2
            for lane in range(LANES):
                a = found[lane]
                b = ends[lane]
                m = (a + b) >> 1
                right = panels[p, tree.axes[m], lane] >= tree.cuts[m]
                found[lane] = a + right * (m - a)
                ends[lane] = m + right * (b - m)
