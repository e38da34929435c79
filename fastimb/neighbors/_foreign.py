"""A neighbours estimator that the user supplies, behind the search contract."""

from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from .._engine.points import Points, spelled_out
from .._kernels.ranking import NeighborLists
from ._direct import distances
from ._index import Request


def search_by_estimator(pool: Points, request: Request, estimator: Any) -> NeighborLists:
    """Its own metric and its own order of ties apply, and `within` is not supported."""
    queries = request.queries
    if pool.has_categories and pool.table.profiles.size:
        # No coordinates give the value difference metric.
        estimator.set_params(metric="precomputed")
        fitted = distances(pool, pool)
        asked = distances(queries, pool)
    elif pool.has_categories:
        levels = np.maximum(pool.table.codes.max(axis=0), queries.table.codes.max(axis=0)) + 1
        fitted = _one_hot(pool, levels)
        asked = _one_hot(queries, levels)
    else:
        fitted = pool.matrix()
        asked = queries.matrix()
    # Pools share the estimator, so it is fitted for each search.
    labels = [np.zeros(len(pool), int)] if has_fit_parameter(estimator, "y") else []
    estimator.fit(fitted, *labels)  # a classifier needs them
    found, positions = estimator.kneighbors(asked, n_neighbors=request.k)
    return NeighborLists(np.square(found, dtype=np.float64, order="C"), pool.members[positions])


def _one_hot(points: Points, levels: np.ndarray) -> Any:
    table = points.table
    members = points.members
    numbers = table.numbers[members, : table.width]
    return spelled_out(numbers, table.codes[members], levels, table.penalty)
