from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from .._engine.parameters import FLAG, whole
from .._engine.plan import by_class
from .._engine.targets import CLEAN, Targets, resolve_targets
from .._planning.editing import Editor
from .._planning.needs import list_length
from ..plans import Dataset, Plan, Search, SearchingSampler, Workload, with_parameters
from ._edited import EditedNearestNeighbours
from .base import BaseCleaningSampler


@with_parameters
class _RepeatingSampler(SearchingSampler, BaseCleaningSampler):
    n_neighbors: Any = 3
    kind_sel: str = "all"

    _rules = {"max_iter": whole(1), "allow_minority": FLAG}

    def held_bytes(self, work: Workload) -> float:
        nearer_rows = 8 * (list_length(self.n_neighbors) + 1)
        return work.paged((5 * work.id_bytes + 6 + nearer_rows) * work.n_rows)

    def _first_search(self, data: Dataset) -> Search:
        search = self.make_search(data, "n_neighbors")
        settings = {name: getattr(self, name) for name in EditedNearestNeighbours().get_params()}
        self.nn_ = search.estimator
        self.enn_ = EditedNearestNeighbours(**settings)
        return replace(search, k=search.usable_k(None))

    def _edit(
        self, search: Search, ks: Iterable[int], until_stable: bool, allow_minority: bool = False
    ) -> tuple[Plan, int]:
        """Edit once for each k, and count the passes. The pass that causes a stop is kept."""
        classes = left = search.data.classes
        minority = classes.first_minority()
        passes = 0
        least = 1 if allow_minority else classes.counts[minority]
        others = np.setdiff1d(classes.present(), minority)
        editor = Editor(search, self.kind_sel == "all", search.k, again=True)
        for k in ks:
            before = len(editor)
            passes += 1
            targets = resolve_targets(self.sampling_strategy, CLEAN, left)
            editor.edit(targets, replace(search, k=k).k_among(f"Pass {passes}", before))
            left = classes.recoded(by_class(classes, editor.rows).codes(classes))
            too_few = not left.counts[minority] or (left.counts[others] < least).any()
            if too_few or (until_stable and len(editor) == before):
                break
        return by_class(classes, editor.rows), passes


@with_parameters
class RepeatedEditedNearestNeighbours(_RepeatingSampler):
    """Apply `EditedNearestNeighbours` to its own output until nothing changes, a class vanishes,
    or one becomes smaller than the minority was.

    Parameters
    ----------
    {sampling_strategy, n_neighbors, kind_sel}
    max_iter : int, default=100
        The most passes.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}
    enn_ : EditedNearestNeighbours
        The settings of each pass; it is not fitted.
    n_iter_ : int
        The passes made.

    References
    ----------
    Tomek (1976). An experiment with the edited nearest-neighbor rule.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import RepeatedEditedNearestNeighbours
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = RepeatedEditedNearestNeighbours().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 520)
    """

    max_iter: int = 100

    streams = True

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self._first_search(data)
        plan, self.n_iter_ = self._edit(search, repeat(search.k, self.max_iter), until_stable=True)
        return plan


@with_parameters
class AllKNN(_RepeatingSampler):
    """Apply `EditedNearestNeighbours` with 1, 2, ... `n_neighbors` neighbours, unless a class
    vanishes or becomes smaller than the minority was.

    As in imbalanced-learn, and unlike the paper, each pass sees only what the last one left.

    Parameters
    ----------
    {sampling_strategy, n_neighbors, kind_sel}
    allow_minority : bool, default=False
        Go on when a class has become smaller than the minority.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_, nn_, recall_}
    enn_ : EditedNearestNeighbours
        The settings of each pass; it is not fitted.

    References
    ----------
    Tomek (1976). An experiment with the edited nearest-neighbor rule.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import AllKNN
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = AllKNN().fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 525)
    """

    allow_minority: bool = False

    streams = True

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self._first_search(data)
        ks = range(1, search.k + 1)
        return self._edit(search, ks, until_stable=False, allow_minority=self.allow_minority)[0]
