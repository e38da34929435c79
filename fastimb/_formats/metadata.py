"""What other programs record beside a schema, kept true of the table that is written."""

import base64
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from .._jobs.contract import is_nominal
from .._jobs.plain import plain_type, retyped

_ARROW, _PANDAS, _GEO = b"ARROW:schema", b"pandas", b"geo"
_SPARK = b"org.apache.spark.sql.parquet.row.metadata"
_PARTITIONS = b"fastimb.partitions"  # the types of the columns that are left to folders' names
_NOTES = b"fastimb.notes"  # from a reader to a writer, and never written
_COLUMN_LISTS = {_PANDAS: "columns", _SPARK: "fields"}
_SPARK_TYPES = {
    pa.bool_(): "boolean",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp_ntz",
}


def noted(schema: pa.Schema, **more: Any) -> pa.Schema:
    return schema.with_metadata(
        (schema.metadata or {}) | {_NOTES: json.dumps(notes(schema) | more)}
    )


def notes(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(_NOTES, "{}"))


def inherited(schema: pa.Schema, parts: Sequence[pa.Schema]) -> pa.Schema:
    """With its first part's entries. A column is described by a part that has its type."""
    entries, types = dict(parts[0].metadata or {}), {field.name: field.type for field in schema}
    for key, listing in _COLUMN_LISTS.items():
        if key in entries:
            columns: dict[str, Any] = {}
            for part in parts:
                stored = {field.name: field.type for field in part}
                for name, column in _columns(part, key).items():
                    if name in types and stored.get(name) == types[name]:
                        columns.setdefault(name, column)
            entries[key] = json.dumps(json.loads(entries[key]) | {listing: [*columns.values()]})
    entries.pop(_PARTITIONS, None)
    described = [[field.name, str(field.type)] for field in parts[0]]
    return noted(schema.with_metadata(entries), described=described)


def refreshed(schema: pa.Schema, partition_by: Sequence[str] = ()) -> pa.Schema:
    """The schema of a file to write. An entry that cannot be made true of it is left out."""
    entries = dict(schema.metadata or {})
    keys = pa.schema((name, plain_type(schema.field(name).type)) for name in partition_by)
    stored = pa.schema(field for field in schema if field.name not in partition_by)
    described = notes(schema).get("described", [])
    if described != [[field.name, str(field.type)] for field in stored]:
        quoted = [json.dumps(name, ensure_ascii=False).encode() for name, _ in described]
        for key, entry in list(entries.items()):
            if key not in (*_COLUMN_LISTS, _GEO, _NOTES) and any(name in entry for name in quoted):
                del entries[key]
    if _GEO in entries and not json.loads(entries[_GEO])["columns"].keys() <= {*stored.names}:
        del entries[_GEO]
    if _PANDAS in entries:
        columns = [c for name, c in _columns(schema, _PANDAS).items() if name in stored.names]
        index = [name for name in index_columns(schema) if name in stored.names]
        changes = {"columns": columns, "index_columns": index}
        entries[_PANDAS] = json.dumps(json.loads(entries[_PANDAS]) | changes)
    if entries.pop(_SPARK, None):
        known = _columns(schema, _SPARK)
        fields = [known.get(field.name) or _spark_field(field) for field in stored]
        if all(field["type"] for field in fields):
            entries[_SPARK] = json.dumps({"type": "struct", "fields": fields})
    if partition_by:
        entries[_PARTITIONS] = base64.b64encode(keys.serialize())
    return stored.with_metadata(entries)


def without_notes(schema: pa.Schema) -> pa.Schema:
    entries = {key: entry for key, entry in (schema.metadata or {}).items() if key != _NOTES}
    return schema.with_metadata(entries) if entries else schema.remove_metadata()


def with_instants(schema: pa.Schema) -> pa.Schema:
    """Spark reads INT96 as UTC, so a time that leaves that form needs the zone."""
    zoned = {pa.timestamp(unit): pa.timestamp(unit, "UTC") for unit in ("us", "ns")}
    for name in set(notes(schema).get("int96", ())) & set(schema.names):
        field = schema.field(at := schema.get_field_index(name))
        schema = schema.set(at, field.with_type(retyped(field.type, zoned.get)))
    return schema


def index_columns(schema: pa.Schema) -> list[str]:
    """What pandas saved of a frame's index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in index if name in schema.names]


def categories(schema: pa.Schema, footer: dict[bytes, bytes]) -> list[str]:
    """As Arrow, pandas or Spark ML marked them. pyarrow reads only text back as a dictionary."""
    written = _decoded(footer[_ARROW]) if _ARROW in footer else []
    marked = (_columns(schema, _SPARK) | _columns(schema, _PANDAS)).items()
    return [field.name for field in written if pa.types.is_dictionary(field.type)] + [
        name
        for name, column in marked
        if column.get("pandas_type") == "categorical" or is_nominal(column.get("metadata") or {})
    ]


def is_from_spark(schema: pa.Schema) -> bool:
    return _SPARK in (schema.metadata or {})


def partition_types(schema: pa.Schema) -> dict[str, pa.DataType]:
    entry = (schema.metadata or {}).get(_PARTITIONS)
    return {field.name: field.type for field in (_decoded(entry) if entry else ())}


def _decoded(entry: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(entry)))


def _columns(schema: pa.Schema, key: bytes) -> dict[str, Any]:
    listed = json.loads((schema.metadata or {}).get(key, "{}")).get(_COLUMN_LISTS[key], [])
    return {column.get("field_name", column["name"]): column for column in listed}


def _spark_field(field: pa.Field) -> dict[str, Any]:
    kind = _SPARK_TYPES.get(field.type)
    return {"name": field.name, "type": kind, "nullable": True, "metadata": {}}
