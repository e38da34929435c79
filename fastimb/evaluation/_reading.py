"""Which columns a model may see, what it needs to read them, and where a sampler goes.

The steps made here are served where fastimb is not installed. So they are scikit-learn's own, and
hold no function of ours, not even a lambda.
"""

from dataclasses import replace
from datetime import date, time, timedelta
from functools import partial
from importlib.util import find_spec
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from .._containers.frames import as_frame, has_index
from .._containers.frames.column import PLAIN_KINDS, Column, Kind, Names
from .._engine.notices import setting
from ..exceptions import ParameterError
from ..pipeline._steps import chained
from ..tables._blocks import Block, as_block
from ..tables._roles import CARRY, CATEGORY, ID, NO_TARGET, Keywords, Roles, assign_roles

# Not "step", which many tables have of their own.
_LINEAGE = ("synthetic", "base_row", "neighbor_row")
_MOST_INDICATORS = 20  # of one category column, beside that of null
_TO_FLOATS = partial(np.asarray, dtype=float)
_AS_COLUMN = methodcaller("reshape", -1, 1)


def with_found_roles(roles: Roles, given: Keywords) -> tuple[Keywords, list[str]]:
    """Keywords that give every fold the roles of the whole table, and what was found, in words."""
    ids = [name for name in roles.candidates(ID) if roles.by_name[name] == CARRY]
    codes = [name for name in roles.candidates(ID) if roles.by_name[name] == CATEGORY]
    found = [f"No model sees {name!r}, which is a row id." for name in ids]
    found += [f"{name!r} is an id that repeats, so it is a category." for name in codes]
    found += [
        f"{name!r} is read as vectors." for name in roles.vectors if name not in given.vectors
    ]
    keywords = replace(
        given, carry=given.carry + ids, categorical=given.categorical + codes, vectors=roles.vectors
    )
    return keywords, found


def refuse_added_columns(block: Block, given: Keywords) -> None:
    """Refuse columns that resampling adds. They give the label away, even if carried."""
    own = given.numbers + given.categorical
    for name, column in block.items():
        if name in own or column.kind not in PLAIN_KINDS:
            continue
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
    """True for any table, unless it has only plain numbers beside vectorised texts."""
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
    parts = parts_of(estimator)
    unwanted = keywords.carry
    native = next(filter(_reads_categories, parts), None)
    if any(isinstance(part, Pipeline) for part in parts):
        unwanted = _left_to_drop(estimator, unwanted)
    elif not _is_readable(estimator, native, X, keywords):
        return encoder_for(X, keywords, native if find_spec("pandas") else None)
    kept = [name for name in as_block(X) if name not in unwanted]
    return chained(_picking(X, kept)) if unwanted else None


def _is_readable(estimator: Any, native: Any, X: Any, keywords: Keywords) -> bool:
    """Whether it needs no encoder. `native` is its part that reads categories, if any."""
    block = {name: column for name, column in as_block(X).items() if name not in keywords.carry}
    if not block or (keywords.carry and native is None):
        return False
    reads_categories = native is not None and (
        has_index(X) or hasattr(native, "categorical_features")
    )
    reads_nulls = get_tags(estimator).input_tags.allow_nan
    return block.keys().isdisjoint(keywords.categorical) and all(
        reads_nulls or column.cells.missing() is None
        if column.kind in PLAIN_KINDS
        else reads_categories and column.kind is Kind.CATEGORY
        for column in block.values()
    )


def _reads_categories(model: Any) -> bool:
    """Whether it is scikit-learn's boosting, XGBoost or LightGBM, set to read categories."""
    return (
        getattr(model, "categorical_features", None) is not None
        or getattr(model, "enable_categorical", False) is True
        or any(kind.__name__ == "LGBMModel" for kind in type(model).__mro__)
    )


def _selections(estimator: Any) -> list[tuple[Any, Any]]:
    """Each transformer of a `ColumnTransformer`, and the columns that it is given."""
    splitters = [part for part in parts_of(estimator) if isinstance(part, ColumnTransformer)]
    return [(step, given) for each in splitters for _, step, given in each.transformers]


def _left_to_drop(estimator: Any, carried: Names) -> Names:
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


