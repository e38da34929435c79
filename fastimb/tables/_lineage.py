"""Where each output row came from, in the input's numbering."""

from collections.abc import Container
from typing import Any

import numpy as np

from .._containers.frames.column import Cells
from .._engine.plan import Plan
from ._blocks import open_table

LINEAGE_NAMES = ("synthetic", "base_row", "neighbor_row", "step")


def lineage_of(plan: Plan, span: slice) -> dict[str, Cells]:
    """For a range of the output. A row that is not interpolated has no neighbour and no step."""
    count = span.stop - span.start
    synthetic, alone = np.empty(count, bool), np.ones(count, bool)
    base, neighbor, step = np.empty(count, np.int64), np.zeros(count, np.int64), np.zeros(count)
    for piece in plan.pieces(span):
        recipe, to = piece.recipe(), piece.to
        synthetic[to], base[to] = piece.part.is_new, recipe.base
        if recipe.partner is not None:
            neighbor[to], step[to], alone[to] = recipe.partner, recipe.whole_step, False
    columns = Cells(synthetic), Cells(base), Cells(neighbor, alone), Cells(step, alone)
    return dict(zip(LINEAGE_NAMES, columns, strict=True))


def with_lineage(table: Any, lineage: dict[str, Cells]) -> Any:
    frame = open_table(table)
    return frame.beside(frame.table_of(lineage))


def require_free_names(names: Container[Any]) -> None:
    for name in LINEAGE_NAMES:
        if name in names:
            raise ValueError(
                f"Lineage adds a column named {name!r}, but the table already has one. Rename it, "
                "or do without the lineage columns."
            )
