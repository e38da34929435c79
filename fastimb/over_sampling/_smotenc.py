from collections.abc import Callable, Iterable
from dataclasses import field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._containers.sparse import SparseRows
from .._engine.draws import Positions
from .._engine.parameters import NONE, Rule, having, one_of
from .._engine.points import Points, ranked_by_count
from .._engine.rows import Rows
from .._engine.targets import Targets
from .._planning.growth import interpolated
from .._planning.needs import id_bytes, list_length
from .._planning.votes import random_winners
from ..plans import (
    Dataset,
    Growth,
    Interpolated,
    Part,
    Plan,
    Recipe,
    Workload,
    with_parameters,
)
from ._categories import category_columns, codes_of, fit_on_levels, merged_by_encoder
from ._smote import SMOTE

_LISTED = Rule(
    "a list of columns", lambda given: isinstance(given, Iterable) and not isinstance(given, str)
)


def _points(
    rows: Rows,
    members: np.ndarray,
    numbers: list[int],
    ranks: np.ndarray,
    penalty: float,
    ids: np.ndarray,
) -> Points:
    return rows.mixed_points(ids, numbers, ranks[members.searchsorted(ids)], penalty)


class _NeighborsVote(Part):
    """Interpolated numbers, with categories by vote. `codes` are the class's, by column."""

    def __init__(
        self, numbers: Interpolated, codes: dict[int, np.ndarray], generator: RandomState
    ) -> None:
        self.numbers = numbers
        self.code = numbers.code
        voters = numbers.bases.searchsorted(numbers.neighbors)
        bases = numbers.base_places()
        # By column, which of the base's neighbours gives each new row's category.
        self.slots = {
            column: random_winners(levels[voters], bases, generator)
            for column, levels in codes.items()
        }

    def __len__(self) -> int:
        return len(self.numbers)

    def parents(self) -> list[np.ndarray] | None:
        return self.numbers.parents()

    def recipe(self, at: Positions) -> Recipe:
        neighbors = self.numbers.neighbors
        pairs = self.numbers.pairs(at)
        starts = pairs - pairs % neighbors.shape[1]
        donors = {column: neighbors.take(starts + slot[at]) for column, slot in self.slots.items()}
        return replace(self.numbers.recipe(at), donors=donors)


@with_parameters
class SMOTENC(SMOTE):
    """SMOTE for numbers and categories together.

    Each unequal category adds s² to the squared distance, where s is the median standard
    deviation of the class's numbers (if that is 0, the least that is not, or else 1). A new row
    takes the commonest category among its base row's neighbours; a tie is drawn at random.

    Parameters
    ----------
    categorical_features : "auto" or list
        Positions, names or a mask. "auto" takes a data frame's columns of a category type.
    categorical_encoder : estimator, default=None
        Levels that this encoder maps alike, such as the rare ones that it pools, count as one.
        New rows still hold real values.
    {sampling_strategy, random_state, k_neighbors}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, recall_}
    categorical_features_ : ndarray
        The positions of the categories.
    continuous_features_ : ndarray
        Those of the numbers.
    median_std_ : dict
        The median deviation, by label.
    categorical_encoder_ : estimator
        Fitted on the levels.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002). SMOTE: synthetic minority over-sampling technique.

    Examples
    --------
    >>> from fastimb import SMOTENC
    >>> X = [[10, "red"], [20, "red"], [30, "red"]] + [[90, "blue"]] * 4
    >>> sampler = SMOTENC([1], k_neighbors=2, random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X, [1, 1, 1, 0, 0, 0, 0])
    >>> X_new[-1], y_new[-1]
    ([24, 'red'], 1)
    """

    categorical_features: Any = field(kw_only=False)
    categorical_encoder: Any = None

    streams = True
    needs = SMOTE.needs
    _rules = {
        "categorical_features": one_of("auto") | _LISTED,
        "categorical_encoder": NONE | having("fit", "transform"),
    }

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "k_neighbors")
        levels = self._levels(data.rows)
        self.nn_k_ = search.estimator
        self.median_std_ = {}
        numbers = self.continuous_features_.tolist()
        seed = self.random_state
        growth = Growth(data, targets, search)
        parts = []
        if search.metric == "cosine" and isinstance(data.rows, SparseRows):
            raise ValueError("SMOTENC takes metric='cosine' for dense rows only. Pass X.toarray().")
        for code, members, k, count in growth:
            # 1. An unequal category counts as much as the median deviation of the numbers.
            spreads = data.rows.deviations(members, numbers, np.float64, shifted=True)
            self.median_std_[data.classes.labels[code]] = median = np.median(spreads)
            penalty = (median or min(spreads[spreads > 0], default=1.0)) ** 2
            codes = {column: levels_of(members) for column, levels_of in levels.items()}
            ranks = np.column_stack([ranked_by_count(each) for each in codes.values()])
            points = partial(_points, data.rows, members, numbers, ranks, penalty)
            # 2. Interpolate the numbers.
            pool = replace(search, points=points).among(members)
            part = interpolated(pool, members, k, count, code, seed)
            # 3. Take each category from a vote of the base row's neighbours.
            parts.append(_NeighborsVote(part, codes, check_random_state(seed)))
        return growth.plan(parts)

    def held_bytes(self, work: Workload) -> float:
        k = list_length(self.k_neighbors)
        width = work.n_categories
        most = work.new.max()
        votes = work.new.sum() * (work.id_bytes + width) + most * 2 * k * id_bytes(most * k / 2)
        voters = work.n_growing * (8 * width + k * 20 + 16)
        return work.growth_bytes(k) + voters + votes + work.deviation_bytes()

    def _levels(self, rows: Rows) -> dict[int, Callable[[np.ndarray], np.ndarray]]:
        """By column, what gives the codes of some rows' categories."""
        columns = self.categorical_features_.tolist()
        if self.categorical_encoder is None:
            return {column: partial(codes_of, rows, column) for column in columns}
        self.categorical_encoder_ = clone(self.categorical_encoder)
        merged = merged_by_encoder(self.categorical_encoder_, rows, columns)
        return {column: codes.take for column, codes in merged.items()}

    def _check_rows(self, data: Dataset) -> None:
        self.n_features_ = width = data.rows.shape[1]
        columns = category_columns(self.categorical_features, data.rows)
        if len(columns) in (0, width):
            which, other = ("every", "SMOTEN") if columns else ("no", "SMOTE")
            raise ValueError(f"categorical_features names {which} column. Use {other} for that.")
        self.categorical_features_ = np.array(columns)
        self.continuous_features_ = np.setdiff1d(np.arange(width), columns)
        data.rows.require_numbers(data.workers, self.continuous_features_.tolist())

    def _describe(self, data: Dataset, plan: Plan) -> None:
        from sklearn.preprocessing import OneHotEncoder

        if self.categorical_encoder is None:
            default = OneHotEncoder(handle_unknown="ignore")
            columns = self.categorical_features_.tolist()
            self.categorical_encoder_ = fit_on_levels(default, data.rows, columns)
