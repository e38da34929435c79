"""The template of a sampler that plans: check, resolve the targets, plan, make the rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ._containers import Source
from ._docs import documented
from ._engine.audit import audit
from ._engine.classes import Classes
from ._engine.memory import require_memory
from ._engine.notices import warn
from ._engine.parameters import FLAG, JOBS, SEED, having, one_of, whole, with_parameters
from ._engine.plan import Copies, Everything, Part, Plan
from ._engine.rows import Dataset
from ._engine.targets import CLEAN, OVER, UNDER, Targets, requested_sizes
from ._engine.workload import Workload
from ._glossary import SAMPLING
from .base import BaseSampler
from .neighbors._devices import DEVICE, require_device
from .neighbors._metrics import METRIC
from .neighbors._search import ALGORITHM, Search, neighbors_estimator

NEIGHBORS = whole(1) | having("fit", "kneighbors")


@with_parameters
class PlannedSampler(BaseSampler):
    """A sampler whose method describes its output, and leaves fastimb to make it.

    Subclass this together with `BaseOverSampler`, `BaseUnderSampler` or `BaseCleaningSampler`,
    which gives `sampling_strategy` its meaning, and write `make_plan`.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable, default="auto"
        Which classes change, and to what size. `make_plan` is given the result.

    Attributes
    ----------
    streams : bool
        Set it in the class that writes `make_plan`, and write `held_bytes`, to run on files
        larger than memory and on Dask. It is ignored while a parameter holds an estimator that
        needs the whole table.
    weighs : bool
        Set it if the plan's `Kept` rows have weights. They become `sample_weight_`, which a
        `Pipeline` hands to its model, and the column `sample_weight` of a table or a file.

    Examples
    --------
    >>> from fastimb.plans import Kept, Plan, PlannedSampler
    >>> from fastimb.under_sampling.base import BaseUnderSampler
    >>> class Earliest(PlannedSampler, BaseUnderSampler):
    ...     def make_plan(self, data, targets):
    ...         rows = [data.classes.members(code) for code in data.classes.present()]
    ...         return Plan(Kept(ids[: targets.get(code)]) for code, ids in enumerate(rows))
    >>> Earliest().fit_resample([[1], [2], [3], [4]], ["a", "a", "b", "a"])
    ([[1], [3]], ['a', 'b'])
    """

    sampling_strategy: Any = "auto"

    streams: ClassVar[bool] = False
    weighs: ClassVar[bool] = False
    _fits_on_samples = False  # so that an estimator among its parameters needs no whole table
    _rules = {"random_state": SEED, "n_jobs": JOBS, "verbose": FLAG}
    _keeps_index = False  # of a pandas frame
    _reads_only_growing = False  # of the classes, apart from the columns' statistics
    _meets_sizes = False  # exactly, on any rows
    _tolerated_miss = 0.05  # of a requested size, without a warning
    _miss_advice = ""

    @abstractmethod
    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        """Describe the output. fastimb calls this once it has checked the input.

        `targets` maps the code of each class to resample, in ascending order, to the rows to add
        (over-sampling) or to keep (under-sampling). A cleaner reads only the keys.
        """

    def held_bytes(self, work: Workload) -> float:
        """The most that the method's own arrays take at once, which a job sets aside for it."""
        return 0.0

    def fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, Any]:
        """Return the resampled X and y, in the kinds of container that they came in."""
        if params or _overrides(self, "_fit_resample"):
            return super().fit_resample(X, y, **params)
        return self._resample(X, y)[:2]

    def _fit_resample(self, X: Any, y: np.ndarray) -> Any:
        return self._resample(X, y)[:2]

    def _resample(self, X: Any, y: Any) -> tuple[Any, Any, Plan]:
        source = self._open(X, y)
        plan = self._fit_plan(source.data, source.data.rows.row_bytes + source.labels.row_bytes)
        return (*source.make(plan, slice(0, len(plan)), self._keeps_index), plan)

    def _chunk_maker(self, X: Any, y: Any) -> tuple[int, Callable[[slice], tuple[Any, Any]]]:
        if not has_plan(self):
            return super()._chunk_maker(X, y)
        source: Source = self._open(X, y)
        plan = self._fit_plan(source.data)
        return len(plan), partial(source.make, plan, keep_index=self._keeps_index)

    @property
    def _reads_only(self) -> str | None:
        """Of a table: every column as "categories", only its "numbers", or with None both."""
        return None

    def _steps(self) -> list[Any]:
        return [self]

    def _fit_plan(self, data: Dataset, held_row_bytes: int = 0) -> Plan:
        """Fit on any source of rows. The caller will hold this many bytes of each output row."""
        targets = self._resolve(data)
        sizes = requested_sizes(targets, self._sampling_type, data.classes)
        in_memory = data.rows.blocking is None
        if self._sampling_type == OVER:
            # Even a plan that is streamed keeps a little for every block of draws.
            held = (held_row_bytes + 8 * self._lists_indices) * in_memory or 0.1
            advice = ", or take them in chunks from iter_resample" if held_row_bytes else ""
            require_memory(sum(sizes), held, f"Ask for fewer{advice}.")
        plan = self.make_plan(data, targets)
        if not self.make_plan.__module__.startswith(f"{__package__}."):
            audit(plan, data, type(self).__name__)
        if in_memory:
            self._describe(data, plan)
        self._report_misses(data.classes, sizes, plan.counts(data.classes), data.ties is not None)
        return plan

    def _describe(self, data: Dataset, plan: Plan) -> None:
        """Set the attributes that take a whole column to make, so that stored rows go without."""
        if self._lists_indices:
            self.sample_indices_ = plan.base_rows()
        if self.weighs:
            self.sample_weight_ = plan.weights()

    def _report_misses(
        self, classes: Classes, sizes: list[int], made: np.ndarray, is_table: bool
    ) -> None:
        sampler, has_sizes = type(self).__name__, self._sampling_type in (OVER, UNDER)
        for code, (asked, got) in enumerate(zip(sizes, made.tolist(), strict=True)):
            if asked and not got:
                if not (is_table and self._sampling_type == CLEAN):  # which refuses it
                    warn(f"{sampler} removed every row of class {classes.name(code)}.")
            elif has_sizes and abs(got - asked) > self._tolerated_miss * asked:
                warn(
                    f"{sampler} left class {classes.name(code)} with {got:,} rows; the request "
                    f"was for {asked:,}. {self._miss_advice}".rstrip()
                )


