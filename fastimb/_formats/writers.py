"""The formats that are written. Blocks are encoded on any thread, and then written in order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .._engine.parameters import NONE, one_of
from .._jobs.plain import plain_type
from ..exceptions import ParameterError
from .kinds import PARQUET_SUFFIXES
from .metadata import notes, without_notes
from .parquet_writer import ParquetWriter

_BY_SUFFIX = dict.fromkeys(PARQUET_SUFFIXES, "parquet") | {".csv": "csv", ".tsv": "tsv"}
_BY_SUFFIX |= {".arrow": "arrow", ".feather": "arrow", ".ipc": "arrow", ".arrows": "arrows"}
_TEXT_CODECS = {"none": "", "gzip": ".gz", "bz2": ".bz2", "zstd": ".zst", "lz4": ".lz4"}
_CODECS = {  # the first is the default
    "parquet": ("snappy", "zstd", "gzip", "brotli", "lz4", "none"),
    "csv": tuple(_TEXT_CODECS),
    "tsv": tuple(_TEXT_CODECS),
    "arrow": ("none", "zstd", "lz4"),
    "arrows": ("none", "zstd", "lz4"),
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


class Writer(Protocol):
    def encode(self, block: pa.Table) -> Any: ...

    def write(self, file: BinaryIO, pieces: Iterable[Any]) -> None:
        """One whole file. A writer may write several."""


@dataclass(frozen=True)
class Format:
    name: str
    codec: str
    escapes: bool

    @classmethod
    def asked(cls, name: str, codec: str | None, escapes: bool) -> "Format":
        one_of(*_CODECS).check("format", name)
        (NONE | one_of(*_CODECS[name])).check(f"The compression of {name}", codec)
        return cls(name, codec or _CODECS[name][0], escapes)

    @staticmethod
    def named_by(folder: str) -> str | None:
        return next(
            (name for end, name in _BY_SUFFIX.items() if folder.lower().endswith(end)), None
        )

    @classmethod
    def of_file(cls, file: str, name: str | None, codec: str | None, escapes: bool) -> "Format":
        """Readers go by a file's name, so it must agree with what is asked."""
        suffixes = ["", "", *re.findall(r"\.[^.]*", file.lower())]
        packed = next((key for key, end in _TEXT_CODECS.items() if end == suffixes[-1]), None)
        if (named := _BY_SUFFIX.get(suffixes[-2 if packed else -1])) is None:
            raise ParameterError(
                f"The name {file!r} must end in .parquet, .csv, .tsv, .arrow or .arrows; CSV may "
                "add .gz, .bz2, .zst or .lz4. For a folder of parts, end it with a slash."
            )
        found = cls.asked(name or named, codec or packed, escapes)
        if found.name != named or found.packing != _TEXT_CODECS[packed or "none"]:
            raise ParameterError(f"The name {file!r} must end in {found.suffix} to be so written.")
        return found

    @property
    def is_text(self) -> bool:
        return self.name in ("csv", "tsv")

    @property
    def packing(self) -> str:
        return _TEXT_CODECS[self.codec] if self.is_text else ""

    @property
    def suffix(self) -> str:
        return f".{self.name}{self.packing}"

    def writer(self, schema: pa.Schema, at_once: int = 1) -> Writer:
        if self.name == "parquet":
            return ParquetWriter(schema, self.codec, at_once)
        if self.is_text:
            return _CsvWriter(schema, self)
        return _ArrowWriter(schema, self)

    def check(self, schema: pa.Schema) -> None:
        """Refuse by name a column that would not come back as it is."""
        annotated = notes(schema).get("annotations", {})
        if self.is_text:
            self.guarded(pa.array(schema.names), "The header")
        for field in schema:
            kind, advice = plain_type(field.type), "Write Parquet."
            if self.name == "parquet":
                fits, advice = not _is_odd(kind) or _fits_parquet(field), "Write Arrow IPC."
            elif self.is_text:
                fits = not (_is_odd(kind) or "binary" in str(kind))
            else:  # an Arrow file has one dictionary to a column, and only the outermost are known
                fits = self.name == "arrows" or "dictionary<" not in str(kind)
                fits &= field.name not in annotated
            if not fits:
                held = "of a type of Parquet's own" if field.name in annotated else field.type
                raise ValueError(
                    f"Column {field.name!r} is {held}, which {self.name} cannot hold. {advice} "
                    f"To leave it out, pass drop=[{field.name!r}]."
                )

    def guarded(self, cells: pa.Array, holder: str) -> pa.Array:
        """Text is data, so it is changed for a spreadsheet's sake only on request."""
        if self.escapes:
            marked = pc.utf8_replace_slice(cells, 0, 0, "'")
            return pc.if_else(pc.match_substring_regex(cells, _ESCAPED), marked, cells)
        if (at := pc.index(pc.match_substring_regex(cells, _FORMULA), True).as_py()) >= 0:
            raise ValueError(
                f"{holder} holds {str(cells[at])[:60]!r}, which a spreadsheet would run as a "
                "formula. Pass escape_formulas=True to put an apostrophe before such text, or "
                "write Parquet to keep it as it is."
            )
        return cells


