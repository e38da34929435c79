import numpy as np
from sklearn.utils import check_random_state

from .._engine.draws import Seed, permutation
from .._engine.parameters import FLAG
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import PlannedSampler, with_parameters
from ._selection import by_class
from .base import BaseUnderSampler


@with_parameters
class RandomUnderSampler(PlannedSampler, BaseUnderSampler):
    """Keep random rows, of any type. A pandas frame keeps its index.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable
        Which classes shrink, and to what size. By default, all to the size of the smallest.
    random_state : int or RandomState, optional
    replacement : bool
        Whether a row may be drawn more than once.
    n_jobs : int, optional
        Threads; by default, every CPU that the process may use.

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows to keep, by label.
    sample_indices_ : ndarray
        For each output row, its row in the input.
    """

    random_state: Seed = None
    replacement: bool = False
    n_jobs: int | None = None

    _rules = {"replacement": FLAG}
    _lists_indices = True
    _keeps_index = True

    def _check_rows(self, data: Dataset) -> None:
        """Rows are only copied, so they may hold anything."""

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        generator = check_random_state(self.random_state)

        def select(code: int, members: np.ndarray) -> np.ndarray:
            if self.replacement:
                return members[generator.randint(len(members), size=targets[code])]
            return members[permutation(generator, len(members))[: targets[code]]]

        return by_class(data.classes, targets, select)
