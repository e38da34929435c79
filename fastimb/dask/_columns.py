"""pandas columns as Arrow columns, and back to the very values that they held."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from .._containers.frames._pandas import pandas_column
from .._containers.frames.column import Kind, ascending
from .._jobs.plain import plain_table
from ..tables._findings import list_shapes, vector_width
from ..tables._roles import CARRY, TARGET, VECTOR, Roles

# By column of Python objects that have no distance, its `list_shapes` and its first type.
Opaque = dict[Any, tuple[Any, type]]


@dataclass
class Codec:
    """For a type that Arrow holds as it is."""

    dtype: Any
    is_opaque: bool = False  # whether it holds Python objects that have no distance

    def encode(self, series: pd.Series) -> pa.Array | pa.ChunkedArray:
        values = pa.array(series.astype(self.dtype))
        if self.dtype == "O" and pa.types.is_binary(values.type) and str in set(map(type, series)):
            raise TypeError("it mixes text and bytes")
        return values

    def decode(self, values: pa.ChunkedArray) -> Any:
        if hasattr(self.dtype, "__from_arrow__"):
            return self.dtype.__from_arrow__(values)
        if self.dtype == "O":
            return pd.Series(values.to_pylist(), dtype=object)
        return values.to_pandas().astype(self.dtype)

    def seen_as(self, stored: pa.DataType) -> Any:
        """A type from which the column's role follows."""
        if self.dtype != "O":
            return self.dtype
        return pd.ArrowDtype(pa.list_(stored) if self.is_opaque else stored)


class _Ranks(Codec):
    """Categories of any type, by their place in ascending order: all that a sampler reads."""

    def __init__(self, dtype: pd.CategoricalDtype) -> None:
        super().__init__(dtype)
        self._levels = pd.Index(ascending(dtype.categories), dtype.categories.dtype)

    def encode(self, series: pd.Series) -> pa.Array:
        ranks = series.cat.set_categories(self._levels).cat.codes.to_numpy()
        return pa.array(ranks, mask=ranks < 0)

    def decode(self, values: pa.ChunkedArray) -> Any:
        ranked = pd.Categorical.from_codes(values.fill_null(-1).to_numpy(), self._levels)
        return ranked.set_categories(self.dtype.categories, self.dtype.ordered)


class _Pickles(Codec):
    """Objects that are only copied. Arrow would make lists of tuples, and give dicts more keys."""

    def encode(self, series: pd.Series) -> pa.Array:
        return pa.array(map(pickle.dumps, series), pa.large_binary())

    def decode(self, values: pa.ChunkedArray) -> Any:
        return pd.Series(list(map(pickle.loads, values.to_pylist())), dtype=object)


@dataclass
class _Vectors(Codec):
    """Lists, tuples or arrays of numbers, as Python objects."""

    row_type: type = list

    def decode(self, values: pa.ChunkedArray) -> Any:
        if self.row_type not in (list, tuple):
            return values.to_pandas()
        rows = [None if row is None else self.row_type(row) for row in values.to_pylist()]
        return pd.Series(rows, dtype=object)


def as_arrow(frame: pd.DataFrame, codecs: dict[Any, Codec]) -> pa.Table:
    columns = []
    for name, codec in codecs.items():
        try:
            columns.append(codec.encode(frame[name]))
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise ValueError(
                f"Column {name!r} must hold values of one type, or be carried: {error}"
            ) from None
    is_text = all(isinstance(name, str) for name in codecs)  # as Arrow's names are
    names = list(codecs if is_text else map(repr, codecs))
    return plain_table(pa.table(columns, names)).combine_chunks()


def as_pandas(block: pa.Table, codecs: list[Codec], names: pd.Index, start: int) -> pd.DataFrame:
    columns = [codec.decode(values) for codec, values in zip(codecs, block.columns, strict=True)]
    return _frame(columns, names).set_axis(pd.RangeIndex(start, start + len(block)))


def empty_frame(dtypes: Iterable[Any], names: pd.Index) -> pd.DataFrame:
    return _frame([pd.Series(dtype=dtype) for dtype in dtypes], names)


def _frame(columns: list[Any], names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)


def described(frame: pd.DataFrame, names: pd.Index) -> tuple[pd.DataFrame, Opaque] | None:
    """A partition without its rows, and its opaque columns. None if it is empty."""
    if not len(frame):
        return None
    if odd := set(frame.columns) ^ set(names):
        raise ValueError(
            f"Only one of a partition and the frame's meta has the column {odd.pop()!r}. "
            "Correct the meta."
        )
    opaque = {
        name: (list_shapes(column), type(held.dropna().iloc[0]))
        for name, held in frame.items()
        if held.dtype == "O" and (column := pandas_column(held)).kind is Kind.OTHER
    }
    return frame.take([]), opaque


def codec_of(name: Any, partitions: list[tuple[pd.DataFrame, Opaque]], roles: Roles) -> Codec:
    dtype = _joint_type([empty[name] for empty, _ in partitions])
    role = roles.by_name[name]
    if role == TARGET or dtype != "O":
        is_ranked = role != TARGET and isinstance(dtype, pd.CategoricalDtype)
        return _Ranks(dtype) if is_ranked else Codec(dtype)
    opaque = [found[name] for _, found in partitions if name in found]
    is_carried = role == CARRY and name not in roles.within
    is_floats = vector_width(set().union(*(shapes for shapes, _ in opaque)))
    if role == VECTOR or (is_floats and roles.scale and not is_carried):
        return _Vectors(dtype, row_type=opaque[0][1] if opaque else list)
    return _Pickles(dtype, bool(opaque)) if opaque or is_carried else Codec(dtype)


def _joint_type(parts: list[pd.Series]) -> Any:
    """The one that a column has when the frame is computed."""
    if not all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.concat(parts).dtype
    try:
        return pd.api.types.union_categoricals(parts).dtype
    except TypeError as error:
        raise ValueError(
            f"The partitions differ in the categories of column {parts[0].name!r}: {error}. Give "
            "it one CategoricalDtype."
        ) from None
