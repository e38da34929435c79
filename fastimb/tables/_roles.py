"""What each column is for, by its type and by what the caller and the sampler say."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone

from .._containers.frames.column import Column, Kind, Names
from .._engine.parameters import NONE, one_of
from .._engine.rows import place_among
from .._engine.tags import ResamplingTags, tags_of
from .._text import name_advice
from ..exceptions import ParameterError
from ._blocks import Block, as_block

TARGET, NUMBER, VECTOR, CATEGORY = "target", "number", "vector", "category"
WITHIN, CARRY = "within", "carry"
# What a column's values may show, beside that they are vectors: that it is an id; that its text
# spells numbers; a range, whole numbers or unit length; that it fixes another, or is fixed.
ID, NUMERALS, LIMITS, RULES = "id", "numerals", "limits", "rules"

NO_TARGET = object()  # for a table whose labels are given beside it

_SCALE = NONE | one_of("standard")
_ROLE_BY_KEYWORD = {"target": TARGET, "carry": CARRY, "within": WITHIN, "vectors": VECTOR}
_ID_KINDS = (Kind.DECIMAL, Kind.TIME, Kind.TEXT)  # if they are named like one
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_][a-z]{2})"  # id, Account ID, id_cliente
    r"|[a-z\d]I[dD]$"  # userId
    r"|^(Unnamed: \d+|__index_level_\d+__|index)?$"  # what pandas makes of an index
)


@dataclass
class Keywords:
    """What a caller says of a table's columns. See `fastimb.resample`."""

    carry: Any = None
    categorical: Any = None
    together: Any = None
    within: Any = None
    vectors: Any = None
    numbers: Any = None
    scale: str | None = "standard"

    def __post_init__(self) -> None:
        _SCALE.check("scale", self.scale)
        for key, names in vars(self).items():
            if key != "scale" and (key != "together" or names is not None):
                setattr(self, key, listed(names))

    @property
    def used(self) -> Names:
        """The columns named by any keyword but `carry` and `categorical`."""
        tied = chain.from_iterable(map(listed, self.together or ()))
        return [*tied, *self.within, *self.vectors, *self.numbers]


@dataclass
class Roles:
    by_name: dict[Any, str]  # in the table's order
    together: Names  # of all groups, since a new row takes them all from one parent
    within: Names  # carried ones included
    sought: dict[Any, set[str]]  # by column, what to look for in its values
    scale: str | None
    given_names: Sequence[Any] = ()  # the caller's, if the columns have been renamed
    # These are known once `with_findings` has read the table.
    found: Sequence[str] = ()
    n_rows: int = 0
    coordinates: int = 0  # of all vector columns

    def __post_init__(self) -> None:
        self.numbers = self.named(NUMBER)
        self.vectors = self.named(VECTOR)
        self.categories = self.named(CATEGORY)
        self.searched = self.named(NUMBER, VECTOR, CATEGORY)  # which a sampler's recipes count
        self.category_places = [
            j for j, name in enumerate(self.searched) if self.by_name[name] == CATEGORY
        ]
        self.n_numbers = len(self.numbers) + self.coordinates

    @property
    def target(self) -> Any:
        return self.named(TARGET)[0]

    def named(self, *roles: str) -> Names:
        return [name for name, role in self.by_name.items() if role in roles]

    def candidates(self, *findings: str) -> Names:
        return [name for name, sought in self.sought.items() if sought.intersection(findings)]

    def renamed(self, names: Iterable[Any]) -> "Roles":
        """The same roles, for the same columns under other names."""
        new = dict(zip(self.by_name, names, strict=True))
        by_name = {new[name]: role for name, role in self.by_name.items()}
        sought = {new[name]: findings for name, findings in self.sought.items()}
        together = [new[name] for name in self.together]
        within = [new[name] for name in self.within]
        return Roles(by_name, together, within, sought, self.scale, list(new))

    def feature(self, column: Any) -> Any:
        """The name of a column that the caller gives by name, or by position without the target."""
        pairs = zip(self.given_names or self.by_name, self.by_name, strict=True)
        names = {given: name for given, name in pairs if self.by_name[name] != TARGET}
        return list(names.values())[place_among(list(names), column)]


def assign_roles(table: Any, target: Any, sampler: Any, keywords: Keywords) -> Roles:
    """Give each column a role, from the schema and the keywords. No rows are read."""
    block = as_block(table)
    tags = tags_of(sampler)
    together: Names = []
    for group in keywords.together or ():  # or the columns of one group
        together += [group] if isinstance(group, tuple) and group in block else listed(group)
    targets = [] if target is NO_TARGET else [target]
    given = {"target": targets, **vars(keywords), "together": together, "scale": []}
    said = defaultdict(set)  # by column, the keywords that name it
    for key, names in given.items():
        for name in require_columns(block, names, key):
            said[name].add(key)
    for name, keys in said.items():
        _refuse_clashes(name, block[name], keys)
    for key, declared in _category_parameters(sampler).items():
        for name in _declared_to(key, declared, block, target):
            said[name].add("categorical")
    if tags.sampler_tags.columns == "categories" and keywords.vectors:
        raise ParameterError("SMOTEN reads only categories, so it takes no vectors. Use SMOTE.")
    by_name = {}
    sought = {}
    for name, column in block.items():
        by_name[name] = _role(name, column.kind, said[name], tags)
        if keywords.scale and by_name[name] != TARGET:  # or else the rows are fit_resample's
            sought[name] = _sought(name, column.kind, said[name], tags)
            if keywords.together is not None and not together:
                sought[name].discard(RULES)
    return Roles(by_name, together, list(keywords.within), sought, keywords.scale)


