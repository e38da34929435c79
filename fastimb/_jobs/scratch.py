"""Running a job's steps on this process's threads, with its tables in scratch files."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from .budget import Sizes
from .contract import Source, Split
from .needs import Estimate
from .plain import evened
from .spool import Folder, Spilled, Spool
from .threads import Threads


class ScratchRunner(Threads):
    slots = 1  # a step of a search has threads of its own
    threads: int | None = None

    def __init__(self, folder: Folder = None) -> None:
        super().__init__()
        self._spool = Spool(folder)

    def close(self) -> None:
        super().close()
        self._spool.close()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*map(_mapped, arguments))

    def share(self, value: Any) -> Any:
        return value

    def keep(self, tables: Iterable[Any]) -> list[Any]:
        kept = list(map(self._spool.put, map(_mapped, tables)))  # none is held as the next is made
        pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow keeps
        return kept

    def fetch(self, handles: Iterable[Any]) -> Iterator[Any]:
        return map(_mapped, handles)

    def load(self, source: Source, sizes: Sizes) -> Iterator[Any]:
        n_bytes = sizes.stored_bytes(len(source.schema))

        def kept(split: Split) -> list[Any]:
            return self.keep(evened(split.blocks(n_bytes * 4 // 5), n_bytes))

        most = sizes.at_once(len(source.schema), source.reader_bytes)
        return chain.from_iterable(self.each(kept, source.splits(2 * n_bytes), most))

    def sizes(self, free: int | None, needs: Estimate, threads: int) -> Sizes:
        assert free is not None, "a job in one process has a budget"
        return Sizes(free, spare=needs.writing_bytes, threads=threads, room=self._spool.free_bytes)


def _mapped(handle: Any) -> Any:
    return handle.mapped() if isinstance(handle, Spilled) else handle
