"""The ways to meet imbalance without resampling. Each fits a copy of the estimator on a fold."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    StratifiedGroupKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.utils.class_weight import compute_sample_weight

from .._containers.indexing import rows_at
from .._engine.notices import warn
from ..pipeline._parameters import weight_keyword
from ._folds import Fold
from ._prior import correct_prior
from ._scores import Judge, Predictions, StandIn, codes_of, predictions_of

NOTHING, WEIGHTED, TUNED = "nothing", "class weights", "tuned threshold"

_INNER_FOLDS = 5
_STRENGTHS = np.linspace(0, 2, 21)

Decide = Callable[[Predictions], np.ndarray]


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
    model = clone(estimator)
    if data.weights is None:
        return model.fit(data.X, data.y)
    if (keyword := weight_keyword(model)) is None:
        raise ValueError("The classifier's fit takes no sample_weight. Leave the weights out.")
    with config_context(enable_metadata_routing=False):  # the step has not requested them
        return model.fit(data.X, data.y, **{keyword: data.weights})


def fit_weighted(estimator: Any, data: Training) -> Any:
    """By `class_weight`, else by `sample_weight`, else by moving the probabilities."""
    if names := [name for name in estimator.get_params() if name.split("__")[-1] == "class_weight"]:
        return fit_plain(clone(estimator).set_params(**dict.fromkeys(names, "balanced")), data)
    if weight_keyword(estimator):
        weights = compute_sample_weight("balanced", data.y)
        weights = weights if data.weights is None else weights * data.weights
        return fit_plain(estimator, data._replace(weights=weights))
    model, (labels, sizes) = fit_plain(estimator, data), np.unique(data.y, return_counts=True)

    def predict_proba(X: Any) -> np.ndarray:
        return correct_prior(model.predict_proba(X), original=np.ones_like(sizes), resampled=sizes)

    def predict(X: Any) -> np.ndarray:
        return labels[predict_proba(X).argmax(axis=1)]

    return StandIn(labels, predict, predict_proba)


def fit_tuned(estimator: Any, data: Training) -> Any:
    """The decision rule with the least cost, or else the best F1, within the training rows."""
    if not (folds := _inner_folds(data)):
        warn("A class has too few training rows to tune a threshold on, so it was left as it is.")
        return fit_plain(estimator, data)
    judge = data.judge
    is_plain = len(judge.labels) == 2 and judge.costs is None and data.weights is None
    if not (is_plain and _can_be_split(data.X)):
        return _fit_rule(estimator, data, folds)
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


def _inner_folds(data: Training) -> list[Fold]:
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


def _fit_rule(estimator: Any, data: Training, folds: list[Fold]) -> StandIn:
    """For what scikit-learn's tuner cannot do: weights, costs, and more than two classes."""
    labels = data.judge.labels
    made = [
        predictions_of(fit_plain(estimator, data.only(train)), rows_at(data.X, test), labels)
        for train, test in folds
    ]
    held_out = made[0]._replace(scores=np.concatenate([each.scores for each in made]))
    tested = np.concatenate([test for _, test in folds])
    decide = (_best_threshold if len(labels) == 2 else _best_tilt)(held_out, tested, data)
    model = fit_plain(estimator, data)

    def predict(X: Any) -> np.ndarray:
        return labels[decide(predictions_of(model, X, labels))]

    adjusted = StandIn(model.classes_, predict)
    for name in ("predict_proba", "decision_function"):
        if hasattr(model, name):
            setattr(adjusted, name, getattr(model, name))
    return adjusted


def _best_threshold(held_out: Predictions, tested: np.ndarray, data: Training) -> Decide:
    labels, yes, costs, _ = data.judge
    is_yes = data.y[tested] == labels[yes]
    weights = 1 if data.weights is None else data.weights[tested]
    values, places = np.unique(held_out.scores[:, yes], return_inverse=True)
    # By threshold, from calling every row to calling none: the weight called of each class.
    false, true = (
        np.append(np.bincount(places, weights * rows)[::-1].cumsum()[::-1], 0)
        for rows in (~is_yes, is_yes)
    )
    if costs is None:
        merit = true / np.maximum(true + false + true[0], np.finfo(float).tiny)  # half of F1
    else:
        extra = costs[:, yes] - costs[:, 1 - yes]  # of calling a row, by its class
        merit = -(true * extra[yes] + false * extra[1 - yes])
    threshold = np.r_[-np.inf, values[1:], np.inf][merit.argmax()]
    return lambda made: np.where(made.scores[:, yes] >= threshold, yes, 1 - yes)


def _best_tilt(held_out: Predictions, tested: np.ndarray, data: Training) -> Decide:
    """The largest probability / share ** strength wins.

    A strength of 0 changes nothing, and 1 treats the classes as equally common. Scores that are
    not probabilities are treated as their logarithms.
    """
    labels, _, costs, _ = data.judge
    codes = codes_of(data.y, labels)
    log_sizes = np.log(np.maximum(np.bincount(codes, minlength=len(labels)), 1))
    truth, weights = codes[tested], None if data.weights is None else data.weights[tested]

    def tilted(strength: float, made: Predictions) -> np.ndarray:
        with np.errstate(divide="ignore"):
            evidence = np.log(made.scores) if made.are_probabilities else made.scores
        return (evidence - strength * log_sizes).argmax(axis=1)

    def merit(strength: float) -> float:
        chosen = tilted(strength, held_out)
        if costs is not None:
            return -np.average(costs[truth, chosen], weights=weights)
        return f1_score(truth, chosen, average="macro", sample_weight=weights, zero_division=0)

    return partial(tilted, max(_STRENGTHS, key=merit))


BASELINES = {NOTHING: fit_plain, WEIGHTED: fit_weighted, TUNED: fit_tuned}
