"""Altered copies of the rare classes' rows: which are copied, and how any augmenter is called."""

import inspect
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._containers.labels import Labels, as_labels
from .._docs import documented
from .._engine.classes import Classes
from .._engine.draws import Seed
from .._engine.notices import warn
from .._engine.parameters import NONE, Rule
from .._engine.plan import Everything, Kept, Plan
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from .._planning.dataset import open_dataset
from ..over_sampling.base import BaseOverSampler
from ..plans import Dataset, PlannedSampler, with_parameters
from ._containers import Items, is_tensor, like, untensored
from ._images import ImageAugmenter, is_image, with_pixels
from ._text import TextAugmenter

AUGMENTING = """
augmenter : callable, default=None
    Takes a copy of one row and returns a new row; torchvision and albumentations transforms
    serve as they are. If it has a parameter `rng`, it is given a seeded NumPy generator;
    otherwise the global generators of Python, NumPy and PyTorch are seeded for each call and
    then put back. None is `TextAugmenter()` for text and `ImageAugmenter()` for the rest.
"""
AUGMENTER = NONE | Rule(
    "a function or a transform object", lambda f: callable(f) and not isinstance(f, type)
)
_ENOUGH_TO_JUDGE = 20  # new rows; fewer may all be unchanged by chance


class Schedule(Plan):
    """The plan of the first epoch, which is the input and then each class's new rows.

    A class's rows take turns in one shuffled order, which each epoch takes up where the last
    stopped, so no original is used twice before every other has been used once.
    """

    def __init__(self, classes: Classes, targets: Targets, augmenter: Any, seed: Seed) -> None:
        generator = check_random_state(seed)
        self._augment = SeededAugmenter(augmenter)
        self._entropy = int(generator.randint(2**63, dtype=np.int64))
        self._turns: dict = {
            c: generator.permutation(classes.members(c)) for c in targets if targets[c]
        }
        new = [Kept(np.resize(members, targets[c]), c) for c, members in self._turns.items()]
        super().__init__([Everything(len(classes.codes)), *new])

    def original(self, position: int, epoch: int = 0) -> int:
        """The input row that the new row at this position is made from."""
        part, at, _ = next(self.pieces(slice(position, position + 1)))
        members = self._turns[part.code]
        return int(members[(epoch * len(part) + at.start) % len(members)])

    def altered(self, row: Any, position: int, epoch: int = 0) -> Any:
        """Each new row has a seed of its own, so it is the same in any order, chunk or process."""
        return self._augment(
            row, np.random.SeedSequence(self._entropy, spawn_key=(epoch, position))
        )

    def new_rows(self, originals: Any, positions: range) -> Iterator[Any]:
        any_changed = False
        for position in positions:
            row = originals[index := self.original(position)]
            try:
                made = self.altered(row, position)
            except Exception as error:
                error.add_note(f"This happened while augmenting row {index} of X.")
                raise
            any_changed = any_changed or not _same(made, row)
            yield made
        if len(positions) >= _ENOUGH_TO_JUDGE and not any_changed:
            warn(
                f"The augmenter changed none of {len(positions):,} rows, so they are plain copies."
            )


class SeededAugmenter:
    """A user's callable, or for None the default that suits each row."""

    def __init__(self, augmenter: Any) -> None:
        self._packages = {kind.__module__.partition(".")[0] for kind in type(augmenter).__mro__}
        # Seeding an albumentations transform changes it, and the user may use it elsewhere.
        self._augmenter = deepcopy(augmenter) if "albumentations" in self._packages else augmenter
        self._takes_rng = _takes_rng(augmenter)

    def __call__(self, row: Any, seed: np.random.SeedSequence) -> Any:
        if self._augmenter is None:
            return _default_for(row)(row, np.random.default_rng(seed))
        # deepcopy would copy all the storage that a tensor is a view of.
        row = row.clone() if is_tensor(row) else deepcopy(row)
        if self._takes_rng:
            made = self._augmenter(row, rng=np.random.default_rng(seed))
        else:
            number = int(seed.generate_state(1)[0])
            with _seeded_globals(number):
                made = self._call_plainly(row, number)
        if made is None:
            raise TypeError("The augmenter returned None. It must return the new row.")
        return made

    def _call_plainly(self, row: Any, seed: int) -> Any:
        if "albumentations" in self._packages:
            if hasattr(self._augmenter, "set_random_seed"):  # older ones use the global generators
                self._augmenter.set_random_seed(seed)
            return with_pixels(partial(_as_keyword, self._augmenter), row)
        # torchvision's transforms want tensors with a channel axis; v2 hands arrays back unchanged.
        is_flat = is_tensor(row) and row.ndim == 2 and "torchvision" in self._packages
        if is_flat or (self._packages & {"torchvision", "torch"} and isinstance(row, np.ndarray)):
            return with_pixels(partial(_as_tensor, self._augmenter), row)
        return self._augmenter(row)


