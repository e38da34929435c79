"""Reading Parquet files as one table.

pyarrow.dataset says which row groups a filter rules out. Its scanner reads a whole file ahead of a
slow caller whatever its options, so the rows come from `ParquetFile`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from .._engine.notices import setting
from .._jobs.budget import LIBRARY_BYTES, require_budget
from .._jobs.contract import Source
from .._jobs.local import Threads
from .._jobs.plain import fixed_bytes, plain_table, unviewed_table, varies_in_width
from . import hive
from .listing import Listed
from .places import Place
from .schemas import SPARK, Keys, categories, conformed, noted, union
from .selection import Selection
from .thrift import Annotations, annotations_of

_BUFFER_BYTES = 1 << 18  # without a buffer, a whole row group is read at once
_PAGE_BYTES = 7 << 19  # a column's buffer, dictionary and page, packed and not
_FOOTER_GROWTH = 12  # once it is parsed
_PROBE_ROWS, _PROBE_COLUMNS = 256, 8
_UNEVEN_ROWS = 1024  # decoded at once where a footer cannot say how wide each row is
_RUN_COPIES = 4  # of such rows: a page, packed and not, and a batch as it grows
_COUNTING_BYTES = 1 << 24
_REQUESTS_AT_ONCE = 4  # to an object store
_MOST_MICROSECONDS = 2**63 // 1000  # that can be counted in nanoseconds
_SPARK_CALENDAR = b"org.apache.spark.legacy"  # starts the keys that mark its Julian dates


@dataclass(frozen=True)
class DataFile:
    place: Place
    keys: Keys
    deleted: Sequence[int] | np.ndarray = ()  # ascending positions
    int96_unit: str = "us"

    def fields(self, stored: pa.Schema) -> dict[str | None, pa.Field]:
        """The file's own, by what the table now calls them."""
        return {field.name: field for field in stored}

    def columns(self, batch: pa.RecordBatch, wanted: list[str]) -> dict[str, pa.Array]:
        """By the table's names."""
        return dict(zip(batch.schema.names, batch.columns, strict=True))

    @contextmanager
    def opened(self, footer: Any = None, budget: int | None = None) -> Iterator[pq.ParquetFile]:
        options = {"coerce_int96_timestamp_unit": self.int96_unit, "buffer_size": _BUFFER_BYTES}
        try:
            with self.place.open() as source:
                if budget and _FOOTER_GROWTH * source.size() > max(budget - LIBRARY_BYTES, 1 << 24):
                    tail = source.read_at(8, source.size() - 8)
                    size = int.from_bytes(tail[:4], "little") * tail.endswith(b"PAR1")
                    reason = f" to read the footer of {self.place}"
                    require_budget(budget, LIBRARY_BYTES + _FOOTER_GROWTH * size, reason)
                yield pq.ParquetFile(source, metadata=footer, pre_buffer=False, **options)
        except FileNotFoundError:
            raise ValueError(
                f"{self.place} is gone, or a worker cannot see it. A cluster's workers need the "
                "input at the same path as the client."
            ) from None
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ValueError(f"Cannot read {self.place} as Parquet: {error}") from None


