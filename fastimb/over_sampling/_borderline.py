from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine.draws import Seed
from .._engine.parameters import one_of
from .._engine.threads import rows_per_task, spans
from .._engine.workload import list_length
from .._glossary import OVER_SAMPLING, SAMPLING
from ..plans import Dataset, Growth, Plan, Search, SearchingSampler, Workload, with_parameters
from ._border import Border, in_danger
from ._smote import Interpolated, interpolate
from .base import BaseOverSampler


def borderline_smote(
    data: Dataset, targets: dict[int, int], search: Search, wide: Search, seed: Seed, mixed: bool
) -> Plan:
    """`wide` finds the rows in danger. If `mixed`, their partners may be of any class."""
    classes, m, parts = data.classes, wide.usable_k(None), []
    growth = Growth(data, targets, search, within_class=not mixed)
    border = Border(wide, targets)
    for code, members, k, count in growth:
        danger = members[in_danger(wide.by_row(partial(border.of(code), k=m), members), m)]
        if len(danger):
            candidates = classes.everyone() if mixed else members
            parts.append(
                part := interpolate(search.among(candidates), danger, k, count, code, seed)
            )
            del candidates  # room for the next class's outsiders
            if mixed:
                part.damping = _damping(part, classes.codes[part.neighbors] != code, seed)
    return growth.plan(parts)


def _damping(part: Interpolated, is_outsider: np.ndarray, seed: Seed) -> np.ndarray:
    """A step towards another class goes less than half of the way."""
    generator, damping = check_random_state(seed), np.ones(len(part))
    for span in spans(len(part), rows_per_task(0)):
        damped = is_outsider.take(part.cells(span))
        damping[span][damped] = generator.random_sample(np.count_nonzero(damped)) / 2
    return damping


@documented(SAMPLING, OVER_SAMPLING)
@with_parameters
class BorderlineSMOTE(SearchingSampler, BaseOverSampler):
    """SMOTE from the rows in danger: at least half of their neighbours, but not all, are of other
    classes. A class with no such row gains nothing, and a warning says so.

    As in imbalanced-learn, and unlike the paper, the second kind draws partners from one list of
    neighbours of any class, and steps towards an outsider by a product of two uniforms.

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
    _tolerated_miss = 0.0
    _miss_advice = "None of its rows is in danger: change m_neighbors, or use SMOTE."

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, wide = self.make_search(data, "k_neighbors"), self.make_search(data, "m_neighbors")
        self.nn_k_, self.nn_m_ = search.estimator, wide.estimator
        mixed = self.kind == "borderline-2"
        plan = borderline_smote(data, targets, search, wide, self.random_state, mixed)
        grown = (part for part in plan.parts if isinstance(part, Interpolated))
        self.in_danger_indices = {data.classes.labels[part.code]: part.bases for part in grown}
        return plan

    def held_bytes(self, work: Workload) -> float:
        danger = work.paged(work.id_bytes * work.n_rows) + 4 * work.id_bytes * work.n_growing
        damping = 8 * work.new.sum() * (self.kind == "borderline-2")
        return work.growth_bytes(list_length(self.k_neighbors)) + danger + damping
