"""A job's table as a source of rows: stored for a method that streams, or else in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from .._containers.frames.column import Names
from .._engine.classes import Classes
from .._engine.notices import setting
from .._engine.plan import Plan
from .._engine.points import mixed_points
from .._engine.rows import Columns, deviations_of
from .._engine.threads import Workers, spans
from ..tables._blocks import as_block
from ..tables._encoder import Encoder
from ..tables._lineage import Added
from ..tables._rows import EncodedRows, TableRows
from .budget import Sizes
from .contract import Handle
from .first_pass import FirstPass
from .making import Made, Maker
from .plain import evened, roomy_table
from .store import Store

_LEVELS_SHARE = 1 / 4  # of the room for blocks
_LEVEL_BYTES = 400  # of a category's level in the statistics and the encoder, beside its text


class LoadedRows(TableRows):
    """The whole table, for a method that cannot stream. Its output is made whole too."""

    def __init__(self, table: FirstPass, sizes: Sizes) -> None:
        blocks = []
        done = 0
        for block in table.read(sizes):
            blocks.append(roomy_table(block))
            table.job.progress.reach(done := done + len(block), table.source.n_rows)
        super().__init__(as_block(pa.concat_tables(blocks)), table.roles)
        self.n_jobs = table.job.workers.count
        self._sizes = sizes

    def blocks(self, plan: Plan, classes: Classes, names: Names, added: Added) -> Iterator[Made]:
        span = slice(0, len(plan))
        columns = self.make(plan, span, Workers(self.n_jobs)).values()
        table = added.to(pa.table([column.native for column in columns], names), plan, span)
        return ((len(block), block) for block in evened([table], self._sizes.stored_bytes))


class StoredRows(EncodedRows):
    """What reads values returns handles, or runs of rows: nothing reads the table whole."""

    n_jobs = 1  # blocks are worked on side by side

    def __init__(self, store: Store, count: int, encoder: Encoder | None = None) -> None:
        super().__init__(count, store.table.roles, encoder)
        self.store = store
        self.runner = store.runner

    @cached_property
    def _shared_encoder(self) -> Handle:
        return self.runner.share(self.encoder())

    def gather(self, ids: np.ndarray | None, names: Names) -> pa.Table:
        assert ids is not None, "a method that streams never asks for every row at once"
        return next(self.runner.fetch([self.store.take(ids, names)]))

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        return self.store.each_block(function, *more)

    def require_room(self, count: int, name: Any) -> None:
        if count * _LEVEL_BYTES > _LEVELS_SHARE * self.store.sizes.working:
            kind = "groups"
            advice = "Allow"
            if name not in self.roles.within:
                kind = "categories"
                advice = (
                    f"If it is an id or free text, pass {setting(carry=[name])}. Otherwise allow"
                )
            raise MemoryError(
                f"Column {name!r} has too many {kind} for this budget: the table has {count:,} "
                f"distinct values or more. {advice} more memory."
            )

    def unencoded(self, ids: np.ndarray) -> tuple[Handle, Handle]:
        """The encoder, and the searched columns of these rows."""
        return self._shared_encoder, self.store.take(ids, self.names)

    def points(self, ids: np.ndarray) -> Handle:
        return self.runner.call(Encoder.points, *self.unencoded(ids))

    def mixed_points(self, ids: np.ndarray, columns: list[int], *more: Any) -> Handle:
        return self.runner.call(mixed_points, self._numbers(ids, columns), *more)

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> np.ndarray:
        assert ids is not None, "a method that streams never asks for every row at once"
        runs = spans(len(ids), self.store.block_rows)
        return np.concatenate([*self.runner.fetch(self._numbers(ids[r], columns) for r in runs)])

    def deviations(
        self, ids: np.ndarray, columns: Columns = None, dtype: Any = None, shifted: bool = False
    ) -> np.ndarray:
        """To the bits of NumPy's, which adds the rows of a matrix in order: so a sum can be carried
        from block to block. A lone column it adds pairwise instead."""

        def of_rows(
            function: Callable[..., np.ndarray], some: np.ndarray, *more: Any
        ) -> np.ndarray:
            return self.runner.evaluate(function, self._numbers(some, columns), *more)

        if len(ids) <= self.store.block_rows or (first := of_rows(np.copy, ids[:1])).size == 1:
            return of_rows(deviations_of, ids, dtype, shifted)
        origin = (first * shifted).astype(dtype or first.dtype)

        def mean(centre: np.ndarray | None) -> np.ndarray:
            total = origin[:0]
            for run in spans(len(ids), self.store.block_rows):
                total = of_rows(_summed, ids[run], total, origin, centre)
            return (total[0] / np.intp(len(ids))).astype(origin.dtype)

        return np.sqrt(mean(mean(None)))

    def _numbers(self, ids: np.ndarray, columns: Columns) -> Handle:
        if columns is None:
            return self.runner.call(Encoder.matrix, *self.unencoded(ids))
        names = [self.names[j] for j in columns]
        # A table of no columns would not tell how many rows it has.
        rows = self.store.take(ids, names or self.names)
        return self.runner.call(Encoder.numbers, self._shared_encoder, rows, names)

    def codes_in_blocks(self, column: int, ids: np.ndarray | None = None) -> Iterator[np.ndarray]:
        store = self.store
        name = self.names[column]
        encoder = self._shared_encoder
        if ids is None:
            tables = (block.handle for block in store.in_order())
        else:
            tables = (store.take(ids[run], [name]) for run in spans(len(ids), store.block_rows))
        return self.runner.fetch(self.runner.call(Encoder.codes, encoder, t, name) for t in tables)

    def blocks(self, plan: Plan, classes: Classes, names: Names, added: Added) -> Iterator[Made]:
        """These columns of the plan's output, in order."""
        encoder = self._encoder and self._shared_encoder
        return Maker(self.store, classes, names, added, encoder).blocks(plan)

    def made(self, plan: Plan, classes: Classes) -> "StoredRows":
        """The plan's output, stored for another method."""
        made = (block for _, block in self.blocks(plan, classes, self.names, Added()))
        store = Store(self.store.table, self.store.sizes).add(self.runner.keep(made))
        return StoredRows(store, len(plan), self.encoder())


def _summed(block: np.ndarray, total: np.ndarray, origin: np.ndarray, centre: Any) -> np.ndarray:
    """The total, with these rows added, or given a centre their squared distances from it."""
    terms = np.subtract(block, origin, dtype=origin.dtype)
    if centre is not None:
        terms = np.square(terms - centre)
    return np.concatenate([total, terms]).sum(axis=0, keepdims=True)
