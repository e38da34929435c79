"""Searching a pool one piece at a time. Queries travel, and the pieces stay where they are kept.

A query goes to its own partition first, and then to those within the k-th distance found there.
The order of (distance, place in the pool) is total, so the lists merge to those of one search.
"""

from collections.abc import Callable, Iterable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._engine.points import Points
from ..._engine.progress import Progress
from ..._engine.threads import Workers, spans
from ..._kernels.ranking import VACANT, NeighborLists
from ...neighbors._grouped import index_of
from ...neighbors._index import Request, merged_lists, part_of
from ..contract import Handle, Runner
from .blocks import as_points, some_of
from .partitioners import Located, Partitioner, locate

_MERGED_AT_ONCE = 1 << 14

Bounds = np.ndarray | None  # for each query, the greatest squared distance of interest
Visit = tuple[int, partial[Handle]]  # a partition, and a way to a table of rows in it
Asked = tuple[Any, Request] | None  # the positions of some queries, and what they ask


class Limits(NamedTuple):
    """Where a search runs, and in what sizes. They decide memory and time, and never a row."""

    runner: Runner
    pool_rows: int  # that one step indexes
    batch_rows: int  # queries whose lists this process can hold
    run_rows: int  # queries that one step can hold
    progress: Progress
    room: Callable[[], float]  # the bytes that the runner can still keep


class Question(NamedTuple):
    """What a step needs to know of a search."""

    k: int
    algorithm: str
    device: str
    threads: int
    any_k: bool = False
    farthest: bool = False  # lists then hold negated distances


def searched(
    visits: list[Visit],
    partitioner: Partitioner,
    runs: Iterable[tuple[Handle, Bounds]],
    question: Question,
    are_near: bool,
    limits: Limits,
) -> Iterable[NeighborLists]:
    """For each run of queries, given as points and bounds, its lists of places in the pool.

    An index serves all the runs. Queries that `are_near` one another meet only a few partitions, so
    a cluster is asked which, and gets no tasks for the others.
    """
    runner, call, queries, lists = limits.runner, limits.runner.call, [], []
    for points, within in runs:
        queries.append(call(locate, points, partitioner, question.threads))
        lists.append(call(_vacant, queries[-1], question.k, within))
    # In one process a handle is the value itself, and no step is ever run again.
    is_here = isinstance(lists[0], NeighborLists)
    turns = (True, False) if partitioner else (True,)
    for turn, is_own in enumerate(turns):
        planned = visits
        if are_near and partitioner and not is_here:
            lists = lists if is_own else list(map(runner.share, runner.fetch(lists)))
            meet = partial(call, _met, {number for number, _ in visits}, is_own, question)
            met = set().union(*runner.fetch(map(meet, queries, lists)))
            planned = [visit for visit in visits if visit[0] in met]
        before, total = turn * len(planned), len(turns) * len(planned)
        for done, (partition, load) in enumerate(planned):
            if done % runner.slots == 0:  # the steps that run side by side cannot wait for bounds
                known = lists
            ask = partial(call, _asked, partition, is_own, question)
            asked = list(map(ask, queries, known))
            if not is_here or any(asked):
                found = call(answered, load(), question, *asked)
                lists = [
                    call(_merged, own, call(getitem, found, run), is_here)
                    for run, own in enumerate(lists)
                ]
                del asked, found  # room for the next index
            limits.progress.reach(before + done + 1, total, "partitions")
    return runner.fetch(lists)


def asked_of(queries: Points, within: Bounds, question: Question, positions: Any = None) -> Asked:
    return positions, Request(queries, question.k, within, question.any_k)


def answered(table: pa.Table, question: Question, *asked: Asked) -> list[Any]:
    """For each run that asks, its positions and what they find in one table, as places."""
    answers, index, workers = list[Any](asked), None, Workers(question.threads)
    for run, some in enumerate(asked):
        if some is None:
            continue
        positions, request = some
        index = index or index_of(as_points(table, request.queries), question.device)
        if question.farthest:
            found = index.farthest(request, workers)
        else:
            found = index.search(request, question.algorithm, 1.0, workers)[0]
        answers[run] = positions, renumbered(found, table["place"].to_numpy())
    return answers


def renumbered(lists: NeighborLists, numbers: np.ndarray) -> NeighborLists:
    rows = np.where(lists.rows == VACANT, lists.rows, numbers.take(lists.rows, mode="clip"))
    return NeighborLists(lists.distances, rows)


def _vacant(queries: Located, k: int, within: Bounds) -> NeighborLists:
    return Request(queries.points, k, within).vacant_lists()


def _asked(
    partition: int, is_own: bool, question: Question, queries: Located, lists: NeighborLists
) -> Asked:
    asks, bounds = (queries.own == partition) == is_own, lists.distances[:, -1]
    if question.any_k:
        asks &= lists.rows[:, -1] == VACANT
    if not is_own and asks.any():
        asks &= queries.partitioner.reaches(queries, partition, bounds)
    if not len(asking := np.flatnonzero(asks)):
        return None
    within = None if np.isinf(bounds[asking]).all() else bounds[asking]
    return asked_of(some_of(queries.points, asking), within, question, asking)


def _met(partitions: set[int], *asking: Any) -> set[int]:
    return {partition for partition in partitions if _asked(partition, *asking)}


def _merged(lists: NeighborLists, answer: Any, in_place: bool) -> NeighborLists:
    """A step that may be run again after a failure must leave its arguments as they are."""
    if answer is None:
        return lists
    asking, found = answer
    gained = np.flatnonzero(found.rows[:, 0] != VACANT)
    if len(gained) and not in_place:
        lists = NeighborLists(lists.distances.copy(), lists.rows.copy())
    for span in spans(len(gained), _MERGED_AT_ONCE):
        at, better = asking[gained[span]], part_of(found, gained[span])
        if (lists.rows[at, 0] != VACANT).any():
            better = merged_lists(part_of(lists, at), better)
        lists.distances[at], lists.rows[at] = better
    return lists
