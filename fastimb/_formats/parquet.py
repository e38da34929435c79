"""Reading Parquet files as one table.

pyarrow.dataset says which row groups a filter rules out. Its scanner reads a whole file ahead of a
slow caller whatever its options, so the rows come from `ParquetFile`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import groupby
from operator import and_, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from .._engine.threads import spans
from .._jobs.budget import LIBRARY_BYTES, require_budget
from .._jobs.contract import Source
from .._jobs.local import Threads
from .._jobs.plain import fixed_bytes, gathered, plain_table, runs, unviewed_table, varying_names
from .listing import DataFile
from .places import trying
from .schemas import SPARK, categories, conformed, noted, union
from .selection import Condition, Selection, refusal
from .thrift import Annotations, annotations_of

_BUFFER_BYTES = 1 << 18  # without a buffer, a whole row group is read at once
_PAGE_BYTES = 7 << 19  # a column's buffer, dictionary and page, packed and not
_FOOTER_GROWTH = 12  # once it is parsed
_PROBE_ROWS = 256
_PROBE_COLUMNS = 8
_UNEVEN_ROWS = 1024  # decoded at once where a footer cannot say how wide each row is
_RUN_COPIES = 4  # of such rows: a page, packed and not, and a batch as it grows
_COUNTING_BYTES = 1 << 24
_SMALL_CHUNK = 1 << 14  # bytes of a column in a row group, which take longer to find than to decode
_REQUESTS_AT_ONCE = 4  # to an object store
_MOST_MICROSECONDS = 2**63 // 1000  # that can be counted in nanoseconds
_MODERN = np.datetime64("1900")
_JULIAN = {b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96"}


class _Group(NamedTuple):
    file: DataFile
    number: int
    start: int  # its first row, where rows are deleted and no group is passed over
    n_rows: int


class _Columns:
    """What a file's schema tells. Most files of a table share one."""

    def __init__(self, file: pq.ParquetFile) -> None:
        self.schema = schema = file.schema_arrow
        self.fixed_bytes = fixed_bytes(schema)
        self.varying = varying_names(schema)
        physical = [column.physical_type for column in file.schema]
        self.texts = np.flatnonzero(np.equal(physical, "BYTE_ARRAY")).tolist()
        paths = zip(file.reader.column_paths, physical, strict=True)
        self.int96 = {path[0] for path, kind in paths if kind == "INT96"}
        may_be_annotated = re.search("<|binary|time[36]", " ".join(map(str, schema.types)))
        self.annotations = annotations_of(file.metadata) if may_be_annotated else {}


class _Footer:
    """What a job keeps of one, since parsed footers are too large to hold."""

    def __init__(
        self, data: DataFile, where: Sequence[Condition], known: dict, **options: Any
    ) -> None:
        self.file = data
        self.groups: list[_Group] = []
        widths = [1.0]  # estimates of a row's bytes
        page_bytes = start = 0
        with opened(data, **options) as file:
            footer = file.metadata
            stored = str(file.schema).partition("\n")[2]  # the first line is its address
            if not (columns := known.get(stored)) or columns.schema != file.schema_arrow:
                columns = known[stored] = _Columns(file)
            self.columns = columns
            for number in _passing(data, file, where):
                group = footer.row_group(number)
                if n_rows := group.num_rows:
                    self.groups.append(_Group(data, number, start, n_rows))
                if n_rows >= _PROBE_ROWS:
                    widths.append(group.total_byte_size / n_rows)
                pages = min(2 * group.total_byte_size, group.num_columns * _PAGE_BYTES)
                for leaf in columns.texts:
                    # A mostly null column may have its texts all together, in one run of rows.
                    chunk = group.column(leaf)
                    found = chunk.statistics
                    count = (
                        chunk.num_values - found.null_count if found and found.has_null_count else 0
                    )
                    if 0 < 2 * count < n_rows:
                        size = _RUN_COPIES * chunk.total_uncompressed_size
                        pages += size * min(count, _UNEVEN_ROWS) // count
                page_bytes = max(page_bytes, pages)
                start += n_rows
            widths.append(_probed_bytes(file, columns, self.groups))
        self.row_bytes = max(widths) + sum(len(str(key)) + 8 for key in data.keys.values())
        self.reader_bytes = page_bytes + _FOOTER_GROWTH * footer.serialized_size
        entries = footer.metadata or {}
        self.entries = frozenset(entries)
        self.categories = categories(entries)


