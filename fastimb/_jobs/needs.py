"""What a job will make and hold, from the class counts and what its sampler states."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._engine.classes import Classes
from .._engine.tags import tags_of
from .._engine.targets import CLEAN, OVER, UNDER, requested_sizes, resolve_targets
from .._planning.needs import Needs, Workload, id_bytes
from .._sampler import PlannedSampler, steps_of
from ..neighbors._estimator import NearestNeighbors
from ..tables._roles import Roles

_INDICATORS = 32  # that a category column may have in an estimator's matrix
_LIST_BYTES = 512  # of a row, in a search of the whole table, beside what its sampler states


class Estimate(NamedTuple):
    streams: bool
    counts: np.ndarray  # of the output, by class
    is_exact: bool  # otherwise the counts are asked for, expected, or what cleaning starts from
    held_bytes: int  # that grow with the rows, whatever the size of a block
    writing_bytes: int = 0  # of `held_bytes`, those that are never held during a search
    read_classes: np.ndarray | None = None  # their codes, if new rows come from a small share alone
    code_bytes: int = 0  # of `held_bytes`, the class codes


def needs_of(
    sampler: Any,
    classes: Classes,
    roles: Roles,
    row_bytes: float,
    streams: bool,
    pages: bool = False,
) -> Estimate:
    """A sampler of None leaves the table as it is. If it `pages`, long arrays are not counted."""
    n_rows, counts, codes = len(classes.codes), classes.counts, classes.codes.nbytes * (not pages)
    if sampler is None:
        return Estimate(True, counts, True, 2 * codes, code_bytes=codes)
    work, held = Workload(counts, counts, roles.n_numbers, len(roles.categories), (), pages), 0.0
    for step in (steps := steps_of(sampler)):
        needs = _stated(step, replace(classes, counts=counts), work)
        counts, held = needs.counts, held + needs.held_bytes
    if len(steps) > 1:
        needs = sampler.needs(replace(work, after=counts))
        held += needs.held_bytes
    if not streams:
        # The table and the output, the estimator's matrix and its copies, and the search.
        total, width = (
            int(counts.sum(dtype=float)),
            work.n_numbers + _INDICATORS * work.n_categories,
        )
        held += 2 * row_bytes * (n_rows + total) + max(n_rows, total) * (32 * width + _LIST_BYTES)
        return Estimate(False, counts, needs.is_exact, int(held), code_bytes=codes)
    # Beside the codes, writing marks and lists the rows that a part of the plan reads.
    writing = int(n_rows * (1 + id_bytes(n_rows) / 2 * (sampler._sampling_type != CLEAN)))
    writing *= not pages
    held += codes + writing
    if is_called := callable(sampler.sampling_strategy):
        held += n_rows * classes.labels.itemsize
    growing = np.flatnonzero(counts > classes.counts)
    is_few = 0 < 2 * classes.counts[growing].sum() <= n_rows
    read_classes = growing if is_few and needs.reads_only_growing and not is_called else None
    return Estimate(True, counts, needs.is_exact, int(held), writing, read_classes, codes)


def why_in_memory(sampler: Any) -> str | None:
    """None for a sampler that streams."""
    for part in _with_estimators(sampler):
        if not (type(part) is NearestNeighbors or tags_of(part).sampler_tags.streams):
            return f"{type(part).__name__} needs the whole table in memory"
        if getattr(part, "algorithm", None) == "nndescent":
            return "algorithm='nndescent' needs the whole table in memory"
    return None


def approximates(sampler: Any) -> bool:
    """Then its rows depend on whether it streams."""
    return any(getattr(p, "algorithm", None) == "approximate" for p in _with_estimators(sampler))


def _with_estimators(sampler: Any) -> list[Any]:
    if sampler is None or tags_of(sampler).sampler_tags.fits_on_samples:
        return [sampler]
    return [sampler, *(value for value in sampler.get_params().values() if hasattr(value, "fit"))]


def _stated(step: Any, classes: Classes, work: Workload) -> Needs:
    kind, targets = getattr(step, "_sampling_type", None), {}
    if kind in (OVER, UNDER) or (kind == CLEAN and not callable(step.sampling_strategy)):
        targets = resolve_targets(step.sampling_strategy, kind, classes)
    after = np.array(requested_sizes(targets, str(kind), classes))
    work = replace(work, before=classes.counts, after=after, targets=tuple(targets))
    return step.needs(work) if isinstance(step, PlannedSampler) else Needs(0, after)
