"""Every method, and real tables. They take many minutes, so they run only if asked for:

FASTIMB_SPARK='local[2,2]' or 'local-cluster[2,1,2048]', and FASTIMB_DATA for the real tables.
"""

import os
import random
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from tests.batch.batch_cases import STREAMING, float_table, mixed_table
from tests.spark.spark_cases import fail_once

pytestmark = [
    pytest.mark.skipif("FASTIMB_SPARK" not in os.environ, reason="FASTIMB_SPARK names no master"),
    pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning"),
]

CARRY = {"flights": ["flight_id", "tailnum"], "covertype_4v2": []}


@pytest.mark.parametrize("name", STREAMING)
def test_each_method_gives_the_rows_of_one_machine(spark, name, monkeypatch):
    monkeypatch.setattr("fastimb.spark._frames._SMALLEST_BLOCK", 1)
    table = mixed_table().drop_columns("size")
    table = table.set_column(2, "count", table["count"].cast(pa.int16()))
    df = spark.createDataFrame(table).repartition(3, "id")
    options = {"carry": ["id"], "lineage": True}
    made = fastimb.spark.resample(df, "label", STREAMING[name], order_by="id", **options)
    expected = fastimb.resample(table, "label", STREAMING[name], **options)
    assert made.toArrow().to_pydict() == expected.data.to_pydict()
    fastimb.spark.release(made)


@pytest.mark.parametrize(("partitions", "fails"), [(3, False), (8, True)])
@pytest.mark.parametrize("name", ["smote", "adasyn", "random-under", "enn"])
@pytest.mark.parametrize("data", CARRY)
def test_real_tables(spark, data_folder, data, name, partitions, fails, monkeypatch, tmp_path):
    table = pq.read_table(data_folder / f"{data}.parquet")
    (folder := tmp_path / "in").mkdir()
    for number in range(partitions):
        start, stop = (len(table) * n // partitions for n in (number, number + 1))
        pq.write_table(table[start:stop], folder / f"{number}.parquet")
    df = spark.read.parquet(str(folder / "0.parquet"))
    for number in range(1, partitions):  # Spark would read a folder's largest file first
        df = df.union(spark.read.parquet(str(folder / f"{number}.parquet")))
    if fails:
        fail_once(monkeypatch, tmp_path, every=3)
    made = fastimb.spark.resample(df, "label", STREAMING[name], carry=CARRY[data])
    expected = fastimb.resample(table, "label", STREAMING[name], carry=CARRY[data]).data
    rows = made.toArrow()
    assert rows == expected.cast(rows.schema)
    assert made.schema == df.schema
    assert bool(list(tmp_path.glob("failed-*"))) == fails
    fastimb.spark.release(made)


def test_rows_that_tie_in_order_by_repeat_whatever_the_partitioning(spark):
    df = spark.range(300).selectExpr("id % 3 day", "id % 5 = 0 label", "map(id, sqrt(id)) m")
    sampler = fastimb.RandomUnderSampler(random_state=0)
    first, second = (
        fastimb.spark.resample(df.repartition(n), "label", sampler, order_by="day").collect()
        for n in (2, 5)
    )
    assert first == second


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id > 99", "no rows"),
        ("false", "no rows"),
        ("id > 0", "'x' holds inf in row 6"),
        ("id < 7", "label 'y' is missing"),
    ],
)
def test_a_refusal_arrives_as_itself_and_leaves_nothing_pinned(spark, rows, message):
    columns = "if(id = 7, double('inf'), id) x", "if(id = 0, null, id % 3 = 0) y"
    before = set(spark.sparkContext._jsc.getPersistentRDDs())
    with pytest.raises(ValueError, match=message):
        fastimb.spark.resample(spark.range(40).where(rows).selectExpr(*columns), "y")
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= before


def test_any_graph_of_steps_gives_its_values_or_its_refusal(spark):
    from fastimb.spark._runner import SparkRunner

    runner, draw = SparkRunner(spark, 10**8), random.Random(1)
    handles = [*runner.keep([runner.call(int, 1), runner.call(int, 2)]), runner.share(3)]
    values = [1, 2, 3]

    def mixed(*numbers):
        return hash(numbers)

    for number in range(14):
        picked = draw.choices(range(len(handles)), k=draw.randrange(4))
        handles.append(runner.call(mixed, number, *(handles[at] for at in picked)))
        values.append(mixed(number, *(values[at] for at in picked)))
    found = runner.fetch([*handles[::3], runner.call(mixed, runner.call(int, "many"))])
    assert [next(found) for _ in values[::3]] == values[::3]
    with pytest.raises(ValueError, match="many"):
        next(found)
    runner.release()


def test_the_rows_outlive_an_executor(spark):
    """Last, since the cluster is left one short."""
    if not spark.sparkContext.master.startswith("local-cluster"):
        pytest.skip("The executor is the driver")
    table, context = float_table(200_000), spark.sparkContext._jsc.sc()
    made = fastimb.spark.resample(spark.createDataFrame(table), "label", STREAMING["smote"])
    count = context.getExecutorIds().size()
    assert context.killExecutor(context.getExecutorIds().head())
    deadline = time.monotonic() + 60
    while context.getExecutorIds().size() == count:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert made.toArrow() == fastimb.resample(table, "label", STREAMING["smote"]).data
