"""The program that wrote IN reads the same types and values from OUT."""

import datetime as dt
import json
import os
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import fastimb
from fastimb._jobs import rows
from tests.batch.batch_cases import float_table

pytestmark = pytest.mark.usefixtures("here")

TABLE = float_table(60, 0.3, 1)
SPARK = b"org.apache.spark.sql.parquet.row.metadata"


def resample(source="in.parquet", destination="out.parquet", sampler="smote", **options):
    options |= {"seed": 0, "overwrite": True}
    return fastimb.resample_file(source, destination, "label", sampler, **options)


@pytest.mark.parametrize("method", ["smote", "svm-smote"])
def test_duckdb(duck, method):
    duck.sql(
        """copy (select i * 37 % 61 / 7 x, (i % 4 = 0)::int as label, interval (i) day wait,
        '10:00:00+00'::timetz zoned, '10:00'::time clock, uuid() id, '{}'::json doc, now() moment,
        [interval (i) hour] waits, {'a': '10:00:00+00'::timetz, 'b': '9:00'::time} pair,
        map {'a': interval 1 day} lookup, nullif(i, 4)::variant anything
        from range(60) t(i)) to 'in.parquet'"""
    )
    resample(sampler=method, carry=["wait", "id"])
    given, made = (duck.sql(f"from '{name}.parquet' limit 60") for name in ("in", "out"))
    assert made.types == given.types
    assert not given.except_(made).select("x").fetchall()
    with pytest.raises(ValueError, match="'wait' is of a type of Parquet's own"):
        resample(destination="out.arrow", columns=["x", "wait"])


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize("method", ["smote", "svm-smote"])
def test_polars(suffix, method):
    frame = pl.from_arrow(TABLE).with_columns(
        size=pl.Series(["s", "l"] * 30, dtype=pl.Enum(["s", "m", "l"])),
        town=pl.Series(["Oslo", None] * 30, dtype=pl.Categorical),
        note=pl.Series(["a note that is too long to be inlined", "b"] * 30),
        items=pl.Series([[{"name": "a name that is too long to be inlined"}], None, []] * 20),
        pair=pl.Series([["a", "b"]] * 60, dtype=pl.Array(pl.String, 2)),
        wait=pl.Series([dt.timedelta(1)] * 60),
    )
    write, read = (frame.write_ipc, pl.read_ipc)
    if suffix == "parquet":
        write, read = frame.write_parquet, pl.read_parquet
    write(f"in.{suffix}")
    for source in (f"in.{suffix}", frame.lazy()):
        resample(source, f"out.{suffix}", method)
        assert read(f"out.{suffix}").schema == frame.schema
        assert read(f"out.{suffix}")[:60].equals(frame)


def test_nested_and_view_types_are_carried():
    text = pa.string_view()
    odd = {
        "map": pa.array([[("a", "b")], None, []] * 20, pa.map_(text, text)),
        "views": pa.array([[1], None, [2, 3]] * 20, pa.list_view(pa.int32())),
        "structs": pa.array([[{"a": "x"}], None] * 30, pa.large_list(pa.struct([("a", text)]))),
    }
    feather.write_feather(table := pa.table(TABLE.to_pydict() | odd), "in.arrow")
    for name in ("out.arrow", "out.parquet"):
        resample("in.arrow", name, lineage=True, shuffle=True)
        made = (feather if "arrow" in name else pq).read_table(name)
        for column in odd:
            given = table[column].to_pylist()
            assert made[column].type == table[column].type
            assert made[column].to_pylist() == [given[i] for i in made["base_row"].to_pylist()]
    runs = pa.compute.run_end_encode(pa.array([1] * 60))
    with pytest.raises(ValueError, match=r"'runs' is run_end_encoded.*drop="):
        resample(TABLE.append_column("runs", runs))


def test_text_in_memory_is_not_bound_to_two_gibibytes(monkeypatch):
    seen, opened = [], rows.as_block
    monkeypatch.setattr(rows, "as_block", lambda table: seen.append(table) or opened(table))
    table = TABLE.append_column("note", [["a"] * 60]).append_column("tags", [[["a"]] * 60])
    resample(table, sampler="svm-smote")
    assert seen[0].schema.types[2:] == [pa.large_string(), pa.list_(pa.large_string())]
    assert pq.read_table("out.parquet")[:60].equals(table)


def write_int96(path, values, unit):
    table = TABLE.append_column("at", pa.array(values * 30, pa.timestamp(unit)))
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    return table


def test_int96_keeps_its_range_its_digits_and_its_form():
    os.mkdir("in")
    far = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1, 0, 0, 0, 5)]
    for unit, values in [("us", far), ("ns", [-1, 1_700_000_000_123_456_789])]:
        table = write_int96(f"in/{unit}.parquet", values, unit)
        resample(f"in/{unit}.parquet", carry=["at"])
        assert pq.read_table("out.parquet", coerce_int96_timestamp_unit=unit)[:60].equals(table)
        assert pq.ParquetFile("out.parquet").schema.column(2).physical_type == "INT96"
    with pytest.raises(ValueError, match="'at' holds nanoseconds"):
        resample("in")


