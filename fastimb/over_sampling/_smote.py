from typing import Any

from numpy.random import RandomState

from ..plans import (
    Dataset,
    Growth,
    Interpolated,
    Needs,
    Plan,
    Search,
    SearchingSampler,
    Workload,
    restarts,
    with_parameters,
)
from .base import BaseOverSampler


def plan_smote(data: Dataset, targets: dict[int, int], search: Search, random_state: Any) -> Plan:
    """Chawla et al. (2002): step from a row towards one of its k neighbours in its class."""
    growth = Growth(data, targets, search)
    generators = restarts(random_state)
    parts = []
    for c in search.class_neighbors(growth):
        generator = next(generators)  # a seed restarts for each class, as in imbalanced-learn
        pair = data.integers(generator, len(c.rows) * c.k, c.n_new)
        step = data.uniforms(generator, c.n_new)
        parts.append(Interpolated(c.rows, c.neighbors, pair, step, c.code))
    return growth.plan(parts)


@with_parameters
class SMOTE(SearchingSampler, BaseOverSampler):
    """Add rows at random points between a row and one of its neighbours in the same class.

    As in imbalanced-learn, and unlike the paper, base rows are drawn with replacement and one
    step serves all columns. An integer seed restarts for each class.

    Parameters
    ----------
    {sampling_strategy, random_state, k_neighbors}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, recall_}

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002). SMOTE: synthetic minority over-sampling technique.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import SMOTE
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = SMOTE(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: int | RandomState | None = None
    k_neighbors: Any = 5

    streams = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "k_neighbors")
        self.nn_k_ = search.estimator
        return plan_smote(data, targets, search, self.random_state)

    def held_bytes(self, work: Workload) -> float:
        return work.growth_bytes(self.k_neighbors)

    def needs(self, work: Workload) -> Needs:
        return Needs(self.held_bytes(work), work.after, is_exact=True, reads_only_growing=True)
