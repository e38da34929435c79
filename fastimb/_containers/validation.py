"""Errors for values that have no distance."""

from typing import NoReturn

import numpy as np

from .._engine.threads import Workers, rows_per_task

# Beyond this, a squared difference overflows float64 and every neighbour would tie.
LARGEST_SEARCHED = 1e150


def find_unusable(table: np.ndarray, workers: Workers) -> tuple[int, int] | None:
    """The first (row, column) of a 2-D table that is NaN, infinite or too large."""
    if table.dtype.kind != "f" or not table.size:
        return None
    limit = min(LARGEST_SEARCHED, float(np.finfo(table.dtype).max))
    found = []

    def check(span: slice) -> None:
        block = table[span]
        if not -limit <= block.min() <= block.max() <= limit:
            row, column = np.argwhere(~(np.abs(block) <= limit))[0].tolist()
            found.append((span.start + row, column))

    # A quarter task stays in the cache between the two passes.
    workers.each(check, len(table), rows_per_task(4 * table[0].nbytes))
    return min(found, default=None)


def require_finite(values: np.ndarray, column: str, workers: Workers) -> None:
    if found := find_unusable(values[:, None], workers):
        refuse_value(column, found[0], values[found[0]])


def refuse_value(column: str, row: int, value: object) -> NoReturn:
    if isinstance(value, float | np.floating) and np.isfinite(value):
        raise ValueError(
            f"X holds {value} in {column}, row {row}. Distances overflow past "
            f"±{LARGEST_SEARCHED}: scale the column."
        )
    shown = "NaN" if isinstance(value, float | np.floating) and np.isnan(value) else value
    raise ValueError(
        f"X holds {shown} in {column}, row {row}, and this sampler needs finite numbers. Impute "
        "it, or use fastimb.resample, which allows nulls."
    )


def refuse_type(column: str, kind: str) -> NoReturn:
    raise ValueError(
        f"X holds {kind} in {column}, and this sampler needs numbers. Declare categories to "
        "SMOTENC (SMOTEN if every column is one), or use fastimb.resample, which takes any column."
    )
