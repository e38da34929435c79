from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine.draws import MOST_HELD, Draws, Positions, Seed
from .._engine.parameters import NONE, instance, number
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from ..plans import (
    Dataset,
    Everything,
    Needs,
    Part,
    Plan,
    PlannedSampler,
    Recipe,
    Workload,
    with_parameters,
)
from .base import BaseOverSampler


@dataclass
class _Repeated(Part):
    members: np.ndarray
    picks: Draws | np.ndarray
    code: int
    noise: Draws | None = None
    spread: np.ndarray | None = None  # of the noise, by column

    def __len__(self) -> int:
        return len(self.picks)

    def parents(self) -> list[np.ndarray]:
        return [self.members]

    def base_rows(self, at: Positions) -> np.ndarray:
        return self.members.take(self.picks[at])

    def recipe(self, at: Positions) -> Recipe:
        noise = None if self.noise is None else self.noise[at] * self.spread
        return Recipe(self.base_rows(at), noise=noise)


def _spread(data: Dataset, members: np.ndarray) -> np.ndarray:
    """The standard deviation of each column within a class."""
    with np.errstate(over="ignore"):
        narrow = data.rows.deviations(members)
    # imbalanced-learn's float32 sums are kept where they are right to three digits.
    true = data.rows.deviations(members, dtype=np.float64)
    return narrow if np.allclose(narrow, true, rtol=1e-3, atol=0) else true


@with_parameters
class RandomOverSampler(PlannedSampler, BaseOverSampler):
    """Repeat random rows, of any type. With `shrinkage`, add normal noise to them (ROSE).

    Without it, X may also be images, a series or a list of texts, which are taken whole.

    As in imbalanced-learn, and unlike the paper, the bandwidth of the noise comes from the number
    of all rows, not from the size of the class.

    Parameters
    ----------
    {sampling_strategy, random_state}
    shrinkage : float or dict, default=None
        A factor on the noise, for all classes or by label. It needs finite numbers.
    {n_jobs}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_}
    shrinkage_ : dict or None
        The factor, by label.

    References
    ----------
    Menardi and Torelli (2014). Training and assessing classification rules with imbalanced data.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import RandomOverSampler
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = RandomOverSampler(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    shrinkage: Any = None
    n_jobs: int | None = None

    streams = True
    _rules = {"shrinkage": NONE | number(0) | instance(Mapping)}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        self.shrinkage_ = self._shrinkage_by_label()
        generator = check_random_state(self.random_state)
        parts: list[Part] = [Everything(len(data))]
        for code, count in targets.items():
            members = data.classes.members(code)
            part = _Repeated(members, data.picks(generator, len(members), count), code)
            if self.shrinkage_ is not None:
                width = len(spread := _spread(data, members))
                bandwidth = (4 / ((width + 2) * len(data))) ** (1 / (width + 4))
                part.spread = self.shrinkage_[data.classes.labels[code]] * bandwidth * spread
                part.noise = data.normals(generator, count, width)
            parts.append(part)
        return Plan(parts)

    def held_bytes(self, work: Workload) -> float:
        normals = 8 * np.minimum(work.new * work.n_numbers, MOST_HELD).sum()
        noise = normals + work.deviation_bytes() + 4 * work.new.sum()
        return work.growth_bytes() + noise * (self.shrinkage is not None)

    def needs(self, work: Workload) -> Needs:
        return Needs(self.held_bytes(work), work.after, is_exact=True, reads_only_growing=True)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        if self.shrinkage is None:
            return tags.for_any_rows()
        tags.sampler_tags.sample_indices = True
        tags.sampler_tags.columns = "numbers"  # a category takes no noise
        return tags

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
