"""A fitted pipeline as one that loads without fastimb."""

from copy import deepcopy
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._steps import is_skipped, resamples


def servable(pipeline: Pipeline) -> Pipeline:
    kept = [(n, step) for n, step in pipeline.steps if not (resamples(step) or is_skipped(step))]
    if not kept:
        raise ValueError("This pipeline only resamples, so there is nothing to serve.")
    check_is_fitted(Pipeline(kept))
    return Pipeline([(name, _served(name, step)) for name, step in kept])


def _served(name: str, step: Any) -> Any:
    if isinstance(step, Pipeline) and hasattr(step, "for_serving"):
        return step.for_serving()
    parts: dict[int, Any] = {}  # every object that the step is made of
    copy = deepcopy(step, parts)
    for kind in map(type, [copy, *parts.values()]):
        if any(base.__module__.startswith("fastimb.") for base in kind.__mro__):
            raise TypeError(
                f"Step {name!r} holds a {kind.__name__}, which does not load without fastimb. "
                "Serve this pipeline as it is, or use an estimator of another library there."
            )
    return copy
