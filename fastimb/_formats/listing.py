"""The files that paths, folders and globs stand for. None is passed over in silence.

pyarrow.dataset has no globs, skips broken links, and puts part-10 before part-9.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile
from typing import Any, NamedTuple

from pyarrow.fs import FileInfo, FileType

from .._engine.notices import setting
from .places import Place, is_folder, locate

UNFINISHED = "_UNFINISHED"  # marks a folder while a job uploads it
DELTA, ICEBERG = "Delta", "Iceberg"
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_LOGS = {"_delta_log": DELTA, ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}
_LOGS[UNFINISHED] = UNFINISHED


class Listed(NamedTuple):
    place: Place
    status: FileInfo
    folders: Sequence[str] = ()  # between it and the folder that holds all of the input


def files_of(places: Sequence[Place]) -> list[Listed]:
    """In the order given, and a folder's in natural order. Markers such as _SUCCESS are skipped."""
    found, bases = dict[str, Listed](), []
    for place in places:
        base, pattern = place, list[str]()
        try:
            while (status := base.status()) is None and re.search(r"[*?\[]", base.path):
                base, pattern = base.parent, [base.name, *pattern]
        except OSError as error:
            raise ValueError(f"Cannot list {place}: {error}") from None
        if status is None:
            raise ValueError(f"{place} is not a file or a folder.")
        files = [*_walk(base, pattern, ())] if is_folder(status) else [Listed(base, status)]
        if not files:
            raise ValueError(f"{place} {'matches' if pattern else 'holds'} no files of data.")
        for file in sorted(files, key=_natural):
            # A path counts once. A link may stand for a copy or for the file, so it is refused.
            first = found.setdefault(file.place.address, file).place
            if posixpath.normpath(first.path) != posixpath.normpath(file.place.path):
                raise ValueError(f"{first} and {file.place} are one file. Name only one of them.")
        bases.append(base if is_folder(status) else base.parent)
    shared = len(posixpath.commonprefix([base.path.rstrip("/").split("/") for base in bases]))
    return [file._replace(folders=file.place.path.split("/")[shared:-1]) for file in found.values()]


def table_kind(folder: Place, names: Collection[str] | None = None) -> str | None:
    """Of a table whose log, and not its listing, says which rows it has."""
    if folder.name.endswith(ICEBERG_METADATA):
        return ICEBERG
    with suppress(OSError):  # what a job may not look at is not its input
        if names is None:
            names = [name for name in (*_LOGS, "metadata") if (folder / name).status()]
        for log in filter(names.__contains__, _LOGS):
            return _LOGS[log]
        files = (folder / "metadata").children() if "metadata" in names else ()
        return ICEBERG if any(file.path.endswith(ICEBERG_METADATA) for file in files) else None
    return None


def tables_above(places: Iterable[Place]) -> Iterator[tuple[Place, str, Place]]:
    """A place, and the kind and folder of a table that holds it."""
    seen: set[Place] = set()
    for place in places:
        folder = place if place.store else locate(place.address)
        while (folder := folder.parent) not in seen:
            seen.add(folder)
            if kind := table_kind(folder):
                yield place, kind, folder


def inside(place: Place, kind: str, table: Place) -> ValueError:
    if kind == UNFINISHED:
        return ValueError(f"{table} is unfinished: its job is still running, or has failed.")
    advice = f"Name the table alone, {table}, and choose rows with {setting(where=...)}"
    return ValueError(
        f"{place} has files of a {kind} table, and only the table's log says which of their rows "
        f"are deleted. {advice if kind in (DELTA, ICEBERG) else 'Export the table as Parquet.'}"
    )


def _walk(folder: Place, pattern: Sequence[str], above: tuple[str, ...]) -> Iterator[Listed]:
    """A folder that a pattern matches is taken whole."""
    if (real := folder.address) in above:
        raise ValueError(f"{folder} is a link to a folder that holds it. Remove the link.")
    try:
        children = folder.children()
    except OSError as error:
        raise ValueError(f"Cannot list {folder}: {error.strerror or error}") from None
    if kind := table_kind(folder, {child.base_name for child in children}):
        raise inside(folder, kind, folder)
    steps = list(dropwhile("**".__eq__, pattern))
    for child in children:
        if ((name := child.base_name)[0] in "._" and "=" not in name) or name.endswith("_$folder$"):
            continue
        place, matches = folder / name, not steps or fnmatchcase(name, steps[0])
        is_wanted = matches or len(steps) < len(pattern)  # ** goes deeper
        if is_wanted and child.type == FileType.NotFound:
            raise ValueError(f"{place} is a link to nothing. Mend or remove it.")
        if is_wanted and is_folder(child):
            yield from _walk(place, steps[1:] if matches else pattern, (*above, real))
        elif matches and len(steps) <= 1:
            yield Listed(place, child)


def _natural(file: Listed) -> tuple[list[list[Any]], str]:
    """part-10 follows part-9."""
    pieces = (re.split("([0-9]+)", name) for name in file.place.path.split("/"))
    return [[int(s) if i % 2 else s for i, s in enumerate(p)] for p in pieces], file.place.path
