from collections.abc import Mapping
from dataclasses import field
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, get_tags

from .._containers.labels import classes_of
from .._docs import UNDER_SAMPLING, documented
from .._engine.draws import Seed
from .._engine.parameters import FLAG, NONE, check_parameters, having
from .._sampler import with_parameters
from .._sklearn_private import fit_as
from ..pipeline import Pipeline
from ..pipeline._steps import without_rows
from ..under_sampling import RandomUnderSampler

# The docstring entries that all ensembles share.
ENSEMBLE = """
n_estimators : int, default=10
    The number of members.
warm_start : bool, default=False
    Keep the members of the last fit, and add to them.
n_jobs : int, default=None
    The number of members that are fitted, or that predict, in parallel. None means 1, and -1 means
    one for each CPU.
random_state : int or RandomState, default=None
    The same integer gives the same members.
verbose : int, default=0
    Above 0, report progress.
classes_ : ndarray
    The labels, in the order of `predict_proba`'s columns.
base_sampler_ : RandomUnderSampler
    What each member's sampler is a copy of.
samplers_ : list of RandomUnderSampler
    For each of `estimators_`, its fitted sampler.
pipelines_ : list of Pipeline
    Each sampler with its member.
"""

_RULES = {
    "estimator": NONE | having("fit", "predict"),
    "sampler": NONE | having("fit_resample"),
    "replacement": FLAG,
}


class _Member(Pipeline):
    """Learns nothing from a draw of fewer than `n_classes` classes, where a sampler would raise."""

    def __init__(self, steps: list[tuple[str, Any]], n_classes: int) -> None:
        super().__init__(steps)
        self.n_classes = n_classes

    def fit(self, X: Any, y: Any = None, **params: Any) -> Pipeline:
        if len(np.unique(y)) >= self.n_classes:
            return super().fit(X, y)
        # Its one column of probabilities adds to all classes alike in the out-of-bag score.
        self.steps = [("idle", DummyClassifier().fit(X[:1], y[:1]))]
        return self


class _ResampledBagging(BaggingClassifier):
    """Bagging of pipelines: a sampler, then a classifier."""

    estimator: Any
    sampling_strategy: Any
    replacement: bool
    estimators_: list[Pipeline]
    estimators_features_: list[np.ndarray]
    _seeds: np.ndarray
    _usual_classifier: type = DecisionTreeClassifier

    def fit(self, X: Any, y: Any) -> Any:
        """Fit each member on its own draw of the rows, resampled."""
        check_parameters(self, _RULES)
        sampler = self._sampler()
        classes = classes_of(y)
        # Bagging hands its members class codes, so parameters that name labels must name those.
        for name, value in sampler.get_params().items():
            if name.rpartition("__")[2] in ("sampling_strategy", "shrinkage"):
                sampler.set_params(**{name: _coded(value, classes.labels)})
        steps = [("sampler", sampler), ("classifier", clone(self._classifier()))]
        by_label = isinstance(getattr(sampler, "sampling_strategy", None), Mapping | list)
        n_classes = max(len(classes.labels), 2) if self.oob_score or by_label else 2
        fit_as(BaggingClassifier, self, _Member(steps, n_classes), X, y)
        self._replace_idle_members(n_classes)
        self.estimator_ = Pipeline(steps)
        self.sampler_ = sampler
        return self

    def _replace_idle_members(self, n_classes: int) -> None:
        """Put the others in their place, or they would always vote for the majority."""
        members = [Pipeline(m.steps) if type(m) is _Member else m for m in self.estimators_]
        learnt = [n for n, member in enumerate(members) if "idle" not in member.named_steps]
        if not learnt:
            raise ValueError(
                f"No member drew rows of {n_classes} classes. Check that y has more than one "
                "class, and raise max_samples."
            )
        spare = cycle(learnt)
        order = [n if n in learnt else next(spare) for n in range(len(members))]
        self.estimators_ = [members[n] for n in order]
        self.estimators_features_ = [self.estimators_features_[n] for n in order]
        # `estimators_samples_` is drawn again from the seeds. A warm start keeps only the new ones.
        if len(self._seeds) == len(order):
            self._seeds = self._seeds[order]

    def _sampler(self) -> Any:
        return RandomUnderSampler(
            sampling_strategy=self.sampling_strategy, replacement=self.replacement
        )

    def _classifier(self) -> Any:
        return self._usual_classifier() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._classifier()).input_tags.allow_nan
        return tags


