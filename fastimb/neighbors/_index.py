"""What every search is asked, and what it answers."""

from dataclasses import dataclass

import numpy as np

from .._engine.points import Points
from .._kernels.ranking import VACANT, NeighborLists, drop_own


@dataclass(frozen=True)
class Request:
    """Find the k nearest rows of a pool for each query.

    The answer holds sorted squared distances and rows of the pool's table, VACANT past the end.
    """

    queries: Points
    k: int
    within: np.ndarray | None = None  # per query, the greatest squared distance of interest
    any_k: bool = False  # any k rows within that distance will do
    classes: np.ndarray | None = None  # per query; an approximate search owes each its recall

    def vacant_lists(self) -> NeighborLists:
        lists = empty_lists(len(self.queries), self.k)
        lists.distances[:] = np.inf if self.within is None else self.within[:, None]
        lists.rows[:] = VACANT
        return lists

    def only(self, positions: np.ndarray | slice) -> "Request":
        within = None if self.within is None else self.within[positions]
        classes = None if self.classes is None else self.classes[positions]
        return Request(self.queries.only(positions), self.k, within, self.any_k, classes)


def empty_lists(*shape: int) -> NeighborLists:
    return NeighborLists(np.empty(shape), np.empty(shape, np.int64))


def part_of(lists: NeighborLists, span: slice | np.ndarray) -> NeighborLists:
    return NeighborLists(lists.distances[span], lists.rows[span])


def without_own(lists: NeighborLists, own: np.ndarray) -> NeighborLists:
    """Lists one shorter. A row is left out of its own by id: a twin at distance 0 stays."""
    shorter = empty_lists(len(own), lists.rows.shape[1] - 1)
    drop_own(lists, np.array(own, np.int64), shorter)
    return shorter


def spread_out(total: int, count: int) -> np.ndarray:
    """`count` of `total` positions, ascending: one from each stratum, and the same every time."""
    if count >= total:
        return np.arange(total)
    edges = np.arange(count + 1) * total // count
    scrambled = np.arange(count) ** 2 * 2654435761 % 4294967291
    return edges[:-1] + scrambled % np.diff(edges)


def merged_lists(first: NeighborLists, second: NeighborLists) -> NeighborLists:
    distances, rows = (np.concatenate(side, axis=1) for side in zip(first, second, strict=True))
    best = np.lexsort((rows, distances))[:, : first.rows.shape[1]]
    return NeighborLists(np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1))
