"""Which original each new row starts from, and with what seed."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np
from sklearn.utils import check_random_state

from .._engine.classes import Classes
from .._engine.draws import Seed
from .._engine.plan import Everything, Kept, Plan
from .._engine.targets import Targets


class Schedule:
    """The input, then each class's new rows.

    A class's rows take turns in one shuffled order, which each epoch takes up where the last
    stopped, so no original is used twice before every other has been used once.
    """

    def __init__(self, classes: Classes, targets: Targets, random_state: Seed) -> None:
        generator = check_random_state(random_state)
        self.n_originals = len(classes.codes)
        self._entropy = int(generator.randint(2**63, dtype=np.int64))
        self._turns = [
            (code, count, generator.permutation(classes.members(code)))
            for code, count in targets.items()
            if count
        ]
        self._starts = list(accumulate((n for _, n, _ in self._turns), initial=self.n_originals))

    def __len__(self) -> int:
        return self._starts[-1]

    def original(self, position: int, epoch: int = 0) -> int:
        """The input row that an output row is, or is made from."""
        if position < self.n_originals:
            return position
        part = bisect_right(self._starts, position) - 1
        _, count, members = self._turns[part]
        return int(members[(epoch * count + position - self._starts[part]) % len(members)])

    def seed(self, position: int, epoch: int = 0) -> np.random.SeedSequence:
        """Each row has its own, so it is the same in any order, chunk or process."""
        return np.random.SeedSequence(self._entropy, spawn_key=(epoch, position))

    def copies(self) -> Plan:
        """The first epoch, before any row is altered."""
        new = [Kept(np.resize(members, count), code) for code, count, members in self._turns]
        return Plan([Everything(self.n_originals), *new])
