import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from .._containers import Source
from .._engine import draws
from .._engine.classes import Classes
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
        growing = classes.members_of([code for code in targets if targets[code]])
        codes, shares = np.empty((len(growing), data.rows.shape[1]), np.int32), list[np.ndarray]()
        for column, blocks in enumerate(self._columns(data.rows)):
            column_shares = _class_shares(blocks, classes, growing, codes[:, column])
            codes[:, column] += sum(map(len, shares))
            shares.append(column_shares)
        profiles = np.concatenate(shares)

        def codes_of(ids: np.ndarray) -> np.ndarray:
            return codes[np.searchsorted(growing, ids)]

        search = self._search(
            data, self.k_neighbors, points=lambda ids: profile_points(codes_of(ids), profiles)
        )
        self.nn_k_ = search.estimator

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            pool = search.among(members)

            def elect(rows: np.ndarray) -> tuple[np.ndarray, ...]:
                voters = pool.nearest(rows, k + 1).rows
                places = np.searchsorted(growing, voters.astype(growing.dtype, copy=False))
                return tuple(winning_voters(levels[places], voters) for levels in codes.T)

            donors = list(search.in_batches(elect, members))
            generator = check_random_state(self.random_state)
            picks = draws.integers(len(members), count).consume(generator, data.workers)
            return [_Elected(members, donors, picks, code)]

        return self._grow(data, targets, "k_neighbors", search.k, grow)

    def _columns(self, rows: Rows) -> Iterator[Iterable[np.ndarray]]:
        """Each column's codes in blocks, one column at a time."""
        from sklearn.preprocessing import OrdinalEncoder

        columns = range(rows.shape[1])
        if rows.blocking:
            yield from map(rows.codes_in_blocks, columns)
            return
        if self.categorical_encoder is not None:
            self.categorical_encoder_ = clone(self.categorical_encoder)
            encoded = np.asarray(self.categorical_encoder_.fit_transform(cells(rows, columns)))
            if encoded.shape != rows.shape:
                raise ValueError("categorical_encoder must give one column for each column of X.")
            yield from ([np.unique(values, return_inverse=True)[1]] for values in encoded.T)
            return
        level_rows = []
        for column in columns:
            yield [codes := rows.category_codes(column)]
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
        return len(self.picks)

    def recipe(self, at: Positions) -> Recipe:
        picks = self.picks[at]
        donors = {column: rows.take(picks) for column, rows in enumerate(self.donors)}
        return Recipe(self.members.take(picks), donors=donors)


def _class_shares(
    blocks: Iterable[np.ndarray], classes: Classes, ids: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """P(class | level), a level to a row. In the same pass, `out` gets the levels of `ids`."""
    n_classes, start = len(classes.labels), 0
    counts = np.zeros((0, n_classes), np.int64)
    for levels in blocks:
        stop = start + len(levels)
        low, high = ids.searchsorted(np.array([start, stop], ids.dtype))
        out[low:high] = levels[ids[low:high] - start]
        size = max(int(levels.max()) + 1, len(counts)) * n_classes
        pairs = levels.astype(np.int64) * n_classes + classes.codes[start:stop]
        earlier, counts = counts, np.bincount(pairs, minlength=size).reshape(-1, n_classes)
        counts[: len(earlier)] += earlier
        start = stop
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
