"""What dropping most of the majority costs and saves, on a simulation and on real tables."""

from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import fastimb
from benchmarks import measure, publish
from fastimb.ensemble import SelfPacedEnsembleClassifier
from fastimb.pipeline import make_pipeline
from tests import naive

# A flight that never left often has no aircraft on record, so these columns hint at the label.
AIRCRAFT = ["plane_year", "seats"]
SETS = ("flights", "flights-without-aircraft", "covertype_4v2", "donors", "mammography")
COEFFICIENTS = np.array([-5.0, 1.0, -0.5, 0.25, 0.0])


def simulation_table(count=2_000_000):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(count, len(COEFFICIENTS) - 1))
    y = (generator.random(count) < expit(COEFFICIENTS[0] + X @ COEFFICIENTS[1:])).astype(int)
    scored = np.column_stack([X, expit(X[:, 0] + X[:, 1] - 4)])
    pilots = {"Even": None, "A logistic pilot": LogisticRegression(), "A column of poor scores": -1}

    def error(X, y, **correction):
        return f"{abs(naive.logistic(X, y, **correction) - COEFFICIENTS).max():.3f}"

    rows = [["All rows", f"{count:,}", error(X, y), "", ""]]
    for name, pilot in pilots.items():
        sampler = fastimb.NegativeSampler(0.05, pilot, random_state=0)
        kept, labels = sampler.fit_resample(scored, y)
        corrections = ({}, {"weights": sampler.sample_weight_}, {"offset": sampler.offset_})
        errors = [error(kept[:, :-1], labels, **each) for each in corrections]
        rows.append([name, f"{len(labels):,}", *errors])
    return publish.table(["Largest error", "Rows", "Uncorrected", "Weights", "Offset"], rows)


def load(folder, name):
    X = pd.read_parquet(folder / f"{name.partition('-')[0]}.parquet")
    if name.startswith("flights"):
        X["day"] = X.pop("sched_dep").dt.day_of_year
        X = X.drop(columns=["flight_id", "tailnum", *AIRCRAFT * (name != "flights")])
    return X, X.pop("label").to_numpy()


def as_numbers(X):
    X = pd.get_dummies(X, dtype=float).astype(float)
    return ((X - X.mean()) / X.std()).fillna(0).to_numpy()


def models(kind):
    """The model, and a quick one to serve as the pilot and as each of the ensemble's members."""
    if kind == "logistic":
        return LogisticRegression(max_iter=1000), LogisticRegression(max_iter=1000)
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(
        n_estimators=300, learning_rate=0.05, reg_lambda=10, n_jobs=1, verbose=-1
    )
    return model, clone(model).set_params(n_estimators=30, learning_rate=0.2)


def methods(kind, is_mixed):
    (model, quick), seed = models(kind), {"random_state": 0}
    smote = fastimb.TableSampler(fastimb.SMOTE(**seed)) if is_mixed else fastimb.SMOTE(**seed)
    return {
        "all rows": model,
        "even": make_pipeline(fastimb.NegativeSampler(0.05, **seed), model),
        "pilot": make_pipeline(fastimb.NegativeSampler(0.05, quick, **seed), model),
        "self-paced": SelfPacedEnsembleClassifier(quick, 10, **seed),
        "SMOTE": make_pipeline(smote, model),
    }


@threadpool_limits.wrap(1)
def quality_table(folder, name, kind):
    X, y = load(folder, name)
    X = as_numbers(X) if kind == "logistic" else X
    rivals = methods(kind, kind != "logistic" and name.startswith("flights"))
    take, found = getattr(X, "iloc", X), {method: [] for method in rivals}
    for number, (train, test) in enumerate(
        StratifiedKFold(shuffle=True, random_state=0).split(X, y)
    ):
        rows = take[train]
        if not number:  # loads the kernels
            clone(rivals["SMOTE"][0]).fit_resample(rows, y[train])
        for method, model in rivals.items():
            start, fitted = process_time(), clone(model).fit(rows, y[train])
            seconds = process_time() - start
            made, truth = fitted.predict_proba(take[test])[:, 1], y[test]
            scores = average_precision_score(truth, made), brier_score_loss(truth, made)
            found[method].append([*scores, made.mean() / truth.mean(), seconds])
    rows = []
    for method, folds in found.items():
        precision, brier, mean, seconds = np.mean(folds, axis=0)
        spread = np.std(folds, axis=0, ddof=1)[0]
        figures = f"{precision:.3f} ± {spread:.3f}", f"{brier:.5f}", f"{mean:.2f}"
        rows.append([method, *figures, publish.figure(seconds)])
    title = f"{name}: {len(y):,} rows, {y.mean():.1%} rare"
    return publish.table([title, "Average precision", "Brier", "Mean / true rate", "CPU, s"], rows)


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SETS)}; by default, all")
    parser.add_argument("--data", type=Path, help="a folder of sets; without it, the simulation")
    parser.add_argument("--model", choices=["lightgbm", "logistic"], default="lightgbm")
    given = parser.parse_args()
    if given.data is None:
        publish.publish("simulation", simulation_table(), given.write)
        return
    for name in given.names or (SETS if given.model == "lightgbm" else ["covertype_4v2"]):
        text = quality_table(given.data, name, given.model)
        publish.publish(f"{given.model}, {name}", text, given.write)
    print(measure.machine(*["lightgbm"] * (given.model == "lightgbm")))


if __name__ == "__main__":
    main()
