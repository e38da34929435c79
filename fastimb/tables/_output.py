"""Output rows, from a recipe and the rows that it reads."""

from typing import Any

from .._containers.frames.writing import Layout, write_columns
from .._containers.recipes import Given
from .._engine.plan import Plan, Recipe
from .._engine.threads import Workers
from ._blocks import Block, as_block


def rows_from(parents: Any, recipe: Recipe, layout: Layout | None) -> Block:
    """The rows of a `localized` recipe. One that only copies needs no layout."""
    assert layout or not recipe.moves
    plan, span = Plan([Given(recipe)]), slice(0, len(recipe.base))
    return write_columns(as_block(parents), layout or Layout(), plan, span, Workers(1))
