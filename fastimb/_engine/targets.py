"""What `sampling_strategy` means, as a number of rows for each class code."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..exceptions import ParameterError
from .classes import Classes

OVER, UNDER, CLEAN = "over-sampling", "under-sampling", "clean-sampling"
UNRESOLVED = ("ensemble", "bypass")  # the kinds that keep their strategy as it was given

# Rows to add (OVER) or to keep (UNDER), by ascending code. Cleaners read only the keys.
Targets = dict[int, int]
Sizes = dict[int, int]  # the rows of each class, by code

_MOST_ROWS = 2**62
_NUDGE = 1 + 2**-50  # undoes binary rounding: 0.29 of 100 is 29, not 28.999999999999996


class RatioMet(ValueError):
    """The ratio is already met. A batch job reports this and carries on."""


@dataclass(frozen=True, repr=False)
class Bound:
    """What `at_least` and `at_most` return."""

    size: int | float
    kind: str  # of the samplers that can meet it

    def __post_init__(self) -> None:
        is_count = isinstance(self.size, Integral) and not isinstance(self.size, bool)
        is_share = isinstance(self.size, float | np.floating) and 0 < self.size <= 1
        if not (is_share or (is_count and 0 < self.size <= _MOST_ROWS)):
            raise ParameterError(
                f"{self!r} needs a whole number of rows, or a float in (0, 1] for a share of the "
                "largest class."
            )

    def __repr__(self) -> str:
        return f"{'at_least' if self.kind == OVER else 'at_most'}({self.size!r})"

    def sizes(self, kind: str, sizes: Sizes) -> Sizes:
        if kind != self.kind:
            other = {OVER: "at_least", UNDER: "at_most"}.get(kind, "a list of labels")
            raise ParameterError(f"{self!r} is for {self.kind}. For {kind}, use {other}.")
        size: Any = self.size
        if not isinstance(size, Integral):
            exact = Fraction(str(size)) * max(sizes.values())  # so that 0.29 of 100 is 29
            size = ceil(exact) if kind == OVER else max(1, floor(exact))
        return {c: int(size) for c, n in sizes.items() if (n < size if kind == OVER else n > size)}


def at_least(size: int | float) -> Bound:
    """A `sampling_strategy` that grows every smaller class to this size, and leaves the rest.

    Parameters
    ----------
    size : int or float
        A number of rows; or, as a float up to 1, a share of the largest class, rounded up.

    Examples
    --------
    >>> from collections import Counter
    >>> from fastimb import RandomOverSampler, at_least
    >>> X, y = [[n] for n in range(14)], ["a"] * 8 + ["b"] * 5 + ["c"]
    >>> Counter(RandomOverSampler(sampling_strategy=at_least(0.5)).fit_resample(X, y)[1])
    Counter({'a': 8, 'b': 5, 'c': 4})
    """
    return Bound(size, OVER)


def at_most(size: int | float) -> Bound:
    """A `sampling_strategy` that shrinks every larger class to this size, and leaves the rest.

    Parameters
    ----------
    size : int or float
        A number of rows; or, as a float up to 1, a share of the largest class, rounded down.

    Examples
    --------
    >>> from collections import Counter
    >>> from fastimb import RandomUnderSampler, at_most
    >>> X, y = [[n] for n in range(14)], ["a"] * 8 + ["b"] * 5 + ["c"]
    >>> Counter(RandomUnderSampler(sampling_strategy=at_most(3)).fit_resample(X, y)[1])
    Counter({'a': 3, 'b': 3, 'c': 1})
    """
    return Bound(size, UNDER)


def resolve_targets(strategy: Any, kind: str, classes: Classes, **keywords: Any) -> Targets:
    """Turn a `sampling_strategy` into rows by class code. A callable is given y and `keywords`."""
    require_two_classes(classes)
    if kind in UNRESOLVED:
        return {}
    present = classes.present()
    sizes = dict(zip(present, classes.counts[present].tolist(), strict=True))
    if callable(strategy):
        strategy = strategy(classes.labels[classes.codes], **keywords)
        if kind == CLEAN and isinstance(strategy, Mapping):
            strategy = list(strategy)
        elif not isinstance(strategy, list if kind == CLEAN else Mapping):
            raise ParameterError(f"A callable sampling_strategy returned {strategy!r}, not a dict.")

    if isinstance(strategy, Bound):
        final = strategy.sizes(kind, sizes)
    elif isinstance(strategy, str):
        chosen = _named_classes(strategy, kind, sizes)
        final = dict.fromkeys(chosen, (max if kind == OVER else min)(sizes.values()))
    elif kind == CLEAN and isinstance(strategy, list):
        final = {class_code(label, classes): min(sizes.values()) for label in strategy}
    elif kind != CLEAN and isinstance(strategy, Mapping):
        asked = {class_code(label, classes): size for label, size in strategy.items()}
        final = {code: _checked_size(size, code, kind, classes) for code, size in asked.items()}
    elif kind != CLEAN and isinstance(strategy, Real):
        final = _sizes_for_ratio(strategy, kind, sizes)
    else:
        forms = "a list of labels" if kind == CLEAN else "a ratio, a dict of class sizes"
        raise ParameterError(
            f"For {kind}, sampling_strategy must be a name such as 'auto', {forms} or a "
            f"callable, not {strategy!r}."
        )
    if kind == OVER:
        for code in final:
            final[code] -= sizes[code]
    return dict(sorted(final.items()))


def by_label(strategy: Any, kind: str, targets: Targets, classes: Classes) -> Any:
    """The targets as users see them, in `sampling_strategy_`."""
    pairs = zip(classes.labels[list(targets)], targets.values(), strict=True)
    return strategy if kind in UNRESOLVED else OrderedDict(pairs)


def sizes_by_label(classes: Classes) -> dict:
    """The rows of each class, in plain Python values."""
    return dict(zip(classes.labels.tolist(), classes.counts.tolist(), strict=True))


def class_code(
    label: Any, classes: Classes, parameter: str = "sampling_strategy", error: type = ValueError
) -> int:
    """The code of the class that a parameter names. A label that no row has is an error."""
    code = classes.code_of.get(label)
    if code is None or not classes.counts[code]:
        known = ", ".join(map(classes.name, classes.present()[:20]))
        raise error(
            f"{parameter} names class {label!r}, but y has no such class. The labels are {known}."
        )
    return code


def require_two_classes(classes: Classes) -> None:
    present = classes.present()
    if len(present) < 2:
        raise ValueError(
            f"y holds one class only, {classes.name(present[0])}. Resampling needs at least two."
        )


def requested_sizes(targets: Targets, kind: str, classes: Classes) -> list[int]:
    """The size asked of every class; for a cleaner, the size that it starts from."""
    sizes = classes.counts.tolist()
    for code, count in targets.items():
        if kind == OVER:
            sizes[code] += count
        elif kind != CLEAN:
            sizes[code] = count
    return sizes


def apportion(weights: np.ndarray, total: int) -> np.ndarray:
    """Whole shares that sum to `total`, by largest remainder; the first wins a tie.

    Parameters
    ----------
    weights : ndarray
        The size of each share relative to the others. No weight is negative, and not all are 0.
    total : int
        The number to share out.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import apportion
    >>> apportion(np.array([1, 1, 2]), 5)
    array([1, 1, 3])
    """
    quotas = weights / weights.sum() * total
    shares = np.floor(quotas).astype(np.int64)
    shares[np.argsort(shares - quotas, kind="stable")[: total - shares.sum()]] += 1
    return shares


def _named_classes(name: str, kind: str, sizes: Sizes) -> Iterable[int]:
    minority = min(sizes, key=sizes.__getitem__)
    majority = max(sizes, key=sizes.__getitem__)
    only, spared = (minority, majority) if kind == OVER else (majority, minority)
    choices = {
        "all": set(sizes),
        "auto": sizes.keys() - {spared},
        "not minority": sizes.keys() - {minority},
        "not majority": sizes.keys() - {majority},
        "minority" if kind == OVER else "majority": {only},
    }
    if name not in choices:
        raise ParameterError(
            f"For {kind}, sampling_strategy cannot be {name!r}. Use one of {sorted(choices)}."
        )
    return choices[name]


def _checked_size(size: Any, code: int, kind: str, classes: Classes) -> int:
    asked = f"sampling_strategy asks for {size!r} rows of class {classes.name(code)}"
    if not issubclass(type(size), Real) or size % 1 != 0 or size < 0:
        raise ValueError(f"{asked}. Give a whole number that is not negative.")
    wanted = int(size)
    held = classes.counts[code]
    if wanted > _MOST_ROWS:
        raise ValueError(f"{asked}, which is more than an array can hold. Ask for fewer.")
    if wanted < held if kind == OVER else wanted > held:
        side = "at least" if kind == OVER else "at most"
        raise ValueError(f"{asked}, which has {held}. For {kind}, ask for {side} {held}.")
    return wanted


def _sizes_for_ratio(given: Real, kind: str, sizes: Sizes) -> Sizes:
    ratio = float(str(given)) if isinstance(given, np.floating) else float(given)
    if not 0 < ratio <= 1:
        raise ParameterError(f"A sampling_strategy ratio must lie in (0, 1], not {given!r}.")
    if len(sizes) != 2:
        raise ValueError(
            f"A sampling_strategy ratio needs two classes, and y has {len(sizes)}. "
            f"Give fastimb.{'at_least' if kind == OVER else 'at_most'}(...), or a dict of "
            "class sizes."
        )
    (code,) = _named_classes("auto", kind, sizes)
    least, most = sorted(sizes.values())
    size = floor((most * ratio if kind == OVER else least / ratio) * _NUDGE)
    if kind == OVER and size == least and most * ratio > least * _NUDGE:
        raise RatioMet(
            f"sampling_strategy={given} adds less than one whole row: the classes have {least} and "
            f"{most} rows. Ask for a higher ratio, or for fastimb.at_least({given}), which "
            "rounds up."
        )
    if size <= least if kind == OVER else size > most:
        raise RatioMet(
            f"sampling_strategy={given} is already met: the classes have {least} and {most} rows, "
            f"a ratio of {least / most:.4g}. Ask for a higher ratio, or skip {kind}."
        )
    return {code: size}