def _role(name: Any, kind: Kind, said: set[str], tags: ResamplingTags) -> str:
    for key, role in _ROLE_BY_KEYWORD.items():
        if key in said:
            return role
    if kind is Kind.OTHER:
        if "categorical" in said:
            raise ValueError(f"Column {name!r} holds {kind.value}, so it cannot be a category.")
        return VECTOR if "numbers" in said else CARRY
    is_category = "categorical" in said or tags.sampler_tags.columns == "categories"
    return category_role(tags) if is_category or not kind.interpolates else NUMBER


def category_role(tags: ResamplingTags) -> str:
    return CARRY if tags.sampler_tags.columns == "numbers" else CATEGORY


def _sought(name: Any, kind: Kind, said: set[str], tags: ResamplingTags) -> set[str]:
    reads = tags.sampler_tags.columns
    sought = set()
    if said <= {"together"}:
        if kind is Kind.NUMBER or (kind in _ID_KINDS and is_named_like_id(name)):
            sought.add(ID)
        elif kind is Kind.OTHER and reads != "categories":
            sought.add(VECTOR)
        elif kind is Kind.TEXT and reads == "all" and not tags.input_tags.allow_nan:
            sought.add(NUMERALS)
    only_chooses = tags.sampler_tags.sample_indices and reads == "all"
    if not only_chooses and "numbers" not in said:
        if "carry" not in said:
            sought.add(LIMITS)
        if kind is not Kind.OTHER:
            sought.add(RULES)
    return sought


def is_named_like_id(name: Any) -> bool:
    return isinstance(name, str) and _ID_NAME.search(name.strip()) is not None


def _refuse_clashes(name: Any, column: Column, said: set[str]) -> None:
    if "target" in said and len(said) > 1:
        raise ValueError(f"{name!r} is the target, so leave it out of {min(said - {'target'})}.")
    rivals = [key for key in ("carry", "categorical", "vectors", "numbers") if key in said]
    if len(rivals) > 1 and rivals[0] != "vectors":
        raise ValueError(f"{name!r} is in both {rivals[0]} and {rivals[1]}. Choose one.")
    if "within" in said and column.kind is Kind.OTHER:
        raise ValueError(f"Column {name!r} holds {column.kind.value}, so it cannot be in within.")
    if "vectors" in said and column.take(slice(0, 1)).lists is None:
        raise ValueError(f"vectors names {name!r}, which does not hold lists of numbers.")
    if "numbers" in said and not column.kind.interpolates and column.lists is None:
        raise ValueError(
            f"numbers names {name!r}, which holds {column.kind.value}. Convert it first."
        )


def adapted(sampler: Any, roles: Roles) -> Any:
    """Clone the sampler for fitting. SMOTENC is given the position of every category."""
    if not hasattr(sampler, "get_params"):
        return sampler
    return clone(sampler).set_params(
        **dict.fromkeys(_category_parameters(sampler), roles.category_places)
    )


def _category_parameters(sampler: Any) -> dict[str, Any]:
    """SMOTENC's `categorical_features`, also where it is a step of a combined sampler."""
    parameters = sampler.get_params() if hasattr(sampler, "get_params") else {}
    keys = ("categorical_features", "smote__categorical_features")
    return {key: parameters[key] for key in keys if key in parameters}


def _declared_to(key: str, given: Any, block: Block, target: Any) -> Names:
    """Positions and masks count the columns of the table without its target."""
    if isinstance(given, str) and given == "auto":
        return []
    if np.asarray(given).dtype.kind not in "biu":
        return require_columns(block, given, key)
    features = [name for name in block if name != target]
    try:
        return [features[j] for j in np.arange(len(features))[np.atleast_1d(given)]]
    except IndexError:
        raise ValueError(
            f"{key}={given!r} does not fit the {len(features)} columns beside the target."
        ) from None


def listed(names: Any) -> Names:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def require_columns(block: Block, names: Any, parameter: str) -> Names:
    names = listed(names)
    for name in names:
        if name.__hash__ is None:
            raise TypeError(f"{parameter} takes column names, not a {type(name).__name__}.")
        if name not in block:
            raise ParameterError(
                f"{parameter} names {name!r}, but the table has no such column. "
                f"{name_advice(name, block)}"
            )
    return names
