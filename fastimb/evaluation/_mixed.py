"""Pipeline steps for tables with categories, times and nulls."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from .._containers.frames.column import Cells, Column
from ..tables import resample
from ..tables._blocks import as_block, open_table
from ..tables._roles import Roles, assign_roles

_MOST_INDICATORS = 20  # of one category column


def feature_roles(X: Any, carry: Any, categorical: Any) -> Roles:
    """The roles that `resample` will give the columns of X."""
    block, target = as_block(X), object()
    return assign_roles(
        block | {target: next(iter(block.values()))}, target, None, carry, categorical
    )


class TableSampler(BaseEstimator):
    """`fastimb.resample` as a step."""

    def __init__(self, sampler: Any, carry: Any, categorical: Any) -> None:
        self.sampler = sampler
        self.carry = carry
        self.categorical = categorical

    def fit_resample(self, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        frame, target = open_table(X), "target"
        while target in frame.names:
            target += "_"
        table = frame.beside(frame.table_of({target: Cells(y)}))
        made = resample(table, target, self.sampler, carry=self.carry, categorical=self.categorical)
        return frame.build(open_table(made.data).columns[:-1]), made.take(y)


class TableEncoder(TransformerMixin, BaseEstimator):
    """A table as floats, for any classifier. Carried columns are left out.

    Numbers and times are standardised. A null becomes the mean, and sets an indicator if training
    had any in that column. Each common level of a category, null included, has an indicator.
    """

    def __init__(self, carry: Any, categorical: Any) -> None:
        self.carry = carry
        self.categorical = categorical

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        block, roles = as_block(X), feature_roles(X, self.carry, self.categorical)
        if not roles.searched:
            raise ValueError(
                "Every column is carried or has no order, so none is left to learn from."
            )
        self.scalers_, self.nullable_ = {}, []
        for name in roles.numbers:
            values = _finite_floats(block[name], name)
            present = values[~np.isnan(values)]
            if len(present):
                self.scalers_[name] = StandardScaler().fit(present[:, None])
            if len(present) < len(values):
                self.nullable_.append(name)
        self.levels_ = {name: _common_levels(block[name]) for name in roles.categories}
        return self

    def transform(self, X: Any) -> np.ndarray:
        block = as_block(X)
        parts = [
            np.nan_to_num(scaler.transform(_finite_floats(block[name], name)[:, None]))
            for name, scaler in self.scalers_.items()
        ]
        parts += [np.isnan(block[name].floats())[:, None] for name in self.nullable_]
        for name, places in self.levels_.items():
            values, codes = block[name].levels
            place_of = np.array([places.get(value, -1) for value in [*values, None]])
            parts.append(place_of[codes, None] == np.arange(len(places)))
        return np.concatenate(parts, axis=1, dtype=np.float32)


def _finite_floats(column: Column, name: Any) -> np.ndarray:
    values = column.floats()
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} holds infinity. Make it null, or carry the column.")
    return values


def _common_levels(column: Column) -> dict[Any, int]:
    values, codes = column.levels
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]
    return {[*values, None][code]: place for place, code in enumerate(common[counts[common] > 0])}
