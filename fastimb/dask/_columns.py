"""A pandas column as Arrow cells, and back to the very values that it held."""

import pickle
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from .._containers.frames._pandas import pandas_column
from .._containers.frames.column import Kind, ascending
from .._jobs.plain import plain_column
from ..tables._findings import list_shapes, vector_width
from ..tables._roles import CARRY, TARGET, VECTOR, Roles


class Partition(NamedTuple):
    n_rows: int
    dtypes: dict[Any, Any]
    # By column of Python objects that have no distance, its `list_shapes` and its first type.
    opaque: dict[Any, tuple[set[tuple[int, bool]], type]]


class Codec:
    """For a type that Arrow holds as it is."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def encode(self, series: pd.Series) -> pa.ChunkedArray:
        cells = pa.array(series.astype(self.dtype))
        if self.dtype == "O" and pa.types.is_binary(cells.type) and str in set(map(type, series)):
            raise TypeError("it mixes text and bytes")
        return plain_column(pa.chunked_array(cells if hasattr(cells, "chunks") else [cells]))

    def decode(self, cells: pa.ChunkedArray) -> pd.Series:
        if hasattr(self.dtype, "__from_arrow__"):
            return pd.Series(self.dtype.__from_arrow__(cells))
        if self.dtype == "O":
            return pd.Series(cells.to_pylist(), dtype=object)
        return cells.to_pandas().astype(self.dtype)

    def seen_as(self, stored: pa.DataType) -> Any:
        """A type from which the column's role follows."""
        return pd.ArrowDtype(stored) if self.dtype == "O" else self.dtype


class _Ranks(Codec):
    """Categories of any type, by their place in ascending order: all that a sampler reads."""

    def __init__(self, dtype: pd.CategoricalDtype) -> None:
        super().__init__(dtype)
        self._levels = pd.Index(ascending(dtype.categories), dtype.categories.dtype)

    def encode(self, series: pd.Series) -> pa.ChunkedArray:
        ranks = series.cat.set_categories(self._levels).cat.codes.to_numpy()
        return pa.chunked_array([pa.array(ranks, mask=ranks < 0)])

    def decode(self, cells: pa.ChunkedArray) -> pd.Series:
        ranked = pd.Categorical.from_codes(cells.fill_null(-1).to_numpy(), self._levels)
        return pd.Series(ranked.set_categories(self.dtype.categories, self.dtype.ordered))


class _Pickles(Codec):
    """Objects that are only copied. Arrow would make lists of tuples, and give dicts more keys."""

    def __init__(self, dtype: Any, is_opaque: bool) -> None:
        super().__init__(dtype)
        self._is_opaque = is_opaque

    def encode(self, series: pd.Series) -> pa.ChunkedArray:
        return pa.chunked_array([pa.array(map(pickle.dumps, series), pa.large_binary())])

    def decode(self, cells: pa.ChunkedArray) -> pd.Series:
        return pd.Series(list(map(pickle.loads, cells.to_pylist())), dtype=object)

    def seen_as(self, stored: pa.DataType) -> Any:
        return pd.ArrowDtype(pa.list_(stored) if self._is_opaque else stored)


class _Vectors(Codec):
    """Lists, tuples or arrays of numbers, as Python objects."""

    def __init__(self, dtype: Any, row_type: type) -> None:
        super().__init__(dtype)
        self._row_type = row_type

    def decode(self, cells: pa.ChunkedArray) -> pd.Series:
        if self._row_type not in (list, tuple):
            return cells.to_pandas()
        rows = [None if row is None else self._row_type(row) for row in cells.to_pylist()]
        return pd.Series(rows, dtype=object)


def described(frame: pd.DataFrame, names: pd.Index) -> Partition:
    if len(frame) and (odd := set(frame.columns) ^ set(names)):
        raise ValueError(
            f"Only one of a partition and the frame's meta has the column {odd.pop()!r}. "
            "Correct the meta."
        )
    objects = {name: pandas_column(cells) for name, cells in frame.items() if cells.dtype == "O"}
    opaque = {
        name: (list_shapes(column), type(frame[name].dropna().iloc[0]))
        for name, column in objects.items()
        if column.kind is Kind.OTHER
    }
    return Partition(len(frame), dict(frame.dtypes.reindex(names)), opaque)


def codecs_of(partitions: list[Partition], roles: Roles) -> dict[Any, Codec]:
    codecs: dict[Any, Codec] = {}
    for name, role in roles.by_name.items():
        dtype = _joint_type(name, [partition.dtypes[name] for partition in partitions])
        opaque = [partition.opaque[name] for partition in partitions if name in partition.opaque]
        is_carried = role == CARRY and name not in roles.within
        is_floats = vector_width(set().union(*(shapes for shapes, _ in opaque)))
        if role == TARGET or dtype != "O":
            is_ranked = role != TARGET and isinstance(dtype, pd.CategoricalDtype)
            codecs[name] = _Ranks(dtype) if is_ranked else Codec(dtype)
        elif role == VECTOR or (is_floats and roles.scale and not is_carried):
            codecs[name] = _Vectors(dtype, opaque[0][1] if opaque else list)
        else:
            codecs[name] = _Pickles(dtype, bool(opaque)) if opaque or is_carried else Codec(dtype)
    return codecs


def _joint_type(name: Any, dtypes: list[Any]) -> Any:
    """The one that the column has when the frame is computed."""
    empty = [pd.Series(dtype=dtype) for dtype in dtypes]
    if not all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return pd.concat(empty).dtype
    try:
        return pd.api.types.union_categoricals(empty).dtype
    except TypeError as error:
        raise ValueError(
            f"The partitions differ in the categories of column {name!r}: {error}. Give it one "
            "CategoricalDtype."
        ) from None
