"""The type of a CSV column, settled from all of its cells.

Cells are read as text first. A column that is nearly numbers or dates is an error, since as text
it would be resampled as categories without a word.
"""

from bisect import bisect_left
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._engine.notices import setting
from .spellings import (
    COMMA,
    DAY_FIRST,
    GIVEN,
    MONTH_FIRST,
    PLAIN,
    POINT,
    Spelling,
    all_match,
    cast,
    date_formats,
    fitting,
    prints_back,
    spellings,
)

CARRIED, CATEGORICAL, TARGET = "carried", "categorical", "target"  # these may hold any text
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"]
_SAMPLE = 200  # distinct cells, by which a column looks like numbers or does not
_MOST_LEVELS = 20
_BAND = r"^[<>≤≥].*[0-9]|[0-9] ?(\+|or \pL+)$|^[0-9.]+ ?(\p{Pd}|to) ?[0-9.]+$|^'[0-9]+'$"
_DIGITS = r"[0-9][0-9.,'\x{2019}_\pZ]*"
_UNIT = r"(\pZ?[%\p{Sc}]|\pZ[\pL°/]{1,4})"
_NUMBER = (
    rf"^['=\x22(+\-\x{{2212}}<>\p{{Sc}}\pZ]*[.,]?{_DIGITS}([eE][-+]?[0-9]+)?{_UNIT}?[)\-\x22']?$"
)
_DATE = (
    r"^([0-9]{1,4}[-/. ]+([0-9]{1,2}|\pL{3,9})|\pL{3,9}\.? [0-9]{1,2})[-/., ]+[0-9]{2,4}"
    r"([T ,]+[0-9]{1,2}:[0-9].*)?$"
)


