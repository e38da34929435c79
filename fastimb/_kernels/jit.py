"""How kernels are compiled and cached. Numba's private names are used here and nowhere else."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, passing a tuple of arrays to a helper costs no atomic operation.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, with strict arithmetic, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _DiskCache(function)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile into each kernel that calls it, with strict arithmetic."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)


def subroutine(function: Function) -> Function:
    """As `helper`, for a function too large to be worth inlining."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function)


def estimate(function: Function) -> Function:
    """As `helper`, but sums may be reordered: the result may filter, never rank."""
    return numba.njit(
        **_OPTIONS, no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc", "contract"}
    )(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, C-ordered view, so that each dtype compiles once and input stays as it is."""
    view = np.ascontiguousarray(array)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


@cache
def target_features() -> frozenset[str]:
    """Instruction sets that Numba compiles for, which may be fewer than this processor's."""
    listed = numba.config.CPU_FEATURES
    if listed is None:
        listed = get_host_cpu_features()
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))


@cache
def _build_digest() -> bytes:
    """Everything but the argument types that shapes a kernel's code, its callees included."""
    config = numba.config
    settings = (numba.__version__, config.CPU_NAME, config.BOUNDSCHECK, sorted(target_features()))
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _DiskCache(NullCache):
    """Numba's cache, made unable to fail a job or to serve stale code.

    Each signature has its own index file, so processes that compile at once never edit the
    same index with different entries. A damaged pickle can raise anything; it is then a miss.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return self._entry(signature).load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            entry = self._entry(signature)
            entry.flush()  # saving reads the index first, and it may be the damaged file
            entry.save_overload(signature, compiled)

    def _entry(self, signature: Any) -> FunctionCache:
        tag = hashlib.sha256(_build_digest() + repr(signature).encode()).hexdigest()[:20]
        renamed = FunctionType(self._function.__code__, self._function.__globals__)
        renamed.__qualname__ = f"{self._function.__qualname__}-{tag}"
        return FunctionCache(renamed)
