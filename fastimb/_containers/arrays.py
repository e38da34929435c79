"""NumPy arrays of any layout, memory maps included, and lists of rows."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from .._engine.classes import is_missing
from .._engine.draws import Positions
from .._engine.plan import Everything, Part, Plan, Recipe
from .._engine.points import Points, number_points
from .._engine.rows import Columns, Rows
from .._engine.threads import Workers, rows_per_task
from .recipes import (
    first_recipes,
    float_for,
    is_native_floats,
    move_numbers,
    recipe_columns,
    side_by_side,
)

# Beyond this, a squared difference overflows float64 and every neighbour would tie.
LARGEST_SEARCHED = 1e150
_MOST_PARTS_PER_TASK = 48  # with more, threads would mostly wait for the GIL


class ArrayRows(Rows):
    def __init__(self, array: np.ndarray) -> None:
        if array.ndim != 2:
            raise ValueError(
                f"X has shape {array.shape}, but must be a table of rows and columns. "
                "Reshape it with X.reshape(len(X), -1)."
            )
        self.array = array
        self.shape = array.shape
        self.row_bytes = array.shape[1] * array.itemsize

    def require_numbers(self, workers: Workers, columns: Columns = None) -> None:
        if columns is None and self.array.dtype.kind in "fiub":
            if found := find_unusable(self.array, workers):
                refuse_value(self.describe(found[1]), found[0], self.array[found])
            return
        for column in range(self.shape[1]) if columns is None else columns:
            require_finite(self._parsed(column), self.describe(column), workers)

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> np.ndarray:
        block = self.array if ids is None else take_rows(self.array, ids)
        if columns is not None:
            block = block[:, columns]
        return np.ascontiguousarray(block, float_for(block.dtype))

    def points(self, ids: np.ndarray) -> Points:
        # A few rows are worth packing; most of the array is better read where it lies.
        if (
            is_native_floats(self.array)
            and 4 * len(ids) > self.shape[0]
            and (ids[1:] > ids[:-1]).all()
        ):
            return number_points(self.array, ids)
        if self.array.dtype.kind in "iub" and self.array.itemsize <= 2:  # exact in float32
            return number_points(take_rows(self.array, ids).astype(np.float32))
        return number_points(self.numbers(ids))

    def column(self, column: int) -> np.ndarray:
        return self.array[:, column]

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        dtype = self.array.dtype
        if dtype.kind in "SU" and any(recipe.moves for recipe in first_recipes(plan)):
            dtype = np.dtype(object)  # fixed-width text would cut new numbers short
        return filled(self.array, dtype, self._fill, plan, span, workers, "writing")

    def after(self, plan: Plan, workers: Workers) -> Rows:
        return ArrayRows(ArrayRows.make(self, plan, slice(0, len(plan)), workers))

    def plain(self) -> np.ndarray:
        return self.array if self.array.dtype.kind in "fiub" else self.numbers()

    def _fill(self, part: Part, at: slice, out: np.ndarray) -> None:
        recipe = part.recipe(at)
        donors = recipe.donors or {}
        if not recipe.moves:
            take_rows(self.array, recipe.base, out)
        elif self.array.dtype.kind in "fiu":
            move_numbers(self.array, recipe, out)
        else:
            for column in range(self.shape[1]):
                if column not in donors:
                    out[:, column] = self._moved_column(column, recipe)
        for column, rows in donors.items():
            out[:, column] = self.array[rows, column]

    def _moved_column(self, column: int, recipe: Recipe) -> np.ndarray:
        """Make one column of new rows where numbers are stored as objects or text."""
        if self.array.dtype.kind == "b":
            refuse_type(self.describe(column), "booleans, which have no values in between,")
        ids, recipe = side_by_side(recipe_columns(recipe, [column]))
        parents: np.ndarray = self.array[ids, column, None].astype(self._column_types[column])
        out = np.empty((len(recipe.base), 1), parents.dtype)
        move_numbers(parents, recipe, out)
        return out[:, 0]

    def _parsed(self, column: int) -> np.ndarray:
        values = self.array[:, column]
        if values.dtype.kind in "fiub":
            return values
        if values.dtype.kind not in "OSU":
            refuse_type(self.describe(column), f"{values.dtype} values")
        try:
            return values.astype(np.float64)
        except (TypeError, ValueError):
            for row, value in enumerate(values):
                if is_missing(value):
                    refuse_value(self.describe(column), row, value)
            refuse_type(self.describe(column), "text or other objects")

    @cached_property
    def _column_types(self) -> list[type]:
        """The type to compute each column in, so that Python integers stay whole."""
        return [
            np.int64
            if all(isinstance(v, Integral) and abs(int(v)) < 2**63 for v in values)
            else np.float64
            for values in self.array.T
        ]


class ListRows(ArrayRows):
    def __init__(self, rows: list[Any]) -> None:
        array = np.asarray(rows)
        # One common type would turn numbers into text, or round large integers.
        mixed = array.dtype.kind in "SU" or (
            array.dtype.kind == "f" and (abs(array) >= 2**53).any()
        )
        super().__init__(np.array(rows, object) if mixed else array)

    def make(self, plan: Plan, span: slice, workers: Workers) -> list[Any]:
        return super().make(plan, span, workers).tolist()

    def restore(self, made: Any) -> list[Any]:
        return np.asarray(made).tolist()


def filled(
    source: np.ndarray,
    dtype: np.dtype,
    fill: Callable[[Part, slice, np.ndarray], None],
    plan: Plan,
    span: slice,
    workers: Workers,
    label: str = "",
) -> np.ndarray:
    """Make a range of the plan's output.

    `fill` writes each piece that is not a run of the source.
    """
    out = np.empty((span.stop - span.start, *source.shape[1:]), dtype)

    def fill_block(block: slice) -> None:
        for part, at, to in plan.pieces(slice(span.start + block.start, span.start + block.stop)):
            if isinstance(part, Everything):
                out[block][to] = source[at]
            else:
                fill(part, at, out[block][to])

    step = rows_per_task(source[:1].nbytes)
    if step * len(plan.parts) > _MOST_PARTS_PER_TASK * len(plan):
        step = len(plan)
    workers.each(fill_block, len(out), step, label)
    return out


def take_rows(array: np.ndarray, ids: Positions, out: np.ndarray | None = None) -> np.ndarray:
    """`array[ids]`. NumPy's `take` is faster, but copies whole an array that is not C-ordered."""
    is_plain = array.flags.c_contiguous and array.flags.aligned
    if is_plain and not isinstance(ids, slice) and (out is None or out.dtype == array.dtype):
        return np.take(array, ids, axis=0, out=out, mode="clip")  # "raise" would buffer `out`
    if out is None:
        return array[ids]
    out[...] = array[ids]
    return out


