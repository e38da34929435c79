"""The benchmark accounts for each known difference from imbalanced-learn, and for no other."""

import json
import os
import sys
import time

import imblearn
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastimb
from fastimb import _benchmark
from fastimb._imblearn import as_peer
from fastimb.cli import main
from fastimb.exceptions import ParameterError
from tests import naive

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
Y = (np.arange(200) % 4 == 1).astype(int)
SMOOTH = RANDOM.normal(size=(200, 3))
GRID = RANDOM.integers(0, 4, (200, 3))
WHOLE = RANDOM.integers(0, 10**6, (200, 3))
FAR_OFF = RANDOM.normal(size=(200, 20)) + 1e7  # wide enough for the peer's brute force


class Drifting(fastimb.SMOTE):
    """Its last row is a little off."""

    def fit_resample(self, X, y):
        X, y = super().fit_resample(X, y)
        X.iloc[-1, 0] += 0.01
        return X, y


def resampled(name, X, y=Y, **parameters):
    sampler = getattr(fastimb, name)(**parameters)
    if "random_state" in sampler.get_params():
        sampler.set_params(random_state=0)
    return sampler, sampler.fit_resample(X, y)


def causes(name, X, y=Y, **parameters):
    """Those with a count, where the two libraries do differ."""
    sampler, made = resampled(name, X, y, **parameters)
    assert _benchmark._differing(made, as_peer(sampler).fit_resample(X, y))
    verdict = _benchmark.explain(sampler, X, y, made)
    assert verdict["agreement"] == "explained"
    return {cause for cause, count in verdict["reasons"].items() if count}


@pytest.mark.parametrize("name", ["SMOTE", "ADASYN", "EditedNearestNeighbours", "TomekLinks"])
def test_ties_and_the_peers_rounding_are_told_apart(name):
    assert causes(name, GRID.astype(float)) == {"ties"}
    assert causes(name, FAR_OFF) == {"peer_rounding"}


def test_rounded_distances_count_where_a_method_ranks_by_them():
    X = FAR_OFF - 1e7 + 3e6
    assert causes("NearMiss", X) == {"peer_rounding"}


def test_a_twin_from_another_class_is_a_tie():
    X = SMOOTH.copy()
    X[Y == 1] += 100
    X[1] = X[2]  # the peer drops the same one of the two from both of their lists
    settings = {"n_neighbors": 1, "sampling_strategy": "all"}
    assert causes("EditedNearestNeighbours", X, **settings) == {"ties"}


@pytest.mark.parametrize("name", ["SMOTE", "SMOTEENN"])
@pytest.mark.parametrize(
    "X",
    [
        WHOLE,
        sparse.csr_matrix(WHOLE),
        pd.DataFrame({"a": SMOOTH[:, 0].astype("f4"), "b": GRID[:, 0].astype("i1"), "c": Y > 0}),
    ],
    ids=["array", "sparse", "frame"],
)
def test_integers_are_rounded(name, X):
    assert causes(name, X) == {"integer_rounding"}


def test_categories():
    assert causes("SMOTEN", WHOLE[:, :1] % 50) == {"ties"}
    assert "integer_rounding" in causes("SMOTENC", GRID * 10, categorical_features=[0])


def test_corrections():
    X, y = SMOOTH[:110], (np.arange(110) % 11 == 0).astype(int)
    assert causes("SMOTE", X, y, sampling_strategy=0.29) == {"corrections"}
    assert causes("CondensedNearestNeighbour", X, y) == {"corrections"}


@pytest.mark.parametrize(
    ("X", "change", "row"),
    [
        (SMOOTH, lambda X, y: (np.r_[X[:250], X[250:].round()], y), 250),
        (WHOLE, lambda X, y: (np.r_[X[:250], X[250:] + 1], y), 250),
        (GRID.astype(float), lambda X, y: (X[:-1], y[:-1]), 299),
        (GRID.astype(float), lambda X, y: (X, np.r_[y[:-2], 0, 0]), 298),
    ],
    ids=["rounded floats", "integers off by one", "a lost row", "wrong labels"],
)
def test_wrong_rows_are_unexplained(X, change, row):
    sampler, made = resampled("SMOTE", X)
    verdict = _benchmark.explain(sampler, X, Y, change(*made))
    assert verdict == {"agreement": "unexplained", "first_unexplained_row": row}


