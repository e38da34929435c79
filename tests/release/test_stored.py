"""Seeds keep their rows, and reports keep their entries.

`python -m tests.release.test_stored` prints today's digests.
"""

import hashlib
import json
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._jobs.methods import METHODS, make_sampler
from fastimb.multilabel import MLSMOTE, MultiLabelOverSampler
from fastimb.regression import SMOGN

HERE = Path(__file__).parent
# Their rows come from a scikit-learn fit, which may change with its version and the processor.
FITTED = {"svm-smote", "kmeans-smote", "cluster-centroids", "instance-hardness-threshold"}


def rows():
    """From the legacy generator's integers, which NumPy never changes."""
    draws = np.random.RandomState(0).randint(0, 1000, (600, 5), np.int64)
    labels = np.digitize(draws[:, 0], [650, 900])
    return np.column_stack([draws[:, 1:4] / 8 + 30 * labels[:, None], draws[:, 4] % 3]), labels


def table():
    X, y = rows()
    towns = pa.array(np.array(["Oslo", "Köln", "Lima"])[X[:, 3].astype(int)], mask=X[:, 0] < 5)
    amounts = pa.array(X[:, 0].astype(np.float32), mask=X[:, 1] < 9)
    return pa.table(
        {"amount": amounts, "count": X[:, 2].astype(np.int16), "town": towns, "label": y}
    )


def by_name(case):
    method, form = case.split(", ")
    sampler = make_sampler(method)
    usual = {"random_state": 0, "categorical_features": [3] if form == "array" else "auto"}
    sampler.set_params(**{key: usual[key] for key in usual.keys() & sampler.get_params()})
    return of_arrays(sampler, *rows()) if form == "array" else of_table(sampler, table())


def of_arrays(sampler, X, y):
    return [part.tolist() for part in sampler.fit_resample(X, y)]


def of_table(sampler, given, **roles):
    return fastimb.resample(given, "label", sampler, lineage=True, **roles).data.to_pydict()


def of_labels(kind):
    X, y = rows()
    labels = np.column_stack([y == 0, y == 1, y == 2, X[:, 3] > 0, X[:, 0] > 140])
    return of_arrays(kind(random_state=0), X, labels.astype(int))


def of_numbers(kind):
    """Rounded, since noise is drawn through the system's logarithm."""
    X = rows()[0]
    made = SMOGN(kind=kind, random_state=0).fit_resample(X, X[:, 0] * X[:, 1] * X[:, 2])
    return [part.round(4).tolist() for part in made]


def of_vectors():
    given = table().append_column("place", pa.array(list(rows()[0][:, :3])))
    return of_table(smote(), given, vectors=["place"])


def of_a_shuffled_file():
    with TemporaryDirectory() as folder:
        path = Path(folder, "out.parquet")
        fastimb.resample_file(table(), path, "label", seed=0, shuffle=True)
        return pq.read_table(path).to_pydict()


smote = partial(fastimb.SMOTE, random_state=0)
CASES = {
    case: partial(by_name, case)
    for name in METHODS
    if name not in FITTED
    for case in (f"{name}, array", f"{name}, table")
} | {
    "negative, by a column": lambda: of_table(
        fastimb.NegativeSampler(0.3, "count", random_state=0), table()
    ),
    "ml-ros": partial(of_labels, MultiLabelOverSampler),
    "mlsmote": partial(of_labels, MLSMOTE),
    "smogn": partial(of_numbers, "smogn"),
    "smoter": partial(of_numbers, "smoter"),
    "smote, cosine": lambda: of_arrays(smote(metric="cosine"), *rows()),
    "smote, at least": lambda: of_arrays(smote(sampling_strategy=fastimb.at_least(100)), *rows()),
    "random-under, at most": lambda: of_arrays(
        fastimb.RandomUnderSampler(sampling_strategy=fastimb.at_most(100), random_state=0), *rows()
    ),
    "smote, together": lambda: of_table(smote(), table(), together=[["amount", "count"]]),
    "smote, within": lambda: of_table(smote(on_small_class="shrink"), table(), within=["town"]),
    "smote, vectors": of_vectors,
    "smote, shuffled": of_a_shuffled_file,
}


def digest(case):
    return hashlib.sha256(json.dumps(CASES[case]()).encode()).hexdigest()[:24]


def run_job(report):
    pq.write_table(table(), "in.parquet")
    options = {"seed": 0, "memory": "1GB", "lineage": True, "report": report}
    fastimb.resample_file("in.parquet", "out.parquet", "label", "smote", **options)


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_seed_keeps_its_rows(case):
    assert digest(case) == json.loads((HERE / "digests.json").read_text())[case]


def assert_holds(now, then, path=""):
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{path}.{key}")
    elif path.startswith((".versions", ".started", ".seconds", ".memory.needed")):
        assert type(now) is type(then), path
    else:
        assert now == then, path


@pytest.mark.parametrize("release", ["9987aeb", "1e7897a"])
def test_a_report_holds_all_that_a_release_wrote(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = HERE / f"report-{release}.json"
    run_job(shutil.copy(written, "run.json"))  # it is known, and so replaced
    now, then = json.loads(Path("run.json").read_text()), json.loads(written.read_text())
    assert_holds(now, then)


if __name__ == "__main__":
    print(json.dumps({case: digest(case) for case in CASES}, indent=2))
