"""Questions whose answer ranks rows by their summed distance to a few rows of a pool."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.ranking import VACANT
from ..neighbors._metrics import lengths, square_of
from .pool import Pool

_SAMPLE = 2048  # rows scored to guess how low a kept row's score must be


def closest_to_nearest(pool: Pool, k: int, rows: np.ndarray, count: int) -> np.ndarray:
    """The `count` rows with the lowest sums over their k nearest, lowest first.

    A row whose sum is at most a cutoff has a row of the pool within a k-th of it, which is a far
    cheaper question. The cutoff is a guess from a sample, and is checked.
    """
    search = pool.search
    score = partial(_nearest_sums, pool, k)
    if search.is_exact and len(rows) > 4 * max(count, _SAMPLE):
        sample = rows[:: len(rows) // _SAMPLE]
        expected = len(sample) * count / len(rows)
        cutoff = np.sort(score(sample))[int(expected + 4 * expected**0.5 + 2)]
        bound = square_of(cutoff / k, search.metric) * (1 + 1e-9)
        marks = search.data.classes.marks(False)
        for some in search.batches(rows):
            found = pool.find(some, 1, np.full(len(some), bound), any_k=True)
            marks[some] = found.rows[:, 0] != VACANT
        best, scores = _lowest(pool, score, search.data.classes.marked(rows, marks), count)
        if np.count_nonzero(scores <= cutoff) == count:
            return best
    return _lowest(pool, score, rows, count)[0]


def closest_to_farthest(pool: Pool, k: int, rows: np.ndarray, count: int) -> np.ndarray:
    def score(some: np.ndarray) -> np.ndarray:
        return lengths(pool.farthest(some, k), pool.search.metric).sum(axis=1)

    return _lowest(pool, score, rows, count)[0]


def farthest_from_nearest(pool: Pool, k: int, rows: np.ndarray, count: int) -> np.ndarray:
    return _lowest(pool, lambda some: -_nearest_sums(pool, k, some), rows, count)[0]


def listed_by(pool: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    """The rows of the pool that are among the k nearest of any of these."""
    classes = pool.search.data.classes
    marks = classes.marks(False)
    for some in pool.search.batches(rows):
        marks[pool.nearest(some, k).rows] = True
    pool.fit_estimator()
    return classes.marked(pool.ids, marks)


def _nearest_sums(pool: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    return lengths(pool.nearest(rows, k).distances, pool.search.metric).sum(axis=1)


def _lowest(
    pool: Pool, score: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` rows with the lowest scores, lowest first; and those scores."""
    best = rows[:0]
    scores = np.empty(0)
    for batch in pool.search.batches(rows):
        best = np.concatenate([best, batch])
        scores = np.concatenate([scores, score(batch)])
        order = np.argsort(scores, kind="stable")[:count]
        best = best[order]
        scores = scores[order]
    return best, scores
