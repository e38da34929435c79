"""A job's steps as Dask tasks. Nothing is scattered, so whatever a worker loses is made again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import dask
from cloudpickle import dumps
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from .._jobs.budget import parse_memory
from .._jobs.cluster import TASK_MEMORY, ClusterRunner, bound, same

_SECONDS_FOR_A_WORKER = 600
_SMALL_BYTES = 32_000
# Plans travel in the graph, so that lost work can be redone. A user cannot make them smaller.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1PB"}
# Dask leaves a task with this prefix beside its input. An idle worker would otherwise fetch a whole
# block to pick a few rows from it, drop the copy, and fetch it again for the next few.
_NEVER_STOLEN = "split-stage"


class DaskRunner(ClusterRunner):
    """On the current client, or else on Dask's local threads."""

    threads = 1  # a worker runs one task on each of its own
    fetched_per_slot = 2
    compute = staticmethod(dask.compute)

    def __init__(self, task_memory: int | str) -> None:
        self.task_bytes = parse_memory(task_memory)
        try:
            self.slots = max(1, sum(Client.current().nthreads().values()))
        except ValueError:
            self.slots = CPU_COUNT

    def call(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        step, handles = bound(function, arguments, Delayed)
        name = getattr(function, "__name__", "step").strip("_")
        prefix = _NEVER_STOLEN if len(handles) == 1 else f"fastimb-{name}"
        return dask.delayed(step, pure=False)(*handles, dask_key_name=f"{prefix}-{uuid4().hex}")

    def share(self, value: Any) -> Any:
        """A small one goes with each step. Its holder would otherwise be sent blocks to work on."""
        return value if len(dumps(value)) < _SMALL_BYTES else self.call(same, value).persist()

    def keep(self, tables: Iterable[Delayed]) -> list[Delayed]:
        return list(dask.persist(*tables))


@contextmanager
def connected(address: str) -> Iterator[DaskRunner]:
    """A runner on the cluster at an address, for a job on files."""
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client, dask.config.set(_QUIET):
        try:
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
            yield DaskRunner(TASK_MEMORY)
        except (KilledWorker, CommClosedError, FutureCancelledError, TimeoutError) as error:
            raise ConnectionError(f"The cluster at {address} failed: {error}") from None
