"""What a job will make and hold, from the class counts and what its sampler states."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._engine.classes import Classes
from ._engine.targets import CLEAN, OVER, UNDER, requested_sizes, resolve_targets
from ._engine.workload import Workload, id_bytes
from ._sampler import PlannedSampler, has_plan
from .neighbors._estimator import NearestNeighbors

_INDICATORS = 32  # that a category column may have in an estimator's matrix


class Roles(Protocol):
    """The names of a table's searched columns."""

    @property
    def n_numbers(self) -> int: ...

    @property
    def categories(self) -> list[Any]: ...


class Needs(NamedTuple):
    streams: bool
    counts: np.ndarray  # of the output, by class
    is_exact: bool  # otherwise the counts are asked for, expected, or what cleaning starts from
    held_bytes: int  # that grow with the rows, whatever the size of a block
    k: int  # the longest list of neighbours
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
) -> Needs:
    """A sampler of None leaves the table as it is. If it `pages`, long arrays are not counted."""
    n_rows, counts, codes = len(classes.codes), classes.counts, classes.codes.nbytes * (not pages)
    if sampler is None:
        return Needs(True, counts, True, 2 * codes, 1, code_bytes=codes)
    widths, held = (roles.n_numbers, len(roles.categories), pages), 0.0
    for step in (steps := steps_of(sampler)):
        before, counts = counts, _sizes(step, replace(classes, counts=counts))
        held += _stated(step, Workload(before, counts, *widths))
    if len(steps) > 1:
        held += _stated(sampler, Workload(classes.counts, counts, *widths))
    k, is_exact = longest_list(sampler), _streams(sampler) and sampler._meets_sizes
    if not streams:
        # The table and the output, the estimator's matrix and its copies, and the search.
        total, matrix_row = int(counts.sum(dtype=float)), 8 * (widths[0] + _INDICATORS * widths[1])
        held += 2 * row_bytes * (n_rows + total)
        held += max(n_rows, total) * (4 * matrix_row + 64 * (k + 3))
        return Needs(False, counts, is_exact, int(held), k, code_bytes=codes)
    # Beside the codes, writing marks and lists the rows that a part of the plan reads.
    writing = int(n_rows * (1 + id_bytes(n_rows) / 2 * (sampler._sampling_type != CLEAN)))
    writing *= not pages
    held += codes + writing
    if callable(sampler.sampling_strategy):
        held += n_rows * classes.labels.itemsize
    growing = np.flatnonzero(counts > classes.counts)
    is_few = 0 < 2 * classes.counts[growing].sum() <= n_rows
    is_sure = _declares(sampler, "_reads_only_growing") and not callable(sampler.sampling_strategy)
    read_classes = growing if is_few and is_sure else None
    return Needs(True, counts, is_exact, int(held), k, writing, read_classes, codes)


def steps_of(sampler: Any) -> list[Any]:
    """The samplers that run in turn, each on the output of the one before."""
    return sampler._steps() if isinstance(sampler, PlannedSampler) else [sampler]


def longest_list(sampler: Any) -> int:
    """Of neighbours, that any step or part of one asks for."""
    named = (item for step in steps_of(sampler) for item in _parameters(step).items())
    counts = (
        int(value)
        for name, value in named
        if "neighbors" in name.rpartition("__")[2] and isinstance(value, Integral)
    )
    return max(counts, default=1)


def why_in_memory(sampler: Any) -> str | None:
    """None for a sampler that streams."""
    for part in _with_estimators(sampler):
        if not (type(part) is NearestNeighbors or _streams(part)):
            return f"{type(part).__name__} needs the whole table in memory"
        if getattr(part, "algorithm", None) == "nndescent":
            return "algorithm='nndescent' needs the whole table in memory"
    return None


def approximates(sampler: Any) -> bool:
    """Then its rows depend on whether it streams."""
    parts = _with_estimators(sampler)
    return any(getattr(part, "algorithm", None) == "approximate" for part in parts)


def _streams(sampler: Any) -> bool:
    return _declares(sampler, "streams")


def _declares(sampler: Any, name: str) -> bool:
    """What a class says of its own method does not hold for a subclass that writes another."""
    if not has_plan(sampler):
        return False
    namespaces = map(vars, type(sampler).__mro__)
    nearest = next(names for names in namespaces if name in names or "make_plan" in names)
    return name in nearest and getattr(sampler, name)


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _with_estimators(sampler: Any) -> Iterator[Any]:
    yield sampler
    if not getattr(sampler, "_fits_on_samples", False):
        yield from (value for value in _parameters(sampler).values() if hasattr(value, "fit"))


def _stated(step: Any, work: Workload) -> float:
    return step.held_bytes(work) if isinstance(step, PlannedSampler) else 0


def _sizes(step: Any, classes: Classes) -> np.ndarray:
    kind = getattr(step, "_sampling_type", None)
    if kind not in (OVER, UNDER, CLEAN) or (kind == CLEAN and callable(step.sampling_strategy)):
        return classes.counts
    targets = resolve_targets(step.sampling_strategy, kind, classes)
    sizes = np.array(requested_sizes(targets, kind, classes))
    if kind == CLEAN and (share := getattr(step, "_kept_share", 1)) < 1:
        sizes[list(targets)] = np.ceil(share * sizes[list(targets)])
    return sizes
