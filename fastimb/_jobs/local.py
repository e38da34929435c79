"""Running a job's steps on this process's threads, with its tables in spill files."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from .budget import Sizes
from .contract import Runner, Source, Split
from .paging import Pager
from .plain import evened
from .scratch import Folder, Spilled, SpillFiles

_MOST_THREADS = 1024  # the pool starts only those that are needed at once


class Threads(ThreadPoolExecutor):
    """For streams of blocks, in order and a few at a time. `Workers` shares out ranges of rows."""

    def __init__(self) -> None:
        super().__init__(_MOST_THREADS, "fastimb")

    def each(self, steps: Callable[[Any], Any], items: Iterable[Any], most: int) -> Iterator[Any]:
        """`map(steps, items)`, with this many items under way at once."""
        if most == 1:
            yield from map(steps, items)
            return
        started = map(partial(self._start, steps), items)
        running = deque(islice(started, most))
        while running:
            result = running.popleft().result()
            running.extend(islice(started, 1))
            yield result

    def ahead(self, items: Iterator[Any]) -> Iterator[Any]:
        """Each item is made on another thread while the one before is used."""
        pending = self._start(next, items, None)
        while (item := pending.result()) is not None:
            pending = self._start(next, items, None)
            yield item

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self.submit(copy_context().run, function, *arguments)


class LocalRunner(Threads, Runner):
    """A handle is the value itself, or a table in a spill file."""

    slots = 1  # a step of a search has threads of its own

    def __init__(self, folder: Folder = None) -> None:
        super().__init__()
        self._files = SpillFiles(folder)
        self.pager = Pager(self._files.folder)

    def __exit__(self, *error: Any) -> None:
        self.shutdown()
        self.pager.close()
        self._files.close()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*self.fetch(arguments))

    def room(self) -> float:
        return self._files.free_bytes()

    def keep(self, tables: Iterable[Any]) -> list[Any]:
        kept = list(map(self._files.put, self.fetch(tables)))  # none is held as the next is made
        pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow keeps
        return kept

    def fetch(self, handles: Iterable[Any]) -> Iterator[Any]:
        return map(_value, handles)

    def load(self, source: Source, sizes: Sizes) -> Iterator[Any]:
        n_bytes = sizes.stored_bytes

        def kept(split: Split) -> list[Any]:
            return self.keep(evened(split.blocks(n_bytes * 4 // 5), n_bytes))

        most = sizes.at_once(source.reader_bytes)
        return chain.from_iterable(self.each(kept, source.splits(2 * n_bytes), most))

    def sizes(self, free: int | None, spare: int, threads: int) -> Sizes:
        assert free is not None, "a job in one process has a budget"
        return Sizes(free, spare=spare, threads=threads)


def _value(handle: Any) -> Any:
    return handle.mapped() if isinstance(handle, Spilled) else handle
