"""Keeping in new rows the orders that every real row keeps, such as start before end.

Interpolation keeps an order by itself. It breaks where one column moves and the other cannot,
since the partner lacks it or it comes whole from one parent, and where one is rounded further.
"""

import numpy as np

from ..._engine.plan import Recipe
from ..._engine.threads import Workers
from ..._kernels.jit import aligned
from ..._kernels.orders import RUN, mend_orders
from ..recipes import is_beyond_parents, nearer_parents
from .column import Block, Names

_ROWS_PER_TASK = 8192


def mend(
    made: Block,
    source: Block,
    recipe: Recipe,
    orders: np.ndarray,
    together: Names,
    workers: Workers,
) -> None:
    """Where a row of `made` breaks an order, both columns become one parent's, in place.

    An order is the places in `made` of the lower and the higher column, and whether it is strict.
    """
    assert recipe.partner is not None
    is_apart = made.keys().isdisjoint(together)
    parents = recipe.base if is_apart else nearer_parents(recipe)
    # A step beyond the parents may break an order by design, unless the partner has a gap.
    if (is_free := is_beyond_parents(recipe) & is_apart).any():
        for name in made:
            is_free &= ~np.isnan(source[name].floats(recipe.partner))
    taken = np.zeros((len(made), len(parents)), bool)

    def mend_rows(rows: slice) -> None:
        own = np.stack([column.comparable(rows) for column in made.values()])
        own[:, is_free[rows]] = np.nan
        other = np.stack([source[name].comparable(parents[rows]) for name in made])
        marks = np.zeros(own.shape, bool)
        mend_orders(
            orders,
            own,
            other,
            marks,
            aligned((len(own), RUN), np.float64),
            np.empty(len(own), np.int64),
        )
        taken[:, rows] = marks

    workers.each(mend_rows, len(parents), workers.step(len(parents), _ROWS_PER_TASK))
    for place, (name, column) in enumerate(made.items()):
        if len(rows := np.flatnonzero(taken[place])):
            picks = np.arange(len(column))
            picks[rows] = len(column) + np.arange(len(rows))
            made[name] = column.joined([column, source[name].take(parents[rows])]).take(picks)
