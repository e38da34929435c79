"""Exact search of sparse rows. A batch of queries is made dense, a query to a lane, on the columns
that it holds. Each entry of the pool then meets the whole batch in one product.

The products are of rows scaled to unit length, so their sum estimates a cosine, however long the
rows are. If a pair shares m columns, the cosine exceeds it by less than m + sqrt(m) + 4 steps:

Int16. A unit is 32767, and a step is 2**16 / 32767². Keeping a product's high half loses less than
one step. Rounding the factors moves the sum by less than sqrt(m), by Cauchy and Schwarz. The sum
can wrap only from below, which raises it.

Float32. A step is 2**-23, twice the rounding of each factor, product and sum.

A row's `floor` is its square less what float64 may round or underflow, here and in the true
distance. So floor(q) + floor(r) - 2 |q| |r| cosine, for that highest cosine, is below the distance.
"""

from typing import NamedTuple

import numpy as np

from .distance import SparseTable, sparse_distance
from .jit import helper, kernel
from .lanes import LANES, clear_lowest, load, lowest_bit, passes, splat, sum_lines
from .ranking import VACANT, NeighborLists, offer, offer_shared

MOST_LINES = 1 << 17  # after which a batch takes no further query

_UNDERFLOW = 1e-300
_ALL_LANES = 2**LANES - 1 if LANES < 64 else -1
_SWEEP_GAIN = 16  # pairs that a sweep measures in the time of one measured alone


class SparseRows(NamedTuple):
    table: SparseTable
    ids: np.ndarray  # the rows of the table
    starts: np.ndarray  # of each row's entries in the next two
    columns: np.ndarray  # uint32, renumbered
    units: np.ndarray  # int16 or float32: a value over its row's length
    lengths: np.ndarray
    floors: np.ndarray
    is_whole: bool = False  # every value, as in one-hot rows and counts


class SparseBatch(NamedTuple):
    line_of: np.ndarray  # by column; 0 where no query holds it
    lines: np.ndarray  # line x lane; line 0 is all zero
    sums: np.ndarray  # by lane, as the next four
    limits: np.ndarray  # -inf once a query needs no more
    lengths: np.ndarray
    floors: np.ndarray
    bounds: np.ndarray


@kernel
def normalise(rows: SparseRows) -> bool:
    """Fill in the last three arrays, and tell whether every value is whole."""
    is_whole = True
    for row, at in enumerate(rows.ids):
        values = rows.table.values[rows.table.starts[at] : rows.table.starts[at + 1]]
        square = 0.0
        for value in values:
            square += value * value
            is_whole &= value == np.rint(value)
        rows.lengths[row] = length = np.sqrt(square + _UNDERFLOW)
        rows.floors[row] = square * (1 - 2.0**-23) - _UNDERFLOW
        units = rows.units[rows.starts[row] :]
        for j, value in enumerate(values):
            units[j] = np.rint(32767 * value / length) if units.itemsize == 2 else value / length
    return is_whole


