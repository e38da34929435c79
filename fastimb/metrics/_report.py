from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support
from sklearn.utils.multiclass import unique_labels

from .._docs import documented
from .._engine.parameters import number, whole
from ._rates import SCORING, sensitivity_specificity_support

_TOTAL = "avg / total"


@documented(SCORING)
def classification_report_imbalanced(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    alpha: float = 0.1,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """A table of scores by class, with their averages by class size.

    The columns are precision, recall, specificity, F1, the geometric mean of recall and
    specificity, its index-balanced accuracy, and the class size.

    Parameters
    ----------
    {y_true, y_pred, labels}
    target_names : list of str, default=None
        Names to show for the labels.
    {sample_weight}
    digits : int, default=2
        Decimal places.
    {alpha}
    output_dict : bool, default=False
        Return a dict by class name, with "avg_pre" and the like and "total_support", not text.
    zero_division : {"warn", 0, 1}, default="warn"
        What 0 / 0 gives in precision, recall and F1. Only "warn" warns.

    Examples
    --------
    >>> from fastimb.metrics import classification_report_imbalanced
    >>> print(classification_report_imbalanced([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]))
                  pre   rec   spe    f1   geo   iba  sup
              0  0.75  0.75  0.50  0.75  0.61  0.38    4
              1  0.50  0.50  0.75  0.50  0.61  0.37    2
    avg / total  0.67  0.67  0.58  0.67  0.61  0.38    6
    """
    whole(0).check("digits", digits)
    number().check("alpha", alpha)
    labels = unique_labels(y_true, y_pred) if labels is None else np.asarray(labels)
    names = [str(name) for name in (labels if target_names is None else target_names)]
    if len(names) != len(labels):
        raise ValueError(f"There are {len(names)} target_names for {len(labels)} labels.")
    if output_dict and len(set(names)) < len(names):
        raise ValueError(f"A dict needs a different name for each class, not {names}.")
    shared = {"labels": labels, "sample_weight": sample_weight}
    precision, recall, f1, support = precision_recall_fscore_support(
        y_true, y_pred, zero_division=zero_division, **shared
    )
    sensitivity, specificity, _ = sensitivity_specificity_support(
        y_true, y_pred, warn_for=["specificity"] * (zero_division == "warn"), **shared
    )
    product = sensitivity * specificity
    columns = {
        "pre": precision,
        "rec": recall,
        "spe": specificity,
        "f1": f1,
        "geo": np.sqrt(product),
        "iba": (1 + alpha * (sensitivity - specificity)) * product,
    }
    weights = support if support.any() else None
    means = {key: np.average(values, weights=weights) for key, values in columns.items()}
    if output_dict:
        report: dict = {
            name: {key: values[code] for key, values in columns.items()} | {"sup": support[code]}
            for code, name in enumerate(names)
        }
        report |= {f"avg_{key}": mean for key, mean in means.items()}
        return report | {"total_support": support.sum()}

    width = max(digits, len(_TOTAL), *map(len, names))

    def line(name: str, *cells: str) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def scored(name: str, size: Any, *scores: float) -> str:
        return line(name, *(f"{score:.{digits}f}" for score in scores), str(round(size, digits)))

    body = "".join(map(scored, names, support, *columns.values()))
    return "\n".join(
        [line("", *columns, "sup"), body, scored(_TOTAL, support.sum(), *means.values())]
    )
