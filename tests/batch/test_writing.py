"""What a job writes, as other programs read it."""

import datetime as dt
import io
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._formats import atomic, output
from fastimb._formats.parquet_writer import ParquetWriter
from fastimb._formats.places import locate
from fastimb._jobs.output import shuffled
from fastimb.cli import main
from tests.batch.batch_cases import float_table, mixed_table, read_table

pytestmark = pytest.mark.usefixtures("here")

TABLE = float_table(300)


def resample(destination, table=TABLE, sampler="smote", **options):
    return fastimb.resample_file(table, destination, "label", sampler, **{"seed": 0} | options)


def tree(folder="."):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("n_blocks", [0, 1, 14, 15, 200])
def test_joined_row_groups_are_the_file_that_pyarrow_writes(n_blocks):
    table = mixed_table().replace_schema_metadata({"owner": "me"})
    blocks = [table.slice(9 * i, 9) for i in range(n_blocks)]
    joined, plain, writer = io.BytesIO(), io.BytesIO(), ParquetWriter(table.schema, "snappy")
    writer.write(joined, map(writer.encode, blocks))
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(plain, table.schema, use_dictionary=repeating) as oracle:
        for block in blocks:
            oracle.write_table(block)
    footers = [
        pq.read_metadata(file).to_dict() | {"serialized_size": 0} for file in (joined, plain)
    ]
    assert footers[0] == footers[1]
    assert pq.read_table(joined).equals(pq.read_table(plain), check_metadata=True)
    assert pl.read_parquet(joined.getvalue()).equals(pl.read_parquet(plain.getvalue()))


@pytest.mark.parametrize(
    ("name", "options", "query"),
    [
        ("out.csv.gz", {}, "from 'out.csv.gz'"),
        ("out.tsv.bz2", {}, None),
        ("out.csv.lz4", {}, None),
        ("out.arrow", {"compression": "zstd"}, None),
        ("out.parquet", {"compression": "zstd"}, "from 'out.parquet'"),
        ("out.parquet/", {}, "from 'out.parquet/*.parquet'"),
        ("out", {"format": "csv", "compression": "gzip"}, "from 'out/*.csv.gz'"),
    ],
)
def test_every_form_holds_the_same_rows(name, options, query, duck, monkeypatch):
    monkeypatch.setattr(output, "PART_BYTES", 1)
    resample(name, **options)
    expected = fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data
    assert read_table(name, "label").cast(TABLE.schema).equals(expected)
    assert query is None or pa.table(duck.sql(query)).cast(TABLE.schema).equals(expected)
    assert os.path.isfile(name) or len(os.listdir(name)) == 3
    if name == "out.parquet":
        assert pq.read_metadata(name).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("out.txt", {}, "must end in .parquet"),
        ("out.csv", {"compression": "gzip"}, r"must end in \.csv\.gz"),
        ("out.parquet.gz", {}, r"must end in \.parquet "),
        ("out.parquet", {"format": "csv"}, r"must end in \.csv "),
        ("out.arrow", {"compression": "gzip"}, "zstd"),
        ("-", {"partition_by": "label"}, "no folders"),
        ("out", {"partition_by": "lable"}, "Did you mean"),
        ("out", {"partition_by": "x0"}, "'x0' is float"),
        ("out", {"report": "out"}, "cannot both be"),
        ("out", {"sampler": "tomek", "only_new": True}, "makes no rows"),
    ],
)
def test_what_cannot_be_written_is_refused_first(name, options, words):
    with pytest.raises(ValueError, match=words):
        resample(name, **options)
    assert not tree()


def test_a_partitions_value_stays_a_name_and_keeps_its_type(duck):
    towns = ["../x", "..", "a/b=c", "%41", "Köln 1", None, " ", "_x", "A", "a"] * 30
    more = {"town": towns, "code": ["1"] * 300, "day": [dt.date(2024, 1, 31)] * 300}
    table = pa.table(TABLE.to_pydict() | more)
    os.mkdir("jail")
    resample("jail/out", table, partition_by=list(more))
    resample("whole.parquet", table)
    assert os.listdir("jail") == ["out"]
    assert len(os.listdir("jail/out")) == 11
    expected, folder = pq.read_table("whole.parquet").sort_by("x0"), "jail/out/**/*.parquet"
    assert read_table("jail/out", "label").sort_by("x0").equals(expected)
    assert pa.table(duck.sql(f"from '{folder}' order by x0"))["town"].equals(expected["town"])
    assert pq.read_table("jail/out", partitioning="hive").num_rows == len(expected)
    with pytest.raises(ValueError, match="too long for a folder's name"):
        resample(
            "jail/other", TABLE.append_column("note", [["é" * 130] * 300]), partition_by="note"
        )
    assert os.listdir("jail") == ["out"]


def test_only_an_earlier_output_is_replaced():
    os.mkdir("out")
    resample("out", partition_by="label")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        resample("out")
    for stranger in ("out/.notes", "out/label=0/part-00009-abcdef01.parquet"):
        Path(stranger).touch()
        before = tree()
        with pytest.raises(FileExistsError, match="no part of an earlier output"):
            resample("out", overwrite=True)
        assert tree() == before
        os.remove(stranger)
    with pytest.raises(FileExistsError, match="holds the input"):
        resample("out", "out/label=0", overwrite=True)
    resample("out", overwrite=True)
    assert len(tree()) == 3
    next(Path("out").glob("part-*")).rename("out/part-00000-1f0c2b7e-9c1d-c000.snappy.parquet")
    with pytest.raises(FileExistsError, match="no part of an earlier output"):
        resample("out", overwrite=True)


