from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._containers.frames import has_index
from .._containers.labels import Labels, as_labels
from .._docs import documented
from .._engine.classes import Classes
from .._engine.draws import Seed
from .._engine.memory import require_memory
from .._engine.notices import warn
from .._engine.parameters import SEED
from .._engine.plan import Plan
from .._engine.targets import OVER, Targets, resolve_targets
from .._glossary import OVER_SAMPLING, SAMPLING
from ..over_sampling.base import BaseOverSampler
from ._calling import AUGMENTER, AUGMENTING, SeededAugmenter
from ._items import Items
from ._schedule import Schedule
from ._tensors import like, untensored

_Maker = Callable[[slice], tuple[Any, Any]]

_ENOUGH_TO_JUDGE = 20  # new rows; fewer may all be unchanged by chance


@documented(SAMPLING, OVER_SAMPLING, AUGMENTING)
class AugmentingOverSampler(BaseOverSampler):
    """Add altered copies of the rare classes' images or texts. The originals come first, unchanged.

    X is an array or tensor whose first axis is the rows, or a list or series. The rows of a class
    take turns, so each is copied equally often, to within one.

    Parameters
    ----------
    {augmenter, sampling_strategy, random_state}

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows to add, by label.
    sample_indices_ : ndarray
        For each output row, the input row that it is or was made from.

    Examples
    --------
    >>> from fastimb.augment import AugmentingOverSampler
    >>> texts = ["thank you", "see you soon", "win a prize"]
    >>> AugmentingOverSampler(str.upper).fit_resample(texts, [0, 0, 1])
    (['thank you', 'see you soon', 'win a prize', 'WIN A PRIZE'], [0, 0, 1, 1])
    """

    _rules = {"augmenter": AUGMENTER, "random_state": SEED}

    # With an attribute named `transform`, a pipeline would take this for a transformer.
    def __init__(
        self,
        augmenter: Callable[..., Any] | None = None,
        *,
        sampling_strategy: Any = "auto",
        random_state: Seed = None,
    ) -> None:
        super().__init__(sampling_strategy)
        self.augmenter = augmenter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__().for_any_rows()
        tags.input_tags.sparse = tags.input_tags.dataframe = False
        tags.sampler_tags.lineage = True
        return tags

    def fit(self, X: Any, y: Any, **params: Any) -> Any:
        """Check the input and resolve `sampling_strategy`, without resampling."""
        self._fit_targets(Items(X), as_labels(untensored(y)))
        return self

    def fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, Any]:
        """Return X and y with the new rows, in the kinds of container that they came in."""
        return self._fit_resample(X, y, **params)

    def _fit_resample(self, X: Any, y: Any) -> Any:
        return self._resample(X, y)[:2]

    def _resample(self, X: Any, y: Any) -> tuple[Any, Any, Plan]:
        copies, make = self._fit_copies(X, y, holds_all=True)
        return (*make(slice(0, len(copies))), copies)

    def _chunk_maker(self, X: Any, y: Any) -> tuple[int, _Maker]:
        copies, make = self._fit_copies(X, y, holds_all=False)
        return len(copies), make

    def _fit_copies(self, X: Any, y: Any, holds_all: bool) -> tuple[Plan, _Maker]:
        """Which rows are copied, and a function that makes a range of the output."""
        items, labels, workers = Items(X), as_labels(untensored(y)), self._workers()
        classes, targets = self._fit_targets(items, labels)
        schedule = Schedule(classes, targets, self.random_state)
        advice = "Ask for fewer, or use iter_resample or fastimb.torch.AugmentedDataset."
        require_memory(len(schedule), 16 + items.row_bytes * holds_all, advice)
        augment, copies = SeededAugmenter(self.augmenter), schedule.copies()
        self.sample_indices_ = copies.base_rows()

        def make(span: slice) -> tuple[Any, Any]:
            new = range(max(span.start, len(items)), span.stop)
            rows = items.joined(span, _new_rows(items, schedule, augment, new), len(new))
            made = rows, like(labels.make(copies, span, classes, workers), y)
            for series in filter(has_index, made):
                series.index = range(span.start, span.stop)
            return made

        return copies, make

    def _fit_targets(self, items: Items, labels: Labels) -> tuple[Classes, Targets]:
        workers = self._workers()
        if len(items) != len(labels):
            raise ValueError(f"X has {len(items):,} rows, but y has {len(labels):,} labels.")
        if not len(items):
            raise ValueError("X has no rows. It needs at least one of each of two classes.")
        classes = labels.encode(workers)
        targets = resolve_targets(self.sampling_strategy, OVER, classes)
        self.sampling_strategy_ = OrderedDict((classes.labels[c], n) for c, n in targets.items())
        return classes, targets


def _new_rows(
    items: Items, schedule: Schedule, augment: SeededAugmenter, positions: range
) -> Iterator[Any]:
    any_changed = False
    for position in positions:
        index = schedule.original(position)
        row = items.rows[index]
        try:
            made = augment(row, schedule.seed(position))
        except Exception as error:
            error.add_note(f"This happened while augmenting row {index} of X.")
            raise
        any_changed = any_changed or not _same(made, row)
        yield made
    if len(positions) >= _ENOUGH_TO_JUDGE and not any_changed:
        warn(f"The augmenter changed none of {len(positions):,} rows, so they are plain copies.")


def _same(made: Any, row: Any) -> bool:
    try:
        return np.array_equal(untensored(made), untensored(row))
    except (TypeError, ValueError, RuntimeError):  # rows of a user's own type may not compare
        return False
