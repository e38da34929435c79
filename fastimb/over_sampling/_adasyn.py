from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine import draws
from .._engine.draws import Positions
from .._engine.notices import warn
from .._engine.parameters import FLAG
from .._engine.plan import Part, Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets, apportion
from .._sampler import with_parameters
from ._border import count_outsiders
from ._interpolation import Interpolated, NeighborOverSampler


@with_parameters
class ADASYN(NeighborOverSampler):
    """SMOTE that adds more rows where more of a row's neighbours are of other classes.

    As in imbalanced-learn, each row's share is rounded on its own, so the class only comes near
    the size requested. A class with no such neighbours gets even shares, and a warning.

    Parameters
    ----------
    sampling_strategy, random_state, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.
    n_neighbors : int or estimator
        The size of the neighbourhoods that give a row's share and its partners.
    exact_counts : bool
        Meet the requested size exactly, by sharing rows out by largest remainder.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    nn_ : estimator
    """

    n_neighbors: Any = 5
    exact_counts: bool = False

    _rules = {"exact_counts": FLAG}
    _miss_advice = "Pass exact_counts=True to meet it."

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self._search(data, self.n_neighbors)
        self.nn_ = search.estimator
        generator, classes = check_random_state(self.random_state), data.classes

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            # 1. How hard is each row: what share of its neighbours is of another class?
            pool = search.among(members)

            def survey(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                own = pool.neighbors(rows, k)
                return own.rows, count_outsiders(search, classes, code, rows, k, own) / k

            neighbors, ratios = search.in_batches(survey, members)
            pool.publish()
            # 2. Share the new rows out in proportion.
            shares = self._shares(ratios, count, classes.name(code))
            # 3. Make each between its row and a random neighbour of the same class.
            total = int(shares.sum())
            picks = draws.integers(k, total).consume(generator, data.workers)
            steps = draws.uniforms(total).consume(generator, data.workers)
            return [_Allotted(members, neighbors, picks, steps, code, ends=np.cumsum(shares))]

        return self._grow(data, targets, "n_neighbors", search.k, grow)

    def _shares(self, ratios: np.ndarray, count: int, label: str) -> np.ndarray:
        if not ratios.any():
            warn(
                f"No row of class {label} has a neighbour of another class, so ADASYN spreads "
                "its new rows evenly, as SMOTE would."
            )
            return apportion(np.ones(len(ratios)), count)
        rounded = np.rint(ratios / ratios.sum() * count).astype(np.int64)
        return apportion(ratios, count) if self.exact_counts or not rounded.any() else rounded


@dataclass
class _Allotted(Interpolated):
    """Base rows take turns, each until its entry of `ends`; a pick names only the neighbour."""

    ends: np.ndarray = field(kw_only=True)

    def cells(self, at: Positions) -> np.ndarray:
        if isinstance(at, slice):
            first, last = np.searchsorted(self.ends, [at.start, at.stop - 1], side="right")
            turns = np.diff(np.minimum(self.ends[first : last + 1], at.stop), prepend=at.start)
            owners = np.repeat(np.arange(first, last + 1), turns)
        else:
            owners = np.searchsorted(self.ends, at, side="right")
        return owners * self.neighbors.shape[1] + self.picks[at]
