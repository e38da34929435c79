"""Delta and Iceberg tables give the rows that their own libraries read."""

import base64
import datetime as dt
import json
import os
import shutil
import struct
import sys
from decimal import Decimal
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from pyroaring import BitMap64

import fastimb
from fastimb._formats.opening import Input, Origin
from fastimb.cli import main
from fastimb.tables._roles import Keywords
from tests.batch.batch_cases import read_table

pytestmark = pytest.mark.usefixtures("here")

ORDERS = pa.table(
    {
        "id": range(60),
        "amount": [n * 37 % 61 / 4 for n in range(60)],
        "town": ["a b/c", "%41", None] * 20,
        "day": [dt.date(2024, 1, 1 + n // 30) for n in range(60)],
        "items": [[{"sku": n, "old": 1}] for n in range(60)],
        "label": [int(n % 4 == 0) for n in range(60)],
    }
)
BASE85 = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
Z85 = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def rows(table):
    return sorted(pa.table(table).to_pylist(), key=lambda row: row["id"])


def deletion_vector(positions):
    bitmap = struct.pack("<I", 1681511377) + BitMap64(positions).serialize()
    inline = base64.b85encode(bitmap, pad=True).translate(bytes.maketrans(BASE85, Z85)).decode()
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap)}
    return {"deletionVector": vector | {"cardinality": len(positions)}}


@pytest.fixture
def iceberg(here):
    catalog = SqlCatalog("local", uri="sqlite:///:memory:", warehouse=f"file://{here}")
    catalog.create_namespace("shop")
    return catalog.create_table("shop.orders", ORDERS.schema)


@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_delta_after_deletes_and_a_new_column(mapping):
    options = {
        "partition_by": ["town", "day"],
        "configuration": {"delta.columnMapping.mode": mapping},
    }
    deltalake.write_deltalake("in", ORDERS, **options)
    deltalake.DeltaTable("in").delete("id < 7")
    if mapping == "none":
        later = ORDERS[:3].append_column("score", [[1.5] * 3])
        deltalake.write_deltalake("in", later, mode="append", schema_mode="merge")
    table, read = deltalake.DeltaTable("in"), read_table("in", "label")
    assert rows(read) == rows(table.scan().read_all())
    table.create_checkpoint()
    assert read_table("in", "label").equals(read), "the order of rows decides what a seed makes"
    recent = read_table("in", "label", where=["day > 2024-01-01 and id != 40"], drop=["day"])
    assert sorted(recent["id"].to_pylist()) == [*range(30, 40), *range(41, 60)]


def test_delta_deletion_vectors():
    deltalake.write_deltalake("in", ORDERS, configuration={"delta.enableDeletionVectors": "true"})
    lines = map(json.loads, Path(f"in/_delta_log/{0:020}.json").read_text().splitlines())
    add = next(line["add"] for line in lines if "add" in line)
    pq.write_table(ORDERS, f"in/{add['path']}", row_group_size=7)
    add["size"] = Path("in", add["path"]).stat().st_size
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | deletion_vector([0, 8, 9, 41])},
    ]
    Path(f"in/_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    live = [row for row in ORDERS.to_pylist() if row["id"] not in (0, 8, 9, 41)]
    assert read_table("in", "label").to_pylist() == live
    assert read_table("in", "label", where=["id >= 40"]).to_pylist() == live[37:]


def test_delta_with_a_widened_type_or_a_feature_that_is_unknown():
    deltalake.write_deltalake("in", pa.table({"label": pa.array([0, 1], pa.int32())}))
    log = Path(f"in/_delta_log/{0:020}.json")
    actions = map(json.loads, log.read_text().replace("integer", "long").splitlines())
    kept = [action for action in actions if "protocol" not in action]

    def read_with(feature):
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": [feature], "writerFeatures": [feature]}
        log.write_text("\n".join(map(json.dumps, [{"protocol": protocol}, *kept])))
        return read_table("in", "label")

    assert read_with("typeWidening").equals(pa.table({"label": [0, 1]}))
    with pytest.raises(ValueError, match="yetToCome"):
        read_with("yetToCome")


def test_new_rows_can_be_appended_by_the_tables_writers(iceberg):
    deltalake.write_deltalake("delta", ORDERS, partition_by=["day"])
    iceberg.append(ORDERS)
    options = {"carry": ["id"], "only_new": True, "overwrite": True}
    report = fastimb.resample_file("delta", "new.parquet", "label", **options)
    deltalake.write_deltalake("delta", pq.read_table("new.parquet"), mode="append")
    assert (report["input"]["version"], len(read_table("delta", "label"))) == (0, 90)
    report = fastimb.resample_file(iceberg.location(), "new.parquet", "label", **options)
    assert report["input"]["version"] == iceberg.current_snapshot().snapshot_id
    iceberg.append(pq.read_table("new.parquet"))
    assert sum(iceberg.scan().to_arrow()["label"].to_pylist()) == 45


def test_iceberg_after_deletes_and_changes_of_schema(iceberg):
    with iceberg.update_spec() as spec:
        spec.add_identity("town")
    iceberg.append(ORDERS)
    iceberg.delete("id < 7")
    earlier = iceberg.metadata_location
    with iceberg.update_schema() as schema:
        schema.rename_column("amount", "price")
        schema.rename_column("items.element.sku", "code")
        schema.delete_column("items.element.old")
        schema.delete_column("day")
    with iceberg.update_schema() as schema:
        schema.add_column("amount", LongType())
    read = read_table("shop/orders", "label")
    assert rows(read) == rows(iceberg.scan().to_arrow())
    assert (read["amount"].null_count, read["price"].null_count) == (53, 0)
    assert rows(read_table("shop/orders", "label", where=["price > 9 and town = %41"])) == [
        row for row in rows(read) if row["price"] > 9 and row["town"] == "%41"
    ]
    assert rows(read_table(earlier, "label")) == rows(ORDERS[7:])


def test_iceberg_columns_that_are_all_in_the_partitions(iceberg):
    with iceberg.update_spec() as spec:
        spec.add_identity("label")
    iceberg.append(ORDERS)
    read = read_table("shop/orders", "label", columns=["label"], where=["label = 1"])
    assert read.to_pydict() == {"label": [1] * 15}


def test_iceberg_position_deletes_in_an_added_file(iceberg, here):
    pq.write_table(ORDERS, added := f"{here}/added.parquet", row_group_size=7)
    iceberg.add_files([added])
    pq.write_table(pa.table({"file_path": [added, added, "other"], "pos": [3, 20, 5]}), "d.parquet")
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=f"{here}/d.parquet",
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=3,
        file_size_in_bytes=Path("d.parquet").stat().st_size,
    )
    deletes.spec_id = 0
    with iceberg.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)
    live = [row for row in ORDERS.to_pylist() if row["id"] not in (3, 20)]
    assert read_table("shop/orders", "label").to_pylist() == live == rows(iceberg.scan().to_arrow())


