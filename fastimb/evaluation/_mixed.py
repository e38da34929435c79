"""Pipeline steps for tables with categories, times and nulls."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .._containers.frames import has_index
from .._containers.frames.column import Kind
from ..tables._blocks import as_block
from ..tables._encoder import Encoder
from ..tables._roles import NO_TARGET, Keywords, assign_roles
from ..tables._statistics import Statistics

_MOST_INDICATORS = 20  # of one category column


class ColumnDropper(TransformerMixin, BaseEstimator):
    """The table without some columns, and otherwise as it is."""

    def __init__(self, names: list[Any]) -> None:
        self.names = names

    def fit(self, X: Any, y: Any = None) -> "ColumnDropper":
        self.kept_ = [name for name in as_block(X) if name not in self.names]
        return self

    def transform(self, X: Any) -> Any:
        return X[self.kept_] if has_index(X) else X.select(self.kept_)


class TableEncoder(TransformerMixin, BaseEstimator):
    """The search's `Encoder` as a step, for any classifier. Carried columns are left out.

    Numbers and times are standardised. A null becomes the mean, and sets an indicator if training
    had any in that column. Each common level of a category, null included, has an indicator.
    """

    def __init__(self, keywords: Keywords) -> None:
        self.keywords = keywords

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        block = as_block(X)
        roles = assign_roles(block, NO_TARGET, None, self.keywords)
        if not roles.searched:
            raise ValueError(
                "Every column is carried or has no order, so none is left to learn from."
            )
        statistics = Statistics.of(block, roles)
        present = {name: statistics.moments[name].count for name in roles.numbers}
        self.encoder_ = Encoder(statistics, "standard")
        self.numbers_ = [name for name, count in present.items() if count]
        self.nullable_ = [name for name, count in present.items() if count < statistics.count]
        return self

    def transform(self, X: Any) -> np.ndarray:
        block, encoder = as_block(X), self.encoder_
        parts = [encoder.numbers(block, self.numbers_)]
        if len(infinite := np.flatnonzero(np.isinf(parts[0]).any(axis=0))):
            name = self.numbers_[infinite[0]]
            raise ValueError(f"Column {name!r} holds infinity. Make it null, or carry the column.")
        parts.append(encoder.numbers(block, encoder.roles.vectors))
        parts += [np.isnan(block[name].floats())[:, None] for name in self.nullable_]
        for ranks, count in zip(encoder.ranks(block).T, encoder.level_counts.values(), strict=True):
            parts.append(ranks[:, None] == np.arange(min(count, _MOST_INDICATORS)))
        return np.concatenate(parts, axis=1, dtype=np.float32)


class NativeEncoder(TableEncoder):
    """For a model that reads nulls and pandas categories: a frame of just floats and those.

    Of a category, only the `most_levels` commonest are kept, and the rest become null.
    """

    def __init__(self, keywords: Keywords, most_levels: int | None) -> None:
        super().__init__(keywords)
        self.most_levels = most_levels

    def transform(self, X: Any) -> Any:
        import pandas as pd

        block, encoder, made = as_block(X), self.encoder_, dict[str, Any]()
        for name in encoder.roles.searched:
            if name in encoder.centres:
                coordinates = enumerate(encoder.numbers(block, [name]).T)
                made |= {f"{name}_{j}": values for j, values in coordinates}
            elif name in encoder.level_counts and block[name].kind is not Kind.FLAG:
                levels = encoder.commonest(name)[: self.most_levels]
                levels = pd.Index(np.sort(levels))
                codes = levels.get_indexer(encoder.codes(block, name))
                made[str(name)] = pd.Categorical.from_codes(codes, levels)
            else:
                made[str(name)] = block[name].floats()
        return pd.DataFrame(made)
