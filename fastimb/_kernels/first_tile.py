"""The first tile that a query scans, when it may have no bound yet.

A plain scan would then send every row to be ranked. So scores are kept, and ranked in two rounds:
about k of the lowest, and then whatever else passes the reach that those leave. The cut between
the rounds only orders the work, so it needs no margin.
"""

import numpy as np

from .jit import helper
from .lanes import (
    GROUP,
    LANES,
    least,
    lesser,
    load,
    only_above,
    passes,
    splat,
    store,
)
from .scan import STRETCH, Scan, append_mask, float_limit, float_scores, rank_masks, shift_query

FOLD = 64


@helper
def run_length(tiles: np.ndarray, first: int, most: int) -> int:
    """How many entries from `first` on name the same tile, up to `most`."""
    count = 1
    while count < min(most, len(tiles) - first) and tiles[first + count] == tiles[first]:
        count += 1
    return count


@helper
def scan_first_tiles(scan: Scan, stop: np.ndarray) -> None:
    """Queries with one first tile are next to each other."""
    first_tiles = scan.queries.first_tiles
    starts = scan.tiles.starts
    query = 0
    while query < len(first_tiles) and not stop[0]:
        tile = first_tiles[query]
        count = run_length(first_tiles, query, GROUP)
        for first in range(starts[tile], starts[tile + 1], STRETCH // LANES):
            n_panels = min(STRETCH // LANES, starts[tile + 1] - first)
            _scan_stretch(scan, tile, first, n_panels, query, count)
        query += count


@helper
def _scan_stretch(scan: Scan, tile: int, first: int, n_panels: int, query: int, count: int) -> None:
    scratch = scan.scratch
    for i in range(count):
        scratch.squares[i] = shift_query(scan, tile, query + i, i)
        scratch.limits[i] = np.nan  # the last round's cut, which nothing has passed yet
    for p in range(n_panels):
        for i, line in enumerate(float_scores(scan, first + p)):
            store(scratch.scores, (i, p * LANES), line)
    for round_ in range(2):
        masks = 0
        for i in range(count):
            cut = np.float32(float_limit(scan, query + i, scratch.squares[i]))
            if scan.queries.box_limits[query + i] < 0 or cut <= scratch.limits[i]:
                continue
            if round_ == 0:
                cut = _kth_lowest(scan, i, n_panels, cut)
            for p in range(n_panels):
                scores = load(scratch.scores, (i, p * LANES))
                mask = passes(scores, splat(cut)) & ~passes(scores, splat(scratch.limits[i]))
                masks = append_mask(scratch, masks, mask, query + i, first + p)
            scratch.limits[i] = cut
        rank_masks(scan, tile, masks, 0, False)


@helper
def _kth_lowest(scan: Scan, line: int, n_panels: int, most: np.float32) -> np.float32:
    """A score with k or more at or below it, from the minima of FOLD columns; `most` if lower."""
    folded = scan.scratch.folded
    endless = splat(np.float32(np.inf))
    for at in range(0, FOLD, LANES):
        lowest = endless
        for start in range(at, n_panels * LANES, FOLD):
            lowest = lesser(load(scan.scratch.scores, (line, start)), lowest)
        store(folded, (at,), lowest)
    taken = np.float32(-np.inf)
    for _ in range(scan.own.lists.rows.shape[1]):
        lowest = endless
        for at in range(0, FOLD, LANES):
            lowest = lesser(only_above(load(folded, (at,)), splat(taken)), lowest)
        taken = least(lowest)
        if taken >= most:
            return most
    return taken
