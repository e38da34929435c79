"""Rules for the values of parameters, which are checked before any work starts.

Names that older tutorials and other libraries use get errors that say what to write.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from inspect import signature
from math import inf, isfinite
from numbers import Integral, Real
from operator import is_
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..exceptions import ParameterError

Function = TypeVar("Function", bound=Callable[..., Any])

_OLD_KEYWORDS = {
    "ratio": "Give the sampler or the ensemble sampling_strategy= instead.",
    "return_indices": "Read sample_indices_ after fit_resample instead.",
    "kind": "For SMOTE's other kinds, use BorderlineSMOTE or SVMSMOTE.",
    "groups": (
        "To keep neighbours in one group, make it a column and pass within=[...] to "
        "fastimb.resample or TableSampler. To keep a group in one fold, give groups to the "
        "cross-validation."
    ),
}


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wanted} or {other.wanted}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ParameterError(f"{name} must be {self.wanted}, not {value!r}.")


def whole(least: int) -> Rule:
    return Rule(
        f"a whole number of at least {least}",
        lambda value: isinstance(value, Integral) and int(value) >= least,
    )


def number(least: float = -inf, most: float = inf) -> Rule:
    span = f" from {least} to {most}" if most < inf else f" of at least {least}" * (least > -inf)
    return Rule(
        f"a finite number{span}",
        lambda value: isinstance(value, Real) and least <= float(value) <= most and isfinite(value),
    )


def one_of(*choices: str | int) -> Rule:
    return Rule(
        " or ".join(map(repr, choices)),
        lambda value: isinstance(value, str | Integral) and value in choices,
    )


def instance(kind: type) -> Rule:
    return Rule(f"a {kind.__name__}", lambda value: isinstance(value, kind))


def having(*methods: str) -> Rule:
    return Rule(
        f"an estimator with {' and '.join(methods)}",
        lambda value: not isinstance(value, type) and all(hasattr(value, m) for m in methods),
    )


NONE = Rule("None", partial(is_, None))
FLAG = Rule("True or False", lambda value: isinstance(value, Integral | np.bool_))
FUNCTION = Rule("a function", callable)
SHARE = Rule("above 0 and at most 1", lambda value: number(0, 1).accepts(value) and value > 0)
SEED = NONE | whole(0) | instance(np.random.RandomState)
JOBS = NONE | Rule("a whole number other than 0", lambda n: isinstance(n, Integral) and n != 0)


def check_parameters(estimator: object, rules: Mapping[str, Rule]) -> None:
    """Apply each rule whose parameter the estimator has."""
    for name, value in vars(estimator).items():
        if name in rules:
            rules[name].check(f"{type(estimator).__name__}'s {name}", value)


def refuse_old_keywords(owner: str, given: Iterable[str], function: Callable[..., Any]) -> None:
    """Raise an error with advice for an old keyword that the function does not take."""
    for name in _OLD_KEYWORDS.keys() & set(given):
        taken = signature(function).parameters
        if name not in taken and not any(p.kind is p.VAR_KEYWORD for p in taken.values()):
            raise ParameterError(f"{owner} takes no {name}=. {_OLD_KEYWORDS[name]}")


def naming_old_keywords(function: Function) -> Function:
    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if not _OLD_KEYWORDS.keys().isdisjoint(keywords):
            refuse_old_keywords(function.__qualname__.removesuffix(".__init__"), keywords, function)
        return function(*arguments, **keywords)

    return cast(Function, checked)
