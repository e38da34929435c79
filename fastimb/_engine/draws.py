"""Random numbers in imbalanced-learn's order, without holding one for every row.

The legacy `RandomState` stream gives the same values whether it is drawn whole or in pieces, so a
long run of draws is kept as one saved state per block and drawn again when it is needed.
"""

from collections.abc import Iterator
from copy import deepcopy
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from .threads import spans

Positions = slice | np.ndarray
Seed = int | RandomState | None

_BLOCK_VALUES = 1 << 16
MOST_HELD = 1 << 21


class Draws:
    """`count` results of one of a generator's methods, to be read at any positions.

    The generator advances past them. With a `width`, each is a row of that many values.
    """

    def __init__(
        self, generator: RandomState, method: str, count: int, *width: int, **keywords: Any
    ) -> None:
        self.count = count
        self._method = method
        self._width = width
        self._keywords = keywords
        self._block = max(1, _BLOCK_VALUES // prod(width))
        self._values = None
        if count * prod(width) <= MOST_HELD:
            self._values = self._draw(generator, count)
            return
        self._template = deepcopy(generator)
        self._states = []
        self._idle: list[RandomState] = []  # reused: to make one costs as much as to draw a block
        self._recent = (-1, np.empty(0))
        for span in spans(count, self._block):
            self._states.append(generator.get_state(legacy=False))
            self._draw(generator, span.stop - span.start)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, at: Positions) -> np.ndarray:
        if self._values is not None:
            return self._values[at]
        size = self._block
        if isinstance(at, slice):
            pieces = [
                self._redraw(block)[max(at.start - block * size, 0) : at.stop - block * size]
                for block in range(at.start // size, (at.stop - 1) // size + 1)
            ]
            return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        order = np.argsort(at, kind="stable")
        blocks, starts = np.unique(at[order] // size, return_index=True)
        groups = zip(blocks, np.split(at[order] % size, starts[1:]), strict=True)
        ordered = np.concatenate([self._redraw(block)[offsets] for block, offsets in groups])
        values = np.empty_like(ordered)
        values[order] = ordered
        return values

    def _draw(self, generator: RandomState, count: int) -> np.ndarray:
        return getattr(generator, self._method)(size=(count, *self._width), **self._keywords)

    def _redraw(self, block: int) -> np.ndarray:
        held, values = self._recent  # one read: threads may replace the pair
        if held != block:
            count = min(self._block, self.count - block * self._block)
            try:
                generator = self._idle.pop()
            except IndexError:
                generator = deepcopy(self._template)
            generator.set_state(self._states[block])
            values = self._draw(generator, count)
            self._idle.append(generator)
            self._recent = (block, values)
        return values


def permutation(generator: RandomState, count: int) -> np.ndarray:
    """`generator.permutation(count)` in the narrowest integers: it cannot be resumed."""
    order = np.arange(count, dtype=np.min_scalar_type(count))
    generator.shuffle(order)
    return order


def restarts(random_state: Seed) -> Iterator[RandomState]:
    """`check_random_state(random_state)` without end, for a method that restarts for each class.

    An integer seed begins its stream afresh each time, sooner than a new generator could be made.

    Parameters
    ----------
    random_state : int, RandomState or None
        A sampler's.

    Examples
    --------
    >>> from fastimb.plans import restarts
    >>> generators = restarts(0)
    >>> next(generators).rand() == next(generators).rand()
    True
    """
    generator = check_random_state(random_state)
    while True:
        yield generator
        if isinstance(random_state, Integral):
            generator.seed(random_state)


def reseed(estimator: Any, generator: RandomState) -> Any:
    """Draw each `random_state` of an estimator and its parts, as scikit-learn's ensembles do."""
    names = sorted(n for n in estimator.get_params() if n.split("__")[-1] == "random_state")
    return estimator.set_params(**{name: generator.randint(2**31 - 1) for name in names})
