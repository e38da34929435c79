"""Rules between columns that a sample of real rows keeps, and those that new rows break."""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._containers.frames.column import Column, Kind, Names
from .._text import in_words
from ._blocks import Block, as_block, block_length
from ._roles import NUMBER, TARGET, Roles
from ._sample import is_whole, plain_values

# A column's name, and None for its values or else a part of its times, such as "hour".
Facet = tuple[Any, str | None]
Sample = dict[Facet, np.ndarray]  # the values of the same rows, for each facet

_LEAST_BROKEN = 0.02  # of the new rows
_LEAST_PAIRED = 0.25  # of the table's rows, those whose key repeats; a few near copies are no rule
# Real tables have a few slips: pairs of rows that share a key and disagree. Both limits are shares
# of the slips that chance would give. The second averages over keys, so that no one key carries it.
_MOST_SLIPS, _MOST_SLIPS_BY_KEY = 0.02, 0.05
_FEWEST_BY_CHANCE = 30  # slips, so that trying thousands of keys finds no lucky one
_LEAST_VARIED = 0.02  # the chance that two rows differ in a column; below it, any key seems to fit
_FEWEST_OVERLAPS = 10  # that unrelated flags would have by chance
_MOST_PAIRED_COLUMNS = 30  # those with the fewest values are tried two at a time
_GLANCE = 200  # pairs, which rule out most columns
MOST_COLUMNS = 1000  # the work grows with their square
_FEWEST_ORDERED = 20  # rows that hold both columns, or else an order may be chance
_FIRST_RUN = 64  # rows, which rule out most orders
_CELLS_PER_RUN = 1 << 18


class Dependency(NamedTuple):
    """Rows that agree in one or two facets, the key, agree in the determined columns too."""

    key: list[Facet]
    determined: Names

    @property
    def columns(self) -> Names:
        return [*(name for name, _ in self.key), *self.determined]

    @property
    def text(self) -> str:
        key = [f"the {part} of {name}" if part else name for name, part in self.key]
        return f"{in_words(key)} determine{'s' * (len(key) == 1)} {in_words(self.determined)}"


class BrokenRule(NamedTuple):
    """Something that is true of the real rows, but not of the new ones.

    Attributes
    ----------
    text : str
        The rule in words.
    columns : list of column names
        The columns involved. List them in `together`, and new rows will keep the rule.
    share : float
        The share of the new rows that break it.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastimb
    >>> rides = pd.DataFrame({"zone": list("abcdefghij") * 30, "late": [1] * 10 + [0] * 290})
    >>> rides["fare"] = rides["zone"].map(ord) * 1.5
    >>> result = fastimb.resample(rides.assign(n=rides.index % 29), "late", together=[])
    >>> result.realism().rules[0].text
    'zone determines fare'
    """

    text: str
    columns: Names
    share: float


Rule = TypeVar("Rule", Dependency, BrokenRule)


