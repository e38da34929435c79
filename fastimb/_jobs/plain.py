"""Plain blocks, which share nothing: no dictionary, and no view into another block's text.

They are cut by the bytes of each row, since a few rows may be far wider than the rest.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._containers.frames._arrow import UNVIEWED
from .._containers.frames.column import Names
from .._engine.threads import spans

Change = Callable[[pa.DataType], pa.DataType | None]

_ROOMY = UNVIEWED | {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
_TEXT = {kind.id for kind in (*_ROOMY, *_ROOMY.values())}  # a type is slow to hash
_OFFSET_BYTES = 4


def with_children(kind: pa.DataType, children: list[pa.Field]) -> pa.DataType:
    """A struct, a map or a list. Arrow cannot cast any other type by its children."""
    if pa.types.is_struct(kind):
        return pa.struct(children)
    if pa.types.is_map(kind):
        return pa.map_(*children, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(*children, kind.list_size)
    if pa.types.is_large_list(kind):
        return pa.large_list(*children)
    return pa.list_(*children) if pa.types.is_list(kind) else kind


def children_of(kind: pa.DataType) -> list[pa.Field]:
    holder = kind.field(0).type if pa.types.is_map(kind) else kind
    return list(map(holder.field, range(holder.num_fields)))


def retyped(kind: pa.DataType, change: Change) -> pa.DataType:
    """With types replaced at any depth. Those that `change` maps to None stay."""
    if isinstance(kind, pa.BaseExtensionType):
        stored = retyped(kind.storage_type, change)
        return kind if stored == kind.storage_type else stored
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, plain_type(kind.value_type), kind.ordered)
    if not kind.num_fields:
        return change(kind) or kind
    children = [child.with_type(retyped(child.type, change)) for child in children_of(kind)]
    return with_children(kind, children)


def plain_type(kind: pa.DataType) -> pa.DataType:
    return retyped(kind.value_type if pa.types.is_dictionary(kind) else kind, UNVIEWED.get)


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type):
        return column
    return _cast(_cast(column, retyped(column.type, UNVIEWED.get)), plain_type(column.type))


def cast_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return pa.table(list(map(_cast, table.columns, schema.types)), schema=schema)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Arrow refuses to cast a null struct with required fields, even to its own type."""
    if cells.type == kind:
        return cells
    if "map<" in str(kind):  # pyarrow 25 aborts on keys with a bitmap of nulls, which a copy drops
        cells = pa.chunked_array([pa.concat_arrays([chunk]) for chunk in cells.chunks], cells.type)
    return cells.cast(kind)


def retyped_table(table: pa.Table, change: Change) -> pa.Table:
    if all(map(pa.types.is_primitive, table.schema.types)):
        return table
    schema = pa.schema(field.with_type(retyped(field.type, change)) for field in table.schema)
    return table if schema == table.schema else cast_table(table, schema)


unviewed_table = partial(retyped_table, change=UNVIEWED.get)  # Arrow cannot take or filter a view
roomy_table = partial(retyped_table, change=_ROOMY.get)  # an array of ordinary text ends at 2 GiB


def plain_table(table: pa.Table) -> pa.Table:
    return pa.table(list(map(plain_column, table.columns)), table.column_names)


def evened(tables: Iterable[pa.Table], n_bytes: int) -> Iterator[pa.Table]:
    """The same rows in plain tables of about this size."""
    plain = (plain_table(some) for table in tables for some in slices(table, n_bytes))
    return gathered(plain, attrgetter("nbytes"), 0.75 * n_bytes, joined)


def gathered(
    parts: Iterable[Any], weigh: Callable[..., float], least: float, join: Callable[..., Any]
) -> Iterator[Any]:
    """Consecutive parts, joined as soon as they weigh so much."""
    held = []
    weight = 0.0
    for part in parts:
        held.append(part)
        weight += weigh(part)
        if weight >= least:
            part = join(*held)
            held = []
            weight = 0
            yield part
    if held:
        yield join(*held)


def joined(*tables: pa.Table) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks()


