"""Delta tables. deltalake reads and commits the log, and the files are read and written here.

Its scan gives rows in another order on each run, and its writer keeps no order either. Both hold
hundreds of megabytes that no option bounds.
"""

import json
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from posixpath import dirname
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import PyFileSystem

from .._extras import require
from .._jobs.contract import is_nominal
from .._jobs.plain import children_of, plain_type, retyped, with_children
from .._secrets import redacted
from ..exceptions import ParameterError
from . import hive
from .atomic import files_in, move
from .listing import DELTA, DataFile, table_kind
from .parquet import ParquetInput
from .places import Place, locate
from .schemas import noted, notes, with_instants
from .selection import Selection, refusal

_RULES = r"delta\.(columnMapping\.phys|constraints|generationExpr|identity|invariants)\w*"
_FIELD_ID = b"PARQUET:field_id"
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
}


@dataclass(eq=False, kw_only=True)
class _MappedFile(DataFile):
    """Of a table that can rename its columns."""

    logged: pa.StructType
    by_id: bool

    def fields(self, stored: pa.Schema) -> dict[str | None, pa.Field]:
        return dict(zip(self._renamed(pa.struct(stored), self.logged).names, stored, strict=True))

    def renamed(self, batch: pa.RecordBatch, wanted: Collection[str]) -> pa.RecordBatch:
        rows = batch.to_struct_array()
        return pa.RecordBatch.from_struct_array(rows.view(self._renamed(rows.type, self.logged)))

    def _renamed(self, stored: pa.DataType, logged: pa.DataType) -> pa.DataType:
        """A field that the table has dropped gets a name that matches nothing."""
        fields = children_of(stored)
        twins = children_of(logged)
        if pa.types.is_struct(stored):
            key = b"delta.columnMapping." + (b"id" if self.by_id else b"physicalName")
            known = {twin.metadata[key]: twin for twin in twins}
            ids = (f.metadata[_FIELD_ID] if self.by_id else f.name.encode() for f in fields)
            twins = [known.get(key, pa.field(b"\0" + key, pa.struct([]))) for key in ids]
            fields = [field.with_name(twin.name) for field, twin in zip(fields, twins, strict=True)]
        pairs = zip(fields, twins, strict=False)
        return with_children(stored, [f.with_type(self._renamed(f.type, t.type)) for f, t in pairs])


def place_of(table: Any) -> Place:
    """Of a `DeltaTable`, with its credentials."""
    from deltalake.fs import DeltaStorageHandler

    store = PyFileSystem(DeltaStorageHandler(uri := table.table_uri, table._storage_options))
    return locate(uri) if uri.startswith("file:") else Place("", uri, store)


def open_delta(
    given: Any, place: Place, version: int | None, selection: Selection, budget: int | None
) -> tuple[ParquetInput, int]:
    """`given` is a `DeltaTable`, or the path as it was typed. The version read is returned too."""
    with _library(place, "read") as deltalake:
        if not isinstance(table := given, deltalake.DeltaTable):
            table = deltalake.DeltaTable(place.address, version, _options(given))
        elif version is not None:
            table = deltalake.DeltaTable(table.table_uri, version, table._storage_options)
        if re.search('[tT]ype":"variant"', logged := table.schema().to_json()):
            raise OSError("it uses variant, which is not read. Export it as Parquet.")
        schema = pa.schema(table.schema().to_arrow())
        actions = pa.table(table.get_add_actions())
        deleted = {}
        # Asked for its vectors, deltalake refuses some features that it could otherwise read.
        features = table.protocol().reader_features or []
        for batch in table.deletion_vectors() if "deletionVectors" in features else ():
            for uri, keeps in zip(*pa.record_batch(batch).columns, strict=True):
                path = unquote(uri.as_py()).removeprefix(unquote(table.table_uri)).lstrip("/")
                deleted[path] = np.flatnonzero(~keeps.values.to_numpy(zero_copy_only=False))
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    mapping = {"logged": pa.struct(schema), "by_id": mode == "id"}
    by = table.metadata().partition_columns
    files = []
    # The log's order changes with each checkpoint, and a seed's rows must not.
    paths = [unquote(path) for path in actions["path"].to_pylist()]
    written = zip(map(dirname, paths), actions["modification_time"].to_pylist(), paths, count())
    for _, _, path, row in sorted(written):
        keys = {name: actions["partition"][row][name] for name in by}
        found = locate(path) if "://" in path else place / path, keys, deleted.pop(path, ())
        if selection.admits(keys):
            files.append(DataFile(*found) if mode == "none" else _MappedFile(*found, **mapping))
    if deleted:
        raise ValueError(f"{place} deletes rows of {min(deleted)}, which is none of its files.")
    source = ParquetInput(files, selection, budget, noted(pa.schema(map(_bare, schema)), by=by))
    columns = json.loads(logged)["fields"]
    source.category_columns = [c["name"] for c in columns if is_nominal(c["metadata"])]
    return source, table.version()