@dataclass
class _Split:
    """Runs of whole row groups, perhaps of several files. It can be sent to another machine."""

    schema: pa.Schema  # with the columns that only the filter reads
    selection: Selection
    row_bytes: float
    use_threads: bool
    runs: list[tuple[DataFile, list[int], int]] = field(default_factory=list)  # with a first row
    footers: dict[Place, Any] = field(default_factory=dict)  # parsed once, and never sent

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"footers": {}}

    def blocks(self, n_bytes: int, columns: list[str] | None = None) -> Iterator[pa.Table]:
        names = columns or self.selection.kept(self.schema.names)
        wanted = list(dict.fromkeys(names + self.selection.compared))
        fields = list(map(self.schema.field, wanted))
        n_rows = max(1, int(n_bytes / self.row_bytes))
        # A dictionary stays packed here, and would be repeated in each small batch.
        kinds = (field.type for field in fields if not pa.types.is_dictionary(field.type))
        step = min(n_rows, _UNEVEN_ROWS) if any(map(varies_in_width, kinds)) else n_rows
        for data, groups, start in self.runs:
            with data.opened(self.footers.get(data.place)) as file:
                stored, paths = data.fields(file.schema_arrow), file.reader.column_paths
                read = {stored[name].name for name in wanted if name in stored}
                leaves = [leaf for leaf, path in enumerate(paths) if path[0] in read] or [0]
                batches = file.reader.iter_batches(step, groups, leaves, self.use_threads)
                for batch in _gathered(batches, n_bytes, n_rows):
                    cells = data.columns(batch, wanted)
                    block = conformed(cells, len(batch), fields, data.keys, data.place)
                    low, high = np.searchsorted(data.deleted, [start, start + len(batch)])
                    if low < high:
                        ids = np.arange(start, start + len(batch))
                        block = unviewed_table(block).filter(~np.isin(ids, data.deleted[low:high]))
                    yield self.selection.filtered(block).select(names)
                    start += len(batch)


class _Measured(NamedTuple):
    file: DataFile
    schema: pa.Schema
    groups: dict[int, int]  # the number of rows of each group in which the filter may pass some
    row_bytes: float
    reader_bytes: int
    int96: set[str]
    calendar: frozenset[bytes]
    categories: list[str]
    annotations: Annotations


