"""Exact search of sparse rows, in up to three stages. Each takes the queries that the last left.

1. Shortlist the rows with the lowest bounds, in 16 bits, and measure those.
2. Where the shortlist may have been too short, measure every row that passes in float32.
3. Where too many pass, sweep the whole pool.
"""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers, spans
from .._kernels.jit import aligned, frozen
from .._kernels.lanes import LINE
from .._kernels.ranking import VACANT, NeighborLists, place_lists, sort_lists
from .._kernels.sparse_scan import (
    MOST_LINES,
    SparseBatch,
    SparseRows,
    measure_shortlists,
    normalise,
    scan_sparse,
)
from .._kernels.sparse_sweep import Postings, sweep
from ._index import Request

_SPARE = 12  # rows of a shortlist, beyond twice k
_PAIRS_PER_TASK = 1 << 23
_SWEPT_ROWS = 2048  # whose sums stay in the first cache
_UNCOUNTED = np.empty(0, np.int64)


class SparseIndex:
    def __init__(self, pool: Points) -> None:
        starts, entries = pool.entries()
        columns = pool.table.indices[entries]
        self._used = None
        self._width = pool.n_columns
        if len(columns) < pool.n_columns:  # so that a small class does not pay for the whole width
            # Columns in use become the odd ones. Those between two of them share an even one.
            used, places = np.unique(columns, return_inverse=True)
            self._used = np.append(used, pool.n_columns)
            self._width = 2 * len(used) + 1
            columns = 2 * places + 1
        self._points = pool
        self._coarse = _rows(pool, starts, columns, np.int16)

    def search(self, request: Request, workers: Workers) -> NeighborLists:
        lists = request.vacant_lists()
        count = len(request.queries)
        stop = workers.stop
        coarse = self._coarse if request.queries is self._points else self._queries(request.queries)
        fine = cache(lambda: _rows(request.queries, coarse.starts, coarse.columns, np.float32))

        def shortlist(asking: np.ndarray, found: NeighborLists) -> np.ndarray:
            short = replace(request.only(asking), k=2 * request.k + _SPARE).vacant_lists()
            batch = self._batch(coarse)
            scan_sparse(self._coarse, coarse, asking, batch, short, _UNCOUNTED, False, stop)
            sort_lists(short)
            measure_shortlists(self._points.table, coarse.table, coarse.ids[asking], short, found)
            return (short.rows[:, -1] != VACANT) & (short.distances[:, -1] <= found.distances[:, 0])

        def measure_passing(asking: np.ndarray, found: NeighborLists) -> np.ndarray:
            batch = self._batch(fine())
            counts = np.zeros(len(asking), np.int64)
            scan_sparse(self._fine, fine(), asking, batch, found, counts, request.any_k, stop)
            return counts < 0

        def measure_all(asking: np.ndarray, found: NeighborLists) -> np.ndarray:
            for postings in self._postings:
                if not stop[0]:
                    sums, held = aligned((2, len(postings.ids)), np.float64)
                    sweep(postings, coarse.table, coarse.ids[asking], sums, held, found)
            return np.zeros(len(asking), bool)

        def search_span(span: slice) -> None:
            left = np.arange(span.start, span.stop)
            is_any = request.any_k and request.within is None
            for stage in [shortlist, measure_passing, measure_all][is_any:]:
                found = replace(request.only(left), within=lists.distances[left, -1]).vacant_lists()
                is_open = stage(left, found)
                sort_lists(found)
                place_lists(found, left, lists)
                if not len(left := left[is_open]):
                    return

        step = workers.step(count, max(1, _PAIRS_PER_TASK // len(self._points)), LINE)
        workers.each(search_span, count, step, "searching")
        return lists

    @cached_property
    def _fine(self) -> SparseRows:
        return _rows(self._points, self._coarse.starts, self._coarse.columns, np.float32)

    @cached_property
    def _postings(self) -> list[Postings]:
        return [_by_column(self._points.only(run)) for run in spans(len(self._points), _SWEPT_ROWS)]

    def _queries(self, points: Points) -> SparseRows:
        starts, entries = points.entries()
        columns = points.table.indices[entries]
        if self._used is not None:
            places = self._used.searchsorted(columns)
            columns = 2 * places + (self._used[places] == columns)
        return _rows(points, starts, columns, np.int16)

    def _batch(self, queries: SparseRows) -> SparseBatch:
        n_lines = min(MOST_LINES + np.diff(queries.starts).max(), len(queries.units)) + 1
        lines = aligned((n_lines, LINE), queries.units.dtype.type)
        limits, lengths, floors, bounds = by_lane = aligned((4, LINE), np.float64)
        by_lane[:] = 0
        return SparseBatch(
            line_of=np.zeros(self._width, np.uint32),
            lines=lines,
            sums=lines[0],
            limits=limits,
            lengths=lengths,
            floors=floors,
            bounds=bounds,
            shared_lines=np.empty(n_lines, np.uint32),
            shared_units=np.empty(n_lines, lines.dtype),
        )


def _rows(points: Points, starts: np.ndarray, columns: np.ndarray, dtype: type) -> SparseRows:
    lengths, floors = np.empty((2, len(points)))
    columns = columns.astype(np.uint32, copy=False)
    units: np.ndarray = np.empty_like(columns, dtype)
    rows = SparseRows(points.table, frozen(points.members), starts, columns, units, lengths, floors)
    return rows._replace(is_whole=normalise(rows))


def _by_column(points: Points) -> Postings:
    starts, entries = points.entries()
    _, columns, values = points.table
    holders = np.repeat(np.arange(len(points), dtype=np.uint16), np.diff(starts))
    entries = entries[order := np.argsort(columns[entries])]
    return Postings(frozen(points.members), columns[entries], holders[order], values[entries])
