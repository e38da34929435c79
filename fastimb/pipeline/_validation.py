"""Validation sets, which pass through transformers and never through a sampler."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from ._routing import Keywords, slots_of

_PAIRS = ("eval_set", "validation_data")  # each is (X, y), or a list of them
_FEATURES = ("X_val", "eval_X", *_PAIRS)


def is_validation_data(pipeline: Pipeline, key: str) -> bool:
    """A validation set may happen to be as long as X."""
    return is_validation_name(key) or key in (pipeline.transform_input or ())


def check_transform_input(pipeline: Pipeline, keywords: list[Keywords]) -> None:
    """A validation set may be left out of a fit. Without routing, another name is a slip."""
    given = {key for _, key in slots_of(keywords)}
    for key in set(pipeline.transform_input or ()) - given:
        if not (is_validation_name(key) or get_config()["enable_metadata_routing"]):
            raise ValueError(
                f"transform_input names {key!r}, which no step is given. Name the parameter "
                f"without its step, and pass it to fit as step__{key}."
            )


def transform_inputs(pipeline: Pipeline, later: list[Keywords], step: str, transform: Any) -> None:
    """A validation set may have been transformed by hand, so the user has to say which is meant."""
    for holder, key in slots_of(later):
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
