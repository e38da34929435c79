from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine.parameters import one_of
from .._engine.plan import Part, Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._engine.threads import rows_per_task, spans
from .._sampler import with_parameters
from ._border import count_outsiders, in_danger
from ._interpolation import Interpolated, NeighborOverSampler, interpolate


@with_parameters
class BorderlineSMOTE(NeighborOverSampler):
    """SMOTE from the rows in danger: at least half of their neighbours, but not all, are of other
    classes. A class with no such row gains nothing, and a warning says so.

    As in imbalanced-learn, and unlike Han et al. (2005), the second kind draws partners from one
    list of neighbours of any class, and steps towards an outsider by a product of two uniforms.

    Parameters
    ----------
    sampling_strategy, random_state, k_neighbors, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.
    m_neighbors : int or estimator
        The size of the neighbourhood that decides whether a row is in danger.
    kind : {"borderline-1", "borderline-2"}
        The second also steps towards rows of other classes, less than half of the way.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    in_danger_indices : dict
        The rows in danger, by label.
    nn_k_, nn_m_ : estimator
    """

    k_neighbors: Any = 5
    m_neighbors: Any = 10
    kind: str = "borderline-1"

    _rules = {"kind": one_of("borderline-1", "borderline-2")}
    _tolerated_miss = 0.0
    _miss_advice = "None of its rows is in danger: change m_neighbors, or use SMOTE."

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search, wide = self._search(data, self.k_neighbors), self._search(data, self.m_neighbors)
        self.nn_k_, self.nn_m_ = search.estimator, wide.estimator
        self.in_danger_indices: dict[Any, np.ndarray] = {}
        classes, mixed = data.classes, self.kind == "borderline-2"
        m = self._usable_k("m_neighbors", wide.k, "X", len(data.rows))

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            danger = wide.in_batches(
                lambda rows: rows[in_danger(count_outsiders(wide, classes, code, rows, m), m)],
                members,
            )
            if not len(danger):
                return []
            self.in_danger_indices[classes.labels[code]] = danger
            pool = search.among(classes.everyone() if mixed else members)
            part = interpolate(pool, danger, k, count, code, self.random_state, data.workers)
            pool.publish()
            if mixed:
                part.damping = self._damping(part, classes.codes[part.neighbors] != code)
            return [part]

        return self._grow(data, targets, "k_neighbors", search.k, grow, within_class=not mixed)

    def _damping(self, part: Interpolated, is_outsider: np.ndarray) -> np.ndarray:
        generator, damping = check_random_state(self.random_state), np.ones(len(part))
        for span in spans(len(part), rows_per_task(0)):
            damped = is_outsider.take(part.cells(span))
            damping[span][damped] = generator.random_sample(np.count_nonzero(damped)) / 2
        return damping