def test_footers_describe_the_table_that_is_written():
    fields = [
        {"name": name, "type": kind, "nullable": True, "metadata": {"comment": name}}
        for name, kind in [("x0", "float"), ("note", "varchar(3)")]
    ]
    entries = {SPARK: json.dumps({"type": "struct", "fields": fields}), "owner": "me"}
    entries["parquet.avro.schema"] = json.dumps({"fields": fields})
    for label in range(2):
        os.makedirs(folder := f"in/label={label}/day=2024-01-31")
        part = pa.table({"x0": TABLE["x0"], "note": ["a"] * 60}, metadata=entries)
        pq.write_table(part[: 60 - 40 * label], f"{folder}/part.parquet")
    resample("in", lineage=True)
    made = pq.read_schema("out.parquet")
    described = json.loads(made.metadata.pop(SPARK))["fields"]
    assert described[:2] == fields
    assert [field["name"] for field in described] == made.names
    assert [field["type"] for field in described[2:5]] == ["integer", "date", "boolean"]
    assert made.types[2:4] == [pa.int32(), pa.date32()]
    assert made.metadata.keys() == {SPARK, b"owner"}
    pq.write_table(TABLE.replace_schema_metadata({"features": '["x0"]'}), "in.parquet")
    resample()
    assert pq.read_schema("out.parquet").metadata == {b"features": b'["x0"]'}


def test_pandas():
    frame = TABLE.to_pandas().assign(
        postcode=pd.Categorical([13002, 69003, 75001] * 20), count=pd.array([1, None] * 30, "Int8")
    )
    frame.set_axis(pd.Index(range(100, 40, -1), name="id").astype(str)).to_parquet("in.parquet")
    for _ in range(2):  # what OUT says of its columns serves a later job too
        report = resample()
        assert report["columns"][2] == {"name": "postcode", "type": "int64", "role": "category"}
        made = pd.read_parquet("out.parquet")
        os.replace("out.parquet", "in.parquet")
    assert set(made["postcode"]) == {13002, 69003, 75001}
    assert (made["count"].dtype, made.index.name) == ("Int8", "id")
    resample(drop=["id", "postcode"])
    assert pd.read_parquet("out.parquet").columns.tolist() == ["x0", "label", "count"]
    assert pq.read_schema("out.parquet").pandas_metadata["index_columns"] == []


def test_a_column_that_was_added_or_widened_later_keeps_its_type_in_pandas():
    os.mkdir("in")
    frame = TABLE.to_pandas()
    frame.assign(count=pd.array([1, None] * 30, "Int8")).to_parquet("in/a.parquet")
    later = {"count": pd.array([300, None] * 30, "Int16"), "ok": pd.array([True, None] * 30)}
    frame.assign(**later).to_parquet("in/b.parquet")
    resample("in", sampler="random-over")
    assert pd.read_parquet("out.parquet").dtypes[2:].tolist() == ["Int16", "boolean"]


def test_files_that_parquet_stores_alike_keep_their_own_arrow_types():
    os.mkdir("in")
    for name, unit in zip("abc", ["s", "ms", "s"], strict=True):  # each is a plain int64
        waits = pa.array([1] * len(TABLE), pa.duration(unit))
        pq.write_table(TABLE.append_column("wait", waits), f"in/{name}.parquet")
    resample("in", sampler="random-over")
    waits = pq.read_table("out.parquet")["wait"].cast(pa.duration("ms")).cast(pa.int64())
    assert waits.to_pylist()[: 3 * len(TABLE) : len(TABLE)] == [1000, 1, 1000]


def test_a_column_that_spark_ml_marked_as_nominal_is_a_category():
    table = TABLE.append_column("town", [[0.0, 1.0, 2.0, 5.0, 9.0] * 12])
    fields = [{"name": "town", "type": "double", "metadata": {"ml_attr": {"type": "nominal"}}}]
    entry = json.dumps({"type": "struct", "fields": fields})
    pq.write_table(table.replace_schema_metadata({SPARK: entry}), "in.parquet")
    assert resample()["columns"][2]["role"] == "category"
    assert set(pq.read_table("out.parquet")["town"].to_pylist()) == {0, 1, 2, 5, 9}


@pytest.mark.parametrize("index", [pa.uint8(), pa.int16()])
def test_categories_keep_an_index_type_that_can_count_them(index):
    towns = pa.array(map(str, range(256))).dictionary_encode()
    towns = towns.cast(pa.dictionary(index, pa.string()))
    table = pa.table(
        {"x": [n * 37 % 61 / 7 for n in range(256)], "town": towns, "label": [0, 0, 0, 1] * 64}
    )
    pq.write_table(table, "in.parquet")
    resample(carry=["town"])
    assert pq.read_schema("out.parquet").field("town").type == towns.type


def test_types_and_calendars_that_cannot_be_joined_are_refused():
    os.mkdir("in")
    legacy = {"org.apache.spark.legacyDateTime": ""}
    for first, second, entries, words in [
        ([Decimal("1234567.89")], pa.array([0.5], pa.float32()), None, "would be rounded"),
        ([dt.date(1500, 1, 1)], [dt.date(2024, 1, 1)], legacy, "legacy calendar"),
    ]:
        pq.write_table(pa.table({"x": first, "label": [0]}, metadata=entries), "in/a.parquet")
        pq.write_table(pa.table({"x": second, "label": [1]}), "in/b.parquet")
        with pytest.raises(ValueError, match=words):
            resample("in")
