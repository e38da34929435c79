import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from .._containers import Source
from .._docs import documented
from .._engine.draws import Draws, Positions, Seed
from .._engine.parameters import NONE, having
from .._engine.points import profile_points
from .._engine.votes import winning_voters
from .._glossary import OVER_SAMPLING, SAMPLING
from ..plans import (
    Classes,
    Dataset,
    Growth,
    Part,
    Plan,
    Pool,
    Recipe,
    Search,
    Workload,
    with_parameters,
)
from ._categories import cells, fit_on_levels
from ._smote import SMOTE


def smoten(
    data: Dataset,
    targets: dict[int, int],
    search: Search,
    seed: Seed,
    columns: Iterable[Iterable[np.ndarray]],
) -> Plan:
    """`columns` gives each column's levels as codes, in runs of rows."""
    # 1. Describe each level by the shares that the classes have of it.
    growing = data.classes.members_of([code for code in targets if targets[code]])
    codes, shares = np.empty((len(growing), data.rows.shape[1]), np.int32), list[np.ndarray]()
    for column, blocks in enumerate(columns):
        column_shares = _class_shares(blocks, data.classes, growing, codes[:, column])
        codes[:, column] += sum(map(len, shares))
        shares.append(column_shares)
    profiles = np.concatenate(shares)
    search = replace(
        search, points=lambda ids: profile_points(codes[np.searchsorted(growing, ids)], profiles)
    )
    growth, parts = Growth(data, targets, search), []
    for code, members, k, count in growth:
        # 2. Each row and its neighbours elect a level in each column.
        donors = search.by_row(partial(_elect, search.among(members), k, growing, codes), members)
        # 3. A new row is what a random row elected.
        picks = data.integers(check_random_state(seed), len(members), count)
        parts.append(_Elected(members, list(donors), picks, code))
    return growth.plan(parts)


def _elect(
    pool: Pool, k: int, growing: np.ndarray, codes: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    voters = pool.nearest(rows, k + 1).rows
    places = np.searchsorted(growing, voters.astype(growing.dtype, copy=False))
    return tuple(winning_voters(levels[places], voters) for levels in codes.T)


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


@documented(SAMPLING, OVER_SAMPLING)
@with_parameters
class SMOTEN(SMOTE):
    """SMOTE for categories alone.

    Two levels are near if the classes hold them in like shares (the value difference metric). A
    new row takes, in each column, the commonest level among a random row and its neighbours; the
    lowest level wins a tie.

    Parameters
    ----------
    categorical_encoder : estimator, default=None
        An ordinal encoder, which sets the order of the levels and may pool them.
    {sampling_strategy, random_state, k_neighbors}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, recall_}
    categorical_encoder_ : estimator
        Fitted on the levels.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002). SMOTE: synthetic minority over-sampling technique.

    Examples
    --------
    >>> from fastimb import SMOTEN
    >>> X = [["red", "S"], ["red", "M"], ["red", "M"]] + [["blue", "L"]] * 4
    >>> X_new, y_new = SMOTEN(k_neighbors=2).fit_resample(X, [1, 1, 1, 0, 0, 0, 0])
    >>> X_new[-1], y_new[-1]
    (['red', 'M'], 1)
    """

    categorical_encoder: Any = field(default=None, kw_only=False)

    streams = True
    _reads_only = "categories"
    _rules = {"categorical_encoder": NONE | having("fit_transform")}

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, rows = self.make_search(data, "k_neighbors"), data.rows
        self.nn_k_ = search.estimator
        columns: Iterable[Iterable[np.ndarray]] = map(rows.codes_in_blocks, range(rows.shape[1]))
        if self.categorical_encoder is not None:
            self.categorical_encoder_ = encoder = clone(self.categorical_encoder)
            encoded = np.asarray(encoder.fit_transform(cells(rows, range(rows.shape[1]))))
            if encoded.shape != rows.shape:
                raise ValueError("categorical_encoder must give one column for each column of X.")
            columns = ([np.unique(values, return_inverse=True)[1]] for values in encoded.T)
        return smoten(data, targets, search, self.random_state, columns)

    def held_bytes(self, work: Workload) -> float:
        per_row = work.id_bytes + work.n_categories * (4 + 2 * work.id_bytes)
        return work.growth_bytes() + work.n_growing * per_row

    def _open(self, X: Any, y: Any) -> Source:
        if sparse.issparse(X):
            message = "SMOTEN counts zero as a level, so it holds the classes that grow as dense."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return super()._open(X, y)

    def _needs_numbers(self) -> bool:
        return False

    def _describe(self, data: Dataset, plan: Plan) -> None:
        from sklearn.preprocessing import OrdinalEncoder

        if self.categorical_encoder is None:
            default = OrdinalEncoder(dtype=np.int32, encoded_missing_value=-1)
            self.categorical_encoder_ = fit_on_levels(default, data.rows, range(data.rows.shape[1]))
