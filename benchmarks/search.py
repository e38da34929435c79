"""The exact search beside other libraries', and "auto" beside the algorithms that it picks from.

Libraries that are not installed are left out: see the extra `peers`.
"""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import measure, publish
from benchmarks.workloads import noise, synthetic
from fastimb.neighbors import NearestNeighbors

K = 6
SEARCHES = [(synthetic, 1_000_000, 4), (synthetic, 500_000, 8), (synthetic, 50_000, 32)]
SEARCHES += [
    (synthetic, 20_000, 256),
    (noise, 200_000, 8),
    (noise, 50_000, 32),
    (noise, 20_000, 256),
]
_SLOW_SECONDS = 10
_TRIAL_QUERIES = 500


def _estimator(module, X):
    search = import_module(module).NearestNeighbors(n_neighbors=K, n_jobs=-1).fit(X)
    return partial(search.kneighbors, return_distance=False)


def _faiss(X):
    index = import_module("faiss").IndexFlatL2(X.shape[1])
    index.add(X)
    return lambda queries: index.search(queries, K)[1]


def _pykdtree(X):
    tree = import_module("pykdtree.kdtree").KDTree(X)
    return lambda queries: tree.query(queries, K)[1]


def _scipy(X):
    tree = cKDTree(X)
    return lambda queries: tree.query(queries, K, workers=-1)[1]


PEERS = {
    "scikit-learn": partial(_estimator, "sklearn.neighbors"),
    "intelex": partial(_estimator, "sklearnex.neighbors"),
    "faiss flat": _faiss,
    "pykdtree": _pykdtree,
    "cKDTree": _scipy,
}


def _ours(X, algorithm):
    return NearestNeighbors(n_neighbors=K, algorithm=algorithm).fit(X).kneighbors(X)[1]


def _peer_time(build, X, expected):
    """Seconds to build and search. A slow search is timed on a part of the queries, and scaled."""
    try:
        build(X[:100])(X[:100])
    except (ImportError, ValueError):  # pykdtree takes at most 127 columns
        return None, False
    building, search = measure.timed(partial(build, X))
    each = measure.timed(partial(search, X[:_TRIAL_QUERIES]))[0] / _TRIAL_QUERIES
    count = min(len(X), int(_SLOW_SECONDS / each))
    seconds, found = measure.best_time(partial(search, X[:count]))
    assert np.mean(np.sort(found) == np.sort(expected[:count])) > 0.99  # they rank in float32
    return building + seconds * len(X) / count, count < len(X)


def main():
    measure.restart_with_plain_blas()
    write = publish.parser(__doc__).parse_args().write
    beside_peers, beside_own = [], []
    for source, count, width in SEARCHES:
        X, name = source(count, width, 0.05)[0], f"{source.__name__} {count:,} x {width}"
        _ours(X[:5000], "tree")
        algorithms = ("auto", "tree", "brute") if count <= 200_000 else ("auto", "tree")
        calls = [partial(_ours, X, algorithm) for algorithm in algorithms]
        expected = calls[0]()
        assert all(np.array_equal(call(), expected) for call in calls[1:])
        auto, *own = measure.best_in_turns(*calls, rounds=3)
        cells = [*map(publish.figure, [auto, *own]), ""][:3]
        beside_own.append([name, *cells, f"{auto / min(own):.2f}"])
        if source is synthetic:
            times = [_peer_time(build, X, expected) for build in PEERS.values()]
            cells = ["~" * part + f"{publish.figure(t / auto)}x" if t else "" for t, part in times]
            beside_peers.append([name, publish.figure(auto), *cells])
    header = ["Rows", "fastimb, s", *PEERS]
    publish.publish_times("peers", publish.table(header, beside_peers), write)
    header = ["Rows", "auto, s", "tree, s", "brute, s", "auto / best"]
    print(publish.table(header, beside_own))


if __name__ == "__main__":
    main()
