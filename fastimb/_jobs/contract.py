"""What a job needs of the place that a table comes from, goes to, and is worked on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow as pa

from .._containers.frames.column import Names
from .budget import Sizes
from .plain import varying_names

if TYPE_CHECKING:
    from .output import Output

Handle = Any  # stands for a value that may be on disk, on another machine, or not yet computed


class Split(Protocol):
    """Consecutive rows of a source, which one step can read without the others."""

    def blocks(self, n_bytes: int, columns: Names | None = None) -> Iterator[pa.Table]:
        """Its rows in order, in at least one table, of roughly this size where it has a choice.

        A column may come in the plain form of its type, unless it has a dictionary.
        """


class Held(NamedTuple):
    """A split that is already in memory."""

    table: pa.Table

    def blocks(self, n_bytes: int, columns: Names | None = None) -> Iterator[pa.Table]:
        yield self.table if columns is None else self.table.select(columns)


class Source(ABC):
    """A table that can be read any number of times."""

    schema: pa.Schema
    n_rows: int
    row_bytes: float  # unpacked, roughly
    reader_bytes = 0  # that reading one split holds, beyond the block being read
    held_bytes = 0  # that it holds for as long as it is open
    spilled_bytes = 0  # that it keeps in scratch space
    rereads = False  # whether this process reads it again as cheaply as it would read a copy
    is_kept = False  # whether the runner holds its rows already, so that they cannot change
    index_columns: Sequence[str] = ()  # what pandas saved of a frame's index
    category_columns: Sequence[str] = ()  # that its writer declared, whatever their types here
    require_unchanged: Callable[[], None] = staticmethod(lambda: None)  # since it was opened

    def declared(self, *others: str) -> Names:
        """The categories that the types would take for numbers, apart from these columns."""
        named = set(self.category_columns).difference(
            others, self.index_columns, varying_names(self.schema)
        )
        return [name for name in self.schema.names if name in named]

    @abstractmethod
    def splits(self, n_bytes: int) -> Iterable[Split | Handle]:
        """Every row in order, in splits of about this size where the source can be cut so."""

    def blocks(self, n_bytes: int, columns: Names | None = None) -> Iterator[pa.Table]:
        """Every row in order, read in this process."""
        for split in self.splits(n_bytes):
            yield from split.blocks(n_bytes, columns)


def is_nominal(marks: dict[str, Any]) -> bool:
    """Whether Spark ML marked a column as codes, given the column's metadata."""
    return marks.get("ml_attr", {}).get("type") in ("nominal", "binary")


@contextmanager
def unchanging(source: Source) -> Iterator[None]:
    """Around a pass over a source. That it changed explains any other error, too."""
    try:
        yield
    except Exception:
        source.require_unchanged()
        raise
    source.require_unchanged()


class Sink(Protocol):
    def write(self, output: "Output") -> None:
        """Take the rows into this process, or leave them with the runner to be made later."""


class Runner(ABC):
    """Every step is a pure function of earlier ones, so an engine may run it anywhere, or again.

    A handle is whatever the engine calls a value yet to be computed: a Dask `Delayed`, or for
    Spark a node in a graph of steps. In one process it can be the value itself.
    """

    slots: int  # how many steps can run at once
    threads: int | None = None  # that one step may use; None for as many as the sampler was given
    pager: Any = None  # a `Pager` for long arrays, if this process has scratch space

    @abstractmethod
    def call(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """A pure function of values and handles, all of which can be pickled."""

    @abstractmethod
    def keep(self, tables: Iterable[Handle]) -> list[Handle]:
        """The same tables, computed once and held outside this process's memory."""

    @abstractmethod
    def fetch(self, handles: Iterable[Handle]) -> Iterator[Any]:
        """The values, in order, with only a few in this process at a time."""

    @abstractmethod
    def load(self, source: Source, sizes: Sizes) -> Iterable[Handle]:
        """The source's rows in order, as plain tables that are kept."""

    @abstractmethod
    def sizes(self, free: int | None, spare: int, threads: int) -> Sizes:
        """How to cut the work, given the bytes that this process has free, if it has a budget.

        A search may take `spare` bytes more, which are otherwise held only while writing.
        """

    def room(self) -> float:
        """The bytes that it can still keep."""
        return inf

    def share(self, value: Any) -> Handle:
        """A large value that many steps will read, for an engine that would send it with each."""
        return value

    def each(self, steps: Callable[[Any], Any], items: Iterable[Any], most: int) -> Iterator[Any]:
        """`map(steps, items)`, where `steps` uses this runner and no item depends on another.

        An engine that defers its calls needs only `map`. Otherwise `most` items may run at once.
        """
        return map(steps, items)

    def evaluate(self, *step: Any) -> Any:
        """The value of one `call`."""
        return next(self.fetch([self.call(*step)]))

    def fetch_each(
        self, most: int, function: Callable[..., Any], items: Iterable[Any], *more: Any
    ) -> Iterator[Any]:
        """The value of `function(*item, *more)` for each item in order, `most` at once."""
        return self.fetch(self.each(lambda item: self.call(function, *item, *more), items, most))
