"""The scores of one fitted model on one test fold."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from ..metrics import geometric_mean_score

OF_DECISIONS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "geometric_mean": "G-mean",
}
OF_PROBABILITIES = {
    "roc_auc": "ROC AUC",
    "average_precision": "avg precision",
    "brier": "Brier",
    "seconds": "seconds",
}
TITLES = OF_DECISIONS | OF_PROBABILITIES


class Predictions(NamedTuple):
    codes: np.ndarray
    scores: np.ndarray  # rows by all the classes, also those that training never saw
    are_probabilities: bool


def codes_of(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.searchsorted(labels, np.ravel(values))


def predictions_of(model: Any, X: Any, labels: np.ndarray) -> Predictions:
    is_probable = hasattr(model, "predict_proba")
    given = model.predict_proba(X) if is_probable else model.decision_function(X)
    if given.ndim == 1:
        given = np.column_stack([-given, given])
    scores = np.full((len(given), len(labels)), 0.0 if is_probable else given.min() - 1, float)
    scores[:, codes_of(model.classes_, labels)] = given
    return Predictions(codes_of(model.predict(X), labels), scores, is_probable)


def score_fold(truth: np.ndarray, made: Predictions, positive: int) -> dict[str, float]:
    """For the positive class of two; of more, the plain mean over classes. NaN if undefined."""
    n_classes, present = made.scores.shape[1], np.unique(truth)
    found = dict.fromkeys(TITLES, np.nan) | {"accuracy": np.mean(truth == made.codes)}
    if made.are_probabilities:
        errors = (made.scores - (truth[:, None] == np.arange(n_classes))) ** 2
        found["brier"] = errors[:, positive].mean() if n_classes == 2 else errors.sum(axis=1).mean()
    if len(present) < 2:
        return found
    found["precision"], found["recall"], found["f1"], _ = precision_recall_fscore_support(
        truth,
        made.codes,
        labels=[positive] if n_classes == 2 else None,
        average="macro",
        zero_division=0,
    )
    found["geometric_mean"] = geometric_mean_score(truth, made.codes, labels=present)
    ranked = [positive] if n_classes == 2 else present
    for name, score in [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)]:
        found[name] = np.mean([score(truth == code, made.scores[:, code]) for code in ranked])
    return found
