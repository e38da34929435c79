"""The rows of one CSV file as text, parsed by DuckDB in its strict mode.

DuckDB's sniffer is not used, since it drops rows without a word: all that are above one with a
field too many, and all between a cell that starts with an apostrophe and one that ends in one.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice, product
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from .._jobs.scratch import Spilled, SpillFiles
from .cells import nulled, option
from .listing import unpacked
from .places import Place
from .selection import Selection

LONGEST_ROW = 1 << 20
PIECE_CHARS = 1 << 22  # given to DuckDB at once, which would hold 2,048 rows however long they are
_TOP_LINES = 200  # in which the header is sought
_MOST_CUTS = 8  # that are tried, to end a piece outside quotes
_BOMS = {b"\xff\xfe\0\0": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_COMMENT, _KEEP, _NULL, _DELETE = "\x7f\ufdd0\ufdd1\ufdd2"  # U+FDD0 and on are for such uses
# Only whole lines are comments: DuckDB drops a row that ends in a delimiter, a space and a comment.
_MARKS = {_DELETE: "\x7f", _KEEP: "", _COMMENT: "", "\n\x7f\x7fn\n": "\r\n", "\n\x7f\x7fr\n": "\r"}
_QUERY = r"""from read_csv(?, columns = ?, delim = ?, quote = ?, escape = ?, comment = ?,
    nullstr = ?, max_line_size = ?, buffer_size = ?, new_line = '\n', header = false,
    auto_detect = false, parallel = false, strict_mode = true)"""


class CsvFile:
    def __init__(self, place: Place, options: Any, selection: Selection) -> None:
        self.place = place
        self._options = options
        self._carried = selection.carry
        self._n_above = options.skip_rows
        has_header = options.header is not False
        with self._text() as file:
            lines = list(islice(io.StringIO(_piece(file), newline=""), _TOP_LINES)) or [""]
            if "\0" in lines[0]:
                raise UnicodeError
        delimiters = "\t;|,"
        if hint := re.fullmatch(r'"?sep=([!-~\t])"?[,;\t|]*\s*', lines[0]):
            lines[0] = ""
            delimiters = hint[1]
        quotes = '"' if '"' in "".join(lines) else "\"'"
        target = selection.target if has_header else None
        start, delimiter, quote = _header(lines, options.delimiter or delimiters, quotes, target)
        self.delimiter = delimiter
        below = iter(lines[start:])
        names = next(_rows(below, delimiter, quote), [])
        if not names or len(lines[start]) > LONGEST_ROW:
            raise ValueError(f"{place} has no header, or one of over {LONGEST_ROW:,} bytes.")
        is_quoted = lines[start].startswith(quote)
        rest = list(below)
        self._n_above += len(lines) - len(rest) if has_header else start
        if not has_header:
            names = [f"column{i + 1}" for i in range(len(names))]
        elif is_quoted or delimiter == "\t":  # R gives its row names no heading
            rows = list(_rows(rest, delimiter, quote))
            longer = {row[0] for row in rows if len(row) == len(names) + 1 and row[-1]}
            if len(longer) > len(rows) / 2:
                names.insert(0, "")
        self.names = [name or f"Unnamed: {i}" * (i > 0) for i, name in enumerate(names)]
        self.unnamed = set(self.names) - set(filter(None, names))
        # A quote is doubled, or else escaped as by Spark and Weka. Tabs and bars often have none.
        self._quotings = [(q, e) for q in quotes[quotes.index(quote) :] for e in (q, "\\")]
        if delimiter in "\t|" and not is_quoted:
            self._quotings.insert(2, ("", ""))

    def spilled(self, database: Any, spill: SpillFiles) -> list[Spilled]:
        """The rows that are not empty, in the first quoting that reads them all."""
        faults = []
        for quoting in self._quotings:
            try:
                blocks = list(self._blocks(database, spill, *quoting))
            except csv.Error as fault:
                faults.append(fault.args)
                continue
            breaks = (pc.match_substring(c, "\n") for block in blocks for c in block.mapped())
            if ("", "") in self._quotings and any(pc.any(found).as_py() for found in breaks):
                with suppress(csv.Error):  # two stray quotes may have taken in the rows between
                    return list(self._blocks(database, spill, "", ""))
            return blocks
        line, cause = max(faults, key=lambda fault: fault[0])
        raise ValueError(f"Line {line:,} of {self.place}, {cause}")

    def _blocks(
        self, database: Any, spill: SpillFiles, quote: str, escape: str
    ) -> Iterator[Spilled]:
        n_above = self._n_above
        with self._text() as file:
            while text := _piece(file):
                if quote and text.count(quote) % 2:  # or it would most likely be parsed twice
                    text += _rest_of_cell(file, quote, escape)
                for n_cuts in range(1, _MOST_CUTS + 1):
                    try:
                        table = self._parsed(database, spill, text, quote, escape)
                        break
                    except csv.Error as fault:
                        if n_cuts == _MOST_CUTS or not (more := _rest_of_cell(file, quote, escape)):
                            raise csv.Error(n_above + fault.args[0], fault.args[1]) from None
                        text += more
                n_above += text.count("\n") or text.count("\r")
                if len(table):
                    yield spill.put(table)

    def _parsed(
        self, database: Any, spill: SpillFiles, text: str, quote: str, escape: str
    ) -> pa.Table:
        """Marks in the text make up for three things.

        DuckDB takes one kind of line end and no empty rows, so these become comments, which a
        quoted cell gets back. It does not tell which cells were quoted, so _KEEP shields their
        spaces. And it drops a last cell whose quote is open, so a quoted row is put at the end.
        """
        from duckdb import InvalidInputException

        delimiter = self.delimiter
        edge = re.escape(delimiter)
        spaces = " \t\xa0\u2009\u202f\u3000".replace(delimiter, "")
        for mark, plain in _MARKS.items():
            if plain:
                text = text.replace(plain, mark)
        empty = f'\n(?=(?:[{spaces}{edge}\x1a]|"")*+\n)'  # DOS ends a file with 0x1a
        text = re.sub(empty, f"\n{_COMMENT}", f"\n{text}\n")[1:]
        if has_quotes := quote and quote in text:
            text = re.sub(f"{quote}(?=[{spaces}])(?<![^{edge}\n].)", quote + _KEEP, text)
            text = re.sub(f"{quote}(?<=[{spaces}].)(?=[{edge}\n])", _KEEP + quote, text)
        types = dict.fromkeys(map(str, range(len(self.names))), "VARCHAR")
        with TemporaryFile(dir=spill.folder) as file:  # nameless, so no path is taken for a glob
            file.write(f"{text}{quote}x{quote}{delimiter * (len(types) - 1)}\n".encode())
            buffer = file.truncate() + 2 * LONGEST_ROW
            file.seek(0)  # some systems share the position with whoever opens the descriptor
            path = file.name if isinstance(file.name, str) else f"/dev/fd/{file.fileno()}"
            values = [path, types, delimiter, quote, escape, _COMMENT, _NULL, LONGEST_ROW, buffer]
            try:
                table = database.sql(_QUERY, params=values).to_arrow_table()[:-1]
            except InvalidInputException as error:
                raise self._fault(str(error), text) from None
        marks = [m for m in reversed(_MARKS) if (has_quotes or m == _DELETE) and m in text]
        columns = []
        for name, cells in zip(self.names, map(pa.ChunkedArray.combine_chunks, table), strict=True):
            if name not in self._carried:
                cells = pc.utf8_trim(cells, spaces)
            for mark in marks:
                cells = pc.replace_substring(cells, mark, _MARKS[mark])
            columns.append(nulled(cells, cells, ["", *self._options.null]))
        return pa.table(columns, self.names)

    def _fault(self, message: str, text: str) -> csv.Error:
        """The line and the cause, from DuckDB's message, whose own advice is of no use here."""
        found = re.search("Line: ([0-9]+)\nOriginal Line: (.*)", message)
        line, shown = (int(found[1]), found[2].replace(_KEEP, "")) if found else (1, message)
        line -= sum(above.startswith(2 * _COMMENT) for above in text.split("\n", line)[:line])
        cause = (
            f"starts a row of over {LONGEST_ROW:,} bytes, or a quote that is never closed at the "
            "end of its cell. Put the whole cell in quotes, and double each quote inside it."
        )
        if "Expected Number of Columns" in message:
            spaces = " Each of several spaces is a delimiter." * (self.delimiter == " ")
            cause = (
                f"does not have the header's {len(self.names)} fields.{spaces} Mend it, or pass "
                f"{option(delimiter=...)} if not {self.delimiter!r}, or {option(skip_rows=...)}."
            )
        return csv.Error(line, f"{shown[:80]!r}, {cause}")

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        """From the first line that is not known to be above the rows."""
        with unpacked(self.place) as stream:
            head = stream.read(4)
        marked = (encoding for mark, encoding in _BOMS.items() if head.startswith(mark))
        encoding = self._options.encoding or next(marked, "utf8")
        try:
            with io.TextIOWrapper(unpacked(self.place), encoding, newline="") as file:
                for _ in islice(iter(lambda: file.readline(LONGEST_ROW + 1), ""), self._n_above):
                    pass
                yield file
        except UnicodeError:
            raise ValueError(
                f"{self.place} is neither Parquet nor {encoding} text. Save it as CSV, or name its "
                f"encoding, such as {option(encoding='cp1252')}."
            ) from None