def find_unusable(table: np.ndarray, workers: Workers) -> tuple[int, int] | None:
    """The first (row, column) of a 2-D table that is NaN, infinite or too large."""
    if table.dtype.kind != "f" or not table.size:
        return None
    limit = min(LARGEST_SEARCHED, float(np.finfo(table.dtype).max))
    found = []

    def check(span: slice) -> None:
        block = table[span]
        if not -limit <= block.min() <= block.max() <= limit:
            row, column = np.argwhere(~(np.abs(block) <= limit))[0].tolist()
            found.append((span.start + row, column))

    # A quarter task stays in the cache between the two passes.
    workers.each(check, len(table), rows_per_task(4 * table[0].nbytes))
    return min(found, default=None)


def require_finite(values: np.ndarray, column: str, workers: Workers) -> None:
    if found := find_unusable(values[:, None], workers):
        refuse_value(column, found[0], values[found[0]])


def refuse_value(column: str, row: int, value: Any) -> NoReturn:
    is_float = isinstance(value, float | np.floating)
    if is_float and np.isfinite(value):
        raise ValueError(
            f"X holds {value} in {column}, row {row}. Distances overflow past "
            f"±{LARGEST_SEARCHED}: scale the column."
        )
    shown = "NaN" if is_float and np.isnan(value) else value
    raise ValueError(
        f"X holds {shown} in {column}, row {row}, and this sampler needs finite numbers. Impute "
        "it, or use fastimb.resample, which allows nulls. In a Pipeline, wrap the sampler in "
        "fastimb.TableSampler."
    )


def refuse_type(column: str, kind: str) -> NoReturn:
    raise ValueError(
        f"X holds {kind} in {column}, and this sampler needs numbers. Declare categories to "
        "SMOTENC (SMOTEN if every column is one), or use fastimb.resample, which takes any column. "
        "In a Pipeline, wrap the sampler in fastimb.TableSampler."
    )
