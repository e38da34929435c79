"""Opening a table, wherever it is and whatever its format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from .._engine.parameters import NONE, whole
from .._extras import require
from .._jobs.contract import Source, unchanging
from .._jobs.spool import Spool
from ..exceptions import ParameterError
from . import delta, kinds, listing, metadata
from .csv import CsvInput, CsvOptions
from .parquet import ParquetInput, open_parquet
from .places import STANDARD_STREAM, Place, StrPath, locate
from .selection import Filtered, Selection, parse
from .streams import Spooled, open_batches, open_stream

_STAGED_BLOCK_BYTES = 1 << 24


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
        self._given = list(source) if isinstance(source, list | tuple) else [source]
        if not all(isinstance(path, str | os.PathLike) for path in self._given):
            self._given = []
        self._is_piped = STANDARD_STREAM in self._given
        if self._is_piped and len(self._given) > 1:
            raise ParameterError("Standard input cannot be read together with other paths.")
        self.places = [] if self._is_piped else list(map(locate, self._given))
        if hasattr(source, "table_uri"):  # a DeltaTable
            self._given, self.places = [source], [delta.place_of(source)]
        self.shown = ", ".join(map(str, self.places)) or f"<{type(source).__name__}>"
        self.shown = STANDARD_STREAM if self._is_piped else self.shown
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
            spool = stack.enter_context(closing(Spool(scratch, is_named=travels)))
            if not self._given:
                self._require_no_csv_options("not a file")
                source: Source = open_stream(self._origin.source, self._selection, spool)
            else:
                places = [_piped(stack, scratch)] if self._is_piped else self.places
                source = self._open_lake(places, budget) or self._open_files(places, spool, budget)
            if self._origin.version is not None and not self._version:
                raise ParameterError(
                    f"{self.shown} is no Delta or Iceberg table, so it has no version."
                )
            if isinstance(source, ParquetInput) and not travels:
                source.rereads = not any(place.store for place in source.places)
                source.use_threads = threads >= pa.cpu_count() > 1  # its pool takes no limit
            if self._selection.where:
                source = Filtered(source, self._selection)
            if not source.n_rows:
                passing = " that pass the filter" * bool(self._selection.where)
                raise ValueError(f"{self.shown} has no rows{passing}.")
            if travels and not source.travels:
                with unchanging(source):
                    source = Spooled(source.schema, source.blocks(_STAGED_BLOCK_BYTES), spool)
            source.index_columns = metadata.index_columns(source.schema)
            yield source

    def described(self) -> dict[str, Any]:
        origin = self._origin
        options = {name: getattr(origin, name) for name in ("columns", "drop", "where")}
        return {
            "input": {"path": self.shown, "files": len(self.files), **self._version},
            "options": {"csv": vars(origin.csv) if origin.csv else None, **options},
        }

    def _open_lake(self, places: list[Place], budget: int | None) -> Source | None:
        place, *others = places
        is_iceberg = listing.is_iceberg_metadata(place.name)
        kind = listing.ICEBERG if is_iceberg else listing.table_kind(place)
        if others or kind not in (listing.DELTA, listing.ICEBERG):
            return None
        self._require_no_csv_options(f"a {kind} table")
        asked = place, self._origin.version, self._selection, budget
        if kind == listing.DELTA:
            source, self._version["version"] = delta.open_delta(self._given[0], *asked)
        else:
            require("pyiceberg", "iceberg", f"The Iceberg table {place}")
            from .iceberg import open_iceberg

            source, self._version["version"] = open_iceberg(*asked)
        self.files = source.places
        return source

    def _open_files(self, places: list[Place], spool: Spool, budget: int | None) -> Source:
        files = listing.files_of(places)
        self.files = [file.place for file in files]
        # Engines write an empty part for an empty partition.
        files = [file for file in files if file.status.size] or files[:1]
        found = {kinds.kind_of(file.place): file.place for file in files}
        kind, *others = found
        if others:
            raise ValueError(
                f"{found[kind]} is {kind}, but {found[others[0]]} is read as {others[0]}. Choose "
                "the files with a glob, such as 'folder/**/*.parquet'."
            )
        source: Source
        if kind == kinds.CSV:
            source = CsvInput(files, self._origin.csv or CsvOptions(), self._selection, spool)
        else:
            self._require_no_csv_options(kind)
            for table in listing.tables_above(places):
                raise listing.inside(*table)
            if kind == kinds.PARQUET:
                source = open_parquet(files, self._selection, budget)
                read = set(source.places)
                files = [file for file in files if file.place in read]
            else:
                source = open_batches(files, kind, self._selection, spool)
        source.require_unchanged = partial(_require_unchanged, files)
        return source

    def _require_no_csv_options(self, kind: str) -> None:
        if self._origin.csv not in (None, CsvOptions()):
            raise ParameterError(f"{self.shown} is {kind}, so the options for CSV do not apply.")


def read_table(source: Any, target: str, **options: Any) -> pa.Table:
    """The whole table, in memory. The options are `carry`, `categorical` and those of `Origin`."""
    roles = options.pop("carry", ()), options.pop("categorical", ())
    with Input(Origin(source, **options), target, *roles).opened() as opened:
        return pa.concat_tables(opened.blocks(1 << 26))


def _piped(stack: ExitStack, scratch: StrPath | None) -> Place:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fastimb-", dir=scratch))
    with open(path := os.path.join(folder, "input"), "wb") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
    return replace(locate(path), shown="standard input")


def _require_unchanged(files: Iterable[listing.Listed]) -> None:
    for file in files:
        now, then = file.place.status(), file.status
        # A store may list a time more finely than it states it for one object.
        tick = 10**9 if file.place.store else 1
        if (
            now is None
            or now.size != then.size
            or abs((now.modified or 0) - (then.modified or 0)) >= tick
        ):
            raise ValueError(f"{file.place} changed while it was being read. Run the job again.")