@with_parameters
@documented(UNDER_SAMPLING, ENSEMBLE)
class BalancedBaggingClassifier(_ResampledBagging):
    """Bagging in which each member resamples its draw of the rows before it learns.

    It is a scikit-learn `BaggingClassifier`, with that class's methods and attributes. A member
    whose draw holds one class only is replaced by one of the others. With `oob_score`, or sizes
    given by label, so is a member whose draw lacks any class.

    Parameters
    ----------
    estimator : classifier, default=None
        None is a decision tree.
    {n_estimators}
    max_samples : int or float, default=1.0
        The rows in each member's draw, as a number or a share.
    max_features : int or float, default=1.0
        The columns in each member's draw, as a number or a share.
    bootstrap : bool, default=True
        Draw rows with replacement.
    bootstrap_features : bool, default=False
        Draw columns with replacement.
    oob_score : bool, default=False
        Score each row with the members that did not draw it, in `oob_score_`. It needs `bootstrap`.
    {warm_start, sampling_strategy}
    replacement : bool, default=False
        Whether the default sampler may keep a row more than once.
    {n_jobs, random_state, verbose}
    sampler : sampler, default=None
        None is `RandomUnderSampler`. Each member gets a copy, with a seed of its own. It keeps its
        own `sampling_strategy` while this class's is "auto".

    Attributes
    ----------
    {classes_}
    estimators_ : list of Pipeline
        With the steps "sampler" and "classifier". They see labels as positions in `classes_`.
    sampler_ : sampler
        What each member copies.

    References
    ----------
    Wang and Yao (2009). Diversity analysis on imbalanced data sets by using ensemble models.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb.ensemble import BalancedBaggingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BalancedBaggingClassifier(n_estimators=5, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_samples: float = 1.0
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0
    sampler: Any = None

    def _sampler(self) -> Any:
        if self.sampler is None:
            return super()._sampler()
        sampler = clone(self.sampler)
        if self.sampling_strategy != "auto" and "sampling_strategy" in sampler.get_params():
            sampler.set_params(sampling_strategy=self.sampling_strategy)
        return sampler

    def __getstate__(self) -> dict[str, Any]:
        """The sampler that was given may have been fitted elsewhere."""
        return super().__getstate__() | {"sampler": without_rows(self.sampler)}


@with_parameters
@documented(UNDER_SAMPLING, ENSEMBLE)
class EasyEnsembleClassifier(_ResampledBagging):
    """AdaBoost classifiers, each fitted on a different random under-sample of all the rows.

    It is a scikit-learn `BaggingClassifier`, with that class's methods and attributes.

    Parameters
    ----------
    {n_estimators}
    estimator : classifier, default=None
        None is `AdaBoostClassifier`.
    {warm_start, sampling_strategy, replacement, n_jobs, random_state, verbose}

    Attributes
    ----------
    {classes_}
    estimators_ : list of Pipeline
        With the steps "sampler" and "classifier". They see labels as positions in `classes_`.
    sampler_ : sampler
        What each member copies.

    References
    ----------
    Liu, Wu and Zhou (2009). Exploratory undersampling for class-imbalance learning.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb.ensemble import EasyEnsembleClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = EasyEnsembleClassifier(n_estimators=2, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    n_estimators: int = field(default=10, kw_only=False)
    estimator: Any = field(default=None, kw_only=False)
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0

    # Bagging's other settings are fixed, so that each member's sampler sees the whole table.
    max_samples = max_features = 1.0
    bootstrap = bootstrap_features = oob_score = False

    _usual_classifier = AdaBoostClassifier


def _coded(value: Any, labels: np.ndarray) -> Any:
    if callable(value):
        return partial(_ask_by_label, value, labels)
    if not isinstance(value, Mapping | list):
        return value
    known = labels.tolist()
    for label in value:
        if label not in known:
            raise ValueError(f"{value!r} names class {label!r}, but y holds only {known}.")
    codes = [known.index(label) for label in value]
    return codes if isinstance(value, list) else dict(zip(codes, value.values(), strict=True))


def _ask_by_label(strategy: Any, labels: np.ndarray, codes: np.ndarray) -> Any:
    return _coded(strategy(labels[codes]), labels)
