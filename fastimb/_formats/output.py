"""The sinks of a job on files: one file, a folder of parts, a Delta table, or standard output."""

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._engine.threads import spans
from .._jobs.budget import format_size
from .._jobs.digest import Digest
from .._jobs.estimate import Estimate
from .._jobs.output import Output
from .._jobs.plain import cast_table, plain_table
from .._jobs.scratch import Folder
from ..exceptions import ParameterError
from . import atomic, hive
from .delta import DeltaOutput
from .listing import DELTA, DataFile, table_kind
from .parquet import ParquetInput
from .parquet_writer import ParquetWriter, row_groups
from .places import STANDARD_STREAM, Place, StrPath, locate
from .schemas import conformed, refreshed
from .selection import Names, Selection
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
    partition_by: Names = ()
    escape_formulas: bool = False
    overwrite: bool = False


class FileSink:
    def __init__(self, to: Destination, scratch: Folder, on_cluster: bool) -> None:
        self._to = to
        self._scratch = scratch
        self._on_cluster = on_cluster
        self.place = place = locate(to.path)
        asked = to.format
        if to.path == STANDARD_STREAM:
            if to.partition_by:
                raise ParameterError("Standard output has no folders, so it cannot be partitioned.")
            self._kind = "stream"
            asked = asked or "csv"
        elif asked == "delta" or (asked is None and table_kind(place) == DELTA):
            self._kind = "delta"
            asked = "parquet"
        elif to.partition_by or place.shown.endswith(("/", os.sep)) or "." not in place.name:
            self._kind = "folder"
        else:
            self._kind = "file"
        is_file = self._kind == "file"
        self._form = Format(place.name, is_file, asked, to.compression, to.escape_formulas)

    def check_paths(self, inputs: Iterable[Place]) -> None:
        """Refuse now a place that could not be written at the end."""
        checks = {"file": atomic.check_file, "folder": atomic.check_folder, "delta": _check_table}
        if check := checks.get(self._kind):
            check(self.place, self._to.overwrite, inputs)

    def check(self, estimate: Estimate) -> None:
        """Refuse now an output that could not be written, and see if row groups can be copied."""
        table = estimate.table
        self._schema = table.schema
        self._by = list(self._to.partition_by)
        self._form.check(self._schema)
        if self._kind == "delta":
            self._table = DeltaOutput(self._to.path, self._schema, self._by)
            self._schema = self._table.schema
            self._by = self._table.by
        if self._by:
            hive.check_keys(self._schema, self._by)
        source = table.source
        job = table.job
        book = table.codebook
        is_changed = self._by or job.shuffle or job.only_new or book.chosen != book.found
        if isinstance(source, ParquetInput) and self._form.name == "parquet" and not is_changed:
            writer = ParquetWriter(self._schema, self._form.codec)
            self._copied = row_groups(source)
            table.splices = source.is_verbatim and source.rereads and writer.can_splice(source)
        is_capped = self._kind == "file" and self.place.address.startswith("s3:")
        written = estimate.counts - table.classes.counts * job.only_new
        if is_capped and (n_bytes := table.bytes_of(written)) > _LARGEST_S3_OBJECT:
            raise OSError(
                f"The output may take {format_size(n_bytes)}, and one S3 object can have only "
                f"{format_size(_LARGEST_S3_OBJECT)}. For a folder of parts, end its name with /."
            )

    def write(self, output: Output) -> None:
        if self._kind == "delta":
            with atomic.draft(self.place, self._scratch) as new:
                self._write_parts(output, new)
                self._table.commit(new)
        elif self._kind == "folder":
            # Only the client can put rows in another order.
            is_ordered = output.n_rows and not output.job.shuffle and not self._by
            is_shared = bool(self._on_cluster and self._form.name == "parquet" and is_ordered)
            with atomic.whole_folder(
                self.place, self._to.overwrite, self._scratch, is_shared
            ) as root:
                if is_shared:
                    _write_on_workers(output, self._form, root)
                else:
                    self._write_parts(output, Path(root.path))
        else:
            opening = (
                atomic.whole_file(self.place, self._to.overwrite, self._scratch)
                if self._kind == "file"
                else nullcontext(sys.stdout.buffer)  # which a notebook lacks
            )
            write, fetching = self._encoded(output)
            with fetching as pieces, opening as file:
                write(file, map(itemgetter(2), pieces))
                file.flush()

    def _encoded(self, output: Output) -> tuple[Callable[..., None], Any]:
        """How to write a file, and the output's pieces, each after its folder and its bytes."""
        by = self._by
        encode, write = self._form.writer(refreshed(self._schema, by))

        def encoded(block: pa.Table) -> tuple[str, int, Any]:
            block = conformed(block, self._schema, DataFile(locate("the output")))
            folder = "/".join(hive.folder_name(key, block[key][0].as_py()) for key in by)
            return folder, block.nbytes, encode(block.drop_columns(by))

        spliced = self._copied if output.splices else ()
        return write, output.fetched(encoded, self._scratch, by, spliced)

    def _write_parts(self, output: Output, root: Path) -> None:
        """pyarrow's `write_dataset` takes no writer of ours, and escapes letters outside ASCII."""
        write, fetching = self._encoded(output)
        run = secrets.token_hex(4)
        made = {Path()}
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
    current = None
    number = -1
    held = 0
    for folder, n_bytes, piece in pieces:
        if folder != current or held >= PART_BYTES:
            current = folder
            number += 1
            held = 0
        held += n_bytes
        yield (folder, number), piece


def _write_on_workers(output: Output, form: Format, root: Place) -> None:
    """No row passes the client. The digest runs down whole columns, so steps read those back."""
    runner = output.runner
    made = [block for n_rows, block in output.blocks() if n_rows]
    per_part = max(1, PART_BYTES // (2 * output.sizes.stored_bytes))
    run = secrets.token_hex(4)
    schema = runner.share(refreshed(output.schema))
    parts = []
    steps = []
    for number, cut in enumerate(spans(len(made), per_part)):
        parts.append(part := root / _NAME.format(number, run, form.suffix))
        steps.append(runner.call(_write_part, part, form, schema, *made[cut]))
    for n_written in accumulate(runner.fetch(steps)):
        output.job.progress.reach(n_written, output.n_rows)
    plain = list(plain_table(output.schema.empty_table()).schema)
    shares = spans(len(plain), -(-len(plain) // runner.slots))
    hashes = runner.fetch(runner.call(_hashes, parts, pa.schema(plain[cut])) for cut in shares)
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
    selection = Selection(schema.names[0], columns=schema.names)
    digest = Digest(schema)
    for block in ParquetInput(list(map(DataFile, parts)), selection, None).blocks(_DIGESTED_BYTES):
        digest.update(cast_table(plain_table(block), schema))
    return digest.hashes()
