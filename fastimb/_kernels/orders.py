"""Mending orders between columns, which may be as many as the pairs of columns."""

import numpy as np

from .jit import kernel


@kernel
def mend_orders(
    orders: np.ndarray, values: np.ndarray, live: np.ndarray, taken: np.ndarray
) -> None:
    """Where a row breaks an order, both values become the inherited ones, and are marked as taken.

    An order is (lower column, higher column, strict), and `live` is room for as many. `values`
    holds each row's own values, those that it may inherit, and the lesser and greater of the two.
    """
    for row in range(len(taken)):
        own, other, least, most = values[row, 0], values[row, 1], values[row, 2], values[row, 3]
        count = np.uint64(0)
        for at in range(len(orders)):  # few can break, whichever values are taken
            live[count] = at
            count += np.uint64(most[orders[at, 0]] >= least[orders[at, 1]])
        is_settled = False
        while not is_settled:  # mending one order may break the next
            is_settled = True
            for at in live[:count]:
                low = orders[at, 0]
                high = orders[at, 1]
                strict = orders[at, 2]
                if own[low] > own[high] or (strict and own[low] == own[high]):
                    is_settled &= taken[row, low] & taken[row, high]
                    own[low] = other[low]
                    own[high] = other[high]
                    taken[row, low] = taken[row, high] = True
