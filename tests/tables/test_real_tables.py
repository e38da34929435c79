"""One call on each real table. They are read from the folder that FASTIMB_DATA names."""

import os
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from fastimb import ADASYN, SMOTE, EditedNearestNeighbours, TomekLinks, resample

CARRY = {
    "flights": ["flight_id", "tailnum"],
    "adult": [],
    "bank_marketing": [],
    "kddcup99_10pct": [],
}

pytestmark = [
    pytest.mark.skipif("FASTIMB_DATA" not in os.environ, reason="FASTIMB_DATA is not set"),
    pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning"),
]


def read(name):
    return pq.read_table(Path(os.environ["FASTIMB_DATA"]) / f"{name}.parquet")


@pytest.mark.parametrize("kind", [SMOTE, ADASYN, TomekLinks])
@pytest.mark.parametrize("name", CARRY)
def test_schema_and_original_rows_are_kept(name, kind):
    table, sampler = read(name), kind(on_small_class="shrink")
    if kind is not TomekLinks:
        sampler.set_params(random_state=0)
    if name == "kddcup99_10pct":  # 23 classes at the size of the largest would take 2 GB
        counts = [pair.values() for pair in table["label"].value_counts().to_pylist()]
        small = {label: 3000 for label, count in counts if count < 3000}
        sampler.set_params(sampling_strategy=list(small) if kind is TomekLinks else small)
    result = resample(table, "label", sampler, carry=CARRY[name])
    assert result.data.schema.equals(table.schema, check_metadata=True)
    assert len(result.data) != len(table)
    is_kept = pc.invert(result.lineage["synthetic"])
    assert result.data.filter(is_kept) == table.take(result.lineage["base_row"].filter(is_kept))


def test_nulls_do_not_give_new_rows_away():
    table = read("flights")
    result = resample(table, "label", SMOTE(random_state=0), carry=CARRY["flights"])
    real, new = table.filter(pc.field("label") == 1), result.data[len(table) :]
    assert not result.warnings
    for name in table.column_names:
        assert abs(new[name].null_count / len(new) - real[name].null_count / len(real)) < 0.02


def test_flights_need_no_keyword():
    table = read("flights").to_pandas()
    result, route = resample(table, "label", SMOTE(random_state=0)), ["origin", "dest", "distance"]
    assert result.found == [
        "flight_id is an id of rows",
        "the hour of sched_dep determines hour",
        "tailnum determines carrier, plane_year and seats",
        "origin and dest determine distance",
    ]
    assert len(result.data[route].drop_duplicates()) == len(table[route].drop_duplicates())
    assert (result.data["hour"] == result.data["sched_dep"].dt.hour).all()


@pytest.mark.parametrize("name", ["oil", "ionosphere", "vehicle", "bank_marketing"])
def test_no_rule_is_found_once_each_column_is_shuffled(name):
    table, rng = read(name).to_pandas(), np.random.default_rng(0)
    shuffled = table.apply(lambda column: column.take(rng.permutation(len(table))).array)
    assert not [text for text in resample(shuffled, "label").found if "whole" not in text]


def test_mammography_is_cleaned_alike_in_any_order():
    table, enn = read("mammography"), EditedNearestNeighbours()
    for order in ("ascending", "descending"):
        assert len(resample(table.sort_by([("label", order)]), "label", enn).data) == 11_183 - 202
