"""The files that paths, folders and globs stand for, and what each holds by its first bytes.

None is passed over in silence. pyarrow.dataset has no globs, skips broken links, and puts part-10
before part-9.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import dropwhile
from typing import Any

import pyarrow as pa
from pyarrow.fs import FileInfo, FileType

from .places import Place, is_folder, locate, trying

UNFINISHED = "_UNFINISHED"  # marks a folder while a job uploads it
DELTA = "Delta"
ICEBERG = "Iceberg"
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_LOGS = {
    "_delta_log": DELTA,
    ".hoodie": "Hudi",
    "_spark_metadata": "Spark streaming",
    UNFINISHED: UNFINISHED,
    "metadata": ICEBERG,
}
PARQUET, ARROW, ORC, CSV = "Parquet", "Arrow IPC", "ORC", "CSV"
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_HEAD_BYTES = 4096
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
}
_READ = {rb"PAR1[\x15\x19]": PARQUET, rb"ARROW1\0\0|\xff{4}": ARROW, rb"ORC(?![ -~])": ORC}
_TEXT = rb"(\xef\xbb\xbf)?\s*"
_REFUSED = {
    rb"PK\x03\x04.*(\[Content_Types\]\.xml|xl/)": "an Excel workbook",
    rb"PK\x03\x04.*opendocument": "an OpenDocument spreadsheet",
    rb"PK\x03\x04.{26,90}\.npy": "a NumPy archive",
    rb"PK(\x03\x04|\x05\x06)": "a zip archive",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x5d\0\0": "compressed with LZMA",
    rb"\x1f\x9d": "compressed with compress",
    rb"\xff\x06\0\0sNaPpY": "compressed with Snappy",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar[\0 ]": "a tar archive",
    rb"\xd0\xcf\x11\xe0": "an Excel 97 workbook",
    rb"PARE[^ -~]": "encrypted Parquet",
    rb"Obj\x01": "Avro",
    rb"FEA1[^ -~]": "Feather version 1",
    rb"SQLite format 3\0": "a SQLite database",
    rb".{8}DUCK.\0": "a DuckDB database",
    rb"\x89HDF": "HDF5",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"(RD[XA][23]\n)?X\n\0\0\0": "R data",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": "a Stata file",
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"%PDF-": "a PDF document",
    _TEXT + rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[': "JSON or JSON Lines",
    _TEXT + rb"(?i:<\?xml|<!doctype|<html|<table)": "XML or HTML",
    _TEXT + rb"(%[^\n]*\n\s*)*(?i:@relation)\s": "an ARFF or KEEL file",
    rb"[-+]?[0-9.]+( [0-9]+:[-+0-9.e]+)+ ?\r?\n": "a LIBSVM file",
}


@dataclass(eq=False)
class DataFile:
    place: Place
    keys: Mapping[str, pa.Scalar] = field(default_factory=dict)  # of columns that it does not store
    deleted: Any = ()  # the ascending positions of rows
    size: int = 0  # when it was listed
    changed_ns: int = 0
    folders: Sequence[str] = ()  # between it and the folder that holds all of the input

    def fields(self, stored: pa.Schema) -> dict[str | None, pa.Field]:
        """The file's own, by what the table now calls them."""
        return {own.name: own for own in stored}

    def renamed(self, batch: pa.RecordBatch, wanted: Collection[str]) -> pa.RecordBatch:
        return batch


def files_of(places: Sequence[Place]) -> list[DataFile]:
    """In the order given, and a folder's in natural order. Markers such as _SUCCESS are skipped."""
    found: dict[str, DataFile] = {}
    bases = []
    for place in places:
        base = place
        pattern: list[str] = []
        with trying(f"list {place}"):
            while (status := base.status()) is None and re.search(r"[*?\[]", base.path):
                pattern.insert(0, base.name)
                base = base.parent
        if status is None:
            raise ValueError(f"{place} is not a file or a folder.")
        files = [*_walk(base, pattern)] if is_folder(status) else [(base, status)]
        if not files:
            raise ValueError(f"{place} {'matches' if pattern else 'holds'} no files of data.")
        for own, info in sorted(files, key=_natural):
            # A path counts once. A link may stand for a copy or for the file, so it is refused.
            file = DataFile(own, size=info.size, changed_ns=info.mtime_ns or 0)
            first = found.setdefault(own.address, file).place
            if posixpath.normpath(first.path) != posixpath.normpath(own.path):
                raise ValueError(f"{first} and {own} are one file. Name only one of them.")
        bases.append((base if is_folder(status) else base.parent).path.rstrip("/").split("/"))
    shared = len(posixpath.commonprefix(bases))
    for file in found.values():
        file.folders = file.place.path.split("/")[shared:-1]
    return list(found.values())


