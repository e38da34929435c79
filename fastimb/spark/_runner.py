"""A job's steps as Spark stages. Whatever an executor loses is made again from its lineage."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel, cloudpickle

from .._jobs.budget import Sizes
from ._private import gathered, materialize
from ._tasks import PROGRAM, Kept, Program, Shared, Step, Task, result_of, rounds_of, run_task

_FETCHED_PER_SLOT = 4  # at a time, since each wave is a Spark job


class SparkRunner:
    pager = None

    def __init__(self, context: SparkContext, task_bytes: int) -> None:
        self._context, self._task_bytes, self.keys = context, task_bytes, count()
        self._held: list[Any] = []  # persisted RDDs and broadcasts
        self.threads: int | None = int(context.getConf().get("spark.task.cpus", "1"))
        self.slots = max(1, context.defaultParallelism // self.threads)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Step:
        return Step(next(self.keys), function, arguments)

    def share(self, value: Any) -> Shared:
        self._held.append(broadcast := self._context.broadcast(_Parcel(value)))
        return Shared(next(self.keys), broadcast)

    def keep(self, tables: Iterable[Any]) -> list[Kept]:
        if not (roots := self._roots(tables)):
            return []
        materialize(rdd := self.persisted(self._stages(roots)))
        return [Kept(root.key, rdd, place) for place, root in enumerate(roots)]

    def fetch(self, handles: Iterable[Any]) -> Iterator[Any]:
        pending = iter(handles)
        while wave := list(islice(pending, _FETCHED_PER_SLOT * self.slots)):
            yield from map(result_of, self.lazily(wave).collect())

    def each(self, steps: Callable[[Any], Any], items: Iterable[Any], most: int) -> Iterator[Any]:
        return map(steps, items)

    def load(self, source: Any, sizes: Sizes) -> list[Kept]:
        return source.pinned

    def sizes(self, free: int | None, spare: int, threads: int) -> Sizes:
        return Sizes(self._task_bytes, largest_block=self._task_bytes)

    def lazily(self, handles: Iterable[Any]) -> RDD:
        """A partition for each handle, with one record: see `result_of`."""
        return self._stages(self._roots(handles))

    def persisted(self, rdd: RDD) -> RDD:
        """On disk, since blocks in the JVM's heap would leave no room to pass others through it."""
        self._held.append(rdd)
        return rdd.persist(StorageLevel.DISK_ONLY)

    def release(self) -> None:
        while self._held:
            self._held.pop().unpersist()

    def _roots(self, handles: Iterable[Any]) -> list[Step]:
        return [self.call(_same, handle) for handle in handles]

    def _stages(self, roots: list[Step]) -> RDD:
        """A value is shuffled once, to a partition that only the tasks that need it will read."""
        *rounds, last = rounds_of(roots)
        readers: dict[int, set[Task]] = defaultdict(set)
        for task in (task for tasks in (*rounds, last) for task in tasks):
            for step in {*task.inputs(Step)} - {*task.steps}:
                readers[step.key].add(task)
        sent: dict[int, tuple[RDD, int]] = {}
        for tasks in rounds:
            places: dict[frozenset[Task], int] = {}
            exports = {
                step.key: places.setdefault(frozenset(readers[step.key]), len(places))
                for task in tasks
                for step in task.steps
                if step.key in readers
            }
            shuffled = self._stage(tasks, exports, sent).partitionBy(len(places), int)
            sent |= {key: (shuffled, place) for key, place in exports.items()}
        return self._stage(last, {root.key: 0 for root in roots}, sent)

    def _stage(
        self, tasks: list[Task], exports: dict[int, int], sent: dict[int, tuple[RDD, int]]
    ) -> RDD:
        programs, reads = [], []
        for task in tasks:
            own = {step.key: exports[step.key] for step in task.steps if step.key in exports}
            program = Program([step.detached() for step in task.steps], own)
            programs.append((0, (PROGRAM, cloudpickle.dumps(program))))
            partitions = defaultdict(set)
            held = [(kept.rdd, kept.partition) for kept in task.inputs(Kept)]
            for rdd, place in held + [sent[s.key] for s in task.inputs(Step) if s.key in sent]:
                partitions[rdd].add(place)
            reads.append([(rdd, sorted(places)) for rdd, places in partitions.items()])
        told = self._context.parallelize(programs, len(tasks))
        broadcasts = {each.key: each.broadcast for task in tasks for each in task.inputs(Shared)}
        inputs = gathered([[*read, (told, [place])] for place, read in enumerate(reads)])
        return inputs.mapPartitions(partial(run_task, broadcasts))


class _Parcel:
    """Unpickles as its value. A broadcast alone could not carry a class defined in a notebook."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self._value),)


def _same(value: Any) -> Any:
    return value
