"""Worker processes on loopback make the rows that one machine does."""

import datetime as dt
import json
import os
import pickle
import signal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from pyarrow import csv, feather

import fastimb
from fastimb._formats import output
from fastimb._jobs.output import Output
from fastimb._jobs.search import visits
from fastimb.cli import main
from fastimb.dask import _runner, resample
from fastimb.exceptions import ParameterError, ResamplingWarning
from tests.batch.batch_cases import PLAUSIBLE, STREAMING, float_table, mixed_table, trips, untold

# Small enough that a search spans several blocks.
TASK_MEMORY = 200_000


@pytest.fixture(scope="module")
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


def mixed_frame():
    return mixed_table(1200).drop_columns(["tags", "price", "day"]).to_pandas()


def assert_one_machines_rows(made, ddf, sampler, **options):
    expected = fastimb.resample(ddf.compute(), "label", sampler, **options).data
    pd.testing.assert_frame_equal(made.compute(), expected.reset_index(drop=True), check_exact=True)


@pytest.mark.parametrize("name", STREAMING)
def test_every_streaming_method(client, name):
    ddf, options = dd.from_pandas(mixed_frame(), 3), {"carry": ["id"], "lineage": True}
    sampler = fastimb.NearMiss(version=3) if name == "near-miss-3" else STREAMING[name]
    made = resample(ddf, "label", sampler, task_memory=5 * TASK_MEMORY, **options)
    assert_one_machines_rows(made, ddf, sampler, **options)


@pytest.mark.parametrize("partitions", [1, 7])
def test_neighbours_are_global_whatever_the_partitions(client, partitions):
    frame = float_table().to_pandas().sort_values("label", ignore_index=True)
    ddf = dd.from_pandas(frame, partitions)
    ddf = ddf.map_partitions(lambda part: part[(part.index < 200) | (part.index > 700)])
    assert partitions == 1 or 0 in ddf.map_partitions(len).compute().tolist()
    made = resample(ddf, "label", STREAMING["adasyn"], task_memory=TASK_MEMORY)
    assert_one_machines_rows(made, ddf, STREAMING["adasyn"])


def test_batches_by_partition_and_an_approximate_search(client, small_blocks, monkeypatch):
    small_blocks(search=(300, 300))
    call, steps = _runner.DaskRunner.call, set()
    monkeypatch.setattr(_runner.DaskRunner, "call", lambda *a: steps.add(a[1]) or call(*a))
    ddf = dd.from_pandas(float_table(1500, 0.3, 2).to_pandas(), 3)
    assert_one_machines_rows(resample(ddf, "label", STREAMING["enn"]), ddf, STREAMING["enn"])
    assert visits._met in steps, "the cluster is asked which partitions a batch meets"
    small_blocks(search=(200, 150))
    with pytest.warns(ResamplingWarning, match="rows depend on the memory"):
        made = resample(ddf, "label", fastimb.SMOTE(algorithm="approximate", random_state=0))
    exact = fastimb.resample(ddf.compute(), "label", STREAMING["smote"]).data
    assert (made.compute() == exact).all(axis=1)[1500:].mean() > 0.9


def test_no_step_is_given_more_queries_than_a_task_has_room_for(small_blocks, monkeypatch):
    small_blocks(search=(300, 200))
    request, counts = visits.Request, []
    monkeypatch.setattr(visits, "Request", lambda *a: counts.append(len(a[0])) or request(*a))
    monkeypatch.setattr(_runner, "CPU_COUNT", 8)
    with dask.config.set(scheduler="sync"):
        resample(dd.from_pandas(float_table(900, 0.3, 2).to_pandas(), 2), "label", STREAMING["enn"])
    assert 100 < max(counts) <= 200


@pytest.mark.parametrize(
    "sampler", [STREAMING["adasyn"], fastimb.RandomOverSampler(shrinkage=1)], ids=str
)
def test_no_rows_of_features_reach_the_client(client, sampler, monkeypatch):
    fetch, sizes = _runner.DaskRunner.fetch, []

    def measured(runner, handles):
        for value in fetch(runner, handles):
            sizes.append(len(pickle.dumps(value)))
            yield value

    monkeypatch.setattr(_runner.DaskRunner, "fetch", measured)
    fetched, held = [], []
    for count in (2000, 8000):  # the statistics of the columns cost the same at any size
        table = float_table(count, 0.1, 100)
        # Rules between columns are looked for in a sample, which such small tables do not fill.
        resample(dd.from_pandas(table.to_pandas(), 4), "label", sampler, together=[])
        fetched.append(sum(sizes))
        held.append(table.nbytes)
        sizes.clear()
    assert 0 < fetched[1] - fetched[0] < (held[1] - held[0]) / 20