def encoder_for(X: Any, keywords: Keywords, native: Any = None) -> Pipeline:
    """A step from a table like X to what a model reads. Carried columns are left out.

    Numbers and times are standardised. A null becomes the mean, and sets an indicator if training
    had any in that column. A category has an indicator for null and for each level common in X.

    A `native` model reads nulls and pandas categories, so it gets a frame of floats and those.
    """
    block = as_block(X)
    roles = assign_roles(block, NO_TARGET, None, replace(keywords, within=[], scale=None))
    if not roles.searched:
        raise ValueError("No column is left to learn from: each is carried or has no order.")
    is_native = native is not None
    fill = SimpleImputer(add_indicator=True, keep_empty_features=True)
    scaling = [] if is_native else [fill, StandardScaler()]

    # Plain numbers are read together, since a step for each would slow a wide table.
    plain = [name for name in roles.numbers if block[name].kind is not Kind.TIME]
    to_floats = methodcaller("to_numpy", float, na_value=np.nan) if has_index(X) else _TO_FLOATS
    parts = [chained(_picking(X, plain), to_floats, *scaling)] if plain else []
    made = {name: [str(name)] for name in plain + roles.searched}  # in the order of the parts
    types = {}
    for name in roles.searched:
        column = block[name]
        if name in plain:
            if not is_native and np.isinf(column.floats()).any():
                raise ValueError(f"Column {name!r} holds infinity. Make it null, or carry it.")
            continue
        if name in roles.numbers:
            steps = [*_to_seconds(X, column), _AS_COLUMN, *clone(scaling)]
        elif name in roles.vectors:
            width = column.cells.values.shape[1]
            made[name] = [f"{name}_{j}" for j in range(width)]
            steps = _mapping(X, partial(np.full, width, dtype=float))  # a null fills it with NaN
            if not is_native:  # a whole vector gets one column's say
                steps += [SimpleImputer(), StandardScaler(), partial(np.multiply, width**-0.5)]
        else:
            most = getattr(native, "max_bins", None) if is_native else _MOST_INDICATORS
            values, codes = column.levels
            commonest = np.argsort(-np.bincount(codes)[: len(values)], kind="stable")[:most]
            levels = [values[code] for code in np.sort(commonest)] + [None] * (not is_native)
            code_of = {level: code for code, level in enumerate(levels)}
            steps = [*_mapping(X, code_of.get), _AS_COLUMN]  # any other level becomes NaN
            if not is_native:
                steps.append(partial(np.equal, np.arange(len(levels))))
            elif column.kind is not Kind.FLAG:
                types[str(name)] = range(len(levels))
        parts.append(chained(itemgetter(name), *steps))
    if not is_native:
        return chained(make_union(*parts), methodcaller("astype", np.float32))

    import pandas as pd

    return chained(
        make_union(*parts),
        partial(pd.DataFrame, columns=list(chain(*made.values()))),
        methodcaller("astype", {name: pd.CategoricalDtype(codes) for name, codes in types.items()}),
        itemgetter([each for name in roles.searched for each in made[name]]),  # in X's order
    )


def _picking(X: Any, names: Names) -> Any:
    return itemgetter(names) if has_index(X) else methodcaller("select", names)


def _listing(X: Any) -> Any:
    """A function from a column of X's library to Python's values, with None for null."""
    if has_index(X):
        return methodcaller("to_numpy", object, na_value=None)
    return methodcaller("to_pylist" if hasattr(X, "to_pylist") else "to_list")


def _mapping(X: Any, function: Any) -> list[Any]:
    """Steps from a column to the floats that `function` gives for each of its values."""
    return [_listing(X), partial(map, function), list, _TO_FLOATS]


def _to_seconds(X: Any, column: Column) -> list[Any]:
    """Steps from a column of times to seconds, which do not depend on its unit or zone."""
    example = next(iter(column.levels.values), None)
    dtype = "timedelta64[us]" if isinstance(example, timedelta) else "datetime64[us]"
    steps = [_listing(X)] if has_index(X) and type(example) is date else []  # whose nulls vary
    if isinstance(example, time):  # NumPy has no time of day, so it is given a date
        dated = partial(map, "1970-01-01T{}".format)
        nulled = partial(map, methodcaller("replace", "1970-01-01TNone", "NaT"))
        steps = [_listing(X), dated, nulled, list]
    since_zero = methodcaller("view", "timedelta64[us]")
    in_seconds = methodcaller("__truediv__", np.timedelta64(1, "s"))
    return [*steps, partial(np.asarray, dtype=dtype), since_zero, in_seconds]
