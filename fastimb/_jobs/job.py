"""A job from start to end."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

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
    table = estimate.table
    classes = table.classes
    if table.job.budget is not None:
        reason = f", because {estimate.why_in_memory}" if estimate.why_in_memory else ""
        require_budget(table.job.budget, estimate.needed_bytes, reason)
    if not estimate.streams:
        table.classes = Classes(classes.labels, classes.codes, classes.counts)
    elif table.runner.pager:
        table.runner.pager.allow(estimate.allowance)  # the codes have the first claim on it
        table.classes = replace(classes, codes=classes.joined([classes.codes]))
    if estimate.streams and estimate.approximates:
        warn(
            "The table is not held in memory, so the approximate search goes by partitions, and "
            "its rows depend on the memory allowed. An exact search's never do."
        )
    sizes = table.runner.sizes(estimate.free_bytes, estimate.spare_bytes, table.job.workers.count)
    return replace(sizes, n_columns=len(table.schema))


def _stored(estimate: Estimate, sizes: Sizes) -> StoredRows:
    table = estimate.table
    codes = table.classes.codes
    if estimate.stores_all:
        with unchanging(table.source):
            tables = table.runner.load(table.source, sizes)
            store = Store(table, sizes).add(tables, shows_progress=True)
            if not table.source.is_kept:
                require_same(store.each_block(table.codebook.encode), codes)
        return StoredRows(store, len(codes))
    store = GrowingCache(table, sizes, estimate.grows)
    rows = StoredRows(store, len(codes))
    if tags_of(table.sampler).input_tags.allow_nan:  # so it reads no values
        deque(store.in_order(), 0)
    else:
        rows.encoder()  # in the same pass that fills the cache
    return rows
