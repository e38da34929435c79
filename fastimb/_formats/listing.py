"""The files that paths, folders and globs stand for. None is passed over in silence."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import dropwhile
from typing import NamedTuple

from .places import Place, Status

UNFINISHED = "_UNFINISHED"  # marks a folder while a job uploads it
DELTA, ICEBERG = "Delta", "Iceberg"
_LOGS = {"_delta_log": DELTA, ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}
_LOGS[UNFINISHED] = UNFINISHED
_WILD = re.compile(r"[*?\[]")


class Listed(NamedTuple):
    place: Place
    status: Status
    folders: tuple[str, ...] = ()  # between it and the folder that holds all of the input


def files_of(places: Sequence[Place]) -> list[Listed]:
    """In the order given, and a folder's in natural order. Markers such as _SUCCESS are skipped."""
    found, bases = list[Listed](), []
    for place in places:
        base, pattern = place, list[str]()
        with _listing(place):
            while (status := base.status()) is None and _WILD.search(base.path):
                base, pattern = base.parent, [base.name, *pattern]
        if status is None:
            raise ValueError(f"{place} is not a file or a folder.")
        files = [*_walk(base, pattern, ())] if status.is_folder else [Listed(base, status)]
        if not files:
            raise ValueError(f"{place} {'matches' if pattern else 'holds'} no files of data.")
        found += sorted(files, key=_natural)
        bases.append(base if status.is_folder else base.parent)
    shared = len(posixpath.commonprefix([base.path.rstrip("/").split("/") for base in bases]))
    return [f._replace(folders=(*f.place.path.split("/")[shared:-1],)) for f in _once(found)]


def table_kind(folder: Place, names: Collection[str] | None = None) -> str | None:
    """Of a table whose log, and not its listing, says which rows it has."""

    def has(name: str) -> bool:
        return name in names if names is not None else (folder / name).status() is not None

    with suppress(OSError):  # what a job may not look at is not its input
        for log, kind in _LOGS.items():
            if has(log):
                return kind
        files = (folder / "metadata").children() if has("metadata") else ()
        return ICEBERG if any(is_iceberg_metadata(name) for name, _ in files) else None
    return None


def is_iceberg_metadata(name: str) -> bool:
    return name.endswith((".metadata.json", ".metadata.json.gz"))


def tables_above(places: Sequence[Place]) -> Iterator[tuple[Place, str, Place]]:
    """A place, and the kind and folder of a table that holds it."""
    seen: set[Place] = set()
    for place in places:
        folder = place.resolved()
        while (folder := folder.parent) not in seen:
            seen.add(folder)
            if kind := table_kind(folder):
                yield place, kind, folder


def inside(place: Place, kind: str, table: Place) -> ValueError:
    if kind == UNFINISHED:
        return ValueError(f"{table} is unfinished: its job is still running, or has failed.")
    advice = f"Name the table alone, {table}, and choose rows with where=..."
    return ValueError(
        f"{place} has files of a {kind} table, and only the table's log says which of their rows "
        f"are deleted. {advice if kind in (DELTA, ICEBERG) else 'Export the table as Parquet.'}"
    )


def _walk(folder: Place, pattern: Sequence[str], above: tuple[str, ...]) -> Iterator[Listed]:
    """A folder that a pattern matches is taken whole."""
    if (real := folder.resolved().path) in above:
        raise ValueError(f"{folder} is a link to a folder that holds it. Remove the link.")
    with _listing(folder):
        children = folder.children()
    if kind := table_kind(folder, dict(children)):
        raise inside(folder, kind, folder)
    steps = list(dropwhile("**".__eq__, pattern))
    for name, status in children:
        if (name[0] in "._" and "=" not in name) or name.endswith("_$folder$"):
            continue
        place, matches = folder / name, not steps or fnmatchcase(name, steps[0])
        goes_deeper = len(steps) < len(pattern)
        if status is None:
            if matches or goes_deeper:
                raise ValueError(f"{place} is a link to nothing. Mend or remove it.")
        elif not status.is_folder:
            yield from [Listed(place, status)] if matches and len(steps) <= 1 else []
        elif matches or goes_deeper:
            yield from _walk(place, steps[1:] if matches else pattern, (*above, real))


@contextmanager
def _listing(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"Cannot list {place}: {error.strerror or error}") from None


def _natural(file: Listed) -> tuple[list[list[str | int]], str]:
    """part-10 follows part-9."""
    pieces = (re.split("([0-9]+)", name) for name in file.place.path.split("/"))
    numbered = [[int(s) if i % 2 else s for i, s in enumerate(name)] for name in pieces]
    return numbered, file.place.path


def _once(files: list[Listed]) -> list[Listed]:
    """A path counts once. A link may stand for a copy or for the file itself, so it is refused."""
    first: dict[str, Listed] = {}
    for file in files:
        earlier = first.setdefault(file.place.address, file).place
        if posixpath.normpath(earlier.path) != posixpath.normpath(file.place.path):
            raise ValueError(f"{earlier} and {file.place} are one file. Name only one of them.")
    return list(first.values())