def _default_for(row: Any) -> Any:
    if isinstance(row, str):
        return TextAugmenter()
    if is_image(row):
        return ImageAugmenter()
    raise TypeError(
        f"A row is a {type(row).__name__}, which is neither text nor an image. Drop or fill "
        "missing rows, or pass a function of your own as augmenter."
    )


def _as_keyword(transform: Any, pixels: np.ndarray) -> np.ndarray:
    made = transform(image=pixels)["image"]
    if is_tensor(made):
        raise TypeError("The augmenter ends by making a tensor. Take that step out of it.")
    return np.atleast_3d(made)


def _as_tensor(transform: Any, pixels: np.ndarray) -> np.ndarray:
    made = transform(sys.modules["torch"].from_numpy(pixels).permute(2, 0, 1))
    return untensored(made.permute(1, 2, 0)) if is_tensor(made) else np.atleast_3d(made)


def _takes_rng(augmenter: Any) -> bool:
    try:
        return "rng" in inspect.signature(augmenter).parameters
    except (TypeError, ValueError):  # None, or a built-in with no signature
        return False


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch, and put them back afterwards."""
    with ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        random.seed(seed)
        afterwards.callback(np.random.set_state, np.random.get_state())
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed every GPU
        yield


@documented(AUGMENTING)
@with_parameters
class AugmentingOverSampler(PlannedSampler, BaseOverSampler):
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

    Notes
    -----
    An augmenter must keep the shape and type of an array's rows. A torchvision transform is given
    arrays as tensors with the channels first. Pass an albumentations transform itself, and not a
    function around it, so that it can be seeded. The global generators that are seeded for other
    callables must not be shared with another thread. In a pipeline, a copy has the `sample_weight`
    of its original.

    Examples
    --------
    >>> from fastimb.augment import AugmentingOverSampler
    >>> texts = ["thank you", "see you soon", "win a prize"]
    >>> AugmentingOverSampler(str.upper).fit_resample(texts, [0, 0, 1])
    (['thank you', 'see you soon', 'win a prize', 'WIN A PRIZE'], [0, 0, 1, 1])
    """

    # With an attribute named `transform`, a pipeline would take this for a transformer.
    augmenter: Callable[..., Any] | None = field(default=None, kw_only=False)
    random_state: Seed = None

    _rules = {"augmenter": AUGMENTER}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        return Schedule(data.classes, targets, self.augmenter, self.random_state)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__().for_any_rows()
        tags.input_tags.sparse = tags.input_tags.dataframe = False
        tags.sampler_tags.plans = False  # a table or a file would get the copies unaltered
        return tags

    def _open(self, X: Any, y: Any) -> Dataset:
        labels = Labels(untensored(y), partial(like, model=y)) if is_tensor(y) else as_labels(y)
        return open_dataset(Items(X), labels, self._checked_workers())

    def _resolve(self, data: Dataset) -> Targets:
        return self._targets(data)  # images and texts have no features to count


def _same(made: Any, row: Any) -> bool:
    try:
        return np.array_equal(untensored(made), untensored(row))
    except (TypeError, ValueError, RuntimeError):  # rows of a user's own type may not compare
        return False
