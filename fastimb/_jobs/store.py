"""A table kept as numbered blocks by a runner, and the reading of any rows from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import reduce
from itertools import tee
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._engine.threads import spans
from .contract import Handle, Runner
from .widths import packed, runs, unpacked, varying_bytes

_BITS_PER_ID = 32
_RECIPE_BYTES = 64


class Block(NamedTuple):
    start: int
    n_rows: int
    n_bytes: int
    handle: Handle


class Store:
    """Blocks that the runner has kept, of which `at_once` may be worked on side by side.

    A narrowed store holds only some rows, under the ids that they had before.
    """

    def __init__(
        self,
        runner: Runner,
        blocks: Iterable[Handle],
        at_once: int,
        report: Callable[[int], None] = lambda n_rows: None,
    ) -> None:
        self.runner, self.at_once = runner, at_once
        (kept, measured), sizes, codes, done = tee(blocks), [], [], 0
        self._widest = Counter[str]()  # by column, the bytes of a cell in its widest block
        for count, columns, widths in runner.fetch(runner.call(_size, b) for b in measured):
            sizes.append((count, sum(columns.values())))
            codes += [] if widths is None else [widths]
            self._widest |= Counter({n: ceil(size / count) for n, size in columns.items() if count})
            report(done := done + count)
        self.blocks = [block for block, (count, _) in zip(kept, sizes, strict=True) if count]
        self.starts = np.cumsum([0, *(count for count, _ in sizes if count)])
        self._block_bytes = [size for count, size in sizes if count]
        self.row_bytes = max(1.0, sum(self._block_bytes) / max(done, 1))
        widest = max((unpacked(widths.max()) for widths in codes), default=0)
        is_even = widest <= 1.5 * (self.row_bytes + _RECIPE_BYTES)
        self._widths = None if is_even else np.concatenate(codes)
        self._first_ids = self.starts[:-1]
        self._held: Handle = None

    def __len__(self) -> int:
        return int(self.starts[-1])

    def widest_bytes(self, names: list[str]) -> float:
        """Of a row of these columns, in the blocks where they are widest."""
        return max(1, sum(self._widest[name] for name in names))

    def each(self, steps: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return self.runner.each(steps, items, self.at_once)

    def in_order(self) -> Iterator[Block]:
        counts = np.diff(self.starts).tolist()
        return map(Block, self.starts.tolist(), counts, self._block_bytes, self.blocks)

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        """`function(block, its first row, *more)` for each block in order, fetched."""
        call, shared = self.runner.call, list(map(self.runner.share, more))
        found = self.each(lambda b: call(function, b.handle, b.start, *shared), self.in_order())
        return self.runner.fetch(found)

    def cuts(
        self, count: int, block_rows: int, read: Callable[[slice], list[Any]]
    ) -> Iterator[slice]:
        """Blocks of rows to make. They are shorter where the rows that they `read` are wide."""
        for span in spans(count, block_rows):
            if self._widths is None:
                yield span
            else:
                widest = reduce(np.maximum, (self._widths[ids] for ids in read(span)))
                n_bytes = block_rows * (self.row_bytes + _RECIPE_BYTES)
                yield from runs(unpacked(widest), n_bytes, span.start)

    def take(self, ids: np.ndarray, names: list[str]) -> Handle:
        """At least one row, in any order, of a store that is not narrowed."""
        call = self.runner.call
        if (ids[1:] <= ids[:-1]).any():
            distinct, places = np.unique(ids, return_inverse=True)
            return call(pa.Table.take, self.take(distinct, names), places)
        edges = ids.searchsorted(self.starts.astype(ids.dtype))

        def piece(number: int) -> Handle:
            start, stop = self.starts[number : number + 2].tolist()
            places = ids[edges[number] : edges[number + 1]] - start
            if _BITS_PER_ID * len(places) <= stop - start:
                return call(_picked, self.blocks[number], names, places, 0)
            mask = np.zeros(stop - start, bool)  # which is the less to send
            mask[places] = True
            return call(_masked, self.blocks[number], names, np.packbits(mask))

        return call(_joined, *self.each(piece, np.flatnonzero(np.diff(edges))))

    def take_between(self, ids: Handle, least: int, most: int, names: list[str]) -> Handle:
        """Ascending rows whose ids only a step knows, apart from their range."""
        call = self.runner.call
        places = ids if self._held is None else call(_places, self._held, ids)
        first, last = np.searchsorted(self._first_ids, [least, most], side="right") - 1
        pieces = [
            call(_picked, self.blocks[number], names, places, int(self.starts[number]))
            for number in range(first, last + 1)
        ]
        return call(_joined, *pieces)

    def renumbered(self, held: np.ndarray) -> "Store":
        """The same blocks as a narrowed store, whose rows have these ascending ids."""
        store = copy(self)
        store._first_ids, store._held = held[self.starts[:-1]], self.runner.share(held)
        return store

    def narrowed(self, ids: np.ndarray, names: list[str], block_rows: int) -> "Store":
        """These ascending rows, side by side."""
        cuts = self.cuts(len(ids), block_rows, lambda span: [ids[span]])
        tables = (self.take(ids[cut], names) for cut in cuts)
        return Store(self.runner, self.runner.keep(tables), self.at_once).renumbered(ids)


def _size(block: pa.Table) -> tuple[int, dict[str, int], np.ndarray | None]:
    sizes, widths = (
        [column.get_total_buffer_size() for column in block.columns],
        varying_bytes(block),
    )
    by_name = dict(zip(block.column_names, sizes, strict=True))
    return len(block), by_name, None if widths is None else packed(widths)


def _places(held: np.ndarray, ids: np.ndarray) -> np.ndarray:
    places = held.searchsorted(ids.astype(held.dtype))
    assert (held.take(places, mode="clip") == ids).all(), "a narrowed store holds every parent"
    return places


def _picked(block: pa.Table, names: list[str], places: np.ndarray, start: int) -> pa.Table:
    """Of ascending places, those within a block that begins at `start`."""
    low, high = places.searchsorted([start, start + len(block)])
    if high - low == len(block):
        return block.select(names)
    return block.select(names).take(places[low:high] - start)


def _masked(block: pa.Table, names: list[str], bits: np.ndarray) -> pa.Table:
    return block.select(names).filter(np.unpackbits(bits, count=len(block)).view(bool))


def _joined(*pieces: pa.Table) -> pa.Table:
    return pa.concat_tables(pieces).combine_chunks()
