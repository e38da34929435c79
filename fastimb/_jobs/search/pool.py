"""A pool too large to hold: in blocks of consecutive rows, or in cells where those pay."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._engine.notices import warn
from ..._engine.points import Points
from ..._engine.threads import spans
from ..._kernels.ranking import VACANT, NeighborLists
from ..._planning.pool import Pool
from ...neighbors._approximate import SAMPLE
from ..contract import Handle
from .atlas import Atlas, Everywhere
from .centres import Centres, tuned
from .moving import Part, moved
from .parcels import as_table, from_tables, parcel_of, points_like, ranked, some_of
from .steps import Question
from .trial import PROBES, Trial, tried
from .visits import Visit, searched

_FEWEST_BLOCKS = 8  # with fewer, a query meets most cells
_ROWS_PER_QUERY = 16  # that can be moved to their cells in the time that it takes in one block
_FILL = 0.9  # of a cell's room, on average
_MOST_ROUNDS = 8
_STEP = 1 << 17


class _Partitions(NamedTuple):
    atlas: Atlas
    parts: list[Part]
    example: Points


class StoredPool(Pool):
    """Its search's `points` are handles on exactly the rows asked for."""

    search: Any  # a StoredSearch

    def __init__(self, search: Any, ids: np.ndarray) -> None:
        self.search, self.ids, self._blocking = search, ids, search.blocking
        self._blocks = even_spans(len(ids), self._blocking.pool_rows)
        self._cells: _Partitions | None = None
        self._n_searches, self._in_vain = 0, set[bool]()  # by whether the queries had bounds

    def find(
        self, queries: Any, k: int, within: np.ndarray | None = None, any_k: bool = False
    ) -> NeighborLists:
        assert not isinstance(queries, Points), "a method that streams asks about rows, by id"
        found = self._search(queries, self._question(k, any_k), within)
        if not self._ascends:
            np.copyto(
                found.rows, self.ids.take(found.rows, mode="clip"), where=found.rows != VACANT
            )
        return found

    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        question = self._question(k)._replace(farthest=True)
        return -self._search(queries, question, None).distances[:, ::-1]

    def fit_estimator(self) -> None:
        """The estimator stays unfitted: it cannot hold these rows."""

    def batches_by_place(self) -> Iterator[np.ndarray] | None:
        """The pool's ids in ascending batches that each lie in a few cells, if cells can be had."""
        if self._cells is None and self._ascends and self._blocks[1:]:
            self._cells = self._moved(self.ids, self._question(self.search.k), None, True)
        if not (self._cells and self._ascends) or isinstance(self._cells.atlas, Everywhere):
            return None
        return self._batches(self._cells)

    def _batches(self, cells: _Partitions) -> Iterator[np.ndarray]:
        blocking, runner, at_hand = self._blocking, self._blocking.runner, self.search.at_hand
        most, groups = blocking.query_rows * runner.slots, list[list[Part]]()
        for part in cells.parts:
            if not groups or sum(held.n_rows for held in groups[-1]) + part.n_rows > most:
                groups.append([])
            groups[-1].append(part)
        cuts = [even_spans(sum(part.n_rows for part in group), most) for group in groups]
        passes = blocking.progress.passes(sum(map(len, cuts)))
        for group, runs in zip(groups, cuts, strict=True):
            tables = [table for part in group for table in part.tables]
            ids = np.concatenate([*runner.fetch(runner.call(_ranks, table) for table in tables)])
            order = np.argsort(ids, kind="stable")
            for run in runs:
                next(passes)
                points = runner.call(_gathered, cells.example, order[run], *tables)
                at_hand[:] = [(ids[order[run]], points)]
                del points
                yield at_hand[0][0]
                at_hand.clear()
        next(passes, None)

    def _question(self, k: int, any_k: bool = False) -> Question:
        search = self.search
        algorithm = search.algorithm if search.is_exact else "auto"
        return Question(k, any_k, False, algorithm, search.device, search.threads)

    @cached_property
    def _ascends(self) -> bool:
        """Then ids serve as ranks. Otherwise places in the pool do."""
        runs = (self.ids[span.start : span.stop + 1] for span in spans(len(self.ids), _STEP))
        return all((run[1:] > run[:-1]).all() for run in runs)

    def _points_of(self, ids: np.ndarray) -> Handle:
        for known, points in self.search.at_hand:
            places = known.searchsorted(ids).clip(max=len(known) - 1)
            if np.array_equal(known[places], ids):
                return self._blocking.runner.call(some_of, points, places)
        return self.search.placed_points(ids)

    def _read(self, block: slice) -> tuple[Handle, Handle]:
        """Its points and ranks. Ids that lie close together are sent to a cluster as bits."""
        ids, call = self.ids[block], self._blocking.runner.call
        points = self.search.placed_points(ids)
        if not self._ascends:
            return points, call(np.arange, block.start, block.stop)
        if (span := int(ids[-1] - ids[0]) + 1) > 8 * ids.nbytes:
            return points, np.array(ids)
        is_held = np.zeros(span, bool)
        is_held[ids - ids[0]] = True
        return points, call(_ids_of, ids[0], np.packbits(is_held))

    def _search(
        self, queries: np.ndarray, question: Question, within: np.ndarray | None
    ) -> NeighborLists:
        """Lists of ranks. Runs of queries go in waves, and the slots share out the parts."""
        blocking, runner, waves = self._blocking, self._blocking.runner, list[NeighborLists]()
        if not (len(queries) and len(self.ids)):
            return question.vacant_lists(len(queries), within)
        atlas, visits = self._route(queries, question, within)
        size, is_local = blocking.query_rows * runner.slots, bool(self.search.at_hand)
        at_once = max(-(-size // blocking.most_queries), runner.slots // len(visits))
        runs = iter(even_spans(len(queries), -(-size // at_once)))
        while wave := list(islice(runs, at_once)):
            asked = [
                (
                    self._points_of(queries[r]),
                    r.stop - r.start,
                    None if within is None else within[r],
                )
                for r in wave
            ]
            waves += runner.fetch(searched(visits, atlas, asked, question, blocking, is_local))
            del asked
        if len(waves) == 1 and waves[0].rows.flags.writeable:
            return waves[0]
        return NeighborLists(*map(np.concatenate, zip(*waves, strict=True)))

    def _route(
        self, queries: np.ndarray, question: Question, within: np.ndarray | None
    ) -> tuple[Handle, list[Visit]]:
        runner, is_bounded = self._blocking.runner, within is not None
        self._n_searches += 1
        # To read a small share of the table for each batch is to pass over all of it each time.
        is_scattered = self._n_searches > 1 and 2 * len(self.ids) <= len(self.search.data)
        is_large = len(self._blocks) >= _FEWEST_BLOCKS and not question.farthest
        is_large &= _ROWS_PER_QUERY * len(queries) >= self._blocking.pool_rows
        if not self._cells and (is_scattered or (is_large and is_bounded not in self._in_vain)):
            self._cells = self._moved(queries, question, within, is_scattered)
            self._in_vain.add(is_bounded)
        if self._cells is None:
            return Everywhere(), [(0, partial(self._block, block)) for block in self._blocks]
        atlas, parts, _ = self._cells
        if isinstance(atlas, Centres):
            atlas = self._tuned(atlas, queries, question)
        visits = [(part.cell, partial(runner.call, from_tables, *part.tables)) for part in parts]
        return runner.share(atlas), list(visits)

    def _block(self, block: slice) -> Handle:
        return self._blocking.runner.call(ranked, *self._read(block))

    def _sample(self) -> Handle:
        """A stride could fall in step with the table."""
        size = min(self._blocking.pool_rows // 2, 2 * len(self.ids)) + 1
        drawn = np.unique(np.random.default_rng(0).integers(len(self.ids), size=size))
        return self.search.placed_points(self.ids[drawn])

    def _moved(
        self, queries: np.ndarray, question: Question, within: np.ndarray | None, forced: bool
    ) -> _Partitions | None:
        """None if there is no room, or unless `forced`, if queries would meet most cells."""
        blocking, runner, count = self._blocking, self._blocking.runner, len(self.ids)
        probed = slice(None, None, 1 + len(queries) // PROBES)
        probes = (
            self._points_of(np.array(queries[probed])),
            None if within is None else within[probed],
        )
        most = blocking.pool_rows
        if queries is self.ids:  # each cell is to be a batch too
            most = min(most, blocking.query_rows * runner.slots)
        n_cells = int(np.ceil(count / (_FILL * most))) if self._blocks[1:] else 1
        setting = count, n_cells, question._replace(any_k=False), self.search.is_exact
        trial: Trial = next(runner.fetch([runner.call(tried, self._sample(), *probes, *setting)]))
        spare = blocking.room() / (trial.row_bytes * count) - 1
        has_room = spare * _MOST_ROUNDS >= 1.5
        if trial.pays and not has_room:
            warn(
                "The scratch folder has no room for a sorted copy of the rows, so the search takes "
                "a time that grows with the square of their number. The output is the same. Free "
                f"some space, or name another folder with {setting(scratch=...)}"
            )
        if not (has_room and (forced or trial.pays)):
            return None
        atlas, rounds = trial.atlas, max(1, int(np.ceil(1.5 / spare)))
        cutting = runner.share(atlas), atlas.n_cells, rounds, question.threads
        return _Partitions(
            atlas, moved(self._read, self._blocks, *cutting, blocking), trial.example
        )

    def _tuned(self, atlas: Centres, queries: np.ndarray, question: Question) -> Centres:
        runner, codes = self._blocking.runner, self.search.data.classes.codes[queries]
        by_class = (queries[codes == code] for code in np.unique(codes))
        asked = [self._points_of(ids[:: 1 + len(ids) // SAMPLE]) for ids in by_class]
        setting = question.k, self.search.recall, question.threads
        return next(
            runner.fetch([runner.call(tuned, atlas, self._kept_sample(), *setting, *asked)])
        )

    def _kept_sample(self) -> Handle:
        assert self._cells is not None
        return self._blocking.runner.call(_gathered, self._cells.example, None, self._sample_table)

    @cached_property
    def _sample_table(self) -> Handle:
        runner = self._blocking.runner
        return runner.keep([runner.call(_tabled, self._sample())])[0]


def even_spans(total: int, most: int) -> list[slice]:
    return list(spans(total, -(-total // -(-total // most)))) if total else []


def _ids_of(first: np.integer, bits: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(bits).view(bool)).astype(first.dtype) + first


def _ranks(table: Any) -> np.ndarray:
    return table["ranks"].to_numpy()


def _tabled(points: Points) -> Any:
    return as_table(parcel_of(points))


def _gathered(example: Points, order: np.ndarray | None, *tables: Any) -> Points:
    points = points_like(example, from_tables(*tables))
    return points if order is None else some_of(points, order)