@kernel
def scan_sparse(
    pool: SparseRows,
    queries: SparseRows,
    asking: np.ndarray,
    batch: SparseBatch,
    lists: NeighborLists,
    locks: np.ndarray,
    n_measured: np.ndarray,
    is_mutual: bool,
    any_k: bool,
    stop: np.ndarray,
) -> None:
    """With an empty `n_measured`, list the rows that have the lowest bounds, by those bounds.

    Otherwise measure each row that passes. Where that is too slow, give up and count -1.

    `is_mutual` lists for the pool's own rows. Each meets only those up to itself, and a pair is
    offered to both of its lists.
    """
    # Rows ascend, so to enter a full list a row must be nearer: among whole numbers, by 1.
    margin = pool.is_whole & queries.is_whole
    while len(asking) and not stop[0]:
        n_open = count = _spread(queries, asking, batch, lists.distances)
        for row, at in enumerate(pool.ids[: asking[count - 1] + 1] if is_mutual else pool.ids):
            _bound(pool, row, batch)
            theirs = splat(lists.distances[row, 0] if is_mutual else -np.inf)
            for part in range(0, count, LANES):
                bounds = load(batch.bounds, (part,))
                mask = passes(load(batch.limits, (part,)), bounds) & passes(theirs, bounds)
                mask ^= _ALL_LANES
                while mask:
                    lane = part + lowest_bit(mask)
                    mask = clear_lowest(mask)
                    if lane >= count:
                        break
                    query = asking[lane]
                    is_done = is_full = False
                    if len(n_measured):
                        own = queries.ids[query]
                        offer(lists, query, sparse_distance(queries.table, own, pool.table, at), at)
                        n_measured[query] += 1
                        # Nothing is nearer than zero, so a full list there needs no more.
                        is_full = lists.rows[query, 0] != VACANT
                        is_done = is_full and (any_k or lists.distances[query, 0] == 0)
                        if n_measured[query] > 2 * lists.rows.shape[1] + row // _SWEEP_GAIN:
                            n_measured[query] = -1
                            is_done = True
                    elif row <= query or not is_mutual:
                        offer_shared(lists, locks, query, batch.bounds[lane], at)
                        if row < query and is_mutual:
                            offer_shared(lists, locks, row, batch.bounds[lane], pool.ids[query])
                    limit = lists.distances[query, 0] - is_full * margin
                    batch.limits[lane] = -np.inf if is_done else limit
                    n_open -= is_done
            if not n_open:
                break
        for query in asking[:count]:
            for column in queries.columns[queries.starts[query] : queries.starts[query + 1]]:
                batch.line_of[column] = 0
        asking = asking[count:]


@helper
def _spread(queries: SparseRows, asking: np.ndarray, batch: SparseBatch, limits: np.ndarray) -> int:
    """Fill the batch with the first queries, and count them."""
    count = n_lines = 0
    batch.limits[:] = -np.inf
    for lane, query in enumerate(asking[: len(batch.sums)]):
        if n_lines < MOST_LINES:
            batch.limits[lane] = limits[query, 0]
            count += 1
            batch.lengths[lane] = queries.lengths[query]
            batch.floors[lane] = queries.floors[query]
            for entry in range(queries.starts[query], queries.starts[query + 1]):
                column = queries.columns[entry]
                if not batch.line_of[column]:
                    batch.line_of[column] = n_lines = n_lines + 1
                    batch.lines[n_lines] = 0
                batch.lines[batch.line_of[column], lane] = queries.units[entry]
    return count


@helper
def _bound(pool: SparseRows, row: int, batch: SparseBatch) -> None:
    """Give each lane a lower bound on its distance from the row."""
    entries = slice(pool.starts[row], pool.starts[row + 1])
    count = sum_lines(
        batch.lines, batch.line_of, pool.columns[entries], pool.units[entries], batch.sums
    )
    unit, step = (2**16 / 32767**2, 1.0) if pool.units.itemsize == 2 else (1.0, 2.0**-23)
    slack = (count + np.sqrt(count) + 4) * step
    factor = 2 * unit * pool.lengths[row]
    floor = pool.floors[row]
    for lane in range(len(batch.sums)):
        twice_dot = (batch.sums[lane] + slack) * batch.lengths[lane] * factor
        batch.bounds[lane] = batch.floors[lane] + floor - twice_dot


@kernel
def measure_shortlists(
    pool: SparseTable,
    queries: SparseTable,
    ids: np.ndarray,
    shortlists: NeighborLists,
    lists: NeighborLists,
) -> None:
    for query, own in enumerate(ids):
        for j, row in enumerate(shortlists.rows[query]):
            if row != VACANT and shortlists.distances[query, j] <= lists.distances[query, 0]:
                offer(lists, query, sparse_distance(queries, own, pool, row), row)
