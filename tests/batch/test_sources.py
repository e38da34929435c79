"""Every way in gives the same rows, and a filter those that SQL would."""

import datetime as dt
import io
import os
import random
import sys
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import csv, feather, orc

import fastimb
from fastimb.cli import main
from fastimb.exceptions import ParameterError
from tests.batch.batch_cases import float_table, read_table

pytestmark = pytest.mark.usefixtures("here")

TABLE = float_table(300).append_column("town", [["Oslo", "a town with a long name", None] * 100])


def resampled(source, **options):
    fastimb.resample_file(source, "out.parquet", "label", seed=0, overwrite=True, **options)
    return pq.read_table("out.parquet").to_pydict()


def expected(table=TABLE):
    return fastimb.resample(table, "label", fastimb.SMOTE(random_state=0)).data.to_pydict()


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 70)


@pytest.mark.parametrize("write", [feather.write_feather, write_stream, orc.write_table])
def test_folders_of_arrow_and_orc(write):
    for day in range(3):
        os.makedirs(f"in/day={day}")
        write(TABLE.slice(100 * day, 100), f"in/day={day}/part")
    assert resampled("in", drop=["day"]) == expected()
    assert resampled("in", where="day > 0", columns=TABLE.column_names) == expected(TABLE[100:])


def test_whatever_streams_arrow(duck):
    pq.write_table(TABLE, "in.parquet", row_group_size=70)
    for source in (
        pl.scan_parquet("in.parquet"),
        duck.sql("from 'in.parquet'"),
        ds.dataset("in.parquet"),
        ds.dataset("in.parquet").scanner(),
        TABLE.to_reader(70),
        pl.from_arrow(TABLE),
    ):
        assert resampled(source, where="x0 > -1") == expected(TABLE.filter(ds.field("x0") > -1))
    with pytest.raises(ParameterError, match="streams Arrow, not dict"):
        resampled({})


def test_a_stream_is_not_held_in_memory():
    block, before, peaks = float_table(20_000, 0.01, 8), pa.total_allocated_bytes(), []

    def batches():
        for _ in range(20):
            peaks.append(pa.total_allocated_bytes() - before)
            yield from block.take(list(range(len(block)))).to_batches()

    found = fastimb.files.inspect(
        pa.RecordBatchReader.from_batches(block.schema, batches()), "label"
    )
    assert found["input"]["rows"] == 400_000
    assert max(peaks) < 3 * block.nbytes


@pytest.mark.parametrize("form", ["csv", "arrows", "parquet"])
def test_standard_input_and_output(form, monkeypatch, capsysbinary):
    table = TABLE.drop_columns("town")
    {"csv": csv.write_csv, "arrows": write_stream, "parquet": pq.write_table}[form](table, "in")
    with open("in", "rb") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.read())))
    assert main(["resample", "-", "-", "--target", "label", "--seed", "0", "--format", form]) == 0
    with open("piped", "wb") as file:
        file.write(capsysbinary.readouterr().out)
    assert read_table("piped", "label").to_pydict() == resampled("in")


def test_filters_agree_with_sql(duck):
    generator = random.Random(0)
    values = {
        "n": range(9),
        "x": [n / 10 for n in range(9)],
        "price": [Decimal(n) / 4 for n in range(9)],
        "a town": ["", "Köln", "Lima", "O'Hara", "and", "x) or (1=1"],
        "day": [dt.date(2024, 1, n) for n in range(1, 9)],
        "at": [dt.datetime(2024, 1, 1, n) for n in range(9)],
    }
    columns = {name: [None] * 5 + sorted(generator.choices(v, k=55)) for name, v in values.items()}
    pq.write_table(pa.table(columns | {"label": range(60)}), "in.parquet", row_group_size=7)

    def condition():
        name = generator.choice(list(values))
        a, b = ("'" + str(v).replace("'", "''") + "'" for v in generator.sample(values[name], 2))
        tests = [f"{sign} {a}" for sign in ("=", "!=", "<", "<=", ">", ">=")]
        tests += [f"in ({a}, {b})", f"NOT IN ({a},{b})", "is null", "is not null"]
        return f'"{name}" {generator.choice(tests)}'

    for _ in range(80):
        where = " and ".join(condition() for _ in range(generator.randint(1, 2)))
        found = duck.sql(f"select label from 'in.parquet' where {where}").fetchall()
        if found:
            read = read_table("in.parquet", "label", where=[where], columns=["label"])
            assert read.to_pydict() == {"label": [label for (label,) in found]}, where
        else:
            with pytest.raises(ValueError, match="no rows that pass"):
                read_table("in.parquet", "label", where=[where])


def test_row_groups_that_cannot_pass_are_not_read():
    pq.write_table(pa.table({"label": range(60)}), "in.parquet", row_group_size=7)
    with open("in.parquet", "r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 40)  # spoils the first group's pages
    assert read_table("in.parquet", "label", where=["label > 49.5"])[0].to_pylist() == [
        *range(50, 60)
    ]
    with pytest.raises(ValueError, match="Cannot read"):
        read_table("in.parquet", "label")


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("x0 > 0 or 1 = 1", "Cannot read the filter"),
        ("x0 > 0; drop table orders", "Cannot read the filter"),
        ("len(town) > 0", "Cannot read the filter"),
        ("town = null", "is .not. null"),
        ("", "Cannot read the filter"),
        ("x0 > x1", "needs a value of type float"),
        ("twon = Oslo", "Did you mean 'town'"),
    ],
)
def test_a_filter_that_is_not_simple_is_refused(where, words):
    pq.write_table(TABLE, "in.parquet")
    with pytest.raises(ParameterError, match=words):
        resampled("in.parquet", where=where)


def test_a_column_that_is_left_out_cannot_fail_the_job():
    with open("in.csv", "w") as file:
        file.write("x,day,label\n1,01/02/2024,a\n2,03/02/2024,b\n")
    for options in ({"drop": ["day"]}, {"columns": ["x"]}):
        assert read_table("in.csv", "label", **options).column_names == ["x", "label"]
    with pytest.raises(ParameterError, match="both dropped and used"):
        read_table("in.csv", "label", drop=["label"])


@pytest.mark.parametrize("sampler", [fastimb.SMOTE, fastimb.SVMSMOTE])
@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_file_replaced_between_the_passes(sampler, keeps_its_time):
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    table = TABLE.drop_columns("town")
    pq.write_table(table, "in.parquet", **plain)
    moved = "label" if keeps_its_time else "x0"
    other = table.set_column(table.column_names.index(moved), moved, table[moved][::-1])
    first = os.stat("in.parquet")

    def sizes(y):  # asked for once the labels are known
        pq.write_table(other, "in.parquet", **plain)
        os.utime("in.parquet", ns=(0, first.st_mtime_ns + (not keeps_its_time) * 10**9))
        return {1: 200}

    with pytest.raises(ValueError, match="changed while it was being read"):
        resampled("in.parquet", sampler=sampler(sampling_strategy=sizes))
    assert not os.path.exists("out.parquet")
