"""The ways in which people write numbers and dates, each as a rewriting into Arrow's own.

A rewriting raises a ValueError at a cell that is not written in its way.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

# Narrowest first. A column gets the first type that every cell fits.
NUMBERS = (pa.int64(), pa.float64())
TIMES = (pa.date32(), *(pa.timestamp(u, zone) for zone in (None, "UTC") for u in ("us", "ns")))
PLAIN, POINT, COMMA, GIVEN = "plain", ".", ",", "given"
DAY_FIRST, MONTH_FIRST = "day first", "month first"

_PROBE = 16  # cells that are tried first, since many fail slowly
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DAY, _MONTH, _YEAR = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})", "(?P<year>[0-9]{4})"
_NAMED = r"(?P<month>[a-z]{3})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_CLOCK = (
    r"(?:[T ,]+(?P<hour>[0-9]{1,2})(?P<rest>:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?) ?"
    r"(?P<half>[ap]m)? ?(?P<zone>z|utc|[-+][0-9:]{2,5})?)?"
)
_DATES = {
    "year first": f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    DAY_FIRST: f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    MONTH_FIRST: f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
    "day and name": rf"{_DAY}\.?[-/ ]?{_NAMED}[-/, ]*{_YEAR}",
    "name and day": f"{_NAMED}[-/ ]{_DAY}[-/, ]+{_YEAR}",
}


class Spelling(NamedTuple):
    kinds: tuple[pa.DataType, ...]
    rewrite: Callable[[pa.Array], pa.Array]

    def narrowed(self, cells: pa.Array) -> "Spelling":
        """To the types that these cells fit."""
        kinds = []
        with suppress(ValueError):
            cells = self.rewrite(cells) if self.kinds else cells
            for kind in self.kinds:
                with suppress(ValueError):
                    cast(cells, kind)
                    kinds.append(kind)
        return self._replace(kinds=tuple(kinds))


def spellings(
    options: Any, date_format: str | None, are_strict: bool, first: str
) -> dict[str, Spelling]:
    """In order of preference. Strict ones are those that an option or ISO 8601 lays down.

    If the column's `first` cell has a percent or currency sign, every cell must have that one.
    """
    found, decimal, thousands = {}, options.decimal, options.thousands
    if date_format:
        found[GIVEN] = Spelling(TIMES, partial(_formatted, pattern=date_format))
    groups = None if are_strict else thousands
    found[PLAIN] = Spelling(NUMBERS, partial(_marked, decimal=decimal or ".", mark=groups))
    found["flag"] = Spelling((pa.bool_(),), _flags)
    found["ISO 8601"] = Spelling(TIMES, lambda cells: cells)
    if are_strict:
        return found
    sign = next((c for c in first[:40] if c == "%" or unicodedata.category(c) == "Sc"), None)
    for mark in (POINT, COMMA):
        if mark == (decimal or ".") or not (decimal or thousands):
            found[mark] = Spelling(NUMBERS, partial(_typeset, decimal=mark, sign=sign))
    found |= {name: Spelling(TIMES, partial(_dated, pattern=p)) for name, p in _DATES.items()}
    if order := re.match("[^Y]*?%([dm])", date_format or ""):  # it holds for the whole file
        del found[MONTH_FIRST if order[1] == "d" else DAY_FIRST]
    return found


def fitting(cells: pa.Array, ways: dict[str, Spelling]) -> dict[str, Spelling]:
    """Those that the cells fit, each with the types that are left to it."""
    left: dict[str, Spelling] = {}
    for name, way in ways.items():
        if PLAIN in left and name not in (POINT, COMMA):
            continue  # a number is no flag or date
        if PLAIN in left and name == POINT:  # which takes in every plain number
            way = way._replace(kinds=left[PLAIN].kinds)
        elif PLAIN not in left or left[PLAIN].kinds[0] != pa.int64():  # integers fit either mark
            way = way.narrowed(cells[:_PROBE]).narrowed(cells)
        if way.kinds:
            left[name] = way
    return left


def prints_back(cells: pa.Array, way: Spelling) -> bool:
    """Whether each is as Arrow or Python prints its value, which +1 and 1.10 are not."""
    numbers = way.rewrite(cells)
    if way.kinds[0] == pa.int64():
        return all_match(numbers, "^(0|-?[1-9][0-9]*)$")
    others = numbers.filter(pc.not_equal(numbers.cast(pa.float64()).cast(pa.string()), numbers))
    return all(repr(float(text)) == text for text in pc.unique(others).to_pylist())


def date_formats(dates: list[str]) -> list[str]:
    """The formats that fit all of these."""
    found, orders = [], ("dmy", "mdy", "ymd", "dby", "bdy", "dmY", "mdY")
    between = re.split(r"[0-9]+|[^\W\d]{2,}", dates[0])
    for order, clock in product(orders, ("HMS", "IMSp", "IMp")):
        codes = ["", *(f"%{code}" for code in order + clock)]
        pattern = "".join(code + text for code, text in zip(codes, between, strict=False))
        with suppress(ValueError):
            if ("%I" in pattern) == ("%p" in pattern) and _formatted(pa.array(dates), pattern):
                found.append(pattern)
    return list(dict.fromkeys(found))


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    return (pc.ascii_ltrim(cells, "+") if kind == pa.int64() else cells).cast(kind)


def all_match(cells: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(cells, pattern).false_count


def _flags(cells: pa.Array) -> pa.Array:
    if not all_match(cells, "(?i)^(true|false)$"):
        raise ValueError("0 and 1 are numbers")
    return cells


def _marked(cells: pa.Array, decimal: str, mark: str | None, lead: str = "[0-9]{1,3}") -> pa.Array:
    if mark:
        group, point = re.escape(mark), re.escape(decimal)
        grouped = rf"^[-+]?{lead}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}({point}|$)"
        bare = pc.replace_substring(cells, mark, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), bare, cells)
    if decimal != ".":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), decimal, ".")
    return cells


def _typeset(cells: pa.Array, decimal: str, sign: str | None) -> pa.Array:
    """As in a report: a sign such as $, groups of digits, full-width digits, and (5) for -5."""
    if sign:
        pattern = rf"^([-+(\x{{2212}}]?)[{sign}]\pZ*|\pZ*[{sign}](\)?)$"
        if not all_match(cells, pattern):
            raise ValueError("the signs differ")
        cells = pc.replace_substring_regex(cells, pattern, r"\1\2")
    if not all_match(cells, r"^[-+]?[0-9.,]+$"):
        if not all_match(cells, r"^[^²³¹\x{2070}-\x{209f}]*$"):  # or 10² would become 102
            raise ValueError("an exponent is no digit")
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
        cells = pc.replace_substring_regex(cells, r"^\(([0-9].*)\)$|^([0-9].*)-$", r"-\1\2")
        spaced = pc.match_substring_regex(cells, r"^[-+]?[0-9]{1,3}([ '’][0-9]{3})+([.,]|$)")  # noqa: RUF001
        cells = pc.if_else(spaced, pc.replace_substring_regex(cells, "[ '\u2019]", ""), cells)
    if decimal == COMMA and not all_match(cells, r"^[^.]*(\.[0-9]{3})*(,[^.]*)?$"):
        raise ValueError("points between pairs of digits make a date or an address")
    return _marked(cells, decimal, COMMA if decimal == POINT else POINT, "[1-9][0-9]{0,2}")


def _dated(cells: pa.Array, pattern: str) -> pa.Array:
    coded = cells.dictionary_encode()
    found = pc.extract_regex(pc.utf8_lower(coded.dictionary), f"(?i)^{pattern}{_CLOCK}$")
    if found.null_count:
        raise ValueError("not a date")
    year, month, day, hour, half = map(found.field, ("year", "month", "day", "hour", "half"))
    named = pc.index_in(month, pa.array(["", *_MONTHS.split()])).cast(pa.string())
    month, day = (pc.utf8_lpad(part, 2, "0") for part in (pc.coalesce(named, month), day))
    dates = pc.binary_join_element_wise(year, month, day, "-")
    hours = pc.utf8_lpad(hour, 2, "0").cast(pa.int8()).to_numpy()
    is_am, is_pm = (pc.equal(half, word).to_numpy(zero_copy_only=False) for word in ("am", "pm"))
    hours = hours - 12 * (is_am & (hours == 12)) + 12 * (is_pm & (hours < 12))
    zone = pc.replace_substring_regex(found.field("zone"), "z|utc", "Z")
    clock = pc.utf8_lpad(pa.array(hours).cast(pa.string()), 2, "0"), found.field("rest"), zone
    timed = pc.binary_join_element_wise(dates, "T", *clock, "")
    return pc.if_else(pc.equal(hour, ""), dates, timed).take(coded.indices)


def _formatted(cells: pa.Array, pattern: str) -> pa.Array:
    """Python's parser, since Arrow's reads 30 February as a day in March."""
    coded, length = cells.dictionary_encode(), None if re.search("%[HIXc]", pattern) else 10
    moments = (datetime.strptime(cell, pattern) for cell in coded.dictionary.to_pylist())
    return pa.array([at.isoformat()[:length] for at in moments], pa.string()).take(coded.indices)
