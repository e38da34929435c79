"""Columns added to the output: each row's weight, and where in the input it came from."""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from .._containers.frames.column import Cells
from .._engine.plan import Plan
from ._blocks import open_table

_LINEAGE = ("synthetic", "base_row", "neighbor_row", "step")
_WEIGHT = "sample_weight"
_NO_ROWS = Plan([])


def lineage_of(plan: Plan, span: slice) -> dict[str, Cells]:
    """The lineage columns for a range of the output. Only interpolated rows have a neighbour."""
    count = span.stop - span.start
    synthetic = np.empty(count, bool)
    alone = np.ones(count, bool)
    base = np.empty(count, np.int64)
    neighbor = np.zeros(count, np.int64)
    step = np.zeros(count)
    for part, at, to in plan.pieces(span):
        recipe = part.recipe(at)
        synthetic[to] = part.is_new
        base[to] = recipe.base
        if recipe.partner is not None:
            neighbor[to] = recipe.partner
            step[to] = recipe.whole_step
            alone[to] = False
    columns = Cells(synthetic), Cells(base), Cells(neighbor, alone), Cells(step, alone)
    return dict(zip(_LINEAGE, columns, strict=True))


class Added(NamedTuple):
    """Which columns follow the input's own."""

    weights: bool = False
    lineage: bool = False

    @property
    def row_bytes(self) -> int:
        return 8 * self.weights + 26 * self.lineage

    def require_free(self, names: Container[Any]) -> None:
        if self.weights and _WEIGHT in names:
            raise ValueError(
                f"This sampler adds a column named {_WEIGHT!r}, but the table already has one. "
                "Rename it, and train with the product of the two."
            )
        for name in _LINEAGE * self.lineage:
            if name in names:
                raise ValueError(
                    f"Lineage adds a column named {name!r}, but the table already has one. Rename "
                    "it, or do without the lineage columns."
                )

    def to(self, table: Any, plan: Plan = _NO_ROWS, span: slice = slice(0, 0)) -> Any:
        """Append the columns to a table that is this range of the plan's output, or has no rows."""
        if not any(self):
            return table
        cells = {_WEIGHT: Cells(plan.weights(span))} if self.weights else {}
        if self.lineage:
            cells |= lineage_of(plan, span)
        frame = open_table(table)
        return frame.beside(frame.table_of(cells))