class DeltaOutput:
    """The next version of a table. One that exists keeps its columns, types and partitions."""

    def __init__(self, given: Any, schema: pa.Schema, by: list[str]) -> None:
        self._place = locate(given)
        self._options = _options(given)
        self._table = None
        for name in notes(schema).get("annotations", {}).keys() & schema.names:
            raise refusal(name, "is of a type of Parquet's own, which Delta lacks", "Write Parquet")
        with _library(self._place, "write") as deltalake:
            self.schema = pa.schema(_held(deltalake, field) for field in with_instants(schema))
            self.by = by or [name for name in notes(schema).get("by", []) if name in schema.names]
            if table_kind(self._place) != DELTA:
                return
            self._table = deltalake.DeltaTable(self._place.address, None, self._options)
        own = self._table.schema()
        settings = self._table.metadata()
        if rule := re.search(_RULES, f"{own.to_json()} {settings.configuration}"):
            raise ValueError(f"{self._place} has {rule[0]}, which is not kept. Write a new table.")
        made = self.schema
        self.schema = pa.schema(map(_bare, pa.schema(own.to_arrow())))
        self.by = settings.partition_columns
        has, wants = ({f"{f.name}: {f.type}" for f in each} for each in (self.schema, made))
        if has != wants or by not in ([], self.by):
            raise ValueError(
                f"{self._place} keeps its columns and partitions, but it and the output differ in "
                f"{sorted(has ^ wants) or [self.by, by]}. Make them agree, or write a new table."
            )

    def commit(self, root: Path) -> None:
        """Add the parts in this folder. No reader sees them, or misses the old, until the end."""
        from deltalake.transaction import AddAction, create_table_with_add_actions

        added = []
        now = time.time_ns() // 10**6
        for name in files_in(locate(root)):
            part = root / name
            if n_rows := pq.read_metadata(part).num_rows:
                keys = hive.texts_in(name.split("/")[:-1])
                stats = json.dumps({"numRecords": n_rows})
                added.append(AddAction(name, part.stat().st_size, keys, now, True, stats))
                move(part, self._place / name)
        with _library(self._place, "write") as deltalake:
            if table := self._table:
                return table.create_write_transaction(added, "overwrite", table.schema(), self.by)
            create_table_with_add_actions(
                self._place.address,
                deltalake.Schema.from_arrow(self.schema),
                added,
                partition_by=self.by,
                storage_options=self._options,
            )


def _options(given: Any) -> dict[str, str]:
    """pyarrow takes an http endpoint at its word, and deltalake must be told to."""
    if (shown := redacted(str(given))) != str(given):
        raise ParameterError(f"Set the credentials of {shown} in the environment, not in its URI.")
    is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    return {"allow_http": "true"} if is_plain else {}


@contextmanager
def _library(place: Place, verb: str) -> Iterator[Any]:
    deltalake = require("deltalake", "delta", f"The Delta table {place}")
    try:
        yield deltalake
    except (deltalake.exceptions.DeltaError, OSError, pa.ArrowException) as error:
        failure = ValueError if verb == "read" else OSError
        raise failure(f"Cannot {verb} the Delta table {place}: {error}") from None


def _held(deltalake: Any, field: pa.Field) -> pa.Field:
    """In the nearest type of Delta's that holds its values."""

    def nearest(kind: pa.DataType) -> pa.DataType | None:
        is_time = pa.types.is_timestamp(kind)
        return pa.timestamp("us", kind.tz and "UTC") if is_time else _WIDER.get(kind)

    asked = pa.schema([field.with_type(retyped(plain_type(field.type), nearest))])
    try:
        return _bare(pa.schema(deltalake.Schema.from_arrow(asked).to_arrow()).field(0))
    except Exception:  # it raises no narrower class
        raise refusal(field.name, f"is {field.type}, which Delta lacks", "Write Parquet") from None


def _bare(field: pa.Field) -> pa.Field:
    """Without the ids and stored names, which mean nothing outside the table."""
    children = list(map(_bare, children_of(field.type)))
    return pa.field(field.name, with_children(field.type, children), field.nullable)
