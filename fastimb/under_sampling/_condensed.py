from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine.draws import Seed
from .._engine.parameters import NONE, whole
from .._engine.plan import by_class
from .._engine.targets import Targets
from .._planning.condensing import condensed, fitted_classifier, misclassified
from .._planning.search import NEIGHBORS
from ..plans import Dataset, Plan, Search, SearchingSampler, with_parameters
from ._tomek import plan_tomek_links
from .base import BaseCleaningSampler

_SEEDED = """
n_seeds_S : int, default=1
    The number of random rows of each class that are kept from the start.
estimators_ : list of KNeighborsClassifier
    For each class that was cleaned, a classifier fitted on the minority and the rows kept.
"""


@with_parameters
class _SeededSampler(SearchingSampler, BaseCleaningSampler):
    random_state: Seed = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    _rules = {"n_neighbors": NONE | NEIGHBORS, "n_seeds_S": whole(1)}

    def _start(self, data: Dataset, targets: Targets) -> tuple[Search, dict[int, np.ndarray]]:
        """The search, with a k that the first store can give; and each class's random seeds."""
        search = self.make_search(data, "n_neighbors", counts_self=False)
        classes = data.classes
        generator = check_random_state(self.random_state)
        minority = classes.first_minority()
        holder = f"The first set of kept rows (class {classes.name(minority)} and n_seeds_S seeds)"
        k = search.k_among(holder, int(classes.counts[minority]) + self.n_seeds_S, own=False)
        seeds = {code: generator.choice(classes.members(code), self.n_seeds_S) for code in targets}
        return replace(search, k=k), seeds


@documented(_SEEDED)
@with_parameters
class CondensedNearestNeighbour(_SeededSampler):
    """Keep the rows that a nearest-neighbour vote among the rows kept so far would get wrong.

    With one neighbour, the kept rows classify every row of X rightly, unless equal rows carry
    different labels. With more, a row is dropped only if its class outvotes all others together.
    A seed drawn twice is kept twice, as in imbalanced-learn.

    Parameters
    ----------
    {sampling_strategy, random_state}
    n_neighbors : int or estimator, default=None
        The number of neighbours that vote, where None means 1. A `KNeighborsClassifier` may be
        given instead, but is far slower.
    {n_seeds_S}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, estimators_, recall_}

    References
    ----------
    Hart (1968). The condensed nearest neighbor rule.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import CondensedNearestNeighbour
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = CondensedNearestNeighbour(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 267)
    """

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search, seeds = self._start(data, targets)
        kept = condensed(search, seeds)
        rare = data.classes.members(data.classes.first_minority())
        self.estimators_ = [fitted_classifier(search, np.append(rare, kept[c])) for c in targets]
        return by_class(data.classes, kept)


@documented(_SEEDED)
@with_parameters
class OneSidedSelection(_SeededSampler):
    """Keep the rows that a vote among the minority and a few seeds gets wrong, and then remove
    Tomek links.

    Parameters
    ----------
    {sampling_strategy, random_state}
    n_neighbors : int or estimator, default=None
        The number of neighbours that vote, where None means 1. A `KNeighborsClassifier` may be
        given instead, but is far slower.
    {n_seeds_S}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, estimators_, recall_}

    References
    ----------
    Kubat and Matwin (1997). Addressing the curse of imbalanced training sets: one-sided selection.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import OneSidedSelection
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = OneSidedSelection(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 515)
    """

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search, kept = self._start(data, targets)
        classes = data.classes
        self.estimators_ = []
        rare = classes.members(classes.first_minority())
        for code, seeds in kept.items():
            store = np.append(rare, seeds)
            members = classes.members(code)
            rows = members[~np.isin(members, seeds)]
            kept[code] = np.append(seeds, rows[misclassified(search, store, rows)])
            self.estimators_.append(fitted_classifier(search, store))
        plan = by_class(classes, kept)
        chosen = data.after(plan)
        return plan.select(plan_tomek_links(chosen, targets, self.make_search(chosen)).base_rows())
