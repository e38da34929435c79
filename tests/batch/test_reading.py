"""Folders and globs of Parquet files give every row once."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._formats import opening, parquet
from tests.batch.batch_cases import mixed_table, read_table

TABLE = pa.table(
    {
        "amount": [1.5, None, -2.25, 1234.5],
        "count": [1200, 7, 30, 4],
        "town": ["Köln", "Oslo", "NA", None],
        "label": [0, 0, 1, 1],
    }
)


def test_a_hive_folder_is_read_in_natural_order(tmp_path):
    for i, (zone, label) in enumerate([("007", 0), ("007", 1), ("a%2Fb", 0)]):
        folder = tmp_path / f"zone={zone}" / f"label={label}"
        folder.mkdir(parents=True)
        for part in (9, 10):
            kind = pa.int32() if i else pa.int64()
            table = pa.table({"x.y": pa.array([100 * i + part], kind)})
            pq.write_table(table, folder / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path, "label").to_pydict() == {
        "x.y": [9, 10, 109, 110, 209, 210],
        "zone": ["007"] * 4 + ["a/b"] * 2,
        "label": [0, 0, 1, 1, 0, 0],
    }


def test_a_column_that_only_some_files_have_is_null_in_the_others(tmp_path):
    pq.write_table(TABLE.drop_columns("count"), tmp_path / "a.parquet")
    pq.write_table(TABLE, tmp_path / "b.parquet")
    assert read_table(tmp_path, "label")["count"].to_pylist() == [None] * 4 + [1200, 7, 30, 4]
    pq.write_table(TABLE.rename_columns({"town": "Town"}), tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"'Town' of .* is 'town' in other files"):
        read_table(tmp_path, "label")
    (tmp_path / "b.parquet").write_text("cut short")
    with pytest.raises(ValueError, match=r"Cannot read .*b\.parquet as Parquet"):
        read_table(tmp_path, "label")


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("in/day=1", "in/day=2", "archive"):
        os.makedirs(folder)
        pq.write_table(TABLE[:1], f"{folder}/part.parquet")
    return lambda source="in": read_table(source, "label")["day"].to_pylist()


def test_paths_and_globs_keep_their_partitions(days):
    assert days(["in/day=2", "in/day=1/part.parquet"]) == [2, 1]
    assert days("in/day=[2-9]") == [2]
    assert days("in/**/*.parquet") == days("in/*/part.*") == [1, 2]
    with pytest.raises(ValueError, match="matches no files"):
        days("in/*.parquet")
    assert days(["in/day=2", "in", "./in/day=1/"]) == [2, 1], "no file is read twice"


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_no_partition_is_passed_over(days, monkeypatch):
    os.symlink("../archive", "in/day=3")
    assert days() == [1, 2, 3]
    for target, words in [("nowhere", "link to nothing"), (".", "link to a folder that holds")]:
        os.symlink(target, "in/day=4")
        with pytest.raises(ValueError, match=f"in/day=4 is a {words}"):
            days()
        os.unlink("in/day=4")

    def listdir(path, allowed=os.listdir):  # permissions do not bind every user
        if path.endswith("day=2"):
            raise PermissionError(13, "Permission denied")
        return allowed(path)

    monkeypatch.setattr(os, "listdir", listdir)
    with pytest.raises(ValueError, match="Cannot list in/day=2: Permission denied"):
        days()


def test_a_filter_compares_padded_keys_as_numbers(tmp_path):
    for month in range(1, 13):
        (tmp_path / f"month={month:02}").mkdir()
        pq.write_table(TABLE[:1], tmp_path / f"month={month:02}" / "part.parquet")
    found = read_table(tmp_path, "label", where=["month <= 6 and month != 2"])
    assert found["month"].to_pylist() == ["01", "03", "04", "05", "06"]


@pytest.mark.parametrize("dropped", [[], ["size"]], ids=["dictionary", "none"])
def test_many_small_files_are_decoded_once(dropped, here, monkeypatch):
    table, opened, opens = mixed_table(600), parquet.opened, []
    os.mkdir("in")
    for number in range(30):
        pq.write_table(table.slice(20 * number, 20), f"in/{number}.parquet")
    job = {"target": "label", "seed": 0, "carry": ["id"], "drop": dropped}
    expected = fastimb.resample_file("in", "a.parquet", **job)
    monkeypatch.setattr(opening, "_MOST_SMALL_GROUPS", 10)
    monkeypatch.setattr(parquet, "opened", lambda *a, **k: opens.append(a) or opened(*a, **k))
    assert fastimb.resample_file("in", "b.parquet", **job)["columns"] == expected["columns"]
    assert len(opens) == 2 * 30, "for its footer, and for its rows"
    assert pq.read_table("b.parquet").equals(pq.read_table("a.parquet"), check_metadata=True)
