"""What each column is for: by its type, by what the caller says, and by what it holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._containers.frames.column import Kind
from .._engine.parameters import NONE, one_of
from .._engine.rows import place_among
from .._engine.tags import tags_of
from ..exceptions import ParameterError
from ._blocks import Block, as_block, block_length
from ._ids import (
    IdEvidence,
    id_repeats,
    is_named_like_id,
    list_shapes,
    may_count_rows,
    vector_width,
)

TARGET, NUMBER, VECTOR, CATEGORY = "target", "number", "vector", "category"
WITHIN, CARRY = "within", "carry"

NO_TARGET = object()  # for a table whose labels are given beside it
HEAD_ROWS = 64  # which show most columns not to be ids

_MOST_NAMES_LISTED = 12
_SCALE = NONE | one_of("standard")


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
    def used(self) -> list[Any]:
        """The columns named by any keyword but `carry` and `categorical`."""
        tied = [name for group in self.together or () for name in listed(group)]
        return [*tied, *self.within, *self.vectors, *self.numbers]


class Candidates(NamedTuple):
    """The columns that each kind of finding may concern."""

    ids: list[Any]
    vectors: list[Any]
    texts: list[Any]  # which may be numbers
    bounded: list[Any]  # whose range, whole numbers or unit length new rows keep
    ruled: list[Any]  # which may fix one another


@dataclass(frozen=True)
class Roles:
    by_name: dict[Any, str]  # in the table's order
    together: list[Any]  # of all groups, since a new row takes them all from one parent
    within: list[Any]  # carried ones included
    candidates: Candidates
    scale: str | None
    given_names: Sequence[Any] = ()  # the caller's, if the columns have been renamed
    # These are known once `with_findings` has read the table.
    found: Sequence[str] = ()
    n_rows: int = 0
    coordinates: int = 0  # of all vector columns

    def named(self, *roles: str) -> list[Any]:
        return [name for name, role in self.by_name.items() if role in roles]

    def renamed(self, names: Iterable[Any]) -> "Roles":
        """For the same columns under other names."""
        new = dict(zip(self.by_name, names, strict=True))
        lists = (self.together, self.within, *self.candidates)
        together, within, *candidates = ([new[name] for name in some] for some in lists)
        by_name = {new[name]: role for name, role in self.by_name.items()}
        return Roles(by_name, together, within, Candidates(*candidates), self.scale, list(new))

    def feature(self, column: Any) -> Any:
        """The name of one that the caller gives by name, or by position beside the target."""
        pairs = zip(self.given_names or self.by_name, self.by_name, strict=True)
        names = {given: name for given, name in pairs if self.by_name[name] != TARGET}
        return list(names.values())[place_among(list(names), column)]

    @property
    def target(self) -> Any:
        return self.named(TARGET)[0]

    @property
    def numbers(self) -> list[Any]:
        return self.named(NUMBER)

    @property
    def vectors(self) -> list[Any]:
        return self.named(VECTOR)

    @property
    def categories(self) -> list[Any]:
        return self.named(CATEGORY)

    @property
    def searched(self) -> list[Any]:
        """The columns that a sampler sees, and that its recipes count."""
        return self.named(NUMBER, VECTOR, CATEGORY)

    @property
    def n_numbers(self) -> int:
        return len(self.numbers) + self.coordinates


def find_roles(table: Any, target: Any, sampler: Any, keywords: Keywords) -> Roles:
    """For a table in memory."""
    block = as_block(table)
    roles = assign_roles(block, target, sampler, keywords)
    head = {name: block[name].take(slice(0, HEAD_ROWS)) for name in roles.candidates.ids}

    def each_block(names: list[Any], function: Callable[..., Any], *more: Any) -> list[Any]:
        return [function(block, 0, *more)]

    return with_findings(roles, sampler, block_length(block), head, each_block)


def assign_roles(table: Any, target: Any, sampler: Any, keywords: Keywords) -> Roles:
    """From the columns' types and what the sampler and the caller say. It reads no rows."""
    block = as_block(table)
    require_columns(block, None if target is NO_TARGET else [target], "target")
    given = vars(keywords) | {"together": _members(block, keywords.together), "scale": None}
    named = {key: require_columns(block, names, key) for key, names in given.items()}
    _refuse_clashes(block, target, named)
    categorical = named["categorical"]
    features = [name for name in block if name != target]
    for key, places in _category_parameters(sampler).items():
        categorical += _declared_to(key, places, features, block)
    votes_on_all = tags_of(sampler).sampler_tags.columns == "categories"
    if votes_on_all and named["vectors"]:
        raise ParameterError("SMOTEN reads only categories, so it takes no vectors. Use SMOTE.")

    def role_of(name: Any) -> str:
        kind = block[name].kind
        if name == target or name in named["carry"]:
            return TARGET if name == target else CARRY
        if name in named["within"] or name in named["vectors"]:
            return WITHIN if name in named["within"] else VECTOR
        if kind is Kind.OTHER and name in categorical:
            raise ValueError(f"Column {name!r} holds {kind.value}, so it cannot be a category.")
        if kind is Kind.OTHER:
            return VECTOR if name in named["numbers"] else CARRY
        is_number = kind.interpolates and name not in categorical and not votes_on_all
        return NUMBER if is_number else _category_role(sampler)

    by_name = {name: role_of(name) for name in block}
    if keywords.scale is None:  # the rows are those of fit_resample, so nothing is found
        features = []
    finds_rules = keywords.together is None or bool(named["together"])
    candidates = _candidates({name: block[name] for name in features}, sampler, named, finds_rules)
    return Roles(by_name, named["together"], named["within"], candidates, keywords.scale)


