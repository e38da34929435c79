"""A comparison on a table on disk, with a stock model."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from .. import ensemble
from .._containers.frames.column import Kind
from .._containers.indexing import rows_at
from .._containers.labels import as_labels
from .._engine.classes import Classes
from .._engine.parameters import NONE, whole
from .._engine.threads import Workers
from .._jobs.contract import Source
from .._jobs.methods import make_sampler
from ..exceptions import ParameterError
from ..tables._blocks import as_block
from ..tables._findings import HEAD_ROWS, with_findings
from ..tables._roles import ID, Keywords, assign_roles
from ..under_sampling import NegativeSampler
from ._compare import compare
from ._comparison import Comparison
from ._folds import bursty_column, forward_folds
from ._methods import is_large_and_skewed, self_paced
from ._reading import TableEncoder, with_found_roles
from ._scores import ERRORS

_MODELS = {
    "logistic": partial(LogisticRegression, max_iter=1000),
    # Early stopping would hold out resampled rows, whose parents it trains on.
    "boosting": partial(HistGradientBoostingClassifier, early_stopping=False),
    "forest": RandomForestClassifier,
}
_RIVALS: dict[str, Any] = {
    "balanced-bagging": ensemble.BalancedBaggingClassifier,
    "balanced-forest": ensemble.BalancedRandomForestClassifier,
    "easy-ensemble": ensemble.EasyEnsembleClassifier,
    "rusboost": ensemble.RUSBoostClassifier,
}
_BLOCK_BYTES = 1 << 26


def compare_input(source: Source, keywords: Keywords, options: Namespace) -> Comparison:
    """`options` are the command's. No model sees the column of groups, of times or of weights."""
    target, weight, seed = options.target, options.sample_weight, options.seed
    whole(2).check("The number of folds", options.folds)
    whole(0).check("The seed", seed)
    (NONE | whole(1)).check("The size of the sample", options.sample)
    if target in (options.group, options.time):
        raise ParameterError(f"{target!r} is the target, so it cannot also make the folds.")
    if clash := {target, *keywords.carry} & {*keywords.categorical} or {target} & {*keywords.carry}:
        raise ParameterError(f"Column {min(clash)!r} is given two roles. Choose one.")
    samplers = {name: _sampler(name, seed) for name in options.method or options.usual_methods}
    table = _sampled(source, options.sample, seed)
    X, y = table.drop_columns([target]), table[target]
    classes = as_labels(y).encode(Workers())
    cv = _folds(X, classes, options)

    if weight is not None and (weight == target or as_block(X)[weight].kind is not Kind.NUMBER):
        raise ParameterError(f"Column {weight!r} must hold numbers, and not labels, to weigh rows.")
    hidden = {*keywords.carry, *source.index_columns, options.group, options.time, weight}
    keywords = replace(
        keywords,
        carry=[name for name in X.column_names if name in hidden],
        categorical=[name for name in keywords.categorical if name not in hidden],
        numbers=[name for name in keywords.numbers if name not in hidden],
    )
    keywords, found = _found_in(source, table, target, keywords)
    if X.num_columns == len(keywords.carry):
        raise ValueError("No column is left to learn from, beside the target and those carried.")

    model, rivals = _MODELS[options.model](random_state=seed), options.rivals
    if not options.method and is_large_and_skewed(classes.counts):
        samplers |= {name: _sampler(name, seed) for name in ("negative", "negative-pilot")}
        rivals = [*rivals, "self-paced"] if weight is None else rivals
    encoder = TableEncoder(Keywords(categorical=keywords.categorical, vectors=keywords.vectors))
    makers = _RIVALS | {"self-paced": partial(self_paced, model)}
    labels = {str(label): label for label in classes.labels.tolist()}
    result = compare(
        make_pipeline(encoder, model),
        X,
        y,
        samplers,
        cv,
        rivals={name: make_pipeline(encoder, makers[name](random_state=seed)) for name in rivals},
        scoring=options.scoring,
        costs=options.costs and dict(zip(ERRORS, options.costs, strict=True)),
        sample_weight=None if weight is None else as_block(X)[weight].floats(),
        groups=None if options.group is None else _keys(X, options.group),
        pos_label=labels.get(options.positive, options.positive),
        n_jobs=options.jobs,
        **{key: names for key, names in vars(keywords).items() if key != "scale"},
    )
    result.found = found + result.found
    return result


def _folds(X: pa.Table, classes: Classes, options: Namespace) -> Any:
    if (time := options.time) is not None:
        if not as_block(X)[time].kind.interpolates:
            raise ValueError(f"Column {time!r} must hold numbers or times, such as 2024-01-31.")
        return forward_folds(_keys(X, time), options.folds)
    if options.group is None and bursty_column(X, classes, options.numbers) is not None:
        return options.folds  # `compare` splits by that column, and says so
    kind = StratifiedKFold if options.group is None else StratifiedGroupKFold
    return kind(options.folds, shuffle=True, random_state=options.seed)


def _found_in(
    source: Source, table: pa.Table, target: str, keywords: Keywords
) -> tuple[Keywords, list[str]]:
    """In the whole input, since a sample of a column that counts the rows no longer does."""

    def each_block(names: list[Any], function: Any, *more: Any) -> Iterator[Any]:
        start = 0
        for block in [table] if len(table) == source.n_rows else source.blocks(_BLOCK_BYTES):
            yield function(block, start, *more)
            start += len(block)

    roles = assign_roles(table, target, None, keywords)
    head = as_block(table.select(roles.candidates(ID)).slice(0, HEAD_ROWS))
    return with_found_roles(with_findings(roles, None, source.n_rows, head, each_block), keywords)


def _sampler(name: str, seed: int) -> Any:
    if name == "negative-pilot":
        pilot = HistGradientBoostingClassifier(learning_rate=0.2, max_iter=30, early_stopping=False)
        return NegativeSampler(pilot=pilot, random_state=seed)
    sampler = make_sampler(name)
    return sampler.set_params(random_state=seed) if hasattr(sampler, "random_state") else sampler


def _sampled(source: Source, size: int | None, seed: int) -> pa.Table:
    """All rows, or this many at random, in their order. Only those are ever held."""
    blocks = source.blocks(_BLOCK_BYTES)
    if size is None or size >= source.n_rows:
        return pa.concat_tables(blocks)
    rows = np.sort(np.random.default_rng(seed).choice(source.n_rows, size, replace=False))
    parts, start = [], 0
    for block in blocks:
        low, high = np.searchsorted(rows, [start, start + len(block)])
        parts.append(rows_at(block, rows[low:high] - start))
        start += len(block)
    return pa.concat_tables(parts)


def _keys(table: pa.Table, name: str) -> np.ndarray:
    """Each row's place among the column's distinct values, ascending."""
    column = as_block(table)[name]
    if column.kind is Kind.OTHER:
        raise ValueError(f"Column {name!r} holds {column.kind.value}, so it cannot make folds.")
    values, codes = column.levels
    if (missing := codes == len(values)).any():
        raise ValueError(f"Column {name!r} makes the folds, but is null in {missing.sum():,} rows.")
    return codes
