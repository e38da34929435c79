"""Exact search of sparse rows. Dot products filter the pool: from dense panels for the columns
that many rows hold, and from postings for the rest.

A pair's score is |r|² - 2 q.r. With `margin` covering a rounding for each term of that and of the
true distance, the distance lies within margin * (|q|² + |r|²) of |q|² + score.
"""

from typing import NamedTuple

import numpy as np

from .distance import SparseTable, sparse_distance
from .jit import helper, kernel, subroutine
from .lanes import LANES, clear_lowest, load, lowest_bit, multiply_add, passes, splat, store
from .ranking import VACANT, NeighborLists, offer

_UNDERFLOW = 1e-300
_FIRST_RUN = 4 * LANES  # rows; later runs grow, since a query may be settled early


class SparsePool(NamedTuple):
    table: SparseTable
    rows: np.ndarray
    margin: float
    biases: np.ndarray  # (1 - margin) |r|², in whole panels; NaN in a spare lane
    columns: np.ndarray  # those in use, renumbered in order, and one for all others; or empty
    lines: np.ndarray  # by column, its line in the panels, or -1
    panels: np.ndarray
    postings: SparseTable  # by column, for those with no line


class SparseBatch(NamedTuple):
    """Some queries. Each one's entries are split, from its place in `starts` on, in two runs."""

    table: SparseTable
    rows: np.ndarray
    starts: np.ndarray
    middles: np.ndarray  # common columns come before, and the others after
    places: np.ndarray  # by entry: a line of the panels, or the next posting to read
    ends: np.ndarray  # of the postings
    factors: np.ndarray  # -2 q
    squares: np.ndarray
    scores: np.ndarray  # query x row of a run
    ceilings: NeighborLists  # upper bounds, which limit the rows to rank before any is ranked
    waiting: NeighborLists  # scores and places of the rows that are yet to be measured
    n_waiting: np.ndarray
    any_k: bool


@kernel
def scan_sparse(
    pool: SparsePool, batch: SparseBatch, lists: NeighborLists, stop: np.ndarray
) -> None:
    for query in range(len(batch.rows)):
        _split_entries(pool, batch, query)
    first = 0
    while first < len(pool.biases) and not stop[0]:
        end = min(first + min(max(3 * first, _FIRST_RUN), batch.scores.shape[1]), len(pool.biases))
        for query in range(len(batch.rows)):
            if not _is_settled(batch, lists, query):
                _add_postings(pool, batch, query, first, end)
        for start in range(first, end, LANES):
            for query in range(len(batch.rows)):
                if not _is_settled(batch, lists, query):
                    _add_panel(pool, batch, query, first, start)
        for query in range(len(batch.rows)):
            _shortlist(pool, batch, lists, query, first, end)
            is_twin = batch.ceilings.distances[query, 0] <= 8 * pool.margin * batch.squares[query]
            if batch.any_k or is_twin or end == len(pool.biases):  # it may be settled now
                _measure(pool, batch, lists, query)
        first = end


@helper
def _is_settled(batch: SparseBatch, lists: NeighborLists, query: int) -> bool:
    """Rows ascend, so a full list at distance zero cannot be bettered."""
    return lists.rows[query, 0] != VACANT and (batch.any_k or lists.distances[query, 0] == 0)


@helper
def _split_entries(pool: SparsePool, batch: SparseBatch, query: int) -> None:
    row, low, high, square = batch.rows[query], batch.starts[query], batch.starts[query + 1], 0.0
    for entry in range(batch.table.starts[row], batch.table.starts[row + 1]):
        column, value = batch.table.indices[entry], batch.table.values[entry]
        square += value * value
        if len(pool.columns):
            place = np.searchsorted(pool.columns, column)
            column = place if pool.columns[place] == column else len(pool.columns) - 1
        if pool.lines[column] >= 0:
            batch.places[low], batch.factors[low] = pool.lines[column], -2 * value
            low += 1
        else:
            high -= 1
            batch.places[high], batch.factors[high] = pool.postings.starts[column], -2 * value
            batch.ends[high] = pool.postings.starts[column + 1]
    batch.middles[query], batch.squares[query], batch.n_waiting[query] = low, square, 0


@helper
def _add_postings(pool: SparsePool, batch: SparseBatch, query: int, first: int, end: int) -> None:
    scores, holders, values = batch.scores[query], pool.postings.indices, pool.postings.values
    for start in range(first, end, LANES):
        store(scores, (start - first,), load(pool.biases, (start,)))
    for entry in range(batch.middles[query], batch.starts[query + 1]):
        at, last, factor = np.uint64(batch.places[entry]), batch.ends[entry], batch.factors[entry]
        while np.int64(at) < last and holders[at] < end:
            scores[np.uint64(holders[at] - first)] += factor * values[at]
            at += np.uint64(1)
        batch.places[entry] = at


@helper
def _add_panel(pool: SparsePool, batch: SparseBatch, query: int, first: int, start: int) -> None:
    scores, panel = load(batch.scores, (query, start - first)), pool.panels[start // LANES]
    for entry in range(batch.starts[query], batch.middles[query]):
        line = load(panel, (batch.places[entry],))
        scores = multiply_add(scores, line, splat(batch.factors[entry]))
    store(batch.scores, (query, start - first), scores)


@helper
def _score_limit(pool: SparsePool, batch: SparseBatch, lists: NeighborLists, query: int) -> float:
    bound = min(lists.distances[query, 0], batch.ceilings.distances[query, 0])
    return bound - ((1 - pool.margin) * batch.squares[query] - _UNDERFLOW)


@helper
def _shortlist(
    pool: SparsePool, batch: SparseBatch, lists: NeighborLists, query: int, first: int, end: int
) -> None:
    """Rows wait to be measured, since later ones will lower the ceilings under most of them."""
    square, waiting = batch.squares[query], batch.waiting
    for start in range(first, end, LANES):
        if _is_settled(batch, lists, query):
            return
        limit = _score_limit(pool, batch, lists, query)
        mask = passes(load(batch.scores, (query, start - first)), splat(limit))
        while mask:
            at, mask = start + lowest_bit(mask), clear_lowest(mask)
            score, count = batch.scores[query, at - first], batch.n_waiting[query]
            error = 3 * pool.margin * (square + pool.biases[at]) + _UNDERFLOW
            offer(batch.ceilings, query, square + score + error, at)
            waiting.distances[query, count], waiting.rows[query, count] = score, at
            batch.n_waiting[query] += 1
            if count + 1 == waiting.rows.shape[1]:
                _measure(pool, batch, lists, query)


@subroutine
def _measure(pool: SparsePool, batch: SparseBatch, lists: NeighborLists, query: int) -> None:
    for i in range(batch.n_waiting[query]):
        is_within = batch.waiting.distances[query, i] <= _score_limit(pool, batch, lists, query)
        if is_within and not _is_settled(batch, lists, query):
            row = pool.rows[batch.waiting.rows[query, i]]
            offer(
                lists, query, sparse_distance(batch.table, batch.rows[query], pool.table, row), row
            )
    batch.n_waiting[query] = 0
