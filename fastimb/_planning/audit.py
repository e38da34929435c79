"""Checking every plan, whoever wrote it. The code that makes rows trusts its recipes."""

import numpy as np

from .._engine.notices import warn
from .._engine.plan import Part, Plan, Recipe
from .._engine.rows import checked_ids
from .._engine.targets import CLEAN
from .._engine.threads import spans
from .dataset import Dataset

_IDS_AT_ONCE = 1 << 20
_ROWS_AT_ONCE = 4096
_ROWS_ASKED_TWICE = 64


def audit(plan: Plan, data: Dataset, author: str) -> None:
    """Raise an error that names the author for any part that is wrong."""
    if not isinstance(plan, Plan):
        raise TypeError(f"{author}.make_plan must return a Plan, not {type(plan).__name__}.")
    for part in plan.parts:
        try:
            if not isinstance(part, Part) or not hasattr(part, "code"):
                raise ValueError("It must be a Part, with the `code` of its class or None.")
            if part.weights is not None and not (
                np.shape(part.weights) == (len(part),)
                and 0 <= part.weights.min() <= part.weights.max() < np.inf
            ):
                raise ValueError(f"weights must be {len(part)} finite numbers, none negative.")
            if (parents := part.parents()) is None:
                _check_recipes(part, data)
            else:
                _check_parents(parents, part.code, data)
        except (ValueError, IndexError) as error:
            raise ValueError(f"In {author}'s part {type(part).__name__}: {error}") from error


def warn_of_misses(plan: Plan, data: Dataset, author: str, kind: str, sizes: list[int]) -> None:
    """Of each class that is lost, or that is far from the size that was asked for it."""
    for code, made in enumerate(plan.counts(data.classes).tolist()):
        asked = sizes[code]
        if asked and not made:
            warn(f"{author} removed every row of class {data.classes.name(code)}.")
        elif kind != CLEAN and abs(made - asked) > plan.tolerance * asked:
            warn(
                f"{author} left class {data.classes.name(code)} with {made:,} rows; the request "
                f"was for {asked:,}. {plan.advice}".rstrip()
            )


def _check_parents(parents: list[np.ndarray], code: int | None, data: Dataset) -> None:
    codes = data.classes.codes
    bases = checked_ids(parents[0], len(codes), "base")
    for ids in parents[1:]:
        checked_ids(np.asarray(ids).ravel(), len(codes), "a donor or partner")
    if code is None:
        return
    for start in range(0, len(bases), _IDS_AT_ONCE):
        if np.count_nonzero(codes[bases[start : start + _IDS_AT_ONCE]] != code):
            raise ValueError(f"Its code is {code}, so each base row must be of that class.")


def _check_recipes(part: Part, data: Dataset) -> None:
    count = min(len(part), _ROWS_ASKED_TWICE)
    first = part.recipe(slice(0, count))
    width = data.numbers(np.arange(1)).shape[1] if first.moves and first.partner is None else 0
    for at in spans(len(part), _ROWS_AT_ONCE):
        _check_recipe(recipe := part.recipe(at), at.stop - at.start, data, width)
        _check_parents(recipe.parents(), part.code, data)
    again = part.recipe(np.arange(count)[::-1])
    for ordered, backwards in zip(_arrays(first), _arrays(again), strict=True):
        if not np.allclose(ordered, backwards[::-1], rtol=1e-12, atol=1e-12):
            raise ValueError(
                "A position gave two different recipes. Draw in make_plan, with the Dataset's "
                "integers, uniforms or normals, and index those draws with `at`."
            )


def _check_recipe(recipe: Recipe, count: int, data: Dataset, width: int) -> None:
    if sum(move is not None for move in (recipe.partner, recipe.noise, recipe.values)) > 1:
        raise ValueError("A recipe takes only one of partner, noise and values.")
    if (recipe.partner is None) != (recipe.step is None):
        raise ValueError("A recipe takes partner and step together.")
    donors = recipe.donors or {}
    n_columns = data.rows.shape[1]
    if set(donors).difference(range(n_columns)):
        raise ValueError(f"donors names {list(donors)}, but there are {n_columns} columns.")
    if not all(isinstance(ids, np.ndarray) and ids.shape == (count,) for ids in recipe.parents()):
        raise ValueError(f"base, partner and each of donors must be an array of {count} ids.")
    for name in ("step", "damping", "noise", "values"):
        held = getattr(recipe, name)
        shape = (count,) if name in ("step", "damping") else (count, width)
        is_array = isinstance(held, np.ndarray) and (held.shape, held.dtype) == (shape, float)
        if held is not None and not (is_array and np.isfinite(held).all()):
            raise ValueError(f"{name} must be a float64 array of shape {shape}, and finite.")


def _arrays(recipe: Recipe) -> list[np.ndarray]:
    own = [held for held in vars(recipe).values() if isinstance(held, np.ndarray)]
    return [*own, *(recipe.donors or {}).values()]
