"""A Spark DataFrame as pinned Arrow tables, and tables as a DataFrame again.

A DataFrame is read once, so that its rows have an order that no retry can change. A block's key is
a digest of its partition up to there, so a lost block is found again only if its rows are the same.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import chain, groupby
from operator import itemgetter
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import ArrayType, MapType, StructType, UserDefinedType

from .._containers.frames.column import Names
from .._jobs.cluster import KeptSource, LazySink
from .._jobs.plain import cast_table, evened, joined, plain_table
from ..tables._blocks import as_block
from ._runner import SparkRunner
from ._tasks import RECORD, as_records

_SMALLEST_BLOCK = 10**6  # bytes, under which another task costs more than it gains
_NESTED = (ArrayType, MapType, StructType, UserDefinedType)


def ordered(df: DataFrame, names: Names) -> DataFrame:
    """Rows that tie go by a hash of all their values, so that no partitioning shows through."""
    parts = []
    for field in df.schema:
        value = _column(field.name)
        kind = field.dataType
        is_hashable = not isinstance(kind, _NESTED) and kind.typeName() != "variant"
        parts += [value.isNull(), value if is_hashable else value.cast("string")]
    return df.orderBy(*map(_column, names), sql.xxhash64(*parts))


def as_lists(df: DataFrame, vectors: Names) -> DataFrame:
    """A job sees Spark ML's vectors as lists of doubles."""
    for name in vectors:
        value = _column(name)
        df = df.withColumn(name, sql.when(value.isNotNull(), vector_to_array(value)))
    return df


def pin(df: DataFrame, schema: pa.Schema, runner: SparkRunner) -> KeptSource:
    """As tables in order. An empty one ends each partition, so that none can be cut short."""
    most_bytes = runner.sizes(None, 0, 1).stored_bytes
    # Spark takes a time's hour and date in the session's zone, so rules are sought in it too.
    zone = df.sparkSession.conf.get("spark.sql.session.timeZone")
    if zone in available_timezones():  # others, such as GMT+8, are known only to Java
        local = pa.timestamp("us", zone)
        schema = pa.schema(f.with_type(local) if getattr(f.type, "tz", None) else f for f in schema)

    def stamped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        digest = sha256()

        def digested(batch: pa.RecordBatch) -> pa.Table:
            digest.update(batch.serialize())
            return cast_table(pa.table(batch), schema)

        end = plain_table(schema.empty_table())
        for block in chain(evened(map(digested, batches), most_bytes), [end]):
            digest.update(b"block")
            yield from as_records(len(block), int.from_bytes(digest.digest()[:7]), block)

    numbered = df.toDF(*map(str, range(len(schema))))  # mapInArrow misreads dots
    records = numbered.mapInArrow(stamped, RECORD).withColumn("part", sql.spark_partition_id())
    name, stamps = runner.cached(records.withColumn("key", sql.xxhash64("part", "key")))
    if not any(map(itemgetter(0), stamps)):  # Spark may plan an empty frame with no partition
        raise ValueError("The table has no rows.")
    counts, keys, _, sizes, parts, _ = zip(*stamps, strict=True)
    pinned = [runner.kept(name, key) for key in keys]
    block_bytes = min(most_bytes, max(_SMALLEST_BLOCK, sum(sizes) // runner.slots))
    numbers = (np.cumsum(sizes) - sizes) // block_bytes
    n_blocks = len(set(numbers))
    # Too few partitions would leave slots idle at every scan, and each of many costs a task.
    if not min(runner.slots, n_blocks) <= 2 * len(set(parts)) <= 4 * n_blocks:
        runs = groupby(zip(numbers, pinned, strict=True), itemgetter(0))
        pinned = runner.keep(runner.call(joined, *map(itemgetter(1), run)) for _, run in runs)
    return KeptSource(runner, pinned, schema, sum(counts), sum(sizes) / sum(counts))


def frame_of(made: LazySink, source: Any, df: DataFrame, vectors: Names) -> DataFrame:
    """A DataFrame like the one given, whose rows are made on demand."""
    added = from_arrow_schema(pa.schema(list(made.schema)[len(df.schema) :]))
    blocks = [source.runner.call(_batches, block, vectors) for n, block in made.blocks if n]
    return source.runner.lazily(blocks, source.tables, StructType([*df.schema, *added]))


def _column(name: str) -> Column:
    """By its whole name, in which Spark would otherwise read dots as fields."""
    return sql.col(f"`{name.replace('`', '``')}`")


def _batches(block: pa.Table, vectors: Names) -> list[pa.RecordBatch]:
    for name in vectors:
        column = _as_vectors(*as_block(block)[name].cells)
        block = block.set_column(block.column_names.index(name), name, column)
    return block.to_batches()


def _as_vectors(rows: np.ndarray, null: np.ndarray | None) -> pa.Array:
    """Each is sparse or dense as `VectorAssembler` would store it: whichever is smaller."""
    fields = list(to_arrow_type(VectorUDT.sqlType()))
    width = np.int32(rows.shape[1])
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