def test_a_step_on_one_block_stays_beside_it_unless_it_shares_something_large(client):
    runner = _runner.DaskRunner(TASK_MEMORY)
    (block,) = runner.keep([runner.call(np.arange, 9)])
    steps = [runner.call(np.isin, block, runner.share(np.arange(n))) for n in (4, 10**5)]
    assert [step.key.startswith(_runner._NEVER_STOLEN) for step in steps] == [True, False]
    assert [found.sum() for found in runner.fetch(steps)] == [4, 9]


class DiesOnce:
    """A step that kills its worker the first time that any worker runs it."""

    def __init__(self, step, marker):
        self.step, self.marker = step, marker

    def __call__(self, *arguments):
        try:
            Path(self.marker).touch(exist_ok=False)
        except FileExistsError:
            return self.step(*arguments)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


@pytest.mark.parametrize("step", ["_gains", "_rows"])
def test_a_worker_killed_mid_run_changes_no_row(client, step, tmp_path, monkeypatch):
    call, marker = _runner.DaskRunner.call, tmp_path / "killed"

    def sabotaged(runner, function, *arguments):
        is_chosen = getattr(function, "__name__", "") == step
        return call(runner, DiesOnce(function, marker) if is_chosen else function, *arguments)

    monkeypatch.setattr(_runner.DaskRunner, "call", sabotaged)
    ddf = dd.from_pandas(float_table(3000 if step == "_gains" else 600, 0.05, 2).to_pandas(), 2)
    made = resample(ddf, "label", STREAMING["adasyn"], task_memory=TASK_MEMORY // 2)
    assert_one_machines_rows(made, ddf, STREAMING["adasyn"])
    assert marker.exists()
    client.wait_for_workers(2, 120)


def test_an_error_on_a_worker_names_the_commands_flag(client, tmp_path, capsys):
    table = float_table(40).append_column("v", [[[0.5, 1.5]] * 39 + [[0.5, np.inf]]])
    pq.write_table(table, source := tmp_path / "in.parquet")
    job = ["resample", str(source), str(tmp_path / "out.parquet"), "--target", "label"]
    assert main([*job, "--vectors", "v", "--scheduler", client.scheduler.address]) == 3
    assert "pass --carry 'v'" in capsys.readouterr().err


@pytest.mark.parametrize("write", [pq.write_table, csv.write_csv])
def test_the_command_gives_the_same_file_on_a_cluster(client, write, tmp_path):
    source = tmp_path / ("in.csv" if write is csv.write_csv else "in.parquet")
    write(mixed_table(1200).drop_columns("tags"), source)
    made = []
    for where in ([], ["--scheduler", client.scheduler.address]):
        out = tmp_path / f"{len(where)}.parquet"
        options = ["--target", "label", "--method", "smote-enn", "--seed", "0", "--carry", "id"]
        assert main(["resample", str(source), str(out), *options, "--lineage", *where]) == 0
        made.append(pq.read_table(out))
    assert made[0].to_pydict() == made[1].to_pydict()
    assert made[0].schema == made[1].schema


def test_the_command_passes_on_no_advice_about_the_size_of_its_graph(client, tmp_path, capsys):
    pq.write_table(float_table(), source := tmp_path / "in.parquet")
    job = ["resample", str(source), str(tmp_path / "out.parquet"), "--target", "label", "--quiet"]
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1B"}):
        assert main([*job, "--scheduler", client.scheduler.address]) == 0
    assert "large graph" not in capsys.readouterr().err


def test_workers_write_the_parts_of_a_folder(client, tmp_path, monkeypatch):
    table = mixed_table(600).append_column("at", pa.array(range(600), pa.timestamp("s")))
    feather.write_feather(table, source := tmp_path / "in.arrow")
    job = ["resample", str(source), f"{tmp_path}/out/", "--target", "label", "--seed", "0"]
    job += ["--carry", "id", "at", "--lineage", "--overwrite", "--report", f"{tmp_path}/run.json"]
    monkeypatch.setattr(output, "PART_BYTES", 1)
    made = []
    for where in ([], ["--scheduler", client.scheduler.address]):
        assert main([*job, *where]) == 0
        report = json.loads((tmp_path / "run.json").read_text())
        made.append((pq.read_table(tmp_path / "out").to_pydict(), report["output"]))
        monkeypatch.setattr(Output, "fetched", None)
    assert made[0] == made[1]
    assert len(os.listdir(tmp_path / "out")) > 3


def in_partitions(*frames, meta):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, frames)), meta, verify_meta=False)