class ParquetInput(Source):
    """The `schema` of a Delta or Iceberg table is its log's. Otherwise it is the files' union."""

    travels = True
    use_threads = False  # Arrow's, to decode a row group's columns side by side

    def __init__(
        self,
        files: Sequence[DataFile],
        selection: Selection,
        schema: pa.Schema | None = None,
        budget: int | None = None,
    ) -> None:
        self._selection, self._budget, self.places = selection, budget, [f.place for f in files]
        parts = self._measure_all(files)
        if schema is None:
            if _needs_nanoseconds(parts, selection):
                parts = self._measure_all([replace(file, int96_unit="ns") for file in files])
            schema = union({p.file.place: p.schema for p in parts}, files[0].keys, selection)
            stamped = sorted({name for part in parts for name in part.int96})
            schema = noted(schema, int96=stamped, annotations=_agreed(parts, schema))
        else:
            schema = pa.schema(map(schema.field, selection.needed(schema.names)), schema.metadata)
        self._read, self.schema, self._parts = schema, selection.output(schema), parts
        n_deleted = sum(len(file.deleted) for file in files)
        self.n_rows = sum(sum(part.groups.values()) for part in parts) - n_deleted
        keys = sum(len(str(key)) + 8 for file in files[:1] for key in file.keys.values())
        self.row_bytes = max((part.row_bytes for part in parts), default=1.0) + keys
        self.reader_bytes = max((part.reader_bytes for part in parts), default=0)
        self.held_bytes = 8 * n_deleted
        self.category_columns = list({name for part in parts for name in part.categories})
        if selection.where:
            self.n_rows = sum(map(len, self.blocks(_COUNTING_BYTES, selection.compared)))
        if len({part.calendar for part in parts}) > 1:
            self._require_modern_dates()

    def splits(self, n_bytes: int) -> Iterator[_Split]:
        settings = self._read, self._selection, self.row_bytes, self.use_threads
        split, held = _Split(*settings), 0.0
        for part in self._parts:
            run, footer, start = list[int](), None, 0
            if len(part.groups) > 1 and sum(part.groups.values()) * self.row_bytes > n_bytes:
                with part.file.opened() as file:
                    footer = file.metadata
            for group, n_rows in part.groups.items():
                if not run:
                    split.runs.append((part.file, run, start))
                    split.footers[part.file.place] = footer
                run.append(group)
                held, start = held + n_rows * self.row_bytes, start + n_rows
                if held >= n_bytes:
                    yield split
                    split, run, held = _Split(*settings), [], 0.0
        if split.runs:
            yield split

    def _measure_all(self, files: Sequence[DataFile]) -> list[_Measured]:
        parts: list[_Measured] = []
        most = _REQUESTS_AT_ONCE if files and files[0].place.store else 1
        with Threads() as threads:
            for part in threads.each(self._measure, files, most):
                is_usual = parts and part.schema.equals(parts[-1].schema)  # so one copy is held
                parts.append(part._replace(schema=parts[-1].schema) if is_usual else part)
        return parts

    def _measure(self, data: DataFile) -> _Measured:
        with data.opened(budget=self._budget) as file:
            footer, schema, paths = file.metadata, file.schema_arrow, file.reader.column_paths
            physical = [file.schema.column(leaf).physical_type for leaf in range(len(paths))]
            texts = [leaf for leaf, kind in enumerate(physical) if kind == "BYTE_ARRAY"]
            groups, row_bytes, page_bytes = {}, 1.0, 0
            for number in self._passing(data, file):
                if (group := footer.row_group(number)).num_rows:
                    groups[number] = group.num_rows
                pages = min(2 * group.total_byte_size, group.num_columns * _PAGE_BYTES)
                runs = sum(_run_bytes(group.column(leaf), group.num_rows) for leaf in texts)
                page_bytes = max(page_bytes, pages + _RUN_COPIES * runs)
                if group.num_rows >= _PROBE_ROWS:
                    row_bytes = max(row_bytes, group.total_byte_size / group.num_rows)
            entries = footer.metadata or {}
            may_be_annotated = re.search("<|binary|time[36]", " ".join(map(str, schema.types)))
            return _Measured(
                data,
                schema,
                groups,
                max(row_bytes, _probed_bytes(file, list(groups))),
                page_bytes + _FOOTER_GROWTH * footer.serialized_size,
                {paths[leaf][0] for leaf, kind in enumerate(physical) if kind == "INT96"},
                frozenset(key for key in entries if key.startswith(_SPARK_CALENDAR)),
                categories(schema, entries),
                annotations_of(footer) if may_be_annotated else {},
            )

    def _passing(self, data: DataFile, file: pq.ParquetFile) -> Sequence[int]:
        """The row groups in which a row may pass. Where some are deleted, all must be counted."""
        stored, tests = data.fields(file.schema_arrow), []
        for condition in () if len(data.deleted) else self._selection.where:
            field = stored.get(condition.column)
            # Statistics miss NaN. A value rounds otherwise if float32 is part of a float64 column.
            if field and condition.words and field.type not in (pa.float16(), pa.float32()):
                with suppress(ValueError):  # then the rows themselves decide
                    tests.append(condition._replace(column=field.name).expression(field.type))
        if not tests:
            return range(file.num_row_groups)
        with data.place.open() as source:
            fragment = ds.ParquetFileFormat().make_fragment(source).subset(reduce(and_, tests))
            return [group.id for group in fragment.row_groups]

    def _require_modern_dates(self) -> None:
        """Spark's two calendars agree from 1900 on, and one output can name only one of them."""
        for name in (f.name for f in self.schema if re.search("date|timestamp", str(f.type))):
            blocks = self.blocks(_COUNTING_BYTES, [name])
            times = (some for block in blocks for some in _times(block[0].combine_chunks()))
            if any(pc.any(pc.less(pc.year(some), 1900)).as_py() for some in times):
                raise ValueError(
                    f"Column {name!r} has dates before 1900, and Spark wrote only some of the "
                    f"files in its legacy calendar. Rewrite them alike, or pass "
                    f"{setting(drop=[name])}."
                )


def open_parquet(files: Sequence[Listed], selection: Selection, budget: int | None) -> ParquetInput:
    """The files of partitions that the filter rules out are not opened, apart from the first."""
    with DataFile(files[0].place, {}).opened(budget=budget) as file:
        first = file.schema_arrow
    del file  # and its footer, which may be large
    data = [DataFile(f.place, k) for f, k in zip(files, hive.keys_of(files, first), strict=True)]
    admitted = [file for file in data if selection.admits(file.keys, first.names)]
    if admitted:  # their rows need not be tested again on what the folders' names have settled
        settled = data[0].keys.keys() - first.names
        left = [condition for condition in selection.where if condition.column not in settled]
        selection = replace(selection, where=left)
    return ParquetInput(admitted or data[:1], selection, budget=budget)


