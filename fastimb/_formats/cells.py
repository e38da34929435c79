"""The type of a CSV column, settled from all of its cells.

Cells are read as text first. Each way of writing numbers or dates is a rewriting into Arrow's own,
which raises a ValueError at a cell that is not written so. A column that is nearly numbers or dates
is an error, since as text it would be resampled as categories without a word.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._engine.notices import setting

CARRIED, CATEGORICAL, TARGET = "carried", "categorical", "target"  # these may hold any text
option = partial(setting, "CsvOptions")

# Narrowest first. A column gets the first type that every cell fits.
_NUMBERS = (pa.int64(), pa.float64())
_TIMES = (pa.date32(), *(pa.timestamp(u, zone) for zone in (None, "UTC") for u in ("us", "ns")))
_PLAIN, _POINT, _COMMA, _GIVEN = "plain", ".", ",", "given"  # spellings
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"]
_PROBE = 16  # cells that are tried first, since many fail slowly
_SAMPLE = 200  # distinct cells, by which a column looks like numbers or does not
_MOST_LEVELS = 20
_BAND = r"^[<>≤≥].*[0-9]|[0-9] ?(\+|or \pL+)$|^[0-9.]+ ?(\p{Pd}|to) ?[0-9.]+$|^'[0-9]+'$"
_LEAD = r"['=\x22(+\-\x{2212}<>\p{Sc}\pZ]*"
_UNIT = r"(\pZ?[%\p{Sc}]|\pZ[\pL°/]{1,4})"
_NUMBER = rf"^{_LEAD}[.,]?[0-9][0-9.,'\x{{2019}}_\pZ]*([eE][-+]?[0-9]+)?{_UNIT}?[)\-\x22']?$"
_DATE = (
    r"^([0-9]{1,4}[-/. ]+([0-9]{1,2}|\pL{3,9})|\pL{3,9}\.? [0-9]{1,2})[-/., ]+[0-9]{2,4}"
    r"([T ,]+[0-9]{1,2}:[0-9].*)?$"
)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DAY = "(?P<day>[0-9]{1,2})"
_MONTH = "(?P<month>[0-9]{1,2})"
_YEAR = "(?P<year>[0-9]{4})"
_NAMED = r"(?P<month>[a-z]{3})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_CLOCK = (
    r"(?:[T ,]+(?P<hour>[0-9]{1,2})(?P<rest>:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?) ?"
    r"(?P<half>[ap]m)? ?(?P<zone>z|utc|[-+][0-9:]{2,5})?)?"
)
_DATES = {
    "ymd": f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    "dmy": f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "mdy": f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
    "dby": rf"{_DAY}\.?[-/ ]?{_NAMED}[-/, ]*{_YEAR}",
    "bdy": f"{_NAMED}[-/ ]{_DAY}[-/, ]+{_YEAR}",
}
_OF_NOTE = {
    "code": "^[-+]?0[0-9xX]",  # among numbers
    "padded": "^0[0-9]+$",  # in a column that starts as numbers
    "long": "^[-+]?[0-9]{16,}$",
    "fraction": "[^-+0-9]",
    "marked": "[.,]",
    "short": "^-?[0-9]{1,3}$",
    "whole": "^-?[0-9]+$",
    "point zero": "[.,]0$",
}


class _Spelling(NamedTuple):
    kinds: tuple[pa.DataType, ...]
    rewrite: Callable[[pa.Array], pa.Array] = lambda cells: cells

    def narrowed(self, cells: pa.Array) -> "_Spelling":
        """To the types that these cells fit."""
        kinds = []
        with suppress(ValueError):
            if self.kinds:
                cells = self.rewrite(cells)
            for kind in self.kinds:
                with suppress(ValueError):
                    _cast(cells, kind)
                    kinds.append(kind)
        return self._replace(kinds=tuple(kinds))


@dataclass
class TextColumn:
    """Call `observe` on every block, then `settle`; then `convert` gives any block its type.

    It keeps the spellings and types that every cell so far fits. If those that are left give
    different values, the column is ambiguous.
    """

    name: str
    role: str | None
    options: Any

    def __post_init__(self) -> None:
        self.type = pa.string()
        self.is_empty = True
        self.holds_its_name = self.has_point_zero = False
        self._sample = pa.array([], pa.string())
        self._ways = {_PLAIN: _Spelling(_NUMBERS)}
        self._first: dict[str, str] = {}  # of the cells of note

    def observe(self, cells: pa.Array, first_row: int, file: object) -> None:
        self.is_empty &= cells.null_count == len(cells)
        present = self._present(cells)
        if not (filled := present.drop_null()):
            return
        if not self._sample:
            self._ways = _spellings(self.options, self.role, str(filled[0]))
        if len(self._sample) < _SAMPLE:
            distinct = pc.utf8_slice_codeunits(filled.unique()[:_SAMPLE], 0, 60)
            self._sample = pa.concat_arrays([self._sample, distinct]).unique()
        self.holds_its_name |= self.role == TARGET and filled.index(self.name).as_py() >= 0
        before = self._ways
        self._ways = _fitting(filled, before)
        if before and not self._ways:  # the search is slow, and wanted only for a message
            self._misfit = present, before, first_row, file
            if _PLAIN in before:
                self._note(filled, "padded")
        if self.role and _PLAIN in self._ways:
            if _prints_back(filled, self._ways[_PLAIN]):
                self._note(filled, "long", "whole", "point zero")
            else:
                del self._ways[_PLAIN]
        elif self._ways.keys() & {_PLAIN, _POINT, _COMMA}:
            self._note(filled, "code", "long", "fraction")
        if self._ways.keys() >= {_POINT, _COMMA}:
            self._note(filled, "short")
            if "fraction" in self._first:
                self._note(filled, "marked")

    @property
    def decimal_marks(self) -> set[str]:
        """The one that this column proves the file to use, if any."""
        marks = self._ways.keys() & {_POINT, _COMMA}
        return {m for m in marks if len(marks) == 1 and self._ways[m].kinds[0] == pa.float64()}

    def settle(self, marks: Collection[str], doubts_points: bool) -> None:
        """`marks` are the decimal marks of the whole file. If it `doubts_points`, 1.234 among
        whole numbers might mean 1234."""
        first = self._first
        name = next(iter(self._ways), "")
        if name != _GIVEN and first.keys() & {"code", "padded"}:
            return
        if not name:
            if self.role is None and self._looks_like_numbers():
                raise self._misfit_error()
            return
        way = self._ways[self._unambiguous(name, marks, doubts_points)]
        if way.kinds[0] == pa.float64():
            if {"long", "fraction"} <= first.keys() and self.role is None:
                raise self._error(f"mixes fractions with {first['long']}, which no float holds.")
            if "long" in first or {"whole", "point zero"} <= first.keys() or self._are_names():
                return
            self.has_point_zero = self.role == CARRIED and "point zero" in first
        self._way = way
        self.type = way.kinds[0]

    def convert(self, cells: pa.Array) -> pa.Array:
        if self.type != pa.string():
            return _cast(self._way.rewrite(self._present(cells)), self.type)
        return self._present(cells) if self.role == TARGET else cells

    def could_hold_its_name(self) -> bool:
        """Once it is settled. Where it holds integers, a fraction will do."""
        if self.type == pa.string():
            return self.role != TARGET or self.holds_its_name
        way = self._way._replace(kinds=(self.type, pa.float64()))
        return bool(way.narrowed(self._present(pa.array([self.name]))).kinds)

    def _note(self, cells: pa.Array, *kinds: str) -> None:
        for what in kinds:
            if what not in self._first and (found := _matching(cells, _OF_NOTE[what])):
                self._first[what] = str(found[0])[:60]

    def _present(self, cells: pa.Array) -> pa.Array:
        """NA is missing among numbers and labels. Among other text it may be Namibia."""
        bare = pc.utf8_trim_whitespace(cells)
        missing = _MISSING + ["?"] * (self.role == TARGET)
        return nulled(cells if self.role in (TARGET, CATEGORICAL) else bare, bare, missing)

    def _are_names(self) -> bool:
        """Fractions that name categories, or a few classes. A target of many is a quantity."""
        if self.role == TARGET and len(self._sample) <= _MOST_LEVELS:
            return not _all_match(self._sample, "^-?[0-9]+[.,]0$")
        return self.role == CATEGORICAL

    def _looks_like_numbers(self) -> bool:
        """A few levels such as 1, 2 and 3+, or 8 GB and 16 GB, are categories."""
        sample = self._sample
        are_levels = _matching(sample, _BAND) or _all_match(sample, r"^[0-9.]+ \pL+$")
        if are_levels and len(sample) <= _MOST_LEVELS:
            return False
        return 2 * len(_matching(sample, f"{_NUMBER}|{_DATE}")) >= len(sample)

    def _unambiguous(self, name: str, marks: Collection[str], doubts_points: bool) -> str:
        if name == "dmy" and "mdy" in self._ways:
            raise self._error(
                f"holds {str(self._sample[0])!r}, and no date that tells day from month. "
                f"{self._date_advice()}"
            )
        if name == _COMMA and _POINT in marks:
            raise self._error("needs a decimal comma, but other columns have a decimal point.")
        if "marked" not in self._first or not self._ways.keys() >= {_POINT, _COMMA}:
            return name
        if marks == {_COMMA}:
            return _COMMA
        if (doubts_points and "short" in self._first) if name == _PLAIN else marks != {_POINT}:
            raise self._error(
                f"holds {self._first['marked']!r}, whose mark may stand before decimals or between "
                f"thousands. Pass {option(decimal='.')} or {option(decimal=',', thousands='.')}."
            )
        return name

    def _misfit_error(self) -> ValueError:
        cells, ways, row, file = self._misfit
        at = bisect_left(range(len(cells)), True, key=lambda i: not _fitting(cells[: i + 1], ways))
        cell = str(cells[at])[:60]
        advice = (
            f"If that means a missing value, pass {option(null=[cell])}. If the row holds units, "
            f"totals or a second header, delete it. Name other marks with {option(decimal=...)} or "
            f"{option(thousands=...)}, and remove units."
        )
        return self._error(
            f"looks like numbers or dates, from {str(self._sample[0])!r} on, but holds {cell!r} in "
            f"data row {row + at:,} of {file}. "
            f"{self._date_advice() if _matching(cells[at : at + 1], _DATE) else advice}"
        )

    def _date_advice(self) -> str:
        between = re.split(r"[0-9]+|[^\W\d]{2,}", str(self._sample[0]))
        found = {}
        for order, clock in product([*_DATES, "dmY", "mdY"], ("HMS", "IMSp", "IMp")):
            codes = ["", *(f"%{code}" for code in order + clock)]
            pattern = "".join(code + text for code, text in zip(codes, between, strict=False))
            with suppress(ValueError):
                if ("%I" in pattern) == ("%p" in pattern) and _formatted(self._sample, pattern):
                    found[pattern] = option(date_format=pattern)
        advice = " or else ".join(found.values()) or option(date_format=...)
        return f"If all have one form, pass {advice}."

    def _error(self, fault: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} {fault} To read it as text, pass "
            f"{setting(categorical=[self.name])} or {setting(carry=[self.name])}."
        )


def nulled(cells: pa.Array, judged: pa.Array, missing: list[str]) -> pa.Array:
    mask = pc.is_in(judged, pa.array(missing))
    return pc.if_else(mask, None, cells) if mask.true_count else cells


def _spellings(options: Any, role: str | None, first: str) -> dict[str, _Spelling]:
    """In order of preference. A column with a role has those that an option or ISO 8601 lays down.

    If the column's `first` cell has a percent or currency sign, every cell must have that one.
    """
    found = {}
    decimal = options.decimal or _POINT
    thousands = None if role else options.thousands
    if options.date_format and role != TARGET:
        found[_GIVEN] = _Spelling(_TIMES, partial(_formatted, pattern=options.date_format))
    found[_PLAIN] = _Spelling(_NUMBERS, partial(_marked, decimal=decimal, mark=thousands))
    found["flag"] = _Spelling((pa.bool_(),), partial(_only, pattern="(?i)^(true|false)$"))
    found["ISO 8601"] = _Spelling(_TIMES)
    if role:
        return found
    sign = next((c for c in first[:40] if c == "%" or unicodedata.category(c) == "Sc"), None)
    for mark in (_POINT, _COMMA):
        if mark == decimal or not (options.decimal or thousands):
            found[mark] = _Spelling(_NUMBERS, partial(_typeset, decimal=mark, sign=sign))
    found |= {name: _Spelling(_TIMES, partial(_dated, pattern=p)) for name, p in _DATES.items()}
    if order := re.match("[^Y]*?%([dm])", options.date_format or ""):  # for the whole file
        del found["mdy" if order[1] == "d" else "dmy"]
    return found


def _fitting(cells: pa.Array, ways: dict[str, _Spelling]) -> dict[str, _Spelling]:
    """Those that the cells fit, each with the types that are left to it."""
    left: dict[str, _Spelling] = {}
    for name, way in ways.items():
        plain = left.get(_PLAIN)
        if plain and name not in (_POINT, _COMMA):
            continue  # a number is no flag or date
        if plain and name == _POINT:  # which takes in every plain number
            way = way._replace(kinds=plain.kinds)
        elif not plain or plain.kinds[0] != pa.int64():  # integers fit either mark
            way = way.narrowed(cells[:_PROBE]).narrowed(cells)
        if way.kinds:
            left[name] = way
    return left


def _prints_back(cells: pa.Array, way: _Spelling) -> bool:
    """Whether each is as Arrow or Python prints its value, which +1 and 1.10 are not."""
    numbers = way.rewrite(cells)
    printed = _cast(numbers, way.kinds[0]).cast(pa.string())
    others = numbers.filter(pc.not_equal(printed, numbers)).unique().to_pylist()
    return all(way.kinds[0] == pa.float64() and repr(float(text)) == text for text in others)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    return (pc.ascii_ltrim(cells, "+") if kind == pa.int64() else cells).cast(kind)


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pc.match_substring_regex(cells, pattern))


def _all_match(cells: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(cells, pattern).false_count


def _only(cells: pa.Array, pattern: str) -> pa.Array:
    if not _all_match(cells, pattern):
        raise ValueError(pattern)
    return cells


def _marked(cells: pa.Array, decimal: str, mark: str | None, lead: str = "[0-9]{1,3}") -> pa.Array:
    if mark:
        group = re.escape(mark)
        point = re.escape(decimal)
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
        cells = pc.replace_substring_regex(_only(cells, pattern), pattern, r"\1\2")
    if not _all_match(cells, r"^[-+]?[0-9.,]+$"):
        _only(cells, r"^[^²³¹\x{2070}-\x{209f}]*$")  # or 10² would become 102
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
        cells = pc.replace_substring_regex(cells, r"^\(([0-9].*)\)$|^([0-9].*)-$", r"-\1\2")
        spaced = pc.match_substring_regex(cells, r"^[-+]?[0-9]{1,3}([ '’][0-9]{3})+([.,]|$)")  # noqa: RUF001
        cells = pc.if_else(spaced, pc.replace_substring_regex(cells, "[ '\u2019]", ""), cells)
    if decimal == _COMMA:  # points between pairs of digits make a date or an address
        _only(cells, r"^[^.]*(\.[0-9]{3})*(,[^.]*)?$")
    return _marked(cells, decimal, _COMMA if decimal == _POINT else _POINT, "[1-9][0-9]{0,2}")


def _dated(cells: pa.Array, pattern: str) -> pa.Array:
    coded = cells.dictionary_encode()
    found = pc.extract_regex(pc.utf8_lower(coded.dictionary), f"(?i)^{pattern}{_CLOCK}$")
    if found.null_count:
        raise ValueError(pattern)
    year, month, day, hour, half = map(found.field, ("year", "month", "day", "hour", "half"))
    named = pc.index_in(month, pa.array(["", *_MONTHS.split()])).cast(pa.string())
    month, day = (pc.utf8_lpad(part, 2, "0") for part in (pc.coalesce(named, month), day))
    dates = pc.binary_join_element_wise(year, month, day, "-")
    hours = pc.utf8_lpad(hour, 2, "0").cast(pa.int8()).to_numpy()
    is_am, is_pm = (pc.equal(half, word).to_numpy(zero_copy_only=False) for word in ("am", "pm"))
    hours = hours - 12 * (is_am & (hours == 12)) + 12 * (is_pm & (hours < 12))
    zone = pc.replace_substring_regex(found.field("zone"), "z|utc", "Z")
    padded = pc.utf8_lpad(pa.array(hours).cast(pa.string()), 2, "0")
    timed = pc.binary_join_element_wise(dates, "T", padded, found.field("rest"), zone, "")
    return pc.if_else(pc.equal(hour, ""), dates, timed).take(coded.indices)


def _formatted(cells: pa.Array, pattern: str) -> pa.Array:
    """Python's parser, since Arrow's reads 30 February as a day in March."""
    coded = cells.dictionary_encode()
    length = None if re.search("%[HIXc]", pattern) else 10
    moments = (datetime.strptime(cell, pattern) for cell in coded.dictionary.to_pylist())
    return pa.array([at.isoformat()[:length] for at in moments], pa.string()).take(coded.indices)
