"""What a file holds, by its first bytes."""

import re

import pyarrow as pa

from .places import Place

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
_UNPACK = "Unpack it first: gzip, bzip2, zstd and LZ4 are the compressions that are read."
_CONVERT = "Save it as Parquet, Arrow IPC, ORC or CSV."
_TEXT = rb"(\xef\xbb\xbf)?\s*"
_REFUSED = {
    rb"PK\x03\x04.*(\[Content_Types\]\.xml|xl/)": ("an Excel workbook", _CONVERT),
    rb"PK\x03\x04.*opendocument": ("an OpenDocument spreadsheet", _CONVERT),
    rb"PK\x03\x04.{26,90}\.npy": ("a NumPy archive", _CONVERT),
    rb"PK(\x03\x04|\x05\x06)": ("a zip archive", _UNPACK),
    rb"\xfd7zXZ": ("compressed with xz", _UNPACK),
    rb"\x5d\0\0": ("compressed with LZMA", _UNPACK),
    rb"\x1f\x9d": ("compressed with compress", _UNPACK),
    rb"\xff\x06\0\0sNaPpY": ("compressed with Snappy", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb".{257}ustar[\0 ]": ("a tar archive", _UNPACK),
    rb"\xd0\xcf\x11\xe0": ("an Excel 97 workbook", _CONVERT),
    rb"PARE[^ -~]": ("encrypted Parquet", "Decrypt it first."),
    rb"Obj\x01": ("Avro", _CONVERT),
    rb"FEA1[^ -~]": ("Feather version 1", _CONVERT),
    rb"SQLite format 3\0": ("a SQLite database", _CONVERT),
    rb".{8}DUCK.\0": ("a DuckDB database", _CONVERT),
    rb"\x89HDF": ("HDF5", _CONVERT),
    rb"\x93NUMPY": ("a NumPy array", _CONVERT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _CONVERT),
    rb"(RD[XA][23]\n)?X\n\0\0\0": ("R data", _CONVERT),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", _CONVERT),
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": ("a Stata file", _CONVERT),
    rb"\$FL[23]@": ("an SPSS file", _CONVERT),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", _CONVERT),
    rb"%PDF-": ("a PDF document", _CONVERT),
    _TEXT + rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[': ("JSON or JSON Lines", _CONVERT),
    _TEXT + rb"(?i:<\?xml|<!doctype|<html|<table)": ("XML or HTML", _CONVERT),
    _TEXT + rb"(%[^\n]*\n\s*)*(?i:@relation)\s": ("an ARFF or KEEL file", _CONVERT),
    rb"[-+]?[0-9.]+( [0-9]+:[-+0-9.e]+)+ ?\r?\n": ("a LIBSVM file", _CONVERT),
}


def kind_of_all(files: list[Place]) -> str:
    found = {_kind_of(file): file for file in files}
    kind, *others = found
    if others:
        raise ValueError(
            f"{found[kind]} is {kind}, but {found[others[0]]} is read as {others[0]}. Choose the "
            "files with a glob, such as 'folder/**/*.parquet'."
        )
    return kind


def _kind_of(place: Place) -> str:
    """Any other format is refused by its name."""
    if place.name.lower().endswith(PARQUET_SUFFIXES):
        return PARQUET
    try:
        with unpacked(place) as stream:
            head, is_packed = stream.read(_HEAD_BYTES), not stream.seekable()
    except OSError as error:
        raise ValueError(f"Cannot read {place}: {error}") from None
    for pattern, kind in _READ.items():
        if re.match(pattern, head):
            if is_packed:
                raise ValueError(f"{place} is {kind} inside a compressed file. Unpack it first.")
            return kind
    for pattern, (name, advice) in _REFUSED.items():
        if re.match(pattern, head, re.DOTALL):
            raise ValueError(f"{place} is {name}, which is not read. {advice}")
    return CSV


def unpacked(place: Place) -> pa.NativeFile:
    file = place.open()
    head = file.read_at(min(10, file.size()), 0)
    file.seek(0)
    codec = next((codec for pattern, codec in _CODECS.items() if re.match(pattern, head)), None)
    return file if codec is None else pa.CompressedInputStream(file, codec)
