"""One schema from files whose columns differ, and what other programs record beside a schema."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from .._engine.notices import setting
from .._jobs.contract import is_nominal
from .._jobs.plain import plain_type, retyped
from .places import Place
from .selection import Selection, require_distinct

Keys = Mapping[str, pa.Scalar]  # for columns that a file does not store

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
PARTITIONS = b"fastimb.partitions"  # the types of the columns that are left to folders' names
_ARROW, _PANDAS, _GEO = b"ARROW:schema", b"pandas", b"geo"
_NOTES = b"fastimb.notes"  # from a reader to a writer, and never written
_COLUMN_LISTS = {_PANDAS: "columns", SPARK: "fields"}
_SPARK_TYPES = {"bool": "boolean", "int32": "integer", "int64": "long", "float": "float"}
_SPARK_TYPES |= {"double": "double", "string": "string", "date32[day]": "date"}
_SPARK_TYPES |= {"timestamp[us]": "timestamp_ntz"}


def union(schemas: Mapping[Place, pa.Schema], keys: Keys, selection: Selection) -> pa.Schema:
    """Of the columns that are to be read. One that only some files have is null in the others."""
    distinct: dict[Place, pa.Schema] = {}
    for place, schema in schemas.items():
        if not any(map(schema.equals, reversed(distinct.values()))):
            require_distinct(schema.names)
            distinct[place] = schema
    stored = dict.fromkeys(name for schema in distinct.values() for name in schema.names)
    needed = set(selection.needed([*stored, *(name for name in keys if name not in stored)]))
    first, common = next(iter(distinct)), pa.schema([])
    for place, schema in distinct.items():
        own = pa.schema(field for field in schema if field.name in needed)
        absent = {name.casefold(): name for name in set(common.names) - set(own.names)}
        for name in set(own.names) - set(common.names):
            if other := absent.get(name.casefold()):
                raise ValueError(f"{name!r} of {place} is {other!r} in other files. Rename it.")
        try:
            common = pa.unify_schemas([common, own], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The types in {place} differ from {first}'s: {error}") from None
    described = {key: dict[str, Any]() for key in _COLUMN_LISTS}
    for place, schema in distinct.items():
        columns = {key: _columns(schema, key) for key in described}
        for name in needed.intersection(schema.names):
            own, unified = schema.field(name).type, common.field(name).type
            if str(own).count("decimal") > str(unified).count("decimal"):
                raise ValueError(
                    f"Column {name!r} is {own} in {place}, and would be rounded to the floats of "
                    f"other files. Rewrite them alike, or pass {setting(drop=[name])}."
                )
            for key in described if own == unified else ():
                if name in columns[key]:
                    described[key].setdefault(name, columns[key][name])
    everywhere = needed.intersection(*(schema.names for schema in distinct.values()))
    fields = [field if field.name in everywhere else field.with_nullable(True) for field in common]
    fields += [pa.field(name, keys[name].type) for name in keys if name in needed - stored.keys()]
    # The entries are the first file's, but a column is described by a file that has its type.
    entries = {key: e for key, e in (distinct[first].metadata or {}).items() if key != PARTITIONS}
    for key in entries.keys() & described:
        listed = [described[key][name] for name in common.names if name in described[key]]
        entries[key] = json.dumps(json.loads(entries[key]) | {_COLUMN_LISTS[key]: listed})
    return noted(pa.schema(fields, entries), described=_outline(distinct[first]))


def conformed(
    columns: Mapping[str, pa.Array], n_rows: int, fields: Iterable[pa.Field], keys: Keys, of: Place
) -> pa.Table:
    schema, arrays = pa.schema(fields), []
    for field in schema:
        cells = columns.get(field.name)
        if cells is None:
            key = keys.get(field.name)
            cells = pa.nulls(n_rows, field.type) if key is None else pa.repeat(key, n_rows)
        try:
            arrays.append(cells if cells.type == field.type else cells.cast(field.type))
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {field.name!r} of {of} does not fit the table's {field.type}: {error}"
            ) from None
    return pa.Table.from_arrays(arrays, schema=schema)


def refreshed(schema: pa.Schema, partition_by: Sequence[str] = ()) -> pa.Schema:
    """The schema of a file to write. An entry that cannot be made true of it is left out."""
    entries = dict(schema.metadata or {})
    stored = pa.schema(field for field in schema if field.name not in partition_by)
    names, described = set(stored.names), notes(schema).get("described", [])
    if described != _outline(stored):
        quoted = [json.dumps(name, ensure_ascii=False).encode() for name, _ in described]
        for key in entries.keys() - {*_COLUMN_LISTS, _GEO, _NOTES}:
            if any(name in entries[key] for name in quoted):
                del entries[key]
    if _GEO in entries and not json.loads(entries[_GEO])["columns"].keys() <= names:
        del entries[_GEO]
    if _PANDAS in entries:
        columns = [column for name, column in _columns(schema, _PANDAS).items() if name in names]
        index = [name for name in index_columns(schema) if name in names]
        changes = {"columns": columns, "index_columns": index}
        entries[_PANDAS] = json.dumps(json.loads(entries[_PANDAS]) | changes)
    if entries.pop(SPARK, None):
        known, fields = _columns(schema, SPARK), []
        for name, kind in _outline(stored):
            plain = {"name": name, "type": _SPARK_TYPES.get(kind), "nullable": True}
            fields.append(known.get(name, {**plain, "metadata": {}}))
        if all(field["type"] for field in fields):
            entries[SPARK] = json.dumps({"type": "struct", "fields": fields})
    if partition_by:
        keys = pa.schema((name, plain_type(schema.field(name).type)) for name in partition_by)
        entries[PARTITIONS] = base64.b64encode(keys.serialize())
    return stored.with_metadata(entries)


def noted(schema: pa.Schema, **more: Any) -> pa.Schema:
    entry = json.dumps(notes(schema) | more)
    return schema.with_metadata((schema.metadata or {}) | {_NOTES: entry})


def notes(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(_NOTES, "{}"))


def without_notes(schema: pa.Schema) -> pa.Schema:
    entries = {key: entry for key, entry in (schema.metadata or {}).items() if key != _NOTES}
    return pa.schema(list(schema), entries or None)


def with_instants(schema: pa.Schema) -> pa.Schema:
    """Spark reads INT96 as UTC, so a time that leaves that form needs the zone."""
    zoned = {pa.timestamp(unit): pa.timestamp(unit, "UTC") for unit in ("us", "ns")}
    stamped = notes(schema).get("int96", ())
    fields = (f.with_type(retyped(f.type, zoned.get)) if f.name in stamped else f for f in schema)
    return pa.schema(fields, schema.metadata)


def index_columns(schema: pa.Schema) -> list[str]:
    """What pandas saved of a frame's index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in index if name in schema.names]


def categories(schema: pa.Schema, footer: dict[bytes, bytes]) -> list[str]:
    """As Arrow, pandas or Spark ML marked them. pyarrow reads only text back as a dictionary."""
    marked = (_columns(schema, SPARK) | _columns(schema, _PANDAS)).items()
    return [f.name for f in recorded(footer, _ARROW) if pa.types.is_dictionary(f.type)] + [
        name
        for name, column in marked
        if column.get("pandas_type") == "categorical" or is_nominal(column.get("metadata") or {})
    ]


def recorded(entries: Mapping[bytes, bytes], key: bytes) -> pa.Schema:
    """The schema that an entry holds, if it is there."""
    entry = entries.get(key)
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(entry))) if entry else pa.schema([])


def _columns(schema: pa.Schema, key: bytes) -> dict[str, Any]:
    listed = json.loads((schema.metadata or {}).get(key, "{}")).get(_COLUMN_LISTS[key], [])
    return {column.get("field_name", column["name"]): column for column in listed}


def _outline(schema: pa.Schema) -> list[list[str]]:
    return [[field.name, str(field.type)] for field in schema]
