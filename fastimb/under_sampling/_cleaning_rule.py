from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.parameters import NONE, having, number
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._engine.votes import modes
from .._sampler import NEIGHBORS, SearchingSampler, has_plan, with_parameters
from ._edited import EditedNearestNeighbours
from ._selection import all_but
from ._voting import is_classifier, misclassified
from .base import BaseCleaningSampler


@with_parameters
class NeighbourhoodCleaningRule(SearchingSampler, BaseCleaningSampler):
    """Remove rows that their neighbours outvote, and the neighbours that outvote a minority row.
    The rest keep their order.

    As in imbalanced-learn, and unlike Laurikkala (2001), a minority row votes for itself.

    Parameters
    ----------
    sampling_strategy, algorithm, n_jobs, on_small_class, verbose
        As for `TomekLinks`.
    edited_nearest_neighbours : sampler, optional
        The first step; by default `EditedNearestNeighbours` with `kind_sel="mode"`.
    n_neighbors : int or estimator
    threshold_cleaning : float
        The second step spares a class that is at most this many times the size of the minority.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_
        As for `TomekLinks`.
    classes_to_clean_ : list
        The labels that the second step may remove.
    nn_, edited_nearest_neighbours_ : estimator
    """

    edited_nearest_neighbours: Any = None
    n_neighbors: Any = 3
    threshold_cleaning: float = 0.5

    _rules = {
        "edited_nearest_neighbours": NONE | having("fit_resample"),
        "n_neighbors": NEIGHBORS,
        "threshold_cleaning": number(0),
    }
    _lists_indices = True

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        classes, everything = data.classes, data.classes.everyone()
        search = self._search(data, self.n_neighbors, counts_self=False)
        k = self._usable_k("n_neighbors", search.k, "X", len(everything))
        minority = classes.first_minority()
        least = self.threshold_cleaning * classes.counts[minority]
        cleaned = [code for code in targets if classes.counts[code] > least]
        self.classes_to_clean_ = list(classes.labels[cleaned])

        rows, pool = classes.members(minority), search.among(everything)
        neighbors = search.in_batches(lambda some: pool.neighbors(some, k).rows, rows)
        if is_classifier(search):
            outvoted = misclassified(data, search, k, everything, rows)
        else:
            outvoted = modes(classes.codes[np.column_stack([rows, neighbors[:, :-1]])]) != minority
        self.nn_ = pool.publish()
        blamed = neighbors[outvoted].ravel()
        blamed = blamed[np.isin(classes.codes[blamed], cleaned)]
        return all_but(classes, np.concatenate([blamed, np.delete(everything, self._edit(data))]))

    def _edit(self, data: Dataset) -> np.ndarray:
        """The rows that the first step keeps."""
        if self.edited_nearest_neighbours is None:
            editor = EditedNearestNeighbours(
                sampling_strategy=self.sampling_strategy,
                n_neighbors=self.n_neighbors,
                kind_sel="mode",
                **self._search_settings(),
            )
        else:
            editor = clone(self.edited_nearest_neighbours)
        self.edited_nearest_neighbours_ = editor
        if has_plan(editor):
            return self._fit_step(editor, data).base_rows(dtype=data.classes.id_type)
        editor.fit_resample(data.rows.plain(), data.classes.for_estimators())
        return editor.sample_indices_
