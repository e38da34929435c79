"""Compiled kernels on disk, a file for each signature.

Numba's own cache misses an edit in a callee, lets processes that compile at once damage its index,
and passes over a folder that it cannot write to, however full.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from threading import Event
from uuid import uuid4

import numba

from .numba_private import target_features, user_cache_dir

verbose = Event()  # set once a caller asks for progress

_BUILT = Path(__file__).with_name("compiled")  # by `hatch_build.py`, as the wheel was made


def load_kernel(function: Callable[..., object], signature: str) -> bytes:
    folders = [*reversed(_folders()), _BUILT]
    paths = (folder / _file_name(function, signature) for folder in folders)
    if (found := next(filter(Path.exists, paths), None)) is None:
        if verbose.is_set() or sys.stderr.isatty():
            _announce()
        raise FileNotFoundError(function.__name__)
    return found.read_bytes()


@cache
def _announce() -> None:
    print("fastimb: compiling kernels for this machine, for about ten seconds", file=sys.stderr)


def save_kernel(function: Callable[..., object], signature: str, code: bytes) -> None:
    draft = _folders()[-1] / f"{uuid4().hex}.part"
    try:
        draft.write_bytes(code)
        draft.replace(draft.with_name(_file_name(function, signature)))
    finally:
        draft.unlink(missing_ok=True)


@cache
def _folders() -> list[Path]:
    """Those to read, in Numba's order of preference, up to the first that can be written."""
    chosen = numba.config.CACHE_DIR
    folders = []
    usual = [Path(__file__).parent / "__pycache__", Path(user_cache_dir("numba", False), "fastimb")]
    for folder in [Path(chosen, "fastimb"), *usual] if chosen else usual:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            folders.append(folder)
            if os.access(folder, os.W_OK):
                break
    return folders


def _file_name(function: Callable[..., object], signature: str) -> str:
    tag = hashlib.sha256(_build_digest() + signature.encode()).hexdigest()[:20]
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}-{tag}.nbc"


@cache
def _build_digest() -> bytes:
    """Everything but the argument types that shapes a kernel's code, its callees included."""
    config = numba.config
    versions = numba.__version__, sys.version, sys.platform
    settings = (
        versions,
        config.CPU_NAME,
        config.BOUNDSCHECK,
        int(config.OPT),
        sorted(target_features()),
    )
    digest = hashlib.sha256(repr(settings).encode())
    # The package may be in a zip file. With no source to tell releases apart, nothing is cached.
    sources = [path for path in files(__package__).iterdir() if path.name.endswith(".py")]
    if not sources:
        raise FileNotFoundError("The kernels have no source files.")
    for path in sorted(sources, key=str):
        digest.update(path.read_bytes())
    return digest.digest()