def _gathered(batches: Iterator[Any], n_bytes: int, n_rows: int) -> Iterator[pa.RecordBatch]:
    """Joined until they have this many bytes or rows."""
    for batch in batches:
        held, size, count = [batch], batch.get_total_buffer_size(), len(batch)
        while size < n_bytes and count < n_rows and (batch := next(batches, None)) is not None:
            held.append(batch)
            size, count = size + batch.get_total_buffer_size(), count + len(batch)
        held = [pa.concat_batches(held)] if held[1:] else held
        yield held.pop()


def _probed_bytes(file: pq.ParquetFile, groups: list[int]) -> float:
    """Of a row, since stored sizes hide what a dictionary saved. Each column read holds pages."""
    names = [field.name for field in file.schema_arrow if varies_in_width(field.type)]
    total = fixed_bytes(file.schema_arrow)
    for at in range(0, len(names) if groups else 0, _PROBE_COLUMNS):
        some = names[at : at + _PROBE_COLUMNS]
        batch = next(file.iter_batches(_PROBE_ROWS, groups, some, use_threads=False))
        total += plain_table(pa.Table.from_batches([batch])).nbytes / len(batch)
    return total


def _run_bytes(chunk: pq.ColumnChunkMetaData, n_rows: int) -> int:
    """Of rows that are decoded at once, if a mostly null column has its texts all together."""
    found, size = chunk.statistics, chunk.total_uncompressed_size
    count = chunk.num_values - found.null_count if found and found.has_null_count else n_rows
    return size * min(count, _UNEVEN_ROWS) // count if 0 < 2 * count < n_rows else 0


def _agreed(parts: list[_Measured], schema: pa.Schema) -> Annotations:
    agreed = {n: a for part in parts for n, a in part.annotations.items() if n in schema.names}
    for name, annotation in agreed.items():
        for part in (part for part in parts if name in part.schema.names):
            own = part.annotations.get(name), part.schema.field(name).type
            if own != (annotation, schema.field(name).type):
                raise ValueError(
                    f"Column {name!r} has another Parquet type in {part.file.place} than in other "
                    f"files. Rewrite them alike, or pass {setting(drop=[name])}."
                )
    return agreed


def _needs_nanoseconds(parts: list[_Measured], selection: Selection) -> bool:
    """Whether microseconds would lose digits. No unit of 64 bits holds every INT96."""
    fine = far = None
    for part in parts:
        is_from_spark = SPARK in (part.schema.metadata or {})  # which counts microseconds itself
        for name in () if is_from_spark else selection.kept(part.int96):
            units = (_ticks(replace(part.file, int96_unit=unit), name) for unit in ("us", "ns"))
            for us, ns in zip(*units, strict=True):
                fine = name if (ns != us * 1000).any() else fine  # both overflow alike
                far = name if (np.abs(us) > _MOST_MICROSECONDS).any() else far
    if fine and far:
        raise ValueError(
            f"Column {fine!r} holds nanoseconds, and column {far!r} a date outside 1677 to 2262. "
            "No timestamp holds both. Round the one or bound the other."
        )
    return fine is not None


def _ticks(data: DataFile, name: str) -> Iterator[np.ndarray]:
    with data.opened() as file:
        for batch in file.iter_batches(columns=[name], use_threads=False):
            stamps = (times for times in _times(batch[name]) if pa.types.is_timestamp(times.type))
            yield from (times.cast(pa.int64()).fill_null(0).to_numpy() for times in stamps)


def _times(cells: pa.Array) -> Iterator[pa.Array]:
    """The dates and timestamps in a column, at any depth."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        yield cells
    elif cells.type.num_fields:
        for child in cells.flatten() if pa.types.is_struct(cells.type) else [cells.values]:
            yield from _times(child)
