"""Jobs on an S3 server on loopback."""

import datetime as dt
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import deltalake
import fsspec
import numpy as np
import pyarrow.parquet as pq
import pytest
from distributed import Client
from pyarrow import fs
from pyiceberg.catalog.sql import SqlCatalog

import fastimb
from fastimb._formats import output
from fastimb._secrets import redacted
from fastimb.cli import main
from tests.batch.batch_cases import float_table, read_table

TABLE = float_table(300)
JOB = ["--target", "label", "--seed", "0", "--quiet"]


@pytest.fixture
def store(s3_server, here):
    """A bucket named lake, which holds in.parquet."""
    store = fs.S3FileSystem(
        endpoint_override=s3_server.address, region="us-east-1", allow_bucket_creation=True
    )
    store.create_dir("lake")
    pq.write_table(TABLE, "lake/in.parquet", filesystem=store)
    yield store
    s3_server.refuses = None
    store.delete_dir_contents("lake")


def files(store, folder="lake"):
    found = store.get_file_info(fs.FileSelector(folder, recursive=True))
    return {info.path: store.open_input_file(info.path).read() for info in found if info.is_file}


def test_the_nightly_job_of_the_manual(store, s3_server):
    page = (Path(__file__).parents[2] / "docs" / "large-files.md").read_text("utf-8")
    script = re.search(r"## A nightly job.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    command = shlex.split(script.replace("\\\n", " "))
    days = [dt.date(2023, 12, 30) + dt.timedelta(n // 75) for n in range(300)]
    orders = TABLE.rename_columns({"label": "fraud"}).append_column("day", [days])
    orders = orders.append_column("order_id", [range(300)]).append_column("email", [["a"] * 300])
    pq.write_to_dataset(orders, "lake/orders", ["day"], filesystem=store)
    s3_server.requests.clear()
    for _night in range(2):
        assert main(command[1:]) == 0
    assert not [path for _, path, _ in s3_server.requests if "day=2023-12-31/" in path]

    recent, sampler = orders[150:].drop_columns("email"), fastimb.SMOTE(random_state=0)
    expected = fastimb.resample(recent, "fraud", sampler, carry=["order_id", "day"]).data
    made = read_table("s3://lake/training", "fraud").select(expected.column_names)
    order = [("x0", "ascending"), ("x1", "ascending")]
    assert made.sort_by(order).equals(expected.sort_by(order))
    assert not made.equals(expected)
    assert len(pq.read_table("lake/training", filesystem=store)) == len(made)
    assert len(files(store, "lake/training")) == 3, "two parts and _SUCCESS, and none of last night"
    report = json.loads(files(store)["lake/reports/training.json"])
    assert (report["input"]["rows"], report["output"]["path"]) == (150, "s3://lake/training/")


def test_a_glob_in_and_compressed_csv_out(store):
    assert main(["resample", "s3a://lake/*.parquet", "s3://lake/a b/out.csv.gz", *JOB]) == 0
    made = read_table("s3://lake/a b/out.csv.gz", "label").cast(TABLE.schema)
    assert made.equals(fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data)
    assert main(["resample", "s3://lake/in.parquet", "s3://lake/a b/out.csv.gz", *JOB]) == 5
    assert main(["resample", *["s3://lake/in.parquet"] * 2, *JOB, "--overwrite"]) == 5
    assert main(["resample", "s3://lake/in.parquet", "s3://absent/out.parquet", *JOB]) == 5
    assert main(["resample", "s3://lake/absent.parquet", "out.parquet", *JOB]) == 3


def test_an_upload_that_fails_midway_leaves_the_earlier_file(store, s3_server, capsys):
    noise = np.random.default_rng(0).bytes
    pq.write_table(TABLE.append_column("blob", [[noise(80_000) for _ in range(300)]]), "in.parquet")
    pq.write_table(TABLE, "lake/out.parquet", filesystem=store)
    before = files(store)
    s3_server.refuses = lambda method, path, query: "partNumber=2" in query
    job = ["resample", "in.parquet", "s3://lake/out.parquet", *JOB, "--carry", "blob"]
    assert main([*job, "--overwrite", "--ratio", "0.3"]) == 5
    assert "Cannot upload s3://lake/out.parquet" in capsys.readouterr().err
    assert any("partNumber=1" in query for _, _, query in s3_server.requests)
    assert files(store) == before


def test_a_folder_is_whole_or_plainly_unfinished(store, s3_server):
    job = ["resample", "s3://lake/in.parquet", "s3://lake/out", *JOB, "--overwrite"]
    job += ["--partition-by", "label"]
    assert main(job) == 0
    before = files(store)
    s3_server.refuses = lambda method, path, query: method == "PUT" and "part-00001" in path
    assert main(job) == 5
    assert files(store) == before

    fails = s3_server.refuses  # and now the cleaning up fails too
    s3_server.refuses = lambda m, path, q: fails(m, path, q) or (m == "DELETE" and "part-" in path)
    assert main(job) == 5
    assert "lake/out/_SUCCESS" not in files(store)
    for source in ("s3://lake/out", "s3://lake/out/label=0"):
        with pytest.raises(ValueError, match="unfinished"):
            read_table(source, "x0")
    s3_server.refuses = None
    assert main(job) == 0
    assert len(files(store)) == len(before)

    store.copy_file("lake/in.parquet", "lake/out/label=0/mine.parquet")
    before = files(store)
    assert main(job) == 5
    assert files(store) == before


def test_workers_upload_parts_or_leave_the_folder_unfinished(store, s3_server):
    job = ["resample", "s3://lake/in.parquet", "s3://lake/out/", *JOB, "--overwrite"]
    settings = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, n_workers=1, **settings) as client:
        job += ["--scheduler", client.scheduler.address]
        s3_server.refuses = lambda method, path, query: method != "GET" and "part-" in path
        assert main(job) == 5
        assert "lake/out/_UNFINISHED" in files(store)
        s3_server.refuses = None
        assert main(job) == 0
    made = read_table("s3://lake/out", "label")
    assert made.equals(fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data)


def test_a_store_of_fsspecs(here):
    with fsspec.open("memory://lake/in.parquet", "wb") as file:
        pq.write_table(TABLE, file)
    lake = "fsspec+memory://lake"
    assert main(["resample", f"{lake}/*.parquet", f"{lake}/out/", *JOB]) == 0
    made = read_table(f"{lake}/out", "label")
    assert made.equals(fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data)


def test_secrets_reach_no_log_error_or_report(store, capsys):
    bucket, loud = "s3://dummy:hunter2@lake", JOB[:-1]
    job = ["resample", f"{bucket}/in.parquet?region=us-east-1", f"{bucket}/out.parquet", *loud]
    assert main([*job, "--report", "run.json"]) == 0
    assert main(job) == 5
    with pytest.raises(SystemExit):
        main([*job, f"{bucket}/stray"])
    said = "".join(capsys.readouterr()) + Path("run.json").read_text()
    assert "s3://lake/out.parquet exists" in said
    for uri in (
        "s3://dummy:hunter2/x@lake/in.parquet",
        f"{bucket}/absent",
        f"{bucket}/x?a=hunter2",
    ):
        with pytest.raises(ValueError) as caught:
            fastimb.resample_file(uri, "out.parquet", "label")
        assert caught.value.__context__ is None or caught.value.__suppress_context__
        said += str(caught.value)
    assert "hunter2" not in said


def test_what_counts_as_a_secret():
    assert redacted("at a://key:se/c@ret@host/p?sig=x, b://token@h") == "at a://host/p b://h"
    assert (
        redacted("abfss://container@account/p or me@home?")
        == "abfss://container@account/p or me@home?"
    )


def test_delta_and_iceberg_tables(store, s3_server, here):
    for rows in (TABLE, TABLE[:100]):
        deltalake.write_deltalake("s3://lake/delta", rows, mode="overwrite")
    assert read_table("s3://lake/delta", "label").equals(TABLE[:100])

    catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=str(here))
    catalog.create_namespace("shop")
    with pytest.MonkeyPatch.context() as patch:  # or it would ask AWS for the bucket's region
        patch.setattr("pyiceberg.io.pyarrow.PyArrowFileIO._initialize_fs", lambda *_: store)
        table = catalog.create_table("shop.orders", TABLE.schema, "s3://lake/iceberg")
        table.append(TABLE)
        table.overwrite(TABLE[:100])
    assert read_table("s3://lake/iceberg", "label").to_pydict() == TABLE[:100].to_pydict()


FROM_AN_OBJECT = """
import deltalake, fastimb
table = deltalake.DeltaTable("s3://lake/out", storage_options={"allow_http": "true"})
report = fastimb.resample_file(table, "out.parquet", "label", "random-over")
assert report["input"]["version"] == 1
"""


def test_a_delta_table_is_written_and_read_as_an_object(store, s3_server, monkeypatch):
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    job = ["resample", "s3://lake/in.parquet", "s3://lake/out", *JOB]
    assert main([*job, "--format", "delta"]) == 0
    s3_server.refuses = lambda method, path, query: method == "PUT" and "part-" in path
    assert main([*job, "--overwrite"]) == 5
    s3_server.refuses = None
    assert main([*job, "--overwrite"]) == 0
    expected = fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data
    assert read_table("s3://lake/out", "label").equals(expected)
    # deltalake opens a file without releasing the GIL, which this process's server needs.
    environment = os.environ | {"PYTHONPATH": os.path.dirname(fastimb.__path__[0])}
    subprocess.run([sys.executable, "-c", FROM_AN_OBJECT], env=environment, check=True, timeout=120)
    assert pq.read_table("out.parquet").equals(expected)
    with pytest.raises(ValueError, match="s3://lake/out in the environment"):
        read_table("s3://dummy:hunter2@lake/out", "label")


def test_an_object_too_large_for_s3_is_refused_before_the_work(store, monkeypatch, capsys):
    monkeypatch.setattr(output, "_LARGEST_S3_OBJECT", TABLE.nbytes)
    assert main(["resample", "s3://lake/in.parquet", "s3://lake/out.parquet", *JOB[:-1]]) == 5
    said = capsys.readouterr().err
    assert "one S3 object can have only" in said
    assert "read: started" not in said
    assert main(["resample", "s3://lake/in.parquet", "s3://lake/out/", *JOB]) == 0
