"""Time, peak memory, and a description of the machine."""

import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import joblib

_ENOUGH_SECONDS = 3
_MOST_ROUNDS = 200
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def restart_with_plain_blas():
    """Start again without the variables that would hold the peers' BLAS to an older processor."""
    if any(name in os.environ for name in _SLOWING_VARIABLES):
        plain = {name: text for name, text in os.environ.items() if name not in _SLOWING_VARIABLES}
        sys.exit(subprocess.run([sys.executable, *sys.orig_argv[1:]], env=plain).returncode)


def rounds_for(seconds):
    """How often to run something that takes this long."""
    return int(min(max(_ENOUGH_SECONDS // seconds, 1), _MOST_ROUNDS))


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call):
    """The least time of as many runs as fit in a few seconds, and the result."""
    seconds, result = timed(call)
    return min([seconds, *(timed(call)[0] for _ in range(rounds_for(seconds) - 1))]), result


def best_in_turns(*calls, rounds=5):
    """The least time of each call. They take turns, so that a slow spell falls on all alike.

    No result is kept: a virtual machine is slow to back memory that it has not lately used.
    """
    turns = [[timed(call)[0] for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def with_peak(call):
    """Seconds, the result, and the bytes by which resident memory rose; None off Linux."""
    if sys.platform != "linux":
        return *timed(call), None
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would hide new use
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_bytes("VmRSS")
    return *timed(call), _status_bytes("VmHWM") - before


def processor():
    from fastimb._kernels.lanes import BYTE_DOT

    name, details = platform.processor(), Path("/proc/cpuinfo")
    if details.exists():
        fields = dict(re.findall(r"^(.+?)\s*: (.*)$", details.read_text(), re.MULTILINE))
        name = fields.get("model name", name)
    return f"{name}, {joblib.cpu_count()} cores, {BYTE_DOT.feature or 'no byte products'}"


def machine(*packages):
    from fastimb import __version__  # a checkout's metadata may be stale or missing

    names = (*packages, "scikit-learn", "numpy", "numba")
    versions = ", ".join(f"{package} {version(package)}" for package in names)
    return f"{processor()}; Python {platform.python_version()}, fastimb {__version__}, {versions}."


def _status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
