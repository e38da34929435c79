"""Writing one Parquet file on many threads.

Each block is encoded as a file of its own. Its pages are copied out, and its row groups go into
one footer with their offsets moved. The numbers below are field ids in `parquet.thrift`.
"""

from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from .._jobs.plain import cast_table, unviewed_table
from . import thrift
from .metadata import notes, with_instants, without_notes

_MAGIC = b"PAR1"
_COLUMNS_PER_THREAD = 50  # past this, moving their offsets costs more than the threads save
_N_ROWS, _GROUPS = 3, 4  # of FileMetaData
_CHUNKS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7  # of RowGroup
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3  # of ColumnChunk
_PAGE_OFFSETS = (9, 10, 11)  # of ColumnMetaData


class Piece(NamedTuple):
    n_rows: int
    pages: pa.Buffer
    groups: list[thrift.Struct]


class ParquetWriter:
    def __init__(self, schema: pa.Schema, codec: str, at_once: int) -> None:
        noted = notes(schema)
        stamped = {field.name for field in schema if "timestamp[" in str(field.type)}
        is_int96 = stamped <= set(noted.get("int96", ()))  # pyarrow writes all times so, or none
        self._schema = without_notes(schema if is_int96 else with_instants(schema))
        # pyarrow cannot write every nested view, and the pages are the same without them.
        self._unviewed = unviewed_table(self._schema.empty_table()).schema
        self._annotations = noted.get("annotations", {})
        # Trying a dictionary on floats takes most of a writer's time, and rarely pays.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        self._options: dict[str, Any] = {"compression": codec, "use_dictionary": repeating}
        self._options["use_deprecated_int96_timestamps"] = is_int96
        is_worth_it = at_once > 1 and len(schema) <= _COLUMNS_PER_THREAD * at_once
        self._joins = is_worth_it or self._annotations or self._unviewed != self._schema

    def encode(self, block: pa.Table) -> Piece | pa.Table:
        block = cast_table(block, self._unviewed)
        if not self._joins:
            return block
        pages, footer = self._file(block)
        opened = thrift.read(footer, {_GROUPS: {_CHUNKS: {_CHUNK_METADATA: {}}}})[0]
        return Piece(len(block), pages, opened[_GROUPS][1])

    def write(self, file: BinaryIO, pieces: Iterable[Any]) -> None:
        if not self._joins:
            with pq.ParquetWriter(file, self._schema, **self._options) as writer:
                for block in pieces:
                    writer.write_table(block)
            return
        groups, n_rows, shift = list[bytes](), 0, 0
        file.write(_MAGIC)
        for piece in pieces:
            file.write(piece.pages)
            groups += (_moved(group, shift) for group in piece.groups)
            n_rows, shift = n_rows + piece.n_rows, shift + len(piece.pages)
        footer = thrift.read(self._file(None)[1], {thrift.SCHEMA: {}})[0]
        thrift.annotate(footer, self._annotations)
        footer |= {_N_ROWS: (thrift.I64, thrift.number(n_rows)), _GROUPS: (thrift.LIST, groups)}
        size = file.write(thrift.written(footer))
        file.write(size.to_bytes(4, "little") + _MAGIC)

    def _file(self, block: pa.Table | None) -> tuple[pa.Buffer, bytes]:
        """The pages and the footer. That of no block has the schema, for the whole."""
        stream, schema = pa.BufferOutputStream(), self._schema if block is None else self._unviewed
        with pq.ParquetWriter(
            stream, schema, store_schema=block is None, **self._options
        ) as writer:
            if block is not None:
                writer.write_table(block)
        whole = stream.getvalue()
        start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
        return whole[len(_MAGIC) : start], whole[start:-8].to_pybytes()


def _moved(group: thrift.Struct, shift: int) -> bytes:
    def move(struct: thrift.Struct, *fields: int) -> None:
        for field in fields:
            # No page starts at 0, which writers use for "not set".
            if field in struct and (offset := thrift.number_in(struct[field][1])):
                struct[field] = thrift.I64, thrift.number(offset + shift)

    group.pop(_ORDINAL, None)
    move(group, _GROUP_OFFSET)
    for chunk in group[_CHUNKS][1]:
        move(chunk, _CHUNK_OFFSET)
        move(chunk[_CHUNK_METADATA][1], *_PAGE_OFFSETS)
    return thrift.written(group)
