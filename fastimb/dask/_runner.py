"""A job's steps as Dask tasks. Nothing is scattered, so whatever a worker loses is made again."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import dask
import pyarrow as pa
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from distributed import Client

from .._engine.notices import SPELLING, with_spelling
from .._jobs.budget import Sizes
from .._jobs.contract import Source, Split
from .._jobs.plain import plain_table

TASK_MEMORY = "512MB"

_SPLIT_BYTES = 64 * 10**6


class _Step:
    """A function with its plain arguments, which Dask would otherwise search for tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function = partial(with_spelling, SPELLING.get(), function)
        self._gaps = [i for i, argument in enumerate(arguments) if isinstance(argument, Delayed)]
        self._arguments = [None if isinstance(given, Delayed) else given for given in arguments]
        self.__name__ = f"fastimb-{getattr(function, '__name__', 'step').strip('_')}"

    def __call__(self, *values: Any) -> Any:
        arguments = list(self._arguments)
        for gap, value in zip(self._gaps, values, strict=True):
            arguments[gap] = value
        return self._function(*arguments)


class DaskRunner:
    """On the current client, or else on Dask's local threads."""

    threads: int | None = 1  # a worker runs one task on each of its own
    pager = None

    def __init__(self, task_bytes: int) -> None:
        self._task_bytes = task_bytes
        try:
            self.slots = max(1, sum(Client.current().nthreads().values()))
        except ValueError:
            self.slots = CPU_COUNT

    def call(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        handles = [argument for argument in arguments if isinstance(argument, Delayed)]
        return dask.delayed(_Step(function, arguments), pure=False)(*handles)

    def share(self, value: Any) -> Delayed:
        return self.call(_same, value).persist()

    def keep(self, tables: Iterable[Delayed]) -> list[Delayed]:
        return list(dask.persist(*tables))

    def fetch(self, handles: Iterable[Delayed]) -> Iterator[Any]:
        pending = iter(handles)
        while wave := list(islice(pending, 2 * self.slots)):
            yield from dask.compute(*wave)

    def each(self, steps: Callable[[Any], Any], items: Iterable[Any], most: int) -> Iterator[Any]:
        return map(steps, items)

    def load(self, source: Source, sizes: Sizes) -> list[Delayed]:
        return self.keep(self.call(_read, split) for split in source.splits(_SPLIT_BYTES))

    def sizes(self, free: int | None, spare: int, threads: int) -> Sizes:
        if free is None:
            return Sizes(self._task_bytes, largest_block=self._task_bytes)
        working = min(free, self._task_bytes)  # the client holds the lists and blocks of every slot
        return Sizes(working, self.slots, working // (8 * self.slots + 16))


def _read(split: Split) -> pa.Table:
    return plain_table(pa.concat_tables(split.blocks(_SPLIT_BYTES))).combine_chunks()


def _same(value: Any) -> Any:
    return value
