"""Columns whose values are in the names of folders, such as day=2024-01-31.

pyarrow.dataset decodes them. It would read 007 as 7, and it escapes letters outside ASCII in a way
that Spark misreads, so the types and the names that are written are decided here.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.dataset as ds

from .._jobs.plain import plain_type
from ..exceptions import ParameterError
from .listing import DataFile
from .schemas import PARTITIONS, SPARK, recorded
from .selection import Names, Selection, check_names

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255
_KEY_TYPES = r"u?int\d|bool|date32|timestamp|(large_)?string"
_WHOLE = "0|-?[1-9][0-9]{0,17}"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOMENT = rf"{_DAY} [0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(\.[0-9]+)?"
_TYPES = [(pa.int64(), _WHOLE), (pa.date32(), _DAY), (pa.timestamp("us"), _MOMENT)]
_SPARK_TYPES = [(pa.int32(), _WHOLE), *_TYPES, (pa.float64(), r"-?[0-9]+\.[0-9]+(E-?[0-9]+)?")]


def texts_in(folders: Sequence[str]) -> dict[str, str | None]:
    names = dict.fromkeys(unquote(name.partition("=")[0]) for name in folders if "=" in name)
    levels = ds.HivePartitioning(pa.schema((name, pa.string()) for name in names))
    found = ds.get_partition_keys(levels.parse("/".join([*folders, ""])))
    return {name: found[name] for name in names}


def partitioned(
    files: list[DataFile], first: pa.Schema, selection: Selection
) -> tuple[list[DataFile], Selection]:
    """The files in which a row may pass, with their keys, and what is left to ask of their rows.

    A column that the `first` file stores overrules a folder's name.
    """
    found = [texts_in(file.folders) for file in files]
    for texts, file in zip(found, files, strict=True):
        if list(texts) != list(found[0]):
            raise ValueError(f"{files[0].place} and {file.place} have different partition columns.")
    columns = {name: _typed(name, [texts[name] for texts in found], first) for name in found[0]}
    for at, file in enumerate(files):
        file.keys = {name: values[at] for name, values in columns.items()}
    settled = columns.keys() - first.names
    admitted = [file for file in files if selection.admits({n: file.keys[n] for n in settled})]
    left = [condition for condition in selection.where if condition.column not in settled]
    return (admitted, replace(selection, where=left)) if admitted else (files[:1], selection)


def _typed(name: str, texts: list[str | None], first: pa.Schema) -> pa.Array:
    """As the program that wrote the first file would read them."""
    entries = first.metadata or {}
    cells = pa.array(texts, pa.string())
    known = [(f.type, "(?s).*") for f in recorded(entries, PARTITIONS) if f.name == name]
    for kind, pattern in known or (_SPARK_TYPES if SPARK in entries else _TYPES):
        if all(text is None or re.fullmatch(pattern, text) for text in texts):
            with suppress(pa.ArrowInvalid):
                return cells.cast(kind)
    return cells


def check_keys(schema: pa.Schema, by: Names) -> None:
    check_names(schema.names, by)
    if len(set(by)) < len(by) or len(by) == len(schema):
        raise ParameterError("Partition by each column once at most, and not by all of them.")
    for field in map(schema.field, by):
        if not re.match(_KEY_TYPES, str(plain_type(field.type))):
            raise ValueError(
                f"Column {field.name!r} is {field.type}, but folders are named only after text, "
                "integers, flags, dates and times. Partition by another column."
            )
        if not re.fullmatch(r"[^_./\\=%?\0][^/\\=%?\0]*", field.name):
            raise ValueError(
                f"Other readers would skip or misread folders named after column {field.name!r}. "
                "Partition by one that does not start with _ or a dot, or hold /, \\, =, % or ?."
            )


def folder_name(column: str, value: Any) -> str:
    """One name, whatever the value holds. DuckDB and polars do not decode the column's part."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if isinstance(value, datetime) and value.tzinfo:
        text = value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    escaped = "".join(quote(letter, safe="") if letter.isascii() else letter for letter in text)
    name = f"{column}={_NULL if value is None else escaped}"
    if text in ("", _NULL) or len(name.encode()) > _LONGEST_NAME:
        fault = "Spark cannot tell from null in" if text in ("", _NULL) else "is too long for"
        raise ValueError(
            f"Column {column!r} holds {text[:60]!r}, which {fault} a folder's name. Replace that "
            "value, or partition by another column."
        )
    return name
