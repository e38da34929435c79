"""Hart's rule: store each row that the store misclassifies, until there is none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._kernels.ranking import VACANT
from ..neighbors._direct import distances
from .search import Search
from .votes import modes

_LEAF = 192  # rows visited against one table of distances
_LOOKAHEAD = 64  # rows that a supplied estimator classifies at once


def condensed(search: Search, seeds: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """By class, its seeds and then the rows that join them. Other classes are stored whole."""
    classes = search.data.classes
    waiting = list(seeds)
    store = {code: classes.members(code) for code in classes.present()} | seeds
    visit = _by_search if search.is_native else _by_estimator
    while waiting:
        code = waiting.pop(0)
        rivals = np.concatenate([rows for other, rows in store.items() if other != code])
        members = classes.members(code)
        rows = members[~np.isin(members, store[code])]
        if len(rows) and len(added := visit(search, rivals, store[code], rows)):
            store[code] = np.concatenate([store[code], added])
            # New rows can mislead only the other classes, so two classes need one pass.
            waiting += [other for other in seeds if other != code and other not in waiting]
    return {code: store[code] for code in seeds}


def _by_search(search: Search, rivals: np.ndarray, own: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The `rows` that join their class's stored ones, `own`, in one pass."""
    # A row is classified rightly once `needed` stored rows of its class are nearer than the
    # (k - needed + 1)-th rival. Rivals win ties in distance, and the smallest label a tied vote.
    codes = search.data.classes.codes
    k = search.k
    needed = (k + 1) // 2 if codes[own[0]] < codes[rivals].min() else k // 2 + 1
    rank = k - needed + 1
    limits = np.full(len(rows), np.inf)
    if rank <= len(rivals):
        limits = search.among(rivals).nearest(rows, rank).distances[:, -1]
    visit = _Visit(search, rows, limits, needed, np.full(len(rows), needed))
    return rows[visit.stored(visit.still_wrong(np.arange(len(rows)), own))]


@dataclass
class _Visit:
    """Halves are visited in turn, so each row meets each earlier addition once, in a search."""

    search: Search
    rows: np.ndarray
    limits: np.ndarray  # by row, the distance within which stored rows of its class count
    needed: int
    lacking: np.ndarray  # by row, how many more of those it needs

    def still_wrong(self, positions: np.ndarray, added: np.ndarray) -> np.ndarray:
        """Count these new rows of the store, and return the positions that they do not settle."""
        asking = positions[self.limits[positions] > 0]
        within = np.nextafter(self.limits[asking], 0)
        pool = self.search.among(added)
        found = pool.find(self.rows[asking], self.needed, within, any_k=True)
        self.lacking[asking] -= (found.rows != VACANT).sum(axis=1)
        return positions[self.lacking[positions] > 0]

    def stored(self, positions: np.ndarray) -> np.ndarray:
        """Those of these misclassified rows that are still so when their turn comes."""
        if len(positions) > _LEAF:
            early, late = np.array_split(positions, 2)
            early = self.stored(early)
            return np.concatenate([early, self.stored(self.still_wrong(late, self.rows[early]))])
        if not len(positions):
            return positions
        points = self.search.placed_points(self.rows[positions])
        helps = distances(points, points) < self.limits[positions]
        lacking = self.lacking[positions]
        for turn, helped in enumerate(np.triu(helps, 1)):
            if lacking[turn] > 0:
                lacking -= helped
        return positions[lacking > 0]


def _by_estimator(
    search: Search, rivals: np.ndarray, own: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    store = np.concatenate([rivals, own])
    start = 0
    while start < len(rows):
        wrong = misclassified(search, store, rows[start : start + _LOOKAHEAD])
        if wrong.any():
            start += int(wrong.argmax()) + 1
            store = np.append(store, rows[start - 1])
        else:
            start += _LOOKAHEAD
    return store[len(rivals) + len(own) :]


def is_classifier(search: Search) -> bool:
    """A supplied classifier has weights and a vote of its own."""
    return hasattr(search.estimator, "predict")


def misclassified(search: Search, store: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which rows the k nearest of the store take for another class. The smallest wins a tie."""
    if not len(rows):
        return np.zeros(0, bool)
    data = search.data
    k = min(search.k, len(store))
    if is_classifier(search):
        predicted = fitted_classifier(search, store).predict(data.rows.numbers(rows))
        return predicted != data.classes.for_estimators(rows)
    codes = data.classes.codes
    return modes(codes[search.among(store).nearest(rows, k).rows]) != codes[rows]


def fitted_classifier(search: Search, store: np.ndarray) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    data = search.data
    if is_classifier(search):
        classifier = clone(search.estimator)
    else:
        classifier = KNeighborsClassifier(algorithm="brute")
    classifier.set_params(n_neighbors=min(search.k, len(store)))
    return classifier.fit(data.rows.numbers(store), data.classes.for_estimators(store))
