"""All that a method is given."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from .._containers import as_rows
from .._containers.frames import has_index
from .._containers.labels import Labels
from .._engine.classes import Classes, Groups
from .._engine.draws import Draws
from .._engine.limits import require_memory
from .._engine.plan import Plan
from .._engine.rows import Rows, checked_ids
from .._engine.threads import Workers, rows_per_task, spans
from .search import Search

Xy = tuple[Any, Any]  # the rows and their labels, each in its own container


@dataclass(frozen=True)
class Dataset:
    """All that a method is given, whatever holds the rows. `len` counts them.

    A row's id is its position in the input. The draws can be indexed as arrays are, by a slice or
    by an array of positions, but a long run is drawn again when it is read and takes no memory.

    Attributes
    ----------
    classes : Classes
        The labels.

    Methods
    -------
    numbers(ids)
        These rows as a dense float64 matrix. Of a table, the scaled number columns come first,
        with each null at its column's mean, and then an indicator for each common category.
    for_estimator(ids)
        These rows for a model: in the container that X came in, or of a table as `numbers`.
    integers(generator, bound, count)
        Draws from 0 to `bound` - 1. They advance the generator, a NumPy `RandomState`.
    uniforms(generator, count)
        Draws from [0, 1).
    normals(generator, count, width)
        Rows of standard normal draws.

    Examples
    --------
    >>> from fastimb.plans import dataset
    >>> data = dataset([[0], [1], [2], [3], [4]], list("ababa"))
    >>> len(data), data.numbers(data.classes.members(1)).tolist()
    (5, [[1.0], [3.0]])
    """

    rows: Rows
    classes: Classes
    workers: Workers
    groups: Groups | None = None
    is_table: bool = False  # which is refused where arrays only get a warning
    is_scaled: bool = False  # a table at the default scale, which owes imbalanced-learn no rows
    labels: Any = None  # the way back to y's container
    index: Any = None  # of a pandas frame, if the output keeps it

    search_type: ClassVar[type[Search]] = Search
    is_in_memory: ClassVar[bool] = True  # or else nothing as long as a column may be kept
    require_memory = staticmethod(require_memory)

    def __len__(self) -> int:
        return self.rows.shape[0]

    def numbers(self, ids: np.ndarray) -> np.ndarray:
        ids = checked_ids(ids, len(self), "ids")
        block = self.rows.numbers(ids if len(ids) else np.arange(1))[: len(ids)]
        return np.array(block.toarray() if sparse.issparse(block) else block, np.float64)

    def for_estimator(self, ids: np.ndarray) -> Any:
        return self.rows.for_estimator(checked_ids(ids, len(self), "ids"), self.workers)

    def integers(self, generator: RandomState, bound: int, count: int) -> Draws:
        return Draws(generator, "randint", count, low=bound, dtype=np.int64)

    def uniforms(self, generator: RandomState, count: int) -> Draws:
        return Draws(generator, "random_sample", count)

    def normals(self, generator: RandomState, count: int, width: int) -> Draws:
        return Draws(generator, "standard_normal", count, width)

    def picks(self, generator: RandomState, bound: int, count: int) -> Draws | np.ndarray:
        """As `integers`, for rows that `sample_indices_` will list, and so drawn only once."""
        picks = np.empty(count, np.min_scalar_type(bound))
        for span in spans(count, rows_per_task(0)):
            picks[span] = generator.randint(bound, size=span.stop - span.start, dtype=np.int64)
        return picks

    def after(self, plan: Plan) -> "Dataset":
        """The plan's output, for another method."""
        classes = self.classes.recoded(plan.codes(self.classes))
        if groups := self.groups:
            groups = replace(groups, codes=groups.codes[plan.base_rows(dtype=classes.id_type)])
        return replace(self, rows=self._rows_after(plan), classes=classes, groups=groups)

    def _rows_after(self, plan: Plan) -> Rows:
        return self.rows.after(plan, self.workers)

    def make(self, plan: Plan, span: slice | None = None) -> Xy:
        """X and y for the plan's output, or for a range of it."""
        span = span or slice(0, len(plan))
        X = self.rows.make(plan, span, self.workers)
        y = self.labels.make(plan, span, self.classes, self.workers)
        kept = None if self.index is None else self.index[plan.base_rows(span)]
        for made in filter(has_index, (X, y)):
            # Counting from the start of the range makes chunks add up to the whole.
            made.index = range(span.start, span.stop) if kept is None else kept
        return X, y

    def restore(self, X: Any, y: Any) -> Xy:
        """What a user's own resampling function returned, in the containers of the input."""
        X = self.rows.restore(X)
        y = self.labels.restore(np.asarray(y))
        if has_index(X) and has_index(y):
            y.index = X.index
        return X, y


def open_dataset(
    X: Any, labels: Labels, workers: Workers, whole_rows: bool = False, keeps_index: bool = False
) -> Dataset:
    rows = as_rows(X, whole_rows)
    if rows.shape[0] != labels.count:
        raise ValueError(f"X has {len(rows):,} rows, but y has {labels.count:,} labels.")
    index = X.index if keeps_index and has_index(X) else None
    return Dataset(rows, labels.encode(workers), workers, labels=labels, index=index)
