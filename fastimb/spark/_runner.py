"""A job's steps as queries on DataFrames. What an executor loses is made again from its lineage."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import count, pairwise
from math import ceil
from typing import Any
from uuid import uuid4
from weakref import WeakSet

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from sklearn.utils import murmurhash3_32

from .._jobs.budget import parse_memory
from .._jobs.cluster import ClusterRunner, bound, same
from ._tasks import RECORD, Node, as_records, checked, found, gather, messages_of, scan

_ROOTS_PER_TASK = 8  # of Spark's, each of which costs a round trip to Python
_SCANS_PER_SLOT = 4
_FEWEST_FETCHED = 64  # values at a time, since each fetch is a query
_TRIED_PER_TASK = 64  # numbers, of which enough will hash to each partition
_SEED = 42  # of the hash by which Spark partitions and buckets


class SparkRunner(ClusterRunner):
    def __init__(self, session: SparkSession, task_memory: int | str) -> None:
        self._session = session
        self.task_bytes = parse_memory(task_memory)
        self._keys = count()
        self._frames: dict[str, DataFrame] = {}  # that are cached
        self._kept: WeakSet[Node] = WeakSet()
        self.threads = int(session.conf.get("spark.task.cpus", "1") or 1)
        # Spark Connect tells its default parallelism in no other way.
        ((last,),) = session.range(1 << 16).selectExpr("spark_partition_id()").tail(1)
        self.slots = max(1, (last + 1) // self.threads)
        self.fetched_per_slot = max(_SCANS_PER_SLOT, _FEWEST_FETCHED // self.slots)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Node:
        step, inputs = bound(function, arguments, Node)
        homes = dict.fromkeys(home for node in inputs for home in node.homes)
        return Node(next(self._keys), tuple(homes)[:2], step, inputs)

    def keep(self, tables: Iterable[Node]) -> list[Node]:
        roots = [self.call(same, table) for table in tables]
        name = self.cached(self._gathered(roots))[0] if roots else ""
        return [self.kept(name, root.key) for root in roots]

    def cached(self, records: DataFrame) -> tuple[str, list[Any]]:
        """Its name, and the first record of each value, without the data."""
        self.sweep()
        name = f"fastimb_{uuid4().hex}"
        frame = records.selectExpr("*", f"'{name}'")  # or two calls might share a cache
        if ".connect." in type(frame).__module__:
            frame.createTempView(name)  # or each query would send its plan, and resolve it anew
            frame = self._session.table(name)
        self._frames[name] = frame.persist()
        return name, frame.where("offset = 0").drop("data").collect()

    def kept(self, name: str, key: int) -> Node:
        self._kept.add(node := Node(key, ((name, key),)))
        return node

    def compute(self, *roots: Node) -> Iterator[Any]:
        if all(len(root.homes) == 1 for root in roots):
            frame = self._scanned(enumerate(roots))
        else:
            frame = self._gathered(roots)
        values = {key: value for _, key, value in messages_of(frame.toArrow().to_batches())}
        return (checked(found(values, root.key)) for root in roots)

    def lazily(self, roots: list[Node], blocks: list[Node], schema: Any) -> DataFrame:
        """Each root's record batches, in order. Leading copies of `blocks` are not shuffled."""
        place_of = {block.homes: place for place, block in enumerate(blocks)}
        places = [0, *(place_of.get(root.homes, -1) for root in roots), -1]
        n_copies = next(n for n, (before, place) in enumerate(pairwise(places)) if place < before)
        n_copies *= 2 * n_copies >= len(blocks)  # or they would not repay a scan of their own
        # That scan meets any partition that has changed. This fails if the last ones are gone.
        rest = [*roots[n_copies:], self.call(lambda block: [], blocks[-1])]
        output = (lambda task, key, batches: checked(batches)), schema
        if not n_copies:
            return self._gathered(rest, *output)
        wanted: Any = {block.key: [] for block in blocks}
        for root in roots[:n_copies]:
            wanted[root.homes[0][1]].append((0, root))
        copies = _mapped(self._frames[blocks[0].homes[0][0]], scan, wanted, *output)
        return copies.union(self._gathered(rest, *output))

    def sweep(self) -> None:
        """Drop the frames on which no handle is left."""
        for name in self._frames.keys() - {node.homes[0][0] for node in self._kept}:
            self._frames.pop(name).unpersist()
            self._session.catalog.dropTempView(name)

    def release(self) -> None:
        while self._frames:
            self._frames.popitem()[1].unpersist()

    def _scanned(self, readers: Iterable[tuple[int, Node]]) -> DataFrame:
        wanted = defaultdict(list)
        keys = defaultdict(set)
        for task, root in readers:
            for node in root.scanned():
                ((name, key),) = node.homes
                wanted[key].append((task, node))
                keys[name].add(str(key))
        reads = [self._frames[name].where(f"key IN ({','.join(keys[name])})") for name in keys]
        kept = reduce(DataFrame.union, (read.select("task", "key", "data") for read in reads))
        return _mapped(kept.coalesce(_SCANS_PER_SLOT * self.slots), scan, wanted)

    def _gathered(self, roots: Any, *output: Any) -> DataFrame:
        """Tasks are so numbered that Spark's hash deals the roots out evenly, and in order."""
        n_partitions = max(min(len(roots), self.slots), ceil(len(roots) / _ROOTS_PER_TASK))
        numbers = np.arange(_TRIED_PER_TASK * n_partitions, dtype=np.int32)
        places = murmurhash3_32(numbers, _SEED) % n_partitions
        tasks: dict[int, Node] = {}
        for place, some in enumerate(np.array_split(roots, n_partitions)):
            tasks.update(zip(numbers[places == place].tolist(), some, strict=False))
        # Each task is sent a pickle of None, so that it runs even if its inputs are lost.
        starts = self._session.range(0, len(numbers), 1, 1)
        messages = starts.selectExpr(
            "int(id) task", "-1L key", "0 offset", "0 size", "X'4E2E' data"
        )
        if any(root.homes for root in roots):
            messages = messages.union(self._scanned(tasks.items()))
        shuffled = messages.repartition(n_partitions, "task")
        return _mapped(
            shuffled.sortWithinPartitions("task", "key", "offset"), gather, tasks, *output
        )


def _mapped(
    records: DataFrame, stage: Any, program: Any, emit: Any = as_records, schema: Any = RECORD
) -> DataFrame:
    def run(batches: Any) -> Iterator[Any]:
        for message in stage(program, messages_of(batches)):
            yield from emit(*message)

    return records.mapInArrow(run, schema)
