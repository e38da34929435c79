"""A plan for a sampler that returns only rows: a user's own, or another library's."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._containers.recipes import Given
from .._engine.plan import Kept, Plan, Recipe
from .._planning.dataset import Dataset
from ..neighbors import NearestNeighbors


def recovered_plan(sampler: Any, data: Dataset) -> Plan:
    """Run a sampler that makes no plan on the encoded rows, and trace what it returns."""
    data.rows.require_numbers(data.workers)
    classes = data.classes
    matrix = data.rows.numbers()
    made, made_labels = sampler.fit_resample(matrix.copy(), classes.for_estimators())[:2]
    made = np.asarray(made.toarray() if sparse.issparse(made) else made, matrix.dtype)
    codes = np.array([classes.code_of.get(label, -1) for label in np.asarray(made_labels)], np.intp)
    if made.shape != (len(codes), matrix.shape[1]) or (codes < 0).any():
        raise ValueError(
            f"{type(sampler).__name__} changed the columns or made up a label, so its rows cannot "
            "be put back in the table. Call its fit_resample instead."
        )
    base = np.asarray(getattr(sampler, "sample_indices_", ()), np.intp)
    if len(base) == len(made) and np.array_equal(classes.codes[base], codes):
        moved = (matrix[base] != made).any(axis=1)
    else:
        base = _matches(_keys(matrix, classes.codes), _keys(made, codes))
        moved = base < 0
        base[moved] = _nearest(data, made[moved], codes[moved])
    # 0 for a row's first appearance, 1 for a repeat, 2 for new numbers.
    kinds = 1 + moved
    unmoved = np.flatnonzero(~moved)
    kinds[unmoved[np.unique(base[unmoved], return_index=True)[1]]] = 0
    cuts = [*np.flatnonzero(np.diff(kinds, prepend=-1)), len(kinds)]
    return Plan(
        Given(Recipe(base[start:stop], values=made[start:stop] if moved[start] else None))
        if kinds[start]
        else Kept(base[start:stop])
        for start, stop in pairwise(cuts)
    )


def _keys(matrix: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row and its class as one comparable value."""
    rows = np.ascontiguousarray(np.column_stack([matrix, codes]), np.float64)
    return rows.view(f"V{8 * rows.shape[1]}")[:, 0]


def _matches(known: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """For each key asked, an equal known one, or -1. Equal keys are handed out in turn."""
    known_order = np.argsort(known, kind="stable")
    order = np.argsort(asked, kind="stable")
    known = known[known_order]
    asked = asked[order]
    starts = known.searchsorted(asked)
    sizes = known.searchsorted(asked, "right") - starts
    turns = (np.arange(len(asked)) - asked.searchsorted(asked)) % np.maximum(sizes, 1)
    matches = np.empty(len(asked), np.intp)
    matches[order] = np.where(sizes, known_order.take(starts + turns, mode="clip"), -1)
    return matches


def _nearest(data: Dataset, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    nearest = np.empty(len(values), np.intp)
    for code in np.unique(codes):
        members = data.classes.members(code)
        asked = codes == code
        search = NearestNeighbors(n_neighbors=1, n_jobs=data.workers.count)
        search.fit(data.rows.numbers(members))
        nearest[asked] = members[search.kneighbors(values[asked], return_distance=False)[:, 0]]
    return nearest
