"""Measuring every pair of sparse rows, where so many tie that only their rounding orders them.

Each row's sum takes its terms in column order, as in `sparse_distance`, but many rows at a time.
"""

from typing import NamedTuple

import numpy as np

from .distance import SparseTable
from .jit import helper, kernel
from .ranking import NeighborLists, offer_line


class Postings(NamedTuple):
    """The entries of some rows, in order of column."""

    ids: np.ndarray
    columns: np.ndarray
    holders: np.ndarray  # places among the ids
    values: np.ndarray


@kernel
def sweep(
    pool: Postings,
    queries: SparseTable,
    ids: np.ndarray,
    sums: np.ndarray,
    held: np.ndarray,
    lists: NeighborLists,
) -> None:
    for query, own in enumerate(ids):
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
        offer_line(lists, query, sums, pool.ids)


@helper
def _add_squares(pool: Postings, first: int, end: int, sums: np.ndarray) -> None:
    for at in range(first, end):
        sums[pool.holders[at]] += pool.values[at] * pool.values[at]
