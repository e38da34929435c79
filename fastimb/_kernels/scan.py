"""The fused scan: filter a tile for some queries, and rank what passes by the true distance.

Scores stay in registers and leave only as bits. Each filter passes every row whose coordinates
lie within a query's reach p (see `panels`), which is all that exactness needs.

Float32. With q and r taken from the tile's origin, |q - r| <= p means
|r|²/2 - q.r <= (p² - |q|²)/2. Such an r has |r|² <= 2|q|² + 2p², so with D axes and unit roundoff
e, the errors of the shift, the bias, the D-term sum and |q|² total less than
6 (D + 4) e (|q|² + p²), fused or not. The limit is raised by that much.

Bytes. Sums of codes are exact, and each code is a known distance from its point, so by the
triangle inequality the codes lie within p + error(q) + error(r) of each other. Half of their
squared distance, rounded either way, is |r|² // 2 - q.r + (|q|² + 1) // 2. An int16 holds that
modulo 2**16, which leaves every value below a limit as it is and can only add false alarms.

In a mutual search a query scans its own tile as usual, and then only the earlier tiles, all by
bytes. Their rows are its mates: a pair passes within either one's reach, and is offered to both.
"""

from typing import NamedTuple

import numpy as np

from .distance import DenseTable, dense_block
from .jit import estimate, helper, subroutine
from .lanes import (
    GROUP,
    HAS_BYTE_DOT,
    LANES,
    WORD_BYTES,
    Word,
    add_words,
    any_passes,
    clear_lowest,
    dots,
    load,
    lowest_bit,
    passes,
    raise_words,
    splats,
    take,
)
from .panels import (
    POOL_OFFSET,
    Bytes,
    Projection,
    group_from,
    quantise,
    rounding_error,
)
from .ranking import VACANT, NeighborLists, offer_shared
from .screens import MOST_UNSCREENED, ROUNDOFF, RowCodes, codes_within, numbers_within
from .synthesis import fetch_row
from .tiles import Tiles
from .transposing import BLOCK

BATCH = 256  # most queries in one scan
STRETCH = 512  # most rows filtered before limits are brought up to date
MOST_BYTE_LIMIT = 2**30 if WORD_BYTES == 4 else 2**16 - 1

_WRAPS = WORD_BYTES == 2
_LOWEST_WORD = int(np.iinfo(Word).min)
_AHEAD = 16


class Bounds(NamedTuple):
    """How far some queries must still look."""

    lists: NeighborLists
    locks: np.ndarray  # none, unless the search is mutual
    slacks: np.ndarray  # the part of the reach that does not shrink with the distance
    reaches: np.ndarray


class Queries(NamedTuple):
    table: DenseTable
    rows: np.ndarray
    first_tiles: np.ndarray  # by query: its own leaf or list
    panels: np.ndarray
    coordinates: np.ndarray  # the same, a query to a row
    box_limits: np.ndarray  # float32 squared reach; negative once a query needs no more
    words: np.ndarray  # int32, each filled with copies of a word
    byte_shifts: np.ndarray  # what a score lacks of half the codes' squared distance
    byte_errors: np.ndarray
    byte_savings: np.ndarray  # cycles that bytes have saved this query, less those they have wasted
    row_codes: RowCodes
    pair_saving: float  # of bytes, in cycles
    alarm_cycles: int
    any_k: bool


class Scratch(NamedTuple):
    active: np.ndarray  # the queries to scan for
    coarse: np.ndarray  # those of them that use bytes
    shifted: np.ndarray
    limits: np.ndarray
    byte_limits: np.ndarray  # by query, as the next
    byte_shifts: np.ndarray
    mate_limits: np.ndarray  # by row of a stretch
    masks: np.ndarray
    mask_keys: np.ndarray  # query << 40 | slot of lane 0
    hit_queries: np.ndarray
    hit_slots: np.ndarray
    block: np.ndarray  # of hits to measure together: query, its row, the pool's row, its mate
    distances: np.ndarray
    squares: np.ndarray  # these three serve `first_tile`
    scores: np.ndarray
    folded: np.ndarray


class Scan(NamedTuple):
    table: DenseTable
    projection: Projection
    tiles: Tiles
    queries: Queries
    own: Bounds
    mates: Bounds  # in a mutual search, of the whole pool in the order of its tiles
    scratch: Scratch


