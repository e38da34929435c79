"""A file gets the rows of `fastimb.resample`, however it is cut up."""

import operator
import re
import shutil
import threading
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone

import fastimb
from fastimb._engine import progress as _progress
from fastimb._jobs import job as jobs
from fastimb._jobs import store
from fastimb._jobs.contract import Held
from fastimb._jobs.digest import Digest
from fastimb._jobs.local import LocalRunner
from fastimb._jobs.methods import METHODS, make_sampler
from fastimb._jobs.rows import StoredRows
from fastimb._jobs.scratch import SpillFiles
from fastimb._jobs.search import pool, visits
from fastimb.exceptions import ResamplingWarning
from fastimb.files import inspect, resample_file
from fastimb.plans import SearchingSampler
from tests.batch.batch_cases import STREAMING, float_table, mixed_table, read_table


@pytest.fixture
def job(tmp_path, small_blocks):
    """Runs at the least budget, which is lowered until small tables take many blocks."""
    small_blocks(least=10_000)

    def job(table, sampler, group=500, spare=0, scale="standard", verbose=False, **options):
        source, made = tmp_path / "in.parquet", tmp_path / "out.parquet"
        pq.write_table(table, source, row_group_size=group)
        memory = inspect(source, "label", sampler, **options)["memory"]["needed"] + spare
        options |= {"memory": memory, "scale": scale, "verbose": verbose, "overwrite": True}
        report = resample_file(source, made, "label", sampler, **options)
        return pq.read_table(made), report, pq.read_table(source)

    return job


@pytest.mark.parametrize("name", STREAMING)
def test_every_streaming_method_gives_the_rows_of_a_table(job, name, small_blocks, monkeypatch):
    firsts, answered = set(), visits.answered
    for module in (pool, visits):
        monkeypatch.setattr(
            module, "answered", lambda *a: firsts.add(a[0]["place"][0]) or answered(*a)
        )
    small_blocks(search=(400, 600))  # under a rare class
    options = {"carry": ["id"], "lineage": True}
    made, report, table = job(mixed_table(), STREAMING[name], **options)
    expected = fastimb.resample(table, "label", STREAMING[name], **options)
    assert made.schema == expected.data.schema
    assert made.to_pydict() == expected.data.to_pydict()
    assert made["size"].chunk(0).dictionary.to_pylist() == ["small", "medium", "large", "unused"]
    assert report["output"]["counts"] == expected.counts_after
    assert report["memory"]["streams"]
    if isinstance(STREAMING[name], SearchingSampler):
        assert len(firsts) > 1 or (firsts and name.startswith("near-miss")), "several blocks"


@pytest.mark.parametrize("name", ["rose", "smote", "adasyn", "near-miss-2", "enn", "smote-tomek"])
def test_unscaled_floats_get_the_rows_of_fit_resample(job, name):
    made, _, table = job(float_table(6000), STREAMING[name], scale=None)
    X = np.column_stack(table.columns[:-1])
    X, y = STREAMING[name].fit_resample(X, table["label"].to_numpy())
    assert np.array_equal(np.column_stack(made.columns[:-1]), X)
    assert np.array_equal(made["label"], y)


