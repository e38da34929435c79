"""CSV files as one table. Their text is kept in scratch space until the types are settled."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from .._engine.notices import warn
from .._engine.parameters import FLAG, NONE, Rule, check_parameters, whole
from .._extras import require
from .._jobs.scratch import Spilled, SpillFiles
from ..tables._blocks import require_distinct
from . import hive
from .cells import CARRIED, CATEGORICAL, TARGET, TextColumn, option
from .listing import DataFile
from .records import CsvFile
from .schemas import noted
from .selection import Selection
from .streams import SpilledSource

_DUCKDB = {"threads": 1, "autoinstall_known_extensions": False, "temp_directory": ""}
_MOMENT = datetime(2024, 11, 30, tzinfo=UTC)
_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_CHARACTER = NONE | Rule(
    "one character, other than a digit, a double quote or a line end",
    lambda value: isinstance(value, str) and re.fullmatch(r'[^\d"\r\n\0]', value) is not None,
)


def _is_encoding(name: str) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        return bool("a".encode(name))
    return False


def _is_date_format(pattern: str) -> bool:
    with suppress(TypeError, ValueError, re.error):
        return datetime.strptime(_MOMENT.strftime(pattern), pattern).year == _MOMENT.year
    return False


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """How a CSV file is written.

    Parameters
    ----------
    delimiter : str, default=None
        None means the comma, semicolon, tab or bar that sets the target apart in the header.
    decimal : str, default=None
        The decimal mark. None means a point or a comma, whichever the numbers prove.
    thousands : str, default=None
        The mark between groups of digits. None means any that leaves no doubt.
    encoding : str, default=None
        None means UTF-8, or UTF-16 if the file starts with its byte-order mark.
    skip_rows : int, default=0
        Lines to pass over. A title above the line that names the target needs no such count.
    null : sequence of str, default=()
        Cells that mean a missing value, besides empty ones.
    header : bool, default=None
        False reads every line as a row, and names the columns column1, column2 and so on. None
        expects a header, and refuses one that looks like a row; True does not.
    date_format : str, default=None
        For `datetime.strptime`, such as "%d/%m/%Y". None reads the dates that leave no doubt.

    Notes
    -----
    A column's type is settled from all of its cells. Where two readings fit, or a column is nearly
    all numbers or dates, the error names the column, the value and the option to set.

    - Semicolons, tabs, bars, a byte-order mark, any line ends, empty rows, and a title or `sep=`
      line above the header need no option. A row with too many or too few fields is an error, and
      so is one of over 1 MiB. A row of units or totals is left out with a warning if it has no
      label.
    - Quotes may be doubled, or escaped with a backslash as Spark does. Single quotes count if the
      first 200 lines have no double ones. Between tabs or bars, a quotation mark is part of the
      text unless the whole file reads as quoted cells.
    - Spaces around a cell are dropped, unless they are inside quotes or the column is carried.
    - A first column with no name, such as R's row names, keeps the empty name. Others are called
      "Unnamed: 2" and so on, or left out if they have no cells.
    - `1,5`, `1 234.5` and `(2.25)` are numbers, and so are `45%` and `$5.00` if every cell has the
      same sign. `1,200` with no other clue needs `decimal` or `thousands`.
    - Codes with leading zeros, or too long for an integer, stay text. Up to 20 bands, such as `1`,
      `2` and `3+`, are categories.
    - `31.01.2024`, `2024/01/31` and `Jan 31, 2024` are dates. If all dates are like `01/02/2024`,
      or years have two digits, they need `date_format`.
    - `NA`, `n/a`, `null` and `NaN` are missing among numbers, and are text among text. In the
      target they are missing labels, and so is `?`.
    - The target, and carried or categorical columns, are numbers only if every cell prints back as
      it was typed, so `250.1` and `250.10` stay two codes. Fractions in a category, or in a target
      of up to 20 classes, stay text.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastimb.files import CsvOptions, inspect
    >>> _ = Path("prices.csv").write_text("price;sold\\n1,5;no\\n?;no\\n2,25;yes\\n")
    >>> found = inspect("prices.csv", "sold", csv=CsvOptions(decimal=",", null=["?"]))
    >>> found["columns"][0]
    {'name': 'price', 'type': 'double', 'role': 'number'}
    """

    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip_rows: int = 0
    null: Sequence[str] = ()
    header: bool | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        nulls = (self.null,) if isinstance(self.null, str) else tuple(map(str, self.null))
        object.__setattr__(self, "null", nulls)
        rules = {
            "delimiter": _CHARACTER,
            "decimal": _CHARACTER,
            "thousands": _CHARACTER,
            "encoding": NONE | Rule("an encoding such as 'cp1252'", _is_encoding),
            "skip_rows": whole(0),
            "header": NONE | FLAG,
            "date_format": NONE | Rule("a format with a year, such as '%d/%m/%Y'", _is_date_format),
        }
        check_parameters(self, rules)
        unlike = Rule("unlike the decimal mark", lambda mark: mark != (self.decimal or "."))
        unlike.check("The thousands mark", self.thousands)


class CsvInput(SpilledSource):
    held_bytes = 60 * 10**6  # DuckDB's code, and what its allocator keeps

    def __init__(
        self, parts: list[DataFile], options: CsvOptions, selection: Selection, spill: SpillFiles
    ) -> None:
        target = selection.target
        files = {part: CsvFile(part.place, options, selection) for part in parts}
        stored = {name: pa.string() for file in files.values() for name in file.names}
        parts, selection = hive.partitioned(parts, pa.schema(stored), selection)
        keyed = list(parts[0].keys)
        names = [*stored, *keyed]
        none = f" If the file has no header, pass {option(header=False)}."
        hint = f"{none} If the header is lower down, pass {option(skip_rows=...)}."
        needed = selection.needed(names, "" if target in names else hint)
        roles = dict.fromkeys(selection.categorical, CATEGORICAL) | {target: TARGET}
        roles |= dict.fromkeys(selection.carry, CARRIED)
        columns = {n: TextColumn(n, roles.get(n), options) for n in needed if n in stored}
        texts = {}
        unnamed = set()
        with require("duckdb", "files", "Reading CSV").connect(config=_DUCKDB) as database:
            for part in parts:
                file = files[part]
                unnamed |= file.unnamed
                require_distinct(file.names, none)
                if target not in file.names + keyed:
                    raise ValueError(f"{file.place} has no column {target!r}, or no header.")
                blocks = texts[part] = file.spilled(database, spill)
                _leave_out_units_and_totals(blocks, file, target, spill)
                row = 1
                for block in map(Spilled.mapped, blocks):
                    for name in columns.keys() & file.names:
                        columns[name].observe(block[name].combine_chunks(), row, file.place)
                    row += len(block)
        first = files[parts[0]]
        marks = {mark for column in columns.values() for mark in column.decimal_marks}
        for name, column in columns.items():
            column.settle(marks, doubts_points=first.delimiter != ",")
            stored[name] = column.type
            # A delimiter at the end of every line adds a column with no name and no cells.
            if name in unnamed and column.is_empty:
                del stored[name]
        named = [column for column in columns.values() if column.name not in unnamed]
        heads = [column.name for column in named]
        is_counted = len(heads) > 2 and heads == list(map(str, range(len(heads))))  # by pandas
        may_be_row = options.header is None and target in heads and not is_counted
        if may_be_row and all(map(TextColumn.could_hold_its_name, named)):
            raise ValueError(
                f"{first.place} seems to have no header: {first.delimiter.join(first.names)[:60]!r}"
                f" looks like a row. Pass {option(header=False)} and name the target by its place, "
                f"such as column1; or {option(header=True)} if that is the header."
            )
        schema = noted(pa.schema(stored), pointed=[n for n in columns if columns[n].has_point_zero])
        contents = {part: (schema, _typed(texts[part], columns)) for part in parts}
        super().__init__(contents, selection, spill)


def _typed(blocks: list[Spilled], columns: dict[str, TextColumn]) -> Iterator[pa.Table]:
    while blocks:  # so that the text's scratch space is freed on the way
        block = blocks.pop(0).mapped()
        cells = dict(zip(block.column_names, block.columns, strict=True))
        for name in cells.keys() & columns:
            cells[name] = columns[name].convert(cells[name].combine_chunks())
        yield pa.table(cells)


def _leave_out_units_and_totals(
    blocks: list[Spilled], file: CsvFile, target: str, spill: SpillFiles
) -> None:
    """A row with no label could not be resampled, so leaving it out loses nothing."""
    if not blocks:
        return
    bottom = blocks[-1].mapped()
    first = blocks[0].mapped()[:1].to_pylist()[0]
    last = bottom[-1:].to_pylist()[0]
    for name, text in last.items():
        if _TOTALS.fullmatch(text or "") and bottom[name].to_pylist().count(text) == 1:
            found = f"The last row of {file.place} seems to be totals: {name!r} holds {text!r}."
            if last.get(target, "in a folder's name"):
                raise ValueError(f"{found} Delete it, or if it is data move it up.")
            warn(f"{found} It has no label, and is left out.")
            blocks[-1] = spill.put(bottom[:-1])
            break
    units, later = (" ".join(filter(None, row.values())) for row in (first, last))
    if first.get(target, "") is None and re.search(r"\d", later) and not re.search(r"\d", units):
        warn(f"The row of units {units[:60]!r} in {file.place} has no label, and is left out.")
        blocks[0] = spill.put(blocks[0].mapped()[1:])
