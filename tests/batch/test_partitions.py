"""A search in partitions finds the very lists of a search in memory, and meets few of the rows."""

import os
import shutil
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._engine.points import number_points
from fastimb._engine.threads import Workers
from fastimb._jobs import paging, scratch
from fastimb._jobs.first_pass import FirstPass
from fastimb._jobs.scratch import SpillFiles
from fastimb._jobs.search import pool
from fastimb._jobs.search import visits as visiting
from fastimb._jobs.search.partitioners import boxes_of
from fastimb.exceptions import ResamplingWarning
from fastimb.files import inspect
from fastimb.neighbors._direct import distances
from tests.batch.batch_cases import STREAMING, float_table, mixed_table
from tests.hostile import KINDS, hostile

pytestmark = pytest.mark.usefixtures("here")

ROWS = 100  # of a partition


@pytest.fixture
def visits(small_blocks, monkeypatch):
    """For each time that a partition is asked, its rows and its queries."""
    seen, fill_lists, answered = [], pool.fill_lists, visiting.answered

    def watched(table, question, queries, within):
        seen.append((len(table), len(queries)))
        return answered(table, question, queries, within)

    def routed(visits, partitioner, *more):
        monkeypatch.setattr(visiting, "answered", watched if partitioner else answered)
        return fill_lists(visits, partitioner, *more)

    small_blocks(search=(ROWS, 1000))
    monkeypatch.setattr(pool, "fill_lists", routed)
    return seen


def assert_rows_of_memory(table, sampler, **options):
    report = fastimb.resample_file(table, "out.arrows", "label", sampler, lineage=True, **options)
    expected = fastimb.resample(table, "label", sampler, lineage=True, **options).data
    assert pa.ipc.open_stream("out.arrows").read_all().to_pydict() == expected.to_pydict()
    return report


@pytest.mark.parametrize("scale", [1e-170, 1.0, 1e140])
@pytest.mark.parametrize("offset", [0, 1e12])
def test_a_partition_is_reached_by_every_query_that_one_of_its_rows_ties_with(scale, offset):
    X = scale * (offset + np.random.default_rng(0).integers(0, 9, (400, 2)))
    boxes = boxes_of(number_points(X), 16, Workers(1))
    located = boxes.locate(number_points(X), Workers(1))
    squares = np.square(X[:, None] - X).sum(axis=2)
    assert len(set(located.own)) >= 12
    for partition in set(located.own):
        nearest = squares[:, located.own == partition].min(axis=1)
        assert boxes.reaches(located, partition, nearest).all()
        assert scale < 1 or offset or boxes.reaches(located, partition, 0 * nearest).mean() < 0.3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_no_rounding_hides_a_partition_from_a_query(kind, dtype):
    points = number_points(hostile(kind, 600, 12, dtype))
    boxes = boxes_of(points.only(slice(0, 300)), 16, Workers(1))
    located, squares = boxes.locate(points, Workers(1)), distances(points, points)
    for partition in set(located.own):
        nearest = squares[:, located.own == partition].min(axis=1)
        assert boxes.reaches(located, partition, nearest).all()


