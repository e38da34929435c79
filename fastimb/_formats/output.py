"""The sinks of a job on files: one file, a folder of parts, a Delta table, or standard output."""

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._jobs.budget import format_size
from .._jobs.digest import Digest
from .._jobs.first_pass import FirstPass
from .._jobs.output import Output
from .._jobs.plain import cast_table, plain_table
from ..exceptions import ParameterError
from . import atomic, hive
from .delta import DeltaOutput
from .listing import DELTA, DataFile, table_kind
from .parquet import ParquetInput
from .parquet_writer import ParquetWriter, row_groups
from .places import STANDARD_STREAM, Place, StrPath, locate
from .schemas import conformed, refreshed
from .selection import Selection
from .writers import Format

PART_BYTES = 256 * 10**6  # unpacked
_NAME = "part-{:05}-{}{}"  # parts of different runs never share a name, so an upload replaces none
_DIGESTED_BYTES = 1 << 26  # of whole rows, of which a step reads only some columns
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
            self._kind, name = (
                "folder" if is_folder or "." not in place.name else "file",
                place.name,
            )
        self._form = Format(name, self._kind == "file", asked, *options)

    def check_paths(self, inputs: Iterable[Place]) -> None:
        """Refuse now a place that could not be written at the end."""
        checks = {"file": atomic.check_file, "folder": atomic.check_folder, "delta": _check_table}
        if self.place:
            checks[self._kind](self.place, self._to.overwrite, inputs)

    def check(self, table: FirstPass) -> None:
        """Refuse now an output that could not be written, and see if row groups can be copied."""
        self._form.check(schema := table.schema)
        self._schema, self._by = schema, list(self._to.partition_by)
        if self._kind == "delta":
            self._table = DeltaOutput(self._to.path, schema, self._by)
            self._schema, self._by = self._table.schema, self._table.by
        if self._by:
            hive.check_keys(self._schema, self._by)
        source, book = table.source, table.codebook
        is_changed = (
            self._by or table.job.shuffle or table.job.only_new or book.chosen != book.found
        )
        if isinstance(source, ParquetInput) and self._form.name == "parquet" and not is_changed:
            writer, self._copied = ParquetWriter(self._schema, self._form.codec), row_groups(source)
            table.splices = source.is_verbatim and source.rereads and writer.can_splice(source)

    def check_size(self, measure: Callable[[], int]) -> None:
        """Given how to find the output's size, unpacked."""
        is_capped = self.place and self._kind == "file" and self.place.address.startswith("s3:")
        if is_capped and (n_bytes := measure()) > _LARGEST_S3_OBJECT:
            raise OSError(
                f"The output may take {format_size(n_bytes)}, and one S3 object can have only "
                f"{format_size(_LARGEST_S3_OBJECT)}. For a folder of parts, end its name with /."
            )

    def write(self, output: Output) -> None:
        place, form, scratch, overwrite = self.place, self._form, self._scratch, self._to.overwrite
        if place and self._kind == "delta":
            with atomic.draft(place, scratch) as new:
                self._write_parts(output, new)
                self._table.commit(new)
        elif place and self._kind == "folder":
            # Only the client can put rows in another order.
            is_ordered = output.n_rows and not output.job.shuffle and not self._by
            is_shared = bool(self._on_cluster and form.name == "parquet" and is_ordered)
            with atomic.whole_folder(place, overwrite, scratch, is_shared) as root:
                if is_shared:
                    _write_on_workers(output, form, root)
                else:
                    self._write_parts(output, Path(root.path))
        else:
            opening = (
                atomic.whole_file(place, overwrite, scratch)
                if place
                else nullcontext(sys.stdout.buffer)  # which a notebook lacks
            )
            write, fetching = self._encoded(output)
            with fetching as pieces, opening as file:
                write(file, map(itemgetter(2), pieces))
                file.flush()

    def _encoded(self, output: Output) -> tuple[Callable[..., None], Any]:
        """How to write a file, and the output's pieces, each after its folder and its bytes."""
        schema, by = self._schema, self._by
        encode, write = self._form.writer(refreshed(schema, by))

        def encoded(block: pa.Table) -> tuple[str, int, Any]:
            block = conformed(block, schema, DataFile(locate("the output")))
            folder = "/".join(hive.folder_name(key, block[key][0].as_py()) for key in by)
            return folder, block.nbytes, encode(block.drop_columns(by))

        spliced = self._copied if output.splices else ()
        return write, output.fetched(encoded, self._scratch, by, spliced)

    def _write_parts(self, output: Output, root: Path) -> None:
        """pyarrow's `write_dataset` takes no writer of ours, and escapes letters outside ASCII."""
        (write, fetching), run, made = self._encoded(output), secrets.token_hex(4), {Path()}
        with fetching as pieces:
            parts = groupby(_numbered(pieces), itemgetter(0)) if output.n_rows else [(("", 0), [])]
            for (folder, number), some in parts:
                levels = {Path(folder), *Path(folder).parents} - made
                if twins := [level for level in levels if (root / level).exists()]:
                    raise ValueError(
                        f"This disk takes the folder {min(twins)} for another whose name differs "
                        "only in case or accents. Spell those values alike, or use another disk."
                    )
                made |= levels
                Path(root, folder).mkdir(parents=True, exist_ok=True)
                name = _NAME.format(number, run, self._form.suffix)
                with atomic.synced(Path(root, folder, name)) as file:
                    write(file, map(itemgetter(1), some))


