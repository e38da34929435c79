"""Fit parameters: the step that each goes to, and what the steps before it do to it.

One with an entry for each row follows its rows through the samplers. A validation set passes
through the transformers, and never through a sampler.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from .._containers.indexing import count_rows
from .._engine.tags import tags_of
from .._sampler import weighs
from ._steps import FITS, Params, Routed, is_skipped, resamples

Slot = tuple[Params, str]  # where one parameter is kept: a step's parameters, and its key

_PAIRS = ("eval_set", "validation_data")  # each is (X, y), or a list of them
_FEATURES = ("X_val", "eval_X", *_PAIRS)


def _is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def route(pipeline: Pipeline, method: str, params: Params) -> list[Routed]:
    by_step = {name: Routed({}, {}) for name, _ in pipeline.steps}
    if params and _is_routing():
        routed = process_routing(pipeline, method if method in FITS else "fit", **params)
        for name, own in by_step.items():
            for callee, given in routed.get(name, {}).items():  # one of FITS, and maybe transform
                (own.fit if callee in FITS else own.transform).update(given)
        return list(by_step.values())
    for key, value in params.items():
        name, _, parameter = key.partition("__")
        if key == "groups":
            raise ValueError(
                "Pipeline.fit takes no groups. To keep groups in one fold, give them to the "
                "search or to cross_validate. To keep neighbours in one group, use "
                "TableSampler(within=[...]). If a step takes them, write step__groups."
            )
        if not parameter or name not in by_step:
            names = list(by_step)
            raise ValueError(
                f"Pipeline.fit does not accept the {key} parameter. Start it with the name of "
                f"one of the steps {names}, as in {names[-1]}__{parameter or key}."
            )
        by_step[name].fit[parameter] = value
    return list(by_step.values())


def _slots(steps: list[Routed]) -> list[Slot]:
    return [(holder, key) for step in steps for holder in step for key in holder]


def per_row_slots(
    pipeline: Pipeline, later: list[Routed], X: Any, name: str, sampler: Any
) -> list[Slot]:
    """The places of the parameters that have to follow the rows through this sampler."""
    slots = [
        (holder, key)
        for holder, key in _slots(later)
        if (np.iterable(holder[key]) or issparse(holder[key]))
        and not isinstance(holder[key], str | dict | set)
        and not is_validation_name(key)  # which may happen to be as long as X
        and key not in (pipeline.transform_input or ())
        and count_rows(holder[key]) == count_rows(X)
    ]
    if slots and not tags_of(sampler).sampler_tags.lineage:
        raise ValueError(
            f"{slots[0][1]} cannot follow its rows through step {name!r}, since "
            f"{type(sampler).__name__} does not say where its rows come from. Leave it out, "
            "or use one of fastimb's own samplers."
        )
    return slots


def weight_keyword(model: Any, is_routed: bool = False) -> str | None:
    """The keyword by which the model's `fit` takes weights, or None. Wrappers pass them on."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = weight_keyword(last, is_routed)
        return inner if is_routed or inner is None else f"{name}__{inner}"
    taken = signature(model.fit).parameters if hasattr(model, "fit") else {}
    if "sample_weight" in taken:
        return "sample_weight"
    if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
        return None
    members = getattr(model, "estimators", None) or [("", getattr(model, "estimator", None))]
    keywords = {weight_keyword(member, is_routed) for _, member in members if member != "drop"}
    return keywords.pop() if len(keywords) == 1 else None


def key_of_weights(pipeline: Pipeline) -> str | None:
    """The keyword for passing a sampler's weights to the model, or None if there are none."""
    *earlier, (name, last) = pipeline.steps
    weighing = [type(step).__name__ for _, step in earlier if weighs(step)]
    if not weighing or is_skipped(last) or resamples(last):
        return None
    key = weight_keyword(last, _is_routing())
    if key is None and (hasattr(last, "predict") or not hasattr(last, "transform")):
        raise TypeError(
            f"Step {name!r} ({type(last).__name__}) takes no sample_weight, so it cannot make "
            f"up for the rows that {weighing[0]} drops. Use a model that does, or else "
            "RandomUnderSampler in a PriorCorrectedClassifier."
        )
    return key


def weigh(params: Params, key: str, weights: np.ndarray) -> None:
    params[key] = weights if params.get(key) is None else weights * params[key]


def check_transform_input(pipeline: Pipeline, keywords: list[Routed]) -> None:
    """Refuse a name that no step is given, unless it is an optional validation set."""
    given = {key for _, key in _slots(keywords)}
    for key in set(pipeline.transform_input or ()) - given:
        if not (is_validation_name(key) or _is_routing()):
            raise ValueError(
                f"transform_input names {key!r}, which no step is given. Name the parameter "
                f"without its step, and pass it to fit as step__{key}."
            )


def transform_inputs(pipeline: Pipeline, later: list[Routed], step: str, transform: Any) -> None:
    """Transform the fit parameters in `transform_input`, and refuse an unlisted validation set."""
    for holder, key in _slots(later):
        name = key.rpartition("__")[2]  # the step that takes it may be nested
        if holder[key] is None:
            continue
        if pipeline.transform_input is None and name in _FEATURES:
            raise ValueError(
                f"{name} would skip step {step!r}, which transforms X. Give the Pipeline "
                f"transform_input=[{name!r}] to transform it too, or transform_input=[] if that "
                "is done already."
            )
        if {key, name}.intersection(pipeline.transform_input or ()):
            holder[key] = _transformed(name, holder[key], transform)


def is_validation_name(key: str) -> bool:
    name = key.rpartition("__")[2]
    return name.endswith(("_val", *_PAIRS)) or name.startswith("eval_")


def _transformed(name: str, value: Any, transform: Callable[[Any], Any]) -> Any:
    if name in _PAIRS:
        if isinstance(value, tuple) and not isinstance(value[0], tuple):
            return (transform(value[0]), *value[1:])
        return [(transform(rows), *rest) for rows, *rest in value]
    return tuple(map(transform, value)) if type(value) is tuple else transform(value)