@pytest.mark.parametrize("method", ["smote", "smote-enn", "svm-smote"])
def test_only_the_new_rows(method):
    resample("all.parquet", sampler=method, lineage=True)
    report = resample("new.parquet", sampler=method, lineage=True, only_new=True)
    everything, new = pq.read_table("all.parquet"), pq.read_table("new.parquet")
    assert new.equals(everything.filter(everything["synthetic"]))
    assert report["output"]["counts"] == {"0": 0, "1": len(new)}


def test_no_new_rows_is_an_empty_table_with_its_columns():
    with pytest.warns(UserWarning, match="already met"):
        resample("out", ratio=0.1, only_new=True, shuffle=True)
    assert pq.read_table("out").equals(TABLE[:0])


@pytest.mark.parametrize("n_bytes", [100, 5000, 10**6])
def test_a_shuffle_is_one_permutation_for_any_size_of_block(n_bytes):
    blocks = [pa.table({"": np.arange(start, start + 250)}) for start in range(0, 2000, 250)]
    mixed = list(shuffled(blocks, 7, n_bytes, None))
    order = np.argsort(np.random.PCG64(7).random_raw(2000))
    assert pa.concat_tables(mixed)[0].to_pylist() == order.tolist()
    assert max(block.nbytes for block in mixed) <= 2 * n_bytes


def test_a_shuffle_mixes_the_classes_and_reports_its_seed():
    resample("out.parquet", shuffle=True)
    labels = pq.read_table("out.parquet")["label"].to_numpy()
    assert all(0.3 < quarter.mean() < 0.7 for quarter in np.array_split(labels, 4))
    drawn = resample("a.parquet", sampler="tomek", shuffle=True, seed=None)
    again = resample("b.parquet", sampler="tomek", shuffle=True, seed=drawn["seed"])
    other = resample("c.parquet", sampler="tomek", shuffle=True, seed=drawn["seed"] ^ 1)
    assert drawn["output"]["digest"] == again["output"]["digest"] != other["output"]["digest"]


@pytest.mark.parametrize(
    ("method", "last", "words"),
    [
        ("smote", "fruad", "'fruad'"),
        ("random-over", "fruad", "grows from 1 to 30"),
    ],
)
@pytest.mark.parametrize("out", ["out.csv", "out.csv/"])
def test_strict_makes_a_notice_a_failure_with_no_output(method, last, words, out, capsys):
    labels = ["fine"] * 30 + ["fraud"] * 9 + [last]
    pq.write_table(pa.table({"x": np.arange(40.0), "label": labels}), "in.pq")
    job = ["resample", "in.pq", out, "--target", "label", "--method", method, "--quiet"]
    assert main([*job, "--strict"]) == 3
    error = capsys.readouterr().err.splitlines()[-1]
    assert words in error
    assert "With --strict" in error
    assert list(tree()) == ["in.pq"]
    assert main(job) == 0


def test_values_never_share_a_folder_on_a_disk_that_ignores_case(monkeypatch):
    def exists(path, told_apart=Path.exists):
        names = os.listdir(path.parent) if told_apart(path.parent) else []
        return path.name.casefold() in map(str.casefold, names)

    monkeypatch.setattr(Path, "exists", exists)
    table = TABLE.append_column("town", [["Oslo", "oslo"] * 150])
    with pytest.raises(ValueError, match=r"town=oslo .* only in case"):
        resample("out", table, partition_by=["town", "label"])
    assert not tree()


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize("out", ["out.parquet", "out"])
def test_a_private_output_stays_private(out):
    def modes():
        return {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths()}

    def paths():
        return [Path(out), *Path(out).glob("part-*")]

    resample(out)
    for path in paths():
        path.chmod(0o700 if path.is_dir() else 0o600)
    before = modes()
    resample(out, overwrite=True)
    assert modes() == before


KILLED = """
import os, signal, fastimb
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
fastimb.resample_file("in.parquet", "out", "label", "random-over", format={!r})
"""


@pytest.mark.skipif(os.name != "posix", reason="needs locks")
@pytest.mark.parametrize("form", ["parquet", "delta"])
def test_a_rerun_clears_what_a_killed_job_left_and_no_draft_in_use(form):
    pq.write_table(TABLE, "in.parquet")
    environment = os.environ | {"PYTHONPATH": os.path.dirname(fastimb.__path__[0])}
    subprocess.run([sys.executable, "-c", KILLED.format(form)], env=environment, check=False)
    (left,) = Path().glob(".fastimb-*")
    assert left.stat().st_mode & 0o077 == 0
    resample("out", format=form)
    assert sorted(os.listdir()) == ["in.parquet", "out"]
    with atomic.draft(locate("out")) as in_use:
        resample("out", format=form, overwrite=True)
        assert in_use.parent.exists()


@pytest.mark.parametrize("has_links", [True, False])
def test_of_two_jobs_that_finish_at_once_only_one_gets_the_name(has_links, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if has_links:  # a move would replace the output of a job that came after the last look
        monkeypatch.delattr(atomic, "move")
    else:
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))

    def write(content, meanwhile):
        with atomic.whole_file(locate("out.bin"), overwrite=False) as file:
            file.write(content)
            meanwhile()

    with pytest.raises(FileExistsError):
        write(b"slow", lambda: write(b"quick", list))
    assert Path("out.bin").read_bytes() == b"quick"
    assert os.listdir() == ["out.bin"]
