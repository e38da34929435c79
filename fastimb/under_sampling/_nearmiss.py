from typing import Any

from .._engine.parameters import one_of
from .._engine.plan import by_class
from .._engine.targets import Targets
from .._planning import ranking
from .._planning.needs import list_length
from .._planning.search import NEIGHBORS
from ..plans import Dataset, Plan, SearchingSampler, Workload, with_parameters
from .base import BaseUnderSampler

_RANKINGS = {
    1: ranking.closest_to_nearest,
    2: ranking.closest_to_farthest,
    3: ranking.farthest_from_nearest,
}


@with_parameters
class NearMiss(SearchingSampler, BaseUnderSampler):
    """Keep rows by their summed distance to a few rows of the minority. Equal sums keep their
    order.

    Parameters
    ----------
    {sampling_strategy}
    version : {1, 2, 3}, default=1
        1 keeps the rows closest to their nearest minority rows, and 2 those closest to their
        farthest. 3 lists each minority row's nearest rows, and keeps those of them that are
        farthest from their nearest minority rows; it warns if too few are listed.
    n_neighbors : int or estimator, default=3
        How many minority rows are in the sum.
    n_neighbors_ver3 : int or estimator, default=3
        How many rows each minority row lists, in version 3.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}
    nn_ver3_ : estimator
        The nearest-neighbours estimator that was used for `n_neighbors_ver3`, in version 3.

    References
    ----------
    Mani and Zhang (2003). kNN approach to unbalanced data distributions: a case study involving
    information extraction.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import NearMiss
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = NearMiss().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    version: int = 1
    n_neighbors: Any = 3
    n_neighbors_ver3: Any = 3

    streams = True
    _rules = {"version": one_of(1, 2, 3), "n_neighbors_ver3": NEIGHBORS}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "n_neighbors", counts_self=False)
        listing = None
        self.nn_ = search.estimator
        if self.version == 3:
            listing = self.make_search(data, "n_neighbors_ver3", counts_self=False)
            self.nn_ver3_ = listing.estimator
        classes = data.classes
        rare = classes.first_minority()
        chosen = {}
        minority = search.among(classes.members(rare))
        k = search.usable_k(rare, own=False)
        for code, count in targets.items():
            rows = classes.members(code)
            if listing is not None:  # each minority row lists its nearest rows of the class
                n_listed = listing.usable_k(code, own=False)
                rows = ranking.listed_by(listing.among(rows), n_listed, minority.ids)
            chosen[code] = _RANKINGS[self.version](minority, k, rows, count)
        minority.fit_estimator()
        plan = by_class(classes, chosen, advice="Raise n_neighbors_ver3 to list more rows.")
        plan.tolerance = 0
        return plan

    def held_bytes(self, work: Workload) -> float:
        listed = work.before.min() * list_length(self.n_neighbors_ver3) * (self.version == 3)
        ids = work.paged((1 + 2 * (self.version == 1)) * work.n_rows) + 4 * listed
        return work.id_bytes * ids + 56 * work.n_kept
