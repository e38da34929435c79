"""Rows that may be neighbours, by id."""

from typing import TYPE_CHECKING

import numpy as np

from .._engine.points import Points
from .._engine.rows import checked_ids
from .._kernels.ranking import VACANT, NeighborLists
from ..neighbors._foreign import ForeignIndex
from ..neighbors._grouped import filled, index_of
from ..neighbors._index import Request, without_own

if TYPE_CHECKING:
    from .search import Search


class Pool:
    """Rows that may be neighbours, whether they are in memory, on disk or on a cluster.

    Both methods return a pair of arrays, with a row for each query and the nearest first:
    `distances`, which are squared, and `rows`, which are ids. A tie in distance goes to the row
    that was listed first in `Search.among`.

    Attributes
    ----------
    ids : ndarray
        The pool's rows.

    Methods
    -------
    nearest(queries, k)
        The k nearest of the pool to each of these ids, which may be of any rows.
    neighbors(queries, k)
        The same for rows of the pool, each without itself.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import dataset
    >>> data = dataset([[0], [1], [2], [3], [4]], list("ababa"))
    >>> rare = data.classes.members(1)
    >>> SMOTE().make_search(data).among(rare).neighbors(rare, 1).rows.tolist()
    [[3], [1]]
    """

    ids: np.ndarray

    def __init__(self, search: "Search", ids: np.ndarray) -> None:
        self.search, self.ids = search, ids
        self._points = search.placed_points(ids)
        self._index = index_of(self._points, search.device)

    def neighbors(self, queries: np.ndarray, k: int) -> NeighborLists:
        queries = self._checked(queries, k + 1)
        lists = without_own(self.find(queries, k + 1), queries)
        return filled(lists, queries) if self.search.data.groups else lists

    def nearest(self, queries: np.ndarray, k: int) -> NeighborLists:
        lists = self.find(queries := self._checked(queries, k), k)
        return filled(lists, queries) if self.search.data.groups else lists

    def find(
        self,
        queries: np.ndarray | Points,
        k: int,
        within: np.ndarray | None = None,
        any_k: bool = False,
    ) -> NeighborLists:
        """Lists that may end in VACANT. `within` and `any_k` need `is_exact`: see `Request`."""
        search, data = self.search, self.search.data
        if isinstance(queries, Points):
            request = Request(queries, k)
        elif not len(queries):
            return Request(self._points.only(queries), k).vacant_lists()
        else:
            points = self._points if queries is self.ids else search.placed_points(queries)
            classes = None if search.is_exact else data.classes.codes[queries]
            request = Request(points, k, within, any_k, classes)
        if search.is_native:
            found, recall = self._index.search(
                request, search.algorithm, search.recall, data.workers
            )
            search.report(recall)
        else:
            found = ForeignIndex(self._points, search.estimator).search(request, data.workers)
        if self._points.members is self.ids:
            return found
        return found._replace(rows=np.append(self.ids, VACANT).take(found.rows, mode="clip"))

    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Squared distances of the k farthest rows, in ascending order."""
        if not self.search.is_native:
            return self.nearest(queries, len(self.ids)).distances[:, -k:]
        request = Request(self.search.placed_points(queries), k)
        return -self._index.farthest(request, self.search.data.workers).distances[:, ::-1]

    def fit_estimator(self) -> None:
        """Leave the sampler's `nn_` fitted on these rows, as imbalanced-learn does."""
        search = self.search
        if search.estimator is not None and search.is_native and not self._points.has_categories:
            given = search.points(self.ids) if search.metric == "cosine" else self._points
            search.estimator._hold(given.matrix())

    def _checked(self, queries: np.ndarray, k: int) -> np.ndarray:
        if queries is not self.ids:
            queries = checked_ids(queries, len(self.search.data), "queries")
        if k > len(self.ids):
            raise ValueError(
                f"A pool of {len(self.ids)} rows cannot give lists of {k}, counting a query that "
                "is in it. Take k from Search.usable_k."
            )
        return queries
