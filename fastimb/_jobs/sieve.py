"""A table of which only some classes are kept. Whatever needs the rest reads the source again."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from .._engine.classes import Classes
from .contract import Handle, Runner, Source, unchanging
from .labels import block_labels, changed, has_codes
from .plain import evened
from .store import Block, Store
from .threads import Threads


class Sieve:
    """It stands in for a `Store`, on a runner in this process. The first pass keeps the rows."""

    def __init__(
        self,
        runner: Runner,
        source: Source,
        target: str,
        classes: Classes,
        codes: np.ndarray,
        at_once: int,
        block_bytes: int,
        report: Callable[[int], None],
    ) -> None:
        self.runner, self.at_once = runner, at_once
        self._source, self._target, self._classes = source, target, classes
        self._is_kept = np.isin(np.arange(len(classes.counts)), codes)
        self._n_bytes, self._report = block_bytes, report
        self._kept: list[Handle] | None = None

    def __len__(self) -> int:
        return len(self._classes.codes)

    @cached_property
    def held(self) -> Store:
        if self._kept is None:
            list(self.each_block(lambda block, start: None))
        assert self._kept is not None
        return Store(self.runner, self._kept, self.at_once)

    @cached_property
    def ids(self) -> np.ndarray:
        """Of the rows that are `held`."""
        return self._classes.rows_where(lambda span: self._is_kept[self._classes.codes[span]])

    def each(self, steps: Callable[[Any], Any], items: Any) -> Iterator[Any]:
        return self.runner.each(steps, items, self.at_once)

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        def step(block: Block) -> tuple[Any, pa.Table | None]:
            table, rows = block.handle, slice(block.start, block.start + block.n_rows)
            found = function(table, block.start, *more)
            if self._kept is not None:
                return found, None
            return found, table.take(np.flatnonzero(self._is_kept[self._classes.codes[rows]]))

        kept, pending, size = list[Handle](), [], 0
        for result, rows in self.each(step, self.in_order()):
            if rows:
                pending.append(rows)
                if (size := size + rows.nbytes) >= self._n_bytes:
                    kept += self.runner.keep(evened(pending, self._n_bytes))
                    pending, size = [], 0
            yield result
        if self._kept is None:
            self._kept = kept + self.runner.keep(evened(pending, self._n_bytes))

    def in_order(self) -> Iterator[Block]:
        """One pass, which finds out if the source has changed."""

        def numbered(start: int = 0) -> Iterator[Block]:
            tables = evened(self._source.blocks(self._n_bytes * 4 // 5), self._n_bytes)
            for table in tables:
                yield Block(start, len(table), table.get_total_buffer_size(), table)
                start += len(table)
            if start != len(self):
                raise changed()

        def checked(block: Block) -> Block:
            if not has_codes(block_labels(block.handle, self._target), self._classes, block.start):
                raise changed()
            return block

        with unchanging(self._source), closing(Threads()) as threads:
            for block in threads.ahead(map(checked, numbered())):
                yield block
                if self._kept is None:
                    self._report(block.start + block.n_rows)

    def take(self, ids: np.ndarray, names: list[str]) -> Handle:
        places = self.ids.searchsorted(ids.astype(self.ids.dtype))
        if (self.ids.take(places, mode="clip") == ids).all():
            return self.held.take(places, names)
        distinct, places = np.unique(ids, return_inverse=True)
        pieces = []
        for start, n_rows, _, table in self.in_order():
            low, high = distinct.searchsorted([start, start + n_rows])
            pieces.append(table.select(names).take(distinct[low:high] - start))
            if high == len(distinct):
                break
        return pa.concat_tables(pieces).take(places).combine_chunks()
