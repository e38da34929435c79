import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine.draws import Seed, permutation
from .._engine.parameters import FLAG
from .._glossary import SAMPLING, UNDER_SAMPLING
from ..plans import Dataset, Plan, PlannedSampler, Workload, with_parameters
from ._selection import by_class
from .base import BaseUnderSampler


def random_under(data: Dataset, targets: dict[int, int], seed: Seed, replacement: bool) -> Plan:
    generator = check_random_state(seed)

    def select(code: int, members: np.ndarray) -> np.ndarray:
        if replacement:
            return members[generator.randint(len(members), size=targets[code])]
        return members[permutation(generator, len(members))[: targets[code]]]

    return by_class(data.classes, targets, select)


@documented(SAMPLING, UNDER_SAMPLING)
@with_parameters
class RandomUnderSampler(PlannedSampler, BaseUnderSampler):
    """Keep random rows, of any type: also images, series and texts. pandas keeps its index.

    Parameters
    ----------
    {sampling_strategy, random_state, replacement, n_jobs}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import RandomUnderSampler
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = RandomUnderSampler(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    random_state: Seed = None
    replacement: bool = False
    n_jobs: int | None = None

    streams = True
    _rules = {"replacement": FLAG}
    _lists_indices = _only_chooses = True
    _keeps_index = True
    _meets_sizes = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        return random_under(data, targets, self.random_state, self.replacement)

    def held_bytes(self, work: Workload) -> float:
        ids = work.id_bytes * work.n_rows
        return work.paged(ids) + ids + 16 * work.n_kept  # the permutation is read in no order

    def _needs_numbers(self) -> bool:
        return False
