"""Files and folders, on this machine or in an object store."""

import os
import posixpath
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.request import url2pathname

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from .._secrets import redacted
from ..exceptions import ParameterError

StrPath = str | os.PathLike[str]

STANDARD_STREAM = "-"
_URI = re.compile(r"([a-zA-Z][\w+.-]+)://([^/?]*)(.*?)(\?\w+=.*)?", re.DOTALL)  # ? may be a glob's
_HADOOP_SCHEME = re.compile("^s3[an]:")


class Status(NamedTuple):
    """Replacing or rewriting a file changes it."""

    is_folder: bool
    size: int | None
    modified: int | None


@dataclass(frozen=True)
class Place:
    path: str  # within the store, or absolute
    shown: str  # as the user wrote it, less any secret
    store: FileSystem | None = field(default=None, repr=False, compare=False)  # None if local

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Place":
        return Place(posixpath.join(self.path, name), posixpath.join(self.shown, name), self.store)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Place":
        """The root, or a bucket, is its own."""
        path = posixpath.dirname(self.path)
        shown = posixpath.dirname(self.shown.rstrip("/")) if self.store else path
        return Place(path, shown, self.store) if path else self

    @property
    def address(self) -> str:
        """The same however the place was reached."""
        return _HADOOP_SCHEME.sub("s3:", self.shown) if self.store else self.resolved().path

    def resolved(self) -> "Place":
        """Where links lead."""
        if self.store:
            return self
        return Place(Path(os.path.realpath(self.path)).as_posix(), self.shown)

    def holds(self, other: "Place") -> bool:
        """Whether it is the other place, or a folder above it."""
        return posixpath.join(other.address, "").startswith(posixpath.join(self.address, ""))

    def open(self) -> pa.NativeFile:
        return self.store.open_input_file(self.path) if self.store else pa.OSFile(self.path)

    def status(self) -> Status | None:
        """None if there is nothing here, or only a link to nothing."""
        if self.store:
            return _status(self.store.get_file_info(self.path))
        try:
            found = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Status(stat.S_ISDIR(found.st_mode), found.st_size, found.st_mtime_ns)

    def children(self) -> list[tuple[str, Status | None]]:
        """In a store, a file and a folder may have one name."""
        if self.store:
            found = self.store.get_file_info(FileSelector(self.path))
            return [(info.base_name, _status(info)) for info in found]
        return [(name, (self / name).status()) for name in os.listdir(self.path)]


def locate(given: StrPath | Place) -> Place:
    """A URI's path is taken as it is written, as the stores' own tools take it."""
    if isinstance(given, Place):
        return given
    text = os.fspath(given)
    if (uri := _URI.fullmatch(text)) is None:
        return Place(Path(text).absolute().as_posix(), text)
    scheme, host, path, query = uri.groups("")
    if scheme == "file":
        return locate(url2pathname(path))
    try:
        store, root = FileSystem.from_uri(_HADOOP_SCHEME.sub("s3:", f"{scheme}://{host}/{query}"))
    except (ValueError, OSError, ImportError) as error:
        # The library quotes what it was given, which may be any part of a secret.
        reason = "Check its form, and percent-encode its credentials" if ":" in host else error
        raise ParameterError(
            redacted(f"Cannot use {text}. {reason}. For a scheme of fsspec's, put fsspec+ first.")
        ) from None
    shown = redacted(f"{scheme}://{host}") + path
    return Place(posixpath.join(root, path.strip("/")).rstrip("/"), shown, store)


def _status(info: FileInfo) -> Status | None:
    if info.type == FileType.NotFound:
        return None
    return Status(info.type == FileType.Directory, info.size, info.mtime_ns)