@documented(SAMPLING)
@with_parameters
class SearchingSampler(PlannedSampler):
    """A `PlannedSampler` with the parameters of a search for neighbours, and `make_search`.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable, default="auto"
        Which classes change, and to what size. `make_plan` is given the result.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {recall_}

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Kept, Plan, SearchingSampler, with_parameters
    >>> from fastimb.under_sampling.base import BaseCleaningSampler
    >>> @with_parameters
    ... class DropLoners(SearchingSampler, BaseCleaningSampler):
    ...     n_neighbors: int = 1
    ...     def make_plan(self, data, targets):
    ...         search, rows = self.make_search(data, "n_neighbors"), np.arange(len(data))
    ...         found = search.among(rows).neighbors(rows, search.k)
    ...         return Plan([Kept(rows[found.distances[:, -1] < 4])])
    >>> DropLoners().fit_resample([[0], [1], [9], [2]], [0, 0, 0, 1])
    ([[0], [1], [2]], [0, 0, 1])
    """

    algorithm: str = "auto"
    n_jobs: int | None = None
    on_small_class: str = "error"
    verbose: bool = False
    device: str = "cpu"
    metric: str = "euclidean"

    _rules = {
        "algorithm": ALGORITHM,
        "on_small_class": one_of("error", "shrink"),
        "device": DEVICE,
        "metric": METRIC,
        **dict.fromkeys(["k_neighbors", "m_neighbors", "n_neighbors"], NEIGHBORS),
    }

    def make_search(
        self, data: Dataset, parameter: str | None = None, *, counts_self: bool = True
    ) -> Search:
        """A search with this sampler's settings, for the k that the named parameter holds, or 1.

        The name must contain "neighbors", by which a job learns k. The parameter may also hold
        an estimator, whose `n_neighbors` includes the row itself if `counts_self`.
        """
        if parameter is not None and "neighbors" not in parameter:
            raise ValueError(f"Rename {parameter}: a job learns k from a name with 'neighbors'.")
        given = None if parameter is None else getattr(self, parameter)
        given = 1 if given is None else given
        NEIGHBORS.check(f"{type(self).__name__}'s {parameter}", given)
        estimator = neighbors_estimator(
            given, counts_self, self.algorithm, self.n_jobs, self._imposed_settings()
        )
        k = estimator.n_neighbors - counts_self
        if k < 1:
            raise ValueError(
                f"{given!r} counts the row itself, so it needs n_neighbors of 2 or more."
            )
        shrinks = self.on_small_class == "shrink"
        return Search(data, data.rows.points, estimator, k, parameter or "k", shrinks)

    def _fit_plan(self, data: Dataset, held_row_bytes: int = 0) -> Plan:
        if data.rows.blocking is None:  # or else the card may be a worker's, and not ours
            require_device(self.device)
        own = replace(data, recalls=[])
        plan = super()._fit_plan(own, held_row_bytes)
        self.recall_ = min(own.recalls, default=1.0)
        data.recalls.append(self.recall_)
        return plan

    def _imposed_settings(self) -> dict[str, str]:
        """Those that hold even for a search or a step that was given with settings of its own."""
        chosen = {"device": self.device, "metric": self.metric}
        return {n: value for n, value in chosen.items() if value != getattr(SearchingSampler, n)}

    def _search_settings(self) -> dict[str, Any]:
        """The keywords that a sampler used as a step inherits."""
        return {name: getattr(self, name) for name in SearchingSampler.__annotations__}


