"""A table kept as blocks by a runner, and the reading of any rows from it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from itertools import chain, tee
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from .._containers.frames.column import Names
from .._engine.threads import spans
from .budget import RECIPE_BYTES, Sizes
from .contract import Handle
from .first_pass import FirstPass
from .local import Threads
from .plain import evened, joined, runs, varying_bytes

_STEPS = 4  # of the byte that stands for a row's width, each time that the width doubles
_WIDTHS = 2.0 ** (np.arange(256) / _STEPS)


class Block(NamedTuple):
    handle: Handle
    start: int
    n_rows: int
    n_bytes: int


class Store:
    """All the rows of a table, or only those with these ascending `ids`."""

    def __init__(self, table: FirstPass, sizes: Sizes, ids: np.ndarray | None = None) -> None:
        self.table = table
        self.runner = table.runner
        self.sizes = sizes
        self.ids = ids
        self.blocks: list[Block] = []
        self.widest_bytes = 1.0  # of a row's searched columns, in the block where they are widest
        self._starts = [0]
        self._n_bytes = self._widest_row = 0
        self._block_widths: list[np.ndarray] = []
        self._shared_ids = None if ids is None else self.runner.share(ids)

    def add(self, tables: Iterable[Handle], shows_progress: bool = False) -> Self:
        """Append tables that the runner has kept. None may be added once rows have been cut."""
        kept, measured = tee(tables)
        sizes = self.runner.fetch_each(1, _measure, zip(measured), self.table.roles.searched)
        for table, (n_rows, n_bytes, searched_bytes, widths) in zip(kept, sizes, strict=True):
            if n_rows:
                self.blocks.append(Block(table, self._starts[-1], n_rows, n_bytes))
                self._starts.append(self._starts[-1] + n_rows)
                self._n_bytes += n_bytes
                self.widest_bytes = max(self.widest_bytes, searched_bytes / n_rows)
            if widths is not None:
                self._block_widths.append(widths)
                self._widest_row = max(self._widest_row, _WIDTHS[widths.max()])
            if shows_progress:
                self.table.job.progress.reach(self._starts[-1], self.table.source.n_rows)
        return self

    def in_order(self) -> Iterator[Block]:
        """Every row of the table."""
        return iter(self.blocks)

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        """`function(block, its first row, *more)` for each block in order, fetched."""
        blocks = map(attrgetter("handle", "start"), self.in_order())
        shared = map(self.runner.share, more)
        return self.runner.fetch_each(self.sizes.at_once(), function, blocks, *shared)

    @cached_property
    def block_rows(self) -> int:
        """Of a block to make, from rows of the usual width."""
        noise = 4 * self.table.roles.coordinates  # of vectors
        return self.sizes.block_rows(self._n_bytes / self._starts[-1] + noise)

    def cuts(self, count: int, read: Callable[[slice], list[Any]]) -> Iterator[slice]:
        """Blocks of rows to make. They are shorter where the rows that they `read` are wide."""
        usual = self._n_bytes / self._starts[-1] + RECIPE_BYTES
        for span in spans(count, self.block_rows):
            if self._widest_row <= 1.5 * usual:
                yield span
            else:
                each = (self._widths.take(self._places(ids), mode="clip") for ids in read(span))
                widths = _WIDTHS[reduce(np.maximum, each)]
                yield from runs(widths, self.block_rows * usual, span.start)

    def take(self, ids: np.ndarray, names: Names) -> Handle:
        """At least one row, in any order."""
        call = self.runner.call
        if (ids[1:] <= ids[:-1]).any():
            distinct, order = np.unique(ids, return_inverse=True)
            return call(pa.Table.take, self.take(distinct, names), order)
        places = self._places(ids)
        edges = places.searchsorted(np.array(self._starts, places.dtype))

        def piece(number: int) -> Handle:
            table, start, n_rows, _ = self.blocks[number]
            mask = np.zeros(n_rows, bool)  # whose bits are little to send
            mask[places[edges[number] : edges[number + 1]] - start] = True
            return call(_masked, table, names, np.packbits(mask))

        numbers = np.flatnonzero(np.diff(edges))
        return call(joined, *self.runner.each(piece, numbers, self.sizes.at_once()))

    def take_between(self, ids: Handle, least: int, most: int, names: Names) -> Handle:
        """Ascending rows whose ids only a step knows, apart from their range."""
        call = self.runner.call
        places = ids if self.ids is None else call(_places_among, self._shared_ids, ids)
        first, last = np.searchsorted(self._starts, self._places(np.array([least, most])), "right")
        blocks = self.blocks[first - 1 : last]
        return call(joined, *(call(_picked, b.handle, names, places, b.start) for b in blocks))

    def finish(self) -> None:
        """Once nothing more will be read."""

    def narrowed(self, ids: np.ndarray, names: Names) -> "Store":
        """A copy of these ascending rows, side by side."""
        tables = (self.take(ids[cut], names) for cut in self.cuts(len(ids), lambda at: [ids[at]]))
        return Store(self.table, self.sizes, ids).add(self.runner.keep(tables))

    @cached_property
    def _widths(self) -> np.ndarray:
        widths = np.concatenate(self._block_widths)
        self._block_widths.clear()
        return widths

    def _places(self, ids: np.ndarray) -> np.ndarray:
        return ids if self.ids is None else self.ids.searchsorted(ids.astype(self.ids.dtype))


class GrowingCache(Store):
    """Only the classes that grow, in this process. Other rows are read from the source again."""

    ids: np.ndarray
    # A pass that `take` left off, so that a pool's blocks are all read in one.
    _paused: tuple[Names, Block, Iterator[Block]] | None = None

    def __init__(self, table: FirstPass, sizes: Sizes, grows: np.ndarray) -> None:
        super().__init__(table, sizes, table.classes.members_of(np.flatnonzero(grows).tolist()))
        self._grows = grows  # by class

    def in_order(self) -> Iterator[Block]:
        """The first time, this also fills the cache."""
        self._paused = None
        source = self.table.source
        is_first = not self.blocks
        pending = []
        n_bytes = 0
        with Threads() as threads:
            for block in threads.ahead(_numbered(self.table.read(self.sizes))):
                yield block
                if is_first:
                    pending.append(
                        _picked(block.handle, source.schema.names, self.ids, block.start)
                    )
                    n_bytes += pending[-1].nbytes
                    self.table.job.progress.reach(done := block.start + block.n_rows, source.n_rows)
                    if n_bytes >= self.sizes.stored_bytes or done == source.n_rows:
                        self.add(self.runner.keep(evened(pending, self.sizes.stored_bytes)))
                        pending = []
                        n_bytes = 0

    def lacks(self, ids: np.ndarray) -> bool:
        return not self._grows[self.table.classes.codes[ids]].all()

    def take(self, ids: np.ndarray, names: Names) -> Handle:
        if not self.lacks(ids) or (ids[1:] <= ids[:-1]).any():
            return super().take(ids, names)
        read = [*{*names, self.table.roles.target}]
        pieces = []
        if not self._paused or self._paused[0] != read or self._paused[1].start > ids[0]:
            blocks = _numbered(self.table.read(self.sizes, read))
            self._paused = read, next(blocks), blocks
        _, last, blocks = self._paused
        for block in chain([last], blocks):
            pieces.append(_picked(block.handle, names, ids, block.start))
            if block.start + block.n_rows > ids[-1]:
                break
        self._paused = read, block, blocks
        return joined(*pieces)

    def finish(self) -> None:
        """Only a pass that has ended tells whether the source changed."""
        if self._paused:
            deque(self._paused[2], 0)


def _numbered(tables: Iterable[pa.Table]) -> Iterator[Block]:
    start = 0
    for rows in tables:
        yield Block(rows, start, len(rows), rows.get_total_buffer_size())
        start += len(rows)


def _measure(block: pa.Table, searched: Names) -> tuple[int, int, int, np.ndarray | None]:
    if (widths := varying_bytes(block)) is not None:
        widths = np.ceil(_STEPS * np.log2(1 + widths, dtype=np.float32)).astype(np.uint8)
    searched_bytes = block.select(searched).get_total_buffer_size()
    return len(block), block.get_total_buffer_size(), searched_bytes, widths


def _places_among(held: np.ndarray, ids: np.ndarray) -> np.ndarray:
    places = held.searchsorted(ids.astype(held.dtype))
    assert (held.take(places, mode="clip") == ids).all(), "a store holds every parent"
    return places


def _picked(block: pa.Table, names: Names, places: np.ndarray, start: int) -> pa.Table:
    """Of ascending places, those within a block that begins at `start`."""
    low, high = places.searchsorted(np.array([start, start + len(block)], places.dtype))
    if high - low == len(block):
        return block.select(names)
    return block.select(names).take(places[low:high] - start)


def _masked(block: pa.Table, names: Names, bits: np.ndarray) -> pa.Table:
    return block.select(names).filter(np.unpackbits(bits, count=len(block)).view(bool))
