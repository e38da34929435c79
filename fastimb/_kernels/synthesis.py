"""Making output rows from input rows."""

import numpy as np

from .jit import helper, kernel
from .lanes import prefetch

_AHEAD = 8  # rows fetched early: parents lie anywhere in the input


@helper
def fetch_row(table: np.ndarray, row: int) -> None:
    """Prefetch a row's first few cache lines; the processor's own prefetcher does the rest."""
    per_line = 16 if table.itemsize == 4 else 8
    last = table.shape[1] - 1
    prefetch(table, (row, 0))
    prefetch(table, (row, min(per_line, last)))
    for line in range(2, 5 if last > per_line else 2):
        prefetch(table, (row, min(line * per_line, last)))


@kernel
def interpolate_floats(
    table: np.ndarray,
    base: np.ndarray,
    partner: np.ndarray,
    step: np.ndarray,
    damping: np.ndarray,
    largest: float,
    out: np.ndarray,
) -> None:
    """`x + step * (z - x)`, rounded as imbalanced-learn does, and never past ±`largest`.

    The difference, and its product with `damping` if that is not empty, are rounded to the
    table's type; the rest is float64.
    """
    narrow = table.dtype.type
    for i in range(len(base)):
        ahead = min(i + _AHEAD, len(base) - 1)
        fetch_row(table, base[ahead])
        fetch_row(table, partner[ahead])
        x = table[base[i]]
        z = table[partner[i]]
        made = out[i]
        factor = damping[i] if len(damping) else 1.0
        share = step[i]
        for j in range(len(x)):
            gap = np.float64(narrow((z[j] - x[j]) * factor))
            if abs(gap) == np.inf:
                gap = (np.float64(z[j]) - np.float64(x[j])) * factor
            made[j] = min(max(x[j] + share * gap, -largest), largest)
