"""How kernels are compiled."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
import numpy as np

from .cache import load_kernel, save_kernel
from .linking import linked
from .numba_private import NO_REFERENCE_COUNTS, use_cache

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError(
        "fastimb's kernels are vector instructions, which Python cannot run. Unset "
        "NUMBA_DISABLE_JIT."
    )

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **NO_REFERENCE_COUNTS}


def kernel(function: Function) -> Function:
    """Compile on first call, with strict arithmetic, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    use_cache(dispatcher, partial(load_kernel, function), partial(save_kernel, function))
    return dispatcher


def helper(function: Function) -> Function:
    """Compile into each kernel that calls it, with strict arithmetic and no negative indices."""
    return linked(function, **_OPTIONS, forceinline=True, fastmath=False)


def subroutine(function: Function) -> Function:
    """As `helper`, for a function too large to be worth inlining."""
    return linked(function, **_OPTIONS, forceinline=False, fastmath=False)


def estimate(function: Function) -> Function:
    """As `helper`, but sums may be reordered: the result may filter, never rank."""
    return linked(function, **_OPTIONS, forceinline=True, fastmath={"reassoc", "contract"})


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A read-only, C-ordered view, so that each dtype compiles once and input stays as it is."""
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array that starts on a cache line."""
    count = math.prod(shape)
    space: np.ndarray = np.empty(count + 32, dtype)
    skip = -space.__array_interface__["data"][0] % 64 // space.itemsize
    return space[skip : skip + count].reshape(shape)
