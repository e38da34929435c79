import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastimb as f
from tests.tables.frame_cases import LIBRARIES, convert, mixed_table

SMOTE = f.SMOTE(random_state=0)


def rides(count=1500):
    rng = np.random.default_rng(0)
    start, end, day = rng.integers(0, 6, count), rng.integers(0, 6, count), rng.random(count) * 300
    return pd.DataFrame(
        {
            "start": np.array(list("abcdef"))[start],
            "end": np.array(list("abcdef"))[end],
            "miles": rng.random((6, 6))[start, end],
            "booked": day,
            "paid": day + rng.random(count),
            "late": rng.random(count) < 0.2,
        }
    )


def test_rules_are_found_counted_and_mended():
    table = rides()
    result = f.resample(table, "late", SMOTE, carry=["paid"], together=[])
    found, new = result.realism(), result.data[len(table) :]
    shares = {rule.text: rule.share for rule in found.rules}
    miles = table.groupby(["start", "end"])["miles"].first()
    wrong = miles[list(zip(new["start"], new["end"], strict=True))].to_numpy() != new["miles"]
    assert shares["start and end determine miles"] == pytest.approx(wrong.mean())
    assert shares["booked < paid"] == pytest.approx((new["booked"] >= new["paid"]).mean())
    assert sorted(map(sorted, found.together)) == [["booked", "paid"], ["end", "miles", "start"]]
    assert f"together={found.together!r}" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["together"] == found.together
    assert (
        not f.resample(table, "late", SMOTE, carry=["paid"], together=found.together)
        .realism()
        .rules
    )


def test_passing_together_back_keeps_the_rules_that_were_kept():
    table = rides()
    result = f.resample(table, "late", SMOTE)
    found = result.realism()
    assert not found.rules
    assert sorted(map(sorted, found.together)) == [["end", "miles", "start"]]
    assert "together=" not in str(found)
    again = f.resample(table, "late", SMOTE, together=found.together)
    pd.testing.assert_frame_equal(again.data, result.data)


def test_the_advice_names_only_what_is_broken_and_the_report_every_group():
    table = rides().assign(a=np.cos(np.arange(1500)), b=np.sin(np.arange(1500)))
    found = f.resample(table, "late", SMOTE, carry=["paid"], together=[["a", "b"]]).realism()
    groups = [["a", "b"], ["booked", "paid"], ["end", "miles", "start"]]
    assert sorted(map(sorted, found.together)) == groups
    assert "add together=[['booked', 'paid']]" in str(found)
    assert found.to_dict()["together"] == found.together
    assert "_kept" not in found.to_dict()


@pytest.mark.parametrize("width", [8, 100])
def test_the_column_that_gives_new_rows_away_is_blamed(width):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, width))).assign(stars=rng.integers(1, 5, 2000) / 2)
    found = f.resample(table.assign(label=np.arange(2000) % 5 == 0), "label", SMOTE).realism()
    assert next(iter(found.blame)) == "stars"
    assert found.auc > 0.7
    assert not found.rules


def test_copies_cannot_be_told_apart_whatever_the_class_sizes():
    table = rides().assign(late=np.repeat([0, 1, 2], [1000, 420, 80]))
    table["booked"] += 1000 * table["late"]
    found = f.resample(table, "late", f.RandomOverSampler(random_state=0)).realism()
    assert found.auc == pytest.approx(0.5, abs=0.03)
    assert (found.near_copy_share, found.rules) == (1, [])


def test_nearest_rows_are_those_of_the_whole_table():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 3)), np.arange(500) % 4 == 0
    result = f.resample(pd.DataFrame(X).assign(label=y), "label", SMOTE, scale=None)
    found, new = result.realism(), result.data.iloc[500:, :3].to_numpy()
    of_new, of_real = (np.linalg.norm(rows[:, None] - X, axis=2) for rows in (new, X[y]))
    of_real[of_real == 0] = np.inf
    assert found.other_class_share == (~y[of_new.argmin(axis=1)]).mean()
    assert found.real_other_class_share == (~y[of_real.argmin(axis=1)]).mean()
    usual = np.median(of_real.min(axis=1))
    assert found.near_copy_share == (of_new.min(axis=1) <= usual / 10).mean()


def test_every_kind_of_table_gets_one_verdict():
    vectors = pa.array(np.random.default_rng(0).random((200, 3)).tolist())
    table, options = mixed_table().append_column("v", vectors), {"carry": ["key"], "vectors": ["v"]}
    found = [f.resample(convert(table, k), "label", SMOTE, **options).realism() for k in LIBRARIES]
    assert found[0].auc is not None
    assert all(other == found[0] for other in found)


def test_too_little_to_judge_is_said():
    assert "no new rows" in str(f.resample(rides(), "late", f.RandomUnderSampler()).realism())
    found = f.resample(rides(40), "late", f.RandomOverSampler()).realism()
    assert found.auc is None
    assert "too few real rows" in str(found)


def test_flights_routes_are_found_and_mended(data_folder):
    table = pd.read_parquet(data_folder / "flights.parquet")
    route = ["origin", "dest", "distance"]
    found = f.resample(table, "label", SMOTE, together=[]).realism()
    assert found.rules[0].columns == route
    assert found.rules[1].text == "the hour of sched_dep determines hour"
    assert not f.resample(table, "label", SMOTE).realism().rules


def test_mammography_has_no_rule(data_folder):
    table = pd.read_parquet(data_folder / "mammography.parquet")
    assert f.resample(table, "label", SMOTE).realism().rules == []
