"""Classifying rows by a vote of their neighbours, or by a classifier that the user supplies."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.rows import Dataset
from .._engine.votes import modes
from ..neighbors._search import NeighborLists, Pool, Search


def is_classifier(search: Search) -> bool:
    """A supplied classifier has weights and a vote of its own."""
    return hasattr(search.estimator, "predict")


def voters(pool: Pool, rows: np.ndarray, k: int) -> NeighborLists:
    """The k neighbours that judge each row.

    In a table, a tie in distance goes to the row's own class, so that sorting decides nothing.
    """
    search, classes = pool.search, pool.search.data.classes
    if not (search.data.is_scaled and search.is_native):
        return pool.neighbors(rows, k)
    distances, ids = pool.neighbors(rows, min(k + 1, len(pool.ids) - 1))
    own, last = classes.codes[rows], distances[:, -1:]
    is_other = classes.codes[ids] != own[:, None]
    # Only where a tie reaches past the list can more rows of the class be as near.
    is_open = (distances[:, k - 1] == last[:, 0]) & (is_other & (distances == last)).any(axis=1)
    for code in np.unique(own[is_open & (last[:, 0] < np.inf)]):
        at, marks = np.flatnonzero(is_open & (own == code)), classes.marks(False)
        marks[classes.members(code)] = True
        mates = search.among(classes.marked(pool.ids, marks))
        if len(mates.ids) == 1:
            continue
        near = mates.neighbors(rows[at], min(ids.shape[1], len(mates.ids) - 1))
        others = np.where(is_other[at], distances[at], np.nan)
        order = np.argsort(both := np.hstack([near.distances, others]), kind="stable")
        order = order[:, : ids.shape[1]]
        distances[at] = np.take_along_axis(both, order, axis=1)
        ids[at] = np.take_along_axis(np.hstack([near.rows, ids[at]]), order, axis=1)
    order = np.lexsort((classes.codes[ids] != own[:, None], distances))[:, :k]
    return NeighborLists(distances[:, :k], np.take_along_axis(ids, order, axis=1))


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
