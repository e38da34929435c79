"""The methods that `compare` puts side by side, each as an estimator and a way to fit it."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline as StockPipeline
from sklearn.pipeline import make_pipeline as make_stock_pipeline
from sklearn.utils import get_tags

from .._containers.frames import as_frame
from .._containers.frames.column import Kind
from .._engine.draws import Seed
from .._engine.parameters import Rule
from ..base import is_sampler
from ..exceptions import ParameterError
from ..over_sampling import ADASYN, SMOTE, RandomOverSampler
from ..pipeline import make_pipeline
from ..under_sampling import RandomUnderSampler
from ._baselines import Training, fit_plain, fit_tuned, fit_weighted
from ._comparison import NOTHING
from ._mixed import TableEncoder, TableSampler, feature_roles

_BASELINES = {NOTHING: fit_plain, "class weights": fit_weighted, "tuned threshold": fit_tuned}

_CLASSIFIER = Rule(
    "a classifier with predict_proba or decision_function, such as LogisticRegression()",
    lambda given: (
        not isinstance(given, type)
        and hasattr(given, "get_params")
        and (hasattr(given, "predict_proba") or hasattr(given, "decision_function"))
    ),
)
_SAMPLER = Rule(
    "a sampler, such as SMOTE()", lambda given: is_sampler(given) and not isinstance(given, type)
)


class Method(NamedTuple):
    estimator: Any
    fit: Callable[[Any, Training], Any]


def default_samplers(random_state: Seed) -> list[Any]:
    return [
        RandomUnderSampler(random_state=random_state),
        RandomOverSampler(random_state=random_state),
        SMOTE(random_state=random_state, on_small_class="shrink"),
        ADASYN(random_state=random_state, on_small_class="shrink"),
    ]


def build_methods(
    estimator: Any, samplers: Any, X: Any, carry: Any, categorical: Any
) -> dict[str, Method]:
    _CLASSIFIER.check("estimator", estimator)
    inner = [estimator, *estimator.get_params().values()]
    if any(is_sampler(step) for part in inner if _is_chain(part) for step in _steps(part)):
        raise ParameterError(
            "The estimator already resamples, so there would be no baseline to compare with. Take "
            "its sampler out, and list it in samplers."
        )
    is_mixed = _is_mixed(X, carry, categorical)
    preprocesses = any(map(_is_chain, inner))
    if is_mixed and not preprocesses and not _reads_as_it_is(estimator, X, carry, categorical):
        estimator = make_stock_pipeline(TableEncoder(carry, categorical), estimator)

    methods = {name: Method(estimator, fit) for name, fit in _BASELINES.items()}
    for name, sampler in _named(samplers).items():
        steps = _steps(sampler)
        if is_mixed:
            # Encoded categories must not be interpolated, so the table is resampled first.
            wrapped = [TableSampler(s, carry, categorical) if is_sampler(s) else s for s in steps]
            chain = [*wrapped, estimator]
        else:
            *front, last = _steps(estimator)
            chain = [*front, *steps, last]
        methods[name] = Method(make_pipeline(*chain), fit_plain)
    return methods


def _is_chain(estimator: Any) -> bool:
    return isinstance(estimator, StockPipeline)


def _steps(estimator: Any) -> list[Any]:
    return [step for _, step in estimator.steps] if _is_chain(estimator) else [estimator]


def _named(samplers: Any) -> dict[str, Any]:
    """By class, or where two share a class, by their parameters too."""
    if isinstance(samplers, Mapping):
        pairs = [(str(name), sampler) for name, sampler in samplers.items()]
    else:
        listed = samplers if isinstance(samplers, list | tuple) else [samplers]
        short = [" + ".join(type(step).__name__ for step in _steps(each)) for each in listed]
        pairs = [
            (name if short.count(name) == 1 else " ".join(repr(each).split()), each)
            for name, each in zip(short, listed, strict=True)
        ]
    for _, sampler in pairs:
        _SAMPLER.check("Each of samplers", sampler)
    for name, count in Counter([*_BASELINES, *(name for name, _ in pairs)]).items():
        if count > 1:
            raise ParameterError(
                f"Two methods are named {name!r}. Give samplers as a dict of names."
            )
    return dict(pairs)


def _is_mixed(X: Any, carry: Any, categorical: Any) -> bool:
    """Whether X is a table that is more than finite numbers."""
    if (frame := as_frame(X)) is None:
        if carry is not None or categorical is not None:
            raise ParameterError("carry and categorical name columns, so X must be a data frame.")
        return False
    roles = feature_roles(X, carry, categorical)
    return len(roles.numbers) < len(frame.columns) or any(
        column.kind is not Kind.NUMBER or column.cells.missing() is not None
        for column in frame.columns
    )


def _reads_as_it_is(estimator: Any, X: Any, carry: Any, categorical: Any) -> bool:
    frame = as_frame(X)
    assert frame is not None
    kinds = {Kind.NUMBER, Kind.FLAG}
    if str(getattr(estimator, "categorical_features", None)) == "from_dtype":
        kinds.add(Kind.CATEGORY)
    is_declared = carry is not None or categorical is not None
    if is_declared or not {column.kind for column in frame.columns} <= kinds:
        return False
    return get_tags(estimator).input_tags.allow_nan or all(
        column.cells.missing() is None for column in frame.columns
    )
