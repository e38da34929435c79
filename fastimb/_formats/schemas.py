"""One schema from files whose columns differ, and what other programs record beside a schema."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from .._jobs.contract import is_nominal
from .._jobs.plain import plain_type, retyped
from ..tables._blocks import require_distinct
from .listing import DataFile
from .places import Place, trying
from .selection import Names, Selection, refusal

Entries = dict[bytes, Any]  # of a footer

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
PARTITIONS = b"fastimb.partitions"  # the types of the columns that are left to folders' names
_ARROW = b"ARROW:schema"
_PANDAS = b"pandas"
_GEO = b"geo"
_NOTES = b"fastimb.notes"  # from a reader to a writer, and never written
_SPARK_TYPES = {
    "bool": "boolean",
    "int32": "integer",
    "int64": "long",
    "float": "float",
    "double": "double",
    "string": "string",
    "date32[day]": "date",
    "timestamp[us]": "timestamp_ntz",
}


def union(schemas: Mapping[DataFile, pa.Schema], selection: Selection) -> pa.Schema:
    """Of the columns that are to be read. One that only some files have is null in the others."""
    distinct: dict[Place, pa.Schema] = {}
    for file, schema in schemas.items():
        if not any(map(schema.equals, reversed(distinct.values()))):
            require_distinct(schema.names)
            distinct[file.place] = schema
    stored = {name: None for schema in distinct.values() for name in schema.names}
    keys = next(iter(schemas)).keys
    needed = set(selection.needed([*stored, *keys]))
    fields: list[pa.Field] = []
    for at, (place, schema) in enumerate(distinct.items()):
        own = [field for field in schema if field.name in needed]
        fields = _joined(pa.schema(fields), pa.schema(own), place) if at else own
    keyed = [(name, key.type) for name, key in keys.items() if name in needed - stored.keys()]
    # What other programs recorded is taken from the file that is most like the whole.
    whole = pa.schema(fields + keyed)
    likest = max(
        distinct.values(), key=lambda s: len(_outline(s).items() & _outline(whole).items())
    )
    return noted(whole.with_metadata(likest.metadata or {}), described=_outline(likest))


def _joined(earlier: pa.Schema, own: pa.Schema, place: Place) -> list[pa.Field]:
    new = set(own.names) - set(earlier.names)
    absent = set(earlier.names) - set(own.names)
    folded = {name.casefold(): name for name in absent}
    for name in new:
        if other := folded.get(name.casefold()):
            raise ValueError(f"{name!r} of {place} is {other!r} in other files. Rename it.")
    with trying(f"join the types in {place} to the other files'", pa.ArrowTypeError):
        both = pa.unify_schemas([earlier, own], promote_options="permissive")
    for field in (*earlier, *own):
        if str(field.type).count("decimal") > str(both.field(field.name).type).count("decimal"):
            raise refusal(field.name, f"has decimals that would be rounded to floats with {place}")
    return [f.with_nullable(f.nullable or f.name in new or f.name in absent) for f in both]


def conformed(block: Any, schema: pa.Schema, file: DataFile) -> pa.Table:
    """A file's table or batch, with exactly these columns."""
    if block.schema == schema:
        return block if isinstance(block, pa.Table) else pa.Table.from_batches([block])
    stored = dict(zip(block.column_names, block.columns, strict=True))
    arrays = []
    for field in schema:
        if (cells := stored.get(field.name)) is None:
            key = file.keys.get(field.name)
            cells = pa.nulls(len(block), field.type) if key is None else pa.repeat(key, len(block))
        if cells.type != field.type:
            with trying(f"fit {field.name!r} of {file.place} to {field.type}", pa.ArrowTypeError):
                cells = cells.cast(field.type)
        arrays.append(cells)
    return pa.table(arrays, schema=schema)


def refreshed(schema: pa.Schema, partition_by: Names = ()) -> pa.Schema:
    """The schema of a file to write. An entry that cannot be made true of it is left out."""
    stored = pa.schema(field for field in schema if field.name not in partition_by)
    outline = _outline(stored)
    described = notes(schema).get("described", {})
    same = {name for name, _ in described.items() & outline.items()}
    entries = schema.metadata or {}
    entries.pop(PARTITIONS, None)
    if list(described.items()) != list(outline.items()):
        quoted = [json.dumps(name, ensure_ascii=False).encode() for name in described]
        for key in entries.keys() - {_PANDAS, SPARK, _GEO, _NOTES}:
            if any(name in entries[key] for name in quoted):
                del entries[key]
    if _GEO in entries and not json.loads(entries[_GEO])["columns"].keys() <= same:
        del entries[_GEO]
    if _PANDAS in entries:
        columns = [column for name, column in _columns(entries, _PANDAS).items() if name in same]
        index = [name for name in index_columns(schema) if name in same]
        changes = {"columns": columns, "index_columns": index}
        entries[_PANDAS] = json.dumps(json.loads(entries[_PANDAS]) | changes)
    if SPARK in entries:
        known = _columns(entries, SPARK)
        plain: dict
        fields = []
        for name, kind in outline.items():
            plain = {"name": name, "type": _SPARK_TYPES.get(kind), "nullable": True, "metadata": {}}
            fields.append(known.get(name, plain) if name in same else plain)
        entries[SPARK] = json.dumps({"type": "struct", "fields": fields})
        if not all(field["type"] for field in fields):
            del entries[SPARK]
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
    entries = schema.metadata or {}
    entries.pop(_NOTES, None)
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


def categories(entries: Entries) -> list[str]:
    """As Arrow, pandas or Spark ML marked them. pyarrow reads only text back as a dictionary."""
    found = [f.name for f in recorded(entries, _ARROW) if pa.types.is_dictionary(f.type)]
    for name, column in (_columns(entries, SPARK) | _columns(entries, _PANDAS)).items():
        if column.get("pandas_type") == "categorical" or is_nominal(column.get("metadata") or {}):
            found.append(name)
    return found


def recorded(entries: Entries, key: bytes) -> pa.Schema:
    """The schema that an entry holds, if it is there."""
    entry = entries.get(key)
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(entry))) if entry else pa.schema([])


def _columns(entries: Entries, key: bytes) -> dict[str, Any]:
    listed = json.loads(entries.get(key, "{}")).get("fields" if key == SPARK else "columns", [])
    return {column.get("field_name", column["name"]): column for column in listed}


def _outline(schema: pa.Schema) -> dict[str, str]:
    return {field.name: str(field.type) for field in schema}
