"""Questions whose answer is the neighbours that new rows may step towards."""

from functools import partial

import numpy as np

from .._kernels.ranking import VACANT
from .pool import Pool

# A row is a hub if it wins ties for more queries than this, and for more than one in this many.
_HUB = 20


def partners(pool: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    """For each of these rows of the pool, the ids of its k neighbours."""
    return _accepted(pool, *pool.search.by_row(partial(_ask, pool, None, k), rows, pool))


def partners_and_others(pool: Pool, others: Pool, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `partners` of a whole pool, and how many of each row's k nearest of both are `others`."""
    *lists, n_other = pool.search.by_row(partial(_ask, pool, others, k), pool.ids, pool)
    return _accepted(pool, *lists), n_other


def others_among_nearest(everyone: Pool, k_of: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many of each row's k nearest are of another class. `k_of` gives k by class code."""
    codes = everyone.search.data.classes.codes
    ks = k_of[own := codes[rows, None]]
    distances, ids = everyone.neighbors(rows, ks.max())
    # A list that is short of rows in its group repeats them, at an infinite distance.
    is_counted = (np.arange(ks.max()) < ks) & (distances < np.inf)
    return (is_counted & (codes[ids] != own)).sum(axis=1)


def _ask(pool: Pool, others: Pool | None, k: int, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    distances, ids = pool.neighbors(rows, k)
    first, last = distances[:, 0], distances[:, -1]
    is_tied = (first == last) & (last > 0) & (last < np.inf)
    if others is None:
        return ids, is_tied
    # No other row beyond the last partner can count, which bounds the far larger search.
    gaps, rivals = others.find(rows, k, within=last)
    # The j-th of them is among the k nearest if it comes before the (k + 1 - j)-th partner.
    is_ahead = (gaps < distances[:, ::-1]) | (
        (gaps == distances[:, ::-1]) & (rivals < ids[:, ::-1])
    )
    return ids, is_tied, (is_ahead & (rivals != VACANT)).sum(axis=1)


def _accepted(pool: Pool, neighbors: np.ndarray, is_tied: np.ndarray) -> np.ndarray:
    data = pool.search.data
    if data.is_scaled and neighbors.shape[1] > 1:
        wins = np.unique(neighbors[is_tied, 0], return_counts=True)[1]
        if (share := wins[wins > max(_HUB, len(is_tied) / _HUB)].sum() / len(is_tied)) > 0.5:
            data.rows.refuse_ties(share)
    pool.fit_estimator()
    return neighbors
