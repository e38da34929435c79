"""Opening a table, wherever it is and whatever its format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow.fs import FileInfo

from .._engine.parameters import NONE, whole
from .._extras import require
from .._jobs.contract import Source
from .._jobs.scratch import SpillFiles
from ..exceptions import ParameterError
from . import delta, kinds, listing
from .csv import CsvInput, CsvOptions
from .parquet import ParquetInput, open_parquet
from .places import STANDARD_STREAM, Place, StrPath, locate
from .schemas import index_columns
from .selection import Selection, parse
from .streams import open_batches, open_stream


@dataclass(frozen=True)
class Origin:
    """What a job reads. See `resample_file`."""

    source: Any
    csv: CsvOptions | None = None
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    where: Sequence[str] = ()
    version: int | None = None


class Input:
    """An origin whose paths are known. Once it is open, so are its files and its version."""

    def __init__(
        self,
        origin: Origin,
        target: str,
        carry: Sequence[str],
        categorical: Sequence[str],
        used: Sequence[str] = (),
    ) -> None:
        (NONE | whole(0)).check("version", origin.version)
        where = [condition for text in origin.where for condition in parse(text)]
        self._selection = Selection(
            target, carry, categorical, origin.columns, origin.drop, where, used
        )
        self._origin, source = origin, origin.source
        given = list(source) if isinstance(source, list | tuple) else [source]
        given = given if all(isinstance(path, str | os.PathLike) for path in given) else []
        if STANDARD_STREAM in given and given[1:]:
            raise ParameterError("Standard input cannot be read together with other paths.")
        is_table = hasattr(source, "table_uri")  # a DeltaTable
        self.places = [delta.place_of(source)] if is_table else list(map(locate, given))
        self.shown = ", ".join(map(str, self.places)) or f"<{type(source).__name__}>"
        self.places = [] if self.shown == STANDARD_STREAM else self.places
        self.files: list[Place] = []
        self._version: dict[str, int | None] = {}

    @contextmanager
    def opened(
        self,
        scratch: StrPath | None = None,
        travels: bool = False,
        threads: int = 1,
        budget: int | None = None,
    ) -> Iterator[Source]:
        """If it `travels`, its splits can be read on any machine that sees the same paths."""
        with ExitStack() as stack:
            spill = stack.enter_context(closing(SpillFiles(scratch, is_named=travels)))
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
            if isinstance(source, ParquetInput) and not travels:
                source.rereads = not any(place.store for place in source.places)
                source.use_threads = threads >= pa.cpu_count() > 1  # its pool takes no limit
            source.index_columns = index_columns(source.schema)
            yield source

    def described(self) -> dict[str, Any]:
        origin = self._origin
        options = {name: getattr(origin, name) for name in ("columns", "drop", "where")}
        return {
            "input": {"path": self.shown, "files": len(self.files), **self._version},
            "options": {"csv": vars(origin.csv) if origin.csv else None, **options},
        }

    def _open(self, places: list[Place], spill: SpillFiles, budget: int | None) -> Source:
        origin, selection, files = self._origin, self._selection, []
        kind = listing.table_kind(places[0]) if len(places) == 1 else None
        if not (is_lake := kind in (listing.DELTA, listing.ICEBERG)):
            files = listing.files_of(places)
            self.files = [file.place for file in files]
            # Engines write an empty part for an empty partition.
            files = [file for file in files if file.status.size] or files[:1]
            kind = kinds.kind_of_all([file.place for file in files]) if files else "a stream"
        if kind != kinds.CSV and origin.csv not in (None, CsvOptions()):
            raise ParameterError(f"{self.shown} is {kind}, so the options for CSV do not apply.")
        if is_lake:
            asked = places[0], origin.version, selection, budget
            if kind == listing.DELTA:
                lake, self._version["version"] = delta.open_delta(origin.source, *asked)
            else:
                require("pyiceberg", "iceberg", f"The Iceberg table {self.shown}")
                from .iceberg import open_iceberg

                lake, self._version["version"] = open_iceberg(*asked)
            self.files = lake.places
            return lake
        if origin.version is not None:
            raise ParameterError(f"{self.shown} has no versions: it is no Delta or Iceberg table.")
        if not files:
            return open_stream(origin.source, selection, spill)
        for place, log, table in listing.tables_above(places):
            if kind != kinds.CSV or log == listing.UNFINISHED:
                raise listing.inside(place, log, table)
        source: Source
        if kind == kinds.CSV:
            source = CsvInput(files, origin.csv or CsvOptions(), selection, spill)
        elif kind == kinds.PARQUET:
            source = open_parquet(files, selection, budget)
            read = set(source.places)
            files = [file for file in files if file.place in read]
        else:
            source = open_batches(files, kind, selection, spill)
        source.require_unchanged = partial(_require_unchanged, files)
        return source


def _require_unchanged(files: Iterable[listing.Listed]) -> None:
    for place, then, _ in files:
        now = place.status() or FileInfo(place.path)
        # A store may list a time more finely than it states it for one object.
        tick = 10**9 if place.store else 1
        if now.size != then.size or abs((now.mtime_ns or 0) - (then.mtime_ns or 0)) >= tick:
            raise ValueError(f"{place} changed while it was being read. Run the job again.")
