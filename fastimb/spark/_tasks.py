"""A graph of steps, cut into rounds of tasks. Between rounds, values pass through a shuffle.

A step runs where its one input is, so what is picked from a block travels, and not the block.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

PROGRAM = -1  # the key under which a task is sent its steps

Record = tuple[int, tuple[int, bytes]]  # the partition that it is for, its key, and its pickle

_MOST_VISITS = 16  # of steps to one kept value in one task, which bounds what the task holds


@dataclass(eq=False)
class Node:
    """A handle. Its value is a step's, or is kept in an RDD, or is broadcast."""

    key: int  # greater than the key of any input
    step: Any = None  # a function of the inputs' values
    inputs: Sequence["Node"] = ()
    kept: Any = None  # an RDD, and its partition
    broadcast: Any = None

    def earlier_steps(self) -> set["Node"]:
        return {node for node in self.inputs if node.step}


def rounds_of(roots: list[Node]) -> list[list[list[Node]]]:
    """Each task is a list of steps. The last round has one for each root, which no step reads."""
    readers, pending = Counter[Node](), list(roots)
    while pending:
        found = pending.pop().earlier_steps()
        pending += [node for node in found if not readers[node]]
        readers.update(found)

    last = [[root] for root in roots]
    for steps in last:
        while len(only := [*steps[0].earlier_steps()]) == 1 and readers[only[0]] == 1:
            steps.insert(0, only[0])
            del readers[only[0]]

    # A task is named by its round, and by anything that sets it apart there.
    task_of: dict[Node, Any] = {}
    rounds: Any = defaultdict(lambda: defaultdict(list))
    visits = Counter[Any]()
    for node in sorted(readers, key=lambda node: node.key):
        earlier = {task_of[each] for each in node.earlier_steps()}
        kept = {each for each in node.inputs if each.kept}
        number = max((task[0] + 1 for task in earlier), default=0)
        task: Any = number, node
        if len(earlier) == 1 and not kept:
            (task,) = earlier
        elif len(kept) == 1:
            task = number, *kept, visits[number, *kept] // _MOST_VISITS
            visits[number, *kept] += 1
        task_of[node] = task
        rounds[task[0]][task].append(node)
    return [*(list(rounds[number].values()) for number in sorted(rounds)), last]


def run_task(broadcasts: dict[int, Any], records: Iterable[Record]) -> Iterator[Record]:
    """In an executor. A value is unpickled when it is first read, and dropped when it is last."""
    pickles, values = dict(message for _, message in records), {}
    program = pickle.loads(pickles.pop(PROGRAM))
    last_reader = {given: key for key, _, inputs, _ in program for given in inputs}

    def value_of(key: int) -> Any:
        if key in pickles:
            values[key] = pickle.loads(pickles.pop(key))
        return values[key] if key in values else broadcasts[key].value

    for key, step, inputs, destination in program:
        values[key] = _attempt(step, *map(value_of, inputs))
        if destination is not None:
            yield destination, (key, pickle.dumps(values[key], 5))
        values = {held: values[held] for held in values if last_reader.get(held, 0) > key}


def _attempt(step: Any, *values: Any) -> Any:
    """A refusal becomes the value of its step, and of every step after it.

    Spark would retry it, and then bury its message in a Java stack trace.
    """
    try:
        return step(*map(checked, values))
    except (ValueError, TypeError) as error:
        return error


def checked(value: Any) -> Any:
    if isinstance(value, Exception):
        raise value
    return value


def result_of(record: Record) -> Any:
    return checked(pickle.loads(record[1][1]))
