"""Labels that would silently spoil a table: two spellings of one, strays, a class cleaned away."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from .._containers.frames.column import Column
from .._containers.indexing import rows_at
from .._engine.classes import Classes
from .._engine.targets import CLEAN, UNDER
from .._sampler import steps_of

_STRAY_RATIO = 10  # a stray is at least this many times smaller than the class beside it
_MOST_TYPOS = 5  # rows, which make a stray of a second spelling whatever the size of the first


def respellings(labels: Iterable[Any]) -> dict[str, str]:
    """Map each Unicode form of a label to one chosen form, where a label has several."""
    forms = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            forms[normalize("NFC", label)].append(label)
    spellings = {}
    for text, same in forms.items():
        chosen = text if text in same else min(same)
        spellings.update({form: chosen for form in same if form != chosen})
    return spellings


def in_one_spelling(y: Any, classes: Classes) -> Any:
    """y with one Unicode form for each label, or None if it has only one already."""
    if not (spellings := respellings(classes.labels.tolist())):
        return None
    rows = np.arange(len(classes.codes))
    for form, chosen in spellings.items():
        rows[classes.members(classes.code_of[form])] = classes.members(classes.code_of[chosen])[0]
    return y.take(rows) if isinstance(y, Column) else rows_at(y, rows)


def refuse_strays(sampler: Any, classes: Classes) -> None:
    """Refuse labels that look mistyped, unless the caller has named classes or their sizes."""
    first = steps_of(sampler)[0]
    strategy = getattr(first, "sampling_strategy", None)
    counts = classes.counts.tolist()
    if classes.target is not None or isinstance(strategy, Mapping | list) or callable(strategy):
        return
    by_size = np.argsort(-classes.counts, kind="stable").tolist()
    commonest: dict[str, int] = {}
    for code in by_size:
        twin = commonest.setdefault("".join(str(classes.labels[code]).casefold().split()), code)
        if (
            counts[code] * _STRAY_RATIO <= counts[twin]
            or counts[code] <= _MOST_TYPOS < counts[twin]
        ):
            raise ValueError(
                f"The label {_counted(classes, code)} differs only in case or spaces from "
                f"{_counted(classes, twin)}. Correct it, or rename one if they are two classes."
            )
    if getattr(first, "_sampling_type", None) == UNDER and isinstance(strategy, str | float):
        second = by_size[1 % len(counts)]
        least = by_size[-1]
        if counts[least] * max(counts[least], _STRAY_RATIO) <= counts[second]:
            raise ValueError(
                f"The smallest class, {_counted(classes, least)}, would set the size of all, such "
                f"as {_counted(classes, second)}. Leave its rows out, or choose the size with "
                "sampling_strategy=fastimb.at_most(N), or --at-most N on the command line."
            )


def refuse_lost_class(sampler: Any, classes: Classes, after: np.ndarray) -> None:
    cleans = getattr(steps_of(sampler)[-1], "_sampling_type", None) == CLEAN
    if cleans and len(lost := np.flatnonzero((classes.counts > 0) & (after == 0))):
        raise ValueError(
            f"{type(sampler).__name__} would remove the whole class {_counted(classes, lost[0])}. "
            "Give the cleaner the labels that it may clean, as sampling_strategy=[...]."
        )


def _counted(classes: Classes, code: int) -> str:
    count = classes.counts[code]
    return f"{classes.name(code)} ({count:,} row{'s' * int(count != 1)})"
