"""Running a job's steps in this process, with its tables in a scratch file."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from ._input import StrPath


class _Spilled(NamedTuple):
    offset: int
    size: int


class ScratchRunner:
    """The file has no name, so the system reclaims it however the process ends."""

    lanes = 1
    threads: int | None = None

    def __init__(self, folder: StrPath | None = None) -> None:
        self._folder = folder or tempfile.gettempdir()
        self._file = tempfile.TemporaryFile(buffering=0, prefix="fastimb-", dir=folder)  # noqa: SIM115
        self._end = 0

    def close(self) -> None:
        self._file.close()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*map(self._load, arguments))

    def share(self, value: Any) -> Any:
        return value

    def keep(self, tables: Iterable[Any]) -> list[Any]:
        return [self._spill(self._load(table)) for table in tables]

    def fetch(self, handles: Iterable[Any]) -> Iterator[Any]:
        return map(self._load, handles)

    def _spill(self, table: pa.Table) -> _Spilled:
        start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY
        try:
            with open(self._file.fileno(), "wb", closefd=False) as file:
                file.seek(start)
                with pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table)
                self._end = file.tell()
        except OSError as error:
            raise OSError(
                f"Cannot write to the scratch folder {self._folder}: {error.strerror or error}. "
                "Free some space, or name another with --scratch."
            ) from None
        return _Spilled(start, self._end - start)

    def _load(self, handle: Any) -> Any:
        """Touched pages count as resident, so each mapping lasts only as long as its table."""
        if not isinstance(handle, _Spilled):
            return handle
        offset, size = handle
        pages = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=offset)
        return pa.ipc.open_stream(pa.py_buffer(pages)).read_all()
