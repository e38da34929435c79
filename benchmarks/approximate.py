"""Recall against time for the 5-neighbour graph: the inverted file beside warm pynndescent."""

from functools import partial

import numpy as np

from benchmarks import measure, publish
from benchmarks.workloads import synthetic
from fastimb.neighbors import NearestNeighbors

K = 5
TARGETS = (0.8, 0.9, 0.95, 0.99, 0.999)
GRAPH_WIDTHS = (10, 15, 20, 30)
_CHECKED_ROWS = 10_000


def _ours(X, algorithm, recall=0.95):
    return NearestNeighbors(algorithm=algorithm, recall=recall).fit(X).kneighbors()[1]


def _theirs(X, width):
    from pynndescent import NNDescent

    return NNDescent(X, n_neighbors=width, random_state=0).neighbor_graph[0][:, : K + 1]


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    X = synthetic(given.rows, 32, 0.05)[0]
    _ours(X[:20_000], "approximate"), _theirs(X[:20_000], 15)
    exact, truth = measure.timed(partial(_ours, X, "auto"))
    checked = np.random.default_rng(0).choice(len(X), min(len(X), _CHECKED_ROWS), replace=False)

    def run(call):
        seconds, found = measure.timed(call)
        return seconds, (truth[checked, :, None] == found[checked, None]).any(axis=2).mean()

    curves = {
        "fastimb approximate": {
            f"recall={r}": run(partial(_ours, X, "approximate", r)) for r in TARGETS
        },
        "pynndescent": {f"n_neighbors={n}": run(partial(_theirs, X, n)) for n in GRAPH_WIDTHS},
        "fastimb exact": {"": (exact, 1.0)},
    }
    rows = [
        [name, setting, publish.figure(seconds), f"{recall:.4f}"]
        for name, curve in curves.items()
        for setting, (seconds, recall) in curve.items()
    ]
    text = publish.table(["Search", "Setting", "Time, s", "Recall"], rows)
    publish.publish_times("approximate", text, given.write)
    if given.write:
        chart = publish.axes(7, 4)
        for name, curve in curves.items():
            chart.plot(*zip(*curve.values(), strict=True), "o-", label=name)
        chart.set(xlabel="Seconds", ylabel="Recall of the 5 nearest", xlim=0)
        chart.legend(frameon=False, loc="lower right")
        publish.save(chart, "recall")


if __name__ == "__main__":
    main()
