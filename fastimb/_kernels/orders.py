"""Mending orders between columns, which may be as many as the pairs of columns."""

import numpy as np

from .jit import kernel
from .lanes import LANES, clear_lowest, load, lowest_bit, passes

RUN = 64  # rows that are tested at once, a bit for each


@kernel
def mend_orders(
    orders: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    taken: np.ndarray,
    run: np.ndarray,
    due: np.ndarray,
) -> None:
    """Where a row of `own` breaks an order, both values are to be `taken` from `other`.

    An order is (lower column, higher column, strict). The other arrays have a line for a column.
    `run` is room for RUN rows, and `due` for the last test that each column needs.
    """
    for first in range(0, own.shape[1], RUN):
        for column, values in enumerate(own):
            for j in range(RUN):
                run[column, j] = values[first + j] if first + j < len(values) else np.nan
        due[:] = last = len(orders)
        test = 0
        while test < last:  # mending one order may break the next, so each is tested once more
            for low, high, strict in orders:
                test += 1
                broken = 0
                for at in range(0, RUN if test <= max(due[low], due[high]) else 0, LANES):
                    lows = load(run, (low, at))
                    highs = load(run, (high, at))
                    broken |= (passes(highs, lows) & ~(0 if strict else passes(lows, highs))) << at
                while broken:
                    j = lowest_bit(broken)
                    broken = clear_lowest(broken)
                    row = first + j
                    for column in low, high:
                        if not taken[column, row]:
                            run[column, j] = other[column, row]
                            taken[column, row] = True
                            due[column] = last = test + len(orders)
