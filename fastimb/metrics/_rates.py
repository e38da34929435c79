"""Sensitivity, specificity, and the scores built on the two."""

import warnings
from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import multilabel_confusion_matrix, recall_score
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import column_or_1d

from .._docs import documented
from .._engine.parameters import FLAG, NONE, number, one_of

SCORING = """
y_true : array-like
    The true label of each row.
y_pred : array-like
    The predicted label of each row.
labels : array-like, default=None
    The classes to score, in order. None is all that occur, sorted.
pos_label : label, default=1
    The class to score if `average` is "binary".
average : {"binary", None, "micro", "macro", "weighted"}, default="binary"
    None gives a value per class. "micro" pools the counts, "macro" averages over classes, and
    "weighted" does so by class size.
sample_weight : array-like, default=None
    How much each row counts.
alpha : float, default=0.1
    How much index-balanced accuracy rewards sensitivity over specificity.
"""

_AVERAGE = NONE | one_of("binary", "micro", "macro", "weighted")


@documented(SCORING)
def sensitivity_specificity_support(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("sensitivity", "specificity"),
    sample_weight: Any = None,
) -> tuple[Any, Any, Any]:
    """Sensitivity TP / (TP + FN), specificity TN / (TN + FP), and the size of each class.

    Parameters
    ----------
    {y_true, y_pred, labels, pos_label}
    average : {None, "binary", "micro", "macro", "weighted"}, default=None
        None gives a value per class. "micro" pools the counts, "macro" averages over classes,
        and "weighted" does so by class size. With an average, the sizes are None.
    warn_for : collection of str, default=("sensitivity", "specificity")
        Which of the two warn when they are 0 / 0. Such a value is reported as 0.
    {sample_weight}

    Examples
    --------
    >>> from fastimb.metrics import sensitivity_specificity_support
    >>> sensitivity_specificity_support([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    (array([0.75, 0.5 ]), array([0.5 , 0.75]), array([4, 2]))
    """
    _AVERAGE.check("average", average)
    y_true = column_or_1d(y_true)
    y_pred = column_or_1d(y_pred)
    if average == "binary":
        present = unique_labels(y_true, y_pred).tolist()
        if len(present) > 2:
            raise ValueError(
                f"There are {len(present)} classes: choose an average other than 'binary'."
            )
        if len(present) == 2 and pos_label not in present:
            raise ValueError(f"pos_label is {pos_label!r}, but the labels are {present}.")
        labels = [pos_label]
    elif pos_label not in (None, 1):
        warnings.warn(
            f"pos_label is ignored when average={average!r}. Pass labels=[{pos_label!r}] instead.",
            stacklevel=2,
        )

    tables = multilabel_confusion_matrix(y_true, y_pred, labels=labels, sample_weight=sample_weight)
    if average == "micro":
        tables = tables.sum(axis=0, keepdims=True)
    # Weighted true negatives are found by subtraction, which can leave a trace of rounding.
    noise = 1e-12 * tables[0].sum() if tables.dtype.kind == "f" else 0
    tables[:, 0, 0] *= np.abs(tables[:, 0, 0]) > noise
    (tn, fp), (fn, tp) = tables.transpose(1, 2, 0)
    support = tp + fn
    sensitivity = _rate(tp, support, "sensitivity", warn_for, "no true rows")
    specificity = _rate(tn, tn + fp, "specificity", warn_for, "no rows outside it")
    if average is None:
        return sensitivity, specificity, support
    weights = support if average == "weighted" else None
    if weights is not None and not weights.any():
        return 0.0, 0.0, None
    means = np.average([sensitivity, specificity], axis=1, weights=weights).tolist()
    return means[0], means[1], None


