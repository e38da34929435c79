"""A job's steps as Spark stages. Whatever an executor loses is made again from its lineage."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import Any

from pyspark import StorageLevel, cloudpickle

from .._jobs.budget import parse_memory
from .._jobs.cluster import ClusterRunner, bound, same
from ._tasks import PROGRAM, Node, result_of, rounds_of, run_task

try:
    from pyspark import RDD
except ImportError:
    raise ImportError(
        "fastimb.spark needs RDDs, which the package pyspark-client lacks. Install pyspark instead."
    ) from None


class SparkRunner(ClusterRunner):
    fetched_per_slot = 4  # since each fetch is a Spark job

    def __init__(self, context: Any, task_memory: int | str) -> None:
        self._context, self.task_bytes, self.keys = context, parse_memory(task_memory), count()
        self._held: list[Any] = []  # persisted RDDs and broadcasts
        self.threads: int | None = int(context.getConf().get("spark.task.cpus", "1"))
        self.slots = max(1, context.defaultParallelism // self.threads)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Node:
        return Node(next(self.keys), *bound(function, arguments, Node))

    def share(self, value: Any) -> Node:
        self._held.append(broadcast := self._context.broadcast(_ByValue(value)))
        return Node(next(self.keys), broadcast=broadcast)

    def keep(self, tables: Iterable[Node]) -> list[Node]:
        roots = [self.call(same, table) for table in tables]
        return self.kept(self._stages(roots), [root.key for root in roots]) if roots else []

    def kept(self, rdd: RDD, keys: list[int]) -> list[Node]:
        """Handles on an RDD that has one record in each partition, with these keys."""
        self.persisted(rdd)._jrdd.count()  # PySpark's `count` would read it back into Python
        return [Node(key, kept=(rdd, partition)) for partition, key in enumerate(keys)]

    def compute(self, *handles: Node) -> Iterator[Any]:
        return map(result_of, self.lazily(handles).collect())

    def lazily(self, handles: Iterable[Node]) -> RDD:
        """A partition for each handle, with one record: see `result_of`."""
        return self._stages([self.call(same, handle) for handle in handles])

    def persisted(self, rdd: RDD) -> RDD:
        """On disk, since blocks in the JVM's heap would leave no room to pass others through it."""
        self._held.append(rdd)
        return rdd.persist(StorageLevel.DISK_ONLY)

    def release(self) -> None:
        while self._held:
            self._held.pop().unpersist()

    def _stages(self, roots: list[Node]) -> RDD:
        """A value is shuffled once, to a partition that only the tasks that need it will read."""
        *rounds, last = rounds_of(roots)
        readers, sent = defaultdict(set), dict[Node, Any]()
        for number, task in enumerate(chain(*rounds, last)):
            for node in _inputs(task):
                readers[node].add(number)
        for tasks in rounds:
            partitions: dict[frozenset[int], int] = {}
            exports = {
                node: partitions.setdefault(frozenset(readers[node]), len(partitions))
                for node in chain(*tasks)
                if node in readers
            }
            shuffled = self._stage(tasks, exports, sent).partitionBy(len(partitions), int)
            sent |= {node: (shuffled, partition) for node, partition in exports.items()}
        return self._stage(last, dict.fromkeys(roots, 0), sent)

    def _stage(
        self, tasks: list[list[Node]], exports: dict[Node, int], sent: dict[Node, Any]
    ) -> RDD:
        programs = []
        for task in tasks:
            steps = [
                (n.key, n.step, [given.key for given in n.inputs], exports.get(n)) for n in task
            ]
            programs.append((0, (PROGRAM, cloudpickle.dumps(steps))))
        told, reads, broadcasts = self._context.parallelize(programs, len(tasks)), [], {}
        for number, task in enumerate(tasks):
            partitions = defaultdict(set, {told: {number}})
            for node in _inputs(task):
                if node.broadcast:
                    broadcasts[node.key] = node.broadcast
                else:
                    rdd, partition = node.kept or sent[node]
                    partitions[rdd].add(partition)
            reads.append(
                self._context.union([_pruned(*at) for at in partitions.items()]).coalesce(1)
            )
        return self._context.union(reads).mapPartitions(partial(run_task, broadcasts))


class _ByValue:
    """Unpickles as its value. A broadcast alone could not carry a class defined in a notebook."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self._value),)


def _inputs(task: list[Node]) -> set[Node]:
    return {given for node in task for given in node.inputs}.difference(task)


def _pruned(rdd: Any, partitions: set[int]) -> RDD:
    """Just these partitions, with no shuffle. PySpark has no public name for this."""
    jvm = rdd.context._jvm
    wanted = jvm.PythonUtils.toSeq(list(partitions)).toSet()  # a Scala set is also its own test
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(rdd._jrdd.rdd(), wanted)
    # Every RDD here holds batches of pickles. A union of equal readers does not recode them.
    return RDD(jvm.JavaRDD(pruned, rdd._jrdd.classTag()), rdd.context)
