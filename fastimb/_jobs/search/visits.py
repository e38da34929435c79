"""Searching a pool a part at a time. Queries travel, and parts stay where they are kept.

A query goes to its own cell first, and then to those within the k-th distance found there. The
order of (distance, rank) is total, so the parts' lists merge to the lists of one search.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.progress import Progress
from ..._engine.threads import Workers
from ..._kernels.ranking import VACANT, NeighborLists
from ...neighbors._grouped import index_of
from ...neighbors._index import Request
from ..contract import Handle, Runner
from .atlas import Atlas, Everywhere, Located
from .parcels import Parcel, points_like, some_of
from .steps import Question, improved

Run = tuple[Handle, int, np.ndarray | None]  # of queries: their points, number and bounds
Visit = tuple[int, Callable[[], Handle]]  # a part's cell, and a way to its parcel


class Blocking(NamedTuple):
    """The sizes decide memory and time, and never a row."""

    runner: Runner
    pool_rows: int  # that one step of a search indexes
    query_rows: int  # that it answers, so that this process can hold the lists of every slot
    most_queries: int  # that one step could hold
    progress: Progress
    room: Callable[[], float]  # the bytes that the runner can still keep


class _Run(NamedTuple):
    points: Points
    located: Located


class _Asked(NamedTuple):
    positions: np.ndarray  # in a run
    request: Request


def searched(
    visits: list[Visit],
    atlas: Handle,
    runs: list[Run],
    question: Question,
    blocking: Blocking,
    is_local: bool,
) -> list[Handle]:
    """Each run's lists of ranks. A part's index serves all the runs.

    Queries that are `is_local` lie in a few cells, so a cluster sends them to no others.
    """
    runner, call = blocking.runner, blocking.runner.call
    queries = [call(_located, points, atlas, question.threads) for points, _, _ in runs]
    lists = [call(question.vacant_lists, count, within) for _, count, within in runs]
    # In one process a handle is the value itself, and no step is ever run again.
    is_here = isinstance(lists[0], NeighborLists)
    turns = (True,) if isinstance(atlas, Everywhere) else (True, False)
    for turn, is_home in enumerate(turns):
        planned = visits
        if is_local and not is_here and turns[1:]:
            lists = lists if is_home else list(map(runner.share, runner.fetch(lists)))
            asks = zip(queries, lists, strict=True)
            met = runner.fetch(call(_met, *run, atlas, is_home, question) for run in asks)
            cells = set[int]().union(*met)
            planned = [visit for visit in visits if visit[0] in cells]
        for number, (cell, parcel) in enumerate(planned):
            if number % runner.slots == 0:  # the steps that run side by side cannot wait for bounds
                known = list(zip(queries, lists, strict=True))
            asked = [call(_asked, *run, atlas, is_home, question, cell) for run in known]
            if not is_here or any(asked):
                found = call(_answered, parcel(), question, *asked)
                lists = [
                    call(_improved, own, call(itemgetter(i), found), is_here)
                    for i, own in enumerate(lists)
                ]
                del asked, found
                if is_here and not any(question.unsettled(own).any() for own in lists):
                    return lists
            blocking.progress.reach(
                turn * len(planned) + number + 1, len(turns) * len(planned), "cells"
            )
    return lists


def _located(points: Points, atlas: Atlas, threads: int) -> _Run:
    return _Run(points, atlas.locate(points, Workers(threads)))


def _asking(
    queries: _Run,
    lists: NeighborLists,
    atlas: Atlas,
    is_home: bool,
    question: Question,
    cell: int,
) -> np.ndarray:
    homes = queries.located.homes
    if question.farthest:  # no box rules a row out
        asking = np.arange(len(homes) * is_home)
    elif is_home:
        asking = np.flatnonzero(homes == cell)
    else:
        asking = atlas.reaching(queries.located, cell, lists.distances[:, -1])
        asking = asking[homes[asking] != cell]
    return asking[lists.rows[asking, -1] == VACANT] if question.any_k else asking


def _met(
    queries: _Run, lists: NeighborLists, atlas: Atlas, is_home: bool, question: Question
) -> set[int]:
    asking = partial(_asking, queries, lists, atlas, is_home, question)
    return {cell for cell in range(atlas.n_cells) if len(asking(cell))}


def _asked(
    queries: _Run,
    lists: NeighborLists,
    atlas: Atlas,
    is_home: bool,
    question: Question,
    cell: int,
) -> _Asked | None:
    if not len(asking := _asking(queries, lists, atlas, is_home, question, cell)):
        return None
    points, bounds = some_of(queries.points, asking), lists.distances[asking, -1]
    return _Asked(asking, question.request(points, bounds))


def _answered(
    parcel: Parcel, question: Question, *asked: _Asked | None
) -> list[tuple[np.ndarray, NeighborLists] | None]:
    answers: list[tuple[np.ndarray, NeighborLists] | None] = [None] * len(asked)
    index, workers = None, Workers(question.threads)
    for run, some in enumerate(asked):
        if some is None:
            continue
        positions, request = some
        index = index or index_of(points_like(request.queries, parcel), question.device)
        if question.farthest:
            found = index.farthest(request, workers)
        else:
            found = index.search(request, question.algorithm, 1.0, workers)[0]
        ranks = parcel["ranks"].take(found.rows, mode="clip")
        np.copyto(found.rows, ranks, where=found.rows != VACANT)
        answers[run] = positions, found
    return answers


def _improved(
    lists: NeighborLists, answer: tuple[np.ndarray, NeighborLists] | None, in_place: bool
) -> NeighborLists:
    return lists if answer is None else improved(lists, *answer, in_place)
