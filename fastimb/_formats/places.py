"""Files and folders, on this machine or in an object store."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.request import url2pathname

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from .._secrets import redacted
from ..exceptions import ParameterError

StrPath = str | os.PathLike[str]

STANDARD_STREAM = "-"
DISK = LocalFileSystem()
_URI = re.compile(r"([a-zA-Z][\w+.-]+)://([^/?]*)(.*?)(\?\w+=.*)?", re.DOTALL)  # ? may be a glob's
_HADOOP_SCHEME = re.compile("^s3[an]:")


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

    @cached_property
    def address(self) -> str:
        """The same however the place was reached, through links too."""
        if self.store:
            return _HADOOP_SCHEME.sub("s3:", self.shown).rstrip("/")
        return Path(os.path.realpath(self.path)).as_posix()

    def open(self) -> pa.NativeFile:
        return (self.store or DISK).open_input_file(self.path)

    def status(self) -> FileInfo | None:
        """None if there is nothing here, or only a link to nothing."""
        found = (self.store or DISK).get_file_info(self.path)
        return None if found.type == FileType.NotFound else found

    def children(self) -> list[FileInfo]:
        """A store's file and folder may have one name. pyarrow would not list a broken link."""
        if self.store:
            return self.store.get_file_info(FileSelector(self.path))
        return DISK.get_file_info([(self / name).path for name in os.listdir(self.path)])


@contextmanager
def trying(what: str, *errors: type[Exception]) -> Iterator[None]:
    """A failure to read the input is a fault of the input, whichever library meets it."""
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError, *errors) as error:
        raise ValueError(f"Cannot {what}: {getattr(error, 'strerror', None) or error}") from None


def is_folder(status: FileInfo | None) -> bool:
    return status is not None and status.type == FileType.Directory


def locate(given: StrPath) -> Place:
    """A URI's path is taken as it is written, as the stores' own tools take it."""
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
