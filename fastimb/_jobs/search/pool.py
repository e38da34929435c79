"""A pool that is not in memory: in blocks of consecutive rows, or in partitions where that pays."""

from collections.abc import Iterator
from functools import cached_property, partial
from math import ceil, inf
from operator import getitem
from typing import Any

import numpy as np
import pyarrow as pa

from ..._engine.notices import setting, warn
from ..._engine.points import Points
from ..._engine.threads import Workers, spans
from ..._kernels.ranking import NeighborLists
from ..._planning.pool import Pool
from ...neighbors._approximate import SAMPLE
from ...neighbors._grouped import index_of
from ...neighbors._index import Request, part_of
from ..contract import Handle
from .blocks import (
    Stretch,
    as_narrow_table,
    as_points,
    as_table,
    moved,
    packed,
    some_of,
    sorted_by_partition,
)
from .partitioners import Centres, Partitioner, boxes_of, centres_of
from .visits import Bounds, Question, answered, fill_lists, renumbered

_FEWEST_BLOCKS = 8  # with fewer, a query meets most partitions
_ROWS_PER_QUERY = 16  # that can be moved to partitions in the time that it takes in one block
_FILL = 0.9  # of a partition's room, on average
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 8  # in which rows move, if the room for them has a limit
_PROBES = 256  # queries that a partitioner is tried with
_MOST_COLUMNS = 256  # with more, finding the axes takes long and a few cuts rule out nothing
_MOST_MET = 0.7  # of the rows, by the mean query
_MOST_MET_EXACTLY = 0.25  # where the search may be approximate


