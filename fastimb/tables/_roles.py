"""What each column is for."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.base import clone

from .._containers.frames.column import Kind
from ..over_sampling import SMOTEN, RandomOverSampler
from ._blocks import Block, as_block

TARGET, NUMBER, CATEGORY, CARRY = "target", "number", "category", "carry"

_MOST_NAMES_LISTED = 12


@dataclass(frozen=True)
class Roles:
    by_name: dict[Any, str]  # in the table's order

    def named(self, *roles: str) -> list[Any]:
        return [name for name, role in self.by_name.items() if role in roles]

    @property
    def target(self) -> Any:
        return self.named(TARGET)[0]

    @property
    def numbers(self) -> list[Any]:
        return self.named(NUMBER)

    @property
    def categories(self) -> list[Any]:
        return self.named(CATEGORY)

    @property
    def searched(self) -> list[Any]:
        """The columns that a sampler sees, and that its recipes count."""
        return self.named(NUMBER, CATEGORY)


def assign_roles(
    table: Any, target: Any, sampler: Any = None, carry: Any = None, categorical: Any = None
) -> Roles:
    """From the columns' types, then what the sampler and the caller say."""
    block = as_block(table)
    _require_columns(block, [target], "target")
    carried = _require_columns(block, carry, "carry")
    declared = _require_columns(block, categorical, "categorical")
    for name in carried + declared:
        if name == target:
            raise ValueError(f"{name!r} is the target, so leave it out of carry and categorical.")
        if name in carried and name in declared:
            raise ValueError(f"{name!r} is in both carry and categorical. Choose one.")
    features = [name for name in block if name != target]
    for key, given in _category_parameters(sampler).items():
        declared += _declared_to(key, given, features, block)
    votes_on_all = any(isinstance(s, SMOTEN) for s in (sampler, getattr(sampler, "smote", None)))
    # Noise has no meaning for a category, and nothing is searched.
    only_numbers = isinstance(sampler, RandomOverSampler) and sampler.shrinkage is not None

    def role_of(name: Any) -> str:
        kind = block[name].kind
        if name == target or name in carried:
            return TARGET if name == target else CARRY
        if kind is Kind.OTHER and name in declared:
            raise ValueError(f"Column {name!r} holds {kind.value}, so it cannot be a category.")
        if kind.interpolates and name not in declared and not votes_on_all:
            return NUMBER
        return CARRY if kind is Kind.OTHER or only_numbers else CATEGORY

    return Roles({name: role_of(name) for name in block})


def adapted(sampler: Any, roles: Roles) -> Any:
    """A clone to fit. SMOTENC is told of every category, by its place among those searched."""
    if not hasattr(sampler, "get_params"):
        return sampler
    places = [j for j, name in enumerate(roles.searched) if roles.by_name[name] == CATEGORY]
    return clone(sampler).set_params(**dict.fromkeys(_category_parameters(sampler), places))


def _category_parameters(sampler: Any) -> dict[str, Any]:
    """SMOTENC's, also where it is part of a combined sampler."""
    parameters = sampler.get_params() if hasattr(sampler, "get_params") else {}
    keys = ("categorical_features", "smote__categorical_features")
    return {key: parameters[key] for key in keys if key in parameters}


def _declared_to(key: str, given: Any, features: list[Any], block: Block) -> list[Any]:
    """Positions and masks count the columns of the table without its target."""
    if isinstance(given, str) and given == "auto":
        return []
    if np.asarray(given).dtype.kind not in "biu":
        return _require_columns(block, given, key)
    try:
        return [features[j] for j in np.arange(len(features))[np.atleast_1d(given)]]
    except IndexError:
        raise ValueError(
            f"{key}={given!r} does not fit the {len(features)} columns beside the target."
        ) from None


def _require_columns(block: Block, names: Any, parameter: str) -> list[Any]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [] if names is None else [names]
    names = list(names)
    for name in names:
        if name.__hash__ is None:
            raise TypeError(f"{parameter} takes column names, not a {type(name).__name__}.")
        if name not in block:
            known = {str(other).lower(): repr(other) for other in block}
            if near := get_close_matches(str(name).lower(), known):
                hint = f"Did you mean {' or '.join(known[other] for other in near)}?"
            else:
                hint = ", ".join(list(known.values())[:_MOST_NAMES_LISTED])
                hint = f"It has {hint}{', ...' if len(known) > _MOST_NAMES_LISTED else '.'}"
            raise ValueError(
                f"{parameter} names {name!r}, but the table has no such column. {hint}"
            )
    return names