def require_unchanged(files: Iterable[DataFile]) -> None:
    for file in files:
        now = file.place.status() or FileInfo(file.place.path)
        # A store may list a time more finely than it states it for one object.
        tick = 10**9 if file.place.store else 1
        if now.size != file.size or abs((now.mtime_ns or 0) - file.changed_ns) >= tick:
            raise ValueError(f"{file.place} changed while it was being read. Run the job again.")


def table_kind(folder: Place, names: Collection[str] = _LOGS) -> str | None:
    """Of a table whose log, and not its listing, says which rows it has."""
    if folder.name.endswith(ICEBERG_METADATA):
        return ICEBERG
    with suppress(OSError):  # what a job may not look at is not its input
        for name, kind in _LOGS.items():
            is_there = name in names and (folder / name).status()
            if is_there and (kind != ICEBERG or iceberg_versions(folder)):
                return kind
    return None


def iceberg_versions(folder: Place) -> list[str]:
    files = (folder / "metadata").children()
    return [file.base_name for file in files if file.path.endswith(ICEBERG_METADATA)]


def refuse_inside_tables(places: Iterable[Place], error: type[Exception] = ValueError) -> None:
    """No file is read or written behind a log's back."""
    seen: set[Place] = set()
    for place in places:
        folder = place if place.store else locate(place.address)
        while (folder := folder.parent) not in seen:
            seen.add(folder)
            if (kind := table_kind(folder)) == UNFINISHED:
                raise error(f"{folder} is unfinished: its job is still running, or has failed.")
            if kind:
                raise error(
                    f"{place} is inside the {kind} table {folder}, and only the table's log says "
                    "which files and rows count. Name a Delta or Iceberg table whole, or export it."
                )


def kind_of_all(files: list[DataFile]) -> str:
    (kind, one), *others = {_kind_of(file.place): file.place for file in files}.items()
    for unlike, other in others:
        raise ValueError(
            f"{one} is {kind}, but {other} is read as {unlike}. Choose the files with a glob, such "
            "as 'folder/**/*.parquet'."
        )
    return kind


def _kind_of(place: Place) -> str:
    """Any other format is refused by its name."""
    if place.name.lower().endswith(PARQUET_SUFFIXES):
        return PARQUET
    with trying(f"read {place}"), unpacked(place) as stream:
        kind = _first_match(_READ | _REFUSED, stream.read(_HEAD_BYTES))
        is_packed = not stream.seekable()
    if kind and (is_packed or kind not in _READ.values()):
        raise ValueError(
            f"{place} is {kind}{' inside a compressed file' * is_packed}, which is not read. "
            "Unpack it, or save it as Parquet, Arrow IPC, ORC or CSV. CSV may be packed with gzip, "
            "bzip2, zstd or LZ4."
        )
    return kind or CSV


def unpacked(place: Place) -> pa.NativeFile:
    file = place.open()
    codec = _first_match(_CODECS, file.read(10))
    file.seek(0)
    return pa.CompressedInputStream(file, codec) if codec else file


def _first_match(names: dict[bytes, str], head: bytes) -> str | None:
    return next((name for start, name in names.items() if re.match(start, head, re.DOTALL)), None)


def _walk(folder: Place, pattern: Sequence[str], *above: str) -> Iterator[tuple[Place, FileInfo]]:
    """A folder that a pattern matches is taken whole."""
    if (real := folder.address) in above:
        raise ValueError(f"{folder} is a link to a folder that holds it. Remove the link.")
    with trying(f"list {folder}"):
        children = folder.children()
    if table_kind(folder, {child.base_name for child in children}):
        refuse_inside_tables([folder / "*"])
    steps = list(dropwhile("**".__eq__, pattern))
    for child in children:
        name = child.base_name
        if (name[0] in "._" and "=" not in name) or name.endswith("_$folder$"):
            continue
        place = folder / name
        matches = not steps or fnmatchcase(name, steps[0])
        is_wanted = matches or len(steps) < len(pattern)  # ** goes deeper
        if is_wanted and child.type == FileType.NotFound:
            raise ValueError(f"{place} is a link to nothing. Mend or remove it.")
        if is_wanted and is_folder(child):
            yield from _walk(place, steps[1:] if matches else pattern, *above, real)
        elif matches and len(steps) <= 1:
            yield place, child


def _natural(file: tuple[Place, FileInfo]) -> tuple[list[list[Any]], str]:
    """part-10 follows part-9."""
    pieces = (re.split("([0-9]+)", name) for name in file[0].path.split("/"))
    return [[int(s) if i % 2 else s for i, s in enumerate(p)] for p in pieces], file[0].path
