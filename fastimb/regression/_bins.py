"""Ranges of a numeric target that are all rare or all common, and the measures of one's rows."""

from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .._engine.memory import require_memory
from ..neighbors._direct import distances
from ..plans import Classes, Search

_MOST_MEASURED = 256  # rows of a bin that a median distance is taken over
_ROWS_PER_TASK = 1024
_SPARSE_CELL_BYTES = 24  # a value and its column, made in blocks and then joined


def bins_of(y: np.ndarray, relevance: Callable[[np.ndarray], Any], threshold: float) -> Classes:
    values = np.unique(y)
    heights = np.asarray(relevance(values), float)
    if heights.shape != values.shape or not ((heights >= 0) & (heights <= 1)).all():
        raise ValueError("relevance must return a number from 0 to 1 for each value it is given.")
    cuts = np.flatnonzero(np.diff(heights >= threshold)) + 1
    if not len(cuts):
        raise ValueError(
            f"The relevance of y runs from {heights.min():.3g} to {heights.max():.3g}, and never "
            f"crosses threshold={threshold}. Change either, so that only some values are rare."
        )
    codes = np.searchsorted(values[cuts], y, "right").astype(np.min_scalar_type(len(cuts)))
    ends = [(some[0], some[-1]) for some in np.split(values, cuts)]
    spelt = ([f"{low:.{n}g} to {high:.{n}g}" for low, high in ends] for n in count(6))
    names = next(names for names in spelt if len(set(names)) == len(names))
    return Classes(np.array(names), codes, np.bincount(codes))


def sizes_for(counts: np.ndarray, strategy: str) -> list[int]:
    weights = np.ones(len(counts)) if strategy == "balance" else 1 / counts
    return np.maximum(np.rint(counts.sum() * weights / weights.sum()), 1).astype(int).tolist()


class Bin:
    def __init__(self, search: Search, code: int) -> None:
        self.search, self.code, self._rows = search, code, search.data.rows
        self.members = search.data.classes.members(code)
        self.categories = self._rows.declared_categories() or []

    def __len__(self) -> int:
        return len(self.members)

    def require_room_for_noise(self, n_rows: int) -> None:
        if sparse.issparse(self._numbers):
            advice = "Noise fills a sparse X: pass kind='smoter'."
            require_memory(n_rows, _SPARSE_CELL_BYTES * int((self._ranges > 0).sum()), advice)

    @cached_property
    def deviations(self) -> np.ndarray:
        if sparse.issparse(self._numbers):
            return np.sqrt(mean_variance_axis(self._numbers.astype(float), axis=0)[1])
        return self._numbers.std(axis=0, dtype=float)

    @cached_property
    def extent(self) -> float:
        """A typical column's range. The paper's distances, being range-scaled, are in this unit."""
        ranges = self._ranges[self._ranges > 0]
        return (
            float(np.sqrt(np.mean(ranges**2)))
            if len(ranges) and self.search.metric != "cosine"
            else 1.0
        )

    def median_distances(self) -> np.ndarray:
        """From each row to the bin, or in a large one to an evenly spaced sample of it."""
        points, medians = self.search.placed_points(self.members), np.empty(len(self))
        size = min(len(self), _MOST_MEASURED)
        sample, middle = (
            points.only(np.arange(size) * len(self) // size),
            [(size - 1) // 2, size // 2],
        )

        def measure(span: slice) -> None:
            squares = np.sort(distances(points.only(span), sample))
            medians[span] = np.sqrt(squares[:, middle]).mean(axis=1)

        self.search.data.workers.each(measure, len(self), _ROWS_PER_TASK)
        return medians

    def gaps(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of ids, the sums of range-scaled differences and of unequal categories."""
        apart, unequal = np.zeros(len(left)), np.zeros(len(left))
        for codes in map(self._rows.category_codes, self.categories):
            unequal += codes[left] != codes[right]
        left, right = self.members.searchsorted(left), self.members.searchsorted(right)
        for values, span in zip(self._numbers.T, self._ranges, strict=True):
            apart += abs(values[left] - values[right]) / (span or 1)
        return apart, unequal

    @cached_property
    def _numbers(self) -> Any:
        columns = [j for j in range(self._rows.shape[1]) if j not in self.categories]
        if not columns:
            return np.zeros((len(self), 1))
        return self._rows.numbers(self.members, columns if self.categories else None)

    @cached_property
    def _ranges(self) -> np.ndarray:
        if sparse.issparse(numbers := self._numbers):
            least, most = min_max_axis(numbers, axis=0)
        else:
            least, most = numbers.min(axis=0), numbers.max(axis=0)
        return most.astype(float) - least
