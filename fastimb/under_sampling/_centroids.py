from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._engine.draws import Positions, Seed
from .._engine.parameters import NONE, having, one_of
from .._engine.plan import by_class
from .._engine.points import number_points
from .._engine.rows import Rows
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from .._engine.threads import serially
from .._planning.search import placed
from ..plans import Dataset, Part, Plan, Recipe, SearchingSampler, with_parameters
from ._seeding import seed_centres
from .base import BaseUnderSampler


@dataclass
class _Centroids(Part):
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


@with_parameters
class ClusterCentroids(SearchingSampler, BaseUnderSampler):
    """Replace a class with the centres of its clusters, in the dtype of the input.

    Parameters
    ----------
    {sampling_strategy, random_state}
    estimator : clusterer, default=None
        It takes `n_clusters` and sets `cluster_centers_`. None is `KMeans`. It is fitted on one
        thread, since the centres' last digits would depend on the number.
    voting : {"auto", "soft", "hard"}, default="auto"
        "soft" gives the centres, and "hard" the row nearest to each. "auto" is hard for sparse X.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, recall_}
    estimator_ : clusterer
        Fitted on the last class that shrank.
    voting_ : str
        "soft" or "hard".

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import ClusterCentroids
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = ClusterCentroids(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    random_state: Seed = None
    estimator: Any = None
    voting: str = "auto"

    _rules = {"estimator": NONE | having("fit"), "voting": one_of("auto", "soft", "hard")}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        if data.groups:
            raise ValueError("A centre belongs to no group, so ClusterCentroids takes no within.")
        is_sparse = sparse.issparse(data.rows.numbers(np.arange(1)))
        self.estimator_ = self._clusterer()
        usual = "hard" if is_sparse else "soft"
        self.voting_ = usual if self.voting == "auto" else self.voting
        # The centres lie in the space that the clusterer sees, where categories are indicators.
        search = replace(self.make_search(data), points=partial(Rows.points, data.rows))
        chosen: dict[int, np.ndarray | Part] = dict.fromkeys(targets, np.arange(0))
        for code in filter(targets.get, targets):
            members = data.classes.members(code)
            centres, clusters = self._cluster(data.rows.numbers(members), targets[code])
            queries = number_points(sparse.csr_matrix(centres) if is_sparse else centres)
            queries = placed(queries, search.metric, None, data.workers.count)
            chosen[code] = nearest = search.among(members).find(queries, 1).rows[:, 0]
            if self.voting_ == "soft":
                chosen[code] = _Centroids(centres, nearest, members, clusters, code)
        return by_class(data.classes, chosen)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.sample_indices = False
        return tags

    def _cluster(self, rows: Any, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The centres, and each row's cluster if the clusterer tells."""
        model = self.estimator_.set_params(n_clusters=count)
        with serially():
            if self.estimator is None and not sparse.issparse(rows):
                model.set_params(init=seed_centres, n_init=1).fit(rows)
                model.set_params(init="k-means++", n_init="auto")  # which give the same centres
            else:
                model.fit(rows)
        if not hasattr(model, "cluster_centers_"):
            raise RuntimeError(f"estimator must set cluster_centers_, but {model} did not.")
        return np.array(model.cluster_centers_, np.float64), getattr(model, "labels_", None)

    def _clusterer(self) -> Any:
        from sklearn.cluster import KMeans

        if self.estimator is None:
            return KMeans(random_state=self.random_state)
        if "n_clusters" not in self.estimator.get_params():
            raise ValueError(f"estimator must take n_clusters, but {self.estimator} does not.")
        return clone(self.estimator)
