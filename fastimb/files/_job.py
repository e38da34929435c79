"""What a job on files is given as its source, its sink and its runner."""

import shutil
import tempfile
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

from .._engine.notices import collected, setting
from .._formats.opening import Input, Origin
from .._formats.output import Destination, FileSink
from .._formats.places import STANDARD_STREAM, Place
from .._jobs.budget import format_size
from .._jobs.contract import Runner, Source
from .._jobs.estimate import Estimate
from .._jobs.first_pass import FirstPass
from .._jobs.local import LocalRunner
from .._jobs.output import Output
from .._jobs.request import Job
from .._jobs.scratch import Folder, clear_abandoned, own_folder
from .._sampler import SearchingSampler
from ..neighbors._devices import require_device
from ..neighbors._estimator import NearestNeighbors
from ._report import Report, as_json, described


class Files:
    """It refuses wrong paths at once. What it opens is closed with `stack`."""

    def __init__(
        self,
        stack: ExitStack,
        job: Job,
        origin: Origin,
        to: Destination,
        report: Report,
        scratch: Folder,
        cluster: Runner | None = None,
    ) -> None:
        self._stack = stack
        self._job = job
        self._to = to
        self._report = report
        self._clock = perf_counter()
        self._on_cluster = cluster is not None
        self._input = Input(origin, job.target, job.keywords)
        scratch = scratch or tempfile.gettempdir()
        if not Path(scratch).is_dir():
            raise FileNotFoundError(f"The scratch folder {scratch} does not exist.")
        clear_abandoned(scratch)
        # Only these jobs give their scratch files names. Others leave nothing, even if killed.
        if cluster or self._input.shown == STANDARD_STREAM or "://" in str(to.path):
            scratch = stack.enter_context(own_folder(scratch))
        self._scratch = scratch
        self.sink = FileSink(to, scratch, self._on_cluster)
        self._check_paths(self._input.places)
        for part in (job.sampler, *job.sampler.get_params().values()):
            if not cluster and isinstance(part, SearchingSampler | NearestNeighbors):
                require_device(part.device)
        self.runner = cluster or stack.enter_context(LocalRunner(scratch))

    def open(self) -> Source:
        job = self._job
        source = self._stack.enter_context(
            self._input.opened(self._scratch, self._on_cluster, job.workers.count, job.budget)
        )
        self._check_paths(self._input.files)
        return source

    def admit(self, estimate: Estimate) -> None:
        """Refuse now an output that could not be written, or a scratch folder that is too small."""
        job = self._job
        table = estimate.table
        self.sink.check(table)
        written = estimate.counts - table.classes.counts * job.only_new
        self.sink.check_size(lambda: table.bytes_of(written))
        outputs = 0 if job.only_new else job.shuffle + bool(self._to.partition_by)
        rows = estimate.scratch_rows(outputs)
        free = shutil.disk_usage(self._scratch).free
        # Text is measured only if the rough size, which is that of the widest rows, does not fit.
        if self._on_cluster or table.source.row_bytes * rows.sum() + estimate.paged_bytes <= free:
            return
        if (needed := table.bytes_of(rows) + estimate.paged_bytes) > free:
            raise OSError(
                f"This job needs about {format_size(needed)} in the scratch folder "
                f"{self._scratch}, which has {format_size(free)} free. Free some space, or name "
                f"another with {setting(scratch=...)}"
            )

    def succeeded(self, done: Output) -> dict[str, Any]:
        """Write the report, once all that was opened has been closed."""
        job = self._job
        entries = described(done.estimate, self._input, done.counts)
        entries["options"] |= {
            "format": self._to.format,
            "compression": self._to.compression,
            "partition_by": self._to.partition_by,
        }
        entries["output"] |= {
            "path": str(self.sink.place),
            "digest": f"sha256:{sha256(done.hashes).hexdigest()}",
        }
        entries["memory"]["budget"] = job.budget
        if done.realism:
            entries["realism"] = as_json(done.realism.to_dict())
        return self._report.write(
            "succeeded",
            **entries,
            found=done.found,
            seed=job.seed,
            warnings=list(dict.fromkeys(job.notices)),
            seconds=job.progress.seconds | {"total": round(perf_counter() - self._clock, 3)},
        )

    def _check_paths(self, inputs: list[Place]) -> None:
        self._report.check_paths(inputs)
        self.sink.check_paths(inputs)


def preview(job: Job, origin: Origin) -> dict[str, Any]:
    given = Input(origin, job.target, job.keywords)
    with collected() as warnings, given.opened() as source, LocalRunner() as runner:
        estimate = Estimate(table := FirstPass(job, source, runner))
        entries = described(estimate, given, estimate.counts)
        entries["parameters"].pop("random_state", None)
        n_bytes = table.bytes_of(estimate.counts)
        entries["output"] |= {"exact": estimate.stated.is_exact, "bytes": n_bytes}
        kept = source.spilled_bytes + table.bytes_of(estimate.scratch_rows())
        scratch = {"needed": kept, "cells": estimate.partition_bytes()}
        return entries | {"found": table.found(), "scratch": scratch, "warnings": warnings}