def _header(lines: list[str], delimiters: str, quotes: str, target: Any) -> tuple[int, str, str]:
    """Its line, delimiter and quote. It is the first to name the target, below narrower ones only.

    Failing that it is the first line, and the delimiter is the one that every row has.
    """
    starts = [at for at, line in enumerate(lines) if line.strip(',;|\t" \r\n')] or [0]
    for at, quote, delimiter in product(starts, quotes, delimiters):
        if target in (names := next(_rows(lines[at:], delimiter, quote), [])):
            titles = (row for line in lines[:at] for row in _rows([line], delimiter, quote))
            if all(sum(map(bool, title)) < sum(map(bool, names)) for title in titles):
                return at, delimiter, quote

    def evenness(delimiter: str) -> tuple[bool, list[int]]:
        widths = sorted(map(len, _rows(lines, delimiter, '"'))) or [0]
        return 1 < widths[0] == widths[-1], widths

    return starts[0], max(delimiters, key=evenness), '"'


def _rows(lines: Any, delimiter: str, quote: str) -> Iterator[list[str]]:
    """A few lines, by Python's reader. A cell that is too long for it ends them."""
    rows = csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=delimiter != " "
    )
    with suppress(csv.Error):
        for row in filter(any, rows):
            yield [cell.strip() for cell in row]


def _piece(file: IO[str]) -> str:
    return (file.read(PIECE_CHARS) + file.readline(LONGEST_ROW + 1)).removeprefix("\ufeff")


def _rest_of_cell(file: IO[str], quote: str, escape: str) -> str:
    """Up to the next line with an odd number of quotes, which would close an open cell."""
    text = ""
    while quote and len(text) <= LONGEST_ROW and (line := file.readline(LONGEST_ROW + 1)):
        text += line
        if line.replace(escape + quote, "").count(quote) % 2:
            break
    return text
