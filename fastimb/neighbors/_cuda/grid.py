"""Choosing the grid of byte codes from a sample. A poor choice costs time, never a neighbour."""

from typing import NamedTuple

import numpy as np

from ..._engine.points import Points
from .._direct import distances
from .._index import spread_out

MOST_CODE = 127
_SAMPLE = 256
_PROBES = 32
_FITTING_SHARES = (1, 0.98, 0.9, 0.7, 0.5, 0.25, 0.1)  # of the rows; the others are clamped


class Grid(NamedTuple):
    centre: np.ndarray
    scale: float  # steps per unit


def choose_grid(pool: Points) -> Grid:
    """The grid on which codes can prove the most of the distance between near rows.

    A coarse one loses it to rounding, and a fine one to clamping.
    """
    sample = pool.only(spread_out(len(pool), _SAMPLE))
    rows = sample.matrix().astype(np.float64)
    centre = np.sort(rows, axis=0)[len(rows) // 2]
    rows -= centre
    probes = spread_out(len(sample), _PROBES)
    squares = distances(sample.only(probes), sample)
    nearest = np.where(squares > 0, squares, np.inf).argmin(axis=1)
    pairs = np.stack([rows[probes], rows[nearest]])
    lengths = np.maximum(np.sqrt(squares[np.arange(len(probes)), nearest]), 1e-150)

    def proven_share(scale: float) -> float:
        scaled = np.clip(pairs * scale, -MOST_CODE, MOST_CODE)
        codes = np.rint(scaled)
        errors = np.linalg.norm(scaled - codes, axis=2).sum(axis=0)
        proven = np.maximum(np.linalg.norm(codes[0] - codes[1], axis=1) - errors, 0)
        return float(np.mean(proven / scale / lengths))

    edges = np.quantile(np.abs(rows).max(axis=1), _FITTING_SHARES, method="higher")
    return Grid(centre, float(max(MOST_CODE / np.maximum(edges, 1e-148), key=proven_share)))
