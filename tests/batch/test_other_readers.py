"""Spark, DuckDB, polars and pyarrow each read our folders to the same rows and values."""

import datetime as dt

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._formats import parquet
from tests.batch.batch_cases import float_table, read_table

pytestmark = pytest.mark.usefixtures("here")

MOMENTS = [dt.datetime(2024, 3, 10, 2, 30), dt.datetime(1999, 12, 31, 23, 59, 59, 250_000), None]
KEYS = {
    "empty": pa.array([None, " ", "NULL", "null", "a"]),
    "not ASCII": pa.array(["São Paulo", "東京", "Köln 1", "🙂"]),
    "signs": pa.array(["../x", "a/b=c", "%41", "a+b c", "_x", "a:b?", "*[1]", "Oslo", "oslo"]),
    "integers": pa.array([-1, 2**40, None]),
    "flags": pa.array([True, False, None]),
    "dates": pa.array([dt.date(2024, 1, 31), dt.date(1900, 1, 1), None]),
    "local times": pa.array(MOMENTS),
    "instants": pa.array(MOMENTS, pa.timestamp("us", "Asia/Tokyo")),
}


@pytest.fixture
def spark(spark):
    """It reads a time without a zone in the session's."""
    before = spark.conf.get(setting := "spark.sql.session.timeZone")
    spark.conf.set(setting, "UTC")
    yield spark
    spark.conf.set(setting, before)


READERS = {
    "spark": lambda get, path: get("spark").read.parquet(path).toArrow(),
    "duckdb": lambda get, path: pa.table(get("duck").sql(f"from '{path}/**/*.parquet'")),
    "polars": lambda get, path: pl.read_parquet(path).to_arrow(),
    "pyarrow": lambda get, path: ds.dataset(path, partitioning="hive").to_table(),
    "fastimb": lambda get, path: read_table(path, "label"),
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("reader", READERS)
def test_a_partitioned_folder(reader, keys, request, here):
    """A folder's name has no type, so each reader's values are cast back to the one written."""
    key = KEYS[keys].take([row % len(KEYS[keys]) for row in range(36)])
    table = pa.table({"id": range(36), "label": [0, 0, 1] * 12, "key": key})
    job = {"target": "label", "sampler": "random-over", "seed": 0}
    fastimb.resample_file(table, "out/", partition_by=["key"], **job)
    expected = fastimb.resample(table, "label", fastimb.RandomOverSampler(random_state=0)).data
    found = READERS[reader](request.getfixturevalue, str(here / "out")).select(table.column_names)
    assert found.cast(table.schema).sort_by("id").to_pydict() == expected.sort_by("id").to_pydict()


@pytest.mark.parametrize("text", ["", "__HIVE_DEFAULT_PARTITION__"])
def test_a_key_that_no_name_can_tell_from_null_is_refused(text, here):
    table = pa.table({"label": [0, 0, 1] * 2, "key": ["a", text] * 3})
    with pytest.raises(ValueError, match="cannot tell from null"):
        fastimb.resample_file(table, "out/", "label", "random-over", partition_by=["key"])
    assert not list(here.iterdir())


def written_by_duckdb(get, table, path):
    get("duck").from_arrow(table).to_parquet(path)


WRITERS = {
    "pyarrow": lambda get, table, path: pq.write_table(table, path, 700, write_page_index=True),
    "duckdb": written_by_duckdb,
    "spark": lambda get, table, path: get("spark").createDataFrame(table).write.parquet(path),
}
FILTERED = {
    "spark": lambda get, path: get("spark").read.parquet(path).where("n = 1234").count(),
    "duckdb": lambda get, path: len(get("duck").sql(f"from '{path}/*.parquet' where n = 1234")),
    "polars": lambda get, path: len(pl.scan_parquet(path).filter(n=1234).collect()),
    "pyarrow": lambda get, path: ds.dataset(path).count_rows(ds.field("n") == 1234),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("reader", FILTERED)
def test_row_groups_that_were_copied(reader, writer, request, here, monkeypatch):
    monkeypatch.setattr(parquet, "_SMALL_CHUNK", 1)
    table = float_table(2000).append_column("n", [range(2000)])
    table = table.append_column("town", [["Oslo", None, "Köln", "a"] * 500])
    WRITERS[writer](get := request.getfixturevalue, table, str(here / "in.parquet"))
    fastimb.resample_file("in.parquet", "out/", "label", seed=0, carry=["n"])
    expected = fastimb.resample(table, "label", fastimb.SMOTE(random_state=0), carry=["n"]).data
    assert READERS[reader](get, str(here / "out")).to_pydict() == expected.to_pydict()
    assert FILTERED[reader](get, str(here / "out")) == expected["n"].to_pylist().count(1234)

    made = pq.ParquetFile(*here.glob("out/*.parquet"))
    given = pq.read_metadata(min(ds.dataset("in.parquet").files)).row_group(0)
    assert made.metadata.row_group(0).total_byte_size == given.total_byte_size
    for number in range(made.num_row_groups):
        for leaf, cells in enumerate(made.read_row_group(number)):
            told = made.metadata.row_group(number).column(leaf).statistics
            assert {"min": told.min, "max": told.max} == pc.min_max(cells).as_py()
            assert told.null_count == cells.null_count
