"""A pool that is not in memory: in blocks of consecutive rows, or in partitions where that pays."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._engine.notices import setting, warn
from ..._engine.points import Points
from ..._engine.progress import Progress
from ..._engine.threads import Workers, spans
from ..._kernels.ranking import NeighborLists
from ..._planning.pool import Pool
from ...neighbors._approximate import SAMPLE
from ...neighbors._grouped import index_of
from ...neighbors._index import Request
from ..contract import Handle, Runner
from .blocks import Stretch, as_points, as_table, by_partition, joined, moved, packed, some_of
from .partitioners import Centres, Partitioner, boxes_of, centres_of
from .visits import Question, answered, asked_by_all, renumbered, searched

_FEWEST_BLOCKS = 8  # with fewer, a query meets most partitions
_ROWS_PER_QUERY = 16  # that can be moved to partitions in the time that it takes in one block
_FILL = 0.9  # of a partition's room, on average
_MOST_ROUNDS = 8
_PROBES = 256  # queries that a partitioner is tried with
_MOST_COLUMNS = 256  # with more, finding the axes takes long and a few cuts rule out nothing
_MOST_MET = 0.7  # of the rows, by the mean query
_MOST_MET_EXACTLY = 0.25  # where the search may be approximate


class Limits(NamedTuple):
    """Where a search runs, and in what sizes. They decide memory and time, and never a row."""

    runner: Runner
    pool_rows: int  # that one step indexes
    batch_rows: int  # queries whose lists this process can hold
    run_rows: int  # queries that one step can hold
    progress: Progress
    room: Callable[[], float]  # the bytes that the runner can still keep


class StoredPool(Pool):
    search: Any  # a StoredSearch

    def __init__(self, search: Any, ids: np.ndarray) -> None:
        self.search, self.ids, self._limits, self._runner = (
            search,
            ids,
            search.limits,
            search.limits.runner,
        )
        self._blocks = even_spans(len(ids), self._limits.pool_rows)
        self._partitioner: Partitioner = None
        self._partitions: list[list[Stretch]] = []  # once the rows have moved
        self._n_searches, self._tried = 0, set[bool]()  # by whether the queries had bounds

    def find(
        self,
        queries: Any,
        k: int,
        within: np.ndarray | None = None,
        any_k: bool = False,
        farthest: bool = False,
    ) -> NeighborLists:
        assert not isinstance(queries, Points), "a method that streams asks about rows, by id"
        if not (len(queries) and self._blocks):
            return Request(queries, k, within).vacant_lists()
        search, call, question = self.search, self._runner.call, self._question(k, any_k, farthest)
        self._n_searches += 1
        if self._blocks[1:] or self._is_scattered() or len(queries) > self._limits.run_rows:
            return renumbered(self._routed(queries, question, within), self.ids)
        own = search.placed_points(self.ids)
        asked = call(
            asked_by_all,
            own if queries is self.ids else search.placed_points(queries),
            within,
            question,
        )
        ((_, found),) = self._fetched(answered, call(as_table, own, np.int32(0)), question, asked)
        return renumbered(found, self.ids)

    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        return -self.find(queries, k, farthest=True).distances[:, ::-1]

    def fit_estimator(self) -> None:
        """The estimator stays unfitted: it cannot hold these rows."""

    def batches_by_partition(self) -> Iterator[np.ndarray] | None:
        """The pool's ids in ascending batches that each lie in a few partitions, if it has any."""
        if self._blocks[1:] and not self._partitions:
            self._move(self.ids, self._question(self.search.k), None, forced=True)
        return self._batches() if self._partitioner else None

    def _batches(self) -> Iterator[np.ndarray]:
        runner, most, at_hand = self._runner, self._limits.batch_rows, self.search.at_hand
        groups = list(packed(chain(*self._partitions), most))
        for number in self._limits.progress.passes(len(groups)):
            tables = [stretch.table for stretch in groups[number]]
            ids = self.ids[np.concatenate([*runner.fetch(runner.call(_places, t) for t in tables)])]
            order = np.argsort(ids, kind="stable")
            for run in even_spans(len(ids), most):
                batch = ids[order[run]]
                at_hand[:] = [(batch, runner.call(_taken, self._example, order[run], *tables))]
                yield batch
                at_hand.clear()

    def _question(self, k: int, any_k: bool = False, farthest: bool = False) -> Question:
        search = self.search
        algorithm = search.algorithm if search.is_exact else "auto"
        return Question(k, any_k, farthest, algorithm, search.device, search.threads)

    def _fetched(self, *step: Any) -> Any:
        return next(self._runner.fetch([self._runner.call(*step)]))

    def _is_scattered(self) -> bool:
        """To read a small share of the table for each batch is to pass over all of it each time."""
        return self._n_searches > 1 and 2 * len(self.ids) <= len(self.search.data)

    def _routed(
        self, queries: np.ndarray, question: Question, within: np.ndarray | None
    ) -> NeighborLists:
        """Lists of places in the pool. As many runs of queries go at once as make a batch."""
        limits, runner, found = self._limits, self._runner, list[NeighborLists]()
        is_large = len(self._blocks) >= _FEWEST_BLOCKS and not question.farthest
        is_large &= _ROWS_PER_QUERY * len(queries) >= limits.pool_rows
        is_new = (within is None) not in self._tried
        if not self._partitions and (self._is_scattered() or (is_large and is_new)):
            self._move(queries, question, within, self._is_scattered())
        partitioner = None if question.farthest else self._partitioner  # no box rules a far row out
        if isinstance(partitioner, Centres):
            partitioner = self._tuned(queries, question)
        visits = [
            (
                some[0].partition if partitioner else 0,
                partial(runner.call, joined, *(s.table for s in some)),
            )
            for some in self._partitions
        ] or [(0, partial(self._table, block)) for block in self._blocks]
        are_near = bool(self.search.at_hand)
        for batch in even_spans(len(queries), limits.batch_rows):
            ids, bounds = queries[batch], _some(within, batch)
            runs = [
                (self.search.placed_points(ids[run]), _some(bounds, run))
                for run in even_spans(len(ids), limits.run_rows)
            ]
            found += runner.fetch(
                searched(visits, partitioner, runs, question, are_near, runner, limits.progress)
            )
            del runs
        return NeighborLists(*map(np.concatenate, zip(*found, strict=True)))

    def _read(self, block: slice) -> tuple[Handle, np.integer]:
        """Its points, and the place of the first."""
        return self.search.placed_points(self.ids[block]), self.ids.dtype.type(block.start)

    def _table(self, block: slice) -> Handle:
        return self._runner.call(as_table, *self._read(block))

    def _sample(self) -> Handle:
        """A stride could fall in step with the table."""
        size = min(self._limits.pool_rows // 2, 2 * len(self.ids)) + 1
        drawn = np.unique(np.random.default_rng(0).integers(len(self.ids), size=size))
        return self.search.placed_points(self.ids[drawn])

    def _move(
        self, queries: np.ndarray, question: Question, within: np.ndarray | None, forced: bool
    ) -> None:
        """To partitions, given room, if that is `forced` or the queries would meet only some."""
        limits, runner, count = self._limits, self._runner, len(self.ids)
        self._tried.add(within is None)
        most = limits.pool_rows
        if queries is self.ids:  # each partition is to be a batch too
            most = min(most, limits.batch_rows)
        n_partitions = ceil(count / (_FILL * most)) if self._blocks[1:] else 1
        probed = slice(None, None, 1 + len(queries) // _PROBES)
        probes = self.search.placed_points(np.array(queries[probed])), _some(within, probed)
        partitioner, pays, self._example = self._fetched(
            _chosen, self._sample(), *probes, count, n_partitions, question, self.search.is_exact
        )
        spare = limits.room() / (count * as_table(self._example, np.int64(0)).nbytes) - 1
        has_room = spare * _MOST_ROUNDS >= 1.5
        if pays and not has_room:
            warn(
                "The scratch folder has no room for a sorted copy of the rows, so the search takes "
                "a time that grows with the square of their number. The output is the same. Free "
                f"some space, or name another folder with {setting(scratch=...)}"
            )
        if not (has_room and (forced or pays)):
            return
        shared, stretches, n_blocks = runner.share(partitioner), [], len(self._blocks)
        blocks = self._read_all()
        size = ceil(n_blocks / max(1, ceil(1.5 / spare)))  # the less room, the more rounds
        for _ in range(0, n_blocks, size):
            stretches += moved(
                islice(blocks, size), shared, limits.pool_rows, question.threads, runner
            )
        self._partitioner, self._partitions = partitioner, by_partition(stretches, limits.pool_rows)
        if isinstance(partitioner, Centres):
            (self._kept_sample,) = runner.keep([runner.call(as_table, self._sample(), np.int32(0))])

    def _read_all(self) -> Iterator[tuple[Handle, np.integer]]:
        for done, block in enumerate(self._blocks):
            self._limits.progress.reach(done, len(self._blocks), "blocks")
            yield self._read(block)

    def _tuned(self, queries: np.ndarray, question: Question) -> Centres:
        codes = self.search.data.classes.codes[queries]
        by_class = (queries[codes == code] for code in np.unique(codes))
        asked = [self.search.placed_points(ids[:: 1 + len(ids) // SAMPLE]) for ids in by_class]
        sample = self._runner.call(as_points, self._kept_sample, self._example)
        settings = question.k, self.search.recall, question.threads
        return self._fetched(Centres.tuned, self._partitioner, sample, *settings, *asked)


def even_spans(total: int, most: int) -> list[slice]:
    return list(spans(total, ceil(total / ceil(total / most)))) if total else []


def _chosen(
    sample: Points,
    probes: Points,
    within: np.ndarray | None,
    n_rows: int,
    n_partitions: int,
    question: Question,
    is_exact: bool,
) -> tuple[Partitioner, bool, Points]:
    """A partitioner, whether it pays for queries like the probes, and one point as an example."""
    workers, boxes, met, example = (
        Workers(question.threads),
        None,
        1.0,
        some_of(probes, np.arange(1)),
    )
    if n_partitions > 1 and sample.n_columns <= _MOST_COLUMNS:
        boxes = boxes_of(sample, n_partitions)
        # A query's k-th distance in the pool is about that of this rank in the sample.
        request = Request(probes, ceil(question.k * len(sample) / n_rows), within)
        index = index_of(sample, question.device)
        bounds = index.search(request, question.algorithm, 1.0, workers)[0].distances[:, -1]
        located, sizes = (
            boxes.locate(probes, workers),
            np.bincount(boxes.locate(sample, workers).own),
        )
        shares = [boxes.reaches(located, number, bounds).mean() for number in range(len(sizes))]
        met = sizes @ shares / len(sample)
    if n_partitions > 1 and not is_exact and met > _MOST_MET_EXACTLY:
        return centres_of(sample, n_partitions, workers), True, example
    return boxes, met <= _MOST_MET, example


def _some(bounds: np.ndarray | None, span: slice) -> np.ndarray | None:
    return None if bounds is None else bounds[span]


def _places(table: pa.Table) -> np.ndarray:
    return table["place"].to_numpy()


def _taken(example: Points, positions: np.ndarray, *tables: pa.Table) -> Points:
    return some_of(as_points(joined(*tables), example), positions)
