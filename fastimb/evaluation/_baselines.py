"""The ways to meet imbalance without resampling. Each fits a copy of the estimator on a fold."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from .._containers.indexing import rows_at
from .._engine.notices import warn
from ..pipeline import make_pipeline
from ..pipeline._parameters import weight_keyword
from ._folds import Fold
from ._prior import reweighted
from ._scores import Judge, codes_of, scores_of

NOTHING, WEIGHTED, TUNED = "nothing", "class weights", "tuned threshold"

_INNER_FOLDS = 5
_QUANTILES = np.linspace(0, 1, 201)  # of the positive rows' scores, which are tried as thresholds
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


def steps_of(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    *front, last = (step for _, step in estimator.steps)
    return [*front, *steps_of(last)]


def fit_plain(estimator: Any, data: Training) -> Any:
    model = clone(estimator)
    if data.weights is None:
        return model.fit(data.X, data.y)
    if (keyword := weight_keyword(model)) is None:
        raise ValueError("The classifier's fit takes no sample_weight. Leave the weights out.")
    with config_context(enable_metadata_routing=False):  # the step has not requested them
        return model.fit(data.X, data.y, **{keyword: data.weights})


def fit_weighted(estimator: Any, data: Training) -> Any:
    """Balance the classes by `class_weight`, by `sample_weight` or by moving probabilities."""
    if names := [name for name in estimator.get_params() if name.split("__")[-1] == "class_weight"]:
        return fit_plain(clone(estimator).set_params(**dict.fromkeys(names, "balanced")), data)
    if weight_keyword(estimator):
        weights = compute_sample_weight("balanced", data.y)
        weights = weights if data.weights is None else weights * data.weights
        return fit_plain(estimator, data._replace(weights=weights))
    *front, last = steps_of(fit_plain(estimator, data))
    return make_pipeline(*front, reweighted(last, 1 / np.unique(data.y, return_counts=True)[1]))


def fit_tuned(estimator: Any, data: Training) -> Any:
    """The decision rule with the least cost, or else the best F1, within the training rows.

    scikit-learn's tuner would do for neither weights nor more than two classes. Only the last step
    is wrapped, so that a `Pipeline` of ours stays outermost and can be served.
    """
    model = fit_plain(estimator, data)
    if not (folds := _inner_folds(data)):
        warn("A class has too few training rows to tune a threshold on, so it was left as it is.")
        return model
    labels, yes, _, _ = data.judge
    scores = np.concatenate(
        [
            scores_of(fit_plain(estimator, data.only(train)), rows_at(data.X, test), labels)
            for train, test in folds
        ]
    )
    tested = np.concatenate([test for _, test in folds])
    truth = codes_of(data.y[tested], labels)
    merit = partial(
        _merit, data.judge, truth, None if data.weights is None else data.weights[tested]
    )
    *front, last = steps_of(model)
    if len(labels) == 2:
        # The best threshold is a positive row's score, unless it is best to call no row.
        tried = np.r_[np.quantile(scores[truth == yes, yes], _QUANTILES, method="nearest"), np.inf]
        best = max(tried, key=lambda t: merit(np.where(scores[:, yes] >= t, yes, 1 - yes)))
        tuned = FixedThresholdClassifier(last, threshold=best, pos_label=labels[yes])
        tuned.estimator_ = last  # its own fit would fit the model again
        return make_pipeline(*front, tuned)

    # The largest probability / size ** strength wins. At 1, the classes are as if equally common.
    sizes = np.maximum(np.bincount(codes_of(data.y, labels), minlength=len(labels)), 1)
    respond = "predict_proba" if hasattr(last, "predict_proba") else "decision_function"
    odds = scores if respond == "predict_proba" else softmax(scores, axis=1)
    best = max(_STRENGTHS, key=lambda strength: merit((odds / sizes**strength).argmax(axis=1)))
    tuned = reweighted(last, sizes[codes_of(last.classes_, labels)] ** -best)
    setattr(tuned, respond, getattr(last, respond))  # as with a threshold, only the labels change
    return make_pipeline(*front, tuned)


def _merit(judge: Judge, truth: np.ndarray, weights: Any, chosen: np.ndarray) -> float:
    """Score some decisions, where more is better. `f1_score` would sort the labels on each call."""
    n = len(judge.labels)
    confusion = np.bincount(truth * n + chosen, weights, n * n).reshape(n, n)
    if judge.costs is not None:
        return -np.sum(confusion * judge.costs)
    totals = confusion.sum(axis=0) + confusion.sum(axis=1)
    f1 = 2 * confusion.diagonal() / np.where(totals, totals, 1)
    return f1[judge.positive] if n == 2 else f1.mean()


def _inner_folds(data: Training) -> list[Fold]:
    """Stratified folds that keep groups whole, and have at least two classes on each side."""
    _, codes, sizes = np.unique(data.y, return_inverse=True, return_counts=True)
    n_groups = len(codes if data.groups is None else set(data.groups))
    count = min(_INNER_FOLDS, np.sort(sizes)[-2], n_groups)
    if count < 2:
        return []
    kind = StratifiedKFold if data.groups is None else StratifiedGroupKFold
    splitter = kind(count, shuffle=True, random_state=0) if data.shuffles else kind(count)
    folds = splitter.split(codes, codes, data.groups)
    return [fold for fold in folds if all(len(np.unique(codes[part])) > 1 for part in fold)]


BASELINES = {NOTHING: fit_plain, WEIGHTED: fit_weighted, TUNED: fit_tuned}
