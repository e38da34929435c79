"""A job from start to end."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .._engine.classes import Classes
from .._engine.notices import collected, warn
from .._engine.plan import Everything, Plan
from .._engine.tags import tags_of
from .._planning.dataset import Dataset
from ..tables._fitting import fit_rows
from ..tables._realism import realism_of
from .budget import Sizes, require_budget
from .contract import Runner, Sink, Source, unchanging
from .dataset import StoredDataset
from .estimate import Estimate
from .first_pass import FirstPass
from .labels import require_same
from .output import Output
from .request import Job
from .rows import LoadedRows, StoredRows
from .store import GrowingCache, Store


def run(
    job: Job,
    open_source: Callable[[], Source],
    sink: Sink,
    runner: Runner,
    admit: Callable[[Estimate], None] | None = None,
) -> Output:
    """First pass, budget, load, plan and write. `admit` may refuse the job before work starts."""
    stage = job.progress.stage
    with collected() as job.notices:
        with stage("survey"):
            table = FirstPass(job, open_source(), runner)
            estimate = Estimate(table)
        sizes = _share_budget(estimate)
        if admit:
            admit(estimate)
        job.check_notices()

        with stage("read"):
            rows = _stored(estimate, sizes) if estimate.streams else LoadedRows(table, sizes)
        with stage("plan"):
            if table.sampler is None:
                plan = Plan([Everything(len(rows))])
            else:
                kind = StoredDataset if estimate.streams else Dataset
                plan = fit_rows(table.sampler, rows, table.classes, job.workers, kind)
        realism = None
        if job.realism:
            with stage("judge"):
                realism = realism_of(rows, plan, table.classes)
        job.check_notices()

        if job.only_new:
            plan = Plan(part for part in plan.parts if part.is_new)
        with stage("write"):
            sink.write(output := Output(estimate, sizes, rows, plan, realism))
    return output


def _share_budget(estimate: Estimate) -> Sizes:
    """How to cut the work. A budget that is too small is refused."""
    table, why = estimate.table, estimate.why_in_memory
    job, runner, classes = table.job, table.runner, table.classes
    if job.budget is not None:
        require_budget(job.budget, estimate.needed_bytes, f", because {why}" if why else "")
    if not estimate.streams:
        table.classes = Classes(classes.labels, classes.codes, classes.counts)
    elif runner.pager:
        runner.pager.allow(estimate.allowance)  # the codes have the first claim on it
        table.classes = replace(classes, codes=classes.joined([classes.codes]))
    if estimate.streams and estimate.approximates:
        warn(
            "The table is not held in memory, so the approximate search goes by partitions, and "
            "its rows depend on the memory allowed. An exact search's never do."
        )
    sizes = runner.sizes(estimate.free_bytes, estimate.spare_bytes, job.workers.count)
    return replace(sizes, n_columns=len(table.schema))


def _stored(estimate: Estimate, sizes: Sizes) -> StoredRows:
    table, source, classes = estimate.table, estimate.table.source, estimate.table.classes
    if estimate.stores_all:
        report = partial(table.job.progress.reach, total=source.n_rows)
        with unchanging(source):
            store = Store(table, sizes).add(table.runner.load(source, sizes), report)
            if not source.is_kept:
                require_same(store.each_block(table.codebook.encode), classes.codes)
        return StoredRows(store, len(classes.codes))
    store = GrowingCache(table, sizes, estimate.grows)
    rows = StoredRows(store, len(classes.codes))
    if tags_of(table.sampler).input_tags.allow_nan:  # so it reads no values
        deque(store.in_order(), 0)
    else:
        rows.encoder()  # in the same pass that fills the cache
    return rows
