import warnings
from collections.abc import Iterable
from dataclasses import field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from .._containers.arrays import ArrayRows
from .._containers.recipes import Given
from .._engine.notices import setting
from .._engine.parameters import NONE, having
from .._engine.plan import Chosen
from .._engine.points import profile_points, profile_terms
from .._engine.rows import Rows
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from .._planning.votes import elected
from ..plans import (
    Classes,
    Dataset,
    Growth,
    Plan,
    Recipe,
    Workload,
    with_parameters,
)
from ._categories import as_objects, codes_of, fit_on_levels
from ._smote import SMOTE

_SHARES_PER_LEVEL = 25  # that take, with one copy, the memory that a budget allows for a level


def _profiles(data: Dataset, levels: Rows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' levels, numbered through all columns; and for each of those its class shares."""
    codes = np.empty((len(rows), data.rows.shape[1]), np.int32)
    held: list[np.ndarray] = []
    for column in range(codes.shape[1]):
        own = codes_of(levels, column, rows)
        is_held = np.bincount(own) > 0
        codes[:, column] = (is_held.cumsum(dtype=np.int32) - 1 + sum(map(len, held)))[own]
        held.append(np.flatnonzero(is_held))
    _require_room(data, list(map(len, held)))
    shares = [
        _class_shares(levels.codes_in_blocks(column), data.classes, each)
        for column, each in enumerate(held)
    ]
    return codes, np.concatenate(shares)


def _require_room(data: Dataset, n_levels: list[int]) -> None:
    """Shares are a table of levels by classes, which no job can size before it reads the rows."""
    rows = data.rows
    n_classes = len(data.classes.labels)
    widest = int(np.argmax(n_levels))
    name = widest if rows.names is None else rows.names[widest]
    try:
        rows.require_room(sum(n_levels) * n_classes // _SHARES_PER_LEVEL, name)
    except MemoryError:
        raise MemoryError(
            f"SMOTEN holds the shares of {n_classes:,} classes for each of {sum(n_levels):,} "
            f"categories, which is too many for this budget. Column {name!r} has the most. If it "
            f"is an id or free text, pass {setting(carry=[name])}. Otherwise allow more memory."
        ) from None


def _class_shares(blocks: Iterable[np.ndarray], classes: Classes, held: np.ndarray) -> np.ndarray:
    """P(class | level), with a row for each of the `held` levels."""
    # The last row counts all other levels.
    counts = np.zeros((len(held) + 1, len(classes.labels)))
    row_of = np.full(held[-1] + 2, len(held))
    row_of[held] = np.arange(len(held))
    start = 0
    for levels in blocks:
        first_cells = row_of.take(levels, mode="clip") * counts.shape[1]
        np.add.at(counts.ravel(), first_cells + classes.codes[start : start + len(levels)], 1.0)
        start += len(levels)
    return counts[:-1] / counts[:-1].sum(axis=1, keepdims=True)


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
    needs = SMOTE.needs
    _rules = {"categorical_encoder": NONE | having("fit_transform")}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "k_neighbors")
        levels = self._encoded(data.rows)
        self.nn_k_ = search.estimator
        growth = Growth(data, targets, search)
        if not growth.ks:
            return growth.plan([])
        # 1. Describe each level that a growing row holds by the shares that the classes have of it.
        growing = data.classes.members_of([code for code in targets if targets[code]])
        codes, profiles = _profiles(data, levels, growing)
        terms = profile_terms(profiles)
        search = replace(
            search,
            points=lambda ids: profile_points(codes[growing.searchsorted(ids)], profiles, terms),
        )
        parts = []
        for code, members, k, count in growth:
            # 2. Each row and its neighbours elect a level in each column.
            donors = dict(enumerate(elected(search.among(members), k, growing, codes)))
            # 3. A new row is what a random row elected.
            picks = data.integers(check_random_state(self.random_state), len(members), count)
            parts.append(Chosen(Given(Recipe(members, donors=donors), code), picks))
        return growth.plan(parts)

    def held_bytes(self, work: Workload) -> float:
        per_row = work.id_bytes + work.n_categories * (4 + 2 * work.id_bytes)
        return work.growth_bytes() + work.n_growing * (per_row + 12)  # a column as it is read

    def _encoded(self, rows: Rows) -> Rows:
        if self.categorical_encoder is None:
            return rows
        self.categorical_encoder_ = encoder = clone(self.categorical_encoder)
        encoded = np.asarray(encoder.fit_transform(as_objects(rows, range(rows.shape[1]))))
        if encoded.shape != rows.shape:
            raise ValueError("categorical_encoder must give one column for each column of X.")
        return ArrayRows(encoded)

    def _check_rows(self, data: Dataset) -> None:
        """Any value is a level."""

    def _open(self, X: Any, y: Any) -> Dataset:
        if sparse.issparse(X):
            message = "SMOTEN counts zero as a level, so it holds the classes that grow as dense."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return super()._open(X, y)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.sampler_tags.columns = "categories"
        return tags

    def _describe(self, data: Dataset, plan: Plan) -> None:
        from sklearn.preprocessing import OrdinalEncoder

        if self.categorical_encoder is None:
            default = OrdinalEncoder(dtype=np.int32, encoded_missing_value=-1)
            self.categorical_encoder_ = fit_on_levels(default, data.rows, range(data.rows.shape[1]))
