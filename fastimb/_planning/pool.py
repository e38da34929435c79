"""Rows that may be neighbours, by id; and among them, the partners that new rows step towards."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.points import Points
from .._engine.rows import checked_ids
from .._kernels.ranking import VACANT, NeighborLists
from ..neighbors._foreign import search_by_estimator
from ..neighbors._grouped import filled, index_of
from ..neighbors._index import Request, empty_lists, without_own

if TYPE_CHECKING:
    from .search import Search

# A row is a hub if it wins ties for more queries than this, and for more than one in this many.
_HUB = 20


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
        self.search = search
        self.ids = ids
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
        search = self.search
        data = search.data
        if isinstance(queries, Points):
            request = Request(queries, k)
        elif not len(queries):
            return empty_lists(0, k)
        else:
            is_own = queries is self.ids or (search.is_exact and np.array_equal(queries, self.ids))
            points = self._points if is_own else search.placed_points(queries)
            classes = None if search.is_exact else data.classes.codes[queries]
            request = Request(points, k, within, any_k, classes)
        if search.is_native:
            found, recall = self._index.search(
                request, search.algorithm, search.recall, data.workers
            )
            if not search.is_exact:
                search.report(recall)
        else:
            found = search_by_estimator(self._points, request, search.estimator)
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


def partners(pool: Pool, k: int, rows: np.ndarray, others: Pool | None = None) -> Any:
    """For each of these rows of the pool, the ids of its k neighbours.

    With `others`, also how many of each row's k nearest in both pools are among those.
    """
    ids, is_tied, *n_other = pool.search.by_row(partial(_ask, pool, others, k), rows, pool)
    if pool.search.data.is_scaled and k > 1:
        wins = np.unique(ids[is_tied, 0], return_counts=True)[1]
        if (share := wins[wins > max(_HUB, len(rows) / _HUB)].sum() / len(rows)) > 0.5:
            pool.search.data.rows.refuse_ties(share)
    pool.fit_estimator()
    return (ids, *n_other) if others else ids


def others_among_nearest(everyone: Pool, k_of: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many of each row's k nearest are of another class. `k_of` gives k by class code."""
    codes = everyone.search.data.classes.codes
    own = codes[rows, None]
    ks = k_of[own]
    distances, ids = everyone.neighbors(rows, ks.max())
    # A list that is short of rows in its group repeats them, at an infinite distance.
    is_counted = (np.arange(ks.max()) < ks) & (distances < np.inf)
    return (is_counted & (codes[ids] != own)).sum(axis=1)


def _ask(pool: Pool, others: Pool | None, k: int, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    distances, ids = pool.neighbors(rows, k)
    first = distances[:, 0]
    last = distances[:, -1]
    is_tied = (first == last) & (last > 0) & (last < np.inf)
    if others is None:
        return ids, is_tied
    # No other row beyond the last partner can count, which bounds the far larger search.
    gaps, rivals = others.find(rows, k, within=last)
    # The j-th of them is among the k nearest if it comes before the (k + 1 - j)-th partner.
    to_beat = distances[:, ::-1]
    is_ahead = (gaps < to_beat) | ((gaps == to_beat) & (rivals < ids[:, ::-1]))
    return ids, is_tied, (is_ahead & (rivals != VACANT)).sum(axis=1)
