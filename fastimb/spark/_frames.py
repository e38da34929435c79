"""A Spark DataFrame as pinned Arrow tables, and tables as a DataFrame again.

A DataFrame is read once, so that its rows have an order that no retry can change. Each batch that
Spark yields gets a digest, and a block that is lost is made again only from batches with the same.

What Spark's Arrow workers run is nested, so that it is pickled whole and they need no fastimb.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import ArrayType, MapType, StructType, UserDefinedType

from .._jobs.cluster import KeptSource, LazySink
from .._jobs.plain import cast_table
from ..tables._blocks import as_block
from ._runner import RDD, SparkRunner
from ._tasks import Record, result_of

_SMALLEST_BLOCK = 10**6  # bytes, under which another task costs more than it gains
_STREAM_BYTES = 1 << 19
_NESTED = (ArrayType, MapType, StructType, UserDefinedType)
_CHANGED = (
    "Spark lost some pinned rows, and the DataFrame gave other rows, or another order, when it "
    "was computed again. Run again with order_by=, or on df.checkpoint()."
)


def ordered(df: DataFrame, names: Sequence[str]) -> DataFrame:
    """Rows that tie go by a hash of all their values, so that no partitioning shows through."""
    parts = []
    for field in df.schema:
        value, kind = _column(field.name), field.dataType
        is_hashable = not isinstance(kind, _NESTED) and kind.typeName() != "variant"
        parts += [value.isNull(), value if is_hashable else value.cast("string")]
    return df.orderBy(*map(_column, names), sql.xxhash64(*parts))


def as_lists(df: DataFrame, vectors: Sequence[str]) -> DataFrame:
    """A job sees Spark ML's vectors as lists of doubles."""
    for name in vectors:
        value = _column(name)
        df = df.withColumn(name, sql.when(value.isNotNull(), vector_to_array(value)))
    return df


def pin(df: Any, schema: pa.Schema, runner: SparkRunner) -> KeptSource:
    """As tables in order: one for each slot, or more if they would be too large for a task."""
    most_bytes = runner.sizes(None, 0, 1).stored_bytes
    serialized = _serializer(most_bytes)

    def stamped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context: Any = TaskContext.get()
        for number, (n_rows, data) in enumerate(serialized(batches)):
            stamp = context.partitionId(), number, sha256(data).digest(), n_rows, len(data)
            yield pa.record_batch([[pickle.dumps([(stamp, data)])]], ["pickle"])

    numbered = df.toDF(*map(str, range(len(schema))))  # mapInArrow misreads dots
    pickles, context = numbered.mapInArrow(stamped, "pickle binary"), df.sparkSession.sparkContext
    # `pickles.rdd` would recode every byte as text.
    binary = getattr(pickles._jdf, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY())
    raw = runner.persisted(RDD(binary.javaRDD(), context))
    if not (stamps := raw.keys().collect()):
        raise ValueError("The table has no rows.")
    *_, counts, sizes = zip(*stamps, strict=True)
    block_bytes = min(most_bytes, max(_SMALLEST_BLOCK, sum(sizes) // runner.slots))
    firsts, numbers = np.unique((np.cumsum(sizes) - sizes) // block_bytes, return_inverse=True)
    block_of, keys = (
        dict(zip(stamps, numbers.tolist(), strict=True)),
        [next(runner.keys) for _ in firsts],
    )
    shuffled = raw.partitionBy(len(keys), lambda stamp: block_of.get(stamp, 0))
    blocks = runner.kept(
        shuffled.mapPartitionsWithIndex(partial(_block, block_of, keys, schema)), keys
    )
    raw.unpersist()
    return KeptSource(runner, blocks, schema, sum(counts), sum(sizes) / sum(counts))


def frame_of(
    made: LazySink, df: DataFrame, vectors: Sequence[str], runner: SparkRunner
) -> DataFrame:
    """A DataFrame like the one given, whose rows are made on demand."""

    def batches_of(streams: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in streams:
            for stream in batch[0]:
                yield from pa.ipc.open_stream(stream.as_buffer())

    added = from_arrow_schema(pa.schema(list(made.schema)[len(df.schema) :]))
    session, schema = df.sparkSession, StructType([*df.schema, *added])
    if not (blocks := [runner.call(_streams, block, vectors) for n, block in made.blocks if n]):
        return session.createDataFrame([], schema)
    streams = session.createDataFrame(runner.lazily(blocks).flatMap(result_of), "stream binary")
    return streams.mapInArrow(batches_of, schema)


def _column(name: str) -> Column:
    """By its whole name, in which Spark would otherwise read dots as fields."""
    return sql.col(f"`{name.replace('`', '``')}`")


def _block(
    block_of: dict[Any, int], keys: list[int], schema: pa.Schema, number: int, records: Any
) -> Iterator[Record]:
    found = dict(sorted(records))
    if list(found) != [stamp for stamp in block_of if block_of[stamp] == number]:
        raise RuntimeError(_CHANGED)
    table = pa.concat_tables(pa.ipc.open_stream(data).read_all() for data in found.values())
    # The schema's times are in UTC. The session's zone may be one that only Java knows, as GMT+8.
    yield 0, (keys[number], pickle.dumps(cast_table(table, schema).combine_chunks(), 5))


def _streams(block: pa.Table, vectors: Sequence[str]) -> list[tuple[bytes]]:
    """As rows of one binary column. They are short, since the JVM copies a row several times."""
    for name in vectors:
        column = _as_vectors(*as_block(block)[name].cells)
        block = block.set_column(block.column_names.index(name), name, column)
    return [(data,) for _, data in _serializer(_STREAM_BYTES)(block.to_batches())]


def _serializer(most_bytes: int) -> Any:
    def serialized(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, bytes]]:
        """Runs of rows of about that size: how many each has, and its Arrow stream."""
        for batch in batches:
            step = max(1, len(batch) * most_bytes // max(batch.nbytes, 1))
            for start in range(0, len(batch), step):
                with pa.ipc.new_stream(stream := pa.BufferOutputStream(), batch.schema) as writer:
                    writer.write(rows := batch.slice(start, step))
                yield len(rows), stream.getvalue().to_pybytes()

    return serialized


def _as_vectors(rows: np.ndarray, null: np.ndarray | None) -> pa.Array:
    """Each is sparse or dense as `VectorAssembler` would store it: whichever is smaller."""
    fields, width = list(to_arrow_type(VectorUDT.sqlType())), np.int32(rows.shape[1])
    is_sparse = 1.5 * (np.count_nonzero(rows, axis=1) + 1) < width
    stored = (rows != 0) | ~is_sparse[:, None]
    listed = partial(pa.ListArray.from_arrays, np.r_[0, stored.sum(axis=1).cumsum()])
    indices = np.broadcast_to(np.arange(width, dtype=np.int32), rows.shape)[stored]
    parts = [
        (~is_sparse).astype(np.int8),
        pc.if_else(is_sparse, width, None),
        pc.if_else(is_sparse, listed(indices, fields[2].type), None),
        listed(rows[stored], fields[3].type),
    ]
    mask = None if null is None else pa.array(null)
    return pa.StructArray.from_arrays(parts, fields=fields, mask=mask)
