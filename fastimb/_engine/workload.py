"""What a sampler is told when it is asked how much memory it will hold."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .classes import narrow_id_type

MOST_HELD_DRAWS = 1 << 21


@dataclass(frozen=True)
class Workload:
    """The sizes of a job, which are known before any row is read.

    Attributes
    ----------
    before : ndarray
        The rows of each class in the input.
    after : ndarray
        The rows asked of each class. For a cleaner, they equal `before`.
    n_numbers : int
        The searched columns that hold numbers.
    n_categories : int
        Those that hold categories. Each is up to 32 columns of `Dataset.numbers`.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> class Roomy(SMOTE):
    ...     def held_bytes(self, work):
    ...         return super().held_bytes(work) + 8 * work.n_numbers * work.before.min()
    """

    before: np.ndarray
    after: np.ndarray
    n_numbers: int
    n_categories: int
    pages: bool = False  # then only the arrays that must be in memory are counted

    @property
    def n_rows(self) -> float:
        return float(self.before.sum(dtype=float))

    @property
    def id_bytes(self) -> int:
        return id_bytes(self.n_rows)

    @property
    def new(self) -> np.ndarray:
        """Rows to add, by class."""
        return np.maximum(self.after - self.before, 0).astype(float)

    @property
    def n_growing(self) -> float:
        """Rows of the classes that grow."""
        return float(self.before[self.after > self.before].sum())

    @property
    def n_kept(self) -> float:
        """Rows left in the classes that shrink."""
        return float(self.after[self.after < self.before].sum())

    def paged(self, n_bytes: float) -> float:
        """Of arrays that `Classes` or `Search` made, which can go to scratch files."""
        return 0.0 if self.pages else n_bytes

    def growth_bytes(self, k: int = 0) -> float:
        """Of the growing rows' ids, their lists of k neighbours, and the new rows' draws."""
        # Short runs of draws are held; long ones keep a generator for each block.
        draws = np.where(self.new > MOST_HELD_DRAWS, 0.1 * self.new, 16 * self.new).sum()
        return self.paged((1 + 2 * k) * self.id_bytes * self.n_growing) + float(draws)

    def deviation_bytes(self) -> float:
        """The deviation of a lone column cannot be taken in blocks."""
        return 32 * self.n_growing * (self.n_numbers == 1)


def id_bytes(n_rows: float) -> int:
    return np.dtype(narrow_id_type(int(n_rows))).itemsize


def list_length(given: Any) -> int:
    """Of a parameter that is a number of neighbours or an estimator."""
    return int(given) if isinstance(given, Integral) else getattr(given, "n_neighbors", 1)
