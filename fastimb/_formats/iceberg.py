"""Iceberg tables. pyiceberg lists the files and maps their columns; its scan holds whole files."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.exceptions import ValidationError
from pyiceberg.io import pyarrow as arrow
from pyiceberg.schema import Schema, visit_with_partner
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan
from pyiceberg.table.name_mapping import NameMapping

from .listing import ICEBERG_METADATA, DataFile, iceberg_versions
from .parquet import ParquetInput
from .places import DISK, Place, locate, trying
from .selection import Selection


class _NullKeepingVisitor(arrow.ArrowProjectionVisitor):
    """pyiceberg turns a null list or map of structs into an empty one."""

    def list(self, kind: Any, cells: Any, *children: Any) -> Any:
        return cells and pc.if_else(cells.is_valid(), super().list(kind, cells, *children), None)

    def map(self, kind: Any, cells: Any, *children: Any) -> Any:
        return cells and pc.if_else(cells.is_valid(), super().map(kind, cells, *children), None)


@dataclass(eq=False, kw_only=True)
class _IcebergFile(DataFile):
    schema: Schema
    mapping: NameMapping | None  # for files that were added as they were, and have no field ids

    def fields(self, stored: pa.Schema) -> dict[str | None, pa.Field]:
        names = (self.schema.find_column_name(f.field_id) for f in self._numbered(stored).fields)
        return dict(zip(names, stored, strict=True))

    def renamed(self, batch: pa.RecordBatch, wanted: Collection[str]) -> pa.RecordBatch:
        stored = self._numbered(batch.schema)
        names = set(wanted) - self.keys.keys()
        asked = Schema(*(field for field in self.schema.fields if field.name in names))
        projection = _NullKeepingVisitor(stored, allow_timestamp_tz_mismatch=True)
        rows = visit_with_partner(asked, batch, projection, arrow.ArrowAccessor(stored))
        return pa.RecordBatch.from_struct_array(rows) if names else batch.select([])

    def _numbered(self, stored: pa.Schema) -> Schema:
        return arrow.pyarrow_to_schema(stored, self.mapping, format_version=3)


def open_iceberg(
    given: Place, snapshot: int | None, selection: Selection, budget: int | None
) -> tuple[ParquetInput, int | None]:
    """The table in a folder, or the one that a metadata file describes; and its snapshot's id."""

    def place_of(location: str) -> Place:
        if location.startswith("file:") or "://" not in location or given.store is None:
            return locate(re.sub("^file:(//)?", "", location))
        return Place(io.parse_location(location)[2], location, given.store)

    io: Any = arrow.PyArrowFileIO()  # with the job's own credentials
    io.fs_by_scheme = lambda scheme, host: place_of(f"{scheme}://{host}/").store or DISK
    with trying(
        f"read the Iceberg table {given}", ValueError, ValidationError, NotImplementedError
    ):
        table = _current(given, io)
        if snapshot is not None and table.snapshot_by_id(snapshot) is None:
            raise ValueError(f"it has no snapshot {snapshot}.")
        scan = DataScan(table, io, snapshot_id=snapshot)
        logged = scan.projection()
        mapping = table.name_mapping()
        schema = arrow.schema_to_pyarrow(logged, include_field_ids=False)
        files: list[DataFile] = []
        for task in sorted(scan.plan_files(), key=lambda task: task.file.file_path):
            for file in (task.file, *task.delete_files):
                if file.file_format.name != "PARQUET":
                    raise ValueError(f"it has {file.file_format.name} files, which are not read.")
            keys = {}
            location = task.file.file_path
            for at, field in enumerate(table.specs()[task.file.spec_id].fields):
                name = logged.find_column_name(field.source_id)
                if name is not None and str(field.transform) == "identity" and name in schema.names:
                    value = task.file.partition[at]
                    keys[name] = pa.scalar(getattr(value, "bytes", value), schema.field(name).type)
            if selection.admits(keys):
                deletes = [_positions(place_of(f.file_path), location) for f in task.delete_files]
                deleted = np.unique(np.concatenate(deletes)) if deletes else ()
                place = place_of(location)
                files.append(_IcebergFile(place, keys, deleted, schema=logged, mapping=mapping))
    return ParquetInput(files, selection, budget, schema), snapshot or table.current_snapshot_id


def _current(table: Place, io: Any) -> Any:
    """A table's metadata. Only a catalog knows for certain which file it is in."""

    def described(file: Place) -> Any:
        return FromInputFile.table_metadata(io.new_input(file.address))

    if table.name.endswith(ICEBERG_METADATA):
        return described(table)
    folder = table / "metadata"
    by_version: dict[int, list[str]] = {}
    for name in iceberg_versions(table):
        number = re.match("v?([0-9]+)[-.]", name)
        by_version.setdefault(int(number[1]) if number else -1, []).append(name)
    newest, *rivals = by_version[max(by_version)]
    found = described(folder / newest)
    # A table that was dropped and made again counts its versions anew.
    doubtful = (names for n, names in by_version.items() if names[1:] or n == min(by_version))
    for name in chain(*doubtful):
        if name in rivals or described(folder / name).table_uuid != found.table_uuid:
            raise ValueError(
                f"{newest} and {name} claim one version, or are of two tables. Name the metadata "
                "file that the catalog points to, instead of the folder."
            )
    return found


def _positions(deletes: Place, location: str) -> pa.ChunkedArray:
    with deletes.open() as file:
        return pq.read_table(file, columns=["pos"], filters=[("file_path", "=", location)])[0]