def test_two_iceberg_commits_of_one_version_are_not_guessed_between(iceberg):
    iceberg.append(ORDERS)
    newest = max(Path("shop/orders/metadata").glob("*.metadata.json"))
    shutil.copy(newest, newest.with_name("00001-lost-the-race.metadata.json"))
    with pytest.raises(ValueError, match="claim one version"):
        read_table("shop/orders", "label")


def test_an_iceberg_table_that_was_dropped_is_not_read(here):
    catalog = SqlCatalog("local", uri="sqlite:///:memory:", warehouse=f"file://{here}")
    catalog.create_namespace("shop")
    dropped = catalog.create_table("shop.orders", ORDERS.schema)
    dropped.append(ORDERS)
    catalog.drop_table("shop.orders")
    catalog.create_table("shop.orders", ORDERS.schema)
    with pytest.raises(ValueError, match="of two tables"):
        read_table("shop/orders", "label")


def test_a_tables_files_are_never_read_without_its_log(iceberg, monkeypatch, capsys):
    deltalake.write_deltalake("lake/delta", ORDERS, partition_by=["day"])
    iceberg.append(ORDERS)
    for source in (
        "lake",
        "lake/delta/day=2024-01-01",
        "lake/delta/*/*.parquet",
        "shop/orders/data",
        next(Path("shop/orders/data").iterdir()),
        next(Path("lake/delta").rglob("*.parquet")),
    ):
        with pytest.raises(ValueError, match=r"(Delta|Iceberg) table .*only the table's log"):
            read_table(source, "label")
    for module, extra, source in [
        ("deltalake", "delta", "lake/delta"),
        ("pyiceberg", "iceberg", "shop/orders"),
    ]:
        monkeypatch.setitem(sys.modules, module, None)
        assert main(["inspect", source, "--target", "label"]) == 2
        assert f'pip install ".[{extra}]"' in capsys.readouterr().err


def copied(source, destination, **options):
    """A job whose rows are easy to foresee: 15 of the rare class are repeated."""
    options = {"sampler": "random-over", "ratio": 2 / 3, "seed": 0} | options
    return fastimb.resample_file(source, destination, "label", **options)


def same_rows(found, expected):
    found = pa.table(found).select(expected.column_names).to_pylist()
    return sorted(map(repr, found)) == sorted(map(repr, expected.to_pylist()))


def scanned(table, version=None):
    return deltalake.DeltaTable(table, version).scan().read_all()


