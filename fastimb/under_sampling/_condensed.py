from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine.draws import Seed
from .._engine.parameters import NONE, whole
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import NEIGHBORS, SearchingSampler, with_parameters
from ..neighbors._search import Search
from ._condensing import condensed_rows
from ._selection import all_but, by_class
from ._tomek import linked_rows
from ._voting import fitted_classifier, misclassified
from .base import BaseCleaningSampler


@with_parameters
class _SeededSampler(SearchingSampler, BaseCleaningSampler):
    """Keeps random seeds, and the rows that a store of the minority and the seeds gets wrong."""

    random_state: Seed = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    _rules = {"n_neighbors": NONE | NEIGHBORS, "n_seeds_S": whole(1)}
    _lists_indices = True
    _store_grows = False

    @abstractmethod
    def _additions(
        self, data: Dataset, search: Search, k: int, store: np.ndarray, members: np.ndarray
    ) -> np.ndarray: ...

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        given = 1 if self.n_neighbors is None else self.n_neighbors
        search, classes = self._search(data, given, counts_self=False), data.classes
        generator, minority = check_random_state(self.random_state), classes.first_minority()
        rivals = classes.members(minority)
        holder = f"The first store (class {classes.name(minority)} and n_seeds_S seeds)"
        k = self._usable_k("n_neighbors", search.k, holder, len(rivals) + self.n_seeds_S, own=False)
        self.estimators_: list[Any] = []

        def select(_code: int, members: np.ndarray) -> np.ndarray:
            seeds = members[generator.randint(len(members), size=self.n_seeds_S)]
            store = np.concatenate([rivals, seeds])
            added = self._additions(data, search, k, store, members)
            store = np.concatenate([store, added]) if self._store_grows else store
            self.estimators_.append(fitted_classifier(data, search, k, store))
            return np.concatenate([seeds, added])

        return by_class(classes, targets, select)


@with_parameters
class CondensedNearestNeighbour(_SeededSampler):
    """Keep the rows that a nearest-neighbour vote among the minority and the rows kept so far
    would get wrong.

    As in imbalanced-learn, and unlike Hart (1968), each class is visited once. Also as there, a
    seed drawn twice is kept twice, and a row is skipped if its position within its class equals
    the row number of one that is stored.

    Parameters
    ----------
    sampling_strategy, algorithm, n_jobs, on_small_class, verbose
        As for `TomekLinks`.
    random_state : int or RandomState, optional
    n_neighbors : int or estimator, optional
        The size of the vote, 1 by default; or a `KNeighborsClassifier`, which is far slower.
    n_seeds_S : int
        How many random rows of each class start the store.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_
        As for `TomekLinks`.
    estimators_ : list of KNeighborsClassifier
        Fitted on the store of each class that was cleaned.
    """

    _store_grows = True

    def _additions(
        self, data: Dataset, search: Search, k: int, store: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        rivals, seeds = np.split(store, [-self.n_seeds_S])
        return condensed_rows(data, search, k, rivals, seeds, members)


@with_parameters
class OneSidedSelection(_SeededSampler):
    """Keep the rows that a vote among the minority and a few seeds gets wrong, and then remove
    Tomek links.

    Parameters
    ----------
    sampling_strategy, random_state, n_neighbors, n_seeds_S
        As for `CondensedNearestNeighbour`.
    algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_, estimators_
        As for `CondensedNearestNeighbour`.
    """

    def _additions(
        self, data: Dataset, search: Search, k: int, store: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        rows = members[~np.isin(members, store[-self.n_seeds_S :])]
        return rows[misclassified(data, search, k, store, rows)]

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        plan = super()._plan(data, targets)
        chosen = data.after(plan)
        linked = linked_rows(self._search(chosen, 1), chosen.classes, targets)
        return plan.select(all_but(chosen.classes, linked).base_rows())