@helper
def prepare(scan: Scan, squares: np.ndarray, rounded: Bytes) -> None:
    """Fill in the queries from their panels and the squares that `project` gave."""
    queries = scan.queries
    queries.box_limits[:] = -1
    for query in range(len(queries.rows)):
        panel = queries.panels[query // LANES]
        lane = query % LANES
        for axis in range(len(panel)):
            queries.coordinates[query, axis] = panel[axis, lane]
        # 2**-45 covers every float32 underflow.
        scan.own.slacks[query] = 2.02 * scan.projection.error * np.sqrt(squares[query]) + 2.0**-45
        _update_reach(scan, query)
        if len(rounded.words):
            if lane == 0:
                quantise(panel, scan.tiles.steps_per_unit, 1, 0, rounded)
            for word in range(len(rounded.words)):
                bits = rounded.words[word, lane]
                queries.words[query, word] = (bits & 0xFFFF) * 0x10001 if _WRAPS else bits
            half_square = (rounded.squares[lane] + 1) >> 1
            queries.byte_shifts[query] = half_square - POOL_OFFSET * rounded.sums[lane]
            queries.byte_errors[query] = rounding_error(rounded.errors[lane])


@helper
def _shrink(bounds: Bounds, query: int, projection: Projection) -> float:
    # The true distance has rounding and underflow of its own; `lipschitz` allows for the first.
    radius = np.sqrt(bounds.lists.distances[query, 0] + 1e-300) * projection.scale
    bounds.reaches[query] = reach = projection.lipschitz * radius + bounds.slacks[query]
    return reach


@helper
def _update_reach(scan: Scan, query: int) -> None:
    reach = _shrink(scan.own, query, scan.projection)
    settled = scan.queries.any_k and scan.own.lists.rows[query, 0] != VACANT
    scan.queries.box_limits[query] = -1.0 if settled else reach * reach * 1.0001


@helper
def _byte_limit(steps: float) -> float:
    """The highest score of codes within this distance. Every score passes MOST_BYTE_LIMIT."""
    return min(0.5 * steps * steps + 2, MOST_BYTE_LIMIT)


@subroutine
def scan_tile(scan: Scan, tile: int, count: int) -> None:
    """Offer the tile's rows to the first `count` active queries."""
    tiles = scan.tiles
    scratch = scan.scratch
    for first in range(tiles.starts[tile], tiles.starts[tile + 1], STRETCH // LANES):
        stop = min(first + STRETCH // LANES, tiles.starts[tile + 1])
        fine = count
        if HAS_BYTE_DOT and tiles.byte_panels.shape[1]:
            fine = _scan_bytes(scan, tile, first, stop, count)
        masks = 0
        for at in range(0, fine, GROUP):
            group = take(scratch.active, group_from(at, fine - 1))
            scratch.limits[:] = np.nan
            for i in range(min(GROUP, fine - at)):
                query = scratch.active[at + i]
                scratch.limits[i] = float_limit(scan, query, shift_query(scan, tile, query, i))
            limits = splats(scratch.limits, group_from(0, GROUP))
            for p in range(first, stop):
                masks = _record(scratch, masks, float_scores(scan, p), limits, group, p)
        rank_masks(scan, tile, masks, 0, False)


@helper
def float_scores(scan: Scan, panel: int) -> tuple:
    """Of a panel, for each line that `shift_query` has filled."""
    bias = load(scan.tiles.biases, (panel,))
    return dots(bias, scan.tiles.panels[panel], scan.scratch.shifted, group_from(0, GROUP))


@helper
def float_limit(scan: Scan, query: int, square: float) -> float:
    """The highest float32 score within reach, for the square that `shift_query` gave."""
    reach = scan.own.reaches[query]
    margin = 6 * (scan.tiles.panels.shape[1] + 4) * ROUNDOFF * (square + reach * reach)
    return 0.5 * (reach * reach - square) + margin


@helper
def _scan_bytes(scan: Scan, tile: int, first: int, stop: int, count: int) -> int:
    """Scan for the active queries that bytes suit. Move the rest to the front, and count them.

    Bytes suit a query while its margin is small beside its reach and they have saved more than
    their false alarms cost. A query in debt earns slowly, so it tries again only now and then.
    """
    tiles = scan.tiles
    queries = scan.queries
    scratch = scan.scratch
    saving = int((stop - first) * LANES * queries.pair_saving)
    is_mutual = len(scan.own.locks) > 0
    is_shifted = _WRAPS or is_mutual  # otherwise the limit takes the shift, at no cost
    fine = coarse = 0
    widest = 0.0
    for i in range(count):
        query = scratch.active[i]
        margin = queries.byte_errors[query] + tiles.byte_errors[tile]
        widest = max(widest, margin)
        reach = scan.own.reaches[query] * tiles.steps_per_unit
        limit = _byte_limit(reach + margin)
        is_tight = 4 * margin <= reach and limit < MOST_BYTE_LIMIT
        if is_mutual or (is_tight and queries.byte_savings[query] >= 0):
            queries.byte_savings[query] += saving
            # Words compare as signed, so one that wraps counts from the lowest.
            zero = _LOWEST_WORD if is_shifted else -queries.byte_shifts[query]
            scratch.byte_shifts[query] = zero + queries.byte_shifts[query]
            scratch.coarse[coarse] = query
            scratch.byte_limits[query] = zero + np.int64(limit)
            coarse += 1
        else:
            queries.byte_savings[query] += saving >> 2
            scratch.active[i] = scratch.active[fine]
            scratch.active[fine] = query
            fine += 1
    reaches = scan.mates.reaches[first * LANES - tiles.spares[tile] :]
    for j in range(min(STRETCH, len(reaches)) if is_mutual else 0):
        limit = _byte_limit(reaches[j] * tiles.steps_per_unit + widest)
        scratch.mate_limits[j] = _LOWEST_WORD + np.int32(limit)
    masks = 0
    for at in range(0, coarse, GROUP):
        group = take(scratch.coarse, group_from(at, coarse - 1))
        shifts = splats(scratch.byte_shifts, group)
        limits = splats(scratch.byte_limits, group)
        for p in range(first, stop):
            scores = dots(load(tiles.byte_biases, (p,)), tiles.byte_panels[p], queries.words, group)
            scores = add_words(scores, shifts) if is_shifted else scores
            either = limits
            if is_mutual:
                either = raise_words(limits, load(scratch.mate_limits, ((p - first) * LANES,)))
            masks = _record(scratch, masks, scores, either, group, p)
    rank_masks(scan, tile, masks, queries.alarm_cycles, is_mutual)
    return fine


@estimate
def shift_query(scan: Scan, tile: int, query: int, line: int) -> float:
    """Put the query, seen from the tile's origin, in a line of scratch. Return its square."""
    point = scan.queries.coordinates[query]
    origin = scan.tiles.origins[tile]
    shifted = scan.scratch.shifted[line]
    square = np.float32(0)
    for axis in range(len(point)):
        offset = point[axis] - origin[axis]
        shifted[axis] = offset
        square += offset * offset
    return np.float64(square)


@helper
def _record(
    scratch: Scratch, count: int, scores: tuple, limits: tuple, group: tuple, panel: int
) -> int:
    """Append each mask that is not zero. In wide lanes, passes are too common for a branch."""
    if LANES < 64 and not any_passes(scores, limits):
        return count
    for i in range(GROUP):
        count = append_mask(scratch, count, passes(scores[i], limits[i]), group[i], panel)
    return count


@helper
def append_mask(scratch: Scratch, count: int, mask: int, query: int, panel: int) -> int:
    scratch.masks[count] = mask
    scratch.mask_keys[count] = query << 40 | panel * LANES
    return count + (mask != 0)


@subroutine
def rank_masks(scan: Scan, tile: int, masks: int, charge: int, is_mutual: bool) -> None:
    """Offer each row that a mask names. A false alarm takes `charge` from the byte savings."""
    queries, own, mates, scratch = scan.queries, scan.own, scan.mates, scan.scratch
    numbers = scan.table.numbers
    spares = scan.tiles.spares[tile]
    hits = 0
    first_spare = scan.tiles.starts[tile] * LANES + scan.tiles.sizes[tile]
    has_codes = queries.row_codes.codes.shape[1] > 0
    for i in range(masks):
        key = scratch.mask_keys[i]
        is_repeat = i > 0 and key == scratch.mask_keys[i - 1]  # as the last of a short group is
        mask = 0 if is_repeat else scratch.masks[i]
        while mask:
            query = key >> 40
            slot = (key & (2**40 - 1)) + lowest_bit(mask)
            scratch.hit_queries[hits] = query
            scratch.hit_slots[hits] = slot
            mask = clear_lowest(mask)
            is_hit = slot < first_spare
            if has_codes and is_hit:
                reach = max(own.reaches[query], mates.reaches[slot - spares] if is_mutual else 0)
                is_hit = codes_within(queries.row_codes, query, scan.tiles.row_codes, slot, reach)
                queries.byte_savings[query] -= charge * (not is_hit)
            hits += is_hit
    block = scratch.block
    distances = scratch.distances
    width = scan.table.width
    count = 0
    for hit in range(-_AHEAD, hits):
        if hit + _AHEAD < hits:
            fetch_row(numbers, scan.tiles.rows[scratch.hit_slots[hit + _AHEAD]])
        if hit < 0:
            continue
        query = scratch.hit_queries[hit]
        row = scan.tiles.rows[scratch.hit_slots[hit]]
        block[0, count] = query
        block[1, count] = queries.rows[query]
        block[2, count] = row
        block[3, count] = mate = scratch.hit_slots[hit] - spares
        is_wanted = queries.box_limits[query] >= 0
        if is_wanted and width > MOST_UNSCREENED:
            bound = mates.lists.distances[mate, 0] if is_mutual else 0
            bound = max(bound, own.lists.distances[query, 0])
            is_wanted = numbers_within(
                queries.table.numbers[block[1, count]], numbers[row], width, bound
            )
            queries.byte_savings[query] -= charge * (not is_wanted)
        count += is_wanted
        if count == BLOCK or (count and hit == hits - 1):
            dense_block(queries.table, block[1], scan.table, block[2], count, distances)
            for i in range(count):
                query = block[0, i]
                if offer_shared(own.lists, own.locks, query, distances[i], block[2, i]):
                    _update_reach(scan, query)
                else:
                    queries.byte_savings[query] -= charge
                mate = block[3, i]
                if is_mutual and offer_shared(
                    mates.lists, mates.locks, mate, distances[i], block[1, i]
                ):
                    _shrink(mates, mate, scan.projection)
            count = 0
