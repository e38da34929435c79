from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._engine import draws
from .._engine.draws import Draws, Positions, Seed
from .._engine.parameters import NONE, instance, number
from .._engine.plan import Everything, Part, Plan, Recipe
from .._engine.rows import Dataset, Rows
from .._engine.spread import deviations, rereadable
from .._engine.targets import Targets
from .._sampler import PlannedSampler, with_parameters
from .base import BaseOverSampler


@with_parameters
class RandomOverSampler(PlannedSampler, BaseOverSampler):
    """Repeat random rows, of any type. With `shrinkage`, add normal noise to them (ROSE).

    As in imbalanced-learn, and unlike Menardi and Torelli (2014), the bandwidth of the noise
    comes from the number of all rows, not from the size of the class.

    Parameters
    ----------
    sampling_strategy, random_state, n_jobs
        As for `SMOTE`.
    shrinkage : float or dict, optional
        A factor on the noise, for all classes or by label. It needs finite numbers.

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows to add, by label.
    sample_indices_ : ndarray
        For each output row, the input row that it repeats.
    shrinkage_ : dict or None
    """

    random_state: Seed = None
    shrinkage: Any = None
    n_jobs: int | None = None

    _rules = {"shrinkage": NONE | number(0) | instance(Mapping)}
    _lists_indices = True

    def _check_rows(self, data: Dataset) -> None:
        if self.shrinkage is not None:
            super()._check_rows(data)

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        self.shrinkage_ = self._shrinkage_by_label()
        generator = check_random_state(self.random_state)
        n_rows, width = data.rows.shape
        bandwidth = (4 / ((width + 2) * n_rows)) ** (1 / (width + 4))
        parts: list[Part] = [Everything(n_rows)]
        for code, count in targets.items():
            members = data.classes.members(code)
            # In memory, the picks are small beside sample_indices_, and are not drawn twice.
            picks = (
                draws.integers(len(members), count).consume(generator, data.workers)
                if data.rows.blocking
                else draws.held_integers(generator, len(members), count)
            )
            part = _Repeated(members, picks, code)
            if self.shrinkage_ is not None:
                factor = self.shrinkage_[data.classes.labels[code]] * bandwidth
                part.noise = draws.normals(count, width).consume(generator, data.workers)
                part.spread = factor * _deviations(data.rows, members)
            parts.append(part)
        return Plan(parts)

    def _shrinkage_by_label(self) -> Any:
        if self.shrinkage is None:
            return None
        if not isinstance(self.shrinkage, Mapping):
            return dict.fromkeys(self.sampling_strategy_, self.shrinkage)
        for label in self.sampling_strategy_:
            if label not in self.shrinkage:
                raise ValueError(f"shrinkage has no entry for class {label}, which is resampled.")
        for label, factor in self.shrinkage.items():
            number(0).check(f"The shrinkage of class {label}", factor)
        return self.shrinkage


@dataclass
class _Repeated(Part):
    members: np.ndarray
    picks: Draws | np.ndarray
    code: int
    noise: Draws | None = None
    spread: np.ndarray | None = None  # of the noise, by column

    def __len__(self) -> int:
        return len(self.picks)

    def base_rows(self, at: Positions) -> np.ndarray:
        return self.members.take(self.picks[at])

    def recipe(self, at: Positions) -> Recipe:
        noise = None if self.noise is None else self.noise[at] * self.spread
        return Recipe(self.base_rows(at), noise=noise)


def _deviations(rows: Rows, members: np.ndarray) -> np.ndarray:
    blocks = rereadable(rows, members)
    if sparse.issparse(first := next(blocks())):
        return np.sqrt(mean_variance_axis(first, axis=0)[1])
    with np.errstate(over="ignore"):
        narrow = deviations(blocks)
    # imbalanced-learn's float32 sums are kept where they are right to three digits.
    true = deviations(blocks, np.float64)
    return narrow if np.allclose(narrow, true, rtol=1e-3, atol=0) else true
