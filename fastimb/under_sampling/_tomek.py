from typing import Any

import numpy as np

from .._engine.classes import Classes
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import SearchingSampler, with_parameters
from ..neighbors._search import Search
from ._selection import all_but
from .base import BaseCleaningSampler


@with_parameters
class TomekLinks(SearchingSampler, BaseCleaningSampler):
    """Remove rows that are the nearest neighbour of their own nearest neighbour, where that is of
    another class. The rest keep their order.

    Parameters
    ----------
    sampling_strategy : str, list or callable
        The classes to clean. By default, all but the smallest.
    algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_ : dict
        Its keys are the labels of the classes cleaned.
    sample_indices_ : ndarray
        For each output row, its row in the input.
    recall_ : float
        As for `SMOTE`.
    """

    _lists_indices = True

    @staticmethod
    def is_tomek(y: Any, nn_index: Any, class_type: Any) -> np.ndarray:
        """Which rows, of the classes listed, are in a link, given each row's nearest neighbour."""
        y, nearest = np.asarray(y), np.asarray(nn_index)
        mutual = nearest[nearest] == np.arange(len(y))
        return mutual & (y[nearest] != y) & np.isin(y, list(class_type))

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        linked = linked_rows(self._search(data, 1), data.classes, targets)
        return all_but(data.classes, linked)


def linked_rows(search: Search, classes: Classes, targets: Targets) -> np.ndarray:
    """The rows of targeted classes that are in a link.

    One end of each link is outside the largest class, so only those rows and their partners ask.
    """
    codes = classes.codes
    everyone = search.among(classes.everyone())

    def links_of(rows: np.ndarray) -> np.ndarray:
        partners = everyone.neighbors(rows, 1).rows[:, 0]
        unlike = codes[rows] != codes[partners]
        rows, partners = rows[unlike], partners[unlike]
        asked, answer_of = np.unique(partners, return_inverse=True)
        mutual = everyone.neighbors(asked, 1).rows[answer_of, 0] == rows
        linked = np.concatenate([rows[mutual], partners[mutual]])
        return linked[np.isin(codes[linked], list(targets))]

    return search.in_batches(links_of, classes.outsiders(int(classes.counts.argmax())))
