"""together, within, vectors, what is found and realism are the same for files as for tables."""

import json
import shlex
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb.cli import main
from tests.batch.batch_cases import PLAUSIBLE, STREAMING, trips, untold

pytestmark = pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")


@pytest.fixture
def command(tmp_path, capsys):
    pq.write_table(trips(), tmp_path / "in.parquet", row_group_size=200)

    def run(*options):
        paths = [str(tmp_path / name) for name in ("in.parquet", "out.parquet")]
        code = main(
            ["resample", *paths, "--target", "label", "--seed", "0", "--overwrite", *options]
        )
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", ["smote", "adasyn", "smote-nc", "rose", "smote-enn", "svm"])
def test_a_file_in_many_blocks_gets_the_rows_notices_and_verdict_of_a_table(
    name, tmp_path, small_blocks
):
    small_blocks(stored=20_000, search=(300, 250))
    sampler = STREAMING.get(name, fastimb.SVMSMOTE(random_state=0))
    judged = name in ("smote", "svm")
    pq.write_table(table := trips(), tmp_path / "in.parquet", row_group_size=200)
    expected = fastimb.resample(table, "label", sampler, **PLAUSIBLE)
    paths = tmp_path / "in.parquet", tmp_path / "out.parquet"
    report = fastimb.resample_file(*paths, "label", sampler, realism=judged, **PLAUSIBLE)
    assert pq.read_table(paths[1]).to_pydict() == expected.data.to_pydict()
    assert report["warnings"] == expected.warnings
    assert report["found"] == expected.found
    assert "the floats in member are whole numbers" in expected.found
    assert report.get("realism") == (expected.realism().to_dict() if judged else None)


@pytest.mark.parametrize("name", ["smote", "smote-nc", "smote-n", "enn", "random-over"])
def test_a_file_in_many_blocks_gets_the_findings_of_a_table(
    name, tmp_path, small_blocks, monkeypatch
):
    small_blocks(stored=60_000)
    monkeypatch.setattr("fastimb.tables._sample._MOST_ROWS", 700)
    paths, sampler = (tmp_path / "in.parquet", tmp_path / "out.parquet"), STREAMING[name]
    pq.write_table(table := untold(), paths[0], row_group_size=200)
    expected = fastimb.resample(table, "label", sampler)
    for found in (
        fastimb.resample_file(*paths, "label", sampler),
        fastimb.files.inspect(paths[0], "label", sampler),
    ):
        assert {column["name"]: column["role"] for column in found["columns"]} == expected.roles
        assert found["found"] == expected.found
    assert pq.read_table(paths[1]).to_pydict() == expected.data.to_pydict()


def test_the_commands_advice_can_be_pasted(command, tmp_path):
    options = ["--realism", "--report", str(tmp_path / "report.json"), "--together"]
    code, out, _ = command(*options)
    assert code == 0
    assert "Found:  embedding holds vectors of 4 numbers" in out
    advice = shlex.split(out.partition("To mend them, add ")[2].splitlines()[0])
    assert {"--together", "zone", "the fare's"} <= set(advice)
    assert "No rule was found" in command(*options[:-1], *advice)[1]
    assert json.loads((tmp_path / "report.json").read_text())["realism"]["rules"] == []


def test_the_command_overrules_a_finding(command):
    assert "id is an id of rows" in command()[1]
    assert "id is an id" not in command("--numbers", "id")[1]


def test_a_ratio_holds_for_each_of_three_classes(command, tmp_path):
    for options, counts in [
        (["--ratio", "0.25"], [600, 200, 150]),
        (["--ratio", "0.4", "--method", "random-under"], [250, 200, 100]),
    ]:
        assert command(*options)[0] == 0
        assert np.bincount(pq.read_table(tmp_path / "out.parquet")["label"]).tolist() == counts


@pytest.mark.parametrize("method", ["smote", "random-under", "svm-smote"])
@pytest.mark.parametrize("coded", [False, True])
def test_two_unicode_forms_of_a_label_are_written_as_one(method, coded, tmp_path):
    forms = np.array(["paid", "refus\xe9", "refuse\u0301"])
    labels = pa.array(forms[trips()["label"]])
    table = pa.table({"x": trips()["start"], "y": labels.dictionary_encode() if coded else labels})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=90)
    report = fastimb.resample_file(tmp_path / "in.parquet", tmp_path / "o.parquet", "y", method)
    assert report["input"]["counts"] == {"paid": 600, "refus\xe9": 300}
    assert (
        Counter(pq.read_table(tmp_path / "o.parquet")["y"].to_pylist())
        == report["output"]["counts"]
    )


def test_flags_for_groups_and_sizes(command, tmp_path):
    def counts():
        return np.bincount(pq.read_table(tmp_path / "out.parquet")["label"]).tolist()

    assert command("--carry", "id", "--within", "shop", "--at-least", "0.25", "--lineage")[0] == 0
    assert counts() == [600, 200, 150]
    made = pq.read_table(tmp_path / "out.parquet")[900:]
    assert made["shop"].to_pylist() == trips()["shop"].take(made["neighbor_row"]).to_pylist()
    assert command("--method", "random-under", "--at-most", "150")[0] == 0
    assert counts() == [150, 150, 100]
    for mistake in (["--at-most", "150"], ["--at-least", "1.5"], ["--within", "shops"]):
        assert command(*mistake)[0] == 2


def test_vectors_that_change_length_between_blocks_are_refused(tmp_path, small_blocks):
    small_blocks(stored=100)
    table = pa.table({"v": [[1.0, 2.0]] * 20 + [[1.0]] * 20, "label": np.arange(40) < 10})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=20)
    with pytest.raises(ValueError, match="vectors of 2 numbers, but of 1"):
        fastimb.resample_file(tmp_path / "in.parquet", tmp_path / "o.parquet", "label", vectors="v")
