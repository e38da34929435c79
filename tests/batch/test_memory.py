"""Every method that streams keeps within its budget, measured on a small table and small blocks.

`test_command.py` measures a whole process, at the real sizes.
"""

import sys
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from fastimb._jobs import budget
from fastimb._jobs.local import LocalRunner
from fastimb._jobs.methods import METHODS, make_sampler
from fastimb._jobs.paging import MAPPED_BYTES, Pager
from fastimb._jobs.plain import varying_bytes
from fastimb._jobs.request import why_in_memory
from fastimb.files import inspect, resample_file

ROWS = 8000
STREAMING = [name for name in METHODS if why_in_memory(make_sampler(name)) is None]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    generator, path = np.random.default_rng(0), tmp_path_factory.mktemp("memory") / "in.parquet"
    labels = (generator.random(ROWS) < 0.1).astype(np.int8)
    plane = generator.integers(0, 200, (2, ROWS)) + 30 * labels
    columns = {f"x{j}": plane[j % 2] * (1.0 + j) for j in range(8)}
    notes = pa.array(f"{row:08}" * 150 for row in range(ROWS))
    table = pa.table({**columns, "kind": plane[0] % 2 == 0, "note": notes, "label": labels})
    pq.write_table(table, path, row_group_size=160)
    return path


def peak_of(job, monkeypatch):
    """The most that NumPy, Python and Arrow held during any step."""
    call, before, peaks = LocalRunner.call, pa.total_allocated_bytes(), []

    def measured(*arguments):
        result = call(*arguments)
        peaks.append(tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - before)
        tracemalloc.reset_peak()
        return result

    monkeypatch.setattr(LocalRunner, "call", measured)
    tracemalloc.start()
    try:
        job()
    finally:
        tracemalloc.stop()
    return max(peaks)


def test_sixteen_methods_stream():
    assert len(STREAMING) == 16


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize("method", STREAMING)
def test_the_least_budget_holds(method, source, tmp_path, small_blocks, monkeypatch):
    small_blocks(least=300_000)
    sampler = make_sampler(method)
    brief = {"max_iter": 2, "n_jobs": 1, "random_state": 0}
    sampler.set_params(**{key: brief[key] for key in brief.keys() & sampler.get_params()})
    options = {"carry": ["note"], "ratio": 0.2 if "smote" in method else None}

    def job(path, memory):
        resample_file(path, tmp_path / "out.parquet", "label", sampler, memory=memory, **options)
        (tmp_path / "out.parquet").unlink()

    pq.write_table(pq.read_table(source)[:1500], tmp_path / "head.parquet")
    job(tmp_path / "head.parquet", None)  # kernels are loaded at the libraries' expense
    least = inspect(source, "label", sampler, **options)["memory"]["needed"]
    peak = peak_of(lambda: job(source, least), monkeypatch)
    assert peak < least - budget.LIBRARY_BYTES < pq.read_table(source).nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_arrays_past_the_allowance_keep_their_values_and_leave_memory(tmp_path):
    def resident():
        mappings = Path("/proc/self/smaps").read_text().split(f"{tmp_path}/")[1:]
        return sum(1024 * int(text.partition("Rss:")[2].split()[0]) for text in mappings)

    with closing(Pager(tmp_path)) as pager:
        pager.allow(10**6)
        held, short, long = (pager.zeros(n, np.int32) for n in (200_000, 100_000, 25 * 10**6))
        assert [array.flags.owndata for array in (held, short, long)] == [True, False, False]
        short[:], long[:] = 1, np.arange(len(long))
        deadline = time.monotonic() + 60
        while resident() > MAPPED_BYTES:
            assert time.monotonic() < deadline
        assert short.all()
        assert np.array_equal(long, np.arange(len(long)))
        del held
        assert pager.zeros(200_000, np.int32).flags.owndata
    assert not list(tmp_path.iterdir())


def test_the_least_budget_of_a_cleaner_does_not_grow_with_the_rows(tmp_path):
    needed = []
    for n_rows in (4 * 10**6, 16 * 10**6):
        labels = np.arange(n_rows, dtype=np.int32) % 100 == 0
        table = pa.table({"x": labels.view(np.int8), "label": labels})
        pq.write_table(table, tmp_path / "in.parquet")
        needed.append(inspect(tmp_path / "in.parquet", "label", "enn")["memory"]["needed"])
    assert needed[1] - needed[0] < 12 * 10**6 / 4


def test_widths_of_sliced_and_nested_cells():
    text = pa.array(["abc", None, "", "x" * 100] * 3)
    lists = pa.ListArray.from_arrays([0, 1, 1, 4, 12], text)
    pairs = pa.FixedSizeListArray.from_arrays(pa.array(range(8), pa.int16()), 2)
    for cells, widths in [
        (text[:4], [4, 4, 104]),
        (text[:4].dictionary_encode(), [4, 4, 104]),
        (text[:4].cast(pa.string_view()), [4, 4, 104]),
        (lists, [4, 116, 242]),
        (pa.StructArray.from_arrays([lists, pairs], ["a", "b"]), [12, 124, 250]),
    ]:
        assert varying_bytes(pa.table({"x": range(4), "cells": cells})[1:]).tolist() == widths


@pytest.mark.parametrize("layout", ["scattered", "last", "one text", "categories", "lists"])
def test_the_budget_holds_wherever_the_wide_rows_are(layout, tmp_path, small_blocks, monkeypatch):
    small_blocks(least=1_000_000)
    rows, source, made = np.arange(200_000), tmp_path / "in.parquet", tmp_path / "out.arrow"
    labels = rows % 25 == 24 if layout == "scattered" else rows >= 192_000
    distinct = 1 if layout in ("one text", "categories") else len(rows)
    bodies = pa.array(f"{n % distinct:08}" * 250 if labels[n] else None for n in rows)
    if layout == "categories":
        bodies = bodies.dictionary_encode()
    elif layout == "lists":
        bodies = pa.ListArray.from_arrays(np.arange(len(rows) + 1), bodies)
    pq.write_table(pa.table({"x": rows / 8, "body": bodies, "label": labels}), source)
    job = {"sampler": make_sampler("random-over", {"n_jobs": 1}), "ratio": 0.1, "carry": "body"}
    found = inspect(source, "label", **job)
    least = found["memory"]["needed"]
    peak = peak_of(lambda: resample_file(source, made, "label", memory=least, **job), monkeypatch)
    assert peak < least - budget.LIBRARY_BYTES
    assert found["output"]["bytes"] == pytest.approx(19_200 * 2000 + 211_200 * 14, rel=0.03)
    assert len(feather.read_table(made).to_batches()) < 150, "narrow rows stay in long blocks"


def test_the_budget_holds_where_a_category_has_long_texts(tmp_path, small_blocks, monkeypatch):
    small_blocks(least=300_000)
    rows, source, made = np.arange(3000), tmp_path / "in.parquet", tmp_path / "out.arrow"
    bodies = pa.array(f"{n % 4:08}" * 1000 for n in rows)
    table = pa.table({"x": np.sin(rows), "body": bodies, "label": rows % 5 < 2})
    pq.write_table(table, source, row_group_size=30)
    job = {"sampler": make_sampler("smote", {"n_jobs": 1}), "categorical": "body"}
    resample_file(table[:200], tmp_path / "warm.arrow", "label", **job)  # loads the kernels
    least = inspect(source, "label", **job)["memory"]["needed"]
    peak = peak_of(lambda: resample_file(source, made, "label", memory=least, **job), monkeypatch)
    assert peak < least - budget.LIBRARY_BYTES
