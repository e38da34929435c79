"""The scores of one fitted model on one test fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import (
    average_precision_score,
    get_scorer,
    get_scorer_names,
    precision_recall_fscore_support,
    roc_auc_score,
)
from sklearn.utils.metaestimators import available_if

from .._engine.parameters import number
from ..exceptions import ParameterError
from ..metrics import geometric_mean_score

OF_RANKING = {
    "average_precision": "avg precision",
    "roc_auc": "ROC AUC",
    "brier": "Brier",
    "seconds": "seconds",
}
OF_DECISIONS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "geometric_mean": "G-mean",
    "accuracy": "accuracy",
}
TITLES = OF_RANKING | OF_DECISIONS
# The order of a comparison's columns.
METRICS = [
    "accuracy",
    "precision",
    "recall",
    "f1",
    "geometric_mean",
    "roc_auc",
    "average_precision",
    "brier",
    "seconds",
]
ERRORS = ("false_positive", "false_negative")


class Judge(NamedTuple):
    """What is asked of every model."""

    labels: np.ndarray
    positive: int  # a code
    costs: np.ndarray | None  # by true class and predicted class
    scorers: dict[str, Any]  # the caller's: each a name or a function


def scorers_of(scoring: Any) -> dict[str, Any]:
    if not isinstance(scoring, Mapping):
        listed = scoring if isinstance(scoring, list | tuple) else [scoring] * (scoring is not None)
        scoring = {s if isinstance(s, str) else getattr(s, "__name__", "score"): s for s in listed}
        if len(scoring) < len(listed):
            raise ParameterError("Two of scoring have one name. Give them as a dict of names.")
    for name, scorer in scoring.items():
        if name in (*METRICS, "cost"):
            if scorer != name or name == "cost":
                raise ParameterError(f"{name!r} is one of compare's own scores. Use another name.")
        elif not callable(scorer) and scorer not in get_scorer_names():
            raise ParameterError(
                f"scoring has {scorer!r}. Give a scorer, or one of sklearn.metrics."
                "get_scorer_names(), such as 'neg_log_loss'."
            )
    return dict(scoring)


def cost_matrix(costs: Any, n_classes: int, positive: int) -> np.ndarray | None:
    if costs is None:
        return None
    if isinstance(costs, Mapping) and n_classes == 2 and set(costs) == set(ERRORS):
        for name in ERRORS:
            number(0).check(f"The cost of a {name}", costs[name])
        matrix = np.zeros((2, 2))
        matrix[1 - positive, positive], matrix[positive, 1 - positive] = map(costs.get, ERRORS)
        return matrix
    matrix = np.array(costs, object)
    if matrix.shape != (n_classes, n_classes) or not all(map(number().accepts, matrix.flat)):
        short = "{'false_positive': ..., 'false_negative': ...} or " * (n_classes == 2)
        raise ParameterError(
            f"costs must be {short}a {n_classes} by {n_classes} matrix of numbers, with a row for "
            f"each true class in ascending order, not {costs!r}."
        )
    return matrix.astype(float)


@dataclass(eq=False)
class Replay(ClassifierMixin, BaseEstimator):
    """Stands in for the fitted model, and gives a scorer the predictions already made."""

    model: Any
    classes_: np.ndarray
    codes: np.ndarray
    scores: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        return self.codes

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.scores

    def decision_function(self, X: Any) -> np.ndarray:
        return self.scores[:, 1] if len(self.classes_) == 2 else self.scores


def codes_of(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.searchsorted(labels, np.ravel(values))


def scores_of(model: Any, X: Any, labels: np.ndarray) -> np.ndarray:
    """The model's scores, with a column for every class, even one that training never saw."""
    is_probable = hasattr(model, "predict_proba")
    given = model.predict_proba(X) if is_probable else model.decision_function(X)
    if given.ndim == 1:
        given = np.column_stack([-given, given])
    scores = np.full((len(given), len(labels)), 0.0 if is_probable else given.min() - 1, float)
    scores[:, codes_of(model.classes_, labels)] = given
    return scores


def score_fold(model: Any, test: Any, codes: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Score the positive class of two, or average over more. An undefined score is NaN."""
    X, y, _, weights, judge, _ = test
    labels, positive, costs, scorers = judge
    truth = codes_of(y, labels)
    every = np.arange(len(labels))
    is_binary = len(every) == 2
    present = np.unique(truth if weights is None else truth[weights > 0])
    found = dict.fromkeys([*METRICS, *scorers], np.nan)
    found["accuracy"] = np.average(truth == codes, weights=weights)
    if costs is not None:
        found["cost"] = np.average(costs[truth, codes], weights=weights)
    if hasattr(model, "predict_proba"):
        errors = (scores - (truth[:, None] == every)) ** 2
        errors = errors[:, positive] if is_binary else errors.sum(axis=1)
        found["brier"] = np.average(errors, weights=weights)
    if len(present) < 2:
        return found
    weighted = {} if weights is None else {"sample_weight": weights}
    found["precision"], found["recall"], found["f1"], _ = precision_recall_fscore_support(
        truth,
        codes,
        labels=[positive] if is_binary else None,
        average="macro",
        zero_division=0,
        **weighted,
    )
    found["geometric_mean"] = geometric_mean_score(truth, codes, labels=present, **weighted)
    ranked = [positive] if is_binary else present
    for name, score in [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)]:
        found[name] = np.mean([score(truth == c, scores[:, c], **weighted) for c in ranked])
    for name, scorer in scorers.items():
        if callable(scorer):
            found[name] = scorer(model, X, y, **weighted)
        elif name not in METRICS:
            # Named scorers take class 1 for the positive one.
            order = np.array([1 - positive, positive]) if is_binary else every
            replay = Replay(model, every, order[codes], scores[:, order])
            found[name] = get_scorer(scorer)(replay, X, order[truth], **weighted)
    return found
