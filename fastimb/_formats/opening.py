"""Opening a table, wherever it is and whatever its format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from .._engine.parameters import NONE, whole
from .._extras import require
from .._jobs.budget import LIBRARY_BYTES
from .._jobs.contract import Source, unchanging
from .._jobs.scratch import Folder, SpillFiles
from ..exceptions import ParameterError
from ..tables._roles import Keywords
from . import delta, hive, listing, parquet
from .csv import CsvInput, CsvOptions
from .listing import CSV, DELTA, ICEBERG, PARQUET
from .places import STANDARD_STREAM, Place, locate
from .schemas import index_columns
from .selection import Names, Selection, parse
from .streams import SpilledSource, of_files, of_stream, read

_MOST_SMALL_GROUPS = 200  # that are read again for each pass
_SPILLED_SHARE = 1 / 4  # of the free scratch space
_READ_BYTES = 1 << 21


@dataclass(frozen=True)
class Origin:
    """What a job reads. See `resample_file`."""

    source: Any
    csv: CsvOptions | None = None
    columns: Names = ()
    drop: Names = ()
    where: Sequence[str] = ()
    version: int | None = None


class Input:
    """An origin whose paths are known. Once it is open, so are its files and its version."""

    def __init__(self, origin: Origin, target: str, keywords: Keywords, others: Names = ()) -> None:
        """The columns that `keywords` name are always read, and so are `others`."""
        (NONE | whole(0)).check("version", origin.version)
        where = [condition for text in origin.where for condition in parse(text)]
        used = [*others, *keywords.used]
        self._selection = Selection(
            target, keywords.carry, keywords.categorical, origin.columns, origin.drop, where, used
        )
        self.origin = origin
        source = origin.source
        given = list(source) if isinstance(source, list | tuple) else [source]
        if not all(isinstance(path, str | os.PathLike) for path in given):
            given = []
        if STANDARD_STREAM in given and given[1:]:
            raise ParameterError("Standard input cannot be read together with other paths.")
        is_table = hasattr(source, "table_uri")  # a DeltaTable
        self.places = [delta.place_of(source)] if is_table else list(map(locate, given))
        self.shown = ", ".join(map(str, self.places)) or f"<{type(source).__name__}>"
        if self.shown == STANDARD_STREAM:
            self.places = []
        self.files: list[Place] = []
        self.version: int | None = None

    @contextmanager
    def opened(
        self, scratch: Folder = None, travels: bool = False, threads: int = 1, budget: Any = None
    ) -> Iterator[Source]:
        """If it `travels`, its splits can be read on any machine that sees the same paths."""
        with ExitStack() as stack:
            spill = stack.enter_context(SpillFiles(scratch, is_named=travels))
            places = self.places
            if self.shown == STANDARD_STREAM:
                folder = stack.enter_context(tempfile.TemporaryDirectory(None, "fastimb-", scratch))
                with open(path := os.path.join(folder, "input"), "wb") as copy:
                    shutil.copyfileobj(sys.stdin.buffer, copy)
                places = [Place(locate(path).path, "standard input")]
            source = self._open(places, spill, budget)
            if not source.n_rows:
                passing = " that pass the filter" * bool(self._selection.where)
                raise ValueError(f"{self.shown} has no rows{passing}.")
            if isinstance(source, parquet.ParquetInput) and not travels:
                source = _for_this_process(source, threads, budget, spill)
            source.index_columns = index_columns(source.schema)
            yield source

    def _open(self, places: list[Place], spill: SpillFiles, budget: int | None) -> Source:
        origin = self.origin
        selection = self._selection
        kind: Any = listing.table_kind(places[0]) if len(places) == 1 else None
        if not (is_lake := kind in (DELTA, ICEBERG)):
            files = listing.files_of(places)
            self.files = [file.place for file in files]
            # Engines write an empty part for an empty partition.
            files = [file for file in files if file.size] or files[:1]
            kind = listing.kind_of_all(files) if files else "a stream"
        if kind != CSV and origin.csv and origin.csv != CsvOptions():
            raise ParameterError(f"{self.shown} is {kind}, so the options for CSV do not apply.")
        if is_lake:
            asked = places[0], origin.version, selection, budget
            if kind == DELTA:
                lake, self.version = delta.open_delta(origin.source, *asked)
            else:
                require("pyiceberg", "iceberg", f"The Iceberg table {self.shown}")
                from .iceberg import open_iceberg

                lake, self.version = open_iceberg(*asked)
            self.files = [file.place for file in lake.files]
            return lake
        if origin.version is not None:
            raise ParameterError(f"{self.shown} has no versions: it is no Delta or Iceberg table.")
        listing.refuse_inside_tables(places)
        source: Source
        if kind == PARQUET:
            if any(file.folders for file in files):
                with parquet.opened(files[0], budget=budget) as first:
                    files, selection = hive.partitioned(files, first.schema_arrow, selection)
                del first  # and its footer, which may be large
            source = parquet.ParquetInput(files, selection, budget)
        elif kind == CSV:
            source = CsvInput(files, origin.csv or CsvOptions(), selection, spill)
        elif files:
            files, selection = hive.partitioned(files, next(read(files[0], kind)), selection)
            source = SpilledSource(of_files(files, kind), selection, spill)
        else:
            source = SpilledSource(of_stream(origin.source, selection), selection, spill)
        source.require_unchanged = partial(listing.require_unchanged, files)
        return source


def _for_this_process(
    source: parquet.ParquetInput, threads: int, budget: int | None, spill: SpillFiles
) -> Source:
    """Many small row groups are read only once, and kept in scratch space for a job's passes."""
    most = min(len(source.groups) * _READ_BYTES, _SPILLED_SHARE * spill.free_bytes())
    is_small = source.is_fragmented and source.n_rows * source.row_bytes < most
    can_read = not budget or LIBRARY_BYTES + source.reader_bytes < budget  # or it will be refused
    if is_small and can_read and len(source.groups) > _MOST_SMALL_GROUPS:
        with unchanging(source):
            contents = {source.files[0]: (source.schema, source.blocks(_READ_BYTES))}
            spilled = SpilledSource(contents, Selection(source.schema.names[0]), spill)
        spilled.schema = source.schema
        spilled.category_columns = source.category_columns
        return spilled
    source.rereads = not source.files[0].place.store
    source.use_threads = threads >= pa.cpu_count() > 1  # its pool takes no limit
    return source
