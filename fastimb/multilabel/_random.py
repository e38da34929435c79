from collections import deque
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from .._containers.recipes import Given
from .._engine.draws import Seed
from .._engine.parameters import number
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from ..plans import Dataset, Everything, Plan, Recipe, with_parameters
from ._indicators import Indicators, MultiLabelSampler


def ml_ros(y: Indicators, budget: int, generator: RandomState) -> Plan:
    """The rare labels take turns to repeat one of their rows, until none of them is rare."""
    counts = y.counts.copy()
    starts = y.matrix.indptr
    labels = y.matrix.indices
    largest = counts.max()
    mean = np.nanmean(y.ratios)
    holders = y.rows_of(y.rare)
    turns = deque(holders)
    repeated = list[int]()
    while turns and len(repeated) < budget:
        label = turns.popleft()
        if largest / counts[label] > mean:
            row = holders[label][int(generator.random_sample() * len(holders[label]))]
            counts[labels[starts[row] : starts[row + 1]]] += 1
            repeated.append(row)
            turns.append(label)
    return Plan([Everything(y.count), Given(Recipe(np.array(repeated, np.intp)), 0)])


@with_parameters
class MultiLabelOverSampler(MultiLabelSampler):
    """Repeat random rows that hold a rare label (ML-ROS). Rows may be of any type, or texts.

    A label is rare while its ratio, in `imbalance_ratios`, is above the input's mean. y is an
    array, sparse matrix or table of 0 and 1, with a column for each label.

    Parameters
    ----------
    sampling_strategy : float, default=0.25
        The most rows to add, as a share of the input's. It stops sooner if no label is still rare.
    {random_state, n_jobs}

    Attributes
    ----------
    {sample_indices_}

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel
    classification: measures and random resampling algorithms.

    Examples
    --------
    >>> from fastimb.multilabel import MultiLabelOverSampler
    >>> texts, y = ["tax", "law", "act", "tax law", "cod"], [[1, 0]] * 4 + [[0, 1]]
    >>> MultiLabelOverSampler().fit_resample(texts, y)[0]
    ['tax', 'law', 'act', 'tax law', 'cod', 'cod']
    """

    sampling_strategy: Any = 0.25
    random_state: Seed = None
    n_jobs: int | None = None

    _rules = {"sampling_strategy": number(0)}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        budget = int(Fraction(str(float(self.sampling_strategy))) * len(data))  # 0.29 of 100 is 29
        return ml_ros(data.classes.target, budget, check_random_state(self.random_state))

    def __sklearn_tags__(self) -> ResamplingTags:
        return super().__sklearn_tags__().for_any_rows()
