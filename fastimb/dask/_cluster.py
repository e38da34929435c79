"""A runner on the cluster at an address, for a job on files."""

from collections.abc import Iterator
from contextlib import contextmanager

import dask
from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from .._jobs.budget import parse_memory
from ._runner import TASK_MEMORY, DaskRunner

_SECONDS_FOR_A_WORKER = 600
# Plans travel in the graph, so that lost work can be redone. A user cannot make them smaller.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1PB"}


@contextmanager
def connected(address: str) -> Iterator[DaskRunner]:
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client, dask.config.set(_QUIET):
        try:
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
            yield DaskRunner(parse_memory(TASK_MEMORY))
        except (KilledWorker, CommClosedError, FutureCancelledError, TimeoutError) as error:
            raise ConnectionError(f"The cluster at {address} failed: {error}") from None
