"""Delta and Iceberg tables give the rows that their own libraries read."""

import base64
import datetime as dt
import json
import shutil
import struct
import sys
from pathlib import Path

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
from fastimb._formats.opening import read_table
from fastimb.cli import main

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
    bitmap = struct.pack("<I", 1681511377) + BitMap64([0, 8, 9, 41]).serialize()
    inline = base64.b85encode(bitmap, pad=True).translate(bytes.maketrans(BASE85, Z85)).decode()
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap)}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector | {"cardinality": 4}}},
    ]
    Path(f"in/_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    live = [row for row in ORDERS.to_pylist() if row["id"] not in (0, 8, 9, 41)]
    assert read_table("in", "label").to_pylist() == live
    assert read_table("in", "label", where=["id >= 40"]).to_pylist() == live[37:]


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
        with pytest.raises(ValueError, match=r"(Delta|Iceberg) table, and only the table's log"):
            read_table(source, "label")
    for module, extra, source in [
        ("deltalake", "delta", "lake/delta"),
        ("pyiceberg", "iceberg", "shop/orders"),
    ]:
        monkeypatch.setitem(sys.modules, module, None)
        assert main(["inspect", source, "--target", "label"]) == 2
        assert f'pip install ".[{extra}]"' in capsys.readouterr().err
