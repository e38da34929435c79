from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.parameters import NONE, having, number
from .._engine.targets import Targets
from .._planning.condensing import is_classifier, misclassified
from .._planning.needs import list_length
from .._planning.votes import modes, voters
from .._sampler import has_plan
from ..plans import Dataset, Kept, Plan, Search, SearchingSampler, Workload, with_parameters
from ._edited import EditedNearestNeighbours
from .base import BaseCleaningSampler


def _misleading(search: Search) -> np.ndarray:
    """The neighbours of each minority row that they outvote."""
    classes = search.data.classes
    k = search.usable_k(None)
    minority = classes.first_minority()
    rows = classes.members(minority)
    pool = search.among(classes.everyone())
    neighbors = search.by_row(lambda some: voters(pool, k, some).rows, rows)
    if is_classifier(search):
        outvoted = misclassified(replace(search, k=k), pool.ids, rows)
    else:
        outvoted = modes(classes.codes[np.column_stack([rows, neighbors[:, :-1]])]) != minority
    pool.fit_estimator()
    return neighbors[outvoted].ravel()


@with_parameters
class NeighbourhoodCleaningRule(SearchingSampler, BaseCleaningSampler):
    """Remove rows that their neighbours outvote, and the neighbours that outvote a minority row.
    The rest keep their order.

    As in imbalanced-learn, and unlike the paper, a minority row votes for itself.

    Parameters
    ----------
    {sampling_strategy}
    edited_nearest_neighbours : sampler, default=None
        The first step. None is `EditedNearestNeighbours` with `kind_sel="mode"`.
    n_neighbors : int or estimator, default=3
        The number of neighbours that vote on a row.
    threshold_cleaning : float, default=0.5
        The second step spares a class that is at most this many times the size of the minority.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}
    classes_to_clean_ : list
        The labels that the second step may remove.
    edited_nearest_neighbours_ : sampler
        The first step, fitted.

    References
    ----------
    Laurikkala (2001). Improving identification of difficult small classes by balancing class
    distribution.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import NeighbourhoodCleaningRule
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = NeighbourhoodCleaningRule().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 514)
    """

    edited_nearest_neighbours: Any = None
    n_neighbors: Any = 3
    threshold_cleaning: float = 0.5

    streams = True
    _rules = {
        "edited_nearest_neighbours": NONE | having("fit_resample"),
        "threshold_cleaning": number(0),
    }

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "n_neighbors", counts_self=False)
        counts = data.classes.counts
        least = self.threshold_cleaning * counts[counts > 0].min()
        cleaned = [code for code in targets if counts[code] > least]
        self.nn_ = search.estimator
        self.classes_to_clean_ = list(data.classes.labels[cleaned])
        usual = EditedNearestNeighbours(
            sampling_strategy=self.sampling_strategy,
            n_neighbors=self.n_neighbors,
            kind_sel="mode",
            **self._search_settings(),
        )
        given = self.edited_nearest_neighbours
        self.edited_nearest_neighbours_ = editor = usual if given is None else clone(given)
        if has_plan(editor):
            edited = self._plan_of_step(editor, data).base_rows(dtype=data.classes.id_type)
        else:
            editor.fit_resample(data.rows.plain(), data.classes.for_estimators())
            edited = editor.sample_indices_
        blamed = _misleading(search)
        stays = data.classes.marks(False)
        stays[edited] = True
        stays[blamed[np.isin(data.classes.codes[blamed], cleaned)]] = False
        return Plan([Kept(data.classes.rows_where(stays.__getitem__))])

    def held_bytes(self, work: Workload) -> float:
        lists = 40 * (list_length(self.n_neighbors) + 1) * work.before.min()
        return (
            work.paged(3 * work.id_bytes * work.n_rows)
            + (2 * work.id_bytes + 8) * work.n_rows
            + lists
        )
