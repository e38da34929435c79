"""imbalanced-learn's samplers beside fastimb's, and the patch that runs them on this engine."""

from contextlib import ExitStack
from logging import getLogger
from typing import Any
from unittest.mock import patch

from joblib import Parallel
from sklearn import neighbors

import fastimb

from ._extras import require
from .neighbors import NearestNeighbors

_log = getLogger("fastimb")
_patches = ExitStack()
_run_tasks = Parallel.__call__

# What imbalanced-learn's `_fit_resample` methods call on `self`, and fastimb would not.
STEPS = [
    "_find_cluster_sparsity",
    "_generate_sample",
    "_generate_samples",
    "_in_danger_noise",
    "_make_samples",
    "_selection_dist_based",
    "_validate_column_types",
    "_validate_estimator",
    "is_tomek",
]


def peer_classes() -> dict:
    """imbalanced-learn's class for each of fastimb's samplers that has one."""
    imblearn = require("imblearn", "bench", "Running beside imbalanced-learn")
    modules = imblearn.over_sampling, imblearn.under_sampling, imblearn.combine
    return {
        getattr(fastimb, name): getattr(each, name) for each in modules for name in each.__all__
    }


def as_peer(value: Any) -> Any:
    """An unfitted copy of a sampler or a search, which needs no fastimb. The rest pass as is."""
    if isinstance(value, NearestNeighbors):
        return neighbors.NearestNeighbors(n_neighbors=value.n_neighbors)
    for base in type(value).__mro__:
        if kind := peer_classes().get(base):
            return kind(**{key: as_peer(getattr(value, key)) for key in kind._get_param_names()})
    return value


def patch_imblearn() -> None:
    """Run imbalanced-learn's samplers on fastimb's engine, until `unpatch_imblearn`.

    Its classes stay what they are, so it does not matter what has been imported already. The
    patch follows tasks into joblib's workers. A call that fastimb does not take runs as before,
    and the logger "fastimb" warns of it.

    Examples
    --------
    >>> import fastimb
    >>> from imblearn.over_sampling import SMOTE
    >>> fastimb.patch_imblearn()
    >>> SMOTE(k_neighbors=1, random_state=0).fit_resample([[0], [4], [7], [8], [9]], list("aabbb"))
    ([[0], [4], [7], [8], [9], [2]], ['a', 'a', 'b', 'b', 'b', 'a'])
    >>> fastimb.unpatch_imblearn()
    """
    unpatch_imblearn()
    for ours, theirs in peer_classes().items():
        if ours._sampling_type != "bypass":  # SMOTEENN and SMOTETomek run their patched steps
            _patches.enter_context(patch.object(theirs, "_fit_resample", _taken(ours, theirs)))
    _patches.enter_context(patch("joblib.Parallel.__call__", _run_patched_tasks))


def unpatch_imblearn() -> None:
    """Undo `patch_imblearn`. It does nothing if the patch is off.

    Examples
    --------
    >>> import fastimb
    >>> fastimb.patch_imblearn()
    >>> fastimb.unpatch_imblearn()
    """
    _patches.close()


def _taken(ours: Any, theirs: Any) -> Any:
    """A `_fit_resample` for `theirs`, which has by then checked the input and sized the classes."""
    original = theirs._fit_resample

    def _fit_resample(self: Any, X: Any, y: Any) -> Any:
        try:
            for step in STEPS:
                if getattr(type(self), step, None) is not getattr(theirs, step, None):
                    raise TypeError(f"It overrides {step}.")
            engine = ours(**{name: getattr(self, name) for name in theirs._get_param_names()})
            if ours._sampling_type == "over-sampling":  # some packages set the sizes themselves
                engine.sampling_strategy = {
                    label: n + (y == label).sum() for label, n in self.sampling_strategy_.items()
                }
            result = engine.fit_resample(X, y)
            if engine.sampling_strategy_ != self.sampling_strategy_:
                raise ValueError("It asks for other class sizes than fastimb would give.")
        except Exception as error:  # the original then succeeds, or fails in its own words
            _log.warning("fastimb left %s to imbalanced-learn. %s", self, error)
            return original(self, X, y)
        for name in vars(engine).keys() - engine.get_params():  # what was fitted
            setattr(self, name, as_peer(getattr(engine, name)))
        _log.info("fastimb ran %s.", self)
        return result

    return _fit_resample


def _run_patched_tasks(parallel: Any, iterable: Any) -> Any:
    return _run_tasks(parallel, ((_run_patched, task, {}) for task in iterable))


def _run_patched(function: Any, args: Any, kwargs: Any) -> Any:
    """joblib reuses its workers, so each is left as it was found."""
    if Parallel.__call__ is _run_patched_tasks:
        return function(*args, **kwargs)
    patch_imblearn()
    with _patches:
        return function(*args, **kwargs)
