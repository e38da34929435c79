"""A stored table as a source of rows for any method that streams."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from .._engine.classes import Classes
from .._engine.notices import setting
from .._engine.plan import Plan
from .._engine.progress import Progress
from .._engine.rows import Columns
from .._engine.threads import spans
from ..tables._blocks import as_block
from ..tables._encoder import Encoder
from ..tables._lineage import Added
from ..tables._roles import Roles
from ..tables._rows import EncodedRows, TableRows
from .budget import Sizes
from .contract import Handle
from .making import Maker
from .search.pool import Limits
from .sieve import Sieve
from .store import Store

_LEVEL_BYTES = 400  # of a category's level in the statistics and the encoder, beside its text


class StoredRows(EncodedRows):
    """What reads values returns handles, or runs of rows: nothing reads the table whole."""

    n_jobs = 1  # blocks are worked on side by side

    def __init__(
        self,
        store: Store | Sieve,
        roles: Roles,
        sizes: Sizes,
        progress: Progress,
        encoder: Encoder | None = None,
        reads_values: bool = False,
    ) -> None:
        super().__init__(len(store), roles, encoder)
        self._store, self._sizes, self._progress = store, sizes, progress
        if reads_values and isinstance(store, Sieve):
            self.encoder()  # in the pass that keeps the rows
        held = store.held if isinstance(store, Sieve) else store
        self._block_rows = sizes.block_rows(held.row_bytes, len(roles.by_name) + roles.coordinates)
        self._widest_bytes, self.runner = held.widest_bytes(self.names), store.runner

    def search_limits(self, k: int) -> Limits:
        sizes, asked = self._sizes, (self._widest_bytes, self.roles, k)
        pool_rows, query_rows = sizes.search_rows(*asked)
        queries = query_rows * self.runner.slots, replace(sizes, slots=1).search_rows(*asked)[1]
        return Limits(self.runner, pool_rows, *queries, self._progress, sizes.room)

    def gather(self, ids: np.ndarray | None, names: list[Any]) -> pa.Table:
        assert ids is not None, "a method that streams never asks for every row at once"
        return next(self._store.runner.fetch([self._store.take(ids, names)]))

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        return self._store.each_block(function, *more)

    def require_room(self, count: int, name: Any) -> None:
        if count * _LEVEL_BYTES > self._sizes.level_bytes:
            advice = f"If it is an id or free text, pass {setting(carry=[name])}. Otherwise allow"
            kind, advice = (
                ("groups", "Allow") if name in self.roles.within else ("categories", advice)
            )
            raise MemoryError(
                f"Column {name!r} has too many {kind} for this budget: the table has {count:,} "
                f"distinct values or more. {advice} more memory."
            )

    @cached_property
    def _shared_encoder(self) -> Handle:
        return self.runner.share(self.encoder())

    def points(self, ids: np.ndarray) -> Handle:
        return self._derive(TableRows.points, ids)

    def mixed_points(self, ids: np.ndarray, *more: Any) -> Handle:
        return self._derive(TableRows.mixed_points, ids, *more)

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> np.ndarray:
        assert ids is not None, "a method that streams never asks for every row at once"
        return np.concatenate([*self._numbers_in_blocks(ids, columns)])

    def deviations(
        self, ids: np.ndarray, columns: Columns = None, dtype: Any = None, shifted: bool = False
    ) -> np.ndarray:
        """To the bits of NumPy's, which adds the rows of a matrix in order: so a sum can be carried
        from block to block. A lone column it adds pairwise instead."""
        first = self.numbers(ids[:1], columns)
        if len(ids) <= self._block_rows or first.size == 1:
            return super().deviations(ids, columns, dtype, shifted)
        dtype, origin = dtype or first.dtype, first * shifted

        def mean(function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            total = first[:0]
            for block in self._numbers_in_blocks(ids, columns):
                terms = function(np.subtract(block, origin, dtype=dtype))
                total = np.concatenate([total, terms], dtype=dtype).sum(axis=0, keepdims=True)
            return (total[0] / np.intp(len(ids))).astype(dtype)

        centre = mean(np.asarray)
        return np.sqrt(mean(lambda block: np.square(block - centre)))

    def _derive(self, function: Callable[..., Any], ids: np.ndarray, *more: Any) -> Handle:
        """`function(rows, ids, *more)`, run where the rows are and on a source that holds them."""
        table, encoder = self._store.take(ids, self.names), self._shared_encoder
        return self.runner.call(_derived, table, encoder, function, *more)

    def _numbers_in_blocks(self, ids: np.ndarray, columns: Columns) -> Iterator[np.ndarray]:
        runs = spans(len(ids), self._block_rows)
        return self.runner.fetch(self._derive(TableRows.numbers, ids[run], columns) for run in runs)

    def codes_in_blocks(self, column: int, ids: np.ndarray | None = None) -> Iterator[np.ndarray]:
        store, name, encoder = self._store, self.names[column], self._shared_encoder
        tables = (block.handle for block in store.in_order())
        if ids is not None:
            tables = (store.take(ids[run], [name]) for run in spans(len(ids), self._block_rows))
        call = store.runner.call
        return store.runner.fetch(call(Encoder.codes, encoder, table, name) for table in tables)

    def blocks(
        self, plan: Plan, classes: Classes, names: list[str], added: Added
    ) -> Iterator[tuple[int, Handle]]:
        """The plan's output in order: each block's number of rows, and a handle on it."""
        encoder = self._encoder and self._shared_encoder
        n_bytes = self._sizes.stored_bytes(len(self.roles.by_name))
        sizes = self._block_rows, n_bytes
        return Maker(self._store, names, encoder, *sizes, added, classes).blocks(plan)

    def made(self, plan: Plan, classes: Classes) -> "StoredRows":
        """The plan's output, stored for another method."""
        made = (block for _, block in self.blocks(plan, classes, self.names, Added()))
        store = Store(self.runner, self.runner.keep(made), self._store.at_once)
        return StoredRows(store, self.roles, self._sizes, self._progress, self.encoder())


def _derived(table: pa.Table, encoder: Encoder, function: Callable[..., Any], *more: Any) -> Any:
    rows = TableRows(as_block(table), encoder.roles, encoder)
    return function(rows, np.arange(len(table)), *more)
