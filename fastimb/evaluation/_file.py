"""A comparison on a table on disk, with a stock model."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from .. import ensemble
from .._containers.frames.column import Kind
from .._containers.indexing import rows_at
from .._containers.labels import classes_of
from .._engine.parameters import NONE, whole
from .._jobs.contract import Held, Source
from .._jobs.first_pass import map_blocks
from .._jobs.methods import make_sampler
from ..exceptions import ParameterError
from ..tables._blocks import as_block
from ..tables._findings import with_findings
from ..tables._roles import Keywords, assign_roles
from ..under_sampling import NegativeSampler
from ._compare import compare
from ._comparison import Comparison
from ._folds import ranks_of
from ._methods import is_large_and_skewed, self_paced
from ._reading import encoder_for, with_found_roles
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
    target = options.target
    weight = options.sample_weight
    seed = options.seed
    whole(2).check("The number of folds", options.folds)
    whole(0).check("The seed", seed)
    (NONE | whole(1)).check("The size of the sample", options.sample)
    if target in (options.group, options.time):
        raise ParameterError(f"{target!r} is the target, so it cannot also make the folds.")
    if clash := {target, *keywords.carry} & {*keywords.categorical} or {target} & {*keywords.carry}:
        raise ParameterError(f"Column {min(clash)!r} is given two roles. Choose one.")
    samplers = {name: _sampler(name, seed) for name in options.method or options.usual_methods}
    table = _sampled(source, options.sample, seed)
    X = table.drop_columns([target])
    y = table[target]
    classes = classes_of(y)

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

    model = _MODELS[options.model](random_state=seed)
    rivals = options.rivals
    if not options.method and is_large_and_skewed(classes.counts):
        samplers |= {name: _sampler(name, seed) for name in ("negative", "negative-pilot")}
        rivals = [*rivals, "self-paced"] if weight is None else rivals
    encoder = encoder_for(X, keywords)
    makers = _RIVALS | {"self-paced": partial(self_paced, model)}
    labels = {str(label): label for label in classes.labels.tolist()}
    result = compare(
        make_pipeline(encoder, model),
        X,
        y,
        samplers,
        options.folds,
        rivals={name: make_pipeline(encoder, makers[name](random_state=seed)) for name in rivals},
        scoring=options.scoring,
        costs=options.costs and dict(zip(ERRORS, options.costs, strict=True)),
        sample_weight=None if weight is None else as_block(X)[weight].floats(),
        groups=None if options.group is None else ranks_of(X, options.group),
        time=options.time,
        pos_label=labels.get(options.positive, options.positive),
        random_state=seed,
        n_jobs=options.jobs,
        verbose=not options.quiet,
        **{key: names for key, names in vars(keywords).items() if key != "scale"},
    )
    result.found = found + result.found
    return result


def _found_in(
    source: Source, table: pa.Table, target: str, keywords: Keywords
) -> tuple[Keywords, list[str]]:
    """Find roles in the whole input, since a sample hides that a column counts the rows."""
    split = Held(table) if len(table) == source.n_rows else source
    roles = assign_roles(table, target, None, keywords)
    roles = with_findings(
        roles, None, source.n_rows, as_block(table), partial(map_blocks, split, 0)
    )
    return with_found_roles(roles, keywords)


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
    parts = []
    start = 0
    for block in blocks:
        low, high = np.searchsorted(rows, [start, start + len(block)])
        parts.append(rows_at(block, rows[low:high] - start))
        start += len(block)
    return pa.concat_tables(parts)
