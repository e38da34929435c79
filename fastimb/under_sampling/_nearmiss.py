from typing import Any

import numpy as np

from .._engine.parameters import one_of
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import NEIGHBORS, SearchingSampler, with_parameters
from ..neighbors._search import VACANT, Pool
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
                rows, scores = _contenders(minority, rows, k, count, search.is_exact)
            elif self.version == 2:
                scores = _sums(minority.farthest(rows, k))
            else:
                rows = self._listed(data, code, rows, minority.ids)
                scores = -_sums(minority.nearest(rows, k).distances)
            return rows[np.argsort(scores, kind="stable")[:count]]

        plan = by_class(classes, targets, select)
        self.nn_ = minority.publish()
        return plan

    def _listed(self, data: Dataset, code: int, rows: np.ndarray, askers: np.ndarray) -> np.ndarray:
        search = self._search(data, self.n_neighbors_ver3, counts_self=False)
        holder, pool = f"Class {data.classes.name(code)}", search.among(rows)
        k = self._usable_k("n_neighbors_ver3", search.k, holder, len(rows), own=False)
        listed = np.unique(pool.nearest(askers, k).rows)
        self.nn_ver3_ = pool.publish()
        return listed


def _sums(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(squares).sum(axis=1)


def _contenders(
    minority: Pool, rows: np.ndarray, k: int, count: int, exact: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Rows, in order, among which are the `count` with the lowest sums; and their sums.

    A row whose sum is at most a cutoff has a minority row within a k-th of it, which is a far
    cheaper question. The cutoff is a guess from a sample, and is checked.
    """
    if exact and len(rows) > 4 * max(count, _SAMPLE):
        sample = rows[:: len(rows) // _SAMPLE]
        expected = len(sample) * count / len(rows)
        rank = int(expected + 4 * expected**0.5 + 2)
        cutoff = np.sort(_sums(minority.nearest(sample, k).distances))[rank]
        within = np.full(len(rows), (cutoff / k) ** 2 * (1 + 1e-9))
        near = rows[minority.nearest(rows, 1, within, any_k=True).rows[:, 0] != VACANT]
        scores = _sums(minority.nearest(near, k).distances)
        if np.count_nonzero(scores <= cutoff) >= count:
            return near, scores
    return rows, _sums(minority.nearest(rows, k).distances)
