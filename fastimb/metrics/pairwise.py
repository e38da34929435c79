"""A distance between rows of categories."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._engine.parameters import Rule, check_parameters, number, one_of

__all__ = ["ValueDifferenceMetric"]

_SIZES = Rule("a list of whole numbers", lambda sizes: np.asarray(sizes).dtype.kind in "iu")


class ValueDifferenceMetric(BaseEstimator):
    """Two categories are near if the classes are distributed alike within them.

    For each column, take the Minkowski distance of order `k` between the two categories' class
    probabilities. Raise each to the power `r`, and add them up.
    X holds category codes from 0, such as `OrdinalEncoder` makes.

    Parameters
    ----------
    n_categories : "auto" or list of int, default="auto"
        By column. "auto" is one more than the largest code seen.
    k : float, default=1
        The order of the distance within a column.
    r : float, default=2
        The power that each column's distance is raised to.

    Attributes
    ----------
    n_categories_ : ndarray
        By column.
    proba_per_class_ : list of ndarray
        By column, a table of categories by classes; 0 for a category that was not seen.

    References
    ----------
    Stanfill and Waltz (1986). Toward memory-based reasoning.

    Examples
    --------
    >>> from fastimb.metrics.pairwise import ValueDifferenceMetric
    >>> metric = ValueDifferenceMetric().fit([[0], [0], [1], [1], [2]], [0, 0, 0, 1, 1])
    >>> metric.pairwise([[0]], [[0], [1], [2]])
    array([[0., 1., 4.]])
    """

    def __init__(self, *, n_categories: Any = "auto", k: float = 1, r: float = 2) -> None:
        self.n_categories = n_categories
        self.k = k
        self.r = r

    def fit(self, X: Any, y: Any) -> "ValueDifferenceMetric":
        """Find the probability of each class, given each category."""
        rules = {"n_categories": one_of("auto") | _SIZES, "k": number(1), "r": number(0)}
        check_parameters(self, rules)
        X, y = validate_data(self, X, y)
        if isinstance(self.n_categories, str):
            self.n_categories_ = X.max(axis=0).astype(np.intp) + 1
        else:
            self.n_categories_ = np.asarray(self.n_categories)
        if self.n_categories_.shape != X.shape[1:]:
            raise ValueError(
                f"n_categories has {self.n_categories_.size} entries, for {X.shape[1]} columns."
            )
        labels, classes = np.unique(y, return_inverse=True)
        self.proba_per_class_ = []
        for codes, size in zip(self._codes(X).T, self.n_categories_, strict=True):
            counts = np.bincount(codes * len(labels) + classes, minlength=int(size) * len(labels))
            self.proba_per_class_.append(normalize(counts.reshape(size, -1), "l1"))
        return self

    def pairwise(self, X: Any, Y: Any = None) -> np.ndarray:
        """The distance from each row of X to each row of Y, which is X by default."""
        check_is_fitted(self)
        X = self._codes(validate_data(self, X, reset=False))
        Y = X if Y is None else self._codes(validate_data(self, Y, reset=False))
        distances = np.zeros((len(X), len(Y)))
        for left, right, chances in zip(X.T, Y.T, self.proba_per_class_, strict=True):
            levels, rows = np.unique(left, return_inverse=True)
            by_level = cdist(chances[levels], chances[right], "minkowski", p=self.k) ** self.r
            distances += by_level[rows]
        return distances

    def _codes(self, X: np.ndarray) -> np.ndarray:
        wrong = (X < 0) | (self.n_categories_ <= X) | (X % 1 != 0)
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {column} holds {X[row, column]}, which is not a category code from 0 to "
                f"{self.n_categories_[column] - 1}. Use OrdinalEncoder, or set n_categories."
            )
        return X.astype(np.intp)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags
