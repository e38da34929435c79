"""The digest of nested cells: every value counts, and the cuts between blocks do not."""

import hashlib

import pyarrow as pa
import pytest

from fastimb._jobs.digest import Digest

NESTINGS = {
    "list": lambda kind, value: (pa.list_(kind), [value, None]),
    "struct": lambda kind, value: (pa.struct({"until": kind}), {"until": value}),
    "map": lambda kind, value: (pa.map_(pa.string(), pa.list_(kind)), [("until", [value])]),
}


def digest(*blocks):
    made = Digest(pa.schema({"v": blocks[0].type}))
    for block in blocks:
        made.update(pa.table({"v": block}))
    return made.hashes()


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
@pytest.mark.parametrize(
    ("kind", "far"),
    [(pa.timestamp("s", "UTC"), 10**12), (pa.date32(), -(10**7)), (pa.duration("s"), 10**17)],
)
def test_times_that_python_cannot_hold(nested, kind, far):
    def column(last):
        return pa.array([nested(kind, 1)[1], None, nested(kind, last)[1]], nested(kind, 1)[0])

    whole = column(far)
    assert digest(whole) == digest(whole[:2], whole[2:]) != digest(column(far + 1))


def test_other_cells_are_hashed_as_python_prints_them():
    cells = [{"n": n, "tags": ["a"] * (n % 3)} for n in range(600)]
    expected = hashlib.sha256(b"v" + "".join(map(repr, cells)).encode())
    assert digest(pa.array(cells))[-32:] == expected.digest()
