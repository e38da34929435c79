"""Category columns as integer codes, and the scikit-learn encoders that users may supply."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._engine.classes import is_missing
from .._engine.rows import Rows


def category_columns(given: Any, rows: Rows) -> list[int]:
    """Positions, from "auto", a mask, or a list of positions or names."""
    width = rows.shape[1]
    if isinstance(given, str):
        declared = rows.declared_categories()
        if declared is None:
            raise ValueError(
                "categorical_features='auto' needs a data frame, whose types mark the categories. "
                "For other input, list the columns."
            )
        return declared
    listed = list(given)
    if listed and all(isinstance(entry, bool | np.bool_) for entry in listed):
        if len(listed) != width:
            raise ValueError(
                f"categorical_features is a mask of {len(listed)}, but X has {width} columns."
            )
        return np.flatnonzero(listed).tolist()
    return list(dict.fromkeys(_position(entry, rows) for entry in listed))


def as_objects(
    rows: Rows, columns: Sequence[int], picks: list[np.ndarray] | None = None
) -> np.ndarray:
    """The columns as an encoder takes them: all rows, or for each column its own `picks`."""
    table = np.empty((len(rows) if picks is None else len(picks[0]), len(columns)), object)
    for place, column in enumerate(columns):
        values = rows.column(column)
        values = (values if picks is None else values[picks[place]]).tolist()
        table[:, place] = [np.nan if is_missing(value) else value for value in values]
    return table


def codes_of(rows: Rows, column: int, ids: np.ndarray | None = None) -> np.ndarray:
    blocks = list(rows.codes_in_blocks(column, ids))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def first_rows(codes: np.ndarray) -> np.ndarray:
    """For each code from 0 up, a row that holds it."""
    rows = np.empty(int(codes.max()) + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def fit_on_levels(encoder: Any, rows: Rows, columns: Sequence[int]) -> Any:
    """Fit an encoder that learns only which levels exist, on one row for each.

    scikit-learn's encoders refuse a column that mixes text and numbers, so it is given as text.
    """
    level_rows = [first_rows(codes_of(rows, column)) for column in columns]
    most = max(map(len, level_rows))
    table = as_objects(rows, columns, [np.resize(ids, most) for ids in level_rows])
    for levels in table.T:
        if any(isinstance(level, str) for level in levels):
            levels[:] = [level if is_missing(level) else str(level) for level in levels]
    return encoder.fit(table)


def merged_by_encoder(encoder: Any, rows: Rows, columns: Sequence[int]) -> dict[int, np.ndarray]:
    """Fit the encoder, and give each column as codes in which levels that it maps alike are one."""
    encoder.fit(table := as_objects(rows, columns))
    merged = {}
    for place, column in enumerate(columns):
        codes = codes_of(rows, column)
        # A row for each level, equal to the others in every other column.
        probes = np.repeat(table[:1], codes.max() + 1, axis=0)
        probes[:, place] = table[first_rows(codes), place]
        encoded = sparse.csr_matrix(encoder.transform(probes)).tolil()
        forms = [(*hot, *values) for hot, values in zip(encoded.rows, encoded.data, strict=True)]
        code_of = {form: code for code, form in enumerate(sorted(set(forms)))}
        merged[column] = np.array([code_of[form] for form in forms], np.int32)[codes]
    return merged


def _position(entry: Any, rows: Rows) -> int:
    width = rows.shape[1]
    names = [] if rows.names is None else list(rows.names)
    if isinstance(entry, Integral) and -width <= int(entry) < width:
        return int(entry) % width
    if isinstance(entry, str) and entry in names:
        return names.index(entry)
    known = f"named {names[:20]}" if names else "with no names"
    raise ValueError(f"categorical_features lists {entry!r}, but X has {width} columns, {known}.")
