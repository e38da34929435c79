"""A table kept as numbered blocks by a runner, and the reading of any rows from it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from .._engine.blocking import Handle, Runner
from .._engine.threads import spans

_BITS_PER_ID = 32


class Store:
    """A narrowed store holds only the rows `held`, under the ids that they had before."""

    def __init__(
        self, runner: Runner, tables: Iterable[Handle], held: np.ndarray | None = None
    ) -> None:
        self.runner, kept = runner, runner.keep(tables)
        sizes = list(runner.fetch(runner.call(_size, block) for block in kept))
        self.blocks = [block for block, (count, _) in zip(kept, sizes, strict=True) if count]
        self.starts = np.cumsum([0, *(count for count, _ in sizes if count)])
        self.row_bytes = max((size / count for count, size in sizes if count), default=1.0)
        self._first_ids = self.starts[:-1] if held is None else held[self.starts[:-1]]
        self._held = None if held is None else runner.share(held)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def take(self, ids: np.ndarray, names: list[str]) -> Handle:
        """At least one row, in any order, of a store that is not narrowed."""
        call = self.runner.call
        if (ids[1:] <= ids[:-1]).any():
            distinct, places = np.unique(ids, return_inverse=True)
            return call(pa.Table.take, self.take(distinct, names), places)
        edges, pieces = ids.searchsorted(self.starts.astype(ids.dtype)), []
        for number in np.flatnonzero(np.diff(edges)):
            start, stop = self.starts[number : number + 2].tolist()
            places = ids[edges[number] : edges[number + 1]] - start
            if _BITS_PER_ID * len(places) > stop - start:  # a mask is the less to send
                mask = np.zeros(stop - start, bool)
                mask[places] = True
                pieces.append(call(_masked, self.blocks[number], names, np.packbits(mask)))
            else:
                pieces.append(call(_picked, self.blocks[number], names, places, 0))
        return call(_joined, *pieces)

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

    def narrowed(self, ids: np.ndarray, names: list[str], block_rows: int) -> "Store":
        """These ascending rows, side by side."""
        tables = (self.take(ids[span], names) for span in spans(len(ids), block_rows))
        return Store(self.runner, tables, ids)


def _size(block: pa.Table) -> tuple[int, int]:
    return len(block), block.get_total_buffer_size()


def _places(held: np.ndarray, ids: np.ndarray) -> np.ndarray:
    return held.searchsorted(ids.astype(held.dtype))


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
