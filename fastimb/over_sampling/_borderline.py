from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine.draws import Seed
from .._engine.parameters import one_of
from .._engine.targets import Targets
from .._planning.growth import interpolated
from ..plans import (
    Dataset,
    Growth,
    Plan,
    SearchingSampler,
    Workload,
    with_parameters,
)
from .base import BaseOverSampler


def in_danger(n_other: np.ndarray, m: int) -> np.ndarray:
    """A row among other classes alone is noise, and not in danger."""
    return (2 * n_other >= m) & (n_other < m)


@with_parameters
class BorderlineSMOTE(SearchingSampler, BaseOverSampler):
    """SMOTE from the rows in danger: at least half of their neighbours, but not all, are of other
    classes. A class with no such row gains nothing, and a warning says so.

    As in imbalanced-learn, and unlike the paper, the second kind draws partners from one list of
    neighbours of any class, and steps towards another class by a product of two uniforms.

    Parameters
    ----------
    {sampling_strategy, random_state, k_neighbors, m_neighbors}
    kind : {"borderline-1", "borderline-2"}, default="borderline-1"
        The second also steps towards rows of other classes, less than half of the way.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, nn_m_, recall_}
    in_danger_indices : dict
        The rows in danger, by label.

    References
    ----------
    Han, Wang and Mao (2005). Borderline-SMOTE: a new over-sampling method in imbalanced data sets
    learning.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import BorderlineSMOTE
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = BorderlineSMOTE(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    k_neighbors: Any = 5
    m_neighbors: Any = 10
    kind: str = "borderline-1"

    streams = True
    _rules = {"kind": one_of("borderline-1", "borderline-2")}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "k_neighbors")
        wide = self.make_search(data, "m_neighbors")
        self.nn_k_ = search.estimator
        self.nn_m_ = wide.estimator
        self.in_danger_indices = {}
        classes = data.classes
        seed = self.random_state
        m = wide.usable_k(None)
        mixed = self.kind == "borderline-2"  # then partners may be of any class
        growth = Growth(data, targets, search, within_class=not mixed)
        parts = []
        n_other = wide.count_others(dict.fromkeys(growth.ks, m))
        for code, members, k, count in growth:
            if len(danger := members[in_danger(n_other[code], m)]):
                self.in_danger_indices[classes.labels[code]] = danger
                pool = search.among(classes.everyone() if mixed else members)
                part = interpolated(pool, danger, k, count, code, seed)
                if mixed:  # a step towards another class goes less than half of the way
                    part.damp(classes.codes[part.neighbors] != code, check_random_state(seed))
                parts.append(part)
        advice = "None of its rows is in danger: change m_neighbors, or use SMOTE."
        plan = growth.plan(parts, advice)
        plan.tolerance = 0
        return plan

    def held_bytes(self, work: Workload) -> float:
        damping = 8 * work.new.sum() * (self.kind == "borderline-2")
        return work.growth_bytes(self.k_neighbors) + work.counting_bytes() + damping
