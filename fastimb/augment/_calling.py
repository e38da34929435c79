"""Calling any augmenter in one way: on a copy of the row, with randomness from one seed."""

import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from .._engine.parameters import NONE, Rule
from ._images import ImageAugmenter, is_image, with_pixels
from ._tensors import is_tensor, untensored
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
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state() if torch else None
    try:
        random.seed(seed)
        np.random.seed(seed)
        if torch:
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed every GPU
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