@pytest.mark.parametrize(
    "name", ["borderline-2", "smote-nc", "smote-n", "adasyn", "tomek", "enn-mode", "smote-enn"]
)
def test_ties_categories_and_nulls(name, visits, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_MET", 1.01)
    monkeypatch.setattr(pool, "_FEWEST_BLOCKS", 2)
    assert_rows_of_memory(mixed_table(1200), STREAMING[name], carry=["id"])
    assert 0 < max(visits)[0] <= ROWS


@pytest.mark.parametrize("options", [{"scale": None}, {"within": ["half"]}, {"metric": "cosine"}])
def test_a_query_meets_few_partitions(options, visits):
    table = float_table(3000, 0.1, 2).append_column("half", [np.arange(3000) % 2 == 0])
    sampler = fastimb.ADASYN(random_state=0, metric=options.get("metric", "euclidean"))
    assert_rows_of_memory(table, sampler, **{k: options[k] for k in options.keys() - {"metric"}})
    n_queries = table["label"].to_numpy().sum()
    # Queries that have bounds visit in one turn. Within groups they have none.
    assert len(visits) >= 2 * 27 if "within" in options else 27 <= len(visits) < 2 * 27
    assert n_queries <= sum(asked for _, asked in visits) < 5 * n_queries


def test_a_pool_of_one_block_is_not_routed(monkeypatch):
    monkeypatch.delattr(pool, "fill_lists")
    assert assert_rows_of_memory(float_table(), STREAMING["adasyn"])["memory"]["streams"]


def test_the_farthest_rows_are_sought_in_every_partition(small_blocks, monkeypatch):
    moved, stretches = pool.moved, []
    monkeypatch.setattr(pool, "moved", lambda *a: stretches.append(moved(*a)) or stretches[-1])
    small_blocks(search=(ROWS, 300))
    assert_rows_of_memory(float_table(2000, 0.2, 2), STREAMING["near-miss-2"])
    assert len({each.partition for each in stretches[0]}) > 3


def test_a_crowd_of_one_row_is_cut_by_row_number(visits):
    table = float_table(3000, 0.1, 2)
    is_crowd = np.arange(3000) % 3 == 1
    table = pa.table(
        {n: np.where(is_crowd, 0, table[n]) for n in ("x0", "x1")} | {"label": table[2]}
    )
    assert_rows_of_memory(table, STREAMING["adasyn"])
    assert 0 < max(visits)[0] <= ROWS


def test_no_row_of_noise_is_moved_in_vain(visits, monkeypatch):
    monkeypatch.delattr(pool, "moved")
    assert not assert_rows_of_memory(float_table(1500, 0.1, 40), STREAMING["adasyn"])["warnings"]
    assert not visits


@pytest.mark.parametrize("name", ["adasyn", "enn"])
def test_a_job_with_no_room_for_partitions_says_so_once(name, visits, monkeypatch):
    monkeypatch.setattr(SpillFiles, "free_bytes", lambda files: 23_000)
    with pytest.warns(ResamplingWarning, match="scratch folder has no room"):
        report = assert_rows_of_memory(float_table(1500, 0.1, 2), STREAMING[name])
    assert len(report["warnings"]) == 1
    assert not visits or name == "enn", "only its pool of the rare class fits"


def test_room_counts_what_the_file_system_has_not_yet(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with SpillFiles(tmp_path) as spill:
        kept = spill.put(float_table(1500, 0.1, 2))
        assert spill.free_bytes() == usage.free - kept.size


def test_with_little_room_rows_move_in_rounds(visits, monkeypatch):
    moved, rounds = pool.moved, []
    monkeypatch.setattr(pool, "moved", lambda *a: rounds.append(moved(*a)) or rounds[-1])
    monkeypatch.setattr(SpillFiles, "free_bytes", lambda files: 29_000)
    assert_rows_of_memory(float_table(1500, 0.1, 2), STREAMING["adasyn"])
    assert len(rounds) == 5
    assert sum(stretch.n_rows for some in rounds for stretch in some) <= 1500
    assert 0 < max(visits)[0] <= ROWS


@pytest.mark.parametrize("name", ["adasyn", "enn"])
def test_inspect_tells_the_room_that_partitions_take(name, visits, monkeypatch):
    table, kept, put = float_table(3000, 0.1, 3), [], SpillFiles.put
    pq.write_table(table, "in.parquet")
    told = inspect("in.parquet", "label", STREAMING[name])["scratch"]
    monkeypatch.setattr(
        SpillFiles, "put", lambda s, table: kept.append(table.nbytes) or put(s, table)
    )
    monkeypatch.setattr(SpillFiles, "free_bytes", lambda files: told["cells"])
    fastimb.resample_file("in.parquet", "out.parquet", "label", STREAMING[name])
    assert visits
    assert told["needed"] + told["cells"] / 2 < sum(kept) <= told["needed"] + told["cells"]
    for unsearched in ("random-over", "random-under"):
        assert inspect("in.parquet", "label", unsearched)["scratch"]["cells"] == 0


@pytest.mark.parametrize("name", ["adasyn", "borderline-2"])
def test_an_over_sampler_keeps_under_twice_the_table_and_reads_it_a_few_times(
    name, visits, small_blocks, monkeypatch
):
    small_blocks(stored=3000)
    table, held, peaks, passes = float_table(6000, 0.05, 3), {}, [], []
    put, read = SpillFiles.put, FirstPass.read

    def watched(files, rows):
        kept = put(files, rows)
        held[key := object()] = rows.nbytes
        weakref.finalize(kept.file, held.pop, key)
        peaks.append(sum(held.values()))
        return kept

    pq.write_table(table, "in.parquet", row_group_size=1000)
    monkeypatch.setattr(scratch, "_SMALLEST_FILE", 0)
    monkeypatch.setattr(SpillFiles, "put", watched)
    monkeypatch.setattr(FirstPass, "read", lambda *a: passes.append(a) or read(*a))
    fastimb.resample_file("in.parquet", "out.parquet", "label", STREAMING[name])
    expected = fastimb.resample(table, "label", STREAMING[name]).data
    assert pq.read_table("out.parquet").equals(expected)
    assert visits
    assert max(peaks) < 2 * table.nbytes
    assert len(passes) <= 7, "two for each pool, however many blocks it has"


@pytest.mark.parametrize("name", ["adasyn", "enn"])
def test_narrow_columns_with_nulls(name, visits):
    table, generator = float_table(2000, 0.1, 2), np.random.default_rng(0)
    steps = pa.array(generator.integers(-9, 9, 2000, np.int16), mask=generator.random(2000) < 0.1)
    gaps = pa.array(table["x1"].to_numpy(), mask=generator.random(2000) < 0.1)
    assert_rows_of_memory(
        table.set_column(1, "x1", gaps).append_column("n", steps), STREAMING[name]
    )
    assert visits


def test_a_change_during_the_search_is_noticed_though_no_row_is_read_again(monkeypatch):
    def touched(*arguments, answered=pool.answered):
        os.utime("in.parquet", (0, 0))
        return answered(*arguments)

    pq.write_table(float_table(), "in.parquet")
    monkeypatch.setattr(pool, "answered", touched)
    with pytest.raises(ValueError, match="changed while it was being read"):
        fastimb.resample_file("in.parquet", "out.parquet", "label", "adasyn", only_new=True)


@pytest.mark.parametrize("name", ["adasyn", "enn"])
def test_the_work_grows_with_the_rows_and_not_with_their_square(name, visits, small_blocks):
    small_blocks(search=(ROWS, ROWS))
    indexed = []
    for n_rows in (2000, 8000):
        assert_rows_of_memory(float_table(n_rows, 0.2, 2), STREAMING[name])
        indexed.append(sum(rows for rows, _ in visits))
        visits.clear()
        os.remove("out.arrows")
    assert indexed[1] < 8 * indexed[0]


@pytest.mark.parametrize("name", [name for name in STREAMING if "by-column" not in name])
def test_batches_by_partition_and_paged_arrays_give_the_rows_of_memory(
    name, small_blocks, monkeypatch
):
    small_blocks(search=(250, 200), paged=True)
    mapped, sizes = paging.Pager._mapped, []
    monkeypatch.setattr(paging.Pager, "_mapped", lambda *a: sizes.append(a[1]) or mapped(*a))
    table = float_table(1200, 0.3, 2).append_column("half", [np.arange(1200) % 2 == 0])
    names = np.array(["none", "late"])[table["label"].to_numpy()]
    assert_rows_of_memory(table.set_column(2, "label", [names]), STREAMING[name])
    assert sizes


def clusters(n_rows=6000, width=300):
    generator = np.random.default_rng(0)
    centres = generator.normal(size=(40, width))
    X = centres[generator.integers(40, size=n_rows)] + generator.normal(size=(n_rows, width)) / 2
    vectors = pa.FixedSizeListArray.from_arrays(X.astype(np.float32).ravel(), width)
    return X, pa.table({"embedding": vectors, "label": np.arange(n_rows) % 5 < 2})


def test_an_approximate_search_streams_where_the_table_does_not_fit(visits, small_blocks):
    small_blocks(search=(1100, 1100))
    (X, table), sampler = clusters(), fastimb.SMOTE(algorithm="approximate", random_state=0)
    options = {"vectors": ["embedding"], "lineage": True, "only_new": True}
    least = fastimb.files.inspect(table, "label", sampler, vectors=["embedding"])["memory"]
    with pytest.warns(ResamplingWarning, match="rows depend on the memory"):
        report = fastimb.resample_file(
            table, "out.arrows", "label", sampler, memory=least["needed"] + 10**6, **options
        )
    assert report["memory"]["streams"]
    made, rare = pa.ipc.open_stream("out.arrows").read_all(), np.flatnonzero(table["label"])
    bases, partners = (made[name].to_numpy() for name in ("base_row", "neighbor_row"))
    squares = np.square(X[rare]).sum(axis=1) - 2 * X[bases] @ X[rare].T
    nearest = rare[np.argsort(squares, axis=1)[:, 1:6]]
    assert (nearest == partners[:, None]).any(axis=1).mean() >= 0.95
    assert 0 < sum(rows * asked for rows, asked in visits) < len(rare) ** 2 / 4


def test_an_approximate_search_of_a_table_that_fits_gives_the_rows_of_memory():
    sampler = fastimb.ADASYN(algorithm="approximate", random_state=0)
    assert not assert_rows_of_memory(float_table(), sampler)["memory"]["streams"]


def test_scratch_space_is_freed_with_the_tables_in_it(monkeypatch):
    monkeypatch.setattr(scratch, "_SMALLEST_FILE", 0)
    kept = SpillFiles()
    first, second = (kept.put(float_table(10)) for _ in range(2))
    descriptor, table = first.file.fileno(), first.mapped()
    del first
    with pytest.raises(OSError, match="Bad file"):
        os.fstat(descriptor)
    assert table.equals(second.mapped())
    kept.close()


@pytest.mark.parametrize("method", ["smote", "adasyn"])
def test_small_classes_that_share_a_search_over_several_batches(method, small_blocks):
    small_blocks(search=(ROWS, 150))
    generator = np.random.default_rng(0)
    label = generator.permutation(np.repeat(np.arange(21), [200] + [20] * 20))
    table = pa.table({"a": generator.random(600), "b": generator.random(600), "label": label})
    assert_rows_of_memory(table, STREAMING[method])