def _check_table(place: Place, overwrite: bool, inputs: Iterable[Place]) -> None:
    """The parts of a job that was killed before its commit do no harm."""
    exists = table_kind(place) == DELTA
    atomic.check_place(place, inputs, exists and not overwrite)
    if not exists and not all(map(atomic.PART.fullmatch, atomic.files_in(place))):
        raise FileExistsError(f"{place} is no Delta table. Name a new or empty folder.")


def _numbered(pieces: Iterable[tuple[str, int, Any]]) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each piece after its part's folder and number."""
    current, number, held = None, -1, 0
    for folder, n_bytes, piece in pieces:
        if folder != current or held >= PART_BYTES:
            current, number, held = folder, number + 1, 0
        held += n_bytes
        yield (folder, number), piece


def _write_on_workers(output: Output, form: Format, root: Place) -> None:
    """No row passes the client. The digest runs down whole columns, so steps read those back."""
    runner, made = output.runner, [block for n_rows, block in output.blocks() if n_rows]
    step, run = max(1, PART_BYTES // (2 * output.sizes.stored_bytes)), secrets.token_hex(4)
    schema, parts, steps, done = runner.share(refreshed(output.schema)), list[Place](), [], 0
    for start in range(0, len(made), step):
        parts.append(root / _NAME.format(len(parts), run, form.suffix))
        steps.append(runner.call(_write_part, parts[-1], form, schema, *made[start : start + step]))
    for n_rows in runner.fetch(steps):
        output.job.progress.reach(done := done + n_rows, output.n_rows)
    plain = list(plain_table(output.schema.empty_table()).schema)
    step = -(-len(plain) // runner.slots)
    shares = (pa.schema(plain[at : at + step]) for at in range(0, len(plain), step))
    hashes = runner.fetch(runner.call(_hashes, parts, share) for share in shares)
    output.hashes = b"".join(hashes)
    output.job.check_notices()


def _write_part(part: Place, form: Format, schema: pa.Schema, *blocks: pa.Table) -> int:
    if part.store is None and part.parent.status() is None:
        raise FileNotFoundError(f"A worker cannot see {part.parent}. Name a folder that all share.")
    encode, write = form.writer(schema)
    with atomic.whole_file(part, overwrite=True) as file:  # a step may be run again
        write(file, map(encode, blocks))
    return sum(map(len, blocks))


def _hashes(parts: Sequence[Place], schema: pa.Schema) -> bytes:
    selection, digest = Selection(schema.names[0], columns=schema.names), Digest(schema)
    for block in ParquetInput(list(map(DataFile, parts)), selection, None).blocks(_DIGESTED_BYTES):
        digest.update(cast_table(plain_table(block), schema))
    return digest.hashes()
