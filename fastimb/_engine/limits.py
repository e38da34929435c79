"""What this process may use, by its control groups too; and refusing an output that cannot fit."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_ROOT = Path("/sys/fs/cgroup")
_ALWAYS_FITS = 1 << 26


def memory_limit() -> int:
    """Bytes that this process may use: the least of the machine's, container's and its own."""
    limits = [sys.maxsize]
    for found in *_read("", "memory.max"), *_read("memory", "memory.limit_in_bytes"):
        limits += found
    if sys.platform != "win32":
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(n_rows: int, row_bytes: float, advice: str) -> None:
    needed = n_rows * row_bytes
    if needed > _ALWAYS_FITS and needed > (limit := memory_limit()):
        raise MemoryError(
            f"sampling_strategy asks for {n_rows:,} rows, which need {needed / 1e9:,.1f} GB, but "
            f"this process may use {limit / 1e9:,.1f} GB. {advice}"
        )


@cache
def cpu_limits() -> list[int]:
    found = [*_read("", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in found if quota > 0]


def _read(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that has them. Version 2 has no controller."""
    own = Path()
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
    # A container may see its own group as the root, so every level is tried.
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):  # absent, or "max"
            texts = [(_ROOT / controller / group / name).read_text() for name in names]
            yield [int(word) for word in " ".join(texts).split()]
