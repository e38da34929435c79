"""Tables that are read once, from start to end, and kept in scratch space for a job's passes."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from .._engine.threads import spans
from .._jobs.contract import Source
from .._jobs.plain import gathered, joined, slices, unviewed_table
from .._jobs.scratch import Spilled, SpilledRun, SpillFiles
from ..exceptions import ParameterError
from .listing import ORC, DataFile
from .places import Place, trying
from .schemas import conformed, union
from .selection import Selection

_BLOCK_BYTES = 1 << 21
_TABLE_BYTES = 4096  # that even an empty one counts for, since it may hold a file open
_BATCH_ROWS = 1 << 14  # asked of an engine, which may otherwise give a million at once

Contents = Mapping[DataFile, tuple[pa.Schema, Iterable[Any]]]  # of each, batches or tables


class SpilledSource(Source):
    def __init__(self, contents: Contents, selection: Selection, spill: SpillFiles) -> None:
        needed = union({file: schema for file, (schema, _) in contents.items()}, selection)
        self.schema = selection.output(needed)
        self.n_rows = 0
        self._blocks: list[Spilled] = []
        read = (conformed(batch, needed, file) for file in contents for batch in contents[file][1])
        tables = (selection.filtered(table).select(self.schema.names) for table in read)
        # A slice of a view would keep all of its text.
        for table in gathered(map(unviewed_table, tables), _weight, _BLOCK_BYTES / 8, _joined):
            self._blocks += map(spill.put, slices(table, _BLOCK_BYTES))
            self.n_rows += len(table)
        self.rereads = not spill.is_named
        self.spilled_bytes = sum(block.size for block in self._blocks)
        self.row_bytes = max(1.0, self.spilled_bytes / max(self.n_rows, 1))

    def splits(self, n_bytes: int) -> Iterator[SpilledRun]:
        step = max(1, n_bytes // _BLOCK_BYTES)
        return (SpilledRun(self._blocks[cut]) for cut in spans(len(self._blocks), step))


def _weight(table: pa.Table) -> int:
    return table.get_total_buffer_size() + _TABLE_BYTES


def _joined(*tables: pa.Table) -> pa.Table:
    """Dictionaries may together have more values than their indices can count."""
    return pa.concat_tables(tables) if "dictionary<" in str(tables[0].schema) else joined(*tables)


def of_stream(table: Any, selection: Selection) -> Contents:
    file = DataFile(Place("", "the stream"))
    if isinstance(table, ds.Dataset):
        names = selection.needed(table.schema.names)
        batches = table.to_batches(
            names, batch_size=_BATCH_ROWS, batch_readahead=1, fragment_readahead=1
        )
        return {file: (table.schema, batches)}
    if hasattr(table, "collect_batches"):  # polars
        table = table.collect_batches(chunk_size=_BATCH_ROWS)
    elif hasattr(table, "to_arrow_reader"):  # DuckDB
        table = table.to_arrow_reader(_BATCH_ROWS)
    elif isinstance(table, ds.Scanner):
        table = table.to_reader()
    if not hasattr(table, "__arrow_c_stream__"):
        kind = type(table).__name__
        raise ParameterError(f"source must be paths, or a table that streams Arrow, not {kind}.")
    reader = pa.RecordBatchReader.from_stream(table)
    return {file: (reader.schema, reader)}


def of_files(files: list[DataFile], kind: str) -> Contents:
    """Arrow IPC or ORC. Each is opened again when its turn comes, so one is open at a time."""
    return {file: (next(read(file, kind)), islice(read(file, kind), 1, None)) for file in files}


def read(data: DataFile, kind: str) -> Iterator[Any]:
    """The schema, and then the batches."""
    with trying(f"read {data.place} as {kind}"), data.place.open() as file:
        if kind == ORC:
            from pyarrow.orc import ORCFile

            yield (orc := ORCFile(file)).schema
            yield from map(orc.read_stripe, range(orc.nstripes))
        elif file.read(6) == b"ARROW1":
            yield (ipc := pa.ipc.open_file(file)).schema
            yield from map(ipc.get_batch, range(ipc.num_record_batches))
        else:
            file.seek(0)
            yield (stream := pa.ipc.open_stream(file)).schema
            yield from stream