@documented(SCORING)
def sensitivity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of a class's rows that are found: TP / (TP + FN), also called recall.

    Parameters
    ----------
    {y_true, y_pred, labels, pos_label, average, sample_weight}

    Examples
    --------
    >>> from fastimb.metrics import sensitivity_score
    >>> sensitivity_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.5
    """
    return sensitivity_specificity_support(
        y_true,
        y_pred,
        labels=labels,
        pos_label=pos_label,
        average=average,
        warn_for=["sensitivity"],
        sample_weight=sample_weight,
    )[0]


@documented(SCORING)
def specificity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of other rows that are kept out of a class: TN / (TN + FP).

    Parameters
    ----------
    {y_true, y_pred, labels, pos_label, average, sample_weight}

    Examples
    --------
    >>> from fastimb.metrics import specificity_score
    >>> specificity_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.75
    """
    return sensitivity_specificity_support(
        y_true,
        y_pred,
        labels=labels,
        pos_label=pos_label,
        average=average,
        warn_for=["specificity"],
        sample_weight=sample_weight,
    )[1]


@documented(SCORING)
def geometric_mean_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "multiclass",
    sample_weight: Any = None,
    correction: float = 0.0,
) -> Any:
    """The geometric mean of the classes' recalls, so one missed class makes it 0.

    Parameters
    ----------
    {y_true, y_pred, labels, pos_label}
    average : {"multiclass", None, "binary", "micro", "macro", "weighted"}, default="multiclass"
        Other than "multiclass": the root of sensitivity times specificity, each averaged so.
    {sample_weight}
    correction : float, default=0.0
        With "multiclass", the value that stands in for a recall of 0.

    References
    ----------
    Kubat and Matwin (1997). Addressing the curse of imbalanced training sets: one-sided selection.

    Examples
    --------
    >>> from fastimb.metrics import geometric_mean_score
    >>> geometric_mean_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.612...
    """
    (one_of("multiclass") | _AVERAGE).check("average", average)
    number(0).check("correction", correction)
    shared = {"labels": labels, "sample_weight": sample_weight}
    if average != "multiclass":
        sensitivity, specificity, _ = sensitivity_specificity_support(
            y_true, y_pred, average=average, pos_label=pos_label, **shared
        )
        return np.sqrt(sensitivity * specificity)
    recalls = recall_score(column_or_1d(y_true), column_or_1d(y_pred), average=None, **shared)
    recalls[recalls == 0] = correction
    return float(gmean(recalls))


@documented(SCORING)
def make_index_balanced_accuracy(
    *, alpha: float = 0.1, squared: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that multiplies a score by 1 + alpha (sensitivity - specificity).

    The score takes `y_true` and `y_pred`. The two rates use its own `labels`, `pos_label`,
    `average` and `sample_weight`.

    Parameters
    ----------
    {alpha}
    squared : bool, default=True
        Square the score first.

    References
    ----------
    García, Mollineda and Sánchez (2009). Index of balanced accuracy: a performance measure for
    skewed class distributions.

    Examples
    --------
    >>> from fastimb.metrics import make_index_balanced_accuracy, sensitivity_score
    >>> score = make_index_balanced_accuracy(alpha=0.5, squared=False)(sensitivity_score)
    >>> score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.4375
    """
    number().check("alpha", alpha)
    FLAG.check("squared", squared)

    def decorate(score: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(score)
        def balanced(*args: Any, **kwargs: Any) -> Any:
            call = signature(score).bind(*args, **kwargs)
            call.apply_defaults()
            given = call.arguments
            if not {"y_true", "y_pred"} <= given.keys():
                raise AttributeError(
                    f"Index-balanced accuracy needs a score of y_true and y_pred, but this one "
                    f"takes {', '.join(given)}."
                )
            y_true = given["y_true"]
            y_pred = given["y_pred"]
            is_binary = len(unique_labels(y_true, y_pred)) <= 2
            average = given.get("average", "binary" if is_binary else "macro")
            sensitivity, specificity, _ = sensitivity_specificity_support(
                y_true,
                y_pred,
                average="macro" if average == "multiclass" else average,
                **{k: given[k] for k in ("labels", "pos_label", "sample_weight") if k in given},
            )
            value = score(*args, **kwargs)
            return (1 + alpha * (sensitivity - specificity)) * (value**2 if squared else value)

        return balanced

    return decorate


def _rate(
    hits: np.ndarray, total: np.ndarray, name: str, warn_for: Collection[str], lack: str
) -> np.ndarray:
    if name in warn_for and not total.all():
        message = f"{name.capitalize()} is ill-defined, and set to 0, for a class with {lack}."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
    return np.divide(hits, total, out=np.zeros(len(hits)), where=total != 0)
