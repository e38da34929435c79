"""The ways to meet imbalance without resampling. Each fits a copy of the estimator on a fold."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    StratifiedGroupKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from .._containers.indexing import rows_at
from .._engine.notices import warn
from ._prior import correct_prior
from ._scores import Predictions, codes_of, predictions_of

_INNER_FOLDS = 5
_STRENGTHS = np.linspace(0, 2, 21)


class Training(NamedTuple):
    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    positive: Any  # a label
    is_binary: bool


def fit_plain(estimator: Any, data: Training) -> Any:
    return clone(estimator).fit(data.X, data.y)


def fit_weighted(estimator: Any, data: Training) -> Any:
    """By `class_weight`, else by `sample_weight`, else by moving the probabilities."""
    model = clone(estimator)
    if names := [name for name in model.get_params() if name.split("__")[-1] == "class_weight"]:
        return model.set_params(**dict.fromkeys(names, "balanced")).fit(data.X, data.y)
    last, path = model, ""
    while isinstance(last, Pipeline):
        path, last = f"{path}{last.steps[-1][0]}__", last.steps[-1][1]
    if has_fit_parameter(last, "sample_weight"):
        weights = {f"{path}sample_weight": compute_sample_weight("balanced", data.y)}
        with config_context(enable_metadata_routing=False):  # the step has not requested them
            return model.fit(data.X, data.y, **weights)
    return _Rebalanced(model.fit(data.X, data.y), data.y)


def fit_tuned(estimator: Any, data: Training) -> Any:
    """The decision rule with the best F1 on folds within the training rows."""
    if not (folds := _inner_folds(data)):
        warn("A class has too few training rows to tune a threshold on, so it was left as it is.")
        return fit_plain(estimator, data)
    if not data.is_binary:
        return _Tilted(estimator, data, folds)
    scorer = make_scorer(_binary_f1, pos_label=data.positive)
    tuned = TunedThresholdClassifierCV(estimator, scoring=scorer, cv=folds)
    try:
        return tuned.fit(data.X, data.y)
    except ValueError as error:
        if "constant predictions" not in str(error):
            raise
    warn("The estimator scores all rows of an inner fold alike, so no threshold was tuned.")
    return fit_plain(estimator, data)


def _binary_f1(y_true: np.ndarray, y_pred: np.ndarray, pos_label: Any) -> float:
    """`f1_score` without its checks, which would sort the labels again at every threshold."""
    real, called = y_true == pos_label, y_pred == pos_label
    return 2 * np.sum(real & called) / (real.sum() + called.sum())


def _inner_folds(data: Training) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified, with groups kept whole. Each part of each fold has two classes or more."""
    codes, sizes = np.unique(data.y, return_inverse=True, return_counts=True)[1:]
    n_groups = len(codes) if data.groups is None else len(np.unique(data.groups))
    count = min(_INNER_FOLDS, np.sort(sizes)[-2], n_groups)
    if count < 2:
        return []
    splitter = StratifiedKFold(count) if data.groups is None else StratifiedGroupKFold(count)
    folds = splitter.split(codes, codes, data.groups)
    return [fold for fold in folds if all(len(np.unique(codes[part])) > 1 for part in fold)]


class _Rebalanced:
    """A fitted model's probabilities, as if all classes had been the same size."""

    def __init__(self, model: Any, y: np.ndarray) -> None:
        self._model = model
        self.classes_, self._sizes = np.unique(y, return_counts=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        even = np.ones(len(self._sizes))
        return correct_prior(self._model.predict_proba(X), original=even, resampled=self._sizes)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class _Tilted:
    """A threshold for many classes: the largest probability / share ** strength wins.

    A strength of 0 changes nothing, and 1 treats the classes as equally common. Scores that are
    not probabilities are treated as their logarithms.
    """

    def __init__(self, estimator: Any, data: Training, folds: list[Any]) -> None:
        self.classes_, sizes = np.unique(data.y, return_counts=True)
        self._log_sizes = np.log(sizes)
        truth, scores = [], []
        for train, test in folds:
            inner = clone(estimator).fit(rows_at(data.X, train), data.y[train])
            truth.append(codes_of(data.y[test], self.classes_))
            scores.append(predictions_of(inner, rows_at(data.X, test), self.classes_))
        held_out = np.concatenate(truth)

        def f1(strength: float) -> float:
            chosen = np.concatenate([self._choose(made, strength) for made in scores])
            return f1_score(held_out, chosen, average="macro", zero_division=0)

        self._strength = max(_STRENGTHS, key=f1)
        self._model = fit_plain(estimator, data)
        for name in ("predict_proba", "decision_function"):
            if hasattr(self._model, name):
                setattr(self, name, getattr(self._model, name))

    def predict(self, X: Any) -> np.ndarray:
        made = predictions_of(self._model, X, self.classes_)
        return self.classes_[self._choose(made, self._strength)]

    def _choose(self, made: Predictions, strength: float) -> np.ndarray:
        with np.errstate(divide="ignore"):
            evidence = np.log(made.scores) if made.are_probabilities else made.scores
        return (evidence - strength * self._log_sizes).argmax(axis=1)
