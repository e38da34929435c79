"""Spark gives the rows of one machine. This is the quick set: see also `test_at_length.py`."""

import datetime as dt
import pickle
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import fastimb
from tests.batch.batch_cases import float_table, untold
from tests.spark.spark_cases import connected, fail_once, lose_caches

pytest.importorskip("pyspark", reason="The Spark tests need pyspark: pip install '.[spark]'")

from pyspark.ml.linalg import DenseVector, SparseVector, VectorUDT
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from fastimb.spark import _frames, _runner, release, resample

SMOTE = fastimb.SMOTE(random_state=0)
TYPES = """
    key int not null, shop string, `a.b` float, price decimal(12, 2), wide decimal(38, 4), day date,
    seen timestamp, local timestamp_ntz, wait interval day to second, paid boolean, raw binary,
    tags array<string>, extra map<string, timestamp>, owner struct<name: string not null, at: date>,
    embedding array<float>, label tinyint not null
"""


def typed_rows(count=120):
    draw, start = random.Random(0), dt.datetime(2024, 3, 9)
    for n in range(count):
        moment = start + dt.timedelta(seconds=draw.random() * 10**6)
        places = sorted(draw.sample(range(9), draw.choice([1, 8])))
        vector = SparseVector(9, places, [draw.random() for _ in places])
        values = [
            draw.choice("ab"),
            draw.random(),
            Decimal(draw.randrange(10**6)) / 100,
            Decimal(draw.randrange(10**24)) / 100,
            moment.date() + dt.timedelta(draw.randrange(-99, 99)),
            moment.replace(tzinfo=dt.UTC),
            start + dt.timedelta(seconds=draw.random() * 10**6),
            moment - start,
            draw.random() < 0.5,
            draw.randbytes(3),
            ["x", None][: n % 3],
            {"at": moment.replace(tzinfo=dt.UTC)},
            (f"name {n}", moment.date()),
            [draw.random(), draw.random()],
        ]
        values = [values[0], *(None if draw.random() < 0.1 else value for value in values[1:])]
        vector = vector if len(places) == 1 else DenseVector(vector.toArray())
        yield n, *values, int(n % 4 == 0), None if n == 7 else vector


def test_every_type_and_option_with_rows_that_come_in_no_order(spark):
    schema = StructType.fromDDL(TYPES).add("features", VectorUDT(), metadata={"note": "kept"})
    rows = list(typed_rows())
    options = {"carry": ["key", "raw"], "together": [["key", "paid"]], "within": ["shop"]}
    options["lineage"] = True
    df = spark.createDataFrame(random.Random(0).sample(rows, len(rows)), schema)
    result = resample(df, "label", SMOTE, vectors="embedding", order_by="key", **options)
    assert result.schema.fields[: len(schema)] == schema.fields

    def listed(vectors):
        dense = [None if each is None else each.toArray().tolist() for each in vectors]
        return pa.array(dense, pa.list_(pa.float64()))

    # toArrow refuses a null struct that has a required field.
    frames = result, spark.createDataFrame(rows, schema)
    made, given = (pa.Table.from_batches(each._collect_as_arrow()) for each in frames)
    assert made.select(schema.names)[: len(rows)].to_pylist() == given.to_pylist()
    given = given.set_column(len(schema) - 1, "features", listed(row[-1] for row in rows))
    expected = fastimb.resample(given, "label", SMOTE, vectors=["embedding", "features"], **options)
    stored = (each and tuple(each.values()) for each in made["features"].to_pylist())
    vectors = listed(each and VectorUDT().deserialize(each) for each in stored)
    made = made.set_column(len(schema) - 1, "features", vectors)
    assert made.to_pylist() == expected.data.to_pylist()


def test_a_frame_gets_the_findings_of_a_table(spark):
    df = spark.createDataFrame(untold().drop_columns("at")).repartitionByRange(3, "id")
    expected = fastimb.resample(df.orderBy("id").toArrow(), "label", SMOTE)
    assert len(expected.found) > 5
    assert resample(df, "label", SMOTE, order_by=["id"]).toArrow() == expected.data


