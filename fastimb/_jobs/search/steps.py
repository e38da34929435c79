"""What is asked of each part of a pool that is not in memory, and how the answers merge."""

from typing import NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import spans
from ..._kernels.ranking import VACANT, NeighborLists
from ...neighbors._index import Request, merged_lists, part_of

_MERGED_AT_ONCE = 1 << 14


class Question(NamedTuple):
    k: int
    any_k: bool
    farthest: bool  # lists then hold negated distances
    algorithm: str
    device: str
    threads: int

    def unsettled(self, lists: NeighborLists) -> np.ndarray:
        return (lists.rows[:, -1] == VACANT) | (not self.any_k)

    def request(self, queries: Points, bounds: np.ndarray) -> Request:
        return Request(queries, self.k, None if np.isinf(bounds).all() else bounds, self.any_k)

    def vacant_lists(self, count: int, within: np.ndarray | None) -> NeighborLists:
        bounds = np.full(count, np.inf) if within is None else within
        distances = np.repeat(bounds[:, None].astype(np.float64), self.k, axis=1)
        return NeighborLists(distances, np.full(distances.shape, VACANT))


def improved(
    lists: NeighborLists, asking: np.ndarray, found: NeighborLists, in_place: bool
) -> NeighborLists:
    """A step that may be run again after a failure must leave its arguments as they are."""
    gained = np.flatnonzero(found.rows[:, 0] != VACANT)
    if len(gained) and not in_place:
        lists = NeighborLists(lists.distances.copy(), lists.rows.copy())
    for span in spans(len(gained), _MERGED_AT_ONCE):
        at, better = asking[gained[span]], part_of(found, gained[span])
        if (lists.rows[at, 0] != VACANT).any():
            better = merged_lists(part_of(lists, at), better)
        lists.distances[at], lists.rows[at] = better
    return lists
