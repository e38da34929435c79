"""Classifying rows by a vote of their neighbours, or by a classifier that the user supplies."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.rows import Dataset
from .._engine.votes import modes
from ..neighbors._search import Search


def is_classifier(search: Search) -> bool:
    """A supplied classifier has weights and a vote of its own."""
    return hasattr(search.estimator, "predict")


def misclassified(
    data: Dataset, search: Search, k: int, store: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Which rows the k nearest of the store take for another class. The smallest wins a tie."""
    if not len(rows):
        return np.zeros(0, bool)
    if is_classifier(search):
        predicted = fitted_classifier(data, search, k, store).predict(data.rows.numbers(rows))
        return predicted != data.classes.for_estimators(rows)
    codes = data.classes.codes
    return modes(codes[search.among(store).nearest(rows, k).rows]) != codes[rows]


def fitted_classifier(data: Dataset, search: Search, k: int, store: np.ndarray) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    supplied = is_classifier(search)
    classifier = clone(search.estimator) if supplied else KNeighborsClassifier(algorithm="brute")
    classifier.set_params(n_neighbors=k)
    return classifier.fit(data.rows.numbers(store), data.classes.for_estimators(store))
