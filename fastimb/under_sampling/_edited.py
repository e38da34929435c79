from collections.abc import Iterable
from itertools import repeat
from typing import Any

from .._engine.parameters import FLAG, one_of, whole
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import CLEAN, Targets, resolve_targets
from .._sampler import NEIGHBORS, SearchingSampler, with_parameters
from ..neighbors._search import Search
from ._editing import Editor
from .base import BaseCleaningSampler


@with_parameters
class _EditingSampler(SearchingSampler, BaseCleaningSampler):
    n_neighbors: Any = 3
    kind_sel: str = "all"

    _rules = {"n_neighbors": NEIGHBORS, "kind_sel": one_of("all", "mode")}
    _lists_indices = True

    def _start(self, data: Dataset) -> tuple[Search, int]:
        search = self._search(data, self.n_neighbors)
        self.nn_ = search.estimator
        return search, self._usable_k("n_neighbors", search.k, "X", len(data.rows))


@with_parameters
class EditedNearestNeighbours(_EditingSampler):
    """Remove rows whose neighbours are of other classes.

    As in imbalanced-learn, the default is stricter than Wilson's (1972) rule, which is "mode".

    Parameters
    ----------
    sampling_strategy, algorithm, n_jobs, on_small_class, verbose
        As for `TomekLinks`.
    n_neighbors : int or estimator
        An estimator counts the row itself too.
    kind_sel : {"all", "mode"}
        Keep a row if all of its neighbours share its class, or if their commonest class is its
        own. The smallest label wins a tied vote.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_
        As for `TomekLinks`.
    nn_ : estimator
    """

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search, k = self._start(data)
        editor = Editor(search, data.classes, self.kind_sel, k, again=False)
        editor.edit(targets, k)
        search.publish_all(len(data.rows))
        return editor.plan()


@with_parameters
class _RepeatingSampler(_EditingSampler):
    def _edit_in_passes(
        self, data: Dataset, search: Search, sizes: Iterable[int], most_k: int, *, converge: bool
    ) -> tuple[Plan, int]:
        """The plan, and the number of passes. The pass that meets a reason to stop is kept."""
        classes = left = data.classes
        minority, passes = classes.first_minority(), 0
        least = 1 if getattr(self, "allow_minority", False) else classes.counts[minority]
        others = [code for code in classes.present() if code != minority]
        self.enn_ = EditedNearestNeighbours(
            **{name: getattr(self, name) for name in EditedNearestNeighbours().get_params()}
        )
        editor = Editor(search, classes, self.kind_sel, most_k, again=True)
        for k in sizes:
            before, passes = len(editor), passes + 1
            targets = resolve_targets(self.sampling_strategy, CLEAN, left)
            editor.edit(targets, self._usable_k("n_neighbors", k, f"Pass {passes}", before))
            left = classes.recoded(classes.codes[editor.remaining()])
            too_few = not left.counts[minority] or (left.counts[others] < least).any()
            if too_few or (converge and len(editor) == before):
                break
        return editor.plan(), passes


@with_parameters
class RepeatedEditedNearestNeighbours(_RepeatingSampler):
    """Apply `EditedNearestNeighbours` to its own output until nothing changes, a class vanishes,
    or one becomes smaller than the minority was.

    Parameters
    ----------
    sampling_strategy, n_neighbors, kind_sel, algorithm, n_jobs, on_small_class, verbose
        As for `EditedNearestNeighbours`.
    max_iter : int
        The most passes.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_
        As for `TomekLinks`.
    n_iter_ : int
    nn_, enn_ : estimator
        The settings of each pass; they are not fitted.
    """

    max_iter: int = 100

    _rules = {"max_iter": whole(1)}

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search, k = self._start(data)
        sizes = repeat(k, self.max_iter)
        plan, self.n_iter_ = self._edit_in_passes(data, search, sizes, k, converge=True)
        return plan


@with_parameters
class AllKNN(_RepeatingSampler):
    """Apply `EditedNearestNeighbours` with 1, 2, ... `n_neighbors` neighbours, unless a class
    vanishes or becomes smaller than the minority was.

    As in imbalanced-learn, and unlike Tomek (1976), each pass sees only what the last one left.

    Parameters
    ----------
    sampling_strategy, n_neighbors, kind_sel, algorithm, n_jobs, on_small_class, verbose
        As for `EditedNearestNeighbours`.
    allow_minority : bool
        Go on when a class has become smaller than the minority.

    Attributes
    ----------
    sampling_strategy_, sample_indices_, recall_, nn_, enn_
        As for `RepeatedEditedNearestNeighbours`.
    """

    allow_minority: bool = False

    _rules = {"allow_minority": FLAG}

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        search, k = self._start(data)
        return self._edit_in_passes(data, search, range(1, k + 1), k, converge=False)[0]
