"""What a job is asked to make, and its sampler made ready for that."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from sklearn.base import clone

from .._engine.classes import Classes
from .._engine.notices import setting, warn
from .._engine.parameters import NONE, Rule, number, whole
from .._engine.progress import Progress
from .._engine.tags import tags_of
from .._engine.targets import OVER, UNDER, Bound, RatioMet, require_two_classes, resolve_targets
from .._engine.threads import Workers
from .._sampler import has_plan, steps_of
from ..exceptions import ParameterError
from ..neighbors._estimator import NearestNeighbors
from ..tables._fitting import SAMPLER
from ..tables._roles import Keywords, Roles
from .methods import make_sampler

_SAMPLER = Rule(
    "a method's name or a sampler, such as 'smote' or SMOTE()",
    lambda given: SAMPLER.accepts(given) and hasattr(given, "get_params"),
)
_BOUND = Rule("at_least(...) or at_most(...)", lambda given: isinstance(given, Bound))
_SEED = Rule("a whole number below 2**32", lambda seed: whole(0).accepts(seed) and seed < 2**32)


@dataclass(kw_only=True)
class Job:
    """What to make, wherever it is made. See `resample_file`.

    `sampler` becomes a checked copy with every seed set, and `seed` the one to record.
    """

    target: Any
    sampler: Any = None
    ratio: float | Bound | None = None
    seed: int | None = None
    keywords: Keywords = field(default_factory=Keywords)
    lineage: bool = False
    realism: bool = False
    only_new: bool = False
    shuffle: bool = False
    strict: bool = False
    budget: int | None = None  # of this process; a job whose rows never come here needs none
    verbose: bool = False
    roles: Roles | None = None  # where the source's Arrow types do not tell them
    unattended: bool = True  # then classes may be named as text, and a ratio already met is excused

    def __post_init__(self) -> None:
        self.sampler = sampler = _checked(self.sampler, self.ratio)
        self._set_seeds()
        self.workers = sampler._checked_workers() if has_plan(sampler) else Workers()
        for step in filter(has_plan, steps_of(sampler)):
            step._checked_workers()
        self.progress = Progress(self.verbose)
        self.notices: list[str] = []
        only_drops = tags_of(sampler).sampler_tags.sample_indices and kind_of(sampler) != OVER
        if self.only_new and only_drops:
            raise ParameterError(
                f"{type(sampler).__name__} makes no rows, so {setting(only_new=True)} would write "
                "none."
            )

    def _set_seeds(self) -> None:
        """One is drawn if none was given."""
        (NONE | _SEED).check("seed", self.seed)
        parameters = self.sampler.get_params()
        keys = [key for key in parameters if key.rpartition("__")[2] == "random_state"]
        if self.seed is None:
            keys = [key for key in keys if parameters[key] is None]
            self.seed = parameters.get("random_state")
            if not isinstance(self.seed, int):
                self.seed = secrets.randbits(32) if keys or self.shuffle else None
        self.sampler.set_params(**dict.fromkeys(keys, self.seed))

    def require_streaming(self) -> None:
        if reason := why_in_memory(self.sampler):
            raise ParameterError(f"{reason}, so it cannot run on a cluster. Run it on one machine.")

    def check_notices(self) -> None:
        if self.strict and self.notices:
            raise ValueError(f"{self.notices[0]} With {setting(strict=True)} that is an error.")


def _checked(sampler: Any, ratio: float | Bound | None) -> Any:
    if sampler is None:
        sampler = "smote"
    if isinstance(sampler, str):
        sampler = make_sampler(sampler)
    _SAMPLER.check("sampler", sampler)
    if not tags_of(sampler).sampler_tags.class_labels:
        raise ParameterError(
            f"{type(sampler).__name__} runs only in memory, since a job reads its target as class "
            "labels. Load the table, and use fastimb.resample or TableSampler."
        )
    if ratio is None:
        return clone(sampler)
    (NONE | number(0, 1) | _BOUND).check("ratio", ratio)
    if kind_of(steps_of(sampler)[0]) not in (OVER, UNDER):
        raise ParameterError(f"{type(sampler).__name__} aims at no size, so it takes no ratio.")
    return _aimed(clone(sampler), ratio if isinstance(ratio, Bound) else float(ratio))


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


def _with_estimators(sampler: Any) -> Iterator[Any]:
    """The sampler, and those of its parameters that are fitted to the whole table."""
    if sampler is not None:
        yield sampler
        if not tags_of(sampler).sampler_tags.fits_on_samples:
            for value in sampler.get_params().values():
                if hasattr(value, "fit"):
                    yield value


def fitted_to(sampler: Any, classes: Classes) -> Any:
    """A copy that names classes by their labels, with its ratio fitted to them.

    None if that leaves nothing to do.
    """
    require_two_classes(classes)
    sampler = clone(sampler)
    for key, value in sampler.get_params().items():
        if key.endswith(("sampling_strategy", "shrinkage")) and isinstance(value, Mapping | list):
            sampler.set_params(**{key: _by_label(value, classes)})
    first, *others = steps_of(sampler)
    if (kind := kind_of(first)) in (OVER, UNDER):
        ratio = first.sampling_strategy
        counts = sorted(classes.counts.tolist())
        if isinstance(ratio, float) and 0 < ratio <= 1 and len(counts) > 2:
            most = int(counts[0] / Fraction(str(ratio)))
            return _aimed(sampler, Bound(ratio if kind == OVER else most, kind))
        try:
            resolve_targets(ratio, kind, classes)
        except RatioMet:
            warn(
                f"The ratio {ratio} is already met: the classes have {counts[0]:,} "
                f"and {counts[1]:,} rows. The rows are {'only cleaned' if others else 'unchanged'}."
            )
            return _aimed(sampler, {}) if others else None
    return sampler


def _by_label(given: Mapping[Any, Any] | list[Any], classes: Classes) -> Any:
    """JSON keys are text, whatever the labels are."""
    label_of = {str(label): label for label in classes.labels.tolist()}
    label_of |= {text.lower(): label for text, label in label_of.items() if type(label) is bool}
    labels = [name if name in classes.code_of else label_of.get(str(name), name) for name in given]
    return labels if isinstance(given, list) else dict(zip(labels, given.values(), strict=True))


def _aimed(sampler: Any, strategy: Any) -> Any:
    """A combination's own strategy is ignored if it is given a SMOTE."""
    (getattr(sampler, "smote", None) or sampler).set_params(sampling_strategy=strategy)
    return sampler


def kind_of(sampler: Any) -> Any:
    """OVER, UNDER or CLEAN, for a sampler that says which."""
    return getattr(sampler, "_sampling_type", None)