def test_a_wrong_search_cannot_vouch_for_itself(monkeypatch):
    def crooked(X, k, queries):
        """The next neighbour stands in for the last."""
        found = fastimb.functional.kneighbors(X, k + 1, queries=queries)
        return [np.delete(part, k - 1, axis=1) for part in found]

    class Crooked(naive.Neighbors):
        def kneighbors(self, X, n_neighbors):
            return crooked(self.rows_, n_neighbors, X)

    monkeypatch.setattr(_benchmark, "kneighbors", crooked)
    sampler, right = resampled("SMOTE", SMOOTH)
    wrong = resampled("SMOTE", SMOOTH, k_neighbors=Crooked(6))[1]
    assert _benchmark.explain(sampler, SMOOTH, Y, wrong)["agreement"] == "unexplained"
    assert _benchmark.explain(sampler, SMOOTH, Y, right)["agreement"] == "explained"


@pytest.fixture(scope="module")
def stopped():
    """A result in which the peer hung on all 1,000 rows."""
    here = os.getpid()

    def sizes(y):
        if len(y) == 1000 and os.getpid() != here:
            time.sleep(600)
        return {1: 300}

    X, y = np.random.default_rng(1).integers(0, 10**6, (1000, 3)), np.arange(1000) < 40
    return fastimb.benchmark(fastimb.SMOTE(sampling_strategy=sizes), X, y * 1, time_limit=3)


def test_a_slow_peer_is_stopped_and_both_run_on_a_sample(stopped):
    assert (stopped["sampled"], stopped["rows"]) == (True, 960 // 4 + 40)
    assert (stopped["agreement"], stopped["reasons"]["integer_rounding"]) == ("explained", 260)
    ours, theirs = stopped["fastimb"], stopped["imblearn"]
    assert stopped["speedup"] == theirs["seconds"] / ours["seconds"]
    assert min(ours["peak_megabytes"], theirs["peak_megabytes"]) > 540 * 3 * 8 / 1e6


@pytest.fixture
def table(tmp_path):
    frame = pd.DataFrame(SMOOTH, columns=list("abc")).assign(
        town=np.array(["Oslo", "Lima", None, "Baku"])[GRID[:, 0]],
        day=pd.date_range("2024-01-01", periods=200),
        age=pd.array([None, *range(199)], "Int64"),
        label=Y,
    )
    frame.set_index(WHOLE[:, 0]).to_parquet(path := tmp_path / "table.parquet")
    return ["bench", str(path), "--target", "label"]


def test_a_broken_sampler_fails_the_command(table, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    chart = tmp_path / "times.svg"
    assert main([*table, "--method", f"{__name__}:Drifting", "--chart", str(chart)]) == 1
    assert "Agreement: unexplained. Row 299 " in capsys.readouterr().out
    assert "imblearn" in chart.read_text()


def test_the_command_says_what_it_did_to_the_table(table, stopped, capsys, monkeypatch):
    given = []
    monkeypatch.setattr(_benchmark, "benchmark", lambda *args, **_: given.append(args) or stopped)

    assert main([*table, "--set", "k_neighbors=3", "--carry", "c", "--json"]) == 0
    (sampler, X, y), (out, err) = given.pop(), capsys.readouterr()
    assert (sampler.k_neighbors, list(X), X.age[0], list(y)) == (3, ["a", "b", "age"], 99, list(Y))
    assert json.loads(out) == stopped
    assert all(said in err for said in ("'town' is left", "'day' is left", "'age' are filled"))

    assert main([*table, "--method", "smote-nc", "--drop", "day"]) == 0
    assert len(given.pop()[1].town.cat.categories) == 4  # null is one of them
    out = capsys.readouterr().out
    assert all(said in out for said in ("ran on a sample", "explained", "260 rows with integers"))


def test_refusals(table, capsys, monkeypatch):
    for sampler in (imblearn.over_sampling.SMOTE(), fastimb.NegativeSampler()):
        with pytest.raises(ParameterError, match="that imbalanced-learn also has"):
            fastimb.benchmark(sampler, SMOOTH, Y)
    with pytest.raises(ValueError, match="'town'"):
        fastimb.benchmark(fastimb.SMOTE(), pd.DataFrame({"town": ["Oslo"] * 200}), Y)
    assert main([*table, "--within", "town"]) == 2
    monkeypatch.setitem(sys.modules, "imblearn", None)
    assert main(table) == 2
    assert 'pip install ".[bench]"' in capsys.readouterr().err
