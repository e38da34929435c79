"""Errors for names that older tutorials and other libraries use. Each says what to write."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

from ..exceptions import ParameterError

Function = TypeVar("Function", bound=Callable[..., Any])

_KEYWORDS = {
    "ratio": "Give the sampler or the ensemble sampling_strategy= instead.",
    "return_indices": "Read sample_indices_ after fit_resample instead.",
    "kind": "For SMOTE's other kinds, use BorderlineSMOTE or SVMSMOTE.",
    "groups": (
        "To keep neighbours in one group, make it a column and pass within=[...] to "
        "fastimb.resample or TableSampler. To keep a group in one fold, give groups to the "
        "cross-validation."
    ),
}


def refuse_old_method(owner: str, name: str) -> None:
    if name in ("fit_sample", "sample"):
        raise AttributeError(f"{owner} has no {name}. Call fit_resample(X, y) instead.")


def refuse_old_keywords(owner: str, given: Iterable[str], function: Callable[..., Any]) -> None:
    """Unless the function takes them."""
    for name in _KEYWORDS.keys() & set(given):
        taken = signature(function).parameters
        if name not in taken and not any(p.kind is p.VAR_KEYWORD for p in taken.values()):
            raise ParameterError(f"{owner} takes no {name}=. {_KEYWORDS[name]}")


def naming_old_keywords(function: Function) -> Function:
    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if not _KEYWORDS.keys().isdisjoint(keywords):
            refuse_old_keywords(function.__qualname__.removesuffix(".__init__"), keywords, function)
        return function(*arguments, **keywords)

    return cast(Function, checked)
