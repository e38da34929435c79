"""The base classes of a sampler that plans: check, resolve the targets, plan, make the rows."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypeVar, dataclass_transform

from ._docs import CLEANING, OVER_SAMPLING, SAMPLING, UNDER_SAMPLING, documented
from ._engine.parameters import FLAG, JOBS, SEED, naming_old_keywords, one_of
from ._engine.plan import Plan
from ._engine.tags import ResamplingTags, tags_of
from ._engine.targets import CLEAN, OVER, UNDER, Targets, requested_sizes
from ._engine.threads import spans
from ._planning.audit import audit, warn_of_misses
from ._planning.dataset import Dataset
from ._planning.needs import Needs, Workload
from ._planning.search import NEIGHBORS, Search, open_search
from .base import BaseSampler, Xy
from .neighbors._estimator import SEARCH_RULES, NearestNeighbors

Declared = TypeVar("Declared")

# For the keywords that several samplers, and the functions, have in common.
RULES = SEARCH_RULES | {
    "random_state": SEED,
    "n_jobs": JOBS,
    "verbose": FLAG,
    "on_small_class": one_of("error", "shrink"),
    "exact_counts": FLAG,
    "kind_sel": one_of("all", "mode"),
    **dict.fromkeys(["k_neighbors", "m_neighbors", "n_neighbors"], NEIGHBORS),
}
_GLOSSARIES = {OVER: OVER_SAMPLING, UNDER: UNDER_SAMPLING, CLEAN: CLEANING}


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: type[Declared]) -> type[Declared]:
    """Give a sampler an `__init__` whose keywords are its own and its bases' annotated fields.

    Each default also stays on the class. So a pickle that is older than a parameter still loads,
    and takes that parameter's default. In the docstring, a line that holds only the names of common
    parameters, between braces, is replaced by their usual descriptions.

    Parameters
    ----------
    cls : type
        A subclass of `PlannedSampler`.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import with_parameters
    >>> @with_parameters
    ... class Stretched(SMOTE):
    ...     reach: float = 1.5
    >>> Stretched(reach=2, k_neighbors=3)
    Stretched(k_neighbors=3, reach=2)
    """
    made: Any = dataclass(kw_only=True, eq=False, repr=False)(cls)
    made.__init__ = naming_old_keywords(made.__init__)
    return documented(SAMPLING, _GLOSSARIES.get(getattr(cls, "_sampling_type", ""), ""))(made)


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
        Set it in the class that writes `make_plan`, and write `held_bytes` or `needs`, to run on
        files larger than memory and on Dask. It is ignored while a parameter holds an estimator
        that needs the whole table.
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
    _rules = {name: RULES[name] for name in ("random_state", "n_jobs", "verbose")}

    def __init_subclass__(cls: Any, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in ("streams", "needs"):  # what a base says of its method holds for no other
            nearest = next(base for base in cls.__mro__ if vars(base).keys() & {name, "make_plan"})
            if name not in vars(nearest):
                setattr(cls, name, getattr(PlannedSampler, name))

    @abstractmethod
    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        """Describe the output. fastimb calls this once it has checked the input.

        `targets` maps the code of each class to resample, in ascending order, to the rows to add
        (over-sampling) or to keep (under-sampling). A cleaner reads only the keys.
        """

    def held_bytes(self, work: Workload) -> float:
        """Return the most bytes that the method's own arrays take at once."""
        return 0.0

    def needs(self, work: Workload) -> Needs:
        """Return what a job must know before it starts. By default, that is `held_bytes`."""
        return Needs(self.held_bytes(work), work.after)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        kind = type(self)
        own = tags.sampler_tags
        own.lineage = own.plans = (
            kind._fit_resample is PlannedSampler._fit_resample
            and kind.fit_resample is PlannedSampler.fit_resample
        )
        own.streams = own.plans and self.streams
        own.sample_indices = self._sampling_type in (UNDER, CLEAN)
        own.class_labels = kind._read_target is BaseSampler._read_target
        return tags

    def fit_resample(self, X: Any, y: Any, **params: Any) -> Xy:
        """Return the resampled X and y, in the kinds of container that they came in."""
        if params or type(self)._fit_resample is not PlannedSampler._fit_resample:
            return super().fit_resample(X, y, **params)
        data = self._open(X, y)
        return data.make(self._fit_plan(data, data.rows.row_bytes + data.labels.row_bytes))

    def _fit_resample(self, X: Any, y: Any) -> Any:
        return self._resample(X, y)[:2]

    def _resample(self, X: Any, y: Any) -> tuple[Any, Any, Plan]:
        data = self._open(X, y)
        plan = self._fit_plan(data, data.rows.row_bytes + data.labels.row_bytes)
        return (*data.make(plan), plan)

    def _chunks(self, X: Any, y: Any, size: int) -> Iterator[Any]:
        if not tags_of(self).sampler_tags.lineage:  # a subclass that makes its rows itself
            return super()._chunks(X, y, size)
        plan = self._fit_plan(data := self._open(X, y))
        return (data.make(plan, span) for span in spans(len(plan), size))

    def _steps(self) -> list[Any]:
        return [self]

    def _fit_plan(self, data: Dataset, held_row_bytes: int = 0) -> Plan:
        """Fit on any source of rows. The caller will hold this many bytes of each output row."""
        targets = self._resolve(data)
        kind = self._sampling_type
        name = type(self).__name__
        sizes = requested_sizes(targets, kind, data.classes)
        if kind == OVER:
            held = held_row_bytes + 8 * tags_of(self).sampler_tags.sample_indices
            advice = ", or take them in chunks from iter_resample" if held_row_bytes else ""
            # Even a plan that is streamed keeps a little for every block of draws.
            data.require_memory(sum(sizes), held or 0.1, f"Ask for fewer{advice}.")
        if isinstance(self, SearchingSampler):
            self.recall_ = 1.0  # until a search lowers it
        audit(plan := self.make_plan(data, targets), data, name)
        if data.is_in_memory:
            self._describe(data, plan)
        # A table refuses what a cleaner did, and a combination's steps have each had their say.
        if kind in (OVER, UNDER) or (kind == CLEAN and not data.is_table):
            warn_of_misses(plan, data, name, kind, sizes)
        return plan

    def _describe(self, data: Dataset, plan: Plan) -> None:
        """Set the attributes that take a whole column to make, so that stored rows go without."""
        if tags_of(self).sampler_tags.sample_indices:
            self.sample_indices_ = plan.base_rows()
        if self.weighs:
            self.sample_weight_ = plan.weights()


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

    _rules = RULES

    def make_search(
        self, data: Dataset, parameter: str | None = None, *, counts_self: bool = True
    ) -> Search:
        """A search with this sampler's settings, for the k that the named parameter holds, or 1.

        The parameter may also hold an estimator, whose `n_neighbors` includes the row itself if
        `counts_self`.
        """
        given = None if parameter is None else getattr(self, parameter)
        settings: Any = {"algorithm": self.algorithm, "device": self.device, "metric": self.metric}
        k = 1 if given is None else given
        search = open_search(
            data, k, parameter or "k", counts_self, self.on_small_class, **settings
        )
        if (estimator := search.estimator) is None:
            k = search.k + counts_self
            estimator = NearestNeighbors(n_neighbors=k, n_jobs=self.n_jobs, **settings)
        return replace(search, estimator=estimator, report=partial(self._note_recall, estimator))

    def _check_rows(self, data: Dataset) -> None:
        data.rows.require_numbers(data.workers)  # whatever the tags say: NaN has no neighbours

    def _note_recall(self, estimator: Any, recall: float) -> None:
        estimator.recall_ = recall
        self.recall_ = min(recall, getattr(self, "recall_", 1.0))

    def _plan_of_step(self, step: PlannedSampler, data: Dataset) -> Plan:
        """Fit another sampler as a part of this one."""
        step._checked_workers()
        plan = step._fit_plan(data, data.rows.row_bytes)
        self.recall_ = min(self.recall_, getattr(step, "recall_", 1.0))
        return plan

    def _search_settings(self) -> dict[str, Any]:
        """The keywords that a sampler used as a step inherits."""
        return {name: getattr(self, name) for name in SearchingSampler.__annotations__}


def has_plan(sampler: Any) -> bool:
    """Whether `make_plan` describes its rows, unlike those of another library's sampler."""
    return tags_of(sampler).sampler_tags.plans


def steps_of(sampler: Any) -> list[Any]:
    """The samplers that run in turn, each on the output of the one before."""
    return sampler._steps() if isinstance(sampler, PlannedSampler) else [sampler]


def weighs(sampler: Any) -> bool:
    """Whether its rows mislead a model that is not given `sample_weight_`."""
    return getattr(sampler, "weighs", False)
