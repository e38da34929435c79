"""The sinks of a job on files: one file, a folder of parts, a Delta table, or standard output."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from .._jobs.budget import format_size
from .._jobs.output import Output
from ..exceptions import ParameterError
from . import atomic, hive
from .atomic import PART_BYTES
from .delta import DeltaOutput
from .listing import DELTA, table_kind
from .metadata import notes, refreshed
from .parts import write_parts
from .places import STANDARD_STREAM, Place, StrPath, locate
from .selection import check_names
from .union import conformed
from .writers import Format

_LARGEST_S3_OBJECT = 10_000 * 10 * 2**20  # S3's most pieces, of the one size that pyarrow sends


@dataclass(frozen=True, kw_only=True)
class Destination:
    """Where a job writes. See `resample_file`."""

    path: StrPath
    format: str | None = None
    compression: str | None = None
    partition_by: Sequence[str] = ()
    escape_formulas: bool = False
    overwrite: bool = False


class FileSink:
    """With no `place`, it writes to standard output."""

    def __init__(
        self, form: Format, scratch: StrPath | None, to: Destination, place: Place | None
    ) -> None:
        self._form, self._scratch, self._to, self.place = form, scratch, to, place

    def check_paths(self, inputs: Iterable[Place]) -> None:
        """Refuse now a place that could not be written at the end."""
        if self.place:
            atomic.check_destination(self.place, self._to.overwrite, inputs)

    def check(self, schema: pa.Schema) -> None:
        self._form.check(schema)

    def check_size(self, measure: Callable[[], int]) -> None:
        """Given how to find the output's size, unpacked."""
        is_capped = self.place and self.place.address.startswith("s3:")
        if is_capped and (n_bytes := measure()) > _LARGEST_S3_OBJECT:
            raise OSError(
                f"The output may take {format_size(n_bytes)}, and one S3 object can have only "
                f"{format_size(_LARGEST_S3_OBJECT)}. For a folder of parts, end its name with /."
            )

    def write(self, output: Output) -> None:
        writer = self._form.writer(refreshed(output.schema), output.at_once)
        with output.fetched(writer.encode, self._scratch) as pieces:
            if self.place is None:
                writer.write(sys.stdout.buffer, pieces)
                sys.stdout.buffer.flush()
            else:
                with atomic.whole_file(self.place, self._to.overwrite, self._scratch) as file:
                    writer.write(file, pieces)


class FolderSink(FileSink):
    place: Place

    def check_paths(self, inputs: Iterable[Place]) -> None:
        atomic.check_folder(self.place, self._to.overwrite, inputs)

    def check(self, schema: pa.Schema) -> None:
        _check_keys(schema, self._to.partition_by)
        super().check(schema)

    def check_size(self, measure: Callable[[], int]) -> None:
        """Parts are small."""

    def write(self, output: Output) -> None:
        with atomic.whole_folder(self.place, self._to.overwrite, self._scratch) as root:
            self._write_parts(output, output.schema, self._to.partition_by, root)

    def _write_parts(
        self, output: Output, schema: pa.Schema, by: Sequence[str], root: Path
    ) -> None:
        stored = refreshed(schema, by)
        writer = self._form.writer(stored, output.at_once)

        def encode(block: pa.Table) -> tuple[str, int, Any]:
            if not block.schema.equals(schema):
                columns = dict(zip(block.column_names, block.columns, strict=True))
                block = conformed(columns, len(block), schema, {}, self.place)
            folder = "/".join(hive.folder_name(key, block[key][0].as_py()) for key in by)
            return folder, block.nbytes, writer.encode(block.drop_columns(by))

        name, made = atomic.part_names(self._form.suffix), {PurePath()}
        with output.fetched(encode, self._scratch, by) as pieces:
            parts = groupby(_numbered(pieces), itemgetter(0)) if output.n_rows else [(("", 0), [])]
            for (folder, number), run in parts:
                levels = {PurePath(folder), *PurePath(folder).parents} - made
                if twins := [level for level in levels if (root / level).exists()]:
                    raise ValueError(
                        f"This disk takes the folder {min(twins)} for another whose name differs "
                        "only in case or accents. Spell those values alike, or use another disk."
                    )
                made |= levels
                (root / folder).mkdir(parents=True, exist_ok=True)
                with open(root / folder / name(number), "xb") as file, atomic.synced(file):
                    writer.write(file, map(itemgetter(1), run))


class ClusterFolderSink(FolderSink):
    def write(self, output: Output) -> None:
        """Only the client can put rows in another order."""
        is_reordered = output.shuffle_seed is not None or self._to.partition_by
        if self._form.name == "parquet" and output.n_rows and not is_reordered:
            write_parts(output, self.place, self._form, self._to.overwrite)
        else:
            super().write(output)


class DeltaSink(FolderSink):
    def check_paths(self, inputs: Iterable[Place]) -> None:
        """The parts of a job that was killed before its commit do no harm."""
        atomic.check_place(self.place, inputs)
        if table_kind(self.place) == DELTA:
            if not self._to.overwrite:
                raise atomic.exists(self.place)
        elif not all(map(atomic.PART.fullmatch, atomic.files_in(self.place))):
            raise FileExistsError(f"{self.place} is no Delta table. Name a new or empty folder.")

    def check(self, schema: pa.Schema) -> None:
        for name in notes(schema).get("annotations", {}).keys() & schema.names:
            raise ValueError(
                f"Column {name!r} is of a type of Parquet's own, which a Delta table cannot hold. "
                f"Write Parquet, or pass drop=[{name!r}]."
            )
        self.check_paths([])
        self._table = DeltaOutput(self._to.path, schema, list(self._to.partition_by))
        _check_keys(self._table.schema, self._table.by)

    def write(self, output: Output) -> None:
        with atomic.draft(self.place.resolved(), self._scratch) as root:
            self._write_parts(output, self._table.schema, self._table.by, root)
            self._table.commit(root)


def sink_for(to: Destination, scratch: StrPath | None, on_cluster: bool = False) -> FileSink:
    options = to.compression, to.escape_formulas
    if to.path == STANDARD_STREAM:
        if to.partition_by:
            raise ParameterError("Standard output has no folders, so it cannot be partitioned.")
        return FileSink(Format.asked(to.format or "csv", *options), scratch, to, None)
    place = locate(to.path)
    if to.format == "delta" or (to.format is None and table_kind(place) == DELTA):
        return DeltaSink(Format.asked("parquet", *options), scratch, to, place)
    if to.partition_by or place.shown.endswith(("/", os.sep)) or "." not in place.name:
        form = Format.asked(to.format or Format.named_by(place.name) or "parquet", *options)
        return (ClusterFolderSink if on_cluster else FolderSink)(form, scratch, to, place)
    return FileSink(Format.of_file(place.name, to.format, *options), scratch, to, place)


def _check_keys(schema: pa.Schema, by: Sequence[str]) -> None:
    check_names(schema.names, by)
    if len(set(by)) < len(by) or len(by) == len(schema):
        raise ParameterError("Partition by each column once at most, and not by all of them.")
    for name in by:
        hive.require_key(schema.field(name))


def _numbered(pieces: Iterable[tuple[str, int, Any]]) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each piece after its part's folder and number."""
    current, number, held = None, -1, 0
    for folder, n_bytes, piece in pieces:
        if folder != current or held >= PART_BYTES:
            current, number, held = folder, number + 1, 0
        held += n_bytes
        yield (folder, number), piece
