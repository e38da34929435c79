"""The true distance of every pair of two sets of sparse rows.

Each row's sum takes its terms in column order, as in `sparse_distance`, but many rows at a time.
"""

from typing import NamedTuple

import numpy as np

from .distance import SparseTable
from .jit import helper, kernel


class Postings(NamedTuple):
    """The entries of some rows, in order of column."""

    columns: np.ndarray
    holders: np.ndarray  # places among the rows
    values: np.ndarray


@kernel
def sweep(
    pool: Postings,
    queries: SparseTable,
    ids: np.ndarray,
    held: np.ndarray,
    out: np.ndarray,
) -> None:
    for query, own in enumerate(ids):
        sums = out[query]
        sums[:] = 0
        done = 0
        for entry in range(queries.starts[own], queries.starts[own + 1]):
            column = queries.indices[entry]
            value = queries.values[entry]
            first = np.searchsorted(pool.columns, column)
            _add_squares(pool, done, first, sums)
            done = first
            while done < len(pool.columns) and pool.columns[done] == column:
                row = pool.holders[done]
                gap = value - pool.values[done]
                held[row] = sums[row] + gap * gap
                done += 1
            for row in range(len(sums)):
                sums[row] += value * value
            for row in pool.holders[first:done]:
                sums[row] = held[row]
        _add_squares(pool, done, len(pool.values), sums)


@helper
def _add_squares(pool: Postings, first: int, end: int, sums: np.ndarray) -> None:
    for at in range(first, end):
        sums[pool.holders[at]] += pool.values[at] * pool.values[at]
