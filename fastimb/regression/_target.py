"""A numeric target: reading it, cutting it into bins, and giving it back in its own type."""

from collections.abc import Callable
from itertools import count
from typing import Any, NoReturn

import numpy as np

from .._containers.arrays import ArrayRows
from .._containers.frames.writing import Layout, write_columns
from .._containers.labels import Labels, require_target, single_column
from .._engine.classes import Classes
from .._engine.plan import Plan
from .._engine.threads import Workers


class NumericTarget(Labels):
    """`binned` gives the ranges of the values that stand in for classes.

    A part of a plan may have a `target`: another part, by whose recipe the values are made.
    """

    row_bytes = 8

    def __init__(self, y: Any, binned: Callable[[np.ndarray], Classes]) -> None:
        self._y = y
        self._binned = binned
        self.values = floats_of(y)
        self.count = len(self.values)

    def encode(self, workers: Workers) -> Classes:
        return self._binned(self.values)

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        plan = Plan(getattr(part, "target", part) for part in plan.parts)
        if found := single_column(self._y):
            column, wrap = found
            return wrap(write_columns({0: column}, Layout(places={0: 0}), plan, span, workers)[0])
        made = ArrayRows(np.reshape(self._y, (-1, 1))).make(plan, span, workers)[:, 0]
        return made.tolist() if isinstance(self._y, list) else made


def bins_of(y: np.ndarray, relevance: Callable[[np.ndarray], Any], threshold: float) -> Classes:
    """Ranges of y whose values are all rare or all common."""
    values = np.unique(y)
    heights = np.asarray(relevance(values), float)
    if heights.shape != values.shape or not ((heights >= 0) & (heights <= 1)).all():
        raise ValueError("relevance must return a number from 0 to 1 for each value it is given.")
    cuts = np.flatnonzero(np.diff(heights >= threshold)) + 1
    if not len(cuts):
        raise ValueError(
            f"The relevance of y runs from {heights.min():.3g} to {heights.max():.3g}, and never "
            f"crosses threshold={threshold}. Change either, so that only some values are rare."
        )
    codes = np.searchsorted(values[cuts], y, "right").astype(np.min_scalar_type(len(cuts)))
    ends = [(some[0], some[-1]) for some in np.split(values, cuts)]
    spelt = ([f"{low:.{n}g} to {high:.{n}g}" for low, high in ends] for n in count(6))
    names = next(names for names in spelt if len(set(names)) == len(names))
    return Classes(np.array(names), codes, np.bincount(codes), target=y)


def floats_of(y: Any) -> np.ndarray:
    require_target(y)
    if found := single_column(y):
        if not found[0].kind.interpolates:
            _refuse(f"holds {found[0].kind.value}")
        values = found[0].floats()
    else:
        given = np.asarray(y)
        if given.ndim == 0 or given.shape[1:] not in ((), (1,)):
            _refuse(f"has shape {np.shape(y)}")
        if given.dtype.kind not in "fiuO" or any(isinstance(v, str) for v in given.flat[:1]):
            _refuse(f"holds {given.dtype} values")
        try:
            values = np.ma.filled(np.ma.asarray(y).astype(np.float64), np.nan).reshape(-1)
        except (TypeError, ValueError):
            _refuse("holds text or other objects")
    if (unusable := ~np.isfinite(values)).any():
        raise ValueError(
            f"y is missing or infinite in {unusable.sum():,} of {len(values):,} rows, first in row "
            f"{unusable.argmax()}. Drop those rows or give them a value."
        )
    return values


def _refuse(fault: str) -> NoReturn:
    raise ValueError(
        f"y {fault}, but must be one number for each row. For class labels, use a sampler from "
        "fastimb.over_sampling."
    ) from None
