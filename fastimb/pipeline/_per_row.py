"""Fit parameters with an entry for each row, and the weights that a sampler gives."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.pipeline import Pipeline

from .._containers.indexing import count_rows
from .._sampler import has_plan, weighs
from .._weights import weight_keyword
from ._routing import FITS, Keywords, slots_of
from ._steps import is_skipped, resamples
from ._validation import is_validation_data


def per_row_slots(
    pipeline: Pipeline, later: list[Keywords], X: Any, name: str, sampler: Any
) -> list[tuple[dict[str, Any], str]]:
    """The places of the parameters that have to follow the rows through this sampler."""
    slots = [
        (holder, key)
        for holder, key in slots_of(later)
        if (np.iterable(holder[key]) or issparse(holder[key]))
        and not isinstance(holder[key], str | dict | set)
        and not is_validation_data(pipeline, key)
        and count_rows(holder[key]) == count_rows(X)
    ]
    if slots and not (has_plan(sampler) or getattr(sampler, "_traces_rows", False)):
        raise ValueError(
            f"{slots[0][1]} cannot follow its rows through step {name!r}, since "
            f"{type(sampler).__name__} does not say where its rows come from. Leave it out, "
            "or use one of fastimb's own samplers."
        )
    return slots


def key_of_weights(pipeline: Pipeline) -> str | None:
    """How the model takes the weights that a sampler gives; None if there is no such pair."""
    *earlier, (name, last) = pipeline.steps
    weighing = [type(step).__name__ for _, step in earlier if weighs(step)]
    if not weighing or is_skipped(last) or resamples(last):
        return None
    key = weight_keyword(last, get_config()["enable_metadata_routing"])
    if key is None and (hasattr(last, "predict") or not hasattr(last, "transform")):
        raise TypeError(
            f"Step {name!r} ({type(last).__name__}) takes no sample_weight, so it cannot make "
            f"up for the rows that {weighing[0]} drops. Use a model that does, or else "
            "RandomUnderSampler in a PriorCorrectedClassifier."
        )
    return key


def weigh(own: Keywords, key: str, weights: np.ndarray) -> None:
    for holder in {id(own.setdefault(method, {})): own[method] for method in FITS}.values():
        holder[key] = weights if holder.get(key) is None else weights * holder[key]
