import math
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from .._engine.draws import Seed
from .._engine.parameters import NONE, having, number, one_of, whole
from .._engine.targets import Targets, apportion
from .._engine.threads import serially
from .._planning.growth import interpolated
from ..neighbors._direct import mean_distance
from ..plans import Dataset, Growth, Plan, Search, SearchingSampler, with_parameters
from .base import BaseOverSampler


class _NoCluster(RuntimeError, ValueError):
    """It is a RuntimeError as in imbalanced-learn, and a ValueError since the input is at fault."""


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


def _sparsities(search: Search, groups: list[np.ndarray], exponent: Any) -> np.ndarray:
    """(mean distance ** exponent) / size, normalised. Logarithms keep the powers finite."""
    logs = []
    for ids in groups:
        power = 0.16 * math.log(len(ids), 1.6) ** 1.8 if exponent == "auto" else exponent
        spread = mean_distance(search.points(ids), search.data.workers) if groups[1:] else 1
        logs.append(power * math.log(max(spread, 1e-300)) - math.log(len(ids)))
    return softmax(logs)


@with_parameters
class KMeansSMOTE(SearchingSampler, BaseOverSampler):
    """Cluster all rows, and apply SMOTE inside the clusters where the class is common enough.
    Sparser clusters get more rows.

    As in imbalanced-learn, each cluster's share is rounded up, so the class can overshoot; and
    unlike in the paper, the automatic exponent grows with the cluster.

    Parameters
    ----------
    {sampling_strategy, random_state}
    k_neighbors : int or estimator, default=2
        The number of nearest neighbours among which a new row's second parent is drawn. If you pass
        an estimator, its `n_neighbors` counts the row itself too.
    kmeans_estimator : int or estimator, default=None
        A clusterer, or the number of clusters for `MiniBatchKMeans`. None is 8. It is fitted on
        one thread, so that the clusters do not depend on the number.
    cluster_balance_threshold : "auto" or float, default="auto"
        The least share of a cluster that the class must hold. "auto" is half of the class's share
        of all new rows.
    density_exponent : "auto" or float, default="auto"
        The power of the mean distance in a cluster's weight.
    {exact_counts}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, recall_}
    kmeans_estimator_ : estimator
        Fitted on all rows.
    cluster_balance_threshold_ : "auto" or float
        The parameter, or minus infinity for a single cluster.

    References
    ----------
    Last, Douzas and Bação (2017). Oversampling for imbalanced learning based on k-means and SMOTE.
    arXiv:1711.00837.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import KMeansSMOTE
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = KMeansSMOTE(random_state=0, exact_counts=True).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    k_neighbors: Any = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: Any = "auto"
    density_exponent: Any = "auto"
    exact_counts: bool = False

    _rules = {
        "kmeans_estimator": NONE | whole(1) | having("fit", "predict"),
        "cluster_balance_threshold": one_of("auto") | number(),
        "density_exponent": one_of("auto") | number(),
    }

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "k_neighbors")
        self.nn_k_ = search.estimator
        self.kmeans_estimator_ = clusterer = self._clusterer()
        one = getattr(clusterer, "n_clusters", None) == 1
        self.cluster_balance_threshold_ = least = -np.inf if one else self.cluster_balance_threshold
        growth = Growth(data, targets, search)
        seed = self.random_state
        parts = []
        for code, members, k, count in growth:
            # 1. Cluster all rows, and keep the clusters where the class is common enough.
            threshold = count / sum(targets.values()) / 2 if least == "auto" else least
            with serially():
                clusters = clusterer.fit_predict(data.rows.numbers())
            if not (groups := _qualifying(clusters, members, threshold, k)):
                raise _NoCluster(
                    f"No cluster has {k + 1} rows and a share of {threshold:.3g} of class "
                    f"{data.classes.name(code)}. Lower cluster_balance_threshold, or ask for more "
                    "clusters in kmeans_estimator."
                )
            # 2. Give more rows to the sparser ones.
            weights = _sparsities(search, groups, self.density_exponent)
            shares = apportion(weights, count) if self.exact_counts else np.ceil(count * weights)
            # 3. Apply SMOTE within each.
            for ids, share in zip(groups, shares, strict=True):
                parts.append(interpolated(search.among(ids), ids, k, int(share), code, seed))
        return growth.plan(parts, advice="Pass exact_counts=True to meet it.")

    def _clusterer(self) -> Any:
        from sklearn.cluster import MiniBatchKMeans

        given = self.kmeans_estimator
        if given is None or isinstance(given, Integral):
            return MiniBatchKMeans(given or 8, random_state=self.random_state)
        return clone(given)
