"""Ranking a few given rows for each query: those of its group, or of another library's choice."""

import numpy as np

from .distance import DenseTable, measure_line, transpose_members
from .jit import kernel
from .ranking import NeighborLists, offer_line


@kernel
def offer_runs(
    queries: DenseTable,
    query_rows: np.ndarray,
    pool: DenseTable,
    members: np.ndarray,
    runs: np.ndarray,
    scratch: np.ndarray,
    lists: NeighborLists,
) -> None:
    """Offer each query a (start, stop) run of members. Queries with one run are side by side."""
    for query in range(len(query_rows)):
        rows = members[runs[query, 0] : runs[query, 1]]
        # Stops tell runs apart. Starts do not, since an empty run has that of the next.
        if query == 0 or runs[query, 1] != runs[query - 1, 1]:
            transpose_members(pool, rows, scratch)
        measure_line(queries, query_rows[query], pool, rows, scratch)
        offer_line(lists, query, scratch[-1], rows)