def _candidates(
    block: Block, sampler: Any, named: dict[str, list[Any]], finds_rules: bool
) -> Candidates:
    reads = (tags := tags_of(sampler)).sampler_tags.columns
    only_chooses = tags.sampler_tags.sample_indices and reads == "all"
    searches = reads == "all" and not tags.input_tags.allow_nan
    settled = {name for key, names in named.items() if key != "together" for name in names}

    def unsettled(*kinds: Kind) -> list[Any]:
        return [name for name in block if block[name].kind in kinds and name not in settled]

    shaped = [] if only_chooses else [name for name in block if name not in named["numbers"]]
    return Candidates(
        ids=[
            name
            for name in unsettled(Kind.NUMBER, Kind.DECIMAL, Kind.TIME, Kind.TEXT)
            if block[name].kind is Kind.NUMBER or is_named_like_id(name)
        ],
        vectors=[] if reads == "categories" else unsettled(Kind.OTHER),
        texts=unsettled(Kind.TEXT) if searches else [],
        bounded=[name for name in shaped if name not in named["carry"]],
        ruled=[name for name in shaped if finds_rules and block[name].kind is not Kind.OTHER],
    )


def with_findings(
    roles: Roles, sampler: Any, n_rows: int, head: Block, each_block: Callable[..., Iterable[Any]]
) -> Roles:
    """Find the ids and the vectors. `head` holds the first few rows of the candidates for ids.

    `each_block(names, function, *more)` gives `function(block, its first row, *more)` for the
    blocks of those columns, in order.
    """
    ids = [name for name in head if is_named_like_id(name) or may_count_rows(head[name], n_rows)]
    lists = roles.vectors + roles.candidates.vectors
    blocks = list(each_block(ids + lists, _evidence, ids, lists, n_rows)) if ids or lists else []
    by_name, found, coordinates = dict(roles.by_name), [], 0
    for name in ids:
        if (repeats := id_repeats(name, [each[name] for each in blocks], n_rows)) is not None:
            by_name[name] = _category_role(sampler) if repeats else CARRY
            found.append(f"{name} is an id {'that repeats' if repeats else 'of rows'}")
    for name in lists:
        shapes = set().union(*(each[name] for each in blocks))
        if by_name[name] != VECTOR and (width := vector_width(shapes)):
            by_name[name] = VECTOR
            found.append(f"{name} holds vectors of {width:,} numbers")
        if by_name[name] == VECTOR:
            coordinates += max((length for length, _ in shapes), default=0)
    return replace(roles, by_name=by_name, found=found, n_rows=n_rows, coordinates=coordinates)


def _evidence(
    table: Any, first_row: int, ids: list[Any], lists: list[Any], n_rows: int
) -> dict[Any, Any]:
    block = as_block(table)
    found: dict[Any, Any] = {name: IdEvidence.of(block[name], first_row, n_rows) for name in ids}
    return found | {name: list_shapes(block[name]) for name in lists}


def _category_role(sampler: Any) -> str:
    return CARRY if tags_of(sampler).sampler_tags.columns == "numbers" else CATEGORY


def _members(block: Block, together: Any) -> list[Any]:
    """The columns of a list of groups, or of one group."""
    groups = listed(together)
    return [
        name
        for group in groups
        for name in ([group] if isinstance(group, tuple) and group in block else listed(group))
    ]


def _refuse_clashes(block: Block, target: Any, named: dict[str, list[Any]]) -> None:
    for key, names in named.items():
        if target in names:
            raise ValueError(f"{target!r} is the target, so leave it out of {key}.")
    for left, right in combinations(["carry", "categorical", "vectors", "numbers"], 2):
        for name in set(named[left]) & set(named[right]):
            if (left, right) != ("vectors", "numbers"):
                raise ValueError(f"{name!r} is in both {left} and {right}. Choose one.")
    for name in named["within"]:
        if (kind := block[name].kind) is Kind.OTHER:
            raise ValueError(f"Column {name!r} holds {kind.value}, so it cannot be in within.")
    for name in named["vectors"]:
        if block[name].take(slice(0, 1)).lists is None:
            raise ValueError(f"vectors names {name!r}, which does not hold lists of numbers.")
    for name in named["numbers"]:
        if not (kind := block[name].kind).interpolates and block[name].lists is None:
            raise ValueError(f"numbers names {name!r}, which holds {kind.value}. Convert it first.")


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
        return require_columns(block, given, key)
    try:
        return [features[j] for j in np.arange(len(features))[np.atleast_1d(given)]]
    except IndexError:
        raise ValueError(
            f"{key}={given!r} does not fit the {len(features)} columns beside the target."
        ) from None


def listed(names: Any) -> list[Any]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def in_words(names: Sequence[Any]) -> str:
    *others, last = map(str, names)
    if len(others) >= _MOST_NAMES_LISTED:
        others, last = others[:_MOST_NAMES_LISTED], f"{len(names) - _MOST_NAMES_LISTED:,} more"
    return f"{', '.join(others)} and {last}" if others else last


def require_columns(block: Block, names: Any, parameter: str) -> list[Any]:
    names = listed(names)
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
            raise ParameterError(
                f"{parameter} names {name!r}, but the table has no such column. {hint}"
            )
    return names
