"""Taking recipes apart, and applying them to numbers in their own type."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._engine.draws import Positions
from .._engine.plan import Part, Plan, Recipe
from .._kernels.jit import frozen
from .._kernels.synthesis import interpolate_floats

_SPARSEST_MARKED = 32  # rows of the source for each id, past which sorting is sooner done
_NO_DAMPING = np.empty(0)
_EXACT_IN_FLOATS = 2**52
_LARGEST_UINT64_FLOAT = float(2**64 - 2048)
_whole = np.frompyfunc(round, 1, 1)  # to Python's integers


@dataclass(frozen=True)
class Given(Part):
    """The rows of one recipe."""

    whole: Recipe
    code: int | None = None
    target: Any = None  # what y is made from, where it holds numbers or several labels for a row

    def __len__(self) -> int:
        return len(self.whole.base)

    def recipe(self, at: Positions) -> Recipe:
        return recipe_rows(self.whole, at)

    def parents(self) -> list[np.ndarray]:
        return self.whole.parents()


def first_recipes(plan: Plan, span: slice | None = None) -> list[Recipe]:
    """The recipe of one new row from each part in a range, which shows how all are made."""
    pieces = plan.pieces(span, len(plan))
    return [part.recipe(slice(at.start, at.start + 1)) for part, at, _ in pieces if part.is_new]


def recipe_rows(recipe: Recipe, at: Positions) -> Recipe:
    """The recipe for some of its rows."""
    arrays = {name: held[at] for name, held in vars(recipe).items() if isinstance(held, np.ndarray)}
    donors = recipe.donors and {column: ids[at] for column, ids in recipe.donors.items()}
    return Recipe(donors=donors, **arrays)


def recipe_columns(recipe: Recipe, columns: Any, factors: Any = 1.0) -> Recipe:
    """The recipe for some of its columns, with their noise or values multiplied."""
    if recipe.noise is not None:
        return replace(recipe, noise=recipe.noise[:, columns] * factors)
    if recipe.values is not None:
        return replace(recipe, values=recipe.values[:, columns] * factors)
    return recipe


def side_by_side(recipe: Recipe) -> tuple[np.ndarray, Recipe]:
    """The ids of the base rows and then of the partners, and the recipe on just those rows."""
    places = np.arange(len(recipe.base))
    if recipe.partner is None:
        return recipe.base, replace(recipe, base=places)
    ids = np.concatenate([recipe.base, recipe.partner])
    return ids, replace(recipe, base=places, partner=places + len(places))


def nearer_parents(recipe: Recipe) -> np.ndarray:
    """The partner where a row is more than half way to it, and otherwise the base."""
    if recipe.partner is None:
        return recipe.base
    return np.where(recipe.whole_step > 0.5, recipe.partner, recipe.base)


def is_beyond_parents(recipe: Recipe) -> np.ndarray:
    """Whether each row may lie outside its parents' range. Given values never count."""
    if recipe.partner is None:
        return np.array(recipe.noise is not None)
    return (recipe.whole_step < 0) | (recipe.whole_step > 1)


def localized(recipe: Recipe) -> tuple[np.ndarray, Recipe]:
    """The ascending ids of the rows that a recipe reads, and the recipe on just those rows."""
    read = recipe.parents()
    size = max(int(rows.max(initial=0)) for rows in read) + 1
    if size > _SPARSEST_MARKED * len(recipe.base):
        ids, inverse = np.unique(np.concatenate(read), return_inverse=True)
        placed = np.split(inverse, len(read))
    else:
        used = np.zeros(size, bool)
        places = np.empty(size, np.intp)
        for rows in read:
            used[rows] = True
        ids = np.flatnonzero(used)
        places[ids] = np.arange(len(ids))
        placed = list(map(places.take, read))
    base = placed.pop(0)
    partner = None if recipe.partner is None else placed.pop(0)
    donors = recipe.donors and dict(zip(recipe.donors, placed, strict=True))
    return ids, replace(recipe, base=base, partner=partner, donors=donors)


