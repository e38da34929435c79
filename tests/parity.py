"""Whether fastimb and imbalanced-learn gave the same rows, judged without fastimb's search."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastimb
from benchmarks.workloads import peer_class
from tests import naive

_SAMPLE_PER_CLASS = 1200
_SAMPLED_RARE_CLASSES = 9


def identical(ours, theirs):
    """After casting: imbalanced-learn widens some float32 output."""
    if not np.array_equal(ours[1], theirs[1]):
        return False
    expected = theirs[0].astype(ours[0].dtype, copy=False)
    if sparse.issparse(expected):
        return (ours[0] != expected).nnz == 0
    return np.array_equal(ours[0], expected)


def agree_on_a_sample(workload, X, y):
    """Compare with imbalanced-learn given a naive search, which orders ties as fastimb does."""
    sizes = [_SAMPLE_PER_CLASS, *[_SAMPLE_PER_CLASS // 3] * _SAMPLED_RARE_CLASSES]
    kept = np.concatenate([np.flatnonzero(y == c)[:n] for c, n in enumerate(sizes)])
    # The peer's condensing follows Hart's rule only where the majority's rows come first.
    if workload.sampler != "CondensedNearestNeighbour":
        kept.sort()
    X, y = X[kept], y[kept]
    if X.dtype.kind == "u":  # the peer's differences wrap around
        X = X.astype(np.float64)
    theirs = workload.make(peer_class(workload.sampler))
    for name, k in theirs.get_params().items():
        if "_neighbors" in name and k and workload.sampler != "NeighbourhoodCleaningRule":
            theirs.set_params(**{name: naive.Neighbors(k + (workload.sampler != "NearMiss"))})
    ours = workload.make(getattr(fastimb, workload.sampler))
    with threadpool_limits(1):  # or the order of the peer's k-means sums varies
        expected = theirs.fit_resample(X, y)
    return identical(ours.fit_resample(X, y), expected)
