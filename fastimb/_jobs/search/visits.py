"""Searching a pool one piece at a time. Queries travel, and the pieces stay where they are kept.

A query goes to its own partition first, and then to those within the k-th distance found there.
The order of (distance, place in the pool) is total, so the lists merge to those of one search.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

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
# Visits that run side by side cannot wait for bounds. Where every query meets every block, they go
# in waves that grow so many times, and so each wave finds about as many lists' worth of rows.
_GROWTH = 4

Turn = Literal["own", "others", "all"]  # which of the partitions within reach a query visits
Bounds = np.ndarray | None  # for each query, the greatest squared distance of interest
Visit = tuple[int, partial[Handle]]  # a partition, and a way to a table of rows in it
Asked = tuple[np.ndarray, Points, Bounds] | None  # some queries, after their positions
# The positions of the queries that found rows, which entries of their lists are filled, and those.
Gains = tuple[Any, np.ndarray, NeighborLists] | None


class Limits(NamedTuple):
    """Where a search runs, and in what sizes. They decide memory and time, and never a row."""

    runner: Runner
    pool_rows: int  # that one step indexes
    batch_rows: int  # queries that one step can hold, and this process their lists
    progress: Progress


class Question(NamedTuple):
    """What a step needs to know of a search."""

    k: int
    algorithm: str
    device: str
    threads: int
    any_k: bool = False
    farthest: bool = False  # lists then hold negated distances


def fill_lists(
    visits: list[Visit],
    partitioner: Partitioner,
    points: Handle,
    lists: NeighborLists,
    question: Question,
    are_near: bool,
    limits: Limits,
) -> None:
    """Fill the queries' vacant lists with places in the pool.

    Queries that `are_near` one another meet only a few partitions, so a cluster is asked which, and
    gets no tasks for the others.
    """
    runner = limits.runner
    last = NeighborLists(lists.distances[:, -1:], lists.rows[:, -1:])
    queries = runner.call(locate, points, partitioner, question.threads)
    # In one process a handle is the value itself, so each visit sees the bounds that the last left.
    if not (is_here := isinstance(queries, Located)):
        (queries,) = runner.keep([queries])

    turns: list[Turn] = ["own", "others"] if partitioner else ["own"]
    # Each turn indexes the partitions anew, so bounds that are given are not worth improving.
    if partitioner and not question.any_k and np.isfinite(last.distances).all():
        turns = ["all"]

    def gains(planned: list[Visit], wave: slice, turn: Turn) -> Iterator[Handle]:
        bounds = runner.share(last)
        before = turns.index(turn) * len(planned)
        for done, (partition, load) in enumerate(planned[wave], before + wave.start + 1):
            asked = runner.call(_asked, partition, turn, question, queries, bounds)
            if asked is not None:
                yield runner.call(_gains, load(), question, asked)
            limits.progress.reach(done, len(turns) * len(planned), "partitions")

    for turn in turns:
        if question.any_k and VACANT not in last.rows:
            break
        planned = visits
        if are_near and partitioner and not is_here:
            numbers = {number for number, _ in visits}
            met = runner.evaluate(_met, numbers, turn, question, queries, last)
            planned = [visit for visit in visits if visit[0] in met]
        wave = slice(0, len(planned) if partitioner else _GROWTH)
        while planned[wave]:
            for found in runner.fetch(gains(planned, wave, turn)):
                _merge(lists, found)
                del found  # room for the next index
            wave = slice(wave.stop, _GROWTH * wave.stop)


def answered(table: pa.Table, question: Question, queries: Points, within: Bounds) -> NeighborLists:
    """What the queries find in one table, as places."""
    request = Request(queries, question.k, within, question.any_k)
    workers = Workers(question.threads)
    index = index_of(as_points(table, queries, question.threads), question.device)
    if question.farthest:
        found = index.farthest(request, workers)
    else:
        found = index.search(request, question.algorithm, 1.0, workers)[0]
    return renumbered(found, table["place"].to_numpy())


def renumbered(lists: NeighborLists, numbers: np.ndarray) -> NeighborLists:
    rows = np.where(lists.rows == VACANT, lists.rows, numbers.take(lists.rows, mode="clip"))
    return NeighborLists(lists.distances, rows)


def _asked(
    partition: int, turn: Turn, question: Question, queries: Located, lists: NeighborLists
) -> Asked:
    asks = queries.own == partition if turn == "own" else queries.own != partition
    if turn == "all":
        asks[:] = True
    bounds = lists.distances[:, -1]
    if question.any_k and asks.any():
        asks &= lists.rows[:, -1] == VACANT
    if turn != "own" and asks.any():
        asks &= queries.partitioner.reaches(queries, partition, bounds)
    if not len(asking := np.flatnonzero(asks)):
        return None
    within = None if np.isinf(bounds[asking]).all() else bounds[asking]
    return asking, some_of(queries.points, asking), within


def _met(partitions: set[int], *asking: Any) -> set[int]:
    return {partition for partition in partitions if _asked(partition, *asking)}


def _gains(table: pa.Table, question: Question, asked: Asked) -> Gains:
    if asked is None:
        return None
    found = answered(table, question, *asked[1:])
    found = part_of(found, gained := np.flatnonzero(found.rows[:, 0] != VACANT))
    is_filled = found.rows != VACANT
    return asked[0][gained], is_filled, part_of(found, is_filled)


def _merge(lists: NeighborLists, gains: Gains) -> None:
    if gains is None:
        return
    positions, is_filled, entries = gains
    found = Request(positions, is_filled.shape[1], lists.distances[positions, -1]).vacant_lists()
    found.distances[is_filled], found.rows[is_filled] = entries
    for span in spans(len(positions), _MERGED_AT_ONCE):
        at = positions[span]
        better = part_of(found, span)
        if (lists.rows[at, 0] != VACANT).any():
            better = merged_lists(part_of(lists, at), better)
        lists.distances[at], lists.rows[at] = better
