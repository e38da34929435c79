from collections.abc import Iterable
from dataclasses import dataclass, field, replace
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
from .._engine.spread import Blocks, deviations, rereadable
from .._engine.targets import Targets
from .._engine.threads import spans
from .._engine.votes import winners
from .._sampler import with_parameters
from ._categories import (
    category_columns,
    cells,
    codes_of,
    first_rows,
    fit_on_levels,
    merged_by_encoder,
)
from ._interpolation import Interpolated, interpolate
from ._smote import SMOTE

_STEP = 1 << 17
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
        search, numbers = self._search(data, self.k_neighbors), self.continuous_features_.tolist()
        held = None if rows.blocking else self._codes(rows, columns)
        self.nn_k_ = search.estimator
        self.median_std_: dict[Any, float] = {}

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            spreads = _deviations(rereadable(rows, members, numbers))
            self.median_std_[data.classes.labels[code]] = median = np.median(spreads)
            spread = median or min(spreads[spreads > 0], default=1.0)
            codes = [
                codes_of(rows, column, members) if held is None else held[place][members]
                for place, column in enumerate(columns)
            ]
            ranks = [np.argsort(np.argsort(-np.bincount(c), kind="stable")) for c in codes]

            def points(ids: np.ndarray) -> Points:
                at = np.searchsorted(members, ids)
                ranked = [rank[levels[at]] for rank, levels in zip(ranks, codes, strict=True)]
                stacked = np.stack(ranked, axis=1, dtype=np.int32)
                return rows.derive(_points, ids, numbers, stacked, spread**2)

            pool = replace(search, points=points).among(members)
            part = interpolate(pool, members, k, count, code, self.random_state, data.workers)
            generator, bases = check_random_state(self.random_state), _base_places(part)
            voters = search.in_batches(members.searchsorted, part.neighbors)
            slots = {
                column: _vote(levels[voters], bases, generator)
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
    rows: Rows, ids: np.ndarray, numbers: list[int], ranks: np.ndarray, penalty: float
) -> Points:
    return mixed_points(rows.numbers(ids, numbers), ranks, penalty, ranked=True)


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


def _base_places(part: Interpolated) -> np.ndarray:
    """For each new row, its base's place in the class."""
    places = np.empty(len(part), part.bases.dtype)
    for span in spans(len(part), _STEP):
        places[span] = part.cells(span) // part.neighbors.shape[1]
    return places


def _vote(levels: np.ndarray, bases: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """Shuffle all (new row, winner) pairs together, and give each row its first."""
    slots, counts = winners(levels)
    cuts = list(spans(len(bases), _STEP))
    order = permutation(generator, sum(int(counts[bases[span]].sum()) for span in cuts))
    places = np.empty_like(order)
    for span in spans(len(order), _STEP):
        places[order[span]] = np.arange(span.start, span.stop, dtype=order.dtype)
    elected, offset = np.empty(len(bases), np.min_scalar_type(levels.shape[1])), 0
    for span in cuts:
        sizes = counts[bases[span]]
        starts, total = np.cumsum(sizes) - sizes, int(sizes.sum())
        firsts = np.minimum.reduceat(places[offset : offset + total], starts)
        elected[span] = slots[bases[span], order[firsts].astype(np.int64) - offset - starts]
        offset += total
    return elected


def _deviations(blocks: Blocks) -> np.ndarray:
    if sparse.issparse(first := next(blocks())):
        return np.sqrt(mean_variance_axis(first.astype(np.float64), axis=0)[1])
    # Taken from the first row, a constant column has no rounding error to pass for a spread.
    return deviations(lambda: (np.subtract(some, first[0], dtype=np.float64) for some in blocks()))
