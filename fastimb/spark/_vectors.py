"""Spark ML's vectors, which a job sees as lists of doubles."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type

from ..tables._blocks import as_block
from ._pinning import column


def vector_columns(df: DataFrame) -> list[str]:
    return [field.name for field in df.schema if isinstance(field.dataType, VectorUDT)]


def as_lists(df: DataFrame, names: Sequence[str]) -> DataFrame:
    def listed(vectors: Column) -> Column:
        return sql.when(vectors.isNotNull(), vector_to_array(vectors))

    return df.withColumns({name: listed(column(name)) for name in names}) if names else df


def as_vectors(block: pa.Table, names: Sequence[str]) -> pa.Table:
    """Each is sparse or dense as `VectorAssembler` would store it: whichever is smaller."""
    fields = list(to_arrow_type(VectorUDT.sqlType()))
    for name in names:
        rows, null = as_block(block)[name].cells
        width = rows.shape[1]
        is_sparse = 1.5 * (np.count_nonzero(rows, axis=1) + 1) < width
        stored = (rows != 0) | ~is_sparse[:, None]
        listed = stored & is_sparse[:, None]
        parts = [
            pa.array(~is_sparse).cast(pa.int8()),
            pa.array(np.full(len(rows), width, np.int32), mask=~is_sparse),
            pc.if_else(is_sparse, _lists(listed, np.nonzero(listed)[1], fields[2]), None),
            _lists(stored, rows[stored], fields[3]),
        ]
        mask = None if null is None else pa.array(null)
        vectors = pa.StructArray.from_arrays(parts, fields=fields, mask=mask)
        block = block.set_column(block.column_names.index(name), name, vectors)
    return block


def _lists(held: np.ndarray, items: np.ndarray, field: pa.Field) -> pa.Array:
    ends = np.r_[0, held.sum(axis=1).cumsum()]
    return pa.ListArray.from_arrays(ends, pa.array(items, field.type.value_type), field.type)
