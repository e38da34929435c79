"""Row groups pass to the output as they are only where that gives the same table."""

import os
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb
from fastimb._formats import output, parquet
from tests.batch.batch_cases import float_table, mixed_table, read_table

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning"),
]

TABLE = float_table(2000)
GROUP = 333  # rows, which no block of a job has


@pytest.fixture(autouse=True)
def small_groups_are_worth_copying(monkeypatch):
    monkeypatch.setattr(parquet, "_SMALL_CHUNK", 1)


def is_spliced(source="in.parquet", out="out.parquet", sampler="smote", **options):
    """After checking the rows and the digest against those of a job that writes Arrow."""
    report = fastimb.resample_file(source, out, "label", sampler, seed=0, **options)
    options.pop("compression", None)
    plain = fastimb.resample_file(source, "out.arrows", "label", sampler, seed=0, **options)
    assert report["output"] == plain["output"] | {"path": out}
    made, expected = read_table(out, "label"), pa.ipc.open_stream("out.arrows").read_all()
    assert (made.schema, made.to_pydict()) == (expected.schema, expected.to_pydict())
    first = min(Path(out).glob("part-*"), default=out)
    return pq.read_metadata(first).row_group(0).num_rows == GROUP


@pytest.mark.parametrize("sampler", ["smote", "adasyn", "random-over", "svm-smote"])
@pytest.mark.parametrize("out", ["out.parquet", "out"])
def test_every_type_from_several_files(sampler, out, monkeypatch):
    monkeypatch.setattr(output, "PART_BYTES", 20_000)
    os.mkdir("in")
    table, more = mixed_table(1000), {"write_page_index": True, "write_page_checksum": True}
    for number, rows in enumerate([table[:700], table[:0], table[700:]]):
        pq.write_table(rows, f"in/{number}.parquet", row_group_size=GROUP, **more)
    assert is_spliced("in", out, sampler, carry=["id"])
    for part in list(Path(out).glob("part-*")) or [out]:
        assert not pq.read_metadata(part).row_group(0).column(0).has_offset_index
        pq.read_table(part, page_checksum_verification=True)


@pytest.mark.parametrize(
    ("written", "options", "expected"),
    [
        ({"compression": "zstd"}, {"compression": "zstd"}, True),
        ({"compression": "none"}, {"compression": "none"}, True),
        ({"compression": "lz4"}, {"compression": "lz4"}, True),
        ({}, {"realism": True}, True),
        ({"compression": {"x1": "gzip"}}, {}, False),
        ({"use_byte_stream_split": ["x1"], "use_dictionary": False}, {}, False),
        ({}, {"lineage": True}, False),
        ({}, {"shuffle": True}, False),
        ({}, {"only_new": True}, False),
        ({}, {"drop": ["x2"]}, False),
        ({}, {"where": "x0 > -1"}, False),
        ({}, {"sampler": "tomek"}, False),
    ],
)
def test_options(written, options, expected):
    pq.write_table(TABLE, "in.parquet", row_group_size=GROUP, **written)
    assert is_spliced(**options) == expected


def test_files_that_store_one_type_in_two_units():
    os.mkdir("in")
    for unit in ("s", "ms"):
        waits = pa.array(np.arange(2000), pa.duration(unit))
        pq.write_table(TABLE.append_column("wait", waits), f"in/{unit}.parquet", GROUP)
    assert not is_spliced("in", carry=["wait"])


def test_labels_that_are_respelled():
    labels = np.array(["no", "no", "no", "no", "no", "caf\xe9", "cafe\u0301"])[np.arange(2000) % 7]
    pq.write_table(TABLE.set_column(3, "label", [labels]), "in.parquet", GROUP)
    assert not is_spliced()


def test_a_writer_whose_statistics_readers_distrust():
    pq.write_table(TABLE, "in.parquet", GROUP)
    own = pq.read_metadata("in.parquet").created_by.encode()
    old = b"parquet-mr version 1.6.0".ljust(len(own))
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(own, old))
    assert not is_spliced()


def test_into_a_delta_table():
    pq.write_table(TABLE, "in.parquet", GROUP)
    fastimb.resample_file("in.parquet", "out", "label", seed=0, format="delta")
    expected = fastimb.resample(TABLE, "label", fastimb.SMOTE(random_state=0)).data
    (part,) = deltalake.DeltaTable("out").file_uris()
    assert pq.read_metadata(part).row_group(0).num_rows == GROUP
    assert read_table("out", "label").equals(expected)


@pytest.mark.parametrize("kept_share", [1, 0.5])
def test_an_input_that_is_replaced_before_it_is_copied(kept_share, monkeypatch):
    def replaced(source, row_groups=output.row_groups):
        pq.write_table(TABLE[::-1], "in.parquet", GROUP + 1)
        os.truncate("in.parquet", int(kept_share * os.path.getsize("in.parquet")))
        yield from row_groups(source)

    pq.write_table(TABLE, "in.parquet", GROUP)
    monkeypatch.setattr(output, "row_groups", replaced)
    with pytest.raises(ValueError, match="changed while it was being read"):
        fastimb.resample_file("in.parquet", "out.parquet", "label")
    assert os.listdir() == ["in.parquet"]
