from typing import Any

from ..plans import Dataset, Kept, Plan, Search, SearchingSampler, Workload, with_parameters
from .base import BaseCleaningSampler


def plan_edited_nearest_neighbours(targets: dict[int, int], search: Search, kind_sel: str) -> Plan:
    """Wilson (1972): drop the rows whose neighbours vote for another class."""
    kept = search.agreeing_rows(targets, unanimous=kind_sel == "all")
    return Plan(Kept(rows, code) for code, rows in kept.items())


@with_parameters
class EditedNearestNeighbours(SearchingSampler, BaseCleaningSampler):
    """Remove rows whose neighbours are of other classes.

    As in imbalanced-learn, the default is stricter than the paper's rule, which is "mode".

    Parameters
    ----------
    {sampling_strategy, n_neighbors, kind_sel}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}

    References
    ----------
    Wilson (1972). Asymptotic properties of nearest neighbor rules using edited data.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import EditedNearestNeighbours
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = EditedNearestNeighbours().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 532)
    """

    n_neighbors: Any = 3
    kind_sel: str = "all"

    streams = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "n_neighbors")
        self.nn_ = search.estimator
        return plan_edited_nearest_neighbours(targets, search, self.kind_sel)

    def held_bytes(self, work: Workload) -> float:
        return work.editing_bytes()