class Growth:
    """The classes that an over-sampler grows from neighbours, and the plan of the result.

    Iterating gives `(code, members, k, count)` for each class that gains `count` rows. Every
    class is checked against k at once, and `on_small_class` may lower it. A class of one row is
    left out, and `plan` repeats that row.

    Parameters
    ----------
    data : Dataset
        What `make_plan` was given.
    targets : dict
        What `make_plan` was given.
    search : Search
        Its k is the one to check.
    within_class : bool, default=True
        Whether the neighbours are found among the members, or else among all rows.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import Growth
    >>> class Telling(SMOTE):
    ...     def make_plan(self, data, targets):
    ...         print(*Growth(data, targets, self.make_search(data, "k_neighbors")))
    ...         return super().make_plan(data, targets)
    >>> _ = Telling(k_neighbors=1).fit_resample([[0], [1], [2], [3], [4]], [0, 1, 0, 1, 0])
    (1, array([1, 3]), 1, 1)
    """

    def __init__(
        self, data: Dataset, targets: Targets, search: Search, *, within_class: bool = True
    ) -> None:
        self._classes, self._targets = data.classes, targets
        self._usable = {
            code: search.usable_k(code if within_class else None)
            for code, count in targets.items()
            if count
        }

    def __iter__(self) -> Iterator[tuple[int, np.ndarray, int, int]]:
        for code, k in self._usable.items():
            if k:
                yield code, self._classes.members(code), k, self._targets[code]

    def plan(self, parts: Iterable[Part]) -> Plan:
        """The whole input, and then these parts in ascending order of class."""
        copies = [
            Copies(int(self._classes.members(code)[0]), self._targets[code], code)
            for code, k in self._usable.items()
            if not k
        ]
        new = sorted([*parts, *copies], key=lambda part: getattr(part, "code", None) or 0)
        return Plan([Everything(len(self._classes.codes)), *new])


def plan_of_step(step: PlannedSampler, data: Dataset) -> Plan:
    """Fit one sampler as a part of another."""
    step._workers()
    return step._fit_plan(data, data.rows.row_bytes)


def has_plan(sampler: Any) -> bool:
    """False for foreign samplers, and for subclasses that make their rows themselves."""
    return isinstance(sampler, PlannedSampler) and not (
        _overrides(sampler, "_fit_resample") or _overrides(sampler, "fit_resample")
    )


def weighs(sampler: Any) -> bool:
    """Whether its rows mislead a model that is not given `sample_weight_`."""
    return getattr(sampler, "weighs", False)


def _overrides(sampler: PlannedSampler, method: str) -> bool:
    return getattr(type(sampler), method) is not getattr(PlannedSampler, method)
