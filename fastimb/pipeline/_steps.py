"""The kinds of step, and how each is fitted, pickled and served."""

from copy import deepcopy
from typing import Any, NamedTuple, NoReturn

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from .._containers.indexing import rows_at
from .._engine.targets import OVER
from .._sampler import has_plan
from ..base import is_sampler

Params = dict[str, Any]

FITS = ("fit", "fit_transform", "fit_predict")

# The fitted attributes of a sampler that hold no value of X.
_PICKLED = {
    "n_features_in_",
    "feature_names_in_",
    "roles_",
    "sampling_strategy_",
    "sample_indices_",
    "sample_weight_",
    "recall_",
}


class Routed(NamedTuple):
    """The fit parameters that go to one step."""

    fit: Params  # for whichever of `FITS` is called
    transform: Params


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def resamples(step: Any) -> bool:
    return is_sampler(step) and not isinstance(step, Pipeline)


def holds_sampler(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return any(holds_sampler(inner) for _, inner in step.steps)
    return is_sampler(step)


def repeats_rows(sampler: Any) -> bool:
    """Whether this fitted sampler may give copies of a row, or new rows near it."""
    sampler = getattr(sampler, "sampler_", sampler)  # of a TableSampler
    kind = getattr(sampler, "_sampling_type", None)
    # Those that resolve no sizes of their own all add rows: SMOTEENN, SMOGN, MLSMOTE and the like.
    adds = kind == OVER or (kind == "bypass" and has_plan(sampler))
    return adds or getattr(sampler, "replacement", False)


def cross_validates(step: Any) -> bool:
    """Whether it has a `cv` parameter, at any depth, as searches, tuners and stacking do."""
    parameters = step.get_params() if hasattr(step, "get_params") and not resamples(step) else {}
    return any(
        name.rpartition("__")[2] == "cv" and not isinstance(value, str)  # which is "prefit"
        for name, value in parameters.items()
    )


def refuse_folds_of_copies(sampler: Any, name: str, step: Any) -> NoReturn:
    raise ValueError(
        f"Step {name!r} ({type(step).__name__}) cross-validates after {type(sampler).__name__}, "
        "so it would be scored on copies of its training rows. Wrap the Pipeline in the estimator "
        "that takes cv, as in GridSearchCV(make_pipeline(sampler, model), ...), or put a "
        "transformer that takes cv before the sampler."
    )


def without_rows(step: Any) -> Any:
    """A sampler without what it learnt of X, which no prediction needs; any other step as it is."""
    if not (resamples(step) and hasattr(step, "get_params")):
        return step
    bare = clone(step)
    vars(bare).update({name: value for name, value in vars(step).items() if name in _PICKLED})
    return bare


def chained(*steps: Any) -> Pipeline:
    """scikit-learn's own `Pipeline` of functions and estimators, whatever `set_config` says."""
    wrapped = [FunctionTransformer(step) if callable(step) else step for step in steps]
    return make_pipeline(*wrapped).set_output(transform="default")


def served(name: str, step: Any) -> Any:
    """A copy that loads without fastimb."""
    if hasattr(step, "for_serving"):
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


def problem_with(step: Any, is_last: bool) -> str | None:
    if isinstance(step, type):
        return f"is a class. Pass an instance, {step.__name__}()"
    if is_skipped(step):
        return None
    if is_last:
        return None if hasattr(step, "fit") else "has no fit method"
    if resamples(step):
        return "both resamples and transforms. Split it in two" * hasattr(step, "transform")
    if holds_sampler(step):
        return "is a pipeline that resamples. List its steps in the outer pipeline instead"
    if hasattr(step, "transform") and (hasattr(step, "fit") or hasattr(step, "fit_transform")):
        return None
    return "needs fit and transform, or fit_resample, since it is not the last"


def fit_sampler(
    sampler: Any, X: Any, y: Any, own: Routed, per_row: list[tuple[str, Any]]
) -> tuple[Any, Any, Any, list[Any]]:
    if not per_row:
        X, y = sampler.fit_resample(X, y, **own.fit)[:2]
        return sampler, X, y, []
    X, y, plan = sampler._resample(X, y, **own.fit)
    followed = [
        plan.follow(np.asarray(values, float).reshape(len(values)))
        if key.endswith("sample_weight")
        else rows_at(values, plan.base_rows())
        for key, values in per_row
    ]
    return sampler, X, y, followed


def fit_transformer(step: Any, X: Any, y: Any, own: Routed) -> tuple[Any, Any]:
    if hasattr(step, "fit_transform"):
        return step, step.fit_transform(X, y, **own.fit)
    return step, step.fit(X, y, **own.fit).transform(X, **own.transform)


def fit_last(step: Any, method: str, X: Any, y: Any, own: Routed) -> Any:
    if is_skipped(step):
        return (X, y) if method == "fit_resample" else X
    if method == "fit_transform":
        return fit_transformer(step, X, y, own)[1]
    return getattr(step, method)(X, y, **own.fit)
