"""Thrift's compact protocol, as far as editing a Parquet footer needs it.

pyarrow can neither move a row group within a file nor write some annotations that it reads, such
as INTERVAL and VARIANT. Those are noted when a file is read, and put back into the footer that is
written. The numbers below are ids in `parquet.thrift`.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

I32, I64, LIST, STRUCT = 5, 6, 9, 12
_TRUE, _FALSE, _BYTE, _I16, _DOUBLE, _BINARY = 1, 2, 3, 4, 7, 8
SCHEMA = 2  # of FileMetaData
_NAME, _N_CHILDREN, _CONVERTED, _LOGICAL = 4, 5, 6, 10  # of SchemaElement
_LOST_CONVERTED = {4, 7, 8, 20, 21}  # ENUM, TIME twice, BSON, INTERVAL
_LOST_LOGICAL = {4, 7, 13, 16, 17, 18}  # ENUM, TIME, BSON, VARIANT, GEOMETRY, GEOGRAPHY

Struct = dict[int, tuple[int, Any]]  # by field id, the kind and the value
Shape = dict[int, "Shape"]  # the fields to open: structs, or lists of them. The rest stay bytes
Annotations = dict[str, dict[str, str]]  # by column and by place within it, a struct in hexadecimal


def read(data: bytes, shape: Shape, at: int = 0, last: int = -1) -> tuple[Struct, int]:
    """The struct that starts here, as far as its `last` field, and where it ends."""
    fields: Struct = {}
    field = 0
    while field != last and (head := data[at]):
        kind, at, field = head & 15, at + 1, field + (head >> 4)
        if head < 16:
            zigzag, at = _varint(data, at)
            field = zigzag >> 1
        value: Any
        if field not in shape:
            start, at = at, at if kind <= _FALSE else _end(data, at, kind)
            value = data[start:at]
        elif kind == STRUCT:
            value, at = read(data, shape[field], at)
        else:
            (count, _, at), value = _list_head(data, at), []
            for _ in range(count):
                item, at = read(data, shape[field], at)
                value.append(item)
        fields[field] = kind, value
    return fields, at + 1


def written(fields: Struct) -> bytes:
    """An item of a list may already be written."""
    pieces = []
    before = 0
    for field, (kind, value) in sorted(fields.items()):
        step, before = field - before, field
        pieces.append(bytes([step << 4 | kind]) if step < 16 else bytes([kind]) + number(field))
        if isinstance(value, list):
            pieces.append(bytes([min(len(value), 15) << 4 | STRUCT]))
            pieces.append(_as_varint(len(value)) if len(value) >= 15 else b"")
            pieces += (written(item) if isinstance(item, dict) else item for item in value)
        else:
            pieces.append(written(value) if isinstance(value, dict) else value)
    return b"".join([*pieces, b"\0"])


def number(value: int) -> bytes:
    """The bytes of an integer field that is not negative."""
    return _as_varint(value << 1)


def number_in(value: bytes) -> int:
    return _varint(value, 0)[0] >> 1


def annotations_of(footer: pq.FileMetaData) -> Annotations:
    footer.write_metadata_file(stream := pa.BufferOutputStream())
    opened = read(stream.getvalue().to_pybytes(), {SCHEMA: {_LOGICAL: {}}}, 4, SCHEMA)[0]
    found: Annotations = {}
    for column, place, element in _elements(opened):
        converted, logical = element.get(_CONVERTED), element.get(_LOGICAL)
        if (converted and number_in(converted[1]) in _LOST_CONVERTED) or (
            logical and logical[1].keys() & _LOST_LOGICAL
        ):
            kept = {field: element[field] for field in element.keys() & {_CONVERTED, _LOGICAL}}
            found.setdefault(column, {})[place] = written(kept).hex()
    return found


def annotate(footer: Struct, annotations: Annotations) -> None:
    for column, place, element in _elements(footer):
        if (noted := annotations.get(column, {}).get(place)) is not None:
            element.pop(_CONVERTED, None)
            element.pop(_LOGICAL, None)
            element.update(read(bytes.fromhex(noted), {})[0])


def _elements(footer: Struct) -> Iterator[tuple[str, str, Struct]]:
    """Writers differ in the groups that they wrap a list in, so places count leaves."""
    column, pending, n_leaves = "", 0, 0
    for element in footer[SCHEMA][1][1:]:
        name = element[_NAME][1][_varint(element[_NAME][1], 0)[1] :].decode()
        if not pending:
            column, pending, n_leaves = name, 1, 0
        n_children = number_in(element.get(_N_CHILDREN, (0, b"\0"))[1])
        yield column, f"{n_leaves} {name}" if n_children else str(n_leaves), element
        pending, n_leaves = pending + n_children - 1, n_leaves + (not n_children)


def _end(data: bytes, at: int, kind: int) -> int:
    if _I16 <= kind <= I64:
        while data[at] > 127:
            at += 1
        return at + 1
    if kind == _BINARY:
        length, at = _varint(data, at)
        return at + length
    if kind == STRUCT:
        while head := data[at]:
            at = at + 1 if head > 15 else _end(data, at + 1, _I16)
            if head & 15 > _FALSE:  # a flag is held in its field's kind
                at = _end(data, at, head & 15)
        return at + 1
    if kind == LIST:
        count, kind, at = _list_head(data, at)
        for _ in range(count):
            at = _end(data, at, kind)
        return at
    return at + {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]


def _list_head(data: bytes, at: int) -> tuple[int, int, int]:
    count, kind, at = data[at] >> 4, data[at] & 15, at + 1
    if count == 15:
        count, at = _varint(data, at)
    return count, kind, at


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] > 127:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _as_varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    digits.append(value)
    return bytes(digits)
