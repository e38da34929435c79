"""Mending orders between columns, which may be as many as the pairs of columns."""

import numpy as np

from .jit import helper, kernel

_RUN = 64  # rows that are tested at once


@helper
def _breaks(low: float, high: float, strict: bool) -> bool:
    return low >= high if strict else low > high


@kernel
def mend_orders(
    orders: np.ndarray, own: np.ndarray, other: np.ndarray, taken: np.ndarray, changed: np.ndarray
) -> None:
    """Where a row breaks an order, both of its values become the other ones, and are marked.

    An order is (lower column, higher column, strict). The other arrays have a line for a column.
    `changed` is room for the last turn in which each column changed.
    """
    for first in range(0, own.shape[1], _RUN):
        changed[:] = turn = latest = 0
        while turn <= latest:  # mending one order may break the next
            turn += 1
            for low, high, strict in orders:
                if turn > max(changed[low], changed[high]) + 1:
                    continue
                lows = own[low][first : first + _RUN]
                highs = own[high][first:]
                n_broken = 0
                for j in range(len(lows)):
                    n_broken += _breaks(lows[j], highs[j], strict)
                for row in range(first, first + len(lows) if n_broken else 0):
                    if _breaks(own[low, row], own[high, row], strict):
                        for column in low, high:
                            if not taken[column, row]:
                                own[column, row] = other[column, row]
                                taken[column, row] = True
                                changed[column] = latest = turn
