"""The formats that are written. Blocks are encoded on any thread, and then written in order."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from os.path import splitext
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .._engine.notices import setting
from .._engine.parameters import one_of
from .._jobs.plain import plain_type
from ..exceptions import ParameterError
from .listing import PARQUET_SUFFIXES
from .parquet_writer import ParquetWriter
from .schemas import notes, without_notes
from .selection import refusal

_BY_SUFFIX = dict.fromkeys(PARQUET_SUFFIXES, "parquet") | {
    ".csv": "csv",
    ".tsv": "tsv",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".ipc": "arrow",
    ".arrows": "arrows",
}
_TEXT_CODECS = {"none": "", "gzip": ".gz", "bz2": ".bz2", "zstd": ".zst", "lz4": ".lz4"}
_PACKED = {end: codec for codec, end in _TEXT_CODECS.items() if end}
# The first is the default.
_CODECS = {
    "parquet": ["snappy", "zstd", "gzip", "brotli", "lz4", "none"],
    "csv": list(_TEXT_CODECS),
    "tsv": list(_TEXT_CODECS),
    "arrow": ["none", "zstd", "lz4"],
    "arrows": ["none", "zstd", "lz4"],
}
# A spreadsheet starts a formula at =, +, - or @. So do faces, lists, telephone numbers and handles,
# which are let through unless they hold a call, a link to a program, a cell's address or a sum.
_ADDRESS = r"\$?[A-Za-z]{1,3}\$?[0-9]+\b"
_CALL = rf"\pL[\pL0-9._]*(\(|\s+\(\s*(\x22|{_ADDRESS}))"
_FORMULA = (
    rf"(?s)^\s*(=[-+=@(\s]*[\pL\pN\x22'$\[{{._\\]|[-+@].*({_CALL}|\w\||\|\s*'|!{_ADDRESS})"
    rf"|[-+][-+(\s]*({_ADDRESS}\s*($|[-+*/^&:)])|[0-9.]+\s*[+*^&]))"
)
_ESCAPED = rf"{_FORMULA}|^([=@\t\r]|[-+].*[\pL(|])"  # on request, all that may start one

Writer = tuple[Callable[[pa.Table], Any], Callable[[BinaryIO, Iterable[Any]], None]]


class Format:
    """Readers go by a file's name, `out`, so it must agree with what is asked."""

    def __init__(self, out: str, is_file: bool, name: Any, codec: Any, escapes: bool) -> None:
        stem, end = splitext(out.lower())
        packed = _PACKED.get(end) if is_file else None
        named = _BY_SUFFIX.get(splitext(stem)[1] if packed else end)
        if is_file and named is None:
            raise ParameterError(
                f"The name {out!r} must end in .parquet, .csv, .tsv, .arrow or .arrows; CSV may "
                "add .gz, .bz2, .zst or .lz4. For a folder of parts, end it with a slash."
            )
        self.name = name or named or "parquet"
        self.escapes = escapes
        self.is_text = self.name in ("csv", "tsv")
        one_of(*_CODECS).check("format", self.name)
        self.codec = codec or packed or _CODECS[self.name][0]
        one_of(*_CODECS[self.name]).check(f"The compression of {self.name}", self.codec)
        self.suffix = f".{self.name}{_TEXT_CODECS[self.codec] if self.is_text else ''}"
        if is_file and self.suffix != f".{named}{end if packed else ''}":
            raise ParameterError(f"The name {out!r} must end in {self.suffix} to be so written.")

    def writer(self, schema: pa.Schema) -> Writer:
        """How to encode a block, and how to write encoded blocks as one whole file."""
        if self.name == "parquet":
            writer = ParquetWriter(schema, self.codec)
            return writer.encode, writer.write
        if self.is_text:
            names = self._guarded(pa.array(schema.names), "The header").to_pylist()
            encode = partial(self._as_text, names, notes(schema).get("pointed", []))
            header = encode(schema.empty_table(), is_header=True)
            return encode, lambda file, pieces: file.writelines(chain([header], pieces))
        return (lambda block: block), partial(self._write_arrow, without_notes(schema))

    def check(self, schema: pa.Schema) -> None:
        """Refuse by name a column that would not come back as it is."""
        annotated = notes(schema).get("annotations", {})
        if self.is_text:
            self._guarded(pa.array(schema.names), "The header")
        for field in schema:
            kind = plain_type(field.type)
            advice = "Write Parquet"
            is_odd = "<" in str(kind) or pa.types.is_interval(kind)  # nested, or an extension
            if self.name == "parquet":
                fits = not is_odd or _fits_parquet(field)
                advice = "Write Arrow IPC"
            elif self.is_text:
                fits = not (is_odd or "binary" in str(kind))
            else:  # an Arrow file has one dictionary to a column, and only the outermost are known
                fits = self.name == "arrows" or "dictionary<" not in str(kind)
                fits &= field.name not in annotated
            if not fits:
                held = "of a type of Parquet's own" if field.name in annotated else field.type
                raise refusal(field.name, f"is {held}, which {self.name} cannot hold", advice)

    def _guarded(self, cells: pa.Array, holder: str) -> pa.Array:
        """Text is data, so it is changed for a spreadsheet's sake only on request."""
        if self.escapes:
            marked = pc.utf8_replace_slice(cells, 0, 0, "'")
            return pc.if_else(pc.match_substring_regex(cells, _ESCAPED), marked, cells)
        if (at := pc.index(pc.match_substring_regex(cells, _FORMULA), True).as_py()) >= 0:
            raise ValueError(
                f"{holder} holds {str(cells[at])[:60]!r}, which a spreadsheet would run as a "
                f"formula. Pass {setting(escape_formulas=True)} to put an apostrophe before such "
                "text, or write Parquet to keep it as it is."
            )
        return cells

    def _as_text(
        self, names: list[str], pointed: list[str], block: pa.Table, is_header: bool = False
    ) -> pa.Buffer:
        """Each block is compressed apart. Readers take such streams, end to end, for one."""
        columns = []
        for name, column in zip(block.column_names, block.columns, strict=True):
            kind = plain_type(column.type)
            if "string" in str(kind):
                column = self._guarded(column.cast(pa.large_string()), f"Column {name!r}")
            elif name in pointed:  # a carried 250.0, which Arrow would print as 250
                column = pa.array([x if x is None else repr(x) for x in column.to_pylist()], "str")
            columns.append(column.cast(pa.float32()) if kind == pa.float16() else column)
        delimiter = "\t" if self.name == "tsv" else ","
        options = csv.WriteOptions(include_header=is_header, delimiter=delimiter)
        sink = pa.BufferOutputStream()
        with sink if self.codec == "none" else pa.CompressedOutputStream(sink, self.codec) as out:
            csv.write_csv(pa.table(columns, names), out, options)
        return sink.getvalue()

    def _write_arrow(self, schema: pa.Schema, file: BinaryIO, blocks: Iterable[pa.Table]) -> None:
        options = pa.ipc.IpcWriteOptions(compression=None if self.codec == "none" else self.codec)
        start = pa.ipc.new_file if self.name == "arrow" else pa.ipc.new_stream
        with start(file, schema, options=options) as writer:
            for block in blocks:
                writer.write_table(block)


def _fits_parquet(field: pa.Field) -> bool:
    with suppress(pa.ArrowException):
        ParquetWriter(pa.schema([field]), "none").write(pa.BufferOutputStream(), [])
        return True
    return False
