"""Running kernels side by side, safely inside someone else's process.

Threads live for one call, so a forked child inherits no pool and two callers share nothing.
"""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from copy import copy
from functools import cache, cached_property, lru_cache
from itertools import chain
from threading import Lock
from typing import Any, TypeVar

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from .limits import cpu_limits
from .progress import Progress

Result = TypeVar("Result")

_BYTES_PER_TASK = 1 << 22
_POLL_SECONDS = 0.1
_TASKS_PER_THREAD = 2
_MOST_SPLITS = 8  # of a task that is as long as it should be


def rows_per_task(row_bytes: int) -> int:
    """How many rows make a task of copying or reading long enough to hide its overhead."""
    return max(1, _BYTES_PER_TASK // max(row_bytes, 32))


def spans(total: int, step: int) -> Iterator[slice]:
    return map(slice, range(0, total, step), chain(range(step, total, step), [total]))


class Workers:
    """The threads that one call may use. Long kernels poll `stop`, which Ctrl-C sets."""

    def __init__(self, n_jobs: int | None = None, verbose: bool = False) -> None:
        self._n_jobs = n_jobs
        self._verbose = verbose
        self.stop = np.zeros(1, np.int64)
        self._pool: Any = None  # an executor, within `thread_pool`

    @cached_property
    def count(self) -> int:
        asked = self._n_jobs or 0
        if asked > 0:
            return asked
        limit = cpus = min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS, *cpu_limits())
        if asked < 0:
            return max(1, cpus + 1 + asked)
        # OpenMP's limit is the one that OMP_NUM_THREADS, threadpoolctl and joblib's processes set.
        for runtime in _libraries(len(sys.modules)).select(user_api="openmp").lib_controllers:
            limit = min(limit, runtime.num_threads)
        # joblib's other kinds of worker are told no share, and there may be one for each CPU.
        is_nested = joblib.parallel.get_active_backend()[0].nesting_level
        return 1 if limit == cpus and is_nested else limit

    def step(self, total: int, ideal: int, unit: int = 1) -> int:
        """`ideal` items to a task, or fewer if threads would be left idle; in whole `unit`s."""
        shared = -(-total // (_TASKS_PER_THREAD * self.count))
        return -(-min(max(shared, ideal // _MOST_SPLITS, 1), ideal) // unit) * unit

    @contextmanager
    def thread_pool(self) -> Iterator["Workers"]:
        """These workers on threads that serve many stages in turn. An error stops their tasks."""
        with ThreadPoolExecutor(self.count, "fastimb") as pool:
            pooled = copy(self)
            pooled._pool = pool
            try:
                yield pooled
            except BaseException:
                self.stop[0] = 1
                raise

    def each(
        self,
        task: Callable[[slice], object],
        total: int,
        step: int,
        label: str = "",
        *,
        slow: bool = False,
    ) -> None:
        """Call `task` on each span of `step` items.

        A single span runs inline unless it is `slow`: only a waiting thread can hear Ctrl-C.
        """
        with self.showing(label) if self._verbose else nullcontext() as progress:
            if total > step or (total and slow):
                self._run_threaded(task, total, step, progress)
            elif total:
                task(slice(0, total))
        if self.stop[0]:  # the next stage would read what was never written
            raise CancelledError("This call was interrupted. Make it again.")

    @contextmanager
    def showing(self, label: str) -> Iterator[Progress]:
        """A stage of work, shown if it has a label and the caller asked for progress."""
        progress = Progress(self._verbose and bool(label))
        with progress.stage(label):
            yield progress

    @contextmanager
    def beside(self, task: Callable[["Workers"], Result]) -> Iterator[Callable[[], Result]]:
        """Start a task on another thread, and give a way to its result.

        To leave early, as Ctrl-C does, stops that task alone. It runs anew if it is still wanted.
        """
        own = Workers(self.count, self._verbose)
        with own.thread_pool() as pooled:
            pending = pooled._pool.submit(copy_context().run, task, own)
            yield cache(lambda: task(self) if own.stop[0] else pending.result())
            pending.result()

    def _run_threaded(
        self, task: Callable[[slice], object], total: int, step: int, progress: Progress | None
    ) -> None:
        starts = iter(range(0, total, step))  # shared: each `next` is atomic
        reached = 0

        def work() -> None:
            nonlocal reached
            with suppress(CancelledError):  # so that the error that caused it is the one raised
                for start in starts:
                    if self.stop[0]:
                        return
                    task(slice(start, min(start + step, total)))
                    reached = max(reached, start)

        running = set()
        with nullcontext(self) if self._pool else self.thread_pool() as pooled:
            for _ in range(min(self.count, -(-total // step))):
                running.add(pooled._pool.submit(copy_context().run, work))
            while running:
                done, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if progress:
                    progress.reach(reached, total, "done")


# OpenMP's limit belongs to a thread, but BLAS's to the process: the last caller out lifts it.
_lock = Lock()
_blas_limit = ExitStack()
_callers = 0
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@lru_cache(1)
def _libraries(_n_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import brings more."""
    return ThreadpoolController()


@contextmanager
def serially() -> Iterator[None]:
    """Another library's work on one thread. More would add its sums in another order, or spin."""
    global _callers
    libraries = _libraries(len(sys.modules))
    with libraries.select(user_api="openmp").limit(limits=1):
        with _lock:
            if not _callers:
                _blas_limit.enter_context(libraries.select(user_api="blas").limit(limits=1))
            _callers += 1
        try:
            yield
        finally:
            with _lock:
                _callers -= 1
                if not _callers:
                    _blas_limit.close()
