"""Rows as the search sees them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._kernels.distance import DenseTable, SparseTable
from .._kernels.jit import frozen
from .draws import Positions

_NO_CODES = frozen(np.empty((0, 0), np.int32))
_EMPTY = frozen(np.empty((0, 0)))

# A regular tetrahedron with edges just under 1, so that rounding cannot stretch one past 1.
_CORNERS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * (0.999 / 8**0.5)
_MOST_SKETCHED_CLASSES = 4
_MOST_TABLED_LEVELS = 512


@dataclass(frozen=True)
class Points:
    """The `members` of a table. They ascend, and a tie in distance goes to the earlier one."""

    table: Any  # a DenseTable or a SparseTable
    members: np.ndarray
    n_columns: int

    def __len__(self) -> int:
        return len(self.members)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.table, SparseTable)

    @property
    def has_categories(self) -> bool:
        return not self.is_sparse and self.table.codes.shape[1] > 0

    def only(self, positions: Positions) -> Self:
        """Some of these points, on the same table."""
        return replace(self, members=np.ascontiguousarray(self.members[positions]))

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each sparse member would start among their entries, and those entries' places."""
        firsts = self.table.starts[self.members]
        sizes = self.table.starts[self.members + 1] - firsts
        starts = np.append(0, sizes.cumsum())
        return starts, np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])

    def matrix(self) -> Any:
        """The members' numbers, followed by the sketch of any categories."""
        if self.is_sparse:
            starts, entries = self.entries()
            cells = self.table.values[entries], self.table.indices[entries], starts
            return sparse.csr_matrix(cells, (len(self), self.n_columns))
        numbers = self.table.numbers
        return numbers if len(self) == len(numbers) else numbers[self.members]


def number_points(numbers: Any, members: np.ndarray | None = None) -> Points:
    """From a float32 or float64 matrix, dense or CSR."""
    n_rows, n_columns = numbers.shape
    members = np.arange(n_rows) if members is None else members
    if sparse.issparse(numbers):
        return Points(sparse_table(numbers), members, n_columns)
    table = DenseTable(frozen(numbers), n_columns, _NO_CODES, 0.0, _EMPTY, _EMPTY)
    return Points(table, members, n_columns)


def sparse_table(matrix: Any) -> SparseTable:
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseTable(
        frozen(matrix.indptr, np.int64),
        frozen(matrix.indices, np.int64),
        frozen(matrix.data, np.float64),
    )


def mixed_points(numbers: Any, ranks: np.ndarray, penalty: float) -> Points:
    """Numbers and categories: each unequal rank adds `penalty` to the squared distance.

    The sketch puts a column's levels on the corners of a tetrahedron, commonest first. Points
    from two calls can be compared only if their levels were `ranked_by_count` together.
    """
    if sparse.issparse(numbers):
        return number_points(spelled_out(numbers, ranks, ranks.max(axis=0) + 1, penalty))
    corners = _CORNERS * penalty**0.5
    sketches = [corners.take(column % len(corners), axis=0) for column in ranks.T]
    return _sketched(numbers, sketches, ranks, penalty, _EMPTY, _EMPTY)


def ranked_by_count(codes: np.ndarray) -> np.ndarray:
    return np.argsort(-np.bincount(codes), kind="stable").argsort().astype(np.int32)[codes]


def spelled_out(numbers: Any, codes: np.ndarray, levels: np.ndarray, penalty: float) -> Any:
    """Sparse coordinates, with one entry for each category, that give the mixed distance."""
    columns = codes + np.cumsum(levels) - levels
    heights = np.full(columns.size, (penalty / 2) ** 0.5)
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    held = sparse.csr_matrix((heights, columns.ravel(), starts), (len(codes), levels.sum()))
    return sparse.hstack([sparse.csr_matrix(numbers), held], format="csr")


def profile_terms(profiles: np.ndarray) -> np.ndarray:
    """`DenseTable.terms`, where they are few enough to stay in the cache."""
    tabled = profiles if len(profiles) <= _MOST_TABLED_LEVELS else profiles[:0]
    return frozen(np.square(sum(np.abs(shares[:, None] - shares) for shares in tabled.T)))


def profile_points(codes: np.ndarray, profiles: np.ndarray, terms: np.ndarray) -> Points:
    """Categories under the value difference metric. Codes are rows of `profiles`.

    A profile's shares sum to 1, so the gaps between two sum to 0, and their squared L1 norm is
    at least twice their squared L2 norm. Two unequal profiles differ by far more than rounding.
    The sketch keeps the classes whose shares vary most.
    """
    telling = np.argsort(-profiles.var(axis=0), kind="stable")[:_MOST_SKETCHED_CLASSES]
    sketch = profiles[:, telling] * (0.99 * 2**0.5)
    sketches = [sketch[column] for column in codes.T]
    return _sketched(np.empty((len(codes), 0)), sketches, codes, 0.0, frozen(profiles), terms)


def _sketched(
    numbers: np.ndarray,
    sketches: list[np.ndarray],
    codes: np.ndarray,
    penalty: float,
    profiles: np.ndarray,
    terms: np.ndarray,
) -> Points:
    columns = frozen(np.concatenate([numbers, *sketches], axis=1, dtype=np.float64))
    codes = frozen(codes, np.int32)
    table = DenseTable(columns, numbers.shape[1], codes, float(penalty), profiles, terms)
    return Points(table, np.arange(len(codes)), columns.shape[1])
