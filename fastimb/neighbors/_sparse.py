"""Exact search of sparse rows, in up to three stages. Each takes the queries that the last left.

1. Shortlist the rows with the lowest bounds, in 16 bits unless rows are long, and measure those.
2. Where the shortlist may have been too short, measure every row that passes in float32.
3. Where too many pass, measure every pair.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.jit import aligned, frozen
from .._kernels.lanes import FLOAT_LINE, LINE
from .._kernels.ranking import VACANT, NeighborLists, place_lists, sort_lists
from .._kernels.sparse_scan import (
    MOST_LINES,
    SparseBatch,
    SparseRows,
    measure_shortlists,
    normalise,
    scan_sparse,
)
from ._direct import search_directly
from ._index import Request, part_of

_SPARE = 12  # rows of a shortlist, beyond twice k
_LONG_ROW = 110  # entries: then 16 bits round too much, and a wide batch outgrows the cache
_PAIRS_PER_TASK = 1 << 22
_MEASURED_PER_TASK = 512
_UNCOUNTED = np.empty(0, np.int64)


class SparseIndex:
    def __init__(self, pool: Points) -> None:
        self._points = pool
        self._used = None
        self._width = pool.n_columns
        columns = pool.table.indices[pool.entries()[1]]
        if 16 * len(columns) < pool.n_columns:  # so that a small class does not pay for the width
            self._used = np.append(np.sort(columns), pool.n_columns)
            self._width = 2 * len(columns) + 1
        self._type = np.float32 if len(columns) > _LONG_ROW * len(pool) else np.int16
        self._coarse = rows = self._rows(pool)
        # Among rows of one length, all that share no column with a query tie, up to rounding.
        self._n_untied: Any = np.inf  # how many do share one with a typical row, at most
        if not rows.is_whole and np.allclose(rows.lengths, rows.lengths[0], 1e-6, 0):
            counts = np.bincount(rows.columns)
            self._n_untied = counts @ (counts - 1) / len(pool)

    def search(self, request: Request, workers: Workers) -> NeighborLists:
        if self._n_untied < request.k and request.within is None:  # no filter would settle it
            return search_directly(self._points, request, workers)
        queries = request.queries
        lists = request.vacant_lists()
        left = np.arange(len(queries))
        locks = np.zeros(len(queries), bool)
        is_own = queries is self._points
        coarse = self._coarse if is_own else self._rows(queries)
        ideal = max(1, _PAIRS_PER_TASK // len(self._points))

        def scan(pool: SparseRows, asked: SparseRows, found: NeighborLists, counts: Any) -> None:
            settings = is_own and not len(counts), request.any_k, workers.stop

            def scan_span(span: slice) -> None:
                batch = self._batch(asked, left[span])
                scan_sparse(pool, asked, left[span], batch, found, locks, counts, *settings)

            workers.each(scan_span, len(left), workers.step(len(left), ideal, LINE), "searching")

        def measure_span(span: slice) -> None:
            sort_lists(part := part_of(short, span))
            measure_shortlists(
                self._points.table, queries.table, coarse.ids[span], part, part_of(lists, span)
            )

        if not request.any_k or request.within is not None:
            short = replace(request, k=2 * request.k + _SPARE).vacant_lists()
            scan(self._coarse, coarse, short, _UNCOUNTED)
            workers.each(measure_span, len(left), _MEASURED_PER_TASK)
            is_full = short.rows[:, -1] != VACANT
            left = left[is_full & (short.distances[:, -1] <= lists.distances[:, 0])]
            lists.distances[left] = lists.distances[left, :1]
            lists.rows[left] = VACANT
        if len(left):
            counts = np.zeros(len(queries), np.int64)
            fine = _in_floats(self._coarse)
            scan(fine, fine if is_own else _in_floats(coarse), lists, counts)
            left = np.flatnonzero(counts < 0)
        sort_lists(lists)
        request = replace(request, within=lists.distances[:, -1])
        if is_own and 2 * len(left) > len(queries):  # for which each pair is measured only once
            return search_directly(self._points, request, workers)
        place_lists(search_directly(self._points, request.only(left), workers), left, lists)
        return lists

    def _rows(self, points: Points) -> SparseRows:
        starts, entries = points.entries()
        columns = points.table.indices[entries]
        if self._used is not None:
            # Columns in use become odd ones. Those between two of them share an even one.
            places = self._used.searchsorted(columns)
            columns = 2 * places + (self._used[places] == columns)
        columns = columns.astype(np.uint32)
        lengths, floors = np.empty((2, len(points)))
        units = np.empty_like(columns, self._type)
        rows = SparseRows(
            points.table, frozen(points.members), starts, columns, units, lengths, floors
        )
        return rows._replace(is_whole=normalise(rows))

    def _batch(self, queries: SparseRows, asking: np.ndarray) -> SparseBatch:
        sizes = np.diff(queries.starts)[asking]
        n_lines = min(MOST_LINES + sizes.max(), sizes.sum()) + 2
        n_lanes = LINE if queries.units.itemsize == 2 else FLOAT_LINE
        lines = aligned((n_lines, n_lanes), queries.units.dtype.type)
        by_lane = aligned((4, LINE), np.float64)
        lines[0] = by_lane[:] = 0
        return SparseBatch(np.zeros(self._width, np.uint32), lines, lines[-1], *by_lane)


def _in_floats(rows: SparseRows) -> SparseRows:
    normalise(rows := rows._replace(units=np.empty(len(rows.units), np.float32)))
    return rows