class _RowGroups(NamedTuple):
    """A split, perhaps of several files. It can be sent to another machine."""

    schema: pa.Schema  # with the columns that only the filter reads
    selection: Selection
    row_bytes: float
    int96_unit: str
    use_threads: bool
    last_footer: dict[DataFile, Any]  # shared by the splits of a pass, since parsing it is slow
    groups: list[_Group]

    def blocks(self, n_bytes: int, columns: list[str] | None = None) -> Iterator[pa.Table]:
        names = columns or self.selection.kept(self.schema.names)
        wanted = dict.fromkeys(names + self.selection.compared)
        schema = pa.schema(map(self.schema.field, wanted))
        n_rows = max(1, int(n_bytes / self.row_bytes))
        # A dictionary stays packed here, and would be repeated in each small batch.
        is_uneven = not all(
            pa.types.is_dictionary(schema.field(n).type) for n in varying_names(schema)
        )
        step = min(n_rows, _UNEVEN_ROWS) if is_uneven else n_rows
        for data, groups in groupby(self.groups, itemgetter(0)):
            _, numbers, starts, _ = zip(*groups, strict=True)
            start = starts[0]
            with opened(data, self.int96_unit, self.last_footer.get(data)) as file:
                self.last_footer.clear()
                self.last_footer[data] = file.metadata
                stored = data.fields(file.schema_arrow)
                read = {stored[name].name for name in wanted if name in stored}
                paths = file.reader.column_paths
                leaves = [leaf for leaf, path in enumerate(paths) if path[0] in read] or [0]
                batches = file.reader.iter_batches(step, numbers, leaves, self.use_threads)
                for batch in gathered(batches, self._weight, n_bytes / 2, _joined):
                    block = conformed(data.renamed(batch, wanted), schema, data)
                    stop = start + len(batch)
                    low, high = np.searchsorted(data.deleted, [start, stop])
                    if low < high:
                        is_gone = np.isin(np.arange(start, stop), data.deleted[low:high])
                        block = unviewed_table(block).filter(~is_gone)
                    yield self.selection.filtered(block).select(names)
                    start = stop

    def _weight(self, batch: pa.RecordBatch) -> float:
        return max(batch.get_total_buffer_size(), len(batch) * self.row_bytes)


class ParquetInput(Source):
    """The `schema` of a Delta or Iceberg table is its log's. Otherwise it is the files' union."""

    use_threads = False  # Arrow's, to decode a row group's columns side by side

    def __init__(
        self, files: list[DataFile], selection: Selection, budget: int | None, schema: Any = None
    ) -> None:
        self.files = files
        self._selection = selection
        self._budget = budget
        self._read_footers("us")
        if schema is None:
            schema = self._union()
        else:
            schema = pa.schema(map(schema.field, selection.needed(schema.names)), schema.metadata)
        self._read = schema
        self.schema = selection.output(schema)
        footers = self._footers
        self.groups = [group for footer in footers for group in footer.groups]
        self.row_bytes = max((footer.row_bytes for footer in footers), default=1.0)
        self.reader_bytes = max((footer.reader_bytes for footer in footers), default=0)
        self.category_columns = list({name for footer in footers for name in footer.categories})
        self._lengths = [group.n_rows for group in self.groups]
        n_deleted = sum(len(file.deleted) for file in files)
        self.held_bytes = 8 * n_deleted
        self.n_rows = sum(self._lengths) - n_deleted
        if selection.where:
            self.n_rows = sum(map(len, self.blocks(_COUNTING_BYTES, selection.compared)))
        n_chunks = len(self.groups) * len(schema)
        self.is_fragmented = n_chunks * _SMALL_CHUNK > sum(self._lengths) * self.row_bytes
        are_alike = all(footer.columns.schema == self.schema for footer in footers)
        is_cut = selection.where or n_deleted or {*map(type, files)} != {DataFile}
        # Whether it is just the rows of its files, in row groups that are worth copying.
        self.is_verbatim = are_alike and not (is_cut or self.is_fragmented)
        if len({footer.entries & _JULIAN for footer in footers}) > 1:
            self._require_modern_dates()

    def splits(self, n_bytes: int) -> Iterator[_RowGroups]:
        empty = _RowGroups(
            self._read, self._selection, self.row_bytes, self._unit, self.use_threads, {}, []
        )
        for cut in runs(np.multiply(self._lengths, self.row_bytes), n_bytes):
            yield empty._replace(groups=self.groups[cut])

    def _read_footers(self, int96_unit: str) -> None:
        self._unit = int96_unit
        read = partial(
            _Footer, where=self._selection.where, known={}, unit=int96_unit, budget=self._budget
        )
        most = _REQUESTS_AT_ONCE if self.files and self.files[0].place.store else 1
        with Threads() as threads:
            self._footers = list(threads.each(read, self.files, most))

    def _union(self) -> pa.Schema:
        """With notes of what Arrow's types do not tell, so that it is written as it was."""
        int96 = set()
        annotations = Annotations()
        for footer in self._footers:
            int96 |= footer.columns.int96
            annotations |= footer.columns.annotations
        if int96 and self._needs_nanoseconds():
            self._read_footers("ns")
        schema = union(
            {footer.file: footer.columns.schema for footer in self._footers}, self._selection
        )
        kept = {name: annotations[name] for name in annotations.keys() & schema.names}
        for footer in self._footers:
            columns = footer.columns
            for name in kept.keys() & columns.schema.names:
                own = columns.annotations.get(name), columns.schema.field(name).type
                if own != (kept[name], schema.field(name).type):
                    raise refusal(name, f"has another Parquet type in {footer.file.place}")
        return noted(schema, int96=sorted(int96), annotations=kept)

    def _needs_nanoseconds(self) -> bool:
        """Whether microseconds would lose digits. No unit of 64 bits holds every INT96."""
        fine = far = None
        for footer in self._footers:
            # Spark counts microseconds itself.
            for name in (
                () if SPARK in footer.entries else self._selection.kept(footer.columns.int96)
            ):
                micros = _ticks(footer.file, name, "us")
                nanos = _ticks(footer.file, name, "ns")
                for us, ns in zip(micros, nanos, strict=True):
                    if (ns != us * 1000).any():  # both overflow alike
                        fine = name
                    if (abs(us) > _MOST_MICROSECONDS).any():
                        far = name
        if fine and far:
            raise ValueError(
                f"Column {fine!r} holds nanoseconds, and column {far!r} a date outside 1677 to "
                "2262. No timestamp holds both. Round the one or bound the other."
            )
        return fine is not None

    def _require_modern_dates(self) -> None:
        """Spark's two calendars agree from 1900 on, and one output can name only one of them."""
        for name in (f.name for f in self.schema if re.search("date|timestamp", str(f.type))):
            for block in self.blocks(_COUNTING_BYTES, [name]):
                if any((times < _MODERN).any() for times in _times(block[0].combine_chunks())):
                    raise refusal(name, "has dates before 1900, only some in a legacy calendar")


