"""The sinks of a job on files: one file, a folder of parts, a Delta table, or standard output."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from .._jobs.budget import format_size
from .._jobs.output import Output
from ..exceptions import ParameterError
from . import atomic, hive, parts
from .delta import DeltaOutput
from .listing import DELTA, table_kind
from .places import STANDARD_STREAM, Place, StrPath, locate
from .schemas import refreshed
from .writers import format_of

_LARGEST_S3_OBJECT = 10_000 * 10 * 2**20  # S3's most pieces, of the one size that pyarrow sends


@dataclass(frozen=True)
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

    def __init__(self, to: Destination, scratch: StrPath | None, on_cluster: bool) -> None:
        self._to, self._scratch, self._on_cluster = to, scratch, on_cluster
        self.place = place = None if to.path == STANDARD_STREAM else locate(to.path)
        name, asked, options = "", to.format, (to.compression, to.escape_formulas)
        if place is None:
            if to.partition_by:
                raise ParameterError("Standard output has no folders, so it cannot be partitioned.")
            self._kind, asked = "stream", asked or "csv"
        elif asked == "delta" or (asked is None and table_kind(place) == DELTA):
            self._kind, asked = "delta", "parquet"
        else:
            is_folder = to.partition_by or place.shown.endswith(("/", os.sep))
            self._kind = "folder" if is_folder or "." not in place.name else "file"
            name = place.name
        self._form = format_of(name, self._kind == "file", asked, *options)

    def check_paths(self, inputs: Iterable[Place]) -> None:
        """Refuse now a place that could not be written at the end."""
        checks = {"file": atomic.check_file, "folder": atomic.check_folder, "delta": _check_table}
        if self.place:
            checks[self._kind](self.place, self._to.overwrite, inputs)

    def check(self, schema: pa.Schema) -> None:
        hive.check_keys(schema, self._to.partition_by)
        self._form.check(schema)
        if self._kind == "delta":
            self._table = DeltaOutput(self._to.path, schema, list(self._to.partition_by))
            hive.check_keys(self._table.schema, self._table.by)

    def check_size(self, measure: Callable[[], int]) -> None:
        """Given how to find the output's size, unpacked."""
        is_capped = self.place and self._kind == "file" and self.place.address.startswith("s3:")
        if is_capped and (n_bytes := measure()) > _LARGEST_S3_OBJECT:
            raise OSError(
                f"The output may take {format_size(n_bytes)}, and one S3 object can have only "
                f"{format_size(_LARGEST_S3_OBJECT)}. For a folder of parts, end its name with /."
            )

    def write(self, output: Output) -> None:
        place, form, scratch, to = self.place, self._form, self._scratch, self._to
        if place and self._kind == "delta":
            with atomic.draft(place, scratch) as new:
                parts.write(output, self._table.schema, self._table.by, form, new, scratch)
                self._table.commit(new)
        elif place and self._kind == "folder":
            # Only the client can put rows in another order.
            is_ordered = output.n_rows and not output.job.shuffle and not to.partition_by
            is_shared = bool(self._on_cluster and form.name == "parquet" and is_ordered)
            with atomic.whole_folder(place, to.overwrite, scratch, is_shared) as root:
                if is_shared:
                    parts.write_on_workers(output, form, root)
                else:
                    parts.write(output, output.schema, to.partition_by, form, root.path, scratch)
        else:
            encode, write = form.writer(refreshed(output.schema), output.sizes.at_once())
            with output.fetched(encode, scratch) as pieces:
                if place is None:
                    write(sys.stdout.buffer, pieces)
                    sys.stdout.buffer.flush()
                    return
                with atomic.whole_file(place, to.overwrite, scratch) as file:
                    write(file, pieces)


def _check_table(place: Place, overwrite: bool, inputs: Iterable[Place]) -> None:
    """The parts of a job that was killed before its commit do no harm."""
    exists = table_kind(place) == DELTA
    atomic.check_place(place, inputs, exists and not overwrite)
    if not exists and not all(map(atomic.PART.fullmatch, atomic.files_in(place))):
        raise FileExistsError(f"{place} is no Delta table. Name a new or empty folder.")
