"""Arrays with an entry for each row, which go to scratch files past an allowance of memory.

Such an array is a mapped file, so a method uses it as it would any other. The system can take its
pages back at any time. They count as resident until it does, so a thread keeps handing them back.
"""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.classes import Classes
from .._engine.threads import spans
from .scratch import Folder, scratch_error

MAPPED_BYTES = 48 * 10**6  # that can be touched before the thread next runs

_STEP = 1 << 17
_SMALLEST_PAGED = 1 << 12
_SMALLEST_FILE = 1 << 22  # shorter arrays share one, since each holds a file descriptor
_MOST_GROWTH = 1 << 23  # of the mapped pages, before they are handed back
_POLL_SECONDS = 0.002
_ALIGNMENT = 64
_ZEROS = bytes(1 << 16)
_NOTHING = np.empty(0, np.uint8)
_RESIDENCE = "/proc/self/statm"


@dataclass(frozen=True)
class PagedClasses(Classes):
    """Ids are what a job holds most of, so they are narrow, and are listed a span at a time."""

    zeros: Callable[..., np.ndarray] = np.zeros  # a `Pager`'s, where there is one

    @property
    def id_type(self) -> type:
        return np.int32 if len(self.codes) < 2**31 else np.int64

    def everyone(self) -> np.ndarray:
        return self._gathered(lambda span: np.arange(span.start, span.stop), len(self.codes))

    def members(self, code: int) -> np.ndarray:
        return self.rows_where(lambda span: self.codes[span] == int(code))

    def rows_where(self, test: Callable[[slice], np.ndarray]) -> np.ndarray:
        return self._gathered(lambda s: np.flatnonzero(test(s)) + s.start, len(self.codes))

    def marked(self, ids: np.ndarray, marks: np.ndarray) -> np.ndarray:
        return self._gathered(lambda span: ids[span][marks[ids[span]]], len(ids))

    def _gathered(self, part: Callable[[slice], np.ndarray], total: int) -> np.ndarray:
        """The parts of a range end to end. Each is made twice, so that they are never all held."""
        cuts = list(spans(total, _STEP))
        edges = np.cumsum([0, *map(len, map(part, cuts))])
        whole = self.zeros(edges[-1], self.id_type)
        for span, start, stop in zip(cuts, edges, edges[1:], strict=False):
            whole[start:stop] = part(span)
        return whole


class Pager:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.allow(float("inf"))
        self._maps: list[weakref.ref[mmap.mmap]] = []
        self._unused: np.ndarray = _NOTHING  # of the last file
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._trimmer = threading.Thread(target=self._trim, name="fastimb", daemon=True)

    def allow(self, n_bytes: float) -> None:
        """So many bytes of the arrays made from now on stay in memory, first come first served."""
        self._allowance = n_bytes
        self._held: dict[object, int] = {}

    def close(self) -> None:
        self._closed.set()
        if self._trimmer.is_alive():
            self._trimmer.join()

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
        size = np.dtype(dtype).itemsize * int(np.prod(shape))
        if size < _SMALLEST_PAGED or sum(self._held.copy().values()) + size <= self._allowance:
            array = np.zeros(shape, dtype)
            key = object()
            self._held[key] = size
            weakref.finalize(array, self._held.pop, key)
            return array
        with self._lock:
            if size > len(self._unused):
                self._unused = np.frombuffer(self._mapped(max(size, _SMALLEST_FILE)), np.uint8)
            array = self._unused[:size].view(dtype).reshape(shape)
            rest = self._unused[size + -size % _ALIGNMENT :]
            self._unused = rest if len(rest) else _NOTHING  # or it would keep the file
        return array

    def _mapped(self, size: int) -> mmap.mmap:
        try:
            with tempfile.TemporaryFile(prefix="fastimb-", dir=self._folder) as file:
                for span in spans(size, len(_ZEROS)):  # a hole on a full disk would be a SIGBUS
                    file.write(_ZEROS[: span.stop - span.start])
                file.flush()
                pages = mmap.mmap(file.fileno(), size)
        except OSError as error:
            raise scratch_error(self._folder, error) from None
        self._maps = [*(held for held in self._maps if held() is not None), weakref.ref(pages)]
        if self._trimmer.ident is None and os.path.exists(_RESIDENCE):
            self._trimmer.start()
        return pages

    def _trim(self) -> None:
        with open(_RESIDENCE, "rb", buffering=0) as residence:

            def mapped() -> int:
                return int(os.pread(residence.fileno(), 128, 0).split()[2]) * mmap.PAGESIZE

            least = 0
            while not self._closed.wait(_POLL_SECONDS):
                if (now := mapped()) > least + _MOST_GROWTH:
                    self._hand_back()
                    least = mapped()
                least = min(least, now)

    def _hand_back(self) -> None:
        for held in self._maps:
            if (pages := held()) is not None:
                pages.madvise(mmap.MADV_DONTNEED)
