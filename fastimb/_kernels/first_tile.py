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
    WORD_BYTES,
    as_floats,
    least,
    lesser,
    load,
    only_above,
    passes,
    splat,
    store,
)
from .panels import dots, group_from
from .scan import STRETCH, Scan, append_mask, byte_limit, float_limit, rank_masks, shift_query

FOLD = 64
_WHOLE_SUMS = WORD_BYTES == 4  # narrower words wrap, and so are in no order
_FEWEST_WORDS = 16  # below this, float32 scores cost little beside ranking


@helper
def scan_first_tiles(scan: Scan, stop: np.ndarray) -> None:
    """Queries with one first tile are next to each other."""
    first_tiles = scan.queries.first_tiles
    starts = scan.tiles.starts
    query = 0
    while query < len(first_tiles) and not stop[0]:
        tile = first_tiles[query]
        count = 1
        while (
            count < GROUP
            and query + count < len(first_tiles)
            and first_tiles[query + count] == tile
        ):
            count += 1
        for first in range(starts[tile], starts[tile + 1], STRETCH // LANES):
            n_panels = min(STRETCH // LANES, starts[tile + 1] - first)
            _scan_stretch(scan, tile, first, n_panels, query, count)
        query += count


@helper
def _scan_stretch(scan: Scan, tile: int, first: int, n_panels: int, query: int, count: int) -> None:
    """Rounding words and their limits to float32 keeps their order, so it needs no margin."""
    tiles = scan.tiles
    queries = scan.queries
    scratch = scan.scratch
    by_bytes = _WHOLE_SUMS and tiles.byte_panels.shape[1] >= _FEWEST_WORDS
    for i in range(count):
        by_bytes &= byte_limit(scan, tile, query + i)[1]
    for i in range(count):
        scratch.squares[i] = 0 if by_bytes else shift_query(scan, tile, query + i, i)
        scratch.limits[i] = np.nan  # the last round's cut, which nothing has passed yet
    for p in range(first, first + n_panels):
        at = (p - first) * LANES
        if _WHOLE_SUMS and by_bytes:
            bias = load(tiles.byte_biases, (p,))
            group = group_from(query, query + count - 1)
            for i, sums in enumerate(dots(tiles.byte_panels[p], bias, queries.words, group)):
                store(scratch.scores, (i, at), as_floats(sums))
        else:
            bias = load(tiles.biases, (p,))
            lines = dots(tiles.panels[p], bias, scratch.shifted, group_from(0, GROUP))
            for i, line in enumerate(lines):
                store(scratch.scores, (i, at), line)
    if by_bytes:
        first_spare = (tiles.starts[tile] - first) * LANES + tiles.sizes[tile]
        scratch.scores[:count, first_spare : n_panels * LANES] = np.nan
    for round_ in range(2):
        masks = 0
        for i in range(count):
            if by_bytes:
                limit = byte_limit(scan, tile, query + i)[0] - queries.byte_shifts[query + i]
            else:
                limit = float_limit(scan, query + i, scratch.squares[i])
            cut = np.float32(limit)
            if queries.box_limits[query + i] < 0 or cut <= scratch.limits[i]:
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
