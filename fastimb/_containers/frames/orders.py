"""Keeping in new rows the orders that every real row keeps, such as start before end.

Interpolation keeps an order by itself. It breaks where one column moves and the other cannot,
since the partner lacks it or it comes whole from one parent, and where one is rounded further.
"""

import numpy as np

from ..._engine.plan import Recipe
from ..._engine.threads import Workers, rows_per_task
from ..._kernels.orders import mend_orders
from ..recipes import is_beyond_parents, nearer_parents
from .column import Block, Names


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
    own = np.column_stack([column.comparable() for column in made.values()])
    if made.keys().isdisjoint(together):
        parents = recipe.base
        # A step beyond the parents may break an order by design, unless the partner has a gap.
        if (is_free := is_beyond_parents(recipe)).any():
            for name in made:
                is_free &= ~np.isnan(source[name].floats(recipe.partner))
            own[is_free] = np.nan
    else:
        parents = nearer_parents(recipe)
    inherited = np.column_stack([source[name].comparable(parents) for name in made])
    values = np.stack([own, inherited, np.fmin(own, inherited), np.fmax(own, inherited)], axis=1)
    taken = np.zeros(own.shape, bool)

    def mend_rows(rows: slice) -> None:
        mend_orders(orders, values[rows], np.empty(len(orders), np.uint64), taken[rows])

    workers.each(mend_rows, len(own), rows_per_task(len(orders)))
    for place, (name, column) in enumerate(made.items()):
        if len(rows := np.flatnonzero(taken[:, place])):
            picks = np.arange(len(column))
            picks[rows] = len(column) + np.arange(len(rows))
            made[name] = column.joined([column, source[name].take(parents[rows])]).take(picks)
