"""Compile the kernels into their cache on disk, as when building a container image."""

import argparse
import warnings

_ROWS = 6000  # enough for every index to be worth building
_COLUMNS = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none. NUMBA_CACHE_DIR moves the cache."""


def run(arguments: argparse.Namespace) -> None:
    import numpy as np
    from scipy import sparse

    from ..combine import SMOTEENN
    from ..exceptions import ResamplingWarning
    from ..over_sampling import ADASYN, SMOTE, SMOTEN, SMOTENC, RandomOverSampler
    from ..tables._moments import Moments
    from ..under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours, NearMiss

    generator = np.random.default_rng(0)
    noise, y = generator.normal(size=(_ROWS, _COLUMNS)), np.arange(_ROWS) % 3 == 0
    with warnings.catch_warnings(action="ignore", category=ResamplingWarning):
        for dtype in (np.float32, np.float64):
            X = noise.astype(dtype)
            repeats = np.sign(X[:, :4])
            for sampler, rows in [
                (RandomOverSampler(), X),
                (SMOTE(), X[:100]),
                (SMOTE(), sparse.csr_matrix(X[:100])),
                (ADASYN(), X),
                (ADASYN(algorithm="brute"), X),
                (ADASYN(algorithm="approximate"), X),
                (SMOTEENN(), repeats),
                (SMOTENC([0]), repeats),
                (SMOTEN(), repeats),
                (EditedNearestNeighbours(kind_sel="mode"), X),
                (NearMiss(version=2), X[:100]),
                (CondensedNearestNeighbour(), X[:100]),
            ]:
                sampler.fit_resample(rows, y[: rows.shape[0]])
            Moments().add(X[0])
            print(f"Compiled the kernels for {np.dtype(dtype)}", flush=True)
