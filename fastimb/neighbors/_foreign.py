"""A neighbours estimator that the user supplies, behind the search contract."""

from typing import Any

import numpy as np
from scipy import sparse

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.ranking import Lists
from ._direct import distances
from ._index import Request


class ForeignIndex:
    """Its own metric and its own order of ties apply, and `within` is not supported."""

    def __init__(self, pool: Points, estimator: Any) -> None:
        self._pool, self._estimator = pool, estimator

    def search(self, request: Request, workers: Workers) -> Lists:
        pool, queries = self._pool, request.queries
        if pool.has_categories and pool.table.profiles.size:
            # No coordinates give the value difference metric.
            self._estimator.set_params(metric="precomputed")
            fitted, asked = distances(pool, pool), distances(queries, pool)
        elif pool.has_categories:
            levels = np.maximum(pool.table.codes.max(axis=0), queries.table.codes.max(axis=0)) + 1
            fitted, asked = _one_hot(pool, levels), _one_hot(queries, levels)
        else:
            fitted, asked = pool.matrix(), queries.matrix()
        # Indexes share the estimator, so it is fitted for each search.
        self._estimator.fit(fitted)
        found, positions = self._estimator.kneighbors(asked, n_neighbors=request.k)
        return Lists(np.square(found, dtype=np.float64, order="C"), pool.members[positions])


def _one_hot(points: Points, levels: np.ndarray) -> Any:
    """Coordinates whose Euclidean distance is that of numbers and categories."""
    table = points.table
    columns = table.codes[points.members] + np.cumsum(levels) - levels
    heights = np.full(columns.size, (table.penalty / 2) ** 0.5)
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    levels_held = sparse.csr_matrix((heights, columns.ravel(), starts), (len(points), levels.sum()))
    numbers = sparse.csr_matrix(table.numbers[points.members, : table.width])
    return sparse.hstack([numbers, levels_held], format="csr")
