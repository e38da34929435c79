from typing import Any

import numpy as np

from .._engine.targets import Targets
from .._planning.votes import unlike_mutual_neighbors
from ..plans import Dataset, Kept, Plan, Search, SearchingSampler, Workload, with_parameters
from .base import BaseCleaningSampler


def plan_tomek_links(data: Dataset, targets: Targets, search: Search) -> Plan:
    # One end of each link is outside the largest class, so only those rows need ask.
    classes = data.classes
    askers = classes.outsiders(int(classes.counts.argmax()))
    is_linked = unlike_mutual_neighbors(search.among(classes.everyone()), askers)
    stays = classes.marks(True)
    stays[classes.marked(classes.members_of(list(targets)), is_linked)] = False
    return Plan([Kept(classes.rows_where(stays.__getitem__))])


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

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        return plan_tomek_links(data, targets, self.make_search(data))

    def held_bytes(self, work: Workload) -> float:
        askers = work.n_rows - work.before.max()
        return work.paged((work.id_bytes + 2) * work.n_rows + 3 * work.id_bytes * askers)

    @staticmethod
    def is_tomek(y: Any, nn_index: Any, class_type: Any) -> np.ndarray:
        """Which rows, of the classes listed, are in a link, given each row's nearest neighbour."""
        y = np.asarray(y)
        nearest = np.asarray(nn_index)
        mutual = nearest[nearest] == np.arange(len(y))
        return mutual & (y[nearest] != y) & np.isin(y, list(class_type))
