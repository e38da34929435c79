"""What a method may ask of a pool of rows, wherever they are."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._engine.points import Points
from .._engine.rows import checked_ids
from .._kernels.ranking import NeighborLists
from ._grouped import filled
from ._index import without_own

# A row is a hub if it wins ties for more queries than this, and for more than one in this many.
_HUB = 20


class Pool(ABC):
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
    >>> class Telling(SMOTE):
    ...     def make_plan(self, data, targets):
    ...         search, rare = self.make_search(data, "k_neighbors"), data.classes.members(1)
    ...         print(search.among(rare).neighbors(rare, 1).rows.tolist())
    ...         return super().make_plan(data, targets)
    >>> _ = Telling(k_neighbors=1).fit_resample([[0], [1], [2], [3], [4]], list("ababa"))
    [[3], [1]]
    """

    ids: np.ndarray
    search: Any  # the Search that made it

    def neighbors(self, queries: np.ndarray, k: int) -> NeighborLists:
        lists, ties = without_own(self._checked(queries, k + 1), queries), self.search.data.ties
        if ties is not None and k > 1:
            first, last = lists.distances[:, 0], lists.distances[:, -1]
            nearest = lists.rows[(first == last) & (last > 0) & (last < np.inf), 0]
            counts = np.unique(nearest, return_counts=True)[1]
            ties.append((int(counts[counts > max(_HUB, len(last) / _HUB)].sum()), len(last)))
        return self._whole(lists, queries)

    def nearest(
        self,
        queries: np.ndarray | Points,
        k: int,
        within: np.ndarray | None = None,
        any_k: bool = False,
    ) -> NeighborLists:
        """`within` and `any_k` need `is_exact`, and leave VACANT past the end: see `Request`."""
        if isinstance(queries, Points) and self.search.data.groups:
            raise ValueError(
                "This sampler searches from points of no group, so it takes no within."
            )
        lists = self._checked(queries, k, within, any_k)
        return self._whole(lists, queries) if within is None and not any_k else lists

    def _whole(self, lists: NeighborLists, queries: Any) -> NeighborLists:
        return filled(lists, np.asarray(queries)) if self.search.data.groups else lists

    def _checked(
        self,
        queries: np.ndarray | Points,
        k: int,
        within: np.ndarray | None = None,
        any_k: bool = False,
    ) -> NeighborLists:
        if not isinstance(queries, Points) and queries is not self.ids:
            queries = checked_ids(queries, len(self.search.data), "queries")
        if k > len(self.ids) and within is None and not any_k:
            raise ValueError(
                f"A pool of {len(self.ids)} rows cannot give lists of {k}, counting a query that "
                "is in it. Take k from Search.usable_k."
            )
        return self._nearest(queries, k, within, any_k)

    @abstractmethod
    def _nearest(
        self, queries: np.ndarray | Points, k: int, within: np.ndarray | None, any_k: bool
    ) -> NeighborLists: ...

    @abstractmethod
    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Squared distances of the k farthest rows, in ascending order."""

    @abstractmethod
    def publish(self) -> None:
        """Leave the estimator fitted on these rows, as imbalanced-learn does, if they are held."""
