"""How rows that are not in memory are worked on: a block at a time, here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

Handle = Any  # stands for a value that may be on disk, on another machine, or not yet computed


class Runner(Protocol):
    slots: int  # how many steps can run at once
    threads: int | None  # that one step may use; None for as many as the sampler was given

    def call(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """A pure function of values and handles, all of which can be pickled."""

    def share(self, value: Any) -> Handle:
        """A large value that many steps will read."""

    def keep(self, tables: Iterable[Handle]) -> list[Handle]:
        """The same tables, computed once and held outside this process's memory."""

    def fetch(self, handles: Iterable[Handle]) -> Iterator[Any]:
        """The values, in order, with only a few in this process at a time."""


class Blocking(NamedTuple):
    """The sizes decide memory and time, and never a row."""

    runner: Runner
    pool_rows: int  # that one step of a search indexes
    query_rows: int  # that it answers, so that this process can hold the lists of every slot
    most_queries: int  # that one step could hold
    report: Callable[[int, int, str], None]  # how many of how many of what are done
    passes: Callable[[int], Iterator[int]]  # numbers that many, and reports name the one under way
    room: Callable[[], float]  # the bytes that the runner can still keep
    batch: list[Any]  # the queries that are being asked about, if their points are at hand
