"""CSV files as one table. Their text is kept in scratch space until the types are settled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from .._engine.notices import setting, warn
from .._engine.parameters import FLAG, NONE, Rule, check_parameters, whole
from .._extras import require
from .._jobs.scratch import Spilled, SpillFiles
from . import hive
from .cells import CARRIED, CATEGORICAL, TARGET, TextColumn
from .listing import Listed
from .records import CsvFile
from .schemas import conformed, noted
from .selection import Selection, require_distinct
from .streams import SpilledSource

_DUCKDB = {"threads": 1, "autoinstall_known_extensions": False, "temp_directory": ""}
_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_CHARACTER = Rule(
    "one character, other than a digit, a double quote or a line end",
    lambda value: isinstance(value, str) and re.fullmatch(r'[^\d"\r\n\0]', value) is not None,
)


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _is_date_format(pattern: str) -> bool:
    moment = datetime(2024, 11, 30, tzinfo=UTC)
    try:
        return datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
    except (TypeError, ValueError, re.error):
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
            "delimiter": NONE | _CHARACTER,
            "decimal": NONE | _CHARACTER,
            "thousands": NONE | _CHARACTER,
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
        self, parts: Sequence[Listed], options: CsvOptions, selection: Selection, spill: SpillFiles
    ) -> None:
        target, keys = selection.target, hive.keys_of(parts, pa.schema([]))
        files = [CsvFile(part.place, options, selection) for part in parts]
        stored = list(dict.fromkeys(name for file in files for name in file.names))
        keyed = [name for name in keys[0] if name not in stored]
        none = f" If the file has no header, pass {setting('CsvOptions', header=False)}."
        hint = f"{none} If the header is lower down, pass {setting('CsvOptions', skip_rows=...)}."
        needed = set(selection.needed(stored + keyed, hint * (target not in stored + keyed)))
        for file in files:
            require_distinct(file.names, none)
            if target not in file.names + keyed:
                raise ValueError(f"{file.place} has no column {target!r}, or no header.")

        roles = dict.fromkeys(selection.categorical, CATEGORICAL) | {target: TARGET}
        roles |= dict.fromkeys(selection.carry, CARRIED)
        columns = {n: TextColumn(n, roles.get(n), options) for n in stored if n in needed}
        with require("duckdb", "files", "Reading CSV").connect(config=_DUCKDB) as database:
            texts = [file.spilled(database, spill) for file in files]
        for file, blocks in zip(files, texts, strict=True):
            _leave_out_units_and_totals(blocks, file, target, spill)
            row, where = 1, str(file.place) * (len(files) > 1)
            for block in map(Spilled.mapped, blocks):
                for name in needed.intersection(file.names):
                    columns[name].observe(block[name].combine_chunks(), row, where)
                row += len(block)
        # A delimiter at the end of every line adds a column with no name and no cells.
        unnamed = set().union(*(file.unnamed for file in files))
        columns = {n: c for n, c in columns.items() if n not in unnamed or not c.is_empty}
        marks = set().union(*(column.decimal_marks for column in columns.values()))
        for column in columns.values():
            column.settle(marks, doubts_points=files[0].delimiter != ",")
        if options.header is None and _is_row(columns, target, unnamed):
            shown = files[0].delimiter.join(files[0].names)[:60]
            raise ValueError(
                f"{files[0].place} seems to have no header: {shown!r} looks like a row of data. "
                f"Pass {setting('CsvOptions', header=False)} and name the target by its place, "
                f"such as column1; or {setting('CsvOptions', header=True)} if that is the header."
            )
        fields = [(name, column.type) for name, column in columns.items()]
        schema = pa.schema(fields + [(n, keys[0][n].type) for n in keyed if n in needed])

        def tables() -> Iterator[pa.Table]:
            for file, own, blocks in zip(files, keys, texts, strict=True):
                while blocks:  # so that the text's scratch space is freed on the way
                    block, names = blocks.pop(0).mapped(), columns.keys() & file.names
                    typed = {n: columns[n].convert(block[n].combine_chunks()) for n in names}
                    yield conformed(typed, len(block), schema, own, file.place)

        pointed = [name for name, column in columns.items() if column.has_point_zero]
        read = noted(schema, pointed=pointed) if pointed else schema
        super().__init__(read, tables(), selection, spill)


def _leave_out_units_and_totals(
    blocks: list[Spilled], file: CsvFile, target: str, spill: SpillFiles
) -> None:
    """A row with no label could not be resampled, so leaving it out loses nothing."""
    if not blocks:
        return
    top, bottom = blocks[0].mapped(), blocks[-1].mapped()
    first, last = top[:1].to_pylist()[0], bottom[-1:].to_pylist()[0]
    for name, text in last.items():
        if _TOTALS.fullmatch(text or "") and bottom[name].to_pylist().count(text) == 1:
            found = (
                f"The last row of {file.place} has {text!r} in {name!r}, and seems to be totals."
            )
            if last.get(target, "in a folder's name"):
                raise ValueError(
                    f"{found} Delete it. If it is data, move it up or pass "
                    f"{setting('CsvOptions', null=[text])}."
                )
            warn(f"{found} It has no label, and is left out.")
            blocks[-1] = spill.put(bottom[:-1])
            break
    units, later = (" ".join(filter(None, row.values())) for row in (first, last))
    if first.get(target, "") is None and re.search(r"\d", later) and not re.search(r"\d", units):
        warn(
            f"The row {units[:60]!r} of {file.place} has no label and seems to hold units. "
            "It is left out."
        )
        blocks[0] = spill.put(blocks[0].mapped()[1:])


def _is_row(columns: dict[str, TextColumn], target: str, unnamed: set[str]) -> bool:
    """Whether each name could be a cell of its column, and the target's one of its labels."""
    names, labels = [name for name in columns if name not in unnamed], columns.get(target)
    is_label = labels is not None and (labels.holds_its_name or labels.type != pa.string())
    is_counted = len(names) > 2 and names == list(map(str, range(len(names))))  # by pandas
    return is_label and not is_counted and all(columns[name].could_hold(name) for name in names)
