"""Exact search of sparse rows. Only their commonest columns are ever made dense."""

import numpy as np
from scipy.sparse import csr_matrix

from .._engine.points import Points, sparse_table
from .._engine.threads import Workers
from .._kernels.jit import frozen
from .._kernels.lanes import LANES
from .._kernels.ranking import NeighborLists, sort_lists
from .._kernels.sparse_scan import SparseBatch, SparsePool, scan_sparse
from ._index import Request, part_of
from ._projection import aligned

_LEAST_COMMON_SHARE = 1 / 12  # of the rows: a posting costs what so many lanes do
_BATCH, _MOST_RUN = 64, 4096  # queries and rows, whose scores stay in the cache
_PAIRS_PER_TASK = 1 << 23


class SparseIndex:
    def __init__(self, pool: Points) -> None:
        matrix, n_panels = pool.matrix(), -(-len(pool) // LANES)
        # Queries are as wide as the pool, so no sum has more terms than this.
        margin = 8 * (pool.n_columns + 4) * 2.0**-53
        rows = np.repeat(np.arange(len(pool)), np.diff(matrix.indptr))
        biases = np.full(n_panels * LANES, np.nan)
        biases[: len(pool)] = (1 - margin) * np.bincount(rows, np.square(matrix.data), len(pool))
        columns = np.empty(0, np.int64)
        if matrix.nnz < pool.n_columns:  # so that a small class does not pay for the whole width
            used = np.append(matrix.indices.astype(np.int64), pool.n_columns)
            columns, places = np.unique(used, return_inverse=True)
            matrix = csr_matrix(
                (matrix.data, places[:-1], matrix.indptr), (len(pool), len(columns))
            )
        holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
        is_common = holders > _LEAST_COMMON_SHARE * len(pool)
        lines = np.where(is_common, np.cumsum(is_common) - 1, -1)
        panels = aligned((n_panels, int(is_common.sum()), LANES), np.float64)
        panels[:], dense = 0, np.flatnonzero(is_common[matrix.indices])
        rows = rows[dense]
        panels[rows // LANES, lines[matrix.indices[dense]], rows % LANES] = matrix.data[dense]
        matrix.data[dense] = 0  # of a copy
        matrix.eliminate_zeros()
        postings = sparse_table(matrix.tocsc())
        self._pool = SparsePool(
            pool.table, frozen(pool.members), margin, biases, columns, lines, panels, postings
        )

    def search(self, request: Request, workers: Workers) -> NeighborLists:
        lists, pool = request.vacant_lists(), self._pool

        def search_span(span: slice) -> None:
            scores = aligned((_BATCH, min(_MOST_RUN, len(pool.biases))), np.float64)
            for start in range(span.start, span.stop, _BATCH):
                at = slice(start, min(start + _BATCH, span.stop))
                scan_sparse(
                    pool, _batch(request.only(at), scores), part_of(lists, at), workers.stop
                )
            sort_lists(part_of(lists, span))

        count = len(request.queries)
        step = workers.step(count, max(1, _PAIRS_PER_TASK // len(pool.rows)), _BATCH)
        workers.each(search_span, count, step, "searching")
        return lists


def _batch(request: Request, scores: np.ndarray) -> SparseBatch:
    table, rows = request.queries.table, request.queries.members
    starts = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(table.starts[rows + 1] - table.starts[rows], out=starts[1:])
    places, ends = np.empty((2, starts[-1]), np.int64)
    waiting = (len(rows), 2 * LANES + 16 * request.k)
    return SparseBatch(
        table=table,
        rows=frozen(rows),
        starts=starts,
        middles=np.empty(len(rows), np.int64),
        places=places,
        ends=ends,
        factors=np.empty(starts[-1]),
        squares=np.empty(len(rows)),
        scores=scores,
        ceilings=request.vacant_lists(),
        waiting=NeighborLists(np.empty(waiting), np.empty(waiting, np.int64)),
        n_waiting=np.empty(len(rows), np.int64),
        any_k=request.any_k,
    )
