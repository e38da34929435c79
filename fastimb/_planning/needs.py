"""What a job tells a sampler before it reads a row, and what the sampler says that it needs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._engine.draws import MOST_HELD


class Needs(NamedTuple):
    """What a sampler's method will hold, read and make.

    Attributes
    ----------
    held_bytes : float
        The most that its own arrays take at once. A job gives the rest of its budget to blocks.
    counts : ndarray
        The rows that it expects to leave in each class.
    is_exact : bool
        Whether it meets those counts on any rows.
    reads_only_growing : bool
        Whether it reads no rows but those of the classes that grow. A job then keeps no others.

    Examples
    --------
    >>> from fastimb import ADASYN
    >>> class Exact(ADASYN):
    ...     def needs(self, work):
    ...         return super().needs(work)._replace(is_exact=self.exact_counts)
    """

    held_bytes: float
    counts: np.ndarray
    is_exact: bool = False
    reads_only_growing: bool = False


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

    Methods
    -------
    growth_bytes(k)
        What `Growth` and `Search.class_neighbors` hold, with the draws of `Interpolated` rows.
    counting_bytes()
        What `Search.count_others` holds, with a few numbers for each row that it counts for.
    editing_bytes()
        What `Search.agreeing_rows` holds.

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
    targets: tuple[int, ...] = ()  # the codes of the classes to resample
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

    def growth_bytes(self, k: Any = 0) -> float:
        # Short runs of draws are held; long ones keep a generator for each block.
        draws = np.where(self.new > MOST_HELD, 0.1 * self.new, 16 * self.new).sum()
        return self.paged((1 + 2 * list_length(k)) * self.id_bytes * self.n_growing) + float(draws)

    def counting_bytes(self) -> float:
        return self.paged(self.id_bytes * self.n_rows) + 48 * self.n_growing

    def editing_bytes(self) -> float:
        return self.paged((3 * self.id_bytes + 3) * self.n_rows)

    def deviation_bytes(self) -> float:
        """The deviation of a lone column cannot be taken in blocks."""
        return 32 * self.n_growing * (self.n_numbers == 1)


def id_bytes(n_rows: float) -> int:
    return 4 if n_rows < 2**31 else 8


def list_length(given: Any) -> int:
    """Of a parameter that is a number of neighbours or an estimator."""
    return int(getattr(given, "n_neighbors", given))
