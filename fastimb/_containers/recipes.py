"""Recipes apart from the plan and the source that they came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._engine.draws import Positions
from .._engine.plan import Part, Plan, Recipe

_SPARSEST_MARKED = 32  # rows of the source for each id, past which sorting is sooner done


@dataclass(frozen=True)
class Given(Part):
    """The rows of one recipe."""

    whole: Recipe
    code: int | None = None
    is_new: bool = True

    def __len__(self) -> int:
        return len(self.whole.base)

    def recipe(self, at: Positions) -> Recipe:
        return recipe_rows(self.whole, at)

    def parents(self) -> list[np.ndarray]:
        return self.whole.parents()


def first_recipes(plan: Plan, span: slice | None = None) -> list[Recipe]:
    """For one new row of each part in a range, which shows how the part makes them all."""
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


def localized(recipe: Recipe) -> tuple[np.ndarray, Recipe]:
    """The ascending ids of the rows that a recipe reads, and the recipe on just those rows."""
    read = recipe.parents()
    size = max(int(rows.max(initial=0)) for rows in read) + 1
    if size > _SPARSEST_MARKED * len(recipe.base):
        ids, inverse = np.unique(np.concatenate(read), return_inverse=True)
        placed = np.split(inverse, len(read))
    else:
        used, places = np.zeros(size, bool), np.empty(size, np.intp)
        for rows in read:
            used[rows] = True
        ids = np.flatnonzero(used)
        places[ids] = np.arange(len(ids))
        placed = list(map(places.take, read))
    base, partner = placed.pop(0), None if recipe.partner is None else placed.pop(0)
    donors = recipe.donors and dict(zip(recipe.donors, placed, strict=True))
    return ids, replace(recipe, base=base, partner=partner, donors=donors)
