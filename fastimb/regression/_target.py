"""A numeric target in, and out again in the container and the type that it came in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from .._containers.arrays import ArrayRows
from .._containers.frames.writing import Layout, write_columns
from .._containers.labels import Labels, single_column
from .._engine.classes import Classes
from .._engine.draws import Positions
from .._engine.plan import Part, Plan, Recipe
from .._engine.threads import Workers


@dataclass
class Paired(Part):
    """New rows whose targets have recipes of their own."""

    rows: Part
    target: Part
    code: int

    def __len__(self) -> int:
        return len(self.rows)

    def recipe(self, at: Positions) -> Recipe:
        return self.rows.recipe(at)

    def parents(self) -> list[np.ndarray] | None:
        return self.rows.parents()

    def base_rows(self, at: Positions) -> np.ndarray:
        return self.target.base_rows(at)


class NumericTarget(Labels):
    """`binned` gives the ranges of the values that stand in for classes."""

    row_bytes = 8

    def __init__(self, y: Any, binned: Callable[[np.ndarray], Classes]) -> None:
        self._y, self._binned, self.values = y, binned, floats_of(y)

    def __len__(self) -> int:
        return len(self.values)

    def encode(self, workers: Workers) -> Classes:
        return replace(self._binned(self.values), target=self.values)

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        plan = Plan(part.target if isinstance(part, Paired) else part for part in plan.parts)
        if found := single_column(self._y):
            column, wrap = found
            return wrap(write_columns({0: column}, Layout(places={0: 0}), plan, span, workers)[0])
        made = ArrayRows(np.reshape(self._y, (-1, 1))).make(plan, span, workers)[:, 0]
        return made.tolist() if isinstance(self._y, list) else made


def floats_of(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("Resampling requires y to be passed, but the target y is None.")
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