def test_blocks_large_enough_for_an_index_merge_exactly(job):
    table = float_table(40_000, share=0.3)
    table = table.append_column(
        "kind", pa.array(np.arange(40_000) % 7 * (np.arange(40_000) // 9000))
    )
    for sampler in (fastimb.SMOTENC("auto", random_state=0), STREAMING["adasyn"], STREAMING["enn"]):
        made, _, _ = job(table, sampler, spare=4_000_000, categorical=["kind"])
        assert made.equals(fastimb.resample(table, "label", sampler, categorical=["kind"]).data)


def test_budget_row_groups_and_threads_change_no_row(job):
    digests = {
        job(
            mixed_table(),
            fastimb.SMOTEENN(random_state=seed, n_jobs=threads),
            group,
            spare,
            carry=["id"],
        )[1]["output"]["digest"]
        for seed, group, spare, threads in [
            (0, 37, 0, 1),
            (0, 10_000, 10**9, 2),
            (0, 700, 300_000, 3),
            (1, 700, 10**9, 1),
        ]
    }
    assert len(digests) == 2


@pytest.mark.parametrize("name", ["rose", "smote", "random-under", "smote-tomek"])
def test_steps_on_many_threads_keep_the_rows_in_order(job, name, monkeypatch):
    threads, call = defaultdict(set), LocalRunner.call

    def watched(runner, function, *arguments):
        threads[getattr(function, "__name__", "")].add(threading.get_ident())
        return call(runner, function, *arguments)

    options = {"group": 100, "spare": 1_500_000, "carry": ["id"], "lineage": True}
    alone, report, _ = job(mixed_table(), clone(STREAMING[name]).set_params(n_jobs=1), **options)
    monkeypatch.setattr(LocalRunner, "call", watched)
    made, again, _ = job(mixed_table(), clone(STREAMING[name]).set_params(n_jobs=16), **options)
    assert made.to_pydict() == alone.to_pydict()
    assert again["output"]["digest"] == report["output"]["digest"]
    assert len(threads["_extended"]) > 1


def test_progress_says_which_pass_a_search_is_on(job, monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_SECONDS_BETWEEN_LINES", 0)
    job(float_table(6000), STREAMING["adasyn"], verbose=True)
    log = capsys.readouterr().err
    passes = {
        (int(n), int(of)) for n, of in re.findall(r"plan: .* partitions, pass (\d+) of (\d+)", log)
    }
    assert len(passes) > 1
    assert passes == {(n + 1, len(passes)) for n in range(len(passes))}
    assert not re.search("write: .*pass", log)


def test_progress_says_how_long_is_left(monkeypatch, capsys):
    now = [100.0]
    monkeypatch.setattr(_progress, "perf_counter", lambda: now[0])
    progress = _progress.Progress(verbose=True)
    for done in (10, 30, 90, 1, 2):
        progress.reach(done, 100)
        now[0] += 20
    left = re.findall(r"rows(?:, (.*) left)?", capsys.readouterr().err)
    assert left == ["", "70 s", "5 s", "", "33 min"]
    for _ in progress.passes(3):
        progress.reach(1, 2)
        now[0] += 20
    assert re.findall(r"of 3(?:, (.*) left)?", capsys.readouterr().err) == ["", "40 s", "20 s"]


@pytest.mark.parametrize("name", ["random-over", "rose", "smote"])
def test_only_the_growing_classes_are_kept_in_scratch(job, name, monkeypatch, tmp_path):
    labels, put = [], SpillFiles.put

    def watched(files, table):
        labels.extend(table["label"].to_pylist())
        return put(files, table)

    monkeypatch.setattr(SpillFiles, "put", watched)
    options = {"carry": ["id"], "lineage": True}
    made, _, table = job(mixed_table(), STREAMING[name], spare=2_000_000, **options)
    expected = fastimb.resample(table, "label", STREAMING[name], **options).data
    assert made.to_pydict() == expected.to_pydict()
    assert labels == [label for label in table["label"].to_pylist() if label != "none"]
    pq.write_table(float_table(), tmp_path / "in.parquet")
    found = inspect(tmp_path / "in.parquet", "label", STREAMING[name])
    assert found["scratch"]["needed"] == 13 * found["input"]["counts"]["1"]


def test_too_little_scratch_space_is_refused_before_work_starts(tmp_path, monkeypatch):
    pq.write_table(float_table(), source := tmp_path / "in.parquet")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=13 * 1999))
    resample_file(source, tmp_path / "out.parquet", "label")
    monkeypatch.delattr(SpillFiles, "put")
    for options in ({"sampler": "tomek"}, {"shuffle": True}):
        with pytest.raises(OSError, match="needs about 1MB in the scratch folder"):
            resample_file(source, tmp_path / "more.parquet", "label", **options)


def test_the_digest_sees_every_change():
    def digest_of(values):
        table = pa.table({"x": values})
        found = Digest(table.schema)
        found.update(table)
        return found.hashes()

    columns = [
        ["ab", "c"],
        ["a", "bc"],
        ["abc", None],
        [None, "abc"],
        ["abc", ""],
        [0, 1],
        [None, 1],
    ]
    assert len(set(map(digest_of, columns))) == len(columns)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 2, 3, 17])
def test_deviations_in_blocks_have_numpys_bits(dtype, width):
    X = np.random.default_rng(0).normal(100, 3, (30_000, width)).astype(dtype)
    rows = object.__new__(StoredRows)
    rows.store = SimpleNamespace(block_rows=4000)
    rows.runner = SimpleNamespace(evaluate=operator.call)
    rows._numbers = lambda ids, _: X[ids]
    for wide in (None, np.float64):
        found = rows.deviations(np.arange(len(X)), dtype=wide)
        assert found.tobytes() == X.std(axis=0, dtype=wide).tobytes()


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize(
    "method",
    [
        "svm-smote",
        "cluster-centroids",
        "condensed-nearest-neighbour",
        "one-sided-selection",
    ],
)
def test_other_methods_run_in_memory(job, method):
    sampler = make_sampler(method, {"random_state": 0})
    made, report, table = job(mixed_table(300), sampler, carry=["id"], lineage=True)
    expected = fastimb.resample(table, "label", sampler, carry=["id"], lineage=True)
    assert made.to_pydict() == expected.data.to_pydict()
    assert not report["memory"]["streams"]


def test_every_sampler_has_a_name():
    homes = (fastimb.over_sampling, fastimb.under_sampling, fastimb.combine)
    samplers = {name for home in homes for name in home.__all__}
    assert {type(make_sampler(name)).__name__ for name in METHODS} == samplers
    assert type(make_sampler("SMOTE_NC")) is type(make_sampler("smotenc")) is fastimb.SMOTENC


