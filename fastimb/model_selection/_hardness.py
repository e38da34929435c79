from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, cross_val_predict

from .._containers.labels import classes_of
from .._engine.parameters import check_parameters, having, whole
from .._engine.targets import class_code


class InstanceHardnessCV(BaseCrossValidator):
    """Folds that share out the hard rows evenly, for two classes.

    A row is as hard as a model that never saw it is wrong about it. Within each class, rows that
    are next to each other in hardness go to different folds. Scores then vary less between folds,
    which suits choosing a model. Their spread understates the uncertainty of the score.

    Parameters
    ----------
    estimator : classifier
        It measures the hardness, and needs `predict_proba`.
    n_splits : int, default=5
        The number of folds, which is also the number that the hardness is measured on.
    pos_label : label, default=None
        The class whose probability orders the rows. None is the larger label.

    References
    ----------
    Smith, Martinez and Giraud-Carrier (2014). An instance level analysis of data complexity.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fastimb.model_selection import InstanceHardnessCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> folds = InstanceHardnessCV(GaussianNB(), n_splits=3).split(X, y)
    >>> [int(y[test].sum()) for train, test in folds]
    [119, 119, 119]
    """

    def __init__(self, estimator: Any, *, n_splits: int = 5, pos_label: Any = None) -> None:
        self.estimator = estimator
        self.n_splits = n_splits
        self.pos_label = pos_label

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training and test rows of each fold. `groups` is refused."""
        check_parameters(self, {"estimator": having("fit", "predict_proba"), "n_splits": whole(2)})
        if groups is not None:
            raise ValueError(
                "InstanceHardnessCV cannot keep groups whole. Use StratifiedGroupKFold, or leave "
                "groups out."
            )
        classes = classes_of(y)
        if (count := len(classes.labels)) != 2:
            raise ValueError(f"InstanceHardnessCV needs two classes, and y has {count}.")
        column = 1 if self.pos_label is None else class_code(self.pos_label, classes, "pos_label")
        held_out = cross_val_predict(
            self.estimator, X, classes.for_estimators(), cv=self.n_splits, method="predict_proba"
        )
        # The rows are dealt like cards: class after class, each in ascending order of score.
        deck = np.lexsort((held_out[:, column], classes.codes))
        for hand in range(self.n_splits):
            test = np.sort(deck[hand :: self.n_splits])
            yield np.delete(classes.everyone(), test), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits
