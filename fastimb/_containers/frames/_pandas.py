"""pandas frames and series. Imported only once the user has passed one.

A column is held as a NumPy array or an extension array, so that pandas infers no types.
"""

from collections.abc import Sequence, Sized
from copy import copy
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._engine.draws import Positions
from .column import Cells, Column, Frame, Kind, Lists, decimals_of, digits_of, limits_of_day

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_FILLABLE = (np.ndarray, *_MASKED)
_KIND_BY_LETTER = dict.fromkeys("fiu", Kind.NUMBER) | dict.fromkeys("mM", Kind.TIME)
_KIND_BY_LETTER["b"] = Kind.FLAG
# What pandas calls the contents of an object column, and the type that stores them.
_STORED_OBJECTS = {
    "integer": (Kind.NUMBER, "int64"),
    "floating": (Kind.NUMBER, "float64"),
    "mixed-integer-float": (Kind.NUMBER, "float64"),
    "boolean": (Kind.FLAG, "bool"),
    "decimal": (Kind.DECIMAL, "object"),
    "date": (Kind.TIME, "datetime64[D]"),
    "time": (Kind.TIME, "datetime64[us]"),  # on the first day of 1970
}
_FEW_CELLS = 1 << 16  # sooner copied to a matrix than handled column by column
_FIRST_DAY = date(1970, 1, 1)
_NOT_A_TIME = np.iinfo(np.int64).min


def pandas_column(values: Any) -> Column:
    """Wrap a series or an index."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype):
        from ._arrow import ArrowColumn

        return ArrowColumn(values.array.__arrow_array__())
    if not isinstance(dtype, np.dtype):
        return PandasColumn(values.array)
    return (_ObjectColumn if dtype.kind == "O" else PandasColumn)(values.to_numpy())


def as_series(column: Column, name: Any = None) -> Any:
    native = column.native
    if not isinstance(column, PandasColumn):
        native = pd.arrays.ArrowExtensionArray(native)
    return pd.Series(native, dtype=native.dtype, name=name, copy=False)


class PandasColumn(Column):
    def __init__(self, native: Any) -> None:
        self.native = native
        dtype = native.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            self.kind = Kind.CATEGORY
        elif isinstance(dtype, pd.StringDtype | pd.SparseDtype) and dtype.kind == "O":
            self.kind = Kind.TEXT
        elif isinstance(native, (*_FILLABLE, pd.arrays.DatetimeArray, pd.arrays.SparseArray)):
            self.kind = _KIND_BY_LETTER.get(dtype.kind, Kind.OTHER)
        else:
            self.kind = Kind.OTHER
        self.fills_in_place = self.kind is Kind.NUMBER and isinstance(native, _FILLABLE)
        if self.kind is Kind.TIME:
            self.time_unit = np.datetime_data(self._plain(native[:0]).dtype)[0]

    def take(self, ids: Positions) -> Column:
        return self._of(self.native[ids] if isinstance(ids, slice) else self.native.take(ids))

    def joined(self, columns: Sequence[Column]) -> Column:
        arrays = [column.native for column in columns]
        if isinstance(self.native, np.ndarray):
            return self._of(np.concatenate(arrays))
        return self._of(self.native._concat_same_type(arrays))

    def holding(self, cells: Cells) -> Column:
        values, null = cells
        dtype = self.native.dtype
        if isinstance(self.native, _MASKED):
            mask = np.zeros(len(values), bool) if null is None else null
            return self._of(type(self.native)(values, mask))
        if self.kind is Kind.TIME:
            if null is not None:
                values = np.where(null, _NOT_A_TIME, values)
            values = values.view(self._plain(self.native[:0]).dtype)
        if isinstance(dtype, pd.DatetimeTZDtype):
            return self._of(pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz).array)
        return self._of(values if isinstance(dtype, np.dtype) else pd.array(values, dtype))

    def like(self, values: np.ndarray) -> Column:
        return pandas_column(pd.Series(values, dtype=self.native.dtype))

    def without_zone(self) -> Column:
        return self._of(self.native.tz_localize(None)) if hasattr(self.native, "tz") else self

    def tolist(self) -> list[Any]:
        return as_series(self).tolist()

    def _of(self, native: Any) -> Column:
        return PandasColumn(native)

    def _read(self) -> Cells:
        native = self.native
        if isinstance(native, _MASKED):
            values = native.to_numpy(native.dtype.numpy_dtype, na_value=0)
            null = native.isna()
        elif self.kind is Kind.TIME:
            values = self._plain(native).view(np.int64)
            null = values == _NOT_A_TIME
        else:
            return Cells(np.asarray(native))
        return Cells(values, null if null.any() else None)

    def _groups(self) -> np.ndarray:
        return self.native.codes if self.kind is Kind.CATEGORY else pd.factorize(self.native)[0]

    @staticmethod
    def _plain(times: Any) -> np.ndarray:
        zoned = isinstance(times.dtype, pd.DatetimeTZDtype)
        return np.asarray(times.tz_convert(None) if zoned else times)


class _ObjectColumn(PandasColumn):
    """A column of Python objects, which is how pandas reads Parquet's dates and decimals."""

    def __init__(self, native: np.ndarray) -> None:
        self.native = native
        present = native[~pd.isna(native)]
        self._contents = contents = pd.api.types.infer_dtype(present)
        self.kind, self._stored = _STORED_OBJECTS.get(contents, (Kind.TEXT, ""))
        if not _is_uniform(present, contents):
            self.kind = Kind.OTHER
        elif contents == "decimal":
            self.places = max(0, -min(value.as_tuple().exponent for value in present))
        elif self.kind is Kind.TIME:
            self.time_unit = np.datetime_data(self._stored)[0]
            self.limits = limits_of_day("us") if contents == "time" else None

    def holding(self, cells: Cells) -> Column:
        if self.kind is Kind.DECIMAL:
            return self._of(np.array(decimals_of(cells, self.places), object))
        values = cells.values.astype(self._stored).astype(object)
        if self._contents == "time":
            values[:] = [moment.time() for moment in values]
        if cells.null is not None:
            values[cells.null] = None
        return self._of(values)

    @cached_property
    def lists(self) -> Lists | None:
        present = ~pd.isna(self.native)
        rows = self.native[present]
        if not all(isinstance(row, list | tuple) or np.ndim(row) == 1 for row in rows):
            return None
        try:
            items = np.concatenate(rows.tolist() or [np.empty(0)])
            if items.dtype == object:  # None among numbers
                items = items.astype(float)
        except (TypeError, ValueError):
            return None
        if items.ndim != 1 or items.dtype.kind not in "fiu":
            return None
        lengths = np.full(len(present), -1)
        lengths[present] = list(map(len, rows))
        return Lists(Cells(items), lengths)

    def holding_lists(self, rows: Cells) -> Column:
        kind = next((type(row) for row in self.native if isinstance(row, Sized)), list)
        listed = map(kind, rows.values.tolist()) if kind in (list, tuple) else rows.values
        values = np.fromiter(listed, object, len(rows.values))
        if rows.null is not None:
            values[rows.null] = None
        return self._of(values)

    def _of(self, native: Any) -> Column:
        """Part of a column is of the same kind as the whole, whatever it happens to hold."""
        column = copy(self)
        for cached in ("cells", "levels", "lists"):
            vars(column).pop(cached, None)
        column.native = native
        return column

    def _read(self) -> Cells:
        null = pd.isna(self.native)
        values = np.where(null, 0, self.native)
        if self._contents == "time":
            values[~null] = [datetime.combine(_FIRST_DAY, value) for value in values[~null]]
        if self.kind is Kind.DECIMAL:
            values = digits_of(values, self.places)
        else:
            values = values.astype(self._stored)
        if self.kind is Kind.TIME:
            values = values.view(np.int64)
        return Cells(values, null if null.any() else None)


