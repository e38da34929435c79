"""The self-paced ensemble and SMOGN beside other libraries', which pin their own dependencies.

Each peer runs in the Python that is given for it, by `benchmarks/outside_peers.py`.
"""

import pickle
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from benchmarks import measure, publish
from benchmarks.large_data import load
from fastimb.ensemble import SelfPacedEnsembleClassifier
from fastimb.ensemble._self_paced import self_paced
from fastimb.regression import SMOGN, relevance

SEEDS = range(5)


def ask(python, function, *arguments):
    """The seconds that the peer took, and its answer."""
    script, sent = Path(__file__).with_name("outside_peers.py"), pickle.dumps((function, arguments))
    done = subprocess.run([python, "-I", script], input=sent, stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def self_paced_table(python, folder):
    generator, rows = np.random.RandomState(0), []
    hardness, alphas = generator.beta(0.3, 2, 50_000), [0.01, 0.3, 1, 1e16]
    edges = np.linspace(hardness.min(), hardness.max(), 6)
    for alpha in alphas:
        drawn = self_paced(hardness, 997, alpha, 5, generator)
        theirs = ask(python, "self_paced_draws", hardness, 997, alpha)[1]
        assert np.array_equal(*(np.histogram(hardness[at], edges)[0] for at in (drawn, theirs)))
    for name in ("mammography", "covertype_4v2"):
        X, y = load(folder, name)
        X, X_test, y, y_test = train_test_split(X.to_numpy(float), y, stratify=y, random_state=0)
        ours, theirs = [], []
        for seed in SEEDS:
            model = SelfPacedEnsembleClassifier(random_state=seed)
            ours.append((measure.timed(partial(model.fit, X, y))[0], model.predict_proba(X_test)))
            theirs.append(ask(python, "self_paced_ensemble", X, y, X_test, seed))
        cells = []
        for runs in (ours, theirs):
            scores = [average_precision_score(y_test, made[:, 1]) for _, made in runs]
            seconds = publish.figure(min(seconds for seconds, _ in runs))
            cells += [f"{np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}", seconds]
        rows.append([name, *cells])
    return publish.table(["Average precision", "fastimb", "Fit, s", "Peer", "Fit, s"], rows)


def smogn_table(python, count=10_000):
    X = np.random.RandomState(0).normal(size=(count, 8))
    y = np.sinh(X[:, 0]) + X[:, 1] / 10
    for extremes in ("both", "high", "low"):
        theirs = ask(python, "relevance", y, extremes)[1]
        np.testing.assert_allclose(relevance(y, extremes)(y), theirs, rtol=0, atol=1e-14)
    rows, heights = [], relevance(y)
    for strategy in ("balance", "extreme"):
        sampler = SMOGN(sampling_strategy=strategy, random_state=0)
        sampler.fit_resample(X, y)  # compiles
        ours = measure.best_time(partial(sampler.fit_resample, X, y))
        for name, run in [("fastimb", ours), ("peer", ask(python, "smogn", X, y, strategy))]:
            seconds, (made, values) = run
            bins = np.sign(values) * (heights(values) >= 0.5)
            sizes = " / ".join(f"{np.sum(bins == side):,}" for side in (-1, 0, 1))
            moments = (
                f"{v.mean():.3f} ± {v.std():.3f}" for v in (values[bins > 0], made[bins > 0, 0])
            )
            rows.append([f"{strategy}, {name}", sizes, *moments, publish.figure(seconds)])
    header = [f"{count:,} x 8", "Low / common / high rows", "High rows' y", "Their x₀", "Seconds"]
    return publish.table(header, rows)


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument("--imbens", help="a Python that has imbalanced-ensemble 0.2.3")
    parser.add_argument("--imbreg", help="a Python that has imbreg 0.1.3")
    parser.add_argument("--data", type=Path, help="a folder of sets, for --imbens")
    given = parser.parse_args()
    if given.imbens:
        text = self_paced_table(given.imbens, given.data)
        publish.publish("imbens", text, given.write)
    if given.imbreg:
        publish.publish("imbreg", smogn_table(given.imbreg), given.write)


if __name__ == "__main__":
    main()