def test_a_version_is_pinned_and_reported(iceberg):
    for some in (ORDERS[:20], ORDERS[20:]):
        deltalake.write_deltalake("delta", some, mode="append")
        iceberg.append(some)
    first, last = (snapshot.snapshot_id for snapshot in iceberg.snapshots())
    for source, asked, version, n_rows in [
        ("delta", None, 1, 60),
        ("delta", 0, 0, 20),
        (deltalake.DeltaTable("delta", 0), None, 0, 20),
        (deltalake.DeltaTable("delta"), 0, 0, 20),
        ("shop/orders", None, last, 60),
        ("shop/orders", first, first, 20),
    ]:
        given = Input(Origin(source, version=asked), "label", Keywords())
        with given.opened() as opened:
            assert rows(pa.concat_tables(opened.blocks(10**6))) == rows(ORDERS[:n_rows])
        assert given.version == version
    pq.write_table(ORDERS, "plain.parquet")
    for source, words in [
        ("delta", "missing"),
        ("shop/orders", "no snapshot 7"),
        ("plain.parquet", "no v"),
    ]:
        with pytest.raises(ValueError, match=words):
            read_table(source, "label", version=7)


def test_a_deletion_vector_spares_a_file_of_the_same_name():
    deltalake.write_deltalake(
        "in", ORDERS[:0], configuration={"delta.enableDeletionVectors": "true"}
    )
    actions = []
    for folder, some, deleted in [("a b", ORDERS[:30], [1]), ("c", ORDERS[30:], [])]:
        Path("in", folder).mkdir()
        pq.write_table(some, path := Path("in", folder, "part.parquet"))
        add = {"path": quote(f"{folder}/part.parquet"), "size": path.stat().st_size}
        add |= {"partitionValues": {}, "modificationTime": 1, "dataChange": True}
        add |= {"stats": json.dumps({"numRecords": 30})}
        actions.append({"add": add | (deletion_vector(deleted) if deleted else {})})
    Path(f"in/_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert read_table("in", "label")["id"].to_pylist() == [0, *range(2, 60)]


def test_delta_output_is_one_commit_with_the_inputs_partitions_and_types():
    more = {
        "at": pa.array([dt.datetime(2024, 1, 1, 9 + n % 2, 0, 0, 5) for n in range(60)]),
        "paid": pa.array([0, 10**15] * 30, pa.timestamp("us", "UTC")),
        "price": [Decimal(n) / 4 for n in range(60)],
        "shop": ["São Paulo", "東京:1"] * 30,
        "small": pa.array(range(60), pa.int8()),
    }
    by = ["town", "day", "at", "paid", "shop"]
    deltalake.write_deltalake("in", pa.table(ORDERS.to_pydict() | more), partition_by=by)
    copied("in", "expected.parquet")
    job = ["resample", "in", "out", "--target", "label", "--method", "random-over", "--seed", "0"]
    assert main([*job, "--ratio", str(2 / 3), "--format", "delta"]) == 0
    given, made = deltalake.DeltaTable("in"), deltalake.DeltaTable("out")
    assert (made.version(), made.metadata().partition_columns) == (0, by)
    assert made.schema() == given.schema()
    expected = pq.read_table("expected.parquet")
    assert same_rows(pa.table(scanned("out")).cast(expected.schema), expected)
    assert same_rows(read_table("out", "label"), expected)


def test_overwriting_a_delta_table_adds_a_version(monkeypatch):
    copied(ORDERS, "out", format="delta", partition_by=["day"])
    first, before = pa.table(scanned("out")), sorted(Path().rglob("*"))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        copied(ORDERS, "out")
    with pytest.raises(ValueError, match=r"keeps its columns.*amount: double"):
        copied(ORDERS, "out", overwrite=True, drop=["amount"])
    with pytest.raises(ValueError, match="keeps its columns and partitions"):
        copied(ORDERS, "out", overwrite=True, partition_by=["town"])
    with pytest.raises(FileExistsError, match="is the input"):
        copied(deltalake.DeltaTable("out"), "out", overwrite=True)
    for inside in ("out/day=2024-01-03/", "out/more.parquet", next(Path("out").rglob("*.parquet"))):
        with pytest.raises(FileExistsError, match="inside the Delta table"):
            copied(ORDERS, inside, overwrite=True)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=OSError("The disk is full.")))
        with pytest.raises(OSError, match="full"):
            copied(ORDERS, "out", overwrite=True)
    assert sorted(Path().rglob("*")) == before

    copied(ORDERS[:40], "out", overwrite=True)
    table = deltalake.DeltaTable("out")
    assert (table.version(), table.metadata().partition_columns) == (1, ["day"])
    assert set(pa.table(scanned("out"))["id"].to_pylist()) == set(range(40))
    assert same_rows(scanned("out", 0), first)


def test_delta_output_widens_a_type_or_refuses_it():
    copied(ORDERS.append_column("count", pa.array([255] * 60, pa.uint8())), "out", format="delta")
    assert set(pa.table(scanned("out"))["count"].to_pylist()) == {255}
    for cells in (pa.array([1] * 60, pa.timestamp("ns")), pa.array([dt.time(9)] * 60)):
        with pytest.raises(ValueError, match="'odd'"):
            copied(ORDERS.append_column("odd", cells), "other", format="delta")
    deltalake.DeltaTable("out").alter.add_constraint({"positive": "id >= 0"})
    with pytest.raises(ValueError, match=r"delta\.constraints"):
        copied(ORDERS, "out", overwrite=True)
    assert os.listdir() == ["out"]
