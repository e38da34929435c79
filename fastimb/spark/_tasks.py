"""A graph of steps, and what an executor does with it.

Steps that read one kept value run in a *scan*, where that value is. So what is picked from a block
travels, and not the block. All other steps behind a root run in one task, after one shuffle.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

# A value crosses Spark as a pickle in short rows, since the JVM batches rows by their number.
RECORD = "task int, key long, offset int, size int, data binary"

Message = tuple[int, int, Any]  # the task that a value is for, its key, and the value

_CHUNK_BYTES = 1 << 14
_CHANGED = (
    "Spark lost some pinned rows, and the DataFrame gave other rows, or another order, when it "
    "was computed again. Run again with order_by=, or on df.checkpoint()."
)


@dataclass(eq=False)
class Node:
    """A handle. Its value is a step's, or is kept under its key in a cached frame."""

    key: int
    homes: tuple[tuple[str, int], ...]  # the frames and keys of up to two kept values behind it
    step: Any = None  # a function of the inputs' values
    inputs: Sequence["Node"] = ()

    def scanned(self) -> set["Node"]:
        """What scans must make for it. A step that reads nothing kept runs wherever it is read."""
        if len(self.homes) == 1:
            return {self}
        return {node for given in self.inputs for node in given.scanned()}

    def value(self, known: dict[int, Any]) -> Any:
        """A refusal becomes the value of its step, and of every step after it.

        Spark would retry it, and then bury its message in a Java stack trace.
        """
        if self.key in known or not self.step:
            return found(known, self.key)
        try:
            return self.step(*[checked(node.value(known)) for node in self.inputs])
        except (ValueError, TypeError) as error:
            return error


def scan(wanted: dict[int, list[tuple[int, Node]]], kept: Iterable[Message]) -> Iterator[Message]:
    """`wanted` lists, by the key of a kept value, what to make of it and for which task."""
    for _, key, value in kept:
        for task, node in found(wanted, key):
            yield task, node.key, node.value({key: value})


def gather(roots: dict[int, Node], messages: Iterable[Message]) -> Iterator[Message]:
    """The root of each task, from messages that are sorted by task."""
    for task, given in groupby(messages, itemgetter(0)):
        if root := roots.get(task):
            yield task, root.key, root.value({key: value for _, key, value in given})


def as_records(task: int, key: int, value: Any) -> list[pa.RecordBatch]:
    data = pickle.dumps(value, 5)
    size = len(data)
    edges = np.r_[:size:_CHUNK_BYTES, size].astype(np.int32)
    count = len(edges) - 1
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    columns = {
        "task": np.full(count, task, np.int32),
        "key": np.full(count, key),
        "offset": edges[:-1],
        "size": np.full(count, size, np.int32),
        "data": pa.Array.from_buffers(pa.binary(), count, buffers),
    }
    return [pa.record_batch(columns)]


def messages_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Message]:
    columns = (batch.select(["task", "key", "data"]).to_pydict().values() for batch in batches)
    rows = (row for some in columns for row in zip(*some, strict=True))
    for (task, key), chunks in groupby(rows, itemgetter(0, 1)):
        yield task, key, pickle.loads(b"".join(map(itemgetter(2), chunks)))


def found(values: Mapping[int, Any], key: int) -> Any:
    """A pinned block's key is a digest, so one that was made again otherwise has another."""
    if key not in values:
        raise RuntimeError(_CHANGED)
    return values[key]


def checked(value: Any) -> Any:
    if isinstance(value, Exception):
        raise value
    return value
