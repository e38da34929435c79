import math
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.parameters import FLAG, NONE, having, number, one_of, whole
from .._engine.plan import Part, Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets, apportion
from .._sampler import with_parameters
from ..neighbors._search import Pool
from ._interpolation import NeighborOverSampler, interpolate


class _NoCluster(RuntimeError, ValueError):
    """The first, as in imbalanced-learn; the second, since the cause lies in the input."""


@with_parameters
class KMeansSMOTE(NeighborOverSampler):
    """Cluster all rows, and apply SMOTE inside the clusters where the class is common enough.
    Sparser clusters get more rows.

    As in imbalanced-learn, each cluster's share is rounded up, so the class can overshoot; and
    unlike in Douzas et al. (2018), the automatic exponent grows with the cluster.

    Parameters
    ----------
    sampling_strategy, random_state, k_neighbors, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.
    kmeans_estimator : int or estimator, optional
        A clusterer, or the number of clusters for `MiniBatchKMeans` (8 by default).
    cluster_balance_threshold : "auto" or float
        The least share of a cluster that the class must hold.
    density_exponent : "auto" or float
        The power of the mean distance in a cluster's weight.
    exact_counts : bool
        Meet the requested size exactly, by sharing rows out by largest remainder.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    nn_k_, kmeans_estimator_ : estimator
    cluster_balance_threshold_ : "auto" or float
    """

    k_neighbors: Any = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: Any = "auto"
    density_exponent: Any = "auto"
    exact_counts: bool = False

    _rules = {
        "kmeans_estimator": NONE | whole(1) | having("fit", "predict"),
        "cluster_balance_threshold": one_of("auto") | number(),
        "density_exponent": one_of("auto") | number(),
        "exact_counts": FLAG,
    }
    _miss_advice = "Pass exact_counts=True to meet it."

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self._search(data, self.k_neighbors)
        self.nn_k_, self.kmeans_estimator_ = search.estimator, self._clusterer()
        one = getattr(self.kmeans_estimator_, "n_clusters", None) == 1
        self.cluster_balance_threshold_ = -np.inf if one else self.cluster_balance_threshold

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            threshold = self.cluster_balance_threshold_
            threshold = count / sum(targets.values()) / 2 if threshold == "auto" else threshold
            clusters = self.kmeans_estimator_.fit_predict(data.rows.numbers())
            pools = [search.among(ids) for ids in _qualifying(clusters, members, threshold, k)]
            if not pools:
                raise _NoCluster(
                    f"No cluster has {k + 1} rows and a share of {threshold:.3g} of class "
                    f"{data.classes.name(code)}. Lower cluster_balance_threshold, or ask for more "
                    "clusters in kmeans_estimator."
                )
            weights = self._weights(pools)
            shares = apportion(weights, count) if self.exact_counts else np.ceil(count * weights)
            parts: list[Part] = [
                interpolate(pool, pool.ids, k, int(share), code, self.random_state, data.workers)
                for pool, share in zip(pools, shares, strict=True)
            ]
            pools[-1].publish()
            return parts

        return self._grow(data, targets, "k_neighbors", search.k, grow)

    def _clusterer(self) -> Any:
        from sklearn.cluster import MiniBatchKMeans

        given = self.kmeans_estimator
        if given is None or isinstance(given, Integral):
            return MiniBatchKMeans(given or 8, random_state=self.random_state)
        return clone(given)

    def _weights(self, pools: list[Pool]) -> np.ndarray:
        """(mean distance ** exponent) / size, normalised. Logarithms keep the powers finite."""
        logs = []
        for pool in pools:
            size, exponent = len(pool.ids), self.density_exponent
            exponent = 0.16 * math.log(size, 1.6) ** 1.8 if exponent == "auto" else exponent
            spread = max(pool.mean_distance(), 1e-300) if len(pools) > 1 else 1
            logs.append(exponent * math.log(spread) - math.log(size))
        weights = np.exp(np.array(logs) - max(logs))
        return weights / weights.sum()


def _qualifying(
    clusters: np.ndarray, members: np.ndarray, threshold: float, k: int
) -> list[np.ndarray]:
    """The class's rows in each cluster that holds enough of them."""
    chosen = []
    for cluster, size in zip(*np.unique(clusters, return_counts=True), strict=True):
        inside = members[clusters[members] == cluster]
        share = len(inside) / size
        # The product, not the count: imbalanced-learn's rounding decides at exactly k + 1 rows.
        if share >= threshold and share * size >= k + 1:
            chosen.append(inside)
    return chosen
