"""What jobs on Dask and on Spark have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from .._engine.notices import SPELLING, with_spelling
from .._sampler import weighs
from ..tables._lineage import Added
from .budget import Sizes
from .contract import Handle, Held, Runner, Source, Split
from .job import run
from .output import Output
from .plain import plain_table
from .request import Job

TASK_MEMORY = "512MB"

_SPLIT_BYTES = 64 * 10**6


@dataclass
class KeptSource(Source):
    """A frame's rows, as plain tables that the runner has already kept."""

    runner: Runner
    tables: list[Handle]
    schema: pa.Schema
    n_rows: int
    row_bytes: float
    is_kept = True

    def splits(self, n_bytes: int) -> Iterable[Handle]:
        return (self.runner.call(Held, table) for table in self.tables)


class LazySink:
    """It takes handles on the output's blocks, which are made only when they are computed."""

    def write(self, output: Output) -> None:
        self.schema = output.schema
        self.blocks = list(output.blocks())


class ClusterRunner(Runner):
    """The part that is the same for any engine that defers its steps."""

    task_bytes: int
    fetched_per_slot: int  # at a time
    compute: Callable[..., Iterable[Any]]  # the values of these handles

    def fetch(self, handles: Iterable[Handle]) -> Iterator[Any]:
        pending = iter(handles)
        while some := list(islice(pending, self.fetched_per_slot * self.slots)):
            yield from self.compute(*some)

    def load(self, source: Source, sizes: Sizes) -> list[Handle]:
        if isinstance(source, KeptSource):
            return source.tables
        return self.keep(self.call(_read, split) for split in source.splits(_SPLIT_BYTES))

    def sizes(self, free: int | None, spare: int, threads: int) -> Sizes:
        if free is None:
            return Sizes(self.task_bytes, largest_block=self.task_bytes)
        working = min(free, self.task_bytes)  # the client holds the blocks of every slot
        return Sizes(working, working // (8 * self.slots + 16))


def frame_job(columns: Any, **asked: Any) -> tuple[Job, Added]:
    """A checked job on a frame of these columns, and the columns that its output gains."""
    job = Job(**asked, unattended=False)
    job.require_streaming()
    added = Added(weighs(job.sampler), job.lineage)
    added.require_free(columns)
    return job, added


def run_lazily(job: Job, source: KeptSource) -> LazySink:
    sink = LazySink()
    run(job, lambda: source, sink, source.runner)
    return sink


def bound(
    function: Callable[..., Any], arguments: tuple[Any, ...], handle_type: type
) -> tuple[Callable[..., Any], list[Any]]:
    """A step as a function of its handles' values alone, and those handles.

    So it can be pickled without them, and Dask does not search its other arguments for tasks.
    """
    plain = [... if isinstance(given, handle_type) else given for given in arguments]
    handles = [given for given in arguments if isinstance(given, handle_type)]
    return partial(with_spelling, SPELLING.get(), _applied, function, plain), handles


def same(value: Any) -> Any:
    return value


def _read(split: Split) -> pa.Table:
    return plain_table(pa.concat_tables(split.blocks(_SPLIT_BYTES))).combine_chunks()


def _applied(function: Callable[..., Any], plain: list[Any], *values: Any) -> Any:
    filling = iter(values)
    return function(*[next(filling) if given is ... else given for given in plain])