@contextmanager
def opened(data: DataFile, unit: str = "us", footer: Any = None, budget: int | None = None) -> Any:
    with trying(f"read {data.place} as Parquet"):
        try:
            source = data.place.open()
        except FileNotFoundError:
            raise OSError("it is gone, or a worker cannot see it at the client's path.") from None
        with source:
            if budget and _FOOTER_GROWTH * source.size() > max(budget - LIBRARY_BYTES, 1 << 24):
                tail = source.read_at(8, source.size() - 8)
                size = _FOOTER_GROWTH * int.from_bytes(tail[:4], "little") * tail.endswith(b"PAR1")
                require_budget(budget, LIBRARY_BYTES + size, f" to read the footer of {data.place}")
            yield pq.ParquetFile(
                source,
                metadata=footer,
                pre_buffer=False,
                buffer_size=_BUFFER_BYTES,
                coerce_int96_timestamp_unit=unit,
            )


def _passing(data: DataFile, file: pq.ParquetFile, where: Sequence[Condition]) -> Sequence[int]:
    """The row groups in which a row may pass. Where some are deleted, all must be counted."""
    stored = data.fields(file.schema_arrow) if where else {}
    tests = []
    for condition in () if len(data.deleted) else where:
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


def _joined(*batches: pa.RecordBatch) -> pa.RecordBatch:
    return pa.concat_batches(batches) if batches[1:] else batches[0]


def _probed_bytes(file: pq.ParquetFile, columns: _Columns, groups: list[_Group]) -> float:
    """Of a row, since stored sizes hide what a dictionary saved. Each column read holds pages."""
    total = columns.fixed_bytes
    names = columns.varying if groups else []
    numbers = [group.number for group in groups]
    for cut in spans(len(names), _PROBE_COLUMNS):
        batch = next(file.iter_batches(_PROBE_ROWS, numbers, names[cut], use_threads=False))
        total += plain_table(pa.table(batch)).nbytes / len(batch)
    return total


def _ticks(data: DataFile, name: str, unit: str) -> Iterator[np.ndarray]:
    with opened(data, unit) as file:
        for batch in file.iter_batches(columns=[name], use_threads=False):
            yield from (t.view(np.int64) for t in _times(batch[name]) if t.dtype == f"M8[{unit}]")


def _times(cells: pa.Array) -> Iterator[np.ndarray]:
    """The dates and timestamps in a column, at any depth."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        yield cells.drop_null().to_numpy(zero_copy_only=False)
    elif cells.type.num_fields:
        for child in cells.flatten() if pa.types.is_struct(cells.type) else [cells.values]:
            yield from _times(child)