class _CsvWriter:
    """Each block is compressed apart. Readers take such streams, end to end, for one."""

    def __init__(self, schema: pa.Schema, form: Format) -> None:
        self._form, self._pointed = form, notes(schema).get("pointed", [])
        self._names = form.guarded(pa.array(schema.names), "The header").to_pylist()
        self._header = self.encode(schema.empty_table(), is_header=True)

    def encode(self, block: pa.Table, is_header: bool = False) -> pa.Buffer:
        columns = []
        for name, column in zip(block.column_names, block.columns, strict=True):
            kind = plain_type(column.type)
            if "string" in str(kind):
                column = self._form.guarded(column.cast(pa.large_string()), f"Column {name!r}")
            elif name in self._pointed:  # a carried 250.0, which Arrow would print as 250
                column = pa.array([x if x is None else repr(x) for x in column.to_pylist()], "str")
            columns.append(column.cast(pa.float32()) if kind == pa.float16() else column)
        options = csv.WriteOptions(
            include_header=is_header, delimiter="\t" if self._form.name == "tsv" else ","
        )
        sink, codec = pa.BufferOutputStream(), self._form.codec
        with sink if codec == "none" else pa.CompressedOutputStream(sink, codec) as stream:
            csv.write_csv(pa.Table.from_arrays(columns, self._names), stream, options)
        return sink.getvalue()

    def write(self, file: BinaryIO, pieces: Iterable[pa.Buffer]) -> None:
        file.write(self._header)
        for piece in pieces:
            file.write(piece)


class _ArrowWriter:
    def __init__(self, schema: pa.Schema, form: Format) -> None:
        self._schema = without_notes(schema)
        self._open = pa.ipc.new_file if form.name == "arrow" else pa.ipc.new_stream
        codec = None if form.codec == "none" else form.codec
        self._options = pa.ipc.IpcWriteOptions(compression=codec)

    def encode(self, block: pa.Table) -> pa.Table:
        return block

    def write(self, file: BinaryIO, pieces: Iterable[pa.Table]) -> None:
        with self._open(file, self._schema, options=self._options) as writer:
            for block in pieces:
                writer.write_table(block)


def _is_odd(kind: pa.DataType) -> bool:
    is_extension = isinstance(kind, pa.BaseExtensionType)
    return bool(kind.num_fields) or is_extension or pa.types.is_interval(kind)


def _fits_parquet(field: pa.Field) -> bool:
    try:
        ParquetWriter(pa.schema([field]), "none", 1).write(pa.BufferOutputStream(), [])
    except pa.ArrowException:
        return False
    return True
