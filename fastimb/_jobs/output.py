"""A job's rows as a sink is given them, and their shuffling and grouping by way of spill files."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from .._engine.plan import Everything, Plan
from ..tables._realism import Realism
from .budget import Sizes
from .digest import Digest
from .estimate import Estimate
from .local import Threads
from .making import Made
from .plain import Dictionaries, evened
from .rows import LoadedRows, StoredRows
from .scratch import Folder, Spilled, SpillFiles

Blocks = Generator[pa.Table]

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
        table = estimate.table
        self.estimate = estimate
        self.sizes = sizes
        self.realism = realism
        self.job = table.job
        self.runner = table.runner
        self.schema = table.schema
        self.n_rows = len(plan)
        self.counts = plan.counts(table.classes)
        self.found = rows.found
        self.hashes = b""  # of the rows, once they are written: see `Digest`
        self._dictionaries = table.dictionaries
        self.splices = table.splices and Everything in map(type, plan.parts[:1])
        if self.splices:
            if not table.digest:
                deque(table.read(sizes), 0)  # a pass leaves the digest behind
            plan = Plan(plan.parts[1:])
        self._plain = rows.blocks(plan, table.classes, table.source.schema.names, table.added)
        if not (book := table.codebook).chosen.equals(book.found):
            self._plain = ((n, self.runner.call(book.respell, block)) for n, block in self._plain)

    def blocks(self) -> Iterator[Made]:
        """They are never shuffled."""
        known = self.runner.share(self._dictionaries)
        schema = self.runner.share(self.schema)
        for n_rows, block in self._plain:
            yield n_rows, self.runner.call(Dictionaries.restore, known, block, schema)

    @contextmanager
    def fetched(
        self, encode: Callable[..., Any], scratch: Folder, by: Sequence[str], spliced: Iterable[Any]
    ) -> Iterator[Iterator[Any]]:
        """Each block, encoded. Making, digesting, encoding and the caller's use all overlap.

        The rows of a block agree in the columns `by`, and all that so agree come in a run. If it
        `splices`, the input's rows are not made: they are `spliced`, each piece after its length.
        """

        def encoded(block: pa.Table) -> tuple[int, Any]:
            return len(block), encode(self._dictionaries.restore(block, self.schema))

        def pieces() -> Iterator[Any]:
            done = 0
            made = threads.each(encoded, threads.ahead(tables), self.sizes.at_once())
            for n_rows, piece in chain(spliced, made):
                self.job.check_notices()
                yield piece
                pa.default_memory_pool().release_unused()  # or each thread keeps a second's worth
                self.job.progress.reach(done := done + n_rows, self.n_rows)

        with ExitStack() as piles, Threads() as threads:
            begun = self.splices and self.estimate.table.digest
            digest = begun or Digest(self.schema, self.sizes.at_once())
            tables = self.runner.fetch(map(itemgetter(1), self._plain))
            if self.job.shuffle:
                mixed = shuffled(tables, self.job.seed, self.sizes.stored_bytes, scratch)
                tables = piles.enter_context(closing(mixed))
            tables = map(digest.update, tables)
            if by:
                groups = grouped(tables, by, self.sizes.stored_bytes, scratch)
                tables = piles.enter_context(closing(groups))
            yield pieces()
        self.hashes = digest.hashes()


def shuffled(blocks: Iterable[pa.Table], seed: int | None, n_bytes: int, at: Folder) -> Blocks:
    """Each row draws a key in turn, and the keys are sorted: no size of block changes the order."""
    draw = np.random.PCG64(seed).random_raw
    keyed = (block.add_column(0, "", [draw(len(block))]) for block in blocks)
    yield from evened((b.remove_column(0) for b in _sorted(keyed, 64, n_bytes, at)), n_bytes)


def grouped(blocks: Iterable[pa.Table], names: Sequence[str], n_bytes: int, at: Folder) -> Blocks:
    """Rows that agree in these columns come together, in their order and in blocks of their own."""
    with SpillFiles(at) as spill:
        for pile in _piles(blocks, lambda block: block.select(names), spill).values():
            yield from evened(map(Spilled.copied, pile), n_bytes)


def _sorted(blocks: Iterable[pa.Table], bits: int, n_bytes: int, at: Folder) -> Iterator[pa.Table]:
    """By the first column, whose keys differ only in this many of their lowest bits."""
    bits -= _PILE_BITS
    rest = evened(blocks, n_bytes)
    first = list(islice(rest, _BLOCKS_SORTED + 1))
    if len(first) > _BLOCKS_SORTED:
        blocks = chain(iter(first), rest)
        del first  # so that they are freed once they are in piles
        with SpillFiles(at) as spill:
            piles = _piles(blocks, lambda b: pa.table({"": b[0].to_numpy() >> bits}), spill)
            for key in sorted(piles):
                yield from _sorted(map(Spilled.copied, piles[key]), bits, n_bytes, at)
    elif first:
        table = pa.concat_tables(first)
        del first
        yield table.take(np.argsort(table[0].to_numpy(), kind="stable"))


def _piles(
    blocks: Iterable[pa.Table], keys_of: Callable[[pa.Table], pa.Table], spill: SpillFiles
) -> dict[tuple[Any, ...], list[Spilled]]:
    """The rows of each key, in their order."""
    piles = defaultdict[tuple[Any, ...], list[Spilled]](list)
    for block in blocks:
        keys = keys_of(block)
        names = [str(place) for place in range(keys.num_columns)]
        rows = pa.table([*keys.columns, np.arange(len(block))], [*names, "row"])
        found = rows.group_by(names, use_threads=False).aggregate([("row", "list")])
        values = list(zip(*(found[name].to_pylist() for name in names), strict=True))
        if len(piles.keys() | values) > MOST_GROUPS:
            raise ValueError(
                f"Partitioning by {', '.join(map(repr, keys.column_names))} makes more than "
                f"{MOST_GROUPS:,} folders, which is the limit. Choose a coarser column."
            )
        for value, members in zip(values, found["row_list"], strict=True):
            piles[value].append(spill.put(block.take(members.values)))
    return piles
