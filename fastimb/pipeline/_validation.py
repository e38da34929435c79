"""Validation sets, which pass through transformers and never through a sampler."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from .._engine.notices import warn
from ._routing import Keywords, slots_of


def is_validation_data(pipeline: Pipeline, key: str) -> bool:
    """A validation set may happen to be as long as X."""
    return _is_validation_name(key) or key in (pipeline.transform_input or ())


def check_transform_input(pipeline: Pipeline, keywords: list[Keywords]) -> None:
    """A validation set may be left out of a fit. Without routing, another name is a slip."""
    given = {key for _, key in slots_of(keywords)}
    for key in set(pipeline.transform_input or ()) - given:
        if not (_is_validation_name(key) or get_config()["enable_metadata_routing"]):
            raise ValueError(
                f"transform_input names {key!r}, which no step is given. Name the parameter "
                f"without its step, and pass it to fit as step__{key}."
            )


def warn_of_raw_validation(pipeline: Pipeline, keywords: list[Keywords]) -> None:
    """It may have been transformed by hand, so it is not transformed unasked."""
    is_changed = any(hasattr(step, "transform") for _, step in pipeline.steps[:-1])
    if is_changed and pipeline.transform_input is None:
        for key in {"eval_set", "eval_X"} & {key for _, key in slots_of(keywords[-1:])}:
            warn(
                f"{key} reaches step {pipeline.steps[-1][0]!r} as it is, though X is transformed. "
                f"Give the Pipeline transform_input=[{key!r}] to transform it too, or "
                "transform_input=[] if that is done already."
            )


def transform_inputs(pipeline: Pipeline, later: list[Keywords], transformer: Any) -> None:
    for holder, key in slots_of(later):
        if key in (pipeline.transform_input or ()):
            holder[key] = _transformed(key, holder[key], transformer.transform)


def _is_validation_name(key: str) -> bool:
    name = key.rpartition("__")[2]
    return name.endswith(("_val", "_eval_set")) or name.startswith("eval_")


def _transformed(key: str, value: Any, transform: Callable[[Any], Any]) -> Any:
    if value is None:
        return None
    if key == "eval_set":  # (X, y), or a list of them
        if isinstance(value, tuple) and not isinstance(value[0], tuple):
            return (transform(value[0]), *value[1:])
        return [(transform(rows), *rest) for rows, *rest in value]
    return tuple(map(transform, value)) if type(value) is tuple else transform(value)
