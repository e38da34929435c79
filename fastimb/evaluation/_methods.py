"""The methods that `compare` puts side by side, each as an estimator."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._containers.frames.column import Names
from .._engine.draws import Seed
from .._engine.parameters import Rule, having
from ..augment import AugmentingOverSampler
from ..base import is_sampler
from ..ensemble import SelfPacedEnsembleClassifier
from ..exceptions import ParameterError
from ..over_sampling import ADASYN, SMOTE, RandomOverSampler
from ..pipeline import make_pipeline
from ..pipeline._parameters import weight_keyword
from ..pipeline._steps import holds_sampler
from ..tables import TableSampler
from ..tables._fitting import SAMPLER
from ..tables._roles import Keywords
from ..under_sampling import NegativeSampler, RandomUnderSampler
from ._baselines import BASELINES, steps_of
from ._reading import counts_columns, is_resampled_as_table, parts_of, reader_for

_LARGE_CLASS = 10_000
_SKEW = 10
_MEMBERS = 10  # of a self-paced ensemble, each as costly as the estimator

_SCORED = having("get_params", "predict_proba") | having("get_params", "decision_function")
_CLASSIFIER = _SCORED._replace(
    wanted="a classifier with predict_proba or decision_function, such as LogisticRegression()"
)
_SAMPLER = SAMPLER._replace(wanted="a sampler, such as SMOTE() (a whole classifier goes in rivals)")


def is_large_and_skewed(counts: np.ndarray) -> bool:
    """Whether the methods that drop most of the majority are worth trying by default."""
    most = counts.max()
    return bool(most >= _LARGE_CLASS and most >= _SKEW * (counts.sum() - most))


def default_samplers(estimator: Any, counts: np.ndarray, random_state: Seed) -> list[Any]:
    drops = is_large_and_skewed(counts) and weight_keyword(estimator) is not None
    return [
        RandomUnderSampler(random_state=random_state),
        RandomOverSampler(random_state=random_state),
        SMOTE(random_state=random_state, on_small_class="shrink"),
        ADASYN(random_state=random_state, on_small_class="shrink"),
        *[NegativeSampler(random_state=random_state)] * drops,
    ]


def self_paced(estimator: Any, random_state: Seed) -> SelfPacedEnsembleClassifier:
    return SelfPacedEnsembleClassifier(estimator, _MEMBERS, random_state=random_state)


def build_methods(
    estimator: Any, samplers: Any, rivals: Any, X: Any, keywords: Keywords, ids: Names
) -> dict[str, Any]:
    """Make an estimator for each method. `ids` are the row ids that were found in X."""
    _CLASSIFIER.check("estimator", estimator)
    if any(isinstance(part, Pipeline) and holds_sampler(part) for part in parts_of(estimator)):
        raise ParameterError(
            "The estimator already resamples, so there would be no baseline to compare with. Take "
            "its sampler out, and list it in samplers; or list all of it in rivals."
        )
    methods = dict.fromkeys(BASELINES, plain := _prepared(estimator, X, keywords))
    samplers = _named(samplers, _SAMPLER, "samplers")
    rivals = _named(rivals, _CLASSIFIER, "rivals")
    if ids and any(map(counts_columns, [estimator, *dict(rivals).values()])):
        raise ParameterError(
            f"No model may see the row id {ids[0]!r}, and without it a model would pick other "
            "columns by position. Pick them by name, or drop the id and count them again."
        )
    as_table = is_resampled_as_table(estimator, X, keywords)
    for name, given in samplers + rivals:
        if name in methods:
            raise ParameterError(f"Two methods are named {name!r}. Give them as a dict of names.")
        if name in dict(samplers):
            methods[name] = _resampling(plain, steps_of(given), as_table, keywords)
        else:
            methods[name] = _prepared(given, X, keywords)
    return methods


def _prepared(estimator: Any, X: Any, keywords: Keywords) -> Any:
    """Add the step that the estimator needs to read X, after any that resample the table."""
    if (reader := reader_for(estimator, X, keywords)) is None:
        return estimator
    steps = steps_of(estimator)
    first = len(list(takewhile(lambda step: isinstance(step, TableSampler), steps)))
    return make_pipeline(*steps[:first], reader, *steps[first:])


def _resampling(model: Any, steps: list[Any], as_table: bool, keywords: Keywords) -> Any:
    """Insert samplers: before the transformers if they read raw rows, and otherwise after."""
    if as_table:  # encoded categories must not be interpolated
        steps = [
            TableSampler(step, **vars(keywords))
            if is_sampler(step) and not isinstance(step, TableSampler)
            else step
            for step in steps
        ]
    raw = [n for n, s in enumerate(steps, 1) if isinstance(s, TableSampler | AugmentingOverSampler)]
    early = len(steps) if as_table else max(raw, default=0)
    *front, last = steps_of(model)
    return make_pipeline(*steps[:early], *front, *steps[early:], last)


def _named(given: Any, rule: Rule, parameter: str) -> list[tuple[str, Any]]:
    """Name each estimator by its class, and by its parameters too if two share a class."""
    if isinstance(given, Mapping):
        pairs = [(str(name), each) for name, each in given.items()]
    else:
        listed = given if isinstance(given, list | tuple) else [given]
        short = [" + ".join(type(step).__name__ for step in steps_of(each)) for each in listed]
        pairs = [
            (name if short.count(name) == 1 else " ".join(repr(each).split()), each)
            for name, each in zip(short, listed, strict=True)
        ]
    for _, each in pairs:
        rule.check(f"Each of {parameter}", each)
    return pairs
