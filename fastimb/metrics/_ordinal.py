from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._docs import documented
from ._rates import SCORING


@documented(SCORING)
def macro_averaged_mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> float:
    """For ordered numeric labels: the mean absolute error within each true class, averaged.

    A label that is only predicted, or whose rows all have zero weight, is not a class here.

    Parameters
    ----------
    {y_true, y_pred, sample_weight}

    References
    ----------
    Baccianella, Esuli and Sebastiani (2009). Evaluation measures for ordinal regression.

    Examples
    --------
    >>> from fastimb.metrics import macro_averaged_mean_absolute_error
    >>> macro_averaged_mean_absolute_error([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.375
    """
    check_consistent_length(y_true, y_pred, sample_weight)
    for labels in (y_true, y_pred):
        check_classification_targets(labels)
    truth = column_or_1d(y_true, dtype=float)
    guess = column_or_1d(y_pred, dtype=float)
    weights = np.ones(len(truth)) if sample_weight is None else column_or_1d(sample_weight)
    codes = np.unique(truth, return_inverse=True)[1]
    errors = np.bincount(codes, weights * abs(truth - guess))
    sizes = np.bincount(codes, weights)
    if not sizes.any():
        raise ValueError("There are no rows with a weight to score.")
    return float(np.mean(errors[sizes != 0] / sizes[sizes != 0]))
