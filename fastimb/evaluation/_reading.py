"""Which columns a model may see, what it needs to read them, and where a sampler goes."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._containers.frames import as_frame, has_index
from .._containers.frames.column import Kind
from .._engine.notices import setting
from ..exceptions import ParameterError
from ..tables._blocks import Block, as_block
from ..tables._encoder import Encoder
from ..tables._roles import CARRY, CATEGORY, ID, NO_TARGET, Keywords, Roles, assign_roles
from ..tables._statistics import Statistics

# Not "step", which many tables have of their own.
_LINEAGE = ("synthetic", "base_row", "neighbor_row")
_MOST_INDICATORS = 20  # of one category column


def with_found_roles(roles: Roles, given: Keywords) -> tuple[Keywords, list[str]]:
    """Keywords that give every fold the roles of the whole table, and what was found, in words."""
    ids = [name for name in roles.candidates(ID) if roles.by_name[name] == CARRY]
    codes = [name for name in roles.candidates(ID) if roles.by_name[name] == CATEGORY]
    vectors = [name for name in roles.vectors if name not in given.vectors]
    found = [f"No model sees {name!r}, which is a row id." for name in ids]
    found += [f"{name!r} is an id that repeats, so it is a category." for name in codes]
    found += [f"{name!r} is read as vectors." for name in vectors]
    carry, categorical = given.carry + ids, given.categorical + codes
    return replace(given, carry=carry, categorical=categorical, vectors=roles.vectors), found


def refuse_added_columns(block: Block, given: Keywords) -> None:
    """Those that resampling adds give the label away. Carrying lineage would only hide the leak."""
    own = given.numbers + given.categorical
    added = [n for n in block if n not in own and block[n].kind in (Kind.FLAG, Kind.NUMBER)]
    for name in added:
        if name in _LINEAGE:
            raise ValueError(
                f"Column {name!r} is lineage, so this table has been resampled, and its test rows "
                "would have copies among the training rows. Compare on the table as it was before. "
                f"If the column is a feature of your own, pass {setting(categorical=[name])}."
            )
        if name == "sample_weight" and name not in given.carry:
            raise ValueError(
                f"Column {name!r} holds weights, which give the label away if a sampler made them. "
                f"Pass {setting(carry=[name])}, and give its values as the weights of the rows."
            )


def parts_of(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params().values()]


def is_resampled_as_table(estimator: Any, X: Any, keywords: Keywords) -> bool:
    """Every table is, but for one of plain numbers beside texts that get vectorised."""
    if as_frame(X) is None:
        return False
    block = as_block(X)
    # A transformer that is given one name, and not a list, reads that column as documents.
    alone = [given for _, given in _selections(estimator) if isinstance(given, str)]
    texts = [name for name in alone if name in block and block[name].kind is Kind.TEXT]
    return bool(not texts or keywords.together or keywords.within) or any(
        column.kind is not Kind.NUMBER
        or column.cells.missing() is not None
        or name in keywords.categorical
        for name, column in block.items()
        if name not in texts + keywords.carry
    )


def counts_columns(estimator: Any) -> bool:
    """Whether it picks columns by position, so that dropping one would move the others."""
    picks = [given for _, given in _selections(estimator)]
    picks += [getattr(part, "categorical_features", None) for part in parts_of(estimator)]
    return any(isinstance(pick, slice) or np.asarray(pick).dtype.kind in "biu" for pick in picks)


def reader_for(estimator: Any, X: Any, keywords: Keywords) -> Any:
    """The step that must come before the estimator, or None."""
    if as_frame(X) is None:
        return None
    parts, carried = parts_of(estimator), keywords.carry
    if any(isinstance(part, Pipeline) for part in parts):
        unwanted = _left_to_drop(estimator, carried)
        return ColumnDropper(unwanted) if unwanted else None
    block = {name: column for name, column in as_block(X).items() if name not in carried}
    native = [part for part in parts if _reads_categories(part)]
    kinds = {Kind.NUMBER, Kind.FLAG}
    if native and (has_index(X) or hasattr(native[0], "categorical_features")):
        kinds.add(Kind.CATEGORY)
    has_nulls = any(
        c.kind is not Kind.CATEGORY and c.kind in kinds and c.cells.missing() is not None
        for c in block.values()
    )
    is_readable = block.keys().isdisjoint(keywords.categorical) and all(
        column.kind in kinds for column in block.values()
    )
    is_readable &= not has_nulls or get_tags(estimator).input_tags.allow_nan
    if is_readable and (not carried or (native and block)):
        return ColumnDropper(carried) if carried else None
    features = Keywords(carried, keywords.categorical, vectors=keywords.vectors)
    if native and find_spec("pandas"):
        return NativeEncoder(features, getattr(native[0], "max_bins", None))
    return TableEncoder(features)


def _reads_categories(model: Any) -> bool:
    """scikit-learn's boosting, XGBoost and LightGBM, each by its own parameter."""
    return (
        getattr(model, "categorical_features", None) is not None
        or getattr(model, "enable_categorical", False) is True
        or any(kind.__name__ == "LGBMModel" for kind in type(model).__mro__)
    )


def _selections(estimator: Any) -> list[tuple[Any, Any]]:
    """Each transformer of a `ColumnTransformer`, and the columns that it is given."""
    splitters = [part for part in parts_of(estimator) if isinstance(part, ColumnTransformer)]
    return [(step, given) for each in splitters for _, step, given in each.transformers]


def _left_to_drop(estimator: Any, carried: list[Any]) -> list[Any]:
    """The carried columns that a pipeline does not drop by name itself."""
    for step, given in _selections(estimator):
        names = [given] if isinstance(given, str) else given if isinstance(given, list) else []
        if clash := [name for name in carried if isinstance(name, str) and name in names]:
            if step != "drop":
                raise ParameterError(
                    f"Column {clash[0]!r} is carried or is a row id, so no model may see it, yet "
                    "the estimator reads it. Take it out of the estimator, or else out of carry, "
                    "and name it in numbers or categorical."
                )
            carried = [name for name in carried if name not in clash]
    return carried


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
        roles = assign_roles(block, NO_TARGET, None, replace(self.keywords, scale=None))
        if not roles.searched:
            raise ValueError(
                "Every column is carried or has no order, so none is left to learn from."
            )
        statistics = Statistics(block, 0, roles)
        self.encoder_ = Encoder(statistics, "standard")
        self.numbers_ = [name for name in roles.numbers if statistics.moments[name][0].count]
        return self

    def transform(self, X: Any) -> np.ndarray:
        block, encoder = as_block(X), self.encoder_
        parts = [encoder.numbers(block, self.numbers_)]
        if len(infinite := np.flatnonzero(np.isinf(parts[0]).any(axis=0))):
            name = self.numbers_[infinite[0]]
            raise ValueError(f"Column {name!r} holds infinity. Make it null, or carry the column.")
        parts.append(encoder.numbers(block, encoder.roles.vectors))
        parts += [np.isnan(block[name].floats())[:, None] for name in encoder.nullable]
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
            if name in encoder.roles.vectors:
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
