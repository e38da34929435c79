from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine.draws import Seed
from .._engine.parameters import NONE, whole
from .._planning.search import NEIGHBORS
from ..plans import Dataset, Plan, Search, SearchingSampler, with_parameters
from ._condensing import condensed, fitted_classifier, misclassified
from ._selection import by_class
from ._tomek import plan_tomek_links
from .base import BaseCleaningSampler

_SEEDED = """
n_seeds_S : int, default=1
    How many random rows of each class start the store.
estimators_ : list of KNeighborsClassifier
    For each class that was cleaned, one fitted on its stored rows and the minority.
"""


def plan_condensing(
    data: Dataset, targets: dict[int, int], search: Search, seed: Seed, n_seeds: int, grows: bool
) -> tuple[Plan, list[Any]]:
    """Keep random seeds, and the rows that a store of the minority and the seeds gets wrong.

    If the store `grows`, each such row joins it at once. A classifier for each class comes too.
    """
    classes, generator, kept = data.classes, check_random_state(seed), {}
    rare = classes.members(minority := classes.first_minority())
    holder = f"The first store (class {classes.name(minority)} and n_seeds_S seeds)"
    k = search.k_among(holder, len(rare) + n_seeds, own=False)
    for code in targets:
        members = classes.members(code)
        kept[code] = members[generator.randint(len(members), size=n_seeds)]
    if grows:
        kept = condensed(data, search, k, kept)
    stores = {code: np.concatenate([rare, rows]) for code, rows in kept.items()}
    if not grows:
        for code, store in stores.items():
            rows = np.setdiff1d(classes.members(code), kept[code])
            kept[code] = np.append(kept[code], rows[misclassified(data, search, k, store, rows)])
    classifiers = [fitted_classifier(data, search, k, store) for store in stores.values()]
    return by_class(classes, kept), classifiers


@with_parameters
class _SeededSampler(SearchingSampler, BaseCleaningSampler):
    random_state: Seed = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    _rules = {"n_neighbors": NONE | NEIGHBORS, "n_seeds_S": whole(1)}

    def _condense(self, data: Dataset, targets: dict[int, int], grows: bool) -> Plan:
        search, seed = self.make_search(data, "n_neighbors", counts_self=False), self.random_state
        plan, self.estimators_ = plan_condensing(data, targets, search, seed, self.n_seeds_S, grows)
        return plan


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
        The size of the vote, where None is 1; or a `KNeighborsClassifier`, which is far slower.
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

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        return self._condense(data, targets, grows=True)


@documented(_SEEDED)
@with_parameters
class OneSidedSelection(_SeededSampler):
    """Keep the rows that a vote among the minority and a few seeds gets wrong, and then remove
    Tomek links.

    Parameters
    ----------
    {sampling_strategy, random_state}
    n_neighbors : int or estimator, default=None
        The size of the vote, where None is 1; or a `KNeighborsClassifier`, which is far slower.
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

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        plan = self._condense(data, targets, grows=False)
        chosen = data.after(plan)
        return plan.select(plan_tomek_links(chosen, targets, self.make_search(chosen)).base_rows())