def float_for(dtype: np.dtype) -> np.dtype:
    """The type in which values are searched: float32 for narrow floats, and otherwise float64."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def is_native_floats(table: np.ndarray) -> bool:
    """Whether kernels can read the table where it lies."""
    return (
        table.dtype in (np.float32, np.float64) and table.flags.c_contiguous and table.flags.aligned
    )


def move_numbers(table: np.ndarray, recipe: Recipe, out: np.ndarray) -> None:
    """Fill `out` with the recipe's rows of a 2-D float or integer table, donors aside.

    Integers round to nearest and never wrap.
    """
    if recipe.values is not None:
        out[...] = fitted(recipe.values, table.dtype)
    elif table.dtype == object:
        out[...] = _moved_digits(table, recipe)
    elif recipe.noise is not None:
        out[...] = _shifted(table[recipe.base], recipe.noise)
    elif table.dtype.kind != "f":
        out[...] = _interpolate_integers(table, recipe)
    elif is_native_floats(table) and is_native_floats(out):
        damping = _NO_DAMPING if recipe.damping is None else recipe.damping
        arrays: Any = table, recipe.base, recipe.partner, recipe.step, damping
        table, base, partner, step, damping = map(frozen, arrays)
        interpolate_floats(table, base, partner, step, damping, float(np.finfo(out.dtype).max), out)
    else:
        ids, recipe = side_by_side(recipe)
        made = np.empty(out.shape, np.float32 if table.dtype.itemsize == 4 else np.float64)
        move_numbers(np.ascontiguousarray(table[ids], made.dtype), recipe, made)
        out[...] = fitted(made, out.dtype)


def _interpolate_integers(table: np.ndarray, recipe: Recipe) -> np.ndarray:
    assert recipe.partner is not None
    base = table.take(recipe.base, 0)
    partner = table.take(recipe.partner, 0)
    step = recipe.whole_step[:, None]
    reach = max(
        max(-int(ends.min(initial=0)), int(ends.max(initial=0))) for ends in (base, partner)
    )
    if reach < _EXACT_IN_FLOATS and ((step >= 0) & (step <= 1)).all():  # the same result, sooner
        made = np.subtract(partner, base, dtype=np.float64)
        made *= step
        np.rint(made, out=made)
        made += base
        return made
    start = _unsigned(base)
    end = _unsigned(partner)
    gap = np.maximum(start, end) - np.minimum(start, end)
    distance = _rounded(np.abs(step) * gap)
    distance = np.where(np.abs(step) <= 1, np.minimum(distance, gap), distance)
    return _walk(start, distance, (end > start) == (step > 0), base.dtype)


def _moved_digits(table: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Move Python integers, which hold the digits of long decimals."""
    base = table[recipe.base]
    if recipe.noise is not None:
        return base + _whole(recipe.noise)
    gap = table[recipe.partner] - base
    step = recipe.whole_step[:, None]
    distance = _whole(step * gap.astype(np.float64))
    return base + np.where(abs(step) <= 1, np.clip(distance, -abs(gap), abs(gap)), distance)


def _shifted(base: np.ndarray, noise: np.ndarray) -> np.ndarray:
    if base.dtype.kind == "f":
        return fitted(noise + base, base.dtype)
    return _walk(_unsigned(base), _rounded(np.abs(noise)), noise > 0, base.dtype)


def fitted(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The nearest values that the type can hold."""
    if dtype.kind == "O":
        return _whole(np.nan_to_num(values))
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return np.clip(values, -largest, largest)
    return _shifted(np.zeros(values.shape, dtype), values)


def _unsigned(values: np.ndarray) -> np.ndarray:
    """Each integer's distance from the lowest of its type, on which arithmetic is exact."""
    return values.astype(np.uint64) + np.uint64(-np.iinfo(values.dtype).min)


def _rounded(distance: np.ndarray) -> np.ndarray:
    return np.minimum(np.rint(distance, dtype=np.float64), _LARGEST_UINT64_FLOAT).astype(np.uint64)


def _walk(start: np.ndarray, distance: np.ndarray, up: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Move up or down from an `_unsigned` value, and stop at the ends of the type."""
    limits = np.iinfo(dtype)
    room = np.where(up, np.uint64(limits.max - limits.min) - start, start)
    distance = np.minimum(distance, room)
    height = np.where(up, start + distance, start - distance)
    return (height - np.uint64(-limits.min)).astype(dtype)
