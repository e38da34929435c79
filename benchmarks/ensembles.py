"""The four ensembles' fits beside imbalanced-learn's, with their probabilities compared."""

import imblearn.ensemble
import numpy as np

import fastimb.ensemble
from benchmarks import measure, publish
from benchmarks.workloads import synthetic

NAMES = [
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
]


def compared(name, X, y):
    models = [getattr(kit, name)(random_state=0) for kit in (imblearn.ensemble, fastimb.ensemble)]
    for model in models:
        model.set_params(**{"n_jobs": -1} if "n_jobs" in model.get_params() else {})
    fits = [lambda model=model: model.fit(X, y) for model in models]
    theirs, ours = measure.best_in_turns(*fits, rounds=2)
    gap = np.abs(np.subtract(*(model.predict_proba(X[:5000]) for model in models))).max()
    return [name, *map(publish.figure, (theirs, ours, theirs / ours)), f"{gap:.0e}"]


def main():
    measure.restart_with_plain_blas()
    given = publish.parser(__doc__).parse_args()
    X, y = synthetic(200_000, 16, 0.005)
    header = ["Ensemble", "Peer, s", "fastimb, s", "Ratio", "Largest gap in probability"]
    table = publish.table(header, [compared(name, X, y) for name in NAMES])
    publish.publish_times("ensembles", table, given.write)


if __name__ == "__main__":
    main()
