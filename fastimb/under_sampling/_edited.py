from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from .._docs import documented
from .._engine.parameters import FLAG, one_of, whole
from .._engine.targets import CLEAN, resolve_targets
from .._engine.votes import modes
from .._engine.workload import list_length
from .._glossary import CLEANING, SAMPLING
from ..plans import Dataset, Plan, Search, SearchingSampler, Workload, with_parameters
from ._editing import Editor
from .base import BaseCleaningSampler

_EDITING = """
n_neighbors : int or estimator, default=3
    How many neighbours judge a row. An estimator counts the row itself too.
kind_sel : {"all", "mode"}, default="all"
    Keep a row if all of its neighbours share its class, or if their commonest class is its own.
    The smallest label wins a tied vote.
enn_ : EditedNearestNeighbours
    The settings of each pass; it is not fitted.
"""


def outvoted(own: np.ndarray, neighbors: np.ndarray, unanimous: bool) -> np.ndarray:
    """Wilson's rule: which rows must go, from their class and their neighbours' classes."""
    return (neighbors != own[:, None]).any(axis=1) if unanimous else modes(neighbors) != own


def edit_once(data: Dataset, targets: dict[int, int], search: Search, unanimous: bool) -> Plan:
    k = search.usable_k(None)
    editor = Editor(search, outvoted, unanimous, k, again=False)
    editor.edit(targets, k)
    search.publish_all()
    return editor.plan()


def edit_in_passes(
    data: Dataset,
    strategy: Any,
    search: Search,
    unanimous: bool,
    sizes: Iterable[int],
    *,
    until_stable: bool = False,
    allow_minority: bool = False,
) -> tuple[Plan, int]:
    """A pass for each k in `sizes`, and how many ran. One that meets a reason to stop is kept."""
    classes = left = data.classes
    minority, passes = classes.first_minority(), 0
    least = 1 if allow_minority else classes.counts[minority]
    others = [code for code in classes.present() if code != minority]
    editor = Editor(search, outvoted, unanimous, search.k, again=True)
    for k in sizes:
        before, passes = len(editor), passes + 1
        targets = resolve_targets(strategy, CLEAN, left)
        editor.edit(targets, replace(search, k=k).k_among(f"Pass {passes}", before))
        left = classes.recoded(editor.plan().codes(classes))
        too_few = not left.counts[minority] or (left.counts[others] < least).any()
        if too_few or (until_stable and len(editor) == before):
            break
    return editor.plan(), passes


@documented(SAMPLING, CLEANING, _EDITING)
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
    _rules = {"kind_sel": one_of("all", "mode")}
    _lists_indices = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "n_neighbors")
        self.nn_ = search.estimator
        return edit_once(data, targets, search, self.kind_sel == "all")

    def held_bytes(self, work: Workload) -> float:
        return work.paged((3 * work.id_bytes + 3) * work.n_rows)


@with_parameters
class _RepeatingSampler(SearchingSampler, BaseCleaningSampler):
    n_neighbors: Any = 3
    kind_sel: str = "all"

    _rules = {"kind_sel": one_of("all", "mode"), "max_iter": whole(1), "allow_minority": FLAG}
    _lists_indices = True

    def held_bytes(self, work: Workload) -> float:
        witnesses = 8 * (list_length(self.n_neighbors) + 1)
        return work.paged((5 * work.id_bytes + 6 + witnesses) * work.n_rows)

    def _first_search(self, data: Dataset) -> Search:
        search = self.make_search(data, "n_neighbors")
        settings = {name: getattr(self, name) for name in EditedNearestNeighbours().get_params()}
        self.nn_, self.enn_ = search.estimator, EditedNearestNeighbours(**settings)
        return replace(search, k=search.usable_k(None))


@documented(SAMPLING, CLEANING, _EDITING)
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
    {sampling_strategy_, sample_indices_, nn_, enn_, recall_}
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

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, unanimous = self._first_search(data), self.kind_sel == "all"
        sizes = repeat(search.k, self.max_iter)
        plan, self.n_iter_ = edit_in_passes(
            data, self.sampling_strategy, search, unanimous, sizes, until_stable=True
        )
        return plan


@documented(SAMPLING, CLEANING, _EDITING)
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
    {sampling_strategy_, sample_indices_, nn_, enn_, recall_}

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

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, unanimous = self._first_search(data), self.kind_sel == "all"
        sizes, allowed = range(1, search.k + 1), self.allow_minority
        return edit_in_passes(
            data, self.sampling_strategy, search, unanimous, sizes, allow_minority=allowed
        )[0]