def test_a_search_in_blocks_of_a_frame_that_varies_with_a_task_that_fails(
    spark, small_blocks, monkeypatch, tmp_path
):
    small_blocks(search=(500, 500))
    monkeypatch.setattr(_frames, "_SMALLEST_BLOCK", 1)
    fail_once(monkeypatch, tmp_path, every=7)
    fetched, whole = [], _runner.found
    monkeypatch.setattr(_runner, "found", lambda *a: fetched.append(whole(*a)) or fetched[-1])
    chance = "cast(java_method('java.lang.Math', 'random') as double)"  # anew at each computation
    df = spark.range(0, 900, 1, 3).selectExpr("id % 4 = 0 label", f"{chance} x", f"{chance} y")
    sampler, stored = fastimb.ADASYN(random_state=0), spark.sparkContext._jsc.getPersistentRDDs

    before = set(stored())
    # Untold, the driver would look for rules and ids in a sample, which holds all of so few rows.
    result = resample(df, "label", sampler, together=[], numbers=["x", "y"])
    made = result.toArrow()
    assert made == fastimb.resample(made[:900], "label", sampler).data
    assert list(tmp_path.iterdir())
    seen = pickle.dumps(fetched)
    assert sum(value.tobytes() in seen for value in made["x"].to_numpy()) < 30

    assert set(stored()) - before
    release(result)
    assert set(stored()) <= before
    with pytest.raises(ValueError, match="not one made from it"):
        release(result.select("x"))


def test_lost_blocks_come_back_the_same_or_not_at_all(spark, monkeypatch):
    monkeypatch.setattr(_frames, "_SMALLEST_BLOCK", 1)
    system = spark.sparkContext._jvm.System
    system.setProperty("fastimb.rows", "40")
    most = "int(java_method('java.lang.System', 'getProperty', 'fastimb.rows'))"
    df = spark.range(0, 40, 1, 2).where(f"id < {most}").selectExpr("id / 4 x", "id < 10 label")
    sampler = fastimb.RandomOverSampler(random_state=0)
    result, expected = (
        resample(df, "label", sampler),
        fastimb.resample(df.toArrow(), "label", sampler),
    )
    lose_caches(spark)
    assert result.toArrow() == expected.data
    system.setProperty("fastimb.rows", "20")  # which empties a partition that no new row reads
    with pytest.raises(Exception, match="gave other rows"):
        result.select("x").collect()
    release(result)


def test_a_rule_about_the_hour_is_found_in_the_sessions_zone(spark):
    """It changes to summer time, so the hour in UTC fixes nothing."""
    moment = "timestamp_seconds(1704067200 + id * 104729 % 31536000)"
    columns = f"{moment} seen", f"hour({moment}) hour", "sin(id) amount", "id % 4 = 0 label"
    made = resample(spark.range(2000).selectExpr(*columns), "label", SMOTE)
    assert (made.count(), made.where("hour(seen) != hour").count()) == (3000, 0)
    release(made)


def test_spark_connect(spark, monkeypatch):
    monkeypatch.setattr(_frames, "_SMALLEST_BLOCK", 1)
    stored = spark.sparkContext._jsc.getPersistentRDDs
    before, sampler = set(stored()), fastimb.SMOTE(random_state=0, k_neighbors=3)
    with connected(spark, monkeypatch) as remote:
        # The server draws a new seed for `rand()` each time that it resolves a plan.
        df = remote.range(0, 60, 1, 2).selectExpr("id % 4 = 0 label", "rand() x", "sqrt(id) y")
        result = resample(df, "label", sampler, order_by=["y"])
        made = result.toArrow()
        assert made == fastimb.resample(made[:60], "label", sampler).data
        assert made["y"][:60].to_pylist() == np.sqrt(np.arange(60)).tolist()
        assert set(stored()) - before
        release(result)
        assert set(stored()) <= before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": "lable"}, "Did you mean 'label'"),
        ({"order_by": ["idd"]}, "order_by names 'idd'"),
        ({"vectors": ["id"]}, "does not hold lists"),
        ({"sampler": fastimb.SVMSMOTE()}, "cannot run on a cluster"),
        ({"df": float_table()}, "See fastimb.resample"),
        ({"lineage": True}, "named 'step'"),
    ],
)
def test_mistakes_are_named_before_anything_is_computed(spark, change, message):
    df = spark.range(9).withColumn("label", sql.raise_error("computed").cast("int"))
    with pytest.raises((TypeError, ValueError), match=message):
        resample(**{"df": df.withColumn("step", df.id), "target": "label"} | change)


def test_the_other_doors_point_here(spark):
    df = spark.range(9)
    for call in (
        lambda: fastimb.resample(df, "id"),
        lambda: SMOTE.fit_resample(df, df.select("id")),
        lambda: fastimb.RandomUnderSampler().fit_resample(df, np.arange(9) % 2),
        lambda: fastimb.TableSampler().fit_resample(df, df["id"]),
    ):
        with pytest.raises(TypeError, match=r"fastimb\.spark\.resample"):
            call()


def test_a_column_that_spark_ml_marked_as_nominal_is_a_category(spark):
    columns = "int(id % 3 = 0) label", "double(id * 7 % 11) x", "double(id div 3 % 3) town"
    frame = spark.range(0, 30, 1, 1).selectExpr(*columns)
    frame = frame.withMetadata("town", {"ml_attr": {"type": "nominal"}})
    assert {row.town for row in resample(frame, "label", SMOTE).collect()} == {0, 1, 2}
