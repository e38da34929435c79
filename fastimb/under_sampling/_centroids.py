from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._engine.draws import Positions, Seed
from .._engine.parameters import NONE, having, one_of
from .._engine.plan import Part, Plan, Recipe
from .._engine.points import number_points
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import SearchingSampler, with_parameters
from ._selection import by_class
from .base import BaseUnderSampler


@with_parameters
class ClusterCentroids(SearchingSampler, BaseUnderSampler):
    """Replace a class with the centres of its clusters, in the dtype of the input.

    Parameters
    ----------
    sampling_strategy, random_state
        As for `RandomUnderSampler`.
    estimator : clusterer, optional
        It takes `n_clusters` and sets `cluster_centers_`; by default, `KMeans`.
    voting : {"auto", "soft", "hard"}
        "soft" gives the centres, and "hard" the row nearest to each. "auto" is hard for sparse X.
    algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows to keep, by label.
    estimator_ : clusterer
    voting_ : str
    recall_ : float
        As for `SMOTE`.
    """

    random_state: Seed = None
    estimator: Any = None
    voting: str = "auto"

    _rules = {"estimator": NONE | having("fit"), "voting": one_of("auto", "soft", "hard")}

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        self.estimator_ = clusterer = self._clusterer()
        is_sparse = sparse.issparse(data.rows.numbers(np.arange(1)))
        self.voting_ = ("hard" if is_sparse else "soft") if self.voting == "auto" else self.voting
        search = self._search(
            data, 1, counts_self=False, points=lambda ids: number_points(data.rows.numbers(ids))
        )

        def select(code: int, members: np.ndarray) -> np.ndarray | Part:
            if not targets[code]:
                return members[:0]
            clusterer.set_params(n_clusters=targets[code]).fit(data.rows.numbers(members))
            if not hasattr(clusterer, "cluster_centers_"):
                raise RuntimeError(f"estimator must set cluster_centers_, but {clusterer} did not.")
            centres = np.array(clusterer.cluster_centers_, np.float64)
            queries = number_points(sparse.csr_matrix(centres) if is_sparse else centres)
            nearest = search.among(members).nearest(queries, 1).rows[:, 0]
            if self.voting_ == "hard":
                return nearest
            return _Centres(centres, nearest, members, getattr(clusterer, "labels_", None), code)

        return by_class(data.classes, targets, select)

    def _clusterer(self) -> Any:
        from sklearn.cluster import KMeans

        if self.estimator is None:
            return KMeans(random_state=self.random_state)
        if "n_clusters" not in self.estimator.get_params():
            raise ValueError(f"estimator must take n_clusters, but {self.estimator} does not.")
        return clone(self.estimator)


@dataclass
class _Centres(Part):
    centres: np.ndarray
    nearest: np.ndarray
    members: np.ndarray
    clusters: np.ndarray | None  # of the members
    code: int

    def __len__(self) -> int:
        return len(self.centres)

    def recipe(self, at: Positions) -> Recipe:
        return Recipe(self.nearest[at], values=self.centres[at])

    def follow(self, values: np.ndarray, at: Positions) -> np.ndarray:
        """The mean over a centre's members; for one with none, its nearest row's value."""
        means = values[self.nearest].astype(np.float64)
        if self.clusters is not None:
            sizes = np.bincount(self.clusters, minlength=len(self))
            sums = np.bincount(self.clusters, values[self.members], len(self))
            np.divide(sums, sizes, out=means, where=sizes > 0)
        return means[at]
