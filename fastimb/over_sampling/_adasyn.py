from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine.draws import Positions, Seed
from .._engine.notices import warn
from .._engine.parameters import FLAG
from .._engine.targets import apportion
from .._engine.workload import list_length
from .._glossary import OVER_SAMPLING, SAMPLING
from ..plans import Dataset, Growth, Plan, Pool, Search, SearchingSampler, Workload, with_parameters
from ._border import Border
from ._smote import Interpolated
from .base import BaseOverSampler


def adasyn(data: Dataset, targets: dict[int, int], search: Search, seed: Seed, exact: bool) -> Plan:
    growth, generator, parts = Growth(data, targets, search), check_random_state(seed), []
    border = Border(search, targets)
    for code, members, k, count in growth:
        # 1. How hard is each row: what share of its neighbours is of another class?
        pool = search.among(members)
        neighbors, ratios = search.by_row(partial(_survey, border.of(code), pool, k), members, pool)
        pool.publish()
        # 2. Share the new rows out in proportion.
        shares = _shares(ratios, count, exact, data.classes.name(code))
        # 3. Make each between its row and a random neighbour of the same class.
        total = int(shares.sum())
        picks, steps = data.integers(generator, k, total), data.uniforms(generator, total)
        ends = np.cumsum(shares)
        parts.append(Allotted(members, neighbors, picks, steps, code, _parents=members, ends=ends))
    return growth.plan(parts)


def _survey(
    outsiders: Callable[..., np.ndarray], pool: Pool, k: int, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    own = pool.neighbors(rows, k)
    return own.rows, outsiders(rows, k, own) / k


def _shares(ratios: np.ndarray, count: int, exact: bool, label: str) -> np.ndarray:
    if not ratios.any():
        warn(
            f"No row of class {label} has a neighbour of another class, so ADASYN spreads "
            "its new rows evenly, as SMOTE would."
        )
        return apportion(np.ones(len(ratios)), count)
    rounded = np.rint(ratios / ratios.sum() * count).astype(np.int64)
    return apportion(ratios, count) if exact or not rounded.any() else rounded


@dataclass
class Allotted(Interpolated):
    """Base rows take turns, each until its entry of `ends`; a pick names only the neighbour."""

    ends: np.ndarray = field(kw_only=True)

    def cells(self, at: Positions) -> np.ndarray:
        if isinstance(at, slice):
            first, last = np.searchsorted(self.ends, [at.start, at.stop - 1], side="right")
            turns = np.diff(np.minimum(self.ends[first : last + 1], at.stop), prepend=at.start)
            owners = np.repeat(np.arange(first, last + 1), turns)
        else:
            owners = np.searchsorted(self.ends, at, side="right")
        return owners * self.neighbors.shape[1] + self.picks[at]


@documented(SAMPLING, OVER_SAMPLING)
@with_parameters
class ADASYN(SearchingSampler, BaseOverSampler):
    """SMOTE that adds more rows where more of a row's neighbours are of other classes.

    As in imbalanced-learn, each row's share is rounded on its own, so the class only comes near
    the size requested. A class with no such neighbours gets even shares, and a warning.

    Parameters
    ----------
    {sampling_strategy, random_state}
    n_neighbors : int or estimator, default=5
        The size of the neighbourhoods that give a row's share and its partners. An estimator
        counts the row itself too.
    {exact_counts}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, recall_}
    nn_ : estimator
        The search for `n_neighbors`.

    References
    ----------
    He, Bai, Garcia and Li (2008). ADASYN: adaptive synthetic sampling approach for imbalanced
    learning.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import ADASYN
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = ADASYN(random_state=0, exact_counts=True).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    n_neighbors: Any = 5
    exact_counts: bool = False

    streams = True
    _rules = {"exact_counts": FLAG}
    _miss_advice = "Pass exact_counts=True to meet it."

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "n_neighbors")
        self.nn_ = search.estimator
        return adasyn(data, targets, search, self.random_state, self.exact_counts)

    def held_bytes(self, work: Workload) -> float:
        survey = work.paged(work.id_bytes * work.n_rows) + 48 * work.n_growing
        return work.growth_bytes(list_length(self.n_neighbors)) + survey


_Allotted = Allotted  # as pickles of 0.1.0 name it
