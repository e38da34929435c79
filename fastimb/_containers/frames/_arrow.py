"""Arrow tables, record batches and arrays. Imported only once the user has passed one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from ..._engine.draws import Positions
from .column import (
    Cells,
    Column,
    Frame,
    Kind,
    Lists,
    decimals_of,
    digits_of,
    fit_digits,
    limits_of_day,
)

# Arrow cannot take from the view types.
UNVIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), *UNVIEWED)


def kind_of(dtype: pa.DataType) -> Kind:
    if types.is_integer(dtype) or types.is_floating(dtype):
        return Kind.NUMBER
    if types.is_decimal(dtype):
        return Kind.DECIMAL
    if types.is_temporal(dtype) and not types.is_interval(dtype):
        return Kind.TIME
    if types.is_boolean(dtype):
        return Kind.FLAG
    if types.is_dictionary(dtype):
        return Kind.CATEGORY
    return Kind.TEXT if dtype in _TEXT or types.is_fixed_size_binary(dtype) else Kind.OTHER


class ArrowColumn(Column):
    def __init__(self, native: Any) -> None:
        self.native = pa.chunked_array([native]) if isinstance(native, pa.Array) else native
        self._type = dtype = native.type
        self.kind = kind_of(dtype)
        if self.kind is Kind.DECIMAL:
            self.places = dtype.scale
            self.limits = (1 - 10**dtype.precision, 10**dtype.precision - 1)
        elif self.kind is Kind.TIME:
            self.time_unit = getattr(dtype, "unit", "D")
            self.limits = limits_of_day(dtype.unit) if types.is_time(dtype) else None

    def take(self, ids: Positions) -> Column:
        if isinstance(ids, slice):
            return ArrowColumn(self.native[ids])
        taken = self._takable.take(ids)
        return ArrowColumn(taken if taken.type == self._type else taken.cast(self._type))

    def joined(self, columns: Sequence[Column]) -> Column:
        chunks = [chunk for column in columns for chunk in column.native.chunks]
        return ArrowColumn(pa.chunked_array(chunks, self._type))

    def holding(self, cells: Cells) -> Column:
        if cells.values.dtype == object:
            return ArrowColumn(pa.array(decimals_of(cells, self.places), self._type))
        stored = pa.array(cells.values, mask=cells.null)
        if self.kind is Kind.DECIMAL:
            stored = stored.cast(pa.decimal128(38, 0)).view(pa.decimal128(38, self.places))
        elif types.is_date(self._type):
            stored = stored.view(pa.date32())
        return ArrowColumn(stored.cast(self._type))

    def like(self, values: np.ndarray) -> Column:
        return ArrowColumn(pa.array(values.tolist(), self._type))

    def without_zone(self) -> Column:
        if getattr(self._type, "tz", None):
            with suppress(pa.ArrowInvalid):  # a zone that Arrow does not know, such as GMT+8
                return ArrowColumn(pc.local_timestamp(self.native))
        return self

    def tolist(self) -> list[Any]:
        return self.native.to_pylist()

    @cached_property
    def _takable(self) -> Any:
        return self.native.cast(UNVIEWED[self._type]) if self._type in UNVIEWED else self.native

    def _read(self) -> Cells:
        stored = self.native
        null = stored.is_null().to_numpy() if stored.null_count else None
        if self.kind is Kind.DECIMAL:
            return Cells(self._digits(), null)
        if types.is_date(self._type):  # whole days, also where they are kept as milliseconds
            stored = stored.cast(pa.date32())
        if self.kind is Kind.TIME:
            stored = stored.cast(pa.int32() if stored.type.bit_width == 32 else pa.int64())
        if null is not None and not types.is_floating(stored.type):
            stored = stored.fill_null(False if self.kind is Kind.FLAG else 0)
        return Cells(stored.to_numpy(), null)

    @cached_property
    def lists(self) -> Lists | None:
        is_list = isinstance(self._type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        if not is_list or kind_of(self._type.value_type) is not Kind.NUMBER:
            return None
        lengths = pc.list_value_length(self.native).fill_null(-1).to_numpy()
        return Lists(ArrowColumn(pc.list_flatten(self.native)).cells, lengths)

    def holding_lists(self, rows: Cells) -> Column:
        values, null = rows
        items = pa.array(values.ravel())
        mask = None if null is None else pa.array(null)
        made = pa.FixedSizeListArray.from_arrays(items, values.shape[1], mask=mask)
        return ArrowColumn(made.cast(self._type))

    def _digits(self) -> np.ndarray:
        try:
            wide = self.native.cast(pa.decimal128(38, self.places)).combine_chunks()
            whole = wide.view(pa.decimal128(38, 0)).cast(pa.int64())
            return fit_digits(whole.fill_null(0).to_numpy())
        except pa.ArrowInvalid:  # past 64 bits
            return digits_of(self.tolist(), self.places)

    def _groups(self) -> np.ndarray:
        coded = self._takable
        if self.kind is not Kind.CATEGORY:
            if self.kind is Kind.DECIMAL or types.is_null(self._type):  # not all can be hashed
                coded = coded.cast(pa.decimal256(76, self.places))
            coded = coded.dictionary_encode()
        coded = coded.cast(pa.dictionary(pa.int32(), coded.type.value_type)).unify_dictionaries()
        indices = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32())
        return indices.fill_null(-1).to_numpy()


class ArrowFrame(Frame):
    def __init__(self, native: Any) -> None:
        self.native = native
        self.names = native.schema.names
        self.columns = [ArrowColumn(column) for column in native.columns]

    def build(self, columns: Sequence[Column]) -> Any:
        arrays = [column.native for column in columns]
        if isinstance(self.native, pa.RecordBatch):
            arrays = [array.combine_chunks() for array in arrays]
        return type(self.native).from_arrays(arrays, schema=self.native.schema)

    def table_of(self, cells: dict[str, Cells]) -> Any:
        arrays = [pa.array(values, mask=null) for values, null in cells.values()]
        return type(self.native).from_arrays(arrays, names=list(cells))

    def beside(self, other: Any) -> Any:
        table = self.native
        for field, column in zip(other.schema, other.columns, strict=True):
            table = table.append_column(field, column)
        return table
