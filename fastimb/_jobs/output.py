"""A job's rows as a sink is given them, and their shuffling and grouping by way of spill files."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from .._engine.plan import Plan
from ..tables._realism import Realism
from .budget import Sizes
from .digest import Digest
from .estimate import Estimate
from .local import Threads
from .making import Made
from .plain import Dictionaries, evened
from .rows import LoadedRows, StoredRows
from .scratch import Folder, Spilled, SpillFiles

Blocks = Generator[pa.Table, None, None]

MOST_GROUPS = 10_000
_PILE_BITS = 6
_BLOCKS_SORTED = 2  # at once, in memory


class Output:
    """It can be read once: as `blocks`, which stay with the runner, or `fetched`."""

    def __init__(
        self,
        estimate: Estimate,
        sizes: Sizes,
        rows: LoadedRows | StoredRows,
        plan: Plan,
        realism: Realism | None,
    ) -> None:
        self.estimate, self.sizes, self.realism, table = estimate, sizes, realism, estimate.table
        self.job, self.runner, self.schema = table.job, table.runner, table.schema
        self.n_rows, self.counts, self.found = len(plan), plan.counts(table.classes), rows.found
        self.digest: Digest | str | None = None  # of the rows that were written
        self._dictionaries = table.dictionaries
        self._plain = rows.blocks(plan, table.classes, table.source.schema.names, table.added)
        if not (book := table.codebook).chosen.equals(book.found):
            self._plain = ((n, self.runner.call(book.respell, block)) for n, block in self._plain)

    def blocks(self) -> Iterator[Made]:
        """They are never shuffled."""
        call, known = self.runner.call, self.runner.share(self._dictionaries)
        schema = self.runner.share(self.schema)
        return ((n, call(Dictionaries.restore, known, block, schema)) for n, block in self._plain)

    @contextmanager
    def fetched(
        self, encode: Callable[[pa.Table], Any], scratch: Folder = None, by: Sequence[str] = ()
    ) -> Iterator[Iterator[Any]]:
        """Each block, encoded. Making, digesting, encoding and the caller's use all overlap.

        The rows of a block agree in the columns `by`, and all that so agree come in a run.
        """

        def encoded(block: pa.Table) -> tuple[int, Any]:
            return len(block), encode(self._dictionaries.restore(block, self.schema))

        def pieces() -> Iterator[Any]:
            done = 0
            for n_rows, piece in threads.each(encoded, threads.ahead(tables), self.sizes.at_once()):
                self.job.check_notices()
                yield piece
                pa.default_memory_pool().release_unused()  # or each thread keeps a second's worth
                self.job.progress.reach(done := done + n_rows, self.n_rows)

        with ExitStack() as piles, Threads() as threads:
            self.digest = digest = Digest(self.schema, self.sizes.at_once())
            tables = self.runner.fetch(block for _, block in self._plain)
            if self.job.shuffle:
                mixed = shuffled(tables, self.job.seed, self.sizes.stored_bytes, scratch)
                tables = piles.enter_context(closing(mixed))
            tables = map(digest.update, tables)
            if by:
                groups = grouped(tables, by, self.sizes.stored_bytes, scratch)
                tables = piles.enter_context(closing(groups))
            yield pieces()


def shuffled(blocks: Iterable[pa.Table], seed: int | None, n_bytes: int, at: Folder) -> Blocks:
    """Each row draws a key in turn, and the keys are sorted: no size of block changes the order."""
    draw = np.random.PCG64(seed).random_raw
    keyed = (block.add_column(0, "", [draw(len(block))]) for block in blocks)
    yield from evened((b.remove_column(0) for b in _sorted(keyed, 64, n_bytes, at)), n_bytes)


def grouped(blocks: Iterable[pa.Table], names: Sequence[str], n_bytes: int, at: Folder) -> Blocks:
    """Rows that agree in these columns come together, in their order and in blocks of their own."""
    piles = defaultdict[tuple[Any, ...], list[Spilled]](list)
    keys = [str(place) for place in range(len(names))]
    with closing(SpillFiles(at)) as spill:
        for block in blocks:
            rows = pa.table([*block.select(names).columns, np.arange(len(block))], [*keys, "row"])
            found = rows.group_by(keys, use_threads=False).aggregate([("row", "list")])
            values = list(zip(*(found[key].to_pylist() for key in keys), strict=True))
            if len(piles.keys() | values) > MOST_GROUPS:
                raise ValueError(
                    f"Partitioning by {', '.join(map(repr, names))} makes more than "
                    f"{MOST_GROUPS:,} folders, which is the limit. Choose a coarser column."
                )
            for value, members in zip(values, found["row_list"], strict=True):
                piles[value].append(spill.put(block.take(members.values)))
        for pile in piles.values():
            yield from evened(map(Spilled.copied, pile), n_bytes)


def _sorted(blocks: Iterator[pa.Table], bits: int, n_bytes: int, at: Folder) -> Iterator[pa.Table]:
    """By the first column, whose keys differ only in this many of their lowest bits."""
    held: list[pa.Table] = []
    for block in blocks:
        held.append(block)
        if len(held) > 1 and sum(each.nbytes for each in held) > _BLOCKS_SORTED * n_bytes:
            break
    else:
        if held:
            table, held = pa.concat_tables(held), []
            yield table.take(np.argsort(table[0].to_numpy(), kind="stable"))
        return
    blocks, held, bits = chain(iter(held), blocks), [], bits - _PILE_BITS
    piles: list[list[Spilled]] = [[] for _ in range(1 << _PILE_BITS)]
    with closing(SpillFiles(at)) as spill:
        for block in blocks:
            numbers = (block[0].to_numpy() >> bits).astype(np.uint8) % len(piles)
            counts = np.bincount(numbers, minlength=len(piles))
            members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(counts)[:-1])
            for pile, rows in zip(piles, members, strict=True):
                pile += [spill.put(block.take(rows))] if len(rows) else []
        for pile in piles:
            yield from _sorted(evened(map(Spilled.copied, pile), n_bytes), bits, n_bytes, at)
