"""Writing one Parquet file on many threads.

Each block is encoded as a file of its own. Its pages are copied out, and its row groups go into
one footer with their offsets moved. The numbers below are field ids in `parquet.thrift`.
"""

from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .._jobs.plain import cast_table, unviewed_table
from . import thrift
from .schemas import notes, with_instants, without_notes

_MAGIC = b"PAR1"
_COLUMNS_PER_THREAD = 50  # past this, moving their offsets costs more than the threads save
_SCHEMA, _N_ROWS, _GROUPS = 2, 3, 4  # of FileMetaData
_ORDINAL = 7  # of RowGroup
# Where a RowGroup has offsets: its own, its ColumnChunks', and their pages'.
_OFFSETS: thrift.Shape = {5: {}, 1: {2: {}, 3: {9: {}, 10: {}, 11: {}}}}


class ParquetWriter:
    def __init__(self, schema: pa.Schema, codec: str, at_once: int) -> None:
        stamped = {field.name for field in schema if "timestamp[" in str(field.type)}
        is_int96 = stamped <= set(notes(schema).get("int96", ()))  # pyarrow writes all so, or none
        self._schema = without_notes(schema if is_int96 else with_instants(schema))
        # pyarrow cannot write every nested view, and the pages are the same without them.
        self._unviewed = unviewed_table(self._schema.empty_table()).schema
        self._annotations = notes(schema).get("annotations", {})
        # Trying a dictionary on floats takes most of a writer's time, and rarely pays.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        self._options: dict[str, Any] = {"compression": codec, "use_dictionary": repeating}
        self._options["use_deprecated_int96_timestamps"] = is_int96
        is_worth_it = at_once > 1 and len(schema) <= _COLUMNS_PER_THREAD * at_once
        self._joins = is_worth_it or self._annotations or self._unviewed != self._schema

    def encode(self, block: pa.Table) -> tuple[pa.Buffer, thrift.Struct] | pa.Table:
        block = cast_table(block, self._unviewed)
        return self._file([block], {_N_ROWS: {}, _GROUPS: _OFFSETS}) if self._joins else block

    def write(self, file: BinaryIO, pieces: Iterable[Any]) -> None:
        if not self._joins:
            return self._write(file, self._schema, pieces)
        groups, n_rows, shift = list[bytes](), 0, 0
        file.write(_MAGIC)
        for pages, footer in pieces:
            file.write(pages)
            for group in footer[_GROUPS][1]:
                group.pop(_ORDINAL, None)
                groups.append(thrift.written(_moved(group, shift)))
            n_rows, shift = n_rows + footer[_N_ROWS][1], shift + len(pages)
        footer = self._file([], {_SCHEMA: thrift.ELEMENT})[1]
        if self._annotations:
            thrift.annotate(footer[_SCHEMA][1], self._annotations)
        footer |= {_N_ROWS: (thrift.I64, n_rows), _GROUPS: (thrift.LIST, groups)}
        size = file.write(thrift.written(footer))
        file.write(size.to_bytes(4, "little") + _MAGIC)

    def _write(self, file: Any, schema: pa.Schema, blocks: Iterable[pa.Table], **more: Any) -> None:
        with pq.ParquetWriter(file, schema, **self._options, **more) as writer:
            for block in blocks:
                writer.write_table(block)

    def _file(self, blocks: list[pa.Table], shape: thrift.Shape) -> tuple[pa.Buffer, thrift.Struct]:
        """The pages and the footer. That of no block has the schema, for the whole."""
        stream, schema = pa.BufferOutputStream(), self._unviewed if blocks else self._schema
        self._write(stream, schema, blocks, store_schema=not blocks)
        whole = stream.getvalue()
        start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
        return whole[len(_MAGIC) : start], thrift.read(whole[start:-8].to_pybytes(), shape)[0]


def _moved(value: Any, shift: int) -> Any:
    """Only offsets were decoded as integers. No page starts at 0, which stands for "not set"."""
    if isinstance(value, dict):
        return {field: (kind, _moved(inner, shift)) for field, (kind, inner) in value.items()}
    if isinstance(value, list):
        return [_moved(item, shift) for item in value]
    return value + shift if isinstance(value, int) and value else value