def test_objects_and_categories_come_back_as_they_went_in(client):
    frame = float_table(120).to_pandas()
    objects = [(1, 2), {"a": 1}, {"b": [2]}, b"x", "x", dt.date(2024, 5, 17)]
    frame["extra"], frame["tags"] = objects * 20, [[1], [], [2.5, None]] * 40
    frame["day"] = [dt.date(2024, 1, 1), dt.date(2024, 3, 1)] * 60
    frame["band"] = pd.cut(frame["x0"], 3)
    frame["risk"] = pd.Categorical(["low", "high", None] * 40, ["low", "mid", "high"], True)
    ddf = in_partitions(frame[:50], frame[50:], meta=frame[:0])
    ddf["risk"] = ddf["risk"].cat.as_unknown()
    made = resample(ddf, "label", STREAMING["smote"], carry=["extra"])
    assert_one_machines_rows(made, ddf, STREAMING["smote"], carry=["extra"])
    assert made["extra"].compute()[:6].tolist() == objects


def test_the_partitions_values_count_and_not_the_meta(client):
    frame = float_table(120).to_pandas().assign(code=range(1000, 1120))
    meta = frame[:0].astype({"x0": "int64", "code": "int8"})
    whole = frame[50:].astype({"x1": "int16"})
    ddf = in_partitions(frame[:50], whole[whole.columns[::-1]], meta=meta)
    made = resample(ddf, "label", STREAMING["smote"], carry=["code"])
    expected = fastimb.resample(
        pd.concat([frame[:50], whole]), "label", STREAMING["smote"], carry=["code"]
    )
    pd.testing.assert_frame_equal(made.compute(), expected.data, check_exact=True)
    with pytest.raises(ValueError, match="meta has the column 'code'"):
        resample(in_partitions(frame, meta=meta.drop(columns="code")), "label")


def test_a_method_that_does_not_stream_is_refused():
    with pytest.raises(ParameterError, match="SVMSMOTE needs the whole table"):
        resample(dd.from_pandas(mixed_frame(), 2), "label", fastimb.SVMSMOTE())


@pytest.mark.parametrize("kind", [np.array, list, pa.list_(pa.float32())], ids=str)
def test_groups_vectors_and_orders(client, kind):
    frame = trips().to_pandas().astype({"shop": object})
    vectors = frame["embedding"]
    frame["embedding"] = (
        vectors.map(lambda row: kind(row.tolist()), na_action="ignore")
        if callable(kind)
        else vectors.astype(pd.ArrowDtype(kind))
    )
    with dask.config.set({"dataframe.convert-string": False}):
        ddf = dd.from_pandas(frame, 3)
    options, sampler = PLAUSIBLE | {"carry": ["id", "shop"]}, STREAMING["smote"]
    made = resample(ddf, "label", sampler, task_memory=5 * TASK_MEMORY, **options)
    assert_one_machines_rows(made, ddf, sampler, **options)


@pytest.mark.parametrize("name", ["smote", "smote-nc"])
def test_a_frame_gets_the_findings_of_a_table(client, name):
    frame = untold().to_pandas().astype({"zone": object, "town_1": "category"})
    with dask.config.set({"dataframe.convert-string": False}):
        ddf = dd.from_pandas(frame, 3)
    made = resample(ddf, "label", STREAMING[name], carry=["zone"])
    assert_one_machines_rows(made, ddf, STREAMING[name], carry=["zone"])


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
def test_realism_on_a_cluster(client, tmp_path):
    paths = [str(tmp_path / name) for name in ("in.parquet", "out.parquet", "report.json")]
    pq.write_table(trips(), paths[0], row_group_size=200)
    flags = "--target label --seed 0 --carry id --within shop --realism --scheduler"
    options = ["--report", paths[2], *flags.split(), client.scheduler.address]
    assert main(["resample", *paths[:2], *options]) == 0
    expected = fastimb.resample(trips(), "label", STREAMING["smote"], carry=["id"], within=["shop"])
    assert json.loads(Path(paths[2]).read_text())["realism"] == expected.realism().to_dict()
