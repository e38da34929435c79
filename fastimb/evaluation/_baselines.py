"""The ways to meet imbalance without resampling. Each fits a copy of the estimator on a fold."""

from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    StratifiedGroupKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.utils import Tags, TargetTags
from sklearn.utils.class_weight import compute_sample_weight

from .._containers.indexing import rows_at
from .._engine.notices import warn
from .._weights import weight_keyword
from ._prior import correct_prior
from ._scores import Judge, Predictions, codes_of, predictions_of

_INNER_FOLDS = 5
_STRENGTHS = np.linspace(0, 2, 21)


class Training(NamedTuple):
    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    weights: np.ndarray | None
    judge: Judge
    shuffles: bool  # as the outer folds do, or a threshold would be tuned for a drift they lack

    def only(self, rows: np.ndarray) -> "Training":
        held = (None if values is None else rows_at(values, rows) for values in self[:4])
        return Training(*held, *self[4:])  # type: ignore[arg-type, call-arg]


def fit_plain(estimator: Any, data: Training) -> Any:
    return _fitted(clone(estimator), data)


def _fitted(model: Any, data: Training) -> Any:
    if data.weights is None:
        return model.fit(data.X, data.y)
    if (keyword := weight_keyword(model)) is None:
        raise ValueError("The classifier's fit takes no sample_weight. Leave the weights out.")
    with config_context(enable_metadata_routing=False):  # the step has not requested them
        return model.fit(data.X, data.y, **{keyword: data.weights})


def fit_weighted(estimator: Any, data: Training) -> Any:
    """By `class_weight`, else by `sample_weight`, else by moving the probabilities."""
    model = clone(estimator)
    if names := [name for name in model.get_params() if name.split("__")[-1] == "class_weight"]:
        return _fitted(model.set_params(**dict.fromkeys(names, "balanced")), data)
    if weight_keyword(model):
        weights = compute_sample_weight("balanced", data.y)
        weights = weights if data.weights is None else weights * data.weights
        return _fitted(model, data._replace(weights=weights))
    return _Rebalanced(_fitted(model, data), data.y)


def fit_tuned(estimator: Any, data: Training) -> Any:
    """The decision rule with the least cost, or else the best F1, within the training rows."""
    if not (folds := _inner_folds(data)):
        warn("A class has too few training rows to tune a threshold on, so it was left as it is.")
        return fit_plain(estimator, data)
    judge = data.judge
    is_plain = len(judge.labels) == 2 and judge.costs is None and data.weights is None
    if not (is_plain and _can_be_split(data.X)):
        return _Shifted(estimator, data, folds)
    scorer = make_scorer(_binary_f1, pos_label=judge.labels[judge.positive])
    tuned = TunedThresholdClassifierCV(estimator, scoring=scorer, cv=folds)
    try:
        return tuned.fit(data.X, data.y)
    except ValueError as error:
        if "constant predictions" not in str(error):
            raise
    warn("The estimator scores all rows of an inner fold alike, so no threshold was tuned.")
    return fit_plain(estimator, data)


def _can_be_split(X: Any) -> bool:
    """By scikit-learn, which takes rows of an Arrow table only from version 1.7."""
    return not (sklearn.__version__.startswith("1.6.") and type(X).__module__.startswith("pyarrow"))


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
    kind = StratifiedKFold if data.groups is None else StratifiedGroupKFold
    splitter = kind(count, shuffle=True, random_state=0) if data.shuffles else kind(count)
    folds = splitter.split(codes, codes, data.groups)
    return [fold for fold in folds if all(len(np.unique(codes[part])) > 1 for part in fold)]


class _Fitted(ClassifierMixin):
    """Enough of a classifier for scikit-learn's scorers."""

    def __sklearn_tags__(self) -> Tags:
        return Tags("classifier", TargetTags(required=True))


class _Rebalanced(_Fitted):
    """A fitted model's probabilities, as if all classes had been the same size."""

    def __init__(self, model: Any, y: np.ndarray) -> None:
        self._model = model
        self.classes_, self._sizes = np.unique(y, return_counts=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        even = np.ones(len(self._sizes))
        return correct_prior(self._model.predict_proba(X), original=even, resampled=self._sizes)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class _Shifted(_Fitted):
    """A model that decides by a rule tuned on inner folds.

    For two classes it is a threshold. For more, the largest probability / share ** strength wins:
    a strength of 0 changes nothing, and 1 treats the classes as equally common. Scores that are
    not probabilities are treated as their logarithms.
    """

    def __init__(self, estimator: Any, data: Training, folds: list[Any]) -> None:
        self._judge, labels = data.judge, data.judge.labels
        codes = codes_of(data.y, labels)
        self._log_sizes = np.log(np.maximum(np.bincount(codes, minlength=len(labels)), 1))
        made = [
            predictions_of(fit_plain(estimator, data.only(train)), rows_at(data.X, test), labels)
            for train, test in folds
        ]
        tested = np.concatenate([test for _, test in folds])
        held_out = made[0]._replace(scores=np.concatenate([each.scores for each in made]))
        weights = np.ones(len(tested)) if data.weights is None else data.weights[tested]
        tune = self._threshold if len(labels) == 2 else self._strength
        self._setting = tune(held_out, codes[tested], weights)
        self._model = fit_plain(estimator, data)
        for name in ("classes_", "predict_proba", "decision_function"):
            if hasattr(self._model, name):
                setattr(self, name, getattr(self._model, name))

    def predict(self, X: Any) -> np.ndarray:
        labels, positive = self._judge.labels, self._judge.positive
        made = predictions_of(self._model, X, labels)
        if len(labels) > 2:
            return labels[self._tilted(made, self._setting)]
        return labels[np.where(made.scores[:, positive] >= self._setting, positive, 1 - positive)]

    def _threshold(self, made: Predictions, truth: np.ndarray, weights: np.ndarray) -> float:
        yes, costs = self._judge.positive, self._judge.costs
        values, places = np.unique(made.scores[:, yes], return_inverse=True)
        # By threshold, from calling every row to calling none: the weight called of each class.
        false, true = (
            np.append(np.bincount(places, weights * (truth == code))[::-1].cumsum()[::-1], 0)
            for code in (1 - yes, yes)
        )
        if costs is None:
            merit = true / np.maximum(true + false + true[0], np.finfo(float).tiny)  # half of F1
        else:
            extra = costs[:, yes] - costs[:, 1 - yes]  # of calling a row, by its class
            merit = -(true * extra[yes] + false * extra[1 - yes])
        return float(np.r_[-np.inf, values[1:], np.inf][merit.argmax()])

    def _strength(self, made: Predictions, truth: np.ndarray, weights: np.ndarray) -> float:
        def merit(strength: float) -> float:
            chosen, costs = self._tilted(made, strength), self._judge.costs
            if costs is not None:
                return -costs[truth, chosen] @ weights
            return f1_score(truth, chosen, average="macro", sample_weight=weights, zero_division=0)

        return max(_STRENGTHS, key=merit)

    def _tilted(self, made: Predictions, strength: float) -> np.ndarray:
        with np.errstate(divide="ignore"):
            evidence = np.log(made.scores) if made.are_probabilities else made.scores
        return (evidence - strength * self._log_sizes).argmax(axis=1)
