import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit, cross_val_predict
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._engine.parameters import check_parameters, having, whole


class InstanceHardnessCV(BaseCrossValidator):
    """Folds that share out the hard rows evenly, for two classes.

    Rows are sorted by label, then by their out-of-fold probability of the positive class, and
    dealt to the folds in turn. Scores then vary less between folds, which suits choosing a model.
    Their spread understates the uncertainty of the score.

    Parameters
    ----------
    estimator : classifier with `predict_proba`
    n_splits : int
    pos_label : optional
        By default, the larger label.
    """

    def __init__(self, estimator: Any, *, n_splits: int = 5, pos_label: Any = None) -> None:
        self.estimator = estimator
        self.n_splits = n_splits
        self.pos_label = pos_label

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training and test rows of each fold. `groups` is ignored, with a warning."""
        check_parameters(self, {"estimator": having("fit", "predict_proba"), "n_splits": whole(2)})
        if groups is not None:
            warnings.warn("InstanceHardnessCV ignores groups.", UserWarning, stacklevel=2)
        y = column_or_1d(y)
        check_classification_targets(y)
        found, codes = np.unique(y, return_inverse=True)
        labels = found.tolist()
        if len(labels) != 2:
            raise ValueError(f"InstanceHardnessCV needs two classes, and y has {len(labels)}.")
        if self.pos_label is not None and self.pos_label not in labels:
            raise ValueError(f"pos_label is {self.pos_label!r}, but y holds only {labels}.")
        positive = 1 if self.pos_label is None else labels.index(self.pos_label)
        chances = cross_val_predict(self.estimator, X, y, cv=self.n_splits, method="predict_proba")
        folds = np.empty(len(y), int)
        folds[np.lexsort((chances[:, positive], codes))] = np.arange(len(y)) % self.n_splits
        yield from PredefinedSplit(folds).split()

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits
