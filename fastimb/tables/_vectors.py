"""Columns of equally long lists of numbers, such as embeddings."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .._containers.arithmetic import move_numbers
from .._containers.frames.column import Cells, Column
from .._containers.validation import find_unusable
from .._engine.plan import Plan, Recipe
from .._engine.threads import Workers
from ._moments import Moments

if TYPE_CHECKING:
    from ._encoder import Encoder

_ROWS_PER_PIECE = 1 << 13
_UNIT_TOLERANCE = 1e-3  # which half-precision floats meet


def width_of(column: Column) -> int:
    """The longest list; 0 if there is none."""
    return 0 if column.lists is None else int(column.lists.lengths.max(initial=0))


def list_shapes(column: Column) -> set[tuple[int, bool]]:
    """Each length that its lists have, and whether they hold floats. Other values have length 0."""
    if column.lists is None:
        return {(0, False)}
    is_floats = column.lists.items.values.dtype.kind == "f"
    return {
        (length, is_floats) for length in np.unique(column.lists.lengths).tolist() if length >= 0
    }


def vector_width(shapes: set[tuple[int, bool]]) -> int:
    """0 unless the lists are equally long and hold floats. Lists of integers are often tokens."""
    lengths = {length for length, _ in shapes}
    return min(lengths) if len(lengths) == 1 and any(floats for _, floats in shapes) else 0


def is_unit_length(column: Column) -> bool:
    """Whether every vector is. Lists of unequal lengths are refused elsewhere."""
    assert column.lists is not None
    items, width = column.lists.items.values, max(width_of(column), 1)
    if items.dtype.kind != "f" or len(items) % width:
        return not len(items)
    rows = items.reshape(-1, width)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return bool((abs(lengths - 1) <= _UNIT_TOLERANCE).all())


def matrix_of(column: Column, width: int) -> Cells:
    assert column.lists is not None, "the statistics have refused any other column"
    return column.lists.matrix(width)


def unequal_lengths(name: Any, width: int, other: int, where: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has vectors of {width} numbers, but of {other} in {where}. Make them "
        "equally long, or carry the column."
    )


def coordinate_moments(name: Any, column: Column, first_row: int) -> list[Moments]:
    """Of each coordinate, once the vectors are seen to be equally long and finite."""
    if column.lists is None:
        raise ValueError(f"vectors names {name!r}, which does not hold lists of numbers.")
    (items, null), lengths = column.lists
    rows = np.flatnonzero(lengths >= 0)
    width = int(lengths[rows[0]]) if len(rows) else 0
    if len(odd := rows[lengths[rows] != width]):
        raise unequal_lengths(name, width, lengths[odd[0]], f"row {first_row + odd[0]}")
    if not width:
        return []
    fault = (np.argmax(null),) if null is not None else find_unusable(items[:, None], Workers(1))
    if fault:
        raise ValueError(
            f"Column {name!r} has a missing or infinite number in row "
            f"{first_row + rows[fault[0] // width]}. Make that whole vector null, or pass "
            f"carry=[{name!r}]."
        )
    moments = [Moments() for _ in range(width)]
    for each, values in zip(moments, items.reshape(-1, width).T, strict=True):
        each.add(values)
    return moments


def write_vectors(
    column: Column, name: Any, encoder: "Encoder | None", plan: Plan, span: slice
) -> Column:
    """A range of the plan's output. A null vector is treated as a null number is."""
    chunks = [column.take(slice(0, 0))]
    matrix = cache(lambda: matrix_of(column, width_of(column)))
    for piece in plan.pieces(span, _ROWS_PER_PIECE):
        if run := piece.part.run(piece.at):
            chunks.append(column.take(run))
            continue
        recipe = piece.recipe()
        donors = encoder.donors(recipe).get(name) if encoder else None
        if encoder and donors is None and recipe.moves and matrix().values.size:
            chunks.append(column.holding_lists(_moved(matrix(), name, encoder, recipe)))
        else:
            chunks.append(column.take(recipe.base if donors is None else donors))
    return column.joined(chunks)


def _moved(parents: Cells, name: Any, encoder: "Encoder", recipe: Recipe) -> Cells:
    (table, null), own = parents, encoder.coordinates(name)
    if recipe.partner is None:
        recipe = encoder.unscaled(recipe)
        field = "values" if recipe.noise is None else "noise"
        recipe = replace(recipe, **{field: getattr(recipe, field)[:, own]})
    if null is not None and recipe.partner is not None:
        recipe = replace(
            recipe, partner=np.where(null[recipe.partner], recipe.base, recipe.partner)
        )
    made = np.empty((len(recipe.base), table.shape[1]), table.dtype)
    move_numbers(table, recipe, made)
    if name in encoder.constraints.unit:
        lengths = np.linalg.norm(made.astype(np.float64), axis=1, keepdims=True)
        # Opposite parents can cancel, and then the base row's direction is kept.
        made = np.divide(made, lengths, out=table[recipe.base], where=lengths > 0)
    return Cells(made, None if null is None else null[recipe.base])


def same_vectors(left: Column, right: Column) -> np.ndarray:
    width = max(width_of(left), width_of(right))
    return (matrix_of(left, width).values == matrix_of(right, width).values).all(axis=1)