class StoredPool(Pool):
    search: Any  # a StoredSearch

    def __init__(self, search: Any, ids: np.ndarray) -> None:
        self.search = search
        self.ids = ids
        self._limits = search.limits
        self._runner = search.limits.runner
        self._blocks = even_spans(len(ids), self._limits.pool_rows)
        self._partitioner: Partitioner = None
        self._moved: list[Stretch] = []
        self._n_searches = 0
        self._tried: set[bool] = set()  # by whether the queries had bounds

    def find(
        self,
        queries: Any,
        k: int,
        within: Bounds = None,
        any_k: bool = False,
        farthest: bool = False,
    ) -> NeighborLists:
        assert not isinstance(queries, Points), "a method that streams asks about rows, by id"
        if not (len(queries) and self._blocks):
            return Request(queries, k, within).vacant_lists()
        question = self.search.question._replace(k=k, any_k=any_k, farthest=farthest)
        self._n_searches += 1
        if self._blocks[1:] or self._is_scattered() or len(queries) > self._limits.batch_rows:
            return renumbered(self._routed(queries, question, within), self.ids)
        own = self.search.placed_points(self.ids)
        points = own if queries is self.ids else self.search.placed_points(queries)
        table = self._runner.call(as_table, own)
        found = self._runner.evaluate(answered, table, question, points, within)
        return renumbered(found, self.ids)

    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        return -self.find(queries, k, farthest=True).distances[:, ::-1]

    def fit_estimator(self) -> None:
        """The estimator stays unfitted: it cannot hold these rows."""

    def has_partitions(self) -> bool:
        """It moves the rows to them, if they are worth dividing and there is room."""
        if self._blocks[1:] and not self._moved:
            self._move(self.ids, self.search.question, None, forced=True)
        return self._partitioner is not None

    def batches(self) -> Iterator[np.ndarray]:
        """The pool's ids, in ascending batches that each lie in a few partitions."""
        call = self._runner.call
        most = min(self._limits.batch_rows, self._limits.pool_rows)  # a batch may be a pool too
        at_hand = self.search.at_hand
        groups = packed(self._moved, most, mixed=True)
        for number in self._limits.progress.passes(len(groups)):
            tables = [stretch.table for stretch in groups[number]]
            places = self._runner.fetch(call(getitem, table, "place") for table in tables)
            ids = self.ids[np.concatenate(list(places))]
            order = np.argsort(ids, kind="stable")
            for span in even_spans(len(ids), most):
                batch = ids[order[span]]
                at_hand.append((batch, call(_taken, self._example, order[span], *tables)))
                yield batch
                at_hand.clear()

    def _is_scattered(self) -> bool:
        """To read a small share of the table for each batch is to pass over all of it each time."""
        return self._n_searches > 1 and 2 * len(self.ids) <= len(self.search.data)

    def _routed(self, queries: Any, question: Question, within: Bounds) -> NeighborLists:
        """Lists of places in the pool."""
        limits = self._limits
        is_large = len(self._blocks) >= _FEWEST_BLOCKS and not question.farthest
        are_many = _ROWS_PER_QUERY * len(queries) >= limits.pool_rows
        may_pay = is_large and are_many and (within is None) not in self._tried
        if not self._moved and (may_pay or self._is_scattered()):
            self._move(queries, question, within, self._is_scattered())
        partitioner = None if question.farthest else self._partitioner  # no box rules a far row out
        if isinstance(partitioner, Centres):
            partitioner = self._tuned(queries, question)
        visits = [(0, partial(self._table, block)) for block in self._blocks]
        if self._moved:
            visits = [
                (
                    some[0].partition if partitioner else 0,
                    partial(self._runner.call, _chained, *(each.table for each in some)),
                )
                for some in packed(self._moved, limits.pool_rows)
            ]
        lists = Request(queries, question.k, within).vacant_lists()
        for run in even_spans(len(queries), limits.batch_rows):
            points = self.search.placed_points(queries[run])
            are_near = bool(self.search.at_hand)
            fill_lists(visits, partitioner, points, part_of(lists, run), question, are_near, limits)
        return lists

    def _move(self, queries: np.ndarray, question: Question, within: Bounds, forced: bool) -> None:
        """To partitions, given room, if that is `forced` or the queries would meet only some."""
        search = self.search
        limits = self._limits
        count = len(self.ids)
        self._tried.add(within is None)
        # Where the pool's own rows are the queries, each partition is to be a batch too.
        most = min(limits.pool_rows, limits.batch_rows) if queries is self.ids else limits.pool_rows
        n_partitions = ceil(count / (_FILL * most)) if self._blocks[1:] else 1
        probed = slice(None, None, 1 + len(queries) // _PROBES)
        probes = search.placed_points(np.array(queries[probed]))
        bounds = None if within is None else within[probed]
        partitioner, met, self._example, row_bytes = self._runner.evaluate(
            _chosen, self._sample(), probes, bounds, count, n_partitions, question, search.is_exact
        )
        row_bytes -= 4 * self._example.n_columns * search.is_narrow
        pays = met <= _MOST_MET
        spare = self._runner.room() / (count * row_bytes) - 1
        has_room = spare * _MOST_ROUNDS >= 1.5
        if pays and not has_room:
            warn(
                "The scratch folder has no room for a sorted copy of the rows, so the search takes "
                "a time that grows with the square of their number. The output is the same. Free "
                f"some space, or name another folder with {setting(scratch=...)}"
            )
        if has_room and (forced or pays):
            self._partitioner = partitioner
            self._move_in_rounds(max(_FEWEST_ROUNDS, ceil(1.5 / spare)) if spare < inf else 1)

    def _move_in_rounds(self, count: int) -> None:
        """Each round's blocks are kept twice while it lasts."""
        runner = self._runner
        locating = runner.share(self._partitioner), self._example, self.search.question.threads

        def sorted_tables(blocks: list[slice]) -> Iterator[Handle]:
            for block in blocks:
                yield runner.call(sorted_by_partition, self._table(block), *locating)
                self._limits.progress.reach(block.stop, len(self.ids))

        for some in spans(len(self._blocks), ceil(len(self._blocks) / count)):
            self._moved += moved(sorted_tables(self._blocks[some]), self._limits.pool_rows, runner)

    def _tuned(self, queries: np.ndarray, question: Question) -> Centres:
        codes = self.search.data.classes.codes[queries]
        by_class = (queries[codes == code] for code in np.unique(codes))
        asked = [self.search.placed_points(ids[:: 1 + len(ids) // SAMPLE]) for ids in by_class]
        sample = self._runner.call(as_points, self._kept_sample, self._example)
        settings = question.k, self.search.recall, question.threads
        return self._runner.evaluate(Centres.tuned, self._partitioner, sample, *settings, *asked)

    @cached_property
    def _kept_sample(self) -> Handle:
        return self._runner.keep([self._runner.call(as_table, self._sample())])[0]

    def _sample(self) -> Handle:
        """A stride could fall in step with the table."""
        size = min(self._limits.pool_rows // 2, 2 * len(self.ids)) + 1
        drawn = np.unique(np.random.default_rng(0).integers(len(self.ids), size=size))
        return self.search.placed_points(self.ids[drawn])

    def _table(self, block: slice) -> Handle:
        ids = self.ids[block]
        if self.search.is_narrow:
            unencoded = self.search.data.rows.unencoded(ids)
            return self._runner.call(as_narrow_table, *unencoded, block.start, ids.dtype)
        return self._runner.call(as_table, self.search.placed_points(ids), block.start, ids.dtype)


def even_spans(total: int, most: int) -> list[slice]:
    return list(spans(total, ceil(total / ceil(total / most)))) if total else []


def _chosen(
    sample: Points,
    probes: Points,
    within: Bounds,
    n_rows: int,
    n_partitions: int,
    question: Question,
    is_exact: bool,
) -> tuple[Partitioner, float, Points, int]:
    """A partitioner, and the share of the rows that a query like the probes would meet under it.

    Then no points, as an example of their kind, and the bytes that one takes in a partition.
    """
    workers = Workers(question.threads)
    met = 1.0
    partitioner: Partitioner = None
    if n_partitions > 1 and sample.n_columns <= _MOST_COLUMNS:
        partitioner = boxes = boxes_of(sample, n_partitions, workers)
        # A query's k-th distance in the pool is about that of this rank in the sample.
        request = Request(probes, ceil(question.k * len(sample) / n_rows), within)
        found = index_of(sample, question.device).search(request, question.algorithm, 1.0, workers)
        located = boxes.locate(probes, workers)
        bounds = found[0].distances[:, -1]
        numbers, sizes = np.unique(boxes.locate(sample, workers).own, return_counts=True)
        met = np.average([boxes.reaches(located, n, bounds).mean() for n in numbers], weights=sizes)
    if n_partitions > 1 and not is_exact and met > _MOST_MET_EXACTLY:
        partitioner = centres_of(sample, n_partitions, workers)
        met = 0
    row_bytes = as_table(probes, 0, np.int64).nbytes // len(probes)
    return partitioner, met, some_of(probes, np.arange(0)), row_bytes


def _taken(example: Points, positions: np.ndarray, *tables: pa.Table) -> Points:
    return as_points(_chained(*tables).take(positions), example)


def _chained(*tables: pa.Table) -> pa.Table:
    return pa.concat_tables(tables)
