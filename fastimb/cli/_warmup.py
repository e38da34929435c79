"""Compile the numerical code ahead of time, as when you build a container image."""

import argparse
import warnings
from typing import Any

_ROWS = 6000  # enough for every index to be worth building
_COLUMNS = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none. NUMBA_CACHE_DIR moves the cache."""


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from ..exceptions import ResamplingWarning

    noise = np.random.default_rng(0).normal(size=(_ROWS, _COLUMNS))
    with warnings.catch_warnings(action="ignore", category=ResamplingWarning):
        for dtype in (np.float32, np.float64):
            _run_samplers(noise.astype(dtype))
            _run_searches(noise.astype(dtype), noise)
            print(f"Compiled the kernels for {np.dtype(dtype)}", flush=True)


def _run_samplers(X: Any) -> None:
    import numpy as np
    from scipy import sparse

    from .._kernels.orders import mend_orders
    from ..combine import SMOTEENN
    from ..over_sampling import ADASYN, SMOTE, SMOTEN, SMOTENC, RandomOverSampler
    from ..tables._statistics import Moments
    from ..under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours

    y = np.arange(_ROWS) % 3 == 0
    repeats = np.sign(X[:, :4])
    few = X[:100]
    for sampler, rows in [
        (RandomOverSampler(), X),
        (SMOTE(metric="cosine"), few),
        # These rows tie, and one is empty, so that the search skips none of its stages.
        (SMOTE(), sparse.eye(300, k=-1, dtype=X.dtype) / 2),
        (ADASYN(), X),
        (SMOTEENN(), repeats),
        (SMOTENC([0]), repeats),
        (SMOTEN(), repeats),
        (EditedNearestNeighbours(kind_sel="mode"), X),
        (CondensedNearestNeighbour(), few),
        (CondensedNearestNeighbour(), sparse.csr_matrix(few)),
    ]:
        sampler.fit_resample(rows, y[: rows.shape[0]])
    SMOTE().fit_resample(few, np.arange(len(few)) % 6 % 5)  # classes that share a search
    Moments().add(X[0])
    nothing = np.empty((0, 0))
    mend_orders(nothing.astype(np.uint32), nothing, nothing, nothing > 0, nothing, np.arange(0))


def _run_searches(X: Any, wide: Any) -> None:
    """Queries may be of a wider type than the rows."""
    import numpy as np

    from .._engine.points import number_points
    from .._engine.threads import Workers
    from ..neighbors import NearestNeighbors
    from ..neighbors._descent import rank_candidates
    from ..neighbors._index import Request

    for queries in (X, wide):
        for count in (1, len(X)):
            NearestNeighbors().fit(X).kneighbors(queries[:count])
        request = Request(number_points(queries[:1]), 1)
        rank_candidates(number_points(X), request, np.zeros((1, 1), np.int32), Workers(1))
