from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._engine.parameters import one_of
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import NEIGHBORS, SearchingSampler, with_parameters
from ..neighbors._search import VACANT, Pool, Search
from ._selection import by_class
from .base import BaseUnderSampler

_SAMPLE = 2048  # rows scored to guess how low a kept row's score must be


@with_parameters
class NearMiss(SearchingSampler, BaseUnderSampler):
    """Keep rows by their summed distance to a few rows of the minority. Equal sums keep their
    order.

    Parameters
    ----------
    sampling_strategy
        As for `RandomUnderSampler`.
    version : {1, 2, 3}
        1 keeps the rows closest to their nearest minority rows, and 2 those closest to their
        farthest. 3 lists each minority row's nearest rows, and keeps those of them that are
        farthest from their nearest minority rows; it warns if too few are listed.
    n_neighbors : int or estimator
        How many minority rows are in the sum.
    n_neighbors_ver3 : int or estimator
        How many rows each minority row lists, in version 3.
    algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_, sample_indices_
        As for `RandomUnderSampler`.
    recall_ : float
        As for `SMOTE`.
    nn_, nn_ver3_ : estimator
    """

    version: int = 1
    n_neighbors: Any = 3
    n_neighbors_ver3: Any = 3

    _rules = {"version": one_of(1, 2, 3), "n_neighbors": NEIGHBORS, "n_neighbors_ver3": NEIGHBORS}
    _lists_indices = True
    _tolerated_miss = 0.0
    _miss_advice = "Raise n_neighbors_ver3 to list more rows."

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        classes = data.classes
        search = self._search(data, self.n_neighbors, counts_self=False)
        rare = classes.first_minority()
        minority = search.among(classes.members(rare))
        holder = f"Class {classes.name(rare)}"
        k = self._usable_k("n_neighbors", search.k, holder, len(minority.ids), own=False)

        def select(code: int, rows: np.ndarray) -> np.ndarray:
            count = targets[code]
            if self.version == 1:
                return _closest(minority, rows, k, count)
            if self.version == 2:
                return _lowest(search, lambda some: _sums(minority.farthest(some, k)), rows, count)[
                    0
                ]
            rows = self._listed(data, code, rows, minority.ids)
            return _lowest(search, lambda some: -_nearest_sums(minority, k, some), rows, count)[0]

        plan = by_class(classes, targets, select)
        self.nn_ = minority.publish()
        return plan

    def _listed(self, data: Dataset, code: int, rows: np.ndarray, askers: np.ndarray) -> np.ndarray:
        search = self._search(data, self.n_neighbors_ver3, counts_self=False)
        holder, pool = f"Class {data.classes.name(code)}", search.among(rows)
        k = self._usable_k("n_neighbors_ver3", search.k, holder, len(rows), own=False)
        listed = np.unique(search.in_batches(lambda some: pool.nearest(some, k).rows, askers))
        self.nn_ver3_ = pool.publish()
        return listed


def _sums(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(squares).sum(axis=1)


def _nearest_sums(minority: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    return _sums(minority.nearest(rows, k).distances)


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
            within = np.full(len(some), (cutoff / k) ** 2 * (1 + 1e-9))
            return some[minority.nearest(some, 1, within, any_k=True).rows[:, 0] != VACANT]

        best, scores = _lowest(search, score, search.in_batches(contenders, rows), count)
        if np.count_nonzero(scores <= cutoff) == count:
            return best
    return _lowest(search, score, rows, count)[0]
