"""A comparison on a table on disk, with a stock model."""

from collections.abc import Iterator, Sequence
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
from .._engine.parameters import NONE, whole
from .._engine.threads import Workers
from .._jobs.contract import Source
from .._jobs.methods import make_sampler
from ..exceptions import ParameterError
from ..tables._blocks import as_block
from ..tables._roles import HEAD_ROWS, Keywords, assign_roles, with_findings
from ..under_sampling import NegativeSampler
from ._compare import compare
from ._comparison import Comparison
from ._folds import bursty_column, forward_folds
from ._methods import is_large_and_skewed, self_paced
from ._mixed import TableEncoder
from ._reading import with_found_roles

_MODELS = {
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
    # Early stopping would hold out resampled rows, whose parents it trains on.
    "boosting": lambda seed: HistGradientBoostingClassifier(
        early_stopping=False, random_state=seed
    ),
    "forest": lambda seed: RandomForestClassifier(random_state=seed),
}
_RIVALS: dict[str, Any] = {
    "balanced-bagging": ensemble.BalancedBaggingClassifier,
    "balanced-forest": ensemble.BalancedRandomForestClassifier,
    "easy-ensemble": ensemble.EasyEnsembleClassifier,
    "rusboost": ensemble.RUSBoostClassifier,
}
_BLOCK_BYTES = 1 << 26


def compare_input(
    source: Source,
    target: str,
    *,
    methods: Sequence[str],
    adds_large: bool,
    model: str,
    folds: int,
    group: str | None,
    time: str | None,
    positive: str | None,
    keywords: Keywords,
    rivals: Sequence[str],
    scoring: Sequence[str] | None,
    costs: Sequence[float] | None,
    weight: str | None,
    sample: int | None,
    seed: int,
    n_jobs: int | None,
) -> Comparison:
    """The `group` or `time` column makes the folds, and the model sees neither it nor `weight`.

    `adds_large` adds the methods for a large majority, if there is one.
    """
    whole(2).check("The number of folds", folds)
    whole(0).check("The seed", seed)
    (NONE | whole(1)).check("The size of the sample", sample)
    if target in (splitting := [name for name in (group, time) if name is not None]):
        raise ParameterError(f"{target!r} is the target, so it cannot also make the folds.")
    if clash := {target, *keywords.carry} & {*keywords.categorical} or {target} & {*keywords.carry}:
        raise ParameterError(f"Column {min(clash)!r} is given two roles. Choose one.")
    samplers = {name: _sampler(name, seed) for name in methods}
    table = _sampled(source, sample, seed)
    X, y = table.drop_columns([target]), table[target]
    classes = as_labels(y).encode(Workers())
    groups, cv = None, StratifiedKFold(folds, shuffle=True, random_state=seed)
    if group is not None:
        groups, cv = (
            _keys(table, group),
            StratifiedGroupKFold(folds, shuffle=True, random_state=seed),
        )
    elif time is not None:
        if not as_block(table)[time].kind.interpolates:
            raise ValueError(f"Column {time!r} must hold numbers or times, such as 2024-01-31.")
        cv = forward_folds(_keys(table, time), folds)
    elif bursty_column(X, classes, keywords.numbers) is not None:
        cv = folds  # `compare` splits by that column, and says so

    if weight is not None and (weight == target or as_block(table)[weight].kind is not Kind.NUMBER):
        raise ParameterError(f"Column {weight!r} must hold numbers, and not labels, to weigh rows.")
    hidden = {*keywords.carry, *splitting, *source.index_columns, weight} - {target, None}
    keywords = replace(
        keywords,
        carry=[name for name in X.column_names if name in hidden],
        categorical=[name for name in keywords.categorical if name not in hidden],
        numbers=[name for name in keywords.numbers if name not in hidden],
    )
    labels: dict[Any, Any] = {str(label): label for label in classes.labels.tolist()}
    keywords, found = _found_in(source, table, target, keywords)
    if X.num_columns == len(keywords.carry):
        raise ValueError("No column is left to learn from, beside the target and those carried.")
    if adds_large and is_large_and_skewed(classes.counts):
        samplers |= {name: _sampler(name, seed) for name in ("negative", "negative-pilot")}
        rivals = [*rivals, *["self-paced"] * (weight is None)]
    encoder = TableEncoder(Keywords(categorical=keywords.categorical, vectors=keywords.vectors))
    makers = _RIVALS | {"self-paced": partial(self_paced, _MODELS[model](seed))}
    result = compare(
        make_pipeline(encoder, _MODELS[model](seed)),
        X,
        y,
        samplers,
        cv,
        rivals={name: make_pipeline(encoder, makers[name](random_state=seed)) for name in rivals},
        scoring=scoring,
        costs=costs and {"false_positive": costs[0], "false_negative": costs[1]},
        sample_weight=None if weight is None else as_block(table)[weight].floats(),
        groups=groups,
        pos_label=labels.get(positive, positive),
        n_jobs=n_jobs,
        **{key: names for key, names in vars(keywords).items() if key != "scale"},
    )
    result.found = [*found, *result.found]
    return result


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
    head = as_block(table.select(roles.candidates.ids).slice(0, HEAD_ROWS))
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
