"""Blocks that share nothing: no dictionary, and no view into another block's text."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from .._engine.notices import setting
from .widths import slices

Change = Callable[[pa.DataType], pa.DataType | None]

_UNVIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_ROOMY = _UNVIEWED | {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}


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
    children = (child.with_type(retyped(child.type, change)) for child in children_of(kind))
    return with_children(kind, list(children))


def plain_type(kind: pa.DataType) -> pa.DataType:
    return retyped(kind.value_type if pa.types.is_dictionary(kind) else kind, _UNVIEWED.get)


def require_movable(schema: pa.Schema) -> None:
    for field in schema:
        try:
            if field.type.num_fields:
                plain_column(pa.chunked_array([pa.nulls(1, field.type)])).take([0])
        except pa.ArrowException:
            raise ValueError(
                f"Column {field.name!r} is {field.type}, whose rows pyarrow cannot move. Cast it, "
                f"or pass {setting(drop=[field.name])}."
            ) from None


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _cast(_cast(column, retyped(column.type, _UNVIEWED.get)), plain_type(column.type))


def cast_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays(list(map(_cast, table.columns, schema.types)), schema=schema)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Arrow refuses to cast a null struct with required fields, even to its own type."""
    if cells.type == kind:
        return cells
    if "map<" in str(kind):  # pyarrow 25 aborts on keys with a bitmap of nulls, which a copy drops
        cells = pa.chunked_array([pa.concat_arrays([chunk]) for chunk in cells.chunks], cells.type)
    return cells.cast(kind)


def unviewed_table(table: pa.Table) -> pa.Table:
    """Arrow can neither take nor filter a view."""
    return retyped_table(table, _UNVIEWED.get)


def roomy_table(table: pa.Table) -> pa.Table:
    """One array of ordinary text holds 2 GiB at most."""
    return retyped_table(table, _ROOMY.get)


def retyped_table(table: pa.Table, change: Change) -> pa.Table:
    schema = pa.schema(field.with_type(retyped(field.type, change)) for field in table.schema)
    return table if schema == table.schema else cast_table(table, schema)


def plain_table(table: pa.Table) -> pa.Table:
    return pa.Table.from_arrays(list(map(plain_column, table.columns)), table.column_names)


def evened(tables: Iterable[pa.Table], n_bytes: int) -> Iterator[pa.Table]:
    """The same rows in plain tables of about this size."""
    held, size = [], 0
    for table in tables:
        for some in slices(table, n_bytes):
            held.append(plain_table(some))
            size += held[-1].nbytes
            if 4 * size >= 3 * n_bytes:
                yield pa.concat_tables(held).combine_chunks()
                held, size = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


class Dictionaries:
    """The way back from plain blocks to a schema. Categories keep their order."""

    def __init__(self, schema: pa.Schema) -> None:
        self._values = {
            field.name: pa.array([], plain_type(field.type))
            for field in schema
            if pa.types.is_dictionary(field.type)
        }
        self.names = list(self._values)

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self._values.values())

    def observe(self, block: pa.Table) -> pa.Table:
        for name in self.names:
            self._add(name, [chunk.dictionary for chunk in block[name].chunks])
        return block

    def merge(self, following: "Dictionaries") -> None:
        for name, values in following._values.items():
            self._add(name, [values])

    def _add(self, name: str, found: list[pa.Array]) -> None:
        known = self._values[name]
        found = [values.cast(known.type) for values in found]
        self._values[name] = pc.unique(pa.chunked_array([known, *found])).drop_null()

    def restore(self, block: pa.Table, schema: pa.Schema) -> pa.Table:
        columns = []
        for field, column in zip(schema, block.columns, strict=True):
            if (values := self._values.get(field.name)) is not None:
                indices = pc.index_in(column, values).cast(field.type.index_type).combine_chunks()
                column = pa.DictionaryArray.from_arrays(indices, values, ordered=field.type.ordered)
            columns.append(_cast(column, field.type))
        return pa.Table.from_arrays(columns, schema=schema)

    def widened(self, schema: pa.Schema) -> pa.Schema:
        """Files of a folder may together have more categories than their index type can count."""
        for name, values in self._values.items():
            field = schema.field(name)
            if len(values) > 1 << (field.type.index_type.bit_width - 1):
                kind = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
                schema = schema.set(schema.get_field_index(name), field.with_type(kind))
        return schema
