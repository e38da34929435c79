"""What every real row obeys, so that new rows must: ranges, whole numbers, unit length, rules."""

import re
from itertools import chain
from typing import Any

import numpy as np

from .._containers.frames.writing import Layout
from .._engine.notices import setting
from ._ids import is_named_like_id
from ._roles import NUMBER, in_words
from ._rules import dependencies, one_hot_groups, without_implied
from ._sample import present
from ._statistics import Statistics

_NUMBER = re.compile(r"\s*[-+]?[$€£]?(\d+([,.' ]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s?%?\s*")
_CODE = re.compile(r"0\d+|\d{17,}")  # padded, or longer than a measurement
_SHORTEST_CODE = 5  # digits, where all are equally long, as postcodes are
_FEWEST_NUMBERS = 10
_LEAST_NUMBERS = 0.9  # of the rows; the others may hold "n/a", "?" and the like


def constrain(layout: Layout, statistics: Statistics) -> list[str]:
    """Tell the layout what a whole table's statistics show, and return that in words.

    Numbers that are stored as text are refused.
    """
    roles, sample, flags = statistics.roles, {}, {}
    for name in roles.candidates.texts:
        texts = present(np.concatenate(statistics.sample[name, None]))
        if not is_named_like_id(name) and _are_numbers(texts):
            raise ValueError(
                f"Column {name!r} holds numbers stored as text, among which 9 is no nearer to "
                f"10 than to 900. Convert it; or, if they are codes, pass "
                f"{setting(categorical=[name])} or {setting(carry=[name])}."
            )
    layout.ranges, layout.unit_length = statistics.ranges, statistics.unit_length
    whole = [name for name in roles.numbers if name in statistics.whole and name in layout.ranges]
    layout.whole = set(whole)
    found = [f"the floats in {in_words(whole)} are whole numbers"] if whole else []
    for name in filter(layout.unit_length.__contains__, roles.vectors):
        found.append(f"the vectors in {name} have unit length")

    ruled, searched = set(roles.candidates.ruled), set(roles.searched)
    for (name, part), blocks in statistics.sample.items():
        if name in ruled:
            sample[name, part] = values = np.concatenate(blocks)
            if name in searched and not part and _is_flag(name, values, statistics):
                flags[name] = values
    groups = one_hot_groups(flags)
    for group in groups:
        found.append(f"{in_words(group)} are one-hot")
    for rule in without_implied(dependencies(sample, roles), groups):
        groups.append(rule.columns)
        found.append(rule.text)
    layout.together = list(chain(roles.together, *groups))
    return found


def _is_flag(name: Any, sample: np.ndarray, statistics: Statistics) -> bool:
    """Any two categories count, since a Dask frame's are seen only as ranks."""
    is_zero_to_one = statistics.ranges.get(name) == (0, 1)
    if statistics.roles.by_name[name] == NUMBER:
        return is_zero_to_one and bool(np.isin(sample, (0, 1)).all())
    return 2 - is_zero_to_one <= len(np.unique(sample)) <= 2


def _are_numbers(texts: np.ndarray) -> bool:
    distinct, counts = np.unique(texts, return_counts=True)
    levels = [text.decode(errors="replace") for text in distinct.tolist()]
    is_number = np.array([_NUMBER.fullmatch(level) is not None for level in levels], bool)
    if is_number.sum() < _FEWEST_NUMBERS or counts[is_number].sum() < _LEAST_NUMBERS * len(texts):
        return False
    numbers = [level for level, passes in zip(levels, is_number, strict=True) if passes]
    lengths = {len(level) if level.isdigit() else 0 for level in numbers}
    is_fixed_width = len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
    return not (is_fixed_width or any(map(_CODE.fullmatch, numbers)))
