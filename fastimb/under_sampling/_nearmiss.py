from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._docs import documented
from .._engine.parameters import one_of
from .._engine.workload import list_length
from .._glossary import SAMPLING, UNDER_SAMPLING
from .._sampler import NEIGHBORS
from ..neighbors._search import VACANT
from ..plans import Dataset, Plan, Pool, Search, SearchingSampler, Workload, with_parameters
from ._selection import by_class
from .base import BaseUnderSampler

_SAMPLE = 2048  # rows scored to guess how low a kept row's score must be


def near_miss(
    data: Dataset, targets: dict[int, int], search: Search, version: int, listing: Search | None
) -> Plan:
    """`listing` is the search of version 3, in which each minority row lists its nearest rows."""
    rare = data.classes.first_minority()
    minority, k = search.among(data.classes.members(rare)), search.usable_k(rare, own=False)

    def select(code: int, rows: np.ndarray) -> np.ndarray:
        count = targets[code]
        if version == 1:
            return _closest(minority, rows, k, count)
        if version == 2:
            return _lowest(search, partial(_farthest_sums, minority, k), rows, count)[0]
        assert listing is not None
        rows = _listed(listing.among(rows), listing.usable_k(code, own=False), minority.ids)
        return _lowest(search, lambda some: -_nearest_sums(minority, k, some), rows, count)[0]

    plan = by_class(data.classes, targets, select)
    minority.publish()
    return plan


def _listed(pool: Pool, k: int, askers: np.ndarray) -> np.ndarray:
    pool.publish()
    return np.unique(pool.search.in_batches(lambda some: pool.nearest(some, k).rows, askers))


def _farthest_sums(minority: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    return minority.search.lengths(minority.farthest(rows, k)).sum(axis=1)


def _nearest_sums(minority: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    return minority.search.lengths(minority.nearest(rows, k).distances).sum(axis=1)


def _lowest(
    search: Search, score: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` rows with the lowest scores, lowest first; and those scores."""
    best, scores = rows[:0], np.empty(0)
    for batch in search.batches(rows):
        best, scores = np.concatenate([best, batch]), np.concatenate([scores, score(batch)])
        order = np.argsort(scores, kind="stable")[:count]
        best, scores = best[order], scores[order]
    return best, scores


def _closest(minority: Pool, rows: np.ndarray, k: int, count: int) -> np.ndarray:
    """The `count` rows with the lowest sums, lowest first.

    A row whose sum is at most a cutoff has a minority row within a k-th of it, which is a far
    cheaper question. The cutoff is a guess from a sample, and is checked.
    """
    search, score = minority.search, partial(_nearest_sums, minority, k)
    if search.is_exact and len(rows) > 4 * max(count, _SAMPLE):
        sample = rows[:: len(rows) // _SAMPLE]
        expected = len(sample) * count / len(rows)
        rank = int(expected + 4 * expected**0.5 + 2)
        cutoff = np.sort(score(sample))[rank]

        def contenders(some: np.ndarray) -> np.ndarray:
            within = np.full(len(some), search.square_of(cutoff / k) * (1 + 1e-9))
            return some[minority.nearest(some, 1, within, any_k=True).rows[:, 0] != VACANT]

        best, scores = _lowest(search, score, search.in_batches(contenders, rows), count)
        if np.count_nonzero(scores <= cutoff) == count:
            return best
    return _lowest(search, score, rows, count)[0]


@documented(SAMPLING, UNDER_SAMPLING)
@with_parameters
class NearMiss(SearchingSampler, BaseUnderSampler):
    """Keep rows by their summed distance to a few rows of the minority. Equal sums keep their
    order.

    Parameters
    ----------
    {sampling_strategy}
    version : {1, 2, 3}, default=1
        1 keeps the rows closest to their nearest minority rows, and 2 those closest to their
        farthest. 3 lists each minority row's nearest rows, and keeps those of them that are
        farthest from their nearest minority rows; it warns if too few are listed.
    n_neighbors : int or estimator, default=3
        How many minority rows are in the sum.
    n_neighbors_ver3 : int or estimator, default=3
        How many rows each minority row lists, in version 3.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}
    nn_ver3_ : estimator
        The search for `n_neighbors_ver3`, in version 3.

    References
    ----------
    Mani and Zhang (2003). kNN approach to unbalanced data distributions: a case study involving
    information extraction.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import NearMiss
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = NearMiss().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    version: int = 1
    n_neighbors: Any = 3
    n_neighbors_ver3: Any = 3

    streams = True
    _rules = {"version": one_of(1, 2, 3), "n_neighbors_ver3": NEIGHBORS}
    _lists_indices = True
    _tolerated_miss = 0.0
    _miss_advice = "Raise n_neighbors_ver3 to list more rows."

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, listing = self.make_search(data, "n_neighbors", counts_self=False), None
        self.nn_ = search.estimator
        if self.version == 3:
            listing = self.make_search(data, "n_neighbors_ver3", counts_self=False)
            self.nn_ver3_ = listing.estimator
        return near_miss(data, targets, search, self.version, listing)

    def held_bytes(self, work: Workload) -> float:
        listed = work.before.min() * list_length(self.n_neighbors_ver3) * (self.version == 3)
        ids = work.paged((1 + 2 * (self.version == 1)) * work.n_rows) + 4 * listed
        return work.id_bytes * ids + 56 * work.n_kept
