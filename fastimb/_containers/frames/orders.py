"""Keeping in new rows the orders that every real row keeps, such as start before end.

Interpolation keeps an order by itself. It breaks where one column moves and the other cannot,
since the partner lacks it or it comes whole from one parent, and where one is rounded further.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._engine.plan import Recipe
from ..._kernels.orders import mend_orders
from ..recipes import nearer_parents
from .column import Block


class Order(NamedTuple):
    columns: tuple[Any, Any]  # the lower and the higher
    strict: bool

    def broken_by(self, values: dict[Any, np.ndarray]) -> np.ndarray:
        low, high = map(values.__getitem__, self.columns)
        return low >= high if self.strict else low > high


def mended(
    made: Block, source: Block, recipe: Recipe, orders: Sequence[Order], together: Sequence[Any]
) -> Block:
    """Where one of the recipe's rows breaks an order, both columns become one parent's."""
    assert recipe.partner is not None
    parents, is_bound = nearer_parents(recipe), np.ones(len(recipe.base), bool)
    if made.keys().isdisjoint(together):
        # A step beyond the parents may break an order by design, unless the partner has a gap.
        parents, is_bound = recipe.base, (recipe.whole_step >= 0) & (recipe.whole_step <= 1)
        for name in () if is_bound.all() else made:
            is_bound |= np.isnan(source[name].floats(recipe.partner))
    own = np.column_stack([column.comparable() for column in made.values()])
    inherited = np.column_stack([source[name].comparable(parents) for name in made])
    own[~is_bound] = np.nan
    values = np.stack([own, inherited, np.fmin(own, inherited), np.fmax(own, inherited)])
    place, taken = {name: j for j, name in enumerate(made)}, np.zeros(own.shape, bool)
    pairs = np.array([(place[a], place[b], strict) for (a, b), strict in orders], np.uint32)
    mend_orders(pairs, values, np.empty(len(pairs), np.uint64), taken)
    for name, column in made.items():
        if len(rows := np.flatnonzero(taken[:, place[name]])):
            picks = np.arange(len(column))
            picks[rows] = len(column) + np.arange(len(rows))
            made[name] = column.joined([column, source[name].take(parents[rows])]).take(picks)
    return made
