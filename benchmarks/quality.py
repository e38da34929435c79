"""What resampling does to a model's scores, on the sets of the SMOTE and ADASYN papers."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastimb
from benchmarks import publish, smote_paper
from benchmarks.workloads import peer_class

SETS = ("pima", "phoneme", "oil", "mammography", "adult", "vehicle", "ionosphere", "abalone_18v9")
MODELS = {
    "logistic": LogisticRegression(max_iter=1000),
    "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
    # Early stopping would hold out resampled rows, whose parents it trains on.
    "boosting": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
}
SAMPLERS = ("SMOTE", "ADASYN")
METHODS = ("class weights", "tuned threshold", *SAMPLERS)
METRICS = {
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "f1": "F1",
    "geometric_mean": "G-mean",
    "brier": "Brier",
}
_RAREST_LEVEL = 0.05
_MOST_ROWS_REPEATED = 20_000


def load(folder, name):
    table = pd.read_parquet(folder / f"{name}.parquet")
    y = table.pop("label").to_numpy()
    numbers = table.select_dtypes("number")
    levels = pd.get_dummies(table).drop(columns=numbers.columns)
    return np.c_[numbers, levels.loc[:, levels.mean() >= _RAREST_LEVEL]].astype(float), y


def folds(y):
    repeats = 2 if len(y) <= _MOST_ROWS_REPEATED else 1
    return RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)


def versions(name):
    kinds = {name: getattr(fastimb, name), f"{name} peer": peer_class(name)}
    return {key: kind(random_state=0) for key, kind in kinds.items()}


def compare(model, X, y):
    """Only the tree gets every version of each sampler: it feels a changed row the most."""
    samplers = {key: each for name in SAMPLERS for key, each in versions(name).items()}
    if model != "tree":
        samplers = {name: samplers[name] for name in SAMPLERS}
    return fastimb.compare(make_pipeline(StandardScaler(), MODELS[model]), X, y, samplers, folds(y))


def verdict(result, method, metric):
    """1 for clearly better than doing nothing, -1 for clearly worse, else 0."""
    change = result.difference(method, metric)
    return ((change.low > 0) - (change.high < 0)) * (-1 if metric == "brier" else 1)


def tally_table(results):
    def tally(model, method, metric):
        found = [verdict(result, method, metric) for result in results[model].values()]
        return f"{found.count(1)} / {found.count(-1)}"

    rows = [
        [f"{model}, {method}", *(tally(model, method, metric) for metric in METRICS)]
        for model in MODELS
        for method in METHODS
    ]
    return publish.table(["Sets better / worse than nothing", *METRICS.values()], rows)


def score_table(results):
    def cell(result, method):
        return " / ".join(
            f"{result.scores[method][metric].mean():.3f}"
            + ["", "↑", "↓"][verdict(result, method, metric)]
            for metric in ("roc_auc", "f1")
        )

    methods = ("nothing", *METHODS)
    rows = [
        [f"{name}, {model}", *(cell(result, method) for method in methods)]
        for model in MODELS
        for name, result in results[model].items()
    ]
    return publish.table(["ROC AUC / F1", *methods], rows)


def version_table(results):
    rows = []
    for name, result in results["tree"].items():
        for sampler in SAMPLERS:
            aucs = [result.scores[key]["roc_auc"] for key in versions(sampler)]
            figures = [*(auc.mean() for auc in aucs), aucs[0].std(ddof=1)]
            rows.append([f"{name}, {sampler}", *(f"{figure:.4f}" for figure in figures)])
    header = ["fastimb", "imbalanced-learn", "SD over folds"]
    return publish.table(["ROC AUC of the tree", *header], rows)


def draw_changes(results):
    chart = publish.axes(7, 4)
    metrics = ("roc_auc", "average_precision", "f1", "geometric_mean")
    for shift, (model, by_set) in enumerate(results.items()):
        changes = [[r.difference("SMOTE", m).mean for r in by_set.values()] for m in metrics]
        places = np.repeat(np.arange(len(metrics)), len(by_set)) + (shift - 1) * 0.22
        chart.plot(np.ravel(changes), places, "o", alpha=0.6, label=model)
    chart.axvline(0, color="0.6", linewidth=0.8, zorder=1)
    chart.set_yticks(range(len(metrics)), [METRICS[metric] for metric in metrics])
    chart.set(xlabel="SMOTE minus doing nothing; a dot for each data set")
    chart.invert_yaxis()
    chart.legend(frameon=False, loc="upper right")
    publish.save(chart, "quality")


def main():
    parser = publish.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of sets, as Parquet")
    given = parser.parse_args()
    sets = {name: load(given.data, name) for name in SETS}
    results = {model: {name: compare(model, *sets[name]) for name in SETS} for model in MODELS}
    tables = [tally_table(results), score_table(results), version_table(results)]
    publish.publish("quality", "\n\n".join(tables), given.write)
    if given.write:
        draw_changes(results)
    publish.publish("smote-paper", smote_paper.table(sets, MODELS["tree"]), given.write)


if __name__ == "__main__":
    main()
