"""How much of a row's neighbourhood belongs to other classes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..neighbors._search import VACANT, NeighborLists, Pool, Search

_FEWEST_ALONE = 4096  # rows of a class, to repay an index of all the other classes


class Border:
    """`Outsiders` for the classes that grow. Small ones share one search of all rows."""

    def __init__(self, search: Search, targets: dict[int, int]) -> None:
        self._search, data = search, search.data
        sizes = data.classes.counts
        small = [code for code, count in targets.items() if count and sizes[code] < _FEWEST_ALONE]
        self._shared = set(small if len(small) > 1 and search.is_exact and not data.groups else [])
        if self._shared:
            codes, everyone = data.classes.codes, search.among(data.classes.everyone())

            def are_outsiders(rows: np.ndarray) -> np.ndarray:
                found = everyone.neighbors(rows, min(search.k, len(data) - 1))
                return codes[found.rows] != codes[rows, None]

            self._rows = data.classes.members_of(small)
            self._are_outsiders = search.by_row(are_outsiders, self._rows)

    def of(self, code: int) -> Callable[..., np.ndarray]:
        return self._known if code in self._shared else Outsiders(self._search, code)

    def _known(self, rows: np.ndarray, k: int, own: NeighborLists | None = None) -> np.ndarray:
        return self._are_outsiders[self._rows.searchsorted(rows), :k].sum(axis=1)


class Outsiders:
    """For rows of one class, how many of the k nearest of all rows are of another.

    `own` is their k nearest within the class. No outsider beyond the last of those can count,
    which bounds the far larger search among the other classes. Its pools serve every batch.
    """

    def __init__(self, search: Search, code: int) -> None:
        self._search, self._classes, self._code = search, search.data.classes, code

    def __call__(self, rows: np.ndarray, k: int, own: NeighborLists | None = None) -> np.ndarray:
        if not self._search.is_exact or self._classes.counts[self._code] <= k:
            found = self._everyone.neighbors(rows, k).rows
            return (self._classes.codes[found] != self._code).sum(axis=1)
        own = own or self._members.neighbors(rows, k)
        return _ahead(self._others.nearest(rows, k, within=own.distances[:, -1]), own)

    @cached_property
    def _everyone(self) -> Pool:
        return self._search.among(self._classes.everyone())

    @cached_property
    def _members(self) -> Pool:
        return self._search.among(self._classes.members(self._code))

    @cached_property
    def _others(self) -> Pool:
        return self._search.among(self._classes.outsiders(self._code))


def _ahead(others: NeighborLists, own: NeighborLists) -> np.ndarray:
    # The j-th outsider is among the k nearest if it comes before the (k + 1 - j)-th insider.
    rival_distances, rivals = own.distances[:, ::-1], own.rows[:, ::-1]
    tied = (others.distances == rival_distances) & (others.rows < rivals)
    return ((others.rows != VACANT) & ((others.distances < rival_distances) | tied)).sum(axis=1)


def in_danger(outsiders: np.ndarray, m: int) -> np.ndarray:
    """A row among outsiders alone is noise, and not in danger."""
    return (2 * outsiders >= m) & (outsiders < m)
