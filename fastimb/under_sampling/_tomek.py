from typing import Any

import numpy as np

from .._docs import documented
from .._glossary import CLEANING, SAMPLING
from ..plans import Dataset, Plan, Search, SearchingSampler, Workload, with_parameters
from ._selection import all_but
from ._voting import voters
from .base import BaseCleaningSampler


def tomek_links(data: Dataset, targets: dict[int, int], search: Search) -> Plan:
    return all_but(data.classes, _linked_rows(data, targets, search))


def _linked_rows(data: Dataset, targets: dict[int, int], search: Search) -> np.ndarray:
    codes, everyone = data.classes.codes, search.among(data.classes.everyone())

    def linked(rows: np.ndarray) -> np.ndarray:
        partners = voters(everyone, rows, 1).rows[:, 0]
        unlike = codes[rows] != codes[partners]
        rows, partners = rows[unlike], partners[unlike]
        asked, answer_of = np.unique(partners, return_inverse=True)
        mutual = voters(everyone, asked, 1).rows[answer_of, 0] == rows
        ends = np.concatenate([rows[mutual], partners[mutual]])
        return ends[np.isin(codes[ends], list(targets))]

    # One end of each link is outside the largest class, so only those rows and their partners ask.
    askers = data.classes.outsiders(int(data.classes.counts.argmax()))
    return search.in_batches(linked, askers, search.nearby(askers))


@documented(SAMPLING, CLEANING)
@with_parameters
class TomekLinks(SearchingSampler, BaseCleaningSampler):
    """Remove rows that are the nearest neighbour of their own nearest neighbour, where that is of
    another class. The rest keep their order.

    Parameters
    ----------
    {sampling_strategy}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, recall_}

    References
    ----------
    Tomek (1976). Two modifications of CNN.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import TomekLinks
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = TomekLinks().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 557)
    """

    streams = True
    _lists_indices = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        return tomek_links(data, targets, self.make_search(data))

    def held_bytes(self, work: Workload) -> float:
        askers = work.n_rows - work.before.max()
        return work.paged((work.id_bytes + 1) * work.n_rows + 5 * work.id_bytes * askers)

    @staticmethod
    def is_tomek(y: Any, nn_index: Any, class_type: Any) -> np.ndarray:
        """Which rows, of the classes listed, are in a link, given each row's nearest neighbour."""
        y, nearest = np.asarray(y), np.asarray(nn_index)
        mutual = nearest[nearest] == np.arange(len(y))
        return mutual & (y[nearest] != y) & np.isin(y, list(class_type))
