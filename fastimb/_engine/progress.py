"""Stages of work: timed always, and shown as bars on a terminal or log lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil, inf
from time import perf_counter, strftime

from .._kernels import cache

_BAR = 16  # so that a line fits 80 columns
_SECONDS_BETWEEN_BARS = 0.1
_SECONDS_BETWEEN_LINES = 10.0
_NO_PASSES = 0, 0, -inf


class Progress:
    def __init__(self, verbose: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._verbose = verbose
        if verbose:
            cache.verbose.set()
        self._is_terminal = verbose and sys.stderr.isatty()
        self._stage = ""
        self._shown_at = 0.0
        self._pass = _NO_PASSES  # which of how many, and when they end
        self._counted = "", 0, ""  # the stage, total and unit of the latest count
        self._first = 0.0, 0  # when that count began, and from what
        self._done = 0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._stage = name
        start = perf_counter()
        self._show(0, "started")
        try:
            yield
            self.seconds[name] = round(perf_counter() - start, 3)
            self._show(1, f"done in {self.seconds[name]:.1f} s")
        finally:
            if self._is_terminal:
                print(file=sys.stderr)

    def reach(self, done: int, total: int, unit: str = "rows") -> None:
        now = perf_counter()
        counted = self._stage, total, unit
        if counted != self._counted or done <= self._done:
            self._counted = counted
            self._first = (now, done)
        self._done = done
        began, first = self._first
        pause = _SECONDS_BETWEEN_BARS if self._is_terminal else _SECONDS_BETWEEN_LINES
        if now - self._shown_at >= pause:
            state = f"{done:,} of {total:,} {unit}"
            number, count, end = self._pass
            if count:
                state += f", pass {number + 1} of {count}"
            if end > now:
                state += f", {_duration(end - now)} left"
            elif first < done < total and number + 1 >= count:
                state += f", {_duration((now - began) * (total - done) / (done - first))} left"
            self._show(done / max(total, 1), state)

    def passes(self, count: int) -> Iterator[int]:
        """Count through several passes, and estimate the time left from those that are done."""
        start = perf_counter()
        for number in range(count):
            self._pass = number, count, start + (perf_counter() - start) * count / max(number, 1)
            yield number
        self._pass = _NO_PASSES

    def _show(self, share: float, state: str) -> None:
        self._shown_at = perf_counter()
        if self._is_terminal:
            bar = "#" * int(_BAR * share)
            print(f"\r{self._stage:<10}[{bar:<{_BAR}}] {state:<50}", end="", file=sys.stderr)
        elif self._verbose:
            print(f"{strftime('%Y-%m-%dT%H:%M:%S%z')} {self._stage}: {state}", file=sys.stderr)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
