"""A job's steps as Dask tasks. Nothing is scattered, so whatever a worker loses is made again."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import dask
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from distributed import Client


class _Step:
    """A function with its plain arguments, which Dask would otherwise search for tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function = function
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

    def __init__(self) -> None:
        try:
            self.lanes = max(1, sum(Client.current().nthreads().values()))
        except ValueError:
            self.lanes = CPU_COUNT

    def call(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        handles = [argument for argument in arguments if isinstance(argument, Delayed)]
        return dask.delayed(_Step(function, arguments), pure=False)(*handles)

    def share(self, value: Any) -> Delayed:
        return self.call(_same, value).persist()

    def keep(self, tables: Iterable[Delayed]) -> list[Delayed]:
        return list(dask.persist(*tables))

    def fetch(self, handles: Iterable[Delayed]) -> Iterator[Any]:
        pending = iter(handles)
        while wave := list(islice(pending, 2 * self.lanes)):
            yield from dask.compute(*wave)


def _same(value: Any) -> Any:
    return value
