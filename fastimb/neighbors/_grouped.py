"""A search in which a row's neighbours are all of its own group."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._engine.draws import Positions
from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.candidates import offer_runs
from .._kernels.distance import line_scratch
from .._kernels.jit import frozen
from .._kernels.ranking import VACANT, NeighborLists, place_lists, sort_lists
from ._auto import AutoIndex
from ._index import Request

MOST_MEASURED = 512  # rows of a group; a larger one gets an index of its own
_QUERIES_PER_TASK = 1024


@dataclass(frozen=True)
class GroupedPoints(Points):
    groups: np.ndarray  # a code for each member

    def only(self, positions: Positions) -> Self:
        return replace(super().only(positions), groups=self.groups[positions])


def with_groups(points: Points, groups: np.ndarray) -> GroupedPoints:
    return GroupedPoints(points.table, points.members, points.n_columns, groups)


def index_of(pool: Points, device: str) -> "AutoIndex | GroupedIndex":
    return (
        GroupedIndex(pool, device) if isinstance(pool, GroupedPoints) else AutoIndex(pool, device)
    )


class GroupedIndex:
    """Lists are VACANT past the end of a query's group."""

    def __init__(self, pool: GroupedPoints, device: str) -> None:
        self._pool = pool
        self._device = device
        self._order = np.argsort(pool.groups, kind="stable")  # so a group's members ascend
        self._groups = pool.groups[self._order]

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float]:
        assert isinstance(request.queries, GroupedPoints)
        asking = np.argsort(request.queries.groups, kind="stable")
        groups = request.queries.groups[asking]
        lists = request.vacant_lists()
        least = 1.0
        runs = np.stack([self._groups.searchsorted(groups, side) for side in ("left", "right")], 1)
        sizes = np.diff(runs)[:, 0]
        most = 0 if self._pool.is_sparse else MOST_MEASURED
        is_small = (sizes > 0) & (sizes <= most)
        self._measure(request, asking[is_small], runs[is_small], lists, workers)
        large = np.flatnonzero(sizes > most)
        for run in filter(len, np.split(large, np.flatnonzero(np.diff(groups[large])) + 1)):
            at = asking[run]
            index = AutoIndex(self._pool.only(self._order[slice(*runs[run[0]])]), self._device)
            found, measured = index.search(request.only(at), algorithm, recall, workers)
            place_lists(found, at, lists)
            least = min(least, measured)
        return lists, least

    def farthest(self, request: Request, workers: Workers) -> NeighborLists:
        raise ValueError("The farthest rows cannot be found within groups. Leave within out.")

    def _measure(
        self,
        request: Request,
        asking: np.ndarray,
        runs: np.ndarray,
        lists: NeighborLists,
        workers: Workers,
    ) -> None:
        """Every pair in the small groups, many groups at a time."""
        pool = self._pool.table
        members = frozen(self._pool.members[self._order], np.int64)

        def measure(span: slice) -> None:
            some = request.only(asking[span])
            scratch = line_scratch(pool, np.diff(runs[span]).max())
            found = some.vacant_lists()
            queries = frozen(some.queries.members)
            offer_runs(some.queries.table, queries, pool, members, runs[span], scratch, found)
            sort_lists(found)
            place_lists(found, asking[span], lists)

        workers.each(measure, len(asking), _QUERIES_PER_TASK)


def filled(lists: NeighborLists, own: np.ndarray) -> NeighborLists:
    """Short lists repeat their rows in turn, at an infinite distance. An empty one holds `own`."""
    short = np.flatnonzero(lists.rows[:, -1] == VACANT)
    rows = lists.rows[short]
    counts = np.count_nonzero(rows != VACANT, axis=1)
    rows[counts == 0, 0] = own[short[counts == 0]]
    turns = np.arange(rows.shape[1]) % np.maximum(counts, 1)[:, None]
    lists.rows[short] = np.take_along_axis(rows, turns, axis=1)
    return lists