class Dictionaries(dict[str, pa.Array]):
    """The values of each dictionary column, in their order: the way back from plain blocks."""

    def add(self, name: str, values: pa.Array) -> None:
        known = self.get(name, pa.array([], plain_type(values.type)))
        self[name] = pc.unique(pa.chunked_array([known, values.cast(known.type)])).drop_null()

    def restore(self, block: pa.Table, schema: pa.Schema) -> pa.Table:
        for name, values in self.items():
            kind = schema.field(name).type
            indices = pc.index_in(block[name], values).cast(kind.index_type).combine_chunks()
            column = pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)
            block = block.set_column(schema.get_field_index(name), name, column)
        return cast_table(block, schema)

    def widened(self, schema: pa.Schema) -> pa.Schema:
        """Files of a folder may together have more categories than their index type can count."""
        for name, values in self.items():
            field = schema.field(name)
            if len(values) - 1 > np.iinfo(str(field.type.index_type)).max:
                kind = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
                schema = schema.set(schema.get_field_index(name), field.with_type(kind))
        return schema


def varying_names(schema: pa.Schema) -> Names:
    """Of the columns whose cells differ in width."""
    return [field.name for field in schema if _fixed_width(field.type) is None]


def fixed_bytes(schema: pa.Schema) -> float:
    """Of a row's cells in the columns that do not vary."""
    return sum(filter(None, map(_fixed_width, schema.types)))


def varying_bytes(table: pa.Table) -> np.ndarray | None:
    """Of each row's other cells, once dictionaries are unpacked. None if it has none."""
    columns = table.select(varying_names(table.schema)).columns
    widths = (np.concatenate([*map(_widths, column.chunks)], dtype=float) for column in columns)
    return reduce(np.add, widths) if columns and len(table) else None


def slices(table: pa.Table, n_bytes: int) -> Iterator[pa.Table]:
    """Of about this size each, once unpacked."""
    fixed = fixed_bytes(table.schema)
    widths = varying_bytes(table)
    if widths is None:
        cuts = spans(len(table), max(1, int(n_bytes / max(fixed, 1))))
    else:
        cuts = runs(widths + fixed, n_bytes)
    for cut in cuts:
        yield table[cut]


def runs(widths: np.ndarray, n_bytes: float, first: int = 0) -> Iterator[slice]:
    """Cut rows of these widths, numbered from `first`, into runs of about this size."""
    reached = np.cumsum(widths) // n_bytes
    edges = [first, *(first + 1 + np.flatnonzero(np.diff(reached))).tolist(), first + len(widths)]
    return map(slice, edges, edges[1:])


def _fixed_width(kind: pa.DataType) -> float | None:
    if pa.types.is_dictionary(kind):
        return _fixed_width(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _fixed_width(kind.storage_type)
    if kind.num_fields or kind.id in _TEXT:
        return None
    return 0 if pa.types.is_null(kind) else kind.bit_width / 8


def _widths(cells: pa.Array) -> np.ndarray:
    kind = cells.type
    if (width := _fixed_width(kind)) is not None:
        return np.full(len(cells), width)
    if isinstance(kind, pa.BaseExtensionType):
        return _widths(cells.storage)
    if pa.types.is_dictionary(kind):
        known = pa.array(_widths(cells.dictionary))
        return known.take(cells.indices).fill_null(_OFFSET_BYTES).to_numpy()
    if kind.id in _TEXT:
        cells = cells.cast(UNVIEWED.get(kind, kind))
        return pc.binary_length(cells).fill_null(0).to_numpy() + _OFFSET_BYTES
    if pa.types.is_struct(kind):
        return sum(map(_widths, cells.flatten()), np.zeros(len(cells)))
    if pa.types.is_fixed_size_list(kind):
        offsets = (cells.offset + np.arange(len(cells) + 1)) * kind.list_size
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.MapType):
        offsets = cells.offsets.to_numpy().astype(np.int64)
    else:
        return np.full(len(cells), cells.nbytes / max(len(cells), 1))
    if (width := _fixed_width(cells.values.type)) is not None:
        return np.diff(offsets) * width + _OFFSET_BYTES
    reached = np.cumsum(_widths(cells.values[offsets[0] : offsets[-1]]))
    return np.diff(np.append(0, reached)[offsets - offsets[0]]) + _OFFSET_BYTES
