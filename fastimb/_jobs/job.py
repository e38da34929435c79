"""A job from start to end."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._engine.classes import Classes
from .._engine.notices import collected, warn
from .._engine.plan import Everything, Plan
from .._engine.tags import tags_of
from .._planning.dataset import Dataset
from ..tables._fitting import fit_rows
from ..tables._realism import Realism, realism_of
from .budget import Sizes, require_budget
from .contract import Runner, Sink, Source, unchanging
from .dataset import StoredDataset
from .estimate import Estimate
from .first_pass import FirstPass
from .labels import require_same
from .output import Output
from .plain import evened, roomy_table
from .request import Job
from .rows import LoadedRows, StoredRows
from .store import GrowingCache, Store


class Outcome(NamedTuple):
    estimate: Estimate
    counts: np.ndarray  # of the output, by class
    digest: str
    found: list[str]  # about the columns
    realism: Realism | None


def run(
    job: Job,
    open_source: Callable[[], Source],
    sink: Sink,
    runner: Runner,
    admit: Callable[[Estimate], None] | None = None,
) -> Outcome:
    """First pass, budget, load, plan and write. `admit` may refuse the job before work starts."""
    stage = job.progress.stage
    with collected() as job.notices:
        with stage("survey"):
            table = FirstPass(job, open_source(), runner)
            estimate = Estimate(table)
        sizes, classes = _share_budget(estimate)
        if admit:
            admit(estimate)
        job.check_notices()

        with stage("read"), unchanging(table.source):
            rows = _load(estimate, sizes)
        with stage("plan"):
            plan, kind = (
                Plan([Everything(len(rows))]),
                StoredDataset if estimate.streams else Dataset,
            )
            if table.sampler is not None:
                plan = fit_rows(table.sampler, rows, classes, job.workers, kind)
        realism = None
        if job.realism:
            with stage("judge"):
                realism = realism_of(rows, plan, classes)
        job.check_notices()

        if job.only_new:
            plan = Plan(part for part in plan.parts if part.is_new)
        with stage("write"):
            blocks = rows.blocks(plan, classes, table.source.schema.names, table.added)
            sink.write(output := Output(table, sizes, len(plan), blocks))
    return Outcome(estimate, plan.counts(classes), str(output.digest), rows.found, realism)


def _share_budget(estimate: Estimate) -> tuple[Sizes, Classes]:
    """How to cut the work, and the classes whose arrays keep to it. Too little is refused."""
    table, why = estimate.table, estimate.why_in_memory
    job, runner, classes = table.job, table.runner, table.classes
    if job.budget is not None:
        require_budget(job.budget, estimate.needed_bytes, f", because {why}" if why else "")
    if runner.pager:
        runner.pager.allow(estimate.allowance)  # the codes have the first claim on it
        table.classes = classes = replace(classes, codes=classes.joined([classes.codes]))
    if not estimate.streams:
        classes = Classes(classes.labels, classes.codes, classes.counts)
    elif estimate.approximates:
        warn(
            "The table is not held in memory, so the approximate search goes by partitions, and "
            "its rows depend on the memory allowed. An exact search's never do."
        )
    return runner.sizes(estimate.free_bytes, estimate.spare_bytes, job.workers.count), classes


def _load(estimate: Estimate, sizes: Sizes) -> StoredRows | LoadedRows:
    table = estimate.table
    job, source, roles, codes = table.job, table.source, table.roles, table.classes.codes
    report = partial(job.progress.reach, total=source.n_rows)
    if not estimate.streams:
        n_bytes, blocks, done = sizes.stored_bytes(len(source.schema)), [], 0
        for block in evened(source.blocks(n_bytes), n_bytes):
            blocks.append(block)
            report(done := done + len(block))
        require_same(map(table.codebook.encode, blocks), codes)
        return LoadedRows(roomy_table(pa.concat_tables(blocks)), roles, job.workers, n_bytes)
    if estimate.stores_all:
        store = Store(table.runner, sizes, roles).add(table.runner.load(source, sizes), report)
        require_same(store.each_block(table.codebook.encode), codes)
        return StoredRows(store, len(codes), job.progress)
    cache = GrowingCache(table, sizes, estimate.growing)
    rows = StoredRows(cache, len(codes), job.progress)
    if tags_of(table.sampler).input_tags.allow_nan:  # so it reads no values
        deque(cache.in_order(), 0)
    else:
        rows.encoder()  # in the same pass that fills the cache
    return rows