class TextColumn:
    """Call `observe` on every block, then `settle`; then `convert` gives any block its type.

    It keeps the spellings and types that every cell so far fits. If those that are left give
    different values, the column is ambiguous.
    """

    def __init__(self, name: str, role: str | None, options: Any) -> None:
        self.name, self._role, self._options, self.type = name, role, options, pa.string()
        self.is_empty, self.holds_its_name, self.has_point_zero = True, False, False
        self._sample, self._all_digits = pa.array([], pa.string()), True
        self._ways: dict[str, Spelling] = {}
        self._first: dict[str, str] = {}  # cells of note, each with its place

    def observe(self, cells: pa.Array, first_row: int, file: str) -> None:
        self.is_empty &= cells.null_count == len(cells)
        present = self._present(cells)
        if not len(filled := present.drop_null()):
            return

        def shown(at: int) -> str:
            row = first_row + pc.indices_nonzero(present.is_valid())[at].as_py()
            return f"{str(filled[at])[:60]!r} in data row {row:,}{file and ' of '}{file}"

        def note(what: str, pattern: str) -> None:
            if what not in self._first:
                at = pc.index(pc.match_substring_regex(filled, pattern), True).as_py()
                self._first |= {what: shown(at)} if at >= 0 else {}

        if not self._first:
            date_format = None if self._role == TARGET else self._options.date_format
            self._ways = spellings(self._options, date_format, bool(self._role), str(filled[0]))
            self._first["any"] = shown(0)
        if len(self._sample) < _SAMPLE:
            distinct = pc.utf8_slice_codeunits(pc.unique(filled)[:_SAMPLE], 0, 60)
            self._sample = pc.unique(pa.concat_arrays([self._sample, distinct]))
        before, self._ways = self._ways, fitting(filled, self._ways)
        if before and not self._ways:  # the search is slow, and wanted only for a message
            self._misfit = filled, before, shown
        if self._role and PLAIN in self._ways:
            note("point zero", "[.,]0$")
            note("whole", "^-?[0-9]+$")
            if not prints_back(filled, self._ways[PLAIN]):
                del self._ways[PLAIN]
        self.holds_its_name |= self._role == TARGET and pc.index(filled, self.name).as_py() >= 0
        if self._ways.keys() & {PLAIN, POINT, COMMA}:
            note("code", "^[-+]?0[0-9xX]")
            note("long", "^[-+]?[0-9]{16,}$")
        elif self._all_digits and before:
            note("code", "^0[0-9]+$")
        self._all_digits = self._all_digits and all_match(filled, "^[-+]?[0-9]+$")
        if not self._all_digits and self._ways.keys() >= {POINT, COMMA}:
            note("marked", "[.,]")
        if self._ways.keys() >= {PLAIN, COMMA}:
            note("short", "^-?[0-9]{1,3}$")

    @property
    def decimal_marks(self) -> set[str]:
        """The one that this column proves the file to use, if any."""
        marks = self._ways.keys() & {POINT, COMMA}
        return {m for m in marks if len(marks) == 1 and self._ways[m].kinds[0] == pa.float64()}

    def settle(self, marks: Collection[str], doubts_points: bool) -> None:
        """`marks` are the decimal marks of the whole file. If it `doubts_points`, 1.234 among
        whole numbers might mean 1234."""
        first, name = self._first, next(iter(self._ways), "")
        if not first:
            self._way, self.type = Spelling((pa.int64(),), lambda cells: cells), pa.int64()
            return
        is_whole = bool(name) and self._ways[name].kinds[0] == pa.int64()
        if name != GIVEN and ("code" in first or (self._all_digits and not is_whole)):
            return  # leading zeros, or more digits than an integer holds
        if not name:
            if self._role is None and self._looks_like_numbers():
                raise ValueError(self._misfit_message())
            return
        way = self._ways[self._unambiguous(name, marks, doubts_points)]
        if way.kinds[0] == pa.float64():
            if "long" in first and self._role is None:
                raise ValueError(
                    f"Column {self.name!r} mixes fractions with {first['long']}, whose last "
                    f"digits a float would lose. {self._as_text()}"
                )
            if "long" in first or {"whole", "point zero"} <= first.keys() or self._are_names():
                return
            self.has_point_zero = self._role == CARRIED and "point zero" in first
        self._way, self.type = way, way.kinds[0]

    def convert(self, cells: pa.Array) -> pa.Array:
        if self.type != pa.string():
            return cast(self._way.rewrite(self._present(cells)), self.type)
        return self._present(cells) if self._role == TARGET else cells

    def could_hold(self, text: str) -> bool:
        """Once it is settled. Where it holds integers, a fraction will do."""
        if self.type == pa.string():
            return True
        way = self._way._replace(kinds=(self.type, pa.float64()))
        return bool(fitting(self._present(pa.array([text])), {GIVEN: way}))

    def _present(self, cells: pa.Array) -> pa.Array:
        """NA is missing among numbers and labels. Among other text it may be Namibia."""
        bare = pc.utf8_trim_whitespace(cells)
        missing = _MISSING + ["?"] * (self._role == TARGET)
        return nulled(cells if self._role in (TARGET, CATEGORICAL) else bare, bare, missing)

    def _are_names(self) -> bool:
        """Fractions that name categories, or a few classes. A target of many is a quantity."""
        if self._role == TARGET and len(self._sample) <= _MOST_LEVELS:
            return not all_match(self._sample, "^-?[0-9]+[.,]0$")
        return self._role == CATEGORICAL

    def _looks_like_numbers(self) -> bool:
        """A few levels such as 1, 2 and 3+, or 8 GB and 16 GB, are categories."""
        sample = self._sample
        has_band = pc.match_substring_regex(sample, _BAND).true_count
        if len(sample) <= _MOST_LEVELS and (has_band or all_match(sample, r"^[0-9.]+ \pL+$")):
            return False
        return 2 * pc.match_substring_regex(sample, f"{_NUMBER}|{_DATE}").true_count >= len(sample)

    def _unambiguous(self, name: str, marks: Collection[str], doubts_points: bool) -> str:
        first, ways = self._first, self._ways
        if name == DAY_FIRST and MONTH_FIRST in ways:
            raise ValueError(
                f"Column {self.name!r} holds {first['any']}, and none of its dates tells the day "
                f"from the month. {self._date_advice()} {self._as_text()}"
            )
        if name == COMMA and POINT in marks:
            raise ValueError(
                f"Column {self.name!r} holds {first['any']} and needs a decimal comma, but other "
                f"columns have a decimal point. Write them alike. {self._as_text()}"
            )
        if "marked" not in first or not ways.keys() >= {POINT, COMMA}:
            return name
        if marks == {COMMA}:
            return COMMA
        if (doubts_points and "short" in first) if name == PLAIN else marks != {POINT}:
            raise ValueError(
                f"Column {self.name!r} holds {first['marked']}, where the mark may stand before "
                f"decimals or between thousands. Pass {setting('CsvOptions', decimal='.')} or else "
                f"{setting('CsvOptions', decimal=',', thousands='.')}"
            )
        return name

    def _misfit_message(self) -> str:
        cells, ways, shown = self._misfit
        at = bisect_left(range(len(cells)), True, key=lambda i: not fitting(cells[: i + 1], ways))
        if all_match(cells[at : at + 1], _DATE):
            advice = self._date_advice()
        elif all_match(cells[at : at + 1], _NUMBER):
            advice = (
                f"It starts with {self._first['any']}. Name its marks, such as "
                f"{setting('CsvOptions', decimal=',')} or {setting('CsvOptions', thousands=',')}, "
                "or remove its unit or sign."
            )
        else:
            advice = (
                "If that means a missing value, pass "
                f"{setting('CsvOptions', null=[str(cells[at])[:60]])}. "
                "If the row holds units, totals or a second header, delete it."
            )
        return (
            f"Column {self.name!r} looks like numbers or dates, but holds {shown(at)}. {advice} "
            f"{self._as_text()}"
        )

    def _date_advice(self) -> str:
        formats = date_formats(self._sample.to_pylist())
        found = [setting("CsvOptions", date_format=each) for each in formats]
        if not found:
            advice = setting("CsvOptions", date_format=...)
            return f"Write every date in one form, and name it with {advice}."
        return f"If all have one form, pass {' or else '.join(found)}."

    def _as_text(self) -> str:
        name = [self.name]
        return f"To read it as text, pass {setting(categorical=name)} or {setting(carry=name)}."


def nulled(cells: pa.Array, judged: pa.Array, missing: list[str]) -> pa.Array:
    mask = pc.is_in(judged, pa.array(missing))
    return pc.if_else(mask, None, cells) if mask.true_count else cells
