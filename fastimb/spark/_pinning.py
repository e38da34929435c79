"""Reading a DataFrame once, so that its rows have an order that no retry can change.

Each piece that Spark yields gets a digest. A block that is lost is made again only from pieces
with the same digests.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, MapType, StructType, UserDefinedType

from .._jobs.plain import retyped_table
from ._private import materialize, unpickled
from ._runner import SparkRunner
from ._tasks import Kept, Record

_SMALLEST_BLOCK = 10**6  # bytes, under which another task costs more than it gains
_NESTED = (ArrayType, MapType, StructType, UserDefinedType)
_CHANGED = (
    "Spark lost some pinned rows, and the DataFrame gave other rows, or another order, when it "
    "was computed again. Run again with order_by=, or on df.checkpoint()."
)


class Piece(NamedTuple):
    place: tuple[int, int]  # its partition, and its number there
    n_rows: int
    digest: bytes
    n_bytes: int


class Pinned(NamedTuple):
    blocks: list[Kept]
    n_rows: int
    n_bytes: int


def column(name: str) -> Column:
    """By its whole name, in which Spark would otherwise read dots as fields."""
    return sql.col(f"`{name.replace('`', '``')}`")


def ordered(df: DataFrame, names: Sequence[str]) -> DataFrame:
    """Rows that tie go by a hash of all their values, so that no partitioning shows through."""
    parts = []
    for field in df.schema:
        value = column(field.name)
        is_hashable = (
            not isinstance(field.dataType, _NESTED) and field.dataType.typeName() != "variant"
        )
        parts += [value.isNull(), value if is_hashable else value.cast("string")]
    return df.orderBy(*map(column, names), sql.xxhash64(*parts))


def pin(df: DataFrame, runner: SparkRunner, most_bytes: int) -> Pinned:
    """As Arrow tables in order: one for each slot, or more if they would pass this size."""

    def pieces_of(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Nested, so that it is pickled whole and Spark's Arrow workers need not load fastimb."""
        context, number = TaskContext.get(), 0
        assert context is not None
        for batch in batches:
            step = max(1, len(batch) * most_bytes // max(batch.nbytes, 1))
            for start in range(0, len(batch), step):
                rows = batch.slice(start, step).rename_columns(names)
                with pa.ipc.new_stream(stream := pa.BufferOutputStream(), rows.schema) as writer:
                    writer.write(rows)
                data, number = stream.getvalue().to_pybytes(), number + 1
                piece = (context.partitionId(), number), len(rows), sha256(data).digest(), len(data)
                yield pa.record_batch([[pickle.dumps([(piece, data)])]], ["pickle"])

    names = df.columns
    numbered = df.toDF(*(f"_{j}" for j in range(len(names))))  # mapInArrow misreads dots
    raw = runner.persisted(unpickled(numbered.mapInArrow(pieces_of, "pickle binary")))
    pieces = list(map(Piece._make, raw.keys().collect()))
    if not (n_bytes := sum(piece.n_bytes for piece in pieces)):
        raise ValueError("The table has no rows.")
    groups = _grouped(pieces, min(most_bytes, max(_SMALLEST_BLOCK, n_bytes // runner.slots)))
    keys = [next(runner.keys) for _ in groups]
    block_of = {piece.place: block for block, group in enumerate(groups) for piece in group}
    shuffled = raw.map(partial(_addressed, block_of)).partitionBy(len(groups), int)
    materialize(
        rdd := runner.persisted(shuffled.mapPartitionsWithIndex(partial(_block, groups, keys)))
    )
    raw.unpersist()
    blocks = [Kept(key, rdd, place) for place, key in enumerate(keys)]
    return Pinned(blocks, sum(piece.n_rows for piece in pieces), n_bytes)


def _grouped(pieces: list[Piece], n_bytes: int) -> list[list[Piece]]:
    groups, size = list[list[Piece]](), n_bytes
    for piece in pieces:
        if size >= n_bytes:
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += piece.n_bytes
    return groups


def _addressed(block_of: dict[tuple[int, int], int], message: Any) -> tuple[int, Any]:
    return block_of.get(Piece(*message[0]).place, 0), message


def _block(
    groups: list[list[Piece]], keys: list[int], number: int, records: Iterable[Any]
) -> Iterator[Record]:
    found = sorted((message for _, message in records), key=lambda message: message[0])
    if [piece for piece, _ in found] != groups[number]:
        raise RuntimeError(_CHANGED)
    table = pa.concat_tables(pa.ipc.open_stream(stream).read_all() for _, stream in found)
    yield 0, (keys[number], pickle.dumps(retyped_table(table, _in_utc).combine_chunks(), 5))


def _in_utc(kind: pa.DataType) -> pa.DataType:
    """The session's zone may be one that only Java knows, such as GMT+8."""
    return pa.timestamp(kind.unit, "UTC") if getattr(kind, "tz", None) else kind
