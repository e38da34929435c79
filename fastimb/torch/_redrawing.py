"""A SMOTE or ADASYN plan with the same neighbours and new random draws.

A shuffled batch reads a few draws from anywhere in the epoch. So each is a hash of its position,
where the samplers' own stream would have to be held, or replayed a block at a time.
"""

from dataclasses import replace

import numpy as np

from .._engine.draws import Draws, Positions
from .._engine.plan import Part, Plan
from ..plans import Interpolated


def redrawn(plan: Plan, entropy: int, epoch: int) -> Plan:
    sequence = np.random.SeedSequence(entropy, spawn_key=[epoch])
    keys = sequence.generate_state(2 * len(plan.parts), np.uint64).reshape(-1, 2)
    return Plan(_redrawn_part(part, *pair) for part, pair in zip(plan.parts, keys, strict=True))


def _redrawn_part(part: Part, pick_key: np.uint64, step_key: np.uint64) -> Part:
    if not isinstance(part, Interpolated):  # the originals, or copies of a class's only row
        return part
    # ADASYN fixes each base row's share, and picks only the neighbour.
    bound = part.neighbors.size if part.counts is None else part.neighbors.shape[1]
    picks, steps = _HashedDraws(pick_key, len(part), bound), _HashedDraws(step_key, len(part))
    return replace(part, picks=picks, steps=steps)


class _HashedDraws(Draws):
    """Integers below `bound`, or without one floats in [0, 1), from the SplitMix64 generator."""

    def __init__(self, key: np.uint64, count: int, bound: int | None = None) -> None:
        self.count, self._key, self._bound = count, key, bound

    def __getitem__(self, at: Positions) -> np.ndarray:
        positions = np.arange(at.start, at.stop) if isinstance(at, slice) else at
        bits = self._key + positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> 31
        if self._bound is None:
            return (bits >> 11) * 2.0**-53
        return (bits % np.uint64(self._bound)).astype(np.int64)
