"""A Spark DataFrame as the source of a job, and another as its sink."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from .._jobs.contract import Handle, Held, Source
from .._jobs.output import Output
from ._pinning import pin
from ._runner import SparkRunner
from ._tasks import result_of
from ._vectors import as_vectors

_STREAM_BYTES = 1 << 19


class FrameSource(Source):
    def __init__(self, df: DataFrame, runner: SparkRunner, block_bytes: int) -> None:
        self._runner = runner
        self.pinned, self.n_rows, n_bytes = pin(df, runner, block_bytes)
        self.row_bytes = n_bytes / self.n_rows
        (self.schema,) = runner.fetch([runner.call(attrgetter("schema"), self.pinned[0])])

    def splits(self, n_bytes: int) -> Iterable[Handle]:
        return (self._runner.call(Held, block) for block in self.pinned)


class FrameSink:
    """Once written, `frame` is a DataFrame like the one given, whose rows are made on demand."""

    def __init__(self, df: DataFrame, runner: SparkRunner, vectors: Sequence[str]) -> None:
        self._df, self._runner, self._vectors = df, runner, vectors

    def write(self, output: Output) -> None:
        def batches_of(streams: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            """Nested, so that it is pickled whole and Spark's Arrow workers need no fastimb."""
            for batch in streams:
                for stream in batch[0]:
                    yield from pa.ipc.open_stream(stream.as_buffer())

        runner, session, given = self._runner, self._df.sparkSession, self._df.schema.fields
        added = from_arrow_schema(pa.schema(list(output.schema)[len(given) :]))
        schema = StructType([*given, *added])
        made = [runner.call(_streams, block, self._vectors) for n, block in output.blocks() if n]
        if made:
            streams = session.createDataFrame(
                runner.lazily(made).flatMap(result_of), "stream binary"
            )
            self.frame = streams.mapInArrow(batches_of, schema)
        else:
            self.frame = session.createDataFrame([], schema)


def _streams(block: pa.Table, vectors: Sequence[str]) -> list[tuple[bytes]]:
    """As rows of one binary column. They are short, since the JVM copies a row several times."""
    block, rows = as_vectors(block, vectors), []
    for batch in block.to_batches(max(1, len(block) * _STREAM_BYTES // max(block.nbytes, 1))):
        with pa.ipc.new_stream(stream := pa.BufferOutputStream(), block.schema) as writer:
            writer.write(batch)
        rows.append((stream.getvalue().to_pybytes(),))
    return rows
