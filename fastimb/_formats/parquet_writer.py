"""Writing one Parquet file on many threads, or partly from the row groups of other files.

Each block is encoded as a file of its own. Its pages are copied out, and its row groups go into
one footer with their offsets moved. The numbers below are field ids in `parquet.thrift`.
"""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .._engine.threads import spans
from .._jobs.contract import unchanging
from .._jobs.plain import cast_table, unviewed_table
from . import thrift
from .parquet import ParquetInput, opened
from .schemas import notes, with_instants, without_notes

Piece = tuple[pa.NativeFile, list[thrift.Struct]]  # a file, and row groups whose pages it holds

_MAGIC = b"PAR1"
_COPIED_BYTES = 1 << 20  # at a time
_SCHEMA, _N_ROWS, _GROUPS = 2, 3, 4  # of FileMetaData
_COLUMNS, _GROUP_BYTES, _GROUP_ROWS = 1, 2, 3  # of RowGroup
_FILE_OFFSET, _CHUNK = 2, 3  # of ColumnChunk
_CHUNK_BYTES, _PAGE_OFFSETS, _BLOOM_FILTER = 7, {9, 11}, (14, 15)  # of ColumnMetaData
_GROUP: thrift.Shape = {1: {3: {7: {}, 9: {}, 11: {}}}, 2: {}, 3: {}}  # those that are needed
# Readers make up for the faults of older writers by their names, which the output would hide.
_TRUSTED = r"parquet-cpp-arrow version (?![0-3]\.)|parquet-mr version 1\.\d\d|DuckDB version v"
_USUAL_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE", "RLE_DICTIONARY", "BIT_PACKED"}
# In a printed schema: its address, its root's name, and what a plain integer means anyway.
_IMMATERIAL = re.compile(r"\A.*\n.*| \(Int\(bitWidth=(32|64), isSigned=true\)\)")


class ParquetWriter:
    def __init__(self, schema: pa.Schema, codec: str) -> None:
        stamped = {field.name for field in schema if "timestamp[" in str(field.type)}
        self._codec = codec
        # pyarrow writes all timestamps as INT96, or none.
        self._is_int96 = stamped.issubset(notes(schema).get("int96", ()))
        self._schema = without_notes(schema if self._is_int96 else with_instants(schema))
        # pyarrow cannot write every nested view, and the pages are the same without them.
        self._unviewed = unviewed_table(self._schema.empty_table()).schema
        self._annotations = notes(schema).get("annotations", {})
        # Trying a dictionary on floats takes most of a writer's time, and rarely pays.
        self._repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]

    def can_splice(self, source: ParquetInput) -> bool:
        """Whether its row groups are stored as this writer would store their rows."""
        self.write(empty := BytesIO(), [])
        layout = _IMMATERIAL.sub("", str(pq.read_metadata(empty).schema))
        codec = self._codec.upper().replace("NONE", "UNCOMPRESSED")
        for data in source.files:
            with opened(data) as file:
                footer = file.metadata
                stored = _IMMATERIAL.sub("", str(file.schema))
            if stored != layout or not re.match(_TRUSTED, footer.created_by):
                return False
            for group in map(footer.row_group, range(footer.num_row_groups)):
                for chunk in map(group.column, range(group.num_columns)):
                    if chunk.compression != codec or set(chunk.encodings) - _USUAL_ENCODINGS:
                        return False
        return True

    def encode(self, block: pa.Table) -> Piece:
        return _piece(self._file(self._unviewed, cast_table(block, self._unviewed)))

    def write(self, file: BinaryIO, pieces: Iterable[Piece]) -> None:
        written = []
        n_rows = 0
        end = file.write(_MAGIC)
        for source, groups in pieces:
            for group in groups:
                for chunk in group[_COLUMNS][1]:
                    end += _copy_chunk(source, chunk, file, end)
                written.append(thrift.written({field: group[field] for field in _GROUP}))
                n_rows += group[_GROUP_ROWS][1]
        footer = _footer(self._file(self._schema), {_SCHEMA: thrift.ELEMENT})
        thrift.annotate(footer[_SCHEMA][1], self._annotations)
        footer |= {_N_ROWS: (thrift.I64, n_rows), _GROUPS: (thrift.LIST, written)}
        size = file.write(thrift.written(footer))
        file.write(size.to_bytes(4, "little") + _MAGIC)

    def _file(self, schema: pa.Schema, block: pa.Table | None = None) -> pa.NativeFile:
        """That of no block has the schema, for the whole."""
        with pq.ParquetWriter(
            stream := pa.BufferOutputStream(),
            schema,
            compression=self._codec,
            use_dictionary=self._repeating,
            use_deprecated_int96_timestamps=self._is_int96,
            store_schema=block is None,
        ) as writer:
            if block is not None:
                writer.write_table(block)
        return pa.BufferReader(stream.getvalue())


def row_groups(source: ParquetInput) -> Iterator[tuple[int, tuple[str, int, Piece]]]:
    """Each as `Output.fetched` gives a block: its rows, and then its folder, bytes and piece."""
    with unchanging(source):
        for data in source.files:
            with data.place.open() as file:
                for group in _piece(file)[1]:
                    if n_rows := group[_GROUP_ROWS][1]:
                        yield n_rows, ("", group[_GROUP_BYTES][1], (file, [group]))


def _piece(file: pa.NativeFile) -> Piece:
    return file, _footer(file, {_GROUPS: _GROUP})[_GROUPS][1]


def _footer(file: pa.NativeFile, shape: thrift.Shape) -> thrift.Struct:
    size = int.from_bytes(file.read_at(4, end := file.size() - 8), "little")
    return thrift.read(file.read_at(size, end - size), shape)[0]


def _copy_chunk(source: pa.NativeFile, chunk: thrift.Struct, file: BinaryIO, at: int) -> int:
    """Copy its pages, make its record say that they are `at` this offset, and return their size.

    A page index and a Bloom filter lie elsewhere, and are left behind.
    """
    kind, fields = chunk[_CHUNK]
    # No page starts at 0, which stands for "not set".
    offsets = {field: fields[field][1] for field in _PAGE_OFFSETS & {*fields} if fields[field][1]}
    start = source.seek(min(offsets.values(), default=0))
    size = fields[_CHUNK_BYTES][1]
    for span in spans(size, _COPIED_BYTES):
        file.write(source.read_buffer(span.stop - span.start))
    for field, offset in offsets.items():
        fields[field] = thrift.I64, offset - start + at
    for field in _BLOOM_FILTER:
        fields.pop(field, None)
    chunk.clear()
    chunk |= {_FILE_OFFSET: (thrift.I64, 0), _CHUNK: (kind, fields)}
    return size
