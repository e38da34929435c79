"""A comparison's folds: groups stay whole, and labels that come in bursts are split by time."""

import re
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit, check_cv

from .._containers.frames.column import Column, Kind, Names
from .._engine.classes import Classes
from .._engine.notices import setting
from ..exceptions import ParameterError
from ..tables._blocks import as_block

Fold = tuple[np.ndarray, np.ndarray]

_TIME_NAME = re.compile(r"time|date|_at$|^ts$", re.IGNORECASE)
_EARLIEST_UNIX_TIME = 1e8  # in 1973
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_UNDATED = 0.1  # of the rows
_LAGS = np.linspace(0.02, 0.05, 16)  # as shares of the rows
_LEAST_RATIO = 2
_LEAST_Z = 5


def checked_folds(cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> list[Fold]:
    every = np.arange(len(y))
    splits = check_cv(cv, y, classifier=True).split(X, y, groups)
    folds = [(every[train], every[test]) for train, test in splits]
    if not folds:
        raise ParameterError("cv gave no folds. If it is a generator, it has been used up.")
    for number, (train, test) in enumerate(folds, 1):
        if not len(test) or np.isin(test, train).any():
            raise ValueError(
                f"Fold {number} needs test rows, none of them among its training rows."
            )
        if groups is not None and not set(groups[test]).isdisjoint(groups[train]):
            raise ValueError(
                f"cv ignores groups: fold {number} tests on a group that it trains on. Give cv as "
                "a number, or as a splitter of groups such as StratifiedGroupKFold."
            )
        if len(set(y[train])) < 2:
            raise ValueError(
                f"The training rows of fold {number} hold fewer than two classes. Use fewer folds, "
                "or a stratified splitter."
            )
    return folds


def ranks_of(X: Any, name: Any) -> np.ndarray:
    """Each row's place among the column's distinct values, ascending."""
    column = as_block(X)[name]
    if column.kind is Kind.OTHER:
        raise ValueError(f"Column {name!r} holds {column.kind.value}, so it cannot make folds.")
    values, codes = column.levels
    if (missing := codes == len(values)).any():
        raise ValueError(f"Column {name!r} makes the folds, but is null in {missing.sum():,} rows.")
    return codes


def moments_of(X: Any, name: Any) -> np.ndarray:
    column = as_block(X)[name]
    if not (column.kind.interpolates or _holds_times(name, column)):
        raise ValueError(f"Column {name!r} must hold numbers or times, such as 2024-01-31.")
    return ranks_of(X, name)


def forward_folds(moments: np.ndarray, count: int) -> list[Fold]:
    """Each fold trains on all that is earlier than its test rows. `moments` are ranks of times."""
    if (distinct := moments.max() + 1) <= count:
        raise ValueError(f"{count} folds need over {count} distinct times, not {distinct}.")
    order = np.argsort(moments, kind="stable")
    return [
        (order[moments[order] <= train[-1]], order[np.isin(moments[order], test)])
        for train, test in TimeSeriesSplit(count).split(np.arange(distinct))
    ]


def bursty_column(X: Any, classes: Classes, numbers: Names) -> Any:
    """The name of the first time column along which the labels come in bursts, or None."""
    for name, column in as_block(X).items():
        if name not in numbers and _holds_times(name, column):
            values, moments = column.levels
            # Equal times are shuffled, or a table that is sorted by label would seem to burst.
            rows = np.random.RandomState(0).permutation(np.flatnonzero(moments < len(values)))
            rows = rows[np.argsort(moments[rows], kind="stable")]
            if len(rows) >= (1 - _MOST_UNDATED) * len(moments) and _bursts(classes, rows):
                return name
    return None


def folds_by_time(X: Any, name: Any, classes: Classes, count: int) -> list[Fold]:
    """Those forward folds that can be fitted and scored. Rows with no time are never tested."""
    values, moments = as_block(X)[name].levels
    count = min(count, len(values) - 1)
    folds = forward_folds(moments % len(values), count) if count > 1 else []
    folds = [fold for fold in folds if all(np.ptp(classes.codes[rows]) for rows in fold)]
    if not folds:
        raise ValueError(
            f"The labels come in bursts along {name!r}, so ordinary folds would train on the "
            "future, and no split by time has two classes on both sides. If the column does not "
            f"say when rows arrive, pass {setting(numbers=[name])}, or give cv a splitter."
        )
    return folds


def _holds_times(name: Any, column: Column) -> bool:
    """Also as Unix times or as text, which is how a CSV file gives them to pandas."""
    if column.kind is Kind.NUMBER:
        return bool(_TIME_NAME.search(str(name))) and not any(column.floats() < _EARLIEST_UNIX_TIME)
    if column.kind in (Kind.TEXT, Kind.CATEGORY):
        return all(_ISO_DATE.match(str(value)) for value in column.levels.values)
    return column.kind is Kind.TIME


def _bursts(classes: Classes, rows: np.ndarray) -> bool:
    """Whether adjacent rows share some class far more often than rows that are a while apart.

    A label that only drifts with the column, as with a date of birth, is shared alike by both.
    """
    codes = classes.codes[rows]

    def pairs(lag: int) -> np.ndarray:
        shared = codes[lag:][codes[lag:] == codes[:-lag]]
        return np.bincount(shared, minlength=len(classes.labels))

    near = pairs(1)
    far = np.mean([pairs(1 + int(share * len(rows))) for share in _LAGS], axis=0)
    return any((near > _LEAST_RATIO * far) & (near - far > _LEAST_Z * np.sqrt(np.maximum(far, 1))))
