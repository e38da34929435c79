"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), with the draws and sums of scikit-learn's, so
that a seed gives its centres. Only the rows that a candidate may bring nearer are measured."""

import numpy as np
from numpy.random import RandomState

from .._sklearn_private import seeding_cumsum


def seed_centres(X: np.ndarray, n_clusters: int, random_state: RandomState) -> np.ndarray:
    """An `init` for `KMeans`, which has centred X."""
    count, width = X.shape
    ones = np.ones(count, X.dtype)
    squares = np.einsum("ij,ij->i", X, X, dtype=np.float64)
    # With rows scaled to at most unit length, |c - r|² < nearest[r] shows in a float32 product as
    # 2 c.r + nearest[r] - |r|² > |c|². The floors are the squares less a bound on its rounding.
    unit = max(squares.max(), 1e-300)
    floors = (squares / unit * (1 - (width + 8) * 2.0**-21) - 1e-30).astype(np.float32)
    lines = np.empty((width + 1, count), np.float32)
    lines[:-1] = X.T / np.sqrt(unit)
    lines[-1] = 4

    nearest = np.full(count, np.inf, X.dtype)
    chosen = []
    candidates = random_state.choice(count, 1, p=ones / ones.sum())
    while True:
        factors = 2 * lines[:, candidates].T
        factors[:, -1] = 1
        rows = np.flatnonzero((factors @ lines >= floors[candidates, None]).any(axis=0))
        products = X[candidates].astype(np.float64) @ X[rows].astype(np.float64, copy=False).T
        gaps = (-2 * products + squares[candidates, None] + squares[rows]).astype(X.dtype)
        tried = np.tile(nearest, (len(candidates), 1))
        tried[:, rows] = gaps.clip(0, nearest[rows])
        best = (potentials := tried @ ones[:, None]).argmin()
        chosen.append(candidates[best])
        if len(chosen) == n_clusters:
            return X[chosen]
        nearest = tried[best]
        lines[-1, rows] = nearest[rows] / unit - floors[rows]
        draws = random_state.uniform(size=2 + int(np.log(n_clusters))) * potentials[best]
        candidates = np.searchsorted(seeding_cumsum(nearest), draws).clip(max=count - 1)
