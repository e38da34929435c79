"""Scratch space: spill files of tables, and folders that are cleared after a killed job."""

import mmap
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import SEEK_END, PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from .._containers.frames.column import Names
from .._engine.notices import setting

Folder = str | PathLike[str] | None  # None is the system's temporary one

_SMALLEST_FILE = 1 << 28  # before another is begun
_FILES_PER_GROWTH = 16  # files are longer as more is written, so few are ever open
_PREFIX = "fastimb-job-"
_LOCK = "lock"


class _File:
    """Closed, which frees its space, once no table in it is wanted."""

    def __init__(self, file: IO[bytes]) -> None:
        self.name = file.name
        self.fileno = file.fileno
        self.close = weakref.finalize(self, file.close)


class Spilled(NamedTuple):
    file: IO[bytes] | _File | str
    offset: int
    size: int

    def mapped(self) -> pa.Table:
        """Touched pages count as resident, so each mapping lasts only as long as its table."""
        return pa.ipc.open_stream(pa.py_buffer(self._pages())).read_all()

    def copied(self) -> pa.Table:
        """For many small tables at once, since a mapping holds a file descriptor."""
        with self._pages() as pages:
            return pa.ipc.open_stream(pages[:]).read_all()

    def _pages(self) -> mmap.mmap:
        if not isinstance(self.file, str):
            return mmap.mmap(
                self.file.fileno(), self.size, access=mmap.ACCESS_READ, offset=self.offset
            )
        try:
            with open(self.file, "rb") as file:
                return self._replace(file=file)._pages()
        except FileNotFoundError:
            raise ValueError(
                f"A worker cannot see {self.file}. Name a folder that all share, with "
                f"{setting(scratch=...)}"
            ) from None


class SpilledRun(NamedTuple):
    """A split."""

    tables: list[Spilled]

    def blocks(self, n_bytes: int, columns: Names | None = None) -> Iterator[pa.Table]:
        for table in map(Spilled.mapped, self.tables):
            yield table if columns is None else table.select(columns)


class SpillFiles(ExitStack):
    """Files without names, which the system reclaims however the process ends, unless others must
    be able to open them. All are closed on exit."""

    def __init__(self, folder: Folder = None, is_named: bool = False) -> None:
        super().__init__()
        self.folder = folder or tempfile.gettempdir()
        self.is_named = is_named
        self._idle: list[_File] = []  # the system lets one thread at a time write to a file
        self._written = 0
        self._lengths: Any = weakref.WeakKeyDictionary()  # of the files that are still open
        self._room = shutil.disk_usage(self.folder).free

    def free_bytes(self) -> int:
        """A file system such as ZFS or NFS is slow to count what has just been written."""
        return min(shutil.disk_usage(self.folder).free, self._room - sum(self._lengths.values()))

    def put(self, table: pa.Table) -> Spilled:
        try:
            file = self._take_file()
            with open(file.fileno(), "wb", closefd=False) as stream:
                end = stream.seek(0, SEEK_END)
                start = stream.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
                with pa.ipc.new_stream(stream, table.schema) as writer:
                    writer.write_table(table)
                size = stream.tell() - start
            self._written += size
            self._lengths[file] = start + size
            longest = max(_SMALLEST_FILE, self._written // _FILES_PER_GROWTH)
            if self.is_named or start + size < longest:
                self._idle.append(file)
            return Spilled(file.name if self.is_named else file, start, size)
        except OSError as error:
            raise scratch_error(self.folder, error) from None

    def _take_file(self) -> _File:
        try:
            return self._idle.pop()
        except IndexError:
            create = tempfile.NamedTemporaryFile if self.is_named else tempfile.TemporaryFile
            file = _File(create(buffering=0, prefix="fastimb-", dir=self.folder))
            self.callback(file.close)
            return file


def scratch_error(folder: Folder, error: OSError) -> OSError:
    return OSError(
        f"Cannot write to the scratch folder {folder}: {error.strerror or error}. Free some "
        f"space, or name another with {setting(scratch=...)}"
    )


@contextmanager
def own_folder(within: str | PathLike[str], prefix: str = _PREFIX) -> Iterator[str]:
    """For files with names. It holds a lock, which the system lifts however the process ends."""
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=within) as folder,
        open(draft := Path(folder, "unlocked"), "wb") as file,
    ):
        if _lock(file.fileno()):  # and only then can another job find it
            draft.rename(draft.with_name(_LOCK))
        yield folder


def clear_abandoned(within: str | PathLike[str], prefix: str = _PREFIX) -> None:
    for folder in Path(within).glob(f"{prefix}*"):
        with suppress(OSError), open(folder / _LOCK, "r+b") as file:
            if _lock(file.fileno()):
                shutil.rmtree(folder)


def _lock(descriptor: int) -> bool:
    with suppress(ImportError, OSError):  # Windows has no such module
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
