"""Output rows, from a whole table and a plan or from a recipe and the rows that it reads."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._containers.frames.column import Column
from .._containers.frames.writing import Layout, write_columns
from .._containers.recipes import Given
from .._engine.plan import Plan, Recipe
from .._engine.threads import Workers
from ._blocks import Block, as_block, open_table
from ._constraints import Constraints
from ._encoder import Encoder
from ._orders import mended
from ._roles import CATEGORY, NUMBER, VECTOR, Roles
from ._vectors import same_vectors, write_vectors


def write_block(
    block: Block, roles: Roles, encoder: Encoder | None, plan: Plan, span: slice, workers: Workers
) -> Block:
    """A range of the plan's output. A plan that only copies rows needs no encoder."""
    plain = {name: column for name, column in block.items() if roles.by_name[name] != VECTOR}
    place = {name: j for j, name in enumerate(plain)}
    numbers = [place[name] for name in roles.numbers]

    def widened(matrix: np.ndarray | None) -> np.ndarray | None:
        if matrix is None:
            return None
        wide = np.zeros((len(matrix), len(plain)))
        wide[:, numbers] = matrix[:, : len(numbers)]
        return wide

    def translate(recipe: Recipe) -> Recipe:
        if encoder is None:
            return recipe
        if recipe.noise is not None or recipe.values is not None:
            recipe = encoder.unscaled(recipe)
        donors = {place[n]: rows for n, rows in encoder.donors(recipe).items() if n in place}
        return replace(
            recipe, donors=donors, noise=widened(recipe.noise), values=widened(recipe.values)
        )

    made = {}
    if plain:
        kept = encoder.constraints if encoder else Constraints()
        layout = Layout(
            numbers,
            [place[name] for name in roles.categories],
            translate,
            {place[name] for name in kept.whole},
            {place[name]: ends for name, ends in kept.ranges.items()},
        )
        columns = write_columns(list(plain.values()), layout, plan, span, workers)
        made = dict(zip(plain, columns, strict=True))
    for name in roles.vectors:
        made[name] = write_vectors(block[name], name, encoder, plan, span)
    if encoder and encoder.orders:
        made = mended(made, block, encoder.orders, encoder.together, plan, span)
    return {name: made[name] for name in block}


def only_copies(plan: Plan) -> bool:
    recipes = (part.recipe(slice(0, 1)) for part in plan.parts if part.is_new)
    return not any(recipe.moves or recipe.donors for recipe in recipes)


def rows_from(parents: Any, recipe: Recipe, roles: Roles, encoder: Encoder | None) -> Any:
    """The rows of a `localized` recipe, as a table like `parents`: the rows that it reads."""
    frame, plan = open_table(parents), Plan([Given(recipe)])
    made = write_block(as_block(frame), roles, encoder, plan, slice(0, len(plan)), Workers(1))
    return frame.build(list(made.values()))


def count_copies(made: Any, parents: Any, recipe: Recipe, roles: Roles) -> int:
    """How many of a recipe's rows equal their base or their partner in every searched column."""
    if not recipe.moves and not recipe.donors:
        return len(recipe.base)
    new, old = as_block(made), as_block(parents)
    is_copy = np.zeros(len(recipe.base), bool)
    for ids in (recipe.base, recipe.partner):
        if ids is not None:
            rows = np.flatnonzero(~is_copy)
            for name in roles.numbers + roles.categories + roles.vectors:
                same = _SAME[roles.by_name[name]]
                rows = rows[same(new[name].take(rows), old[name].take(ids[rows]))]
            is_copy[rows] = True
    return int(is_copy.sum())


def _same_numbers(left: Column, right: Column) -> np.ndarray:
    absent, also_absent = np.isnan(left.floats()), np.isnan(right.floats())
    return np.where(
        absent | also_absent, absent & also_absent, left.cells.values == right.cells.values
    )


def _same_levels(left: Column, right: Column) -> np.ndarray:
    codes = left.joined([left, right]).levels.codes
    return codes[: len(left)] == codes[len(left) :]


_SAME = {NUMBER: _same_numbers, CATEGORY: _same_levels, VECTOR: same_vectors}
