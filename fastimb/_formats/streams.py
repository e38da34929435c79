"""Tables that are read once, from start to end, and kept in scratch space for a job's passes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from .._jobs.contract import Source
from .._jobs.plain import slices, unviewed_table
from .._jobs.scratch import Spilled, SpilledRun, SpillFiles
from ..exceptions import ParameterError
from . import hive, kinds
from .listing import Listed
from .places import Place
from .schemas import conformed, union
from .selection import Selection

_BLOCK_BYTES = 1 << 21
_BATCH_ROWS = 1 << 14  # asked of an engine, which may otherwise give a million at once


class SpilledSource(Source):
    """The `tables` have the columns of `read`. Only what the selection asks for is kept."""

    def __init__(
        self, read: pa.Schema, tables: Iterable[pa.Table], selection: Selection, spill: SpillFiles
    ) -> None:
        self.schema, self.travels, self.n_rows = selection.output(read), spill.is_named, 0
        self._blocks: list[Spilled] = []
        for table in map(selection.filtered, tables):
            table = unviewed_table(table.select(self.schema.names))  # a view's slice keeps all text
            self._blocks += map(spill.put, slices(table, _BLOCK_BYTES))
            self.n_rows += len(table)
        self.spilled_bytes, self.rereads = sum(b.size for b in self._blocks), not spill.is_named
        self.row_bytes = max(1.0, self.spilled_bytes / max(self.n_rows, 1))

    def splits(self, n_bytes: int) -> Iterator[SpilledRun]:
        step = max(1, n_bytes // _BLOCK_BYTES)
        return (SpilledRun(self._blocks[i : i + step]) for i in range(0, len(self._blocks), step))


def open_stream(table: Any, selection: Selection, spill: SpillFiles) -> SpilledSource:
    if hasattr(table, "collect_batches"):  # polars
        table = table.collect_batches(chunk_size=_BATCH_ROWS)
    elif hasattr(table, "to_arrow_reader"):  # DuckDB
        table = table.to_arrow_reader(_BATCH_ROWS)
    elif isinstance(table, ds.Dataset):
        ahead = {"batch_readahead": 1, "fragment_readahead": 1, "batch_size": _BATCH_ROWS}
        table = table.scanner(selection.needed(table.schema.names), **ahead).to_reader()
        selection = replace(selection, drop=[n for n in selection.drop if n in selection.compared])
    elif isinstance(table, ds.Scanner):
        table = table.to_reader()
    if not hasattr(table, "__arrow_c_stream__"):
        raise ParameterError(
            f"source must be a path, a list of them, or a table that streams Arrow, not "
            f"{type(table).__name__}."
        )
    with pa.RecordBatchReader.from_stream(table) as reader:
        schema = union({Place("", "the stream"): reader.schema}, {}, selection)
        return SpilledSource(schema, (pa.Table.from_batches([b]) for b in reader), selection, spill)


def open_batches(
    files: Sequence[Listed], kind: str, selection: Selection, spill: SpillFiles
) -> SpilledSource:
    """Arrow IPC or ORC files."""
    schemas = {}
    for file in files:
        with _reader(file.place, kind) as reader:
            schemas[file.place] = reader.schema
    keys = hive.keys_of(files, schemas[files[0].place])
    schema = union(schemas, keys[0], selection)

    def tables() -> Iterator[pa.Table]:
        for file, own in zip(files, keys, strict=True):
            stored = schemas[file.place].names
            if selection.admits(own, stored):
                with _reader(file.place, kind) as reader:
                    for batch in reader:
                        columns = dict(zip(stored, batch.columns, strict=True))
                        yield conformed(columns, len(batch), schema, own, file.place)

    return SpilledSource(schema, tables(), selection, spill)


@contextmanager
def _reader(place: Place, kind: str) -> Iterator[pa.RecordBatchReader]:
    try:
        with place.open() as file:
            if kind == kinds.ORC:
                from pyarrow.orc import ORCFile

                orc = ORCFile(file)
                schema, batches = orc.schema, map(orc.read_stripe, range(orc.nstripes))
            elif file.read(6) == b"ARROW1":
                ipc = pa.ipc.open_file(file)
                schema, batches = ipc.schema, map(ipc.get_batch, range(ipc.num_record_batches))
            else:
                file.seek(0)
                batches = pa.ipc.open_stream(file)
                schema = batches.schema
            yield pa.RecordBatchReader.from_batches(schema, batches)
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"Cannot read {place} as {kind}: {error}") from None
