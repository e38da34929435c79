from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._engine.draws import Positions, permutation
from .._engine.parameters import NONE, Rule, having, one_of
from .._engine.plan import Part, Plan, Recipe
from .._engine.points import Points, mixed_points
from .._engine.rows import Dataset, Rows
from .._engine.targets import Targets
from .._engine.votes import winners
from .._sampler import with_parameters
from ._categories import category_columns, cells, first_rows, fit_on_levels, merged_by_encoder
from ._interpolation import Interpolated, interpolate
from ._smote import SMOTE

_LISTED = Rule(
    "a list of columns", lambda given: isinstance(given, Iterable) and not isinstance(given, str)
)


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
    categorical_encoder : estimator, optional
        Levels that this encoder maps alike, such as the rare ones that it pools, count as one.
        New rows still hold real values.
    sampling_strategy, random_state, k_neighbors, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    categorical_features_, continuous_features_ : ndarray
    median_std_ : dict
        By label.
    nn_k_, categorical_encoder_ : estimator
    """

    categorical_features: Any = field(kw_only=False)
    categorical_encoder: Any = None

    _rules = {
        "categorical_features": one_of("auto") | _LISTED,
        "categorical_encoder": NONE | having("fit", "transform"),
    }

    def _check_rows(self, data: Dataset) -> None:
        self.n_features_ = width = data.rows.shape[1]
        columns = category_columns(self.categorical_features, data.rows)
        if len(columns) in (0, width):
            which, other = ("every", "SMOTEN") if columns else ("no", "SMOTE")
            raise ValueError(f"categorical_features names {which} column. Use {other} for that.")
        self.categorical_features_ = np.array(columns)
        self.continuous_features_ = np.setdiff1d(np.arange(width), columns)
        data.rows.require_numbers(data.workers, self.continuous_features_.tolist())

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        rows, columns = data.rows, self.categorical_features_.tolist()
        search, codes = self._search(data, self.k_neighbors), self._codes(rows, columns)
        self.nn_k_ = search.estimator
        self.median_std_: dict[Any, float] = {}

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            deviations = _deviations(rows.numbers(members, self.continuous_features_.tolist()))
            self.median_std_[data.classes.labels[code]] = median = np.median(deviations)
            spread = median or min(deviations[deviations > 0], default=1.0)
            points = partial(self._points, rows, codes, spread**2)
            pool = replace(search, points=points).among(members)
            part = interpolate(pool, members, k, count, code, self.random_state, data.workers)
            generator, bases = check_random_state(self.random_state), part.cells(slice(0, count))
            slots = {
                column: _vote(levels[part.neighbors], bases // k, generator)
                for column, levels in zip(columns, codes, strict=True)
            }
            return [_Voted(part, slots, code)]

        return self._grow(data, targets, "k_neighbors", search.k, grow)

    def _codes(self, rows: Rows, columns: list[int]) -> list[np.ndarray]:
        from sklearn.preprocessing import OneHotEncoder

        codes = [rows.category_codes(column) for column in columns]
        if self.categorical_encoder is None:
            default, level_rows = OneHotEncoder(handle_unknown="ignore"), [*map(first_rows, codes)]
            self.categorical_encoder_ = fit_on_levels(default, rows, columns, level_rows)
            return codes
        table = cells(rows, columns)
        self.categorical_encoder_ = encoder = clone(self.categorical_encoder).fit(table)
        return [merged_by_encoder(encoder, table, *numbered) for numbered in enumerate(codes)]

    def _points(
        self, rows: Rows, codes: list[np.ndarray], penalty: float, ids: np.ndarray
    ) -> Points:
        numbers = rows.numbers(ids, self.continuous_features_.tolist())
        return mixed_points(numbers, np.column_stack([levels[ids] for levels in codes]), penalty)


@dataclass
class _Voted(Part):
    numbers: Interpolated
    slots: dict[int, np.ndarray]  # by column, which of the base's neighbours gives each new row's
    code: int

    def __len__(self) -> int:
        return len(self.numbers)

    def recipe(self, at: Positions) -> Recipe:
        neighbors, cells = self.numbers.neighbors, self.numbers.cells(at)
        starts = cells - cells % neighbors.shape[1]
        donors = {column: neighbors.take(starts + slot[at]) for column, slot in self.slots.items()}
        return replace(self.numbers.recipe(at), donors=donors)


def _vote(levels: np.ndarray, bases: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """Shuffle all (new row, winner) pairs together, and give each row its first."""
    slots, counts = winners(levels)
    ends = np.cumsum(counts[bases])
    starts, order = ends - counts[bases], permutation(generator, int(ends[-1]))
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    chosen = order[np.minimum.reduceat(places, starts)].astype(np.int64) - starts
    return slots[bases, chosen].astype(np.min_scalar_type(levels.shape[1]))


def _deviations(numbers: Any) -> np.ndarray:
    if sparse.issparse(numbers):
        return np.sqrt(mean_variance_axis(numbers.astype(np.float64), axis=0)[1])
    # Taken from the first row, a constant column has no rounding error to pass for a spread.
    return np.subtract(numbers, numbers[0], dtype=np.float64).std(axis=0)
