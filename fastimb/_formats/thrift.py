"""Thrift's compact protocol, as far as editing a Parquet footer needs it.

pyarrow can neither move a row group within a file nor write some annotations that it reads, such
as INTERVAL and VARIANT. Those are noted when a file is read, and put back into the footer that is
written. The numbers below are ids in `parquet.thrift`.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_FALSE, _I16, I64, _DOUBLE, _BINARY, LIST, _STRUCT = 2, 4, 6, 7, 8, 9, 12
_NAME, _N_CHILDREN, _CONVERTED, _LOGICAL = 4, 5, 6, 10  # of SchemaElement
_LOST_CONVERTED = {4, 7, 8, 20, 21}  # ENUM, TIME twice, BSON, INTERVAL
_LOST_LOGICAL = {4, 7, 13, 16, 17, 18}  # ENUM, TIME, BSON, VARIANT, GEOMETRY, GEOGRAPHY
_SCHEMA_START = 7  # in a file of metadata alone, after the magic and the format's version

Struct = dict[int, tuple[int, Any]]  # by field id, the kind and the value
Shape = dict[int, "Shape"]  # the fields to decode. The rest stay bytes
Annotations = dict[str, dict[str, str]]  # by column and by place within it, a struct in hexadecimal
ELEMENT: Shape = {_N_CHILDREN: {}, _CONVERTED: {}, _LOGICAL: {}}


def read(data: bytes, shape: Shape, at: int = 0, kind: int = _STRUCT) -> tuple[Any, int]:
    """The value that starts here, and where it ends. A decoded integer must not be negative."""
    if _I16 <= kind <= I64:
        zigzag, at = _varint(data, at)
        return zigzag >> 1, at
    if kind == _BINARY:
        length, at = _varint(data, at)
        return data[at : at + length], at + length
    if kind == LIST:
        count, kind = divmod(data[at], 16)
        at += 1
        if count == 15:
            count, at = _varint(data, at)
        items = []
        for _ in range(count):
            item, at = read(data, shape, at, kind)
            items.append(item)
        return items, at
    if kind != _STRUCT:
        return None, at + (8 if kind == _DOUBLE else 1)
    fields = {}
    field = 0
    while head := data[at]:
        field, start = (field + (head >> 4), at + 1) if head > 15 else read(data, {}, at + 1, _I16)
        kind = head & 15  # a flag's value is its kind
        value, at = read(data, shape.get(field, {}), start, kind) if kind > _FALSE else (b"", start)
        fields[field] = kind, value if field in shape else data[start:at]
    return fields, at + 1


def written(value: Struct | list[Any] | int | bytes) -> bytes:
    """A list is one of structs. Bytes are already written."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, int):
        return _as_varint(value << 1)
    if isinstance(value, list):
        count = _as_varint(len(value)) if len(value) >= 15 else b""
        return bytes([min(len(value), 15) << 4 | _STRUCT]) + count + b"".join(map(written, value))
    pieces = []
    before = 0
    for field, (kind, inner) in sorted(value.items()):
        step = field - before
        before = field
        head = bytes([step << 4 | kind]) if step < 16 else bytes([kind]) + written(field)
        pieces.append(head + written(inner))
    return b"".join([*pieces, b"\0"])


def annotations_of(footer: pq.FileMetaData) -> Annotations:
    footer.write_metadata_file(stream := pa.BufferOutputStream())
    schema = read(stream.getvalue().to_pybytes(), ELEMENT, _SCHEMA_START, LIST)[0]
    found: Annotations = {}
    for column, place, element in _elements(schema):
        converted = element.get(_CONVERTED, (0, 0))[1]
        logical = element.get(_LOGICAL, (0, {}))[1]
        if converted in _LOST_CONVERTED or logical.keys() & _LOST_LOGICAL:
            kept = {field: element[field] for field in element.keys() & {_CONVERTED, _LOGICAL}}
            found.setdefault(column, {})[place] = written(kept).hex()
    return found


def annotate(schema: list[Struct], annotations: Annotations) -> None:
    for column, place, element in _elements(schema):
        if (noted := annotations.get(column, {}).get(place)) is not None:
            element.pop(_CONVERTED, None)
            element.pop(_LOGICAL, None)
            element.update(read(bytes.fromhex(noted), {})[0])


def _elements(schema: list[Struct]) -> Iterator[tuple[str, str, Struct]]:
    """Writers differ in the groups that they wrap a list in, so places count leaves."""
    pending = 0
    for element in schema[1:]:
        name = read(element[_NAME][1], {}, 0, _BINARY)[0].decode()
        if not pending:
            column = name
            pending = 1
            n_leaves = 0
        n_children = element.get(_N_CHILDREN, (0, 0))[1]
        yield column, f"{n_leaves} {name}" if n_children else str(n_leaves), element
        pending += n_children - 1
        n_leaves += not n_children


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] > 127:
        value |= (data[at] & 127) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def _as_varint(value: int) -> bytes:
    return bytes([value & 127 | 128]) + _as_varint(value >> 7) if value > 127 else bytes([value])
