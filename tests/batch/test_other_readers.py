"""Spark, DuckDB, polars and pyarrow each read our folders to the same rows and values."""

import datetime as dt

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import fastimb
from tests.batch.batch_cases import read_table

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