def facets_of(name: Any, column: Column) -> Sample:
    """Times seldom repeat, but their parts do, and tables often spell those out in columns."""
    facets: Sample = {(name, None): plain_values(column)}
    if column.kind is Kind.TIME:
        hours = np.floor(column.without_zone().comparable() / 3600e9)
        days = np.nan_to_num(hours // 24).astype("M8[D]")
        months = days.astype("M8[M]")
        date = days.view(np.int64)
        year, month = np.divmod(months.view(np.int64), 12)
        parts = {
            "hour": hours % 24,
            "weekday": date % 7,
            "day": (days - months).view(np.int64),
            "month": month,
            "year": year,
            "date": date,
        }
        for part, values in parts.items():
            facets[name, part] = values + 0 * hours  # NaN where null
    return facets


def one_hot_groups(flags: dict[Any, np.ndarray]) -> list[Names]:
    """Find groups of two-valued columns in which no row has more than one set."""
    groups: list[tuple[Names, np.ndarray]] = []  # the names, and the rows that have one set
    counts = {}
    found = []
    for name, values in flags.items():
        is_on = values != np.sort(values)[0]
        counts[name] = is_on.sum()
        for names, covered in reversed(groups):  # a group's columns usually stand side by side
            if not covered[is_on].any():
                names.append(name)
                covered |= is_on
                break
        else:
            groups.append(([name], is_on))
    for names, covered in groups:
        sizes = [counts[name] for name in names]
        by_chance = (sum(sizes) ** 2 - np.dot(sizes, sizes)) / (2 * len(covered))
        if covered.all() or by_chance >= _FEWEST_OVERLAPS:
            found.append(names)
    return found


def dependencies(sample: Sample, roles: Roles) -> list[Dependency]:
    """Those with the fewest keys first, and keys of one facet before those of two.

    A column of fractions is no key: new rows get values there that no real row can contradict.
    """
    facets = list(sample)[:MOST_COLUMNS]
    searched = set(roles.searched)
    is_searched = [name in searched for name, _ in facets]
    is_number = [roles.by_name[name] == NUMBER for name, _ in facets]
    keys = {j for j, facet in enumerate(facets) if not is_number[j] or is_whole(sample[facet])}
    if not keys or not any(is_searched):
        return []
    codes = _distinct_rows(_codes(map(sample.__getitem__, facets)).astype(np.uint16), is_searched)
    count = codes.shape[1]
    chances = np.array(list(map(_chance_of_differing, codes)))
    sizes = [np.count_nonzero(np.bincount(column)) for column in codes]
    varied = [
        j
        for j in np.argsort(sizes, kind="stable").tolist()
        if chances[j] >= _LEAST_VARIED and count - sizes[j] >= _FEWEST_BY_CHANCE
    ]
    singles = [j for j in varied if j in keys]
    columns = [j for j in varied if facets[j][1] is None]
    pairs = combinations(sorted([j for j in singles if j in columns][:_MOST_PAIRED_COLUMNS]), 2)
    candidates = codes[columns]
    by_key: dict[tuple[int, ...], set[int]] = {}
    found = []
    for key in [*zip(singles), *sorted(pairs, key=lambda pair: sizes[pair[0]] * sizes[pair[1]])]:
        known = set().union(*(by_key.get((j,), ()) for j in key))
        # Each customer of a large table may have many rows, and few of them two in the sample.
        is_label = len(key) == 1 and not is_number[key[0]]
        least = _LEAST_PAIRED * count * (count / max(roles.n_rows, count) if is_label else 1)
        key_codes = codes[list(key)]
        left, right = _pairs(_joint(key_codes))
        if known.isdisjoint(key) and len(left) >= max(least, _FEWEST_BY_CHANCE):
            hopeful = {columns[j] for j in _hopeful(candidates, chances[columns], left, right)}
            by_key[key] = {j for j in hopeful - known - {*key} if _determines(key_codes, codes[j])}
            own = [facets[j][0] for j in key]
            if others := [facets[j][0] for j in sorted(by_key[key]) if facets[j][0] not in own]:
                found.append(Dependency([facets[j] for j in key], others))
    return found


def without_implied(rules: Iterable[Rule], groups: Iterable[Names] = ()) -> list[Rule]:
    """Leave out each rule whose columns these groups and earlier rules already tie together."""
    groups = list(groups)
    kept = []
    for rule in rules:
        if not any(set(rule.columns) <= set(group) for group in groups):
            groups = merged([*groups, rule.columns])
            kept.append(rule)
    return kept


def broken_rules(real: Block, new: Block, roles: Roles) -> list[BrokenRule]:
    """Find rules that the real rows keep and new ones break, the most often broken first."""
    known: Sample = {}
    made: Sample = {}
    names = [n for n in real if roles.by_name[n] != TARGET and real[n].kind is not Kind.OTHER]
    names = names[:MOST_COLUMNS]
    for name in names:
        known |= facets_of(name, real[name])
        made |= facets_of(name, new[name])
    found = list(_broken_dependencies(known, made, roles))
    ordered = [name for name in names if real[name].kind.interpolates]
    ordered, orders = Comparisons(real, 0, ordered).orders()
    for lower, higher, strict in orders.tolist():
        a = ordered[lower]
        b = ordered[higher]
        low = new[a].comparable()
        high = new[b].comparable()
        share = np.mean(low >= high if strict else low > high)
        if share >= _LEAST_BROKEN:
            found.append(BrokenRule(f"{a} {'<' if strict else '<='} {b}", [a, b], float(share)))
    return without_implied(sorted(found, key=lambda rule: -rule.share))


def merged(groups: Iterable[Names]) -> list[Names]:
    """Merge the groups that share a column."""
    apart: list[Names] = []
    for columns in groups:
        joined = [group for group in apart if not set(group).isdisjoint(columns)]
        place = apart.index(joined[0]) if joined else len(apart)
        apart = [group for group in apart if group not in joined]
        apart.insert(place, list(dict.fromkeys(chain(*joined, columns))))
    return apart


def _broken_dependencies(real: Sample, new: Sample, roles: Roles) -> Iterator[BrokenRule]:
    """A new row breaks one if real rows have its key, and none of them has its value there."""

    def is_real(facets: list[Facet]) -> np.ndarray:
        joint = _joint(_codes(np.concatenate([real[facet], new[facet]]) for facet in facets))
        known, made = np.split(joint, [len(real[facets[0]])])
        return np.isin(made, known)

    for key, determined in dependencies(real, roles):
        has_key = is_real(key)
        broken = {name: has_key & ~is_real([*key, (name, None)]) for name in determined}
        if often := [name for name in determined if broken[name].mean() >= _LEAST_BROKEN]:
            rule = Dependency(key, often)
            share = np.any([broken[n] for n in often], axis=0).mean()
            yield BrokenRule(rule.text, rule.columns, float(share))


def _codes(columns: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([np.unique(values, return_inverse=True)[1] for values in columns])


def _distinct_rows(codes: np.ndarray, counted: list[bool]) -> np.ndarray:
    """The distinct rows in random order. A repeated row would agree with itself in everything."""
    rows = np.ascontiguousarray(codes[counted].T)
    firsts = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1]
    return codes[:, np.random.RandomState(0).permutation(np.sort(firsts))]


def _joint(codes: np.ndarray) -> np.ndarray:
    sizes = codes.max(axis=1).astype(np.int64) + 1
    narrow = np.min_scalar_type(sizes.prod())  # NumPy sorts short integers much sooner
    return np.ravel_multi_index(codes, sizes).astype(narrow)


def _pairs(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each row with the next one that has its key."""
    order = np.argsort(key, kind="stable")
    paired = np.flatnonzero(np.diff(key.take(order)) == 0)
    return order.take(paired), order.take(paired + 1)


def _chance_of_differing(cells: np.ndarray) -> float:
    shares = np.bincount(cells) / len(cells)
    return 1 - float(shares @ shares)


def _hopeful(
    codes: np.ndarray, chances: np.ndarray, left: np.ndarray, right: np.ndarray
) -> list[int]:
    """The columns that the pairs among the first rows do not rule out."""
    first = left < _GLANCE
    slips = (codes.take(left[first], axis=1) != codes.take(right[first], axis=1)).sum(axis=1)
    return np.flatnonzero(slips <= 1 + 3 * _MOST_SLIPS * chances * first.sum()).tolist()


def _determines(key: np.ndarray, cells: np.ndarray) -> bool:
    """Whether the key determines these cells. A key of two columns must beat each one alone."""
    joint = _joint(key)
    left, right = _pairs(joint)
    slips = cells[left] != cells[right]
    chance = _chance_of_differing(cells[left])
    if len(key) > 1:
        for first, second in map(_pairs, key):
            chance = min(chance, np.mean(cells[first] != cells[second]))
    if chance * len(left) < _FEWEST_BY_CHANCE or slips.mean() > _MOST_SLIPS * chance:
        return False
    owners = np.unique(joint[left], return_inverse=True)[1]
    return (np.bincount(owners, slips) / np.bincount(owners)).mean() <= _MOST_SLIPS_BY_KEY * chance


class Comparisons:
    """What some rows show of each pair of columns. Only that of unbroken pairs is complete."""

    def __init__(self, table: Any, first_row: int, names: Names) -> None:
        block = as_block(table)
        size = len(names)
        is_time = np.array([block[name].kind is Kind.TIME for name in names])
        self.names = names
        # At [a, b]: whether a exceeds b in some row, or the two cannot be compared; whether they
        # are equal in some row; and the rows that hold both, up to _FEWEST_ORDERED.
        self.broken = (is_time != is_time[:, None]) | np.eye(size, dtype=bool)
        self.met = np.zeros((size, size), bool)
        self.shared = np.zeros((size, size), np.uint8)
        self.least = np.full(size, np.inf)
        self.most = np.full(size, -np.inf)
        start = 0
        length = _FIRST_RUN
        while start < block_length(block) and not self.broken.all():
            live = np.flatnonzero(~(self.broken & self.broken.T).all(axis=1))
            run = slice(start, start + length)
            self._add(live, np.array([block[names[j]].comparable(run) for j in live]))
            start += length
            length = min(4 * length, _CELLS_PER_RUN // size)

    def _add(self, live: np.ndarray, values: np.ndarray) -> None:
        least = np.fmin.reduce(values, axis=1, initial=np.inf)
        most = np.fmax.reduce(values, axis=1, initial=-np.inf)
        np.minimum.at(self.least, live, least)
        np.maximum.at(self.most, live, most)
        pairs = np.ix_(live, live)
        if ((self.shared[pairs] < _FEWEST_ORDERED) & ~self.broken[pairs]).any():
            held = (~np.isnan(values)).astype(np.float32)
            self.shared[pairs] = np.minimum(self.shared[pairs] + held @ held.T, _FEWEST_ORDERED)
        in_doubt = ~self.broken[pairs] & (most[:, None] >= least)
        # Many orders make a chain, as running totals do. One pass shows most of them to hold.
        falling = np.argsort(self.broken[pairs].sum(axis=0))
        floor = np.full(values.shape[1], np.nan)  # the least of the columns so far
        for place, a in enumerate(falling):
            if not (values[a] >= floor).any():
                in_doubt[a, falling[:place]] = False
            floor = np.fmin(floor, values[a])
            if len(rivals := values[in_doubt[a]]):
                at = live[a], live[in_doubt[a]]
                self.broken[at] = (values[a] > rivals).any(axis=1)
                self.met[at] |= (values[a] == rivals).any(axis=1)

    def merge(self, other: "Comparisons") -> "Comparisons":
        self.broken |= other.broken
        self.met |= other.met
        self.shared = np.minimum(self.shared + other.shared, _FEWEST_ORDERED)
        self.least = np.minimum(self.least, other.least)
        self.most = np.maximum(self.most, other.most)
        return self

    def orders(self) -> tuple[Names, np.ndarray]:
        """The columns that keep an order with one that they overlap, and those orders."""
        holds = ~self.broken & (self.shared >= _FEWEST_ORDERED) & (self.most[:, None] >= self.least)
        used, places = np.unique(np.argwhere(holds), return_inverse=True)
        orders = np.column_stack([places.reshape(-1, 2), ~self.met[holds]])
        return [self.names[j] for j in used], orders.astype(np.uint32, order="C")
