from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..plans import (
    Dataset,
    Growth,
    Interpolated,
    Plan,
    Search,
    SearchingSampler,
    Workload,
    apportion,
    warn,
    with_parameters,
)
from .base import BaseOverSampler


def plan_adasyn(
    data: Dataset, targets: dict[int, int], search: Search, random_state: Any, exact_counts: bool
) -> Plan:
    """He et al. (2008): as SMOTE, with more rows where more neighbours are of other classes."""
    growth = Growth(data, targets, search)
    generator = check_random_state(random_state)
    parts = []
    for c in search.class_neighbors(growth, count_others=True):
        if not c.n_other.any():
            warn(
                f"No row of class {data.classes.name(c.code)} has a neighbour of another class, so "
                "ADASYN spreads its new rows evenly, as SMOTE would."
            )
        n_each = _share_out(c.n_other / c.k, c.n_new, exact_counts)
        n_new = int(n_each.sum())
        neighbor = data.integers(generator, c.k, n_new)
        step = data.uniforms(generator, n_new)
        parts.append(Interpolated(c.rows, c.neighbors, neighbor, step, c.code, n_each))
    return growth.plan(parts, advice="Pass exact_counts=True to meet it.")


def _share_out(ratios: np.ndarray, n_new: int, exact_counts: bool) -> np.ndarray:
    if not ratios.any():
        return apportion(np.ones(len(ratios)), n_new)
    rounded = np.rint(ratios / ratios.sum() * n_new).astype(np.int64)
    return apportion(ratios, n_new) if exact_counts or not rounded.any() else rounded


@with_parameters
class ADASYN(SearchingSampler, BaseOverSampler):
    """SMOTE that adds more rows where more of a row's neighbours are of other classes.

    As in imbalanced-learn, each row's share is rounded on its own, so the class only comes near
    the size requested. A class with no such neighbours gets even shares, and a warning.

    Parameters
    ----------
    {sampling_strategy, random_state}
    n_neighbors : int or estimator, default=5
        The number of neighbours that decide how many new rows start from a row, and among which the
        second parent of each is drawn. An estimator counts the row itself too.
    {exact_counts}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, recall_}
    nn_ : estimator
        The nearest-neighbours estimator that was used for `n_neighbors`.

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

    random_state: int | np.random.RandomState | None = None
    n_neighbors: Any = 5
    exact_counts: bool = False

    streams = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "n_neighbors")
        self.nn_ = search.estimator
        return plan_adasyn(data, targets, search, self.random_state, self.exact_counts)

    def held_bytes(self, work: Workload) -> float:
        return work.growth_bytes(self.n_neighbors) + work.counting_bytes()
