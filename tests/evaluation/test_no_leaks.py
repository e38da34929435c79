"""With no keyword, compare reports no score that ids, lineage, groups or time have leaked."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import fastimb
from fastimb import SMOTE, RandomUnderSampler, compare
from fastimb.cli import main
from fastimb.pipeline import make_pipeline

N = 600
NOISE = pd.DataFrame(np.random.default_rng(1).normal(size=(N, 2)), columns=["amount", "age"])
SORTED = np.arange(N) >= 0.9 * N
STORMS = np.arange(N) // 10 % 10 == 4
HOURS = pd.Series(pd.date_range("2025", periods=N, freq="h"))
TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def auc(result):
    return result.scores["nothing"]["roc_auc"].mean()


@pytest.mark.parametrize("name", ["order_id", "line"])
@pytest.mark.parametrize("model", [TREE, make_pipeline(TREE)], ids=["bare", "pipeline"])
def test_no_model_sees_a_row_id_unless_it_is_called_a_number(name, model):
    table, cv = (
        NOISE.assign(**{name: np.arange(N)}),
        StratifiedKFold(2, shuffle=True, random_state=0),
    )
    result = compare(model, table, SORTED, SMOTE(random_state=0), cv)
    assert max(scores["roc_auc"].mean() for scores in result.scores.values()) < 0.65
    assert f"No model sees {name!r}" in str(result)
    assert auc(compare(model, table, SORTED, [], cv, numbers=[name])) > 0.95


def test_a_model_that_picks_an_id_or_counts_past_it_is_refused():
    table = NOISE.assign(id=np.arange(N))[["id", "amount", "age"]]
    for picked, message in [(["id"], "'id' is carried or is a row id"), ([1], "by position")]:
        model = make_pipeline(make_column_transformer(("passthrough", picked)), TREE)
        with pytest.raises(ValueError, match=message):
            compare(model, table, SORTED, [])


def test_vectors_and_repeating_ids_are_features(rng):
    vectors = NOISE.assign(embedding=list(rng.normal(size=(N, 8)) + SORTED[:, None]))
    assert auc(compare(LogisticRegression(), vectors, SORTED, SMOTE(), 2)) > 0.9
    shops = np.arange(N) % 9
    assert auc(compare(LogisticRegression(), NOISE.assign(shop_id=shops), shops == 4, [], 2)) == 1


def test_a_table_of_plain_numbers_is_resampled_as_resample_does(rng):
    route = rng.integers(0, 8, N)
    table = NOISE.assign(route=route, miles=rng.uniform(100, 900, 8)[route], seats=route % 3 * 1.0)
    result = compare(TREE, table, STORMS, SMOTE(random_state=0), 2)
    expected = []
    for train, test in result.folds:
        rows = table.assign(label=STORMS).iloc[train]
        made = fastimb.resample(rows, "label", SMOTE(random_state=0)).data
        expected.append(TREE.fit(made[list(table)], made["label"]).predict_proba(table.iloc[test]))
    np.testing.assert_array_equal(result.held_out["SMOTE"], np.concatenate(expected)[:, 1])


def test_the_columns_that_resampling_adds_are_refused():
    table = NOISE.assign(label=SORTED)
    grown = fastimb.resample(table, "label", lineage=True).data
    for carry in (None, ["synthetic", "base_row", "neighbor_row", "step"]):
        with pytest.raises(ValueError, match="'synthetic' is lineage"):
            compare(TREE, grown.drop(columns="label"), grown["label"], [], carry=carry)
    thinned = fastimb.resample(table, "label", fastimb.NegativeSampler(0.5, random_state=0)).data
    X, y = thinned.drop(columns="label"), thinned["label"]
    with pytest.raises(ValueError, match=r"carry=\['sample_weight'\]"):
        compare(TREE, X, y, [])
    weighed = compare(TREE, X, y, [], 2, carry=["sample_weight"], sample_weight=X["sample_weight"])
    assert auc(weighed) < 0.65
    own = NOISE.assign(step=np.arange(N) % 9, synthetic=SORTED)
    assert auc(compare(TREE, own, SORTED, [], 2, categorical=["synthetic"])) == 1


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_must_keep_the_groups_whole():
    groups = [f"customer {row % 30}" for row in range(N)]
    with pytest.raises(ValueError, match="cv ignores groups"):
        compare(TREE, NOISE, SORTED, [], StratifiedKFold(3), groups=groups)
    assert len(compare(TREE, NOISE, SORTED, [], GroupKFold(3), groups=groups).folds) == 3


@pytest.mark.parametrize(
    "times",
    [
        HOURS,
        HOURS.where(np.arange(N) % 50 > 0),
        HOURS.astype(str),
        1_700_000_000 + 3600 * np.arange(N),
    ],
    ids=["timestamps", "nulls", "text", "unix"],
)
def test_labels_that_come_in_bursts_are_split_by_time(times, rng):
    order = rng.permutation(N)
    table = NOISE.assign(placed_at=times).iloc[order]
    result = compare(TREE, pl.from_pandas(table), STORMS[order], [], 3)
    assert "bursts along 'placed_at'" in " ".join(str(result).split())
    dated = table["placed_at"].notna().to_numpy()
    for train, test in result.folds:
        assert order[train[dated[train]]].max() < order[test].min()
    assert auc(result) < 0.7


def test_other_times_and_a_splitter_that_is_given_leave_the_folds_alone(rng):
    days, drifting = NOISE.assign(day=HOURS.dt.floor("D")), rng.random(N) < (np.arange(N) / N) ** 3
    rare_first = np.arange(N) % 24 < 3  # within each day
    for labels, keywords in [
        (drifting, {}),
        (rare_first, {}),
        (STORMS, {"cv": StratifiedKFold(2)}),
        (STORMS, {"numbers": ["day"]}),
    ]:
        result = compare(TREE, days, labels, [], **{"cv": 2} | keywords)
        assert (result.found, len(result.is_positive)) == ([], N)


def test_a_single_burst_is_refused():
    with pytest.raises(ValueError, match=r"bursts along 'at'.*numbers=\['at'\]"):
        compare(TREE, NOISE.assign(at=HOURS), np.arange(N) >= N - 20, [])


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning", "ignore::FutureWarning")
def test_a_method_that_is_refused_is_left_out_with_its_reason():
    labels, under = np.repeat(["ok", "theft", "refund"], [560, 24, 16]), RandomUnderSampler()
    result = compare(TREE, NOISE, labels, {"enn": fastimb.EditedNearestNeighbours(), "u": under}, 2)
    assert (list(result.scores)[3:], list(result.failures)) == (["u"], ["enn"])
    assert "whole class 'theft'" in " ".join(str(result).split())
    tuning = LogisticRegressionCV(Cs=1, cv=2)
    assert list(compare(tuning, NOISE, SORTED, [SMOTE(), under], 2).failures) == ["SMOTE"]


def test_labels_are_read_as_resample_reads_them():
    with pytest.raises(ValueError, match="'Fraud '"):
        compare(TREE, NOISE, np.repeat(["ok", "fraud", "Fraud "], [539, 60, 1]), [])
    labels = np.repeat(["ok", "café", normalize("NFD", "café")], [540, 30, 30])
    assert compare(TREE, NOISE, labels, [], 2).class_counts == {"café": 60, "ok": 540}


@pytest.mark.parametrize("options", [[], ["--sample", "500", "--carry", "placed"]])
def test_the_command_finds_ids_and_bursts(tmp_path, capsys, options):
    NOISE.assign(line=np.arange(N), placed=HOURS, label=STORMS).to_csv(path := tmp_path / "in.csv")
    assert (
        main(["compare", str(path), "--target=label", "--method=tomek", "--folds", "2", *options])
        == 0
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "No model sees 'line'" in printed
    assert "bursts along 'placed'" in printed
