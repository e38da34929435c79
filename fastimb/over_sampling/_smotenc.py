from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._containers.sparse import SparseRows
from .._engine.draws import Positions, Seed, permutation
from .._engine.parameters import NONE, Rule, having, one_of
from .._engine.points import Points, ranked_by_count
from .._engine.rows import Rows
from .._engine.threads import spans
from .._engine.votes import winners
from .._planning.growth import interpolated
from .._planning.needs import id_bytes, list_length
from ..plans import (
    Dataset,
    Growth,
    Interpolated,
    Part,
    Plan,
    Recipe,
    Search,
    Workload,
    with_parameters,
)
from ._categories import category_columns, codes_of, fit_on_levels, merged_by_encoder
from ._smote import SMOTE

_STEP = 1 << 17
_LISTED = Rule(
    "a list of columns", lambda given: isinstance(given, Iterable) and not isinstance(given, str)
)


def plan_smotenc(
    data: Dataset,
    targets: dict[int, int],
    search: Search,
    seed: Seed,
    numbers: list[int],
    categories: dict[int, Callable[[np.ndarray], np.ndarray]],
) -> tuple[Plan, dict[Any, float]]:
    """The plan, and each class's median deviation. `categories` give rows' levels, by column."""
    growth, parts, medians = Growth(data, targets, search), [], {}
    if search.metric == "cosine" and isinstance(data.rows, SparseRows):
        raise ValueError("SMOTENC takes metric='cosine' for dense rows only. Pass X.toarray().")
    for code, members, k, count in growth:
        # 1. An unequal category counts as much as the median deviation of the numbers.
        spreads = data.rows.deviations(members, numbers, np.float64, shifted=True)
        medians[data.classes.labels[code]] = median = np.median(spreads)
        penalty = (median or min(spreads[spreads > 0], default=1.0)) ** 2
        codes = [levels_of(members) for levels_of in categories.values()]
        ranks = np.column_stack([ranked_by_count(levels) for levels in codes])
        mixed = replace(
            search, points=partial(_points, data.rows, members, numbers, ranks, penalty)
        )
        # 2. Interpolate the numbers.
        part = interpolated(mixed.among(members), members, k, count, code, seed)
        # 3. Take each category from a vote of the base row's neighbours.
        parts.append(_voted(part, dict(zip(categories, codes, strict=True)), seed))
    return growth.plan(parts), medians


def _points(
    rows: Rows,
    members: np.ndarray,
    numbers: list[int],
    ranks: np.ndarray,
    penalty: float,
    ids: np.ndarray,
) -> Points:
    return rows.mixed_points(ids, numbers, ranks[members.searchsorted(ids)], penalty)


def _voted(part: Interpolated, codes: dict[int, np.ndarray], seed: Seed) -> Part:
    generator, bases = check_random_state(seed), _base_places(part)
    voters = part.bases.searchsorted(part.neighbors)
    slots = {column: _vote(levels[voters], bases, generator) for column, levels in codes.items()}
    return _NeighborsVote(part, slots, part.code)


@dataclass
class _NeighborsVote(Part):
    numbers: Interpolated
    slots: dict[int, np.ndarray]  # by column, which of the base's neighbours gives each new row's
    code: int

    def __len__(self) -> int:
        return len(self.numbers)

    def parents(self) -> list[np.ndarray] | None:
        return self.numbers.parents()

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

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search, columns = self.make_search(data, "k_neighbors"), self.categorical_features_.tolist()
        self.nn_k_, numbers = search.estimator, self.continuous_features_.tolist()
        levels: dict[int, Any] = {
            column: partial(codes_of, data.rows, column) for column in columns
        }
        if self.categorical_encoder is not None:
            self.categorical_encoder_ = encoder = clone(self.categorical_encoder)
            merged = merged_by_encoder(encoder, data.rows, columns)
            levels = {column: codes.take for column, codes in zip(columns, merged, strict=True)}
        plan, self.median_std_ = plan_smotenc(
            data, targets, search, self.random_state, numbers, levels
        )
        return plan

    def held_bytes(self, work: Workload) -> float:
        k, size, width = list_length(self.k_neighbors), work.id_bytes, work.n_categories
        most = work.new.max()
        votes = work.new.sum() * (size + width) + most * 2 * k * id_bytes(most * k / 2)
        voters = work.n_growing * (8 * width + k * 20 + 16)
        return work.growth_bytes(k) + voters + votes + work.deviation_bytes()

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
            default, columns = OneHotEncoder(handle_unknown="ignore"), self.categorical_features_
            self.categorical_encoder_ = fit_on_levels(default, data.rows, columns.tolist())