def test_a_ratio_already_met_is_a_notice(job):
    with pytest.warns(ResamplingWarning, match="already met"):
        made, report, table = job(float_table(), "random-under", ratio=0.1)
    assert made.equals(table)
    assert "already met" in report["warnings"][0]
    with pytest.warns(ResamplingWarning, match="only cleaned"):
        made, _, table = job(float_table(), "smote-tomek", ratio=0.1)
    cleaner = fastimb.TomekLinks(sampling_strategy="all")
    assert made.equals(fastimb.resample(table, "label", cleaner).data)


def test_a_drawn_seed_is_reported_and_repeats_the_run(job, tmp_path):
    made, report, _ = job(float_table(), "smote")
    again = resample_file(tmp_path / "in.parquet", tmp_path / "b.csv", "label", seed=report["seed"])
    assert again["output"]["digest"] == report["output"]["digest"]
    assert read_table(tmp_path / "b.csv", "label").cast(made.schema).equals(made)


def test_a_saved_pandas_index_is_carried(job):
    frame = float_table().to_pandas().set_axis(np.arange(2000)[::-1] * 3)
    _, report, _ = job(pa.Table.from_pandas(frame), "smote")
    assert report["columns"][-1]["role"] == "carry"


def test_a_column_of_ids_too_large_for_the_budget_is_named(job):
    table = float_table().append_column("key", pa.array(f"k{n}" for n in range(2000)))
    with pytest.raises(MemoryError, match=r"'key' has .* distinct values.*carry"):
        job(table, "smote")


def test_missing_labels_are_counted_across_blocks(job):
    labels = pa.array(np.arange(2000) % 2, mask=np.isin(np.arange(2000), [700, 1999]))
    with pytest.raises(ValueError, match="missing in 2 of 2,000 rows, first in row 700"):
        job(float_table().set_column(3, "label", labels), "smote")


@pytest.mark.parametrize("method", ["smote", "random-over", "adasyn", "cluster-centroids"])
@pytest.mark.parametrize("label", [1, 7, None])
def test_a_label_that_changes_after_the_first_pass_is_noticed(method, label, tmp_path, monkeypatch):
    """Even where the file's size and time do not tell."""
    table, source, share = float_table(), tmp_path / "in.parquet", jobs._share_budget
    labels = pa.array([*table["label"][:-1].to_pylist(), label], pa.int8())
    assert labels[-1] != table["label"][-1]

    def rewritten(estimate):
        estimate.table.source.splits = lambda _: [Held(table.set_column(3, "label", labels))]
        return share(estimate)

    pq.write_table(table, source)
    monkeypatch.setattr(jobs, "_share_budget", rewritten)
    with pytest.raises(ValueError, match="changed while it was being read"):
        resample_file(source, tmp_path / "out.parquet", "label", method)
    assert not (tmp_path / "out.parquet").exists()


class Nosy(fastimb.SMOTE):
    """It reads rows of the large class, although it says that it will not."""

    streams, needs, seen = True, fastimb.SMOTE.needs, []

    def make_plan(self, data, targets):
        self.seen.append(data.numbers(np.array([1999, 3, 1000, 3])))
        return super().make_plan(data, targets)


def test_rows_outside_the_cache_of_the_growing_classes_are_read_again(job, tmp_path):
    _, _, table = job(float_table(), Nosy(), spare=2_000_000, scale=None)
    assert inspect(tmp_path / "in.parquet", "label", Nosy())["scratch"]["needed"] < table.nbytes / 2
    assert np.array_equal(Nosy.seen[-1], np.column_stack(table.columns[:-1])[[1999, 3, 1000, 3]])


@pytest.mark.parametrize("name", ["adasyn", "random-under", "enn"])
def test_a_block_of_output_is_made_from_a_few_stored_blocks(job, name, monkeypatch):
    """Scattered parents are first put side by side, and ascending ones are found by their range."""
    counts, joined, take = [], store.joined, store.Store.take_between

    def counted(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(store, "joined", lambda *p: counts.append(len(p)) or joined(*p))
            return take(*arguments)

    monkeypatch.setattr(store.Store, "take_between", counted)
    job(float_table(20_000, 0.05), clone(STREAMING[name]).set_params(n_jobs=1))
    assert len(counts) > 10
    assert np.mean(counts) < 12, "the table has some 25 blocks"


@pytest.mark.parametrize("strategy", [{1: 900}, {}])
def test_only_the_new_rows_of_a_method_that_runs_in_memory(strategy, tmp_path):
    table, made = float_table(), tmp_path / "out.parquet"
    sampler = fastimb.SVMSMOTE(sampling_strategy=strategy, random_state=0)
    report = resample_file(table, made, "label", sampler, only_new=True, lineage=True)
    expected = fastimb.resample(table, "label", sampler, lineage=True).data[len(table) :]
    assert pq.read_table(made).to_pydict() == expected.to_pydict()
    assert report["output"]["counts"] == {"0": 0, "1": len(expected)}