def _is_uniform(objects: np.ndarray, contents: str) -> bool:
    """Whether the objects lose nothing when they are read as pandas' name for them suggests."""
    if contents == "decimal":
        return all(map(Decimal.is_finite, objects))
    if contents == "integer":
        return abs(objects).max() < 2**63
    if contents == "date":
        return not any(isinstance(value, datetime) for value in objects)
    if contents == "time":
        return all(value.tzinfo is None for value in objects)
    if contents in _STORED_OBJECTS or contents in ("string", "bytes"):
        return True
    return all(isinstance(value, str | bytes | Real) for value in objects)


class PandasFrame(Frame):
    def __init__(self, native: Any) -> None:
        self.native = native
        self.names = list(native.columns)

    @cached_property
    def columns(self) -> list[Column]:  # type: ignore[override]
        return [pandas_column(series) for _, series in self.native.items()]

    def build(self, columns: Sequence[Column]) -> Any:
        return self._named(dict(enumerate(map(as_series, columns))))

    def table_of(self, cells: dict[str, Cells]) -> Any:
        columns = {}
        for name, (values, null) in cells.items():
            masked = pd.arrays.IntegerArray if values.dtype.kind == "i" else pd.arrays.FloatingArray
            columns[name] = values if null is None else masked(values, null.copy())
        return pd.DataFrame(columns, copy=False)

    def beside(self, other: Any) -> Any:
        table = pd.concat([self.native, other.set_axis(self.native.index)], axis=1)
        table.attrs = self.native.attrs
        return table

    def as_matrix(self) -> Any:
        """The whole frame, if it is numbers of one type, and row-major, small or sparse."""
        dtypes = set(self.native.dtypes)
        if len(dtypes) != 1 or (dtype := dtypes.pop()).kind not in "fiu":
            return None
        if isinstance(dtype, pd.SparseDtype):
            return self.native.sparse.to_coo() if dtype.fill_value == 0 else None
        if isinstance(dtype, np.dtype):
            (stride,) = self.native.iloc[:, 0].to_numpy().strides
            if stride == dtype.itemsize * len(self.names) or self.native.size <= _FEW_CELLS:
                return np.ascontiguousarray(self.native.to_numpy())
        return None

    def from_matrix(self, matrix: Any) -> Any:
        """Undo `as_matrix`."""
        dtype = self.native.dtypes.iloc[0]
        if not isinstance(dtype, pd.SparseDtype):
            return self._named(matrix)
        # pandas' own conversion would read the absent cells of floats as NaN.
        matrix = matrix.tocsc()
        columns = {}
        for j, (start, stop) in enumerate(pairwise(matrix.indptr)):
            dense = np.zeros(matrix.shape[0], dtype.subtype)
            dense[matrix.indices[start:stop]] = matrix.data[start:stop]
            columns[j] = pd.arrays.SparseArray(dense, dtype=dtype)
        return self._named(columns)

    def _named(self, cells: Any) -> Any:
        table = pd.DataFrame(cells, copy=False)
        table.columns = self.native.columns.copy()
        table.attrs = self.native.attrs
        return table
