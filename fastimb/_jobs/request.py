"""A sampler made ready for an unattended job."""

import secrets
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.classes import Classes
from .._engine.notices import setting, warn
from .._engine.parameters import NONE, Rule, number, whole
from .._engine.tags import tags_of
from .._engine.targets import OVER, UNDER, Bound, RatioMet, require_two_classes, resolve_targets
from .._engine.threads import Workers
from .._sampler import SearchingSampler, has_plan, steps_of
from ..base import is_sampler
from ..exceptions import ParameterError
from ..neighbors._devices import require_device
from ..neighbors._estimator import NearestNeighbors
from .methods import make_sampler
from .needs import why_in_memory

_SAMPLER = Rule(
    "a method's name or a sampler, such as 'smote' or SMOTE()",
    lambda given: (
        is_sampler(given) and hasattr(given, "get_params") and not isinstance(given, type)
    ),
)
_MOST_STRAYS, _LEAST_GROWTH = 5, 10  # rows of a class, and the factor, that raise a doubt
_BOUND = Rule("at_least(...) or at_most(...)", lambda given: isinstance(given, Bound))
_SEED = Rule("a whole number below 2**32", lambda seed: whole(0).accepts(seed) and seed < 2**32)


def configured(
    sampler: Any, ratio: float | Bound | None, seed: int | None, needs_seed: bool = False
) -> tuple[Any, int | None]:
    """A checked copy with every seed set, and the seed to record: drawn, if none was given."""
    if sampler is None or isinstance(sampler, str):
        sampler = make_sampler("smote" if sampler is None else sampler)
    _SAMPLER.check("sampler", sampler)
    if not tags_of(sampler).sampler_tags.class_labels:
        raise ParameterError(
            f"{type(sampler).__name__} runs only in memory, since a job reads its target as class "
            "labels. Load the table, and use fastimb.resample or TableSampler."
        )
    (NONE | number(0, 1) | _BOUND).check("ratio", ratio)
    (NONE | _SEED).check("seed", seed)
    sampler = clone(sampler)
    if ratio is not None:
        if getattr(steps_of(sampler)[0], "_sampling_type", None) not in (OVER, UNDER):
            raise ParameterError(f"{type(sampler).__name__} aims at no size, so it takes no ratio.")
        ratio = ratio if isinstance(ratio, Bound) else float(ratio)
        sampler.set_params(**{_strategy_key(sampler): ratio})
    seeds = {
        key: value
        for key, value in sampler.get_params().items()
        if key.rpartition("__")[2] == "random_state"
    }
    unset = [key for key, value in seeds.items() if value is None or seed is not None]
    if seed is None:
        seed = seeds.get("random_state")
        if not isinstance(seed, int):
            seed = secrets.randbits(32) if unset or needs_seed else None
    sampler.set_params(**dict.fromkeys(unset, seed))
    for step in (sampler, *steps_of(sampler)):
        if has_plan(step):
            step._workers()
    return sampler, seed


def threads_of(sampler: Any) -> int:
    return (sampler._workers() if has_plan(sampler) else Workers()).count


def require_devices(sampler: Any) -> None:
    """For a job whose searches run in this process."""
    for part in (sampler, *sampler.get_params().values()):
        if isinstance(part, SearchingSampler | NearestNeighbors):
            require_device(part.device)


def require_streaming(sampler: Any) -> None:
    if reason := why_in_memory(sampler):
        raise ParameterError(f"{reason}, so it cannot run on a cluster. Run it on one machine.")


def require_new_rows(sampler: Any) -> None:
    if tags_of(sampler).sampler_tags.sample_indices and sampler._sampling_type != OVER:
        raise ParameterError(
            f"{type(sampler).__name__} makes no rows, so {setting(only_new=True)} would write none."
        )


def warn_of_growth(sampler: Any, classes: Classes, after: np.ndarray) -> None:
    """A method that needs neighbours tells of a small class itself."""
    tiny = np.flatnonzero(
        (classes.counts <= _MOST_STRAYS) & (after > _LEAST_GROWTH * classes.counts)
    )
    if len(tiny) and not hasattr(sampler, "on_small_class"):
        warn(
            f"Class {classes.name(tiny[0])} grows from {classes.counts[tiny[0]]} to "
            f"{after[tiny[0]]:,} rows. If its label is mistyped, mend it."
        )


def fitted_to(sampler: Any, classes: Classes) -> Any:
    """Name classes by their labels, and fit a ratio to them. None if it leaves nothing to do."""
    require_two_classes(classes)
    label_of = {str(label): label for label in classes.labels.tolist()}
    label_of |= {text.lower(): label for text, label in label_of.items() if type(label) is bool}

    def label(given: Any) -> Any:  # JSON keys are text, whatever the labels are
        return given if given in classes.code_of else label_of.get(str(given), given)

    for key, value in sampler.get_params().items():
        if key.endswith(("sampling_strategy", "shrinkage")):
            if isinstance(value, Mapping):
                sampler.set_params(**{key: {label(name): size for name, size in value.items()}})
            elif isinstance(value, list):
                sampler.set_params(**{key: list(map(label, value))})

    first, *others = steps_of(sampler)
    if (kind := getattr(first, "_sampling_type", None)) in (OVER, UNDER):
        ratio = first.sampling_strategy
        if isinstance(ratio, float) and 0 < ratio <= 1 and len(classes.counts) > 2:
            most = int(int(classes.counts.min()) / Fraction(str(ratio)))
            bound = Bound(ratio if kind == OVER else most, kind)
            return sampler.set_params(**{_strategy_key(sampler): bound})
        try:
            resolve_targets(ratio, kind, classes)
        except RatioMet:
            least, most = sorted(classes.counts.tolist())
            warn(
                f"The ratio {ratio} is already met: the classes have {least:,} "
                f"and {most:,} rows. The rows are {'only cleaned' if others else 'unchanged'}."
            )
            return sampler.set_params(**{_strategy_key(sampler): {}}) if others else None
    return sampler


def _strategy_key(sampler: Any) -> str:
    is_given = getattr(sampler, "smote", None) is not None
    return "smote__sampling_strategy" if is_given else "sampling_strategy"
