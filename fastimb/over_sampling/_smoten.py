import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from .._containers import Source
from .._engine import draws
from .._engine.draws import Draws, Positions
from .._engine.parameters import NONE, having
from .._engine.plan import Part, Plan, Recipe
from .._engine.points import profile_points
from .._engine.rows import Dataset, Rows
from .._engine.targets import Targets
from .._engine.votes import winning_voters
from .._sampler import with_parameters
from ._categories import cells, first_rows, fit_on_levels
from ._smote import SMOTE


@with_parameters
class SMOTEN(SMOTE):
    """SMOTE for categories alone.

    Two levels are near if the classes hold them in like shares (the value difference metric). A
    new row takes, in each column, the commonest level among a random row and its neighbours; the
    lowest level wins a tie.

    Parameters
    ----------
    categorical_encoder : estimator, optional
        An ordinal encoder, which sets the order of the levels and may pool them.
    sampling_strategy, random_state, k_neighbors, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    nn_k_, categorical_encoder_ : estimator
    """

    categorical_encoder: Any = field(default=None, kw_only=False)

    _rules = {"categorical_encoder": NONE | having("fit_transform")}

    def _open(self, X: Any, y: Any) -> Source:
        if sparse.issparse(X):
            message = "SMOTEN counts zero as a level, so it holds the classes that grow as dense."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return super()._open(X, y)

    def _check_rows(self, data: Dataset) -> None:
        """Any value is a level."""

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        classes = data.classes
        growing = np.flatnonzero(np.isin(classes.codes, [c for c in targets if targets[c]]))
        codes, shares = np.empty((len(growing), data.rows.shape[1]), np.int32), list[np.ndarray]()
        for column, levels in enumerate(self._columns(data.rows)):
            codes[:, column] = levels[growing] + sum(map(len, shares))
            shares.append(_class_shares(levels, classes.codes, len(classes.labels)))
        profiles = np.concatenate(shares)

        def codes_of(ids: np.ndarray) -> np.ndarray:
            return codes[np.searchsorted(growing, ids)]

        search = self._search(
            data, self.k_neighbors, points=lambda ids: profile_points(codes_of(ids), profiles)
        )
        self.nn_k_ = search.estimator

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            voters = search.among(members).nearest(members, k + 1).rows
            places = np.searchsorted(growing, voters)
            donors = [winning_voters(levels[places], voters) for levels in codes.T]
            generator = check_random_state(self.random_state)
            picks = draws.integers(len(members), count).consume(generator, data.workers)
            return [_Elected(members, donors, picks, code)]

        return self._grow(data, targets, "k_neighbors", search.k, grow)

    def _columns(self, rows: Rows) -> Iterator[np.ndarray]:
        """Each column's codes, one column at a time."""
        from sklearn.preprocessing import OrdinalEncoder

        columns = range(rows.shape[1])
        if self.categorical_encoder is not None:
            self.categorical_encoder_ = clone(self.categorical_encoder)
            encoded = np.asarray(self.categorical_encoder_.fit_transform(cells(rows, columns)))
            if encoded.shape != rows.shape:
                raise ValueError("categorical_encoder must give one column for each column of X.")
            yield from (np.unique(values, return_inverse=True)[1] for values in encoded.T)
            return
        level_rows = []
        for column in columns:
            yield (codes := rows.category_codes(column))
            level_rows.append(first_rows(codes))
        default = OrdinalEncoder(dtype=np.int32, encoded_missing_value=-1)
        self.categorical_encoder_ = fit_on_levels(default, rows, columns, level_rows)


@dataclass
class _Elected(Part):
    members: np.ndarray
    donors: list[np.ndarray]  # by column, the row whose level each member's neighbours elect
    picks: Draws
    code: int

    def __len__(self) -> int:
        return self.picks.count

    def recipe(self, at: Positions) -> Recipe:
        picks = self.picks[at]
        donors = {column: rows.take(picks) for column, rows in enumerate(self.donors)}
        return Recipe(self.members.take(picks), donors=donors)


def _class_shares(levels: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """P(class | level), a level to a row."""
    size = (int(levels.max()) + 1) * n_classes
    pairs = levels.astype(np.int64) * n_classes + codes
    counts = np.bincount(pairs, minlength=size).reshape(-1, n_classes)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
