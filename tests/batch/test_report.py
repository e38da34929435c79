"""The report tells how the last run ended, and keeps the record of what OUT holds."""

import json
import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb.cli import main
from tests.batch.batch_cases import float_table

RELEASES = Path(__file__).parents[1] / "release"


@pytest.fixture(autouse=True)
def source(here):
    pq.write_table(float_table(), "in.parquet")


def job(*options, source="in.parquet", out="out.parquet", report="run.json"):
    usual = ["--target", "label", "--method", "random-over", "--report", report]
    return main(["resample", source, out, *usual, *options])


def read(path="run.json"):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ([], "FileExistsError", "out.parquet exists"),
        (["--overwrite", "--method", "smot"], "ParameterError", "no method"),
        (["--overwrite", "--where", "x0"], "ParameterError", "x0"),
        (["--overwrite", "--memory", "100MB"], "MemoryError", "needs at least"),
        (["--overwrite", "--scratch", "nowhere"], "FileNotFoundError", "nowhere"),
        (["--overwrite", "--ratio", "0.001", "--strict"], "ValueError", "already met"),
    ],
)
def test_a_failure_is_reported_beside_the_last_success(options, kind, words):
    assert job() == 0
    earlier = read()
    assert earlier["status"] == "succeeded"
    for _ in range(2):
        assert job(*options) != 0
        report = read()
        assert (report["status"], report["error"]["type"]) == ("failed", kind)
        assert words in report["error"]["message"]
        assert "output" not in report
        assert report["previous"] == earlier
    assert job("--overwrite") == 0
    assert read().keys() == earlier.keys()


def test_a_first_run_that_fails_in_python_is_reported_and_binds_no_output():
    with pytest.raises(ValueError, match="lable"):
        fastimb.resample_file("in.parquet", "first.parquet", "lable", report="run.json")
    assert (read()["status"], read()["previous"]) == ("failed", None)
    assert fastimb.resample_file("in.parquet", "out.parquet", "label", report="run.json") == read()


def test_another_outputs_report_is_replaced_only_when_asked(here, monkeypatch, capsys):
    assert job() == 0
    for _ in ("after a success", "after a failure"):
        earlier = read()
        assert job(out="second.parquet") == 5
        assert "run.json is the report of another output" in capsys.readouterr().err
        assert read() == earlier
        assert job() == 5
    os.remove("out.parquet")
    os.mkdir("other")
    monkeypatch.chdir("other")
    paths = {"source": "../in.parquet", "report": "../run.json"}
    assert job(out="out.parquet", **paths) == 5
    assert job(out="../out.parquet", **paths) == 0
    assert job("--overwrite", out="out.parquet", **paths) == 0


@pytest.mark.parametrize("release", ["9987aeb", "1e7897a"])
def test_a_report_without_a_status_is_a_success(release):
    shutil.copy(released := RELEASES / f"report-{release}.json", "run.json")
    assert job(out="second.parquet") == 5
    assert job("--memory", "1MB") == 4
    assert read()["previous"] == read(released)


def test_a_failure_is_written_over_no_other_file_and_into_no_input(here):
    (here / "notes.txt").write_text("mine")
    assert job(report="notes.txt") == 5
    assert job("--overwrite", "--memory", "1MB", report="notes.txt") == 4
    assert (here / "notes.txt").read_text() == "mine"
    assert job("--overwrite", source="*.parquet", out="out.csv", report="in.parquet") == 5
    assert pq.read_table("in.parquet").equals(float_table())
    os.mkdir("lake")
    shutil.copy("in.parquet", "lake")
    assert job(source="lake", report="lake/run.json") == 5
    assert os.listdir("lake") == ["in.parquet"]


@pytest.mark.parametrize("end", ["source", "out"])
def test_no_secret_reaches_the_report_of_a_failure(end):
    assert job(**{end: "nostore://me:hunter2@lake/x.parquet?token=hunter2"}) == 2
    assert "nostore://lake/x.parquet" in read()["error"]["message"]
    assert "hunter2" not in str(read())


def test_a_dash_is_standard_output(capsys):
    for code, status in [(0, "succeeded"), (5, "failed")]:
        assert job(report="-") == code
        assert json.loads(capsys.readouterr().out)["status"] == status
    assert job(report="-", out="-") == 2
    assert capsys.readouterr().out == ""
    assert sorted(os.listdir()) == ["in.parquet", "out.parquet"]
