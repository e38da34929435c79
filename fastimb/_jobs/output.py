"""A job's rows, as a sink is given them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .._engine.progress import Progress
from .contract import Handle, Runner
from .digest import Digest
from .plain import Dictionaries
from .regrouping import grouped, shuffled
from .spool import Folder
from .threads import Threads


@dataclass
class Output:
    """It can be read once: as `blocks`, which stay with the runner, or `fetched`."""

    schema: pa.Schema
    n_rows: int
    plain: Iterable[tuple[int, Handle]]  # in order, each after its number of rows
    dictionaries: Dictionaries
    runner: Runner
    at_once: int  # steps on blocks that this process has the threads and the memory for
    block_bytes: int
    progress: Progress
    shuffle_seed: int | None  # rows are mixed only as they are fetched
    check: Callable[[], None]  # raises if the job must not end well
    digest: Digest | str | None = None  # of the rows that were written

    def blocks(self) -> Iterator[tuple[int, Handle]]:
        call, known = self.runner.call, self.runner.share(self.dictionaries)
        schema = self.runner.share(self.schema)
        return ((n, call(Dictionaries.restore, known, block, schema)) for n, block in self.plain)

    @contextmanager
    def fetched(
        self, encode: Callable[[pa.Table], Any], scratch: Folder = None, by: Sequence[str] = ()
    ) -> Iterator[Iterator[Any]]:
        """Each block, encoded. Making, digesting, encoding and the caller's use all overlap.

        The rows of a block agree in the columns `by`, and all that so agree come in a run.
        """

        def encoded(block: pa.Table) -> tuple[int, Any]:
            return len(block), encode(self.dictionaries.restore(block, self.schema))

        def pieces() -> Iterator[Any]:
            done = 0
            for n_rows, piece in threads.each(encoded, threads.ahead(tables), self.at_once):
                self.check()
                yield piece
                pa.default_memory_pool().release_unused()  # or each thread keeps a second's worth
                self.progress.reach(done := done + n_rows, self.n_rows)

        with ExitStack() as piles, closing(Threads()) as threads:
            self.digest = digest = Digest(self.schema, threads, self.at_once)
            tables = self.runner.fetch(block for n_rows, block in self.plain if n_rows)
            if self.shuffle_seed is not None:
                mixed = shuffled(tables, self.shuffle_seed, self.block_bytes, scratch)
                tables = piles.enter_context(closing(mixed))
            tables = map(digest.update, tables)
            if by:
                tables = piles.enter_context(
                    closing(grouped(tables, by, self.block_bytes, scratch))
                )
            yield pieces()
