"""The rows of one CSV file as text, parsed by DuckDB in its strict mode.

DuckDB's sniffer is not used, since it drops rows without a word: all that are above one with a
field too many, and all between a cell that starts with an apostrophe and one that ends in one.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import islice, takewhile
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._extras import require
from .._jobs.spool import Spilled, Spool
from .cells import nulled
from .kinds import unpacked
from .places import Place
from .selection import Selection

LONGEST_ROW = 1 << 20
PIECE_CHARS = 1 << 22  # given to DuckDB at once, which would hold 2,048 rows however long they are
_TOP_LINES = 200  # in which the header is sought
_MOST_CUTS = 8  # that are tried, to end a piece outside quotes
_PAD, _KEEP = "\ufdd0", "\ufdd1"  # noncharacters, which Unicode leaves to a program's own use
_BOMS = {b"\xff\xfe\0\0": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_TOO_LONG = f"is longer than the limit of {LONGEST_ROW:,} bytes"
_QUERY = r"""from read_csv(?, columns = ?, delim = ?, quote = ?, escape = ?, nullstr = ?,
    max_line_size = ?, buffer_size = ?, new_line = '\n', header = false, auto_detect = false,
    null_padding = true, parallel = false, strict_mode = true)"""


class Dialect(NamedTuple):
    delimiter: str
    quote: str
    escape: str

    def records(self, text: str, strict: bool = False) -> Any:
        """Python's reader, which counts lines, finds the header and explains a fault."""
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            escapechar=self.escape if self.escape != self.quote else None,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )


Parser = Callable[[str, int, Dialect], Iterator[pa.RecordBatch]]


@contextmanager
def parser(scratch: Any) -> Iterator[Parser]:
    """DuckDB sees only a nameless scratch file, so it takes no path for a glob or an address."""
    duckdb = require("duckdb", "files", "Reading CSV")
    config = {"threads": 1, "autoinstall_known_extensions": False, "temp_directory": ""}

    def parse(text: str, width: int, dialect: Dialect) -> Iterator[pa.RecordBatch]:
        piece.seek(0)
        piece.write(text.encode())
        sizes = LONGEST_ROW, piece.truncate() + 2 * LONGEST_ROW
        columns = dict.fromkeys(map(str, range(width)), "VARCHAR")
        values = [f"/dev/fd/{piece.fileno()}", columns, *dialect, _PAD, *sizes]
        try:
            yield from database.sql(_QUERY, params=values).to_arrow_reader(PIECE_CHARS // width + 1)
        except (duckdb.InvalidInputException, OSError) as error:
            raise csv.Error(error) from None

    with duckdb.connect(config=config) as database, TemporaryFile(dir=scratch) as piece:
        yield parse


class _Top:
    """A file's first rows. The header is the first to name the target, below narrower ones only."""

    def __init__(self, text: str, dialect: Dialect, target: str | None) -> None:
        self.dialect, reader, rows, spans, start = dialect, dialect.records(text), [], [], 0
        with suppress(csv.Error):  # a cell that is too long for it ends the sample
            for row in reader:
                if "".join(row).strip(",;|\t "):
                    rows.append([name.strip() for name in row])
                    spans.append((start, reader.line_num))
                start = reader.line_num
        widths = [sum(map(bool, row)) for row in rows]
        at = next((i for i, row in enumerate(rows) if target in row), 0)
        at *= all(width < widths[at] for width in widths[:at])
        self.names, *self.rows = rows[at:] or [[]]
        self.start, self.stop = spans[at] if rows else (0, 0)
        is_header, width = target in self.names, len(self.names)
        is_even = not is_header and width > 1 and all(len(row) == width for row in self.rows[:-1])
        has_tabs = is_even and dialect.delimiter == "\t"  # which are seldom part of a text
        self.merit = is_header, -self.start * is_header, is_even, has_tabs, width

    def has_row_names(self) -> bool:
        """R's write.table gives them no heading."""
        longer = {row[0] for row in self.rows[:-1] if len(row) == len(self.names) + 1 and row[-1]}
        return len(longer) > len(self.rows) / 2


class _Reading(NamedTuple):
    blocks: list[Spilled]
    n_rows: int
    n_lines: int
    fault: str = ""


class CsvFile:
    def __init__(self, place: Place, options: Any, selection: Selection) -> None:
        self.place, self._options, self._carried = place, options, selection.carry
        with unpacked(place) as stream:
            head = stream.read(4)
        marked = (encoding for mark, encoding in _BOMS.items() if head.startswith(mark))
        self._encoding, self._n_above = options.encoding or next(marked, "utf8"), options.skip_rows
        with self._text() as file:
            text = file.read(2 * LONGEST_ROW).removeprefix("\ufeff")
        lines = list(islice(io.StringIO(text, newline=""), _TOP_LINES)) or [""]
        if "\0" in lines[0]:
            raise self._not_text()
        if len(lines[0]) > LONGEST_ROW:
            raise ValueError(f"The first line of {place} {_TOO_LONG}.")
        delimiters = options.delimiter or ",;\t|"
        if hint := re.fullmatch(r'"?sep=([!-~\t])"?[,;\t|]*\s*', lines[0]):
            lines[0], delimiters = " \n", options.delimiter or hint[1]
        text, target = "".join(lines), None if options.header is False else selection.target
        quotes = "\"'" if "'" in text and '"' not in text else '"'
        tops = (_Top(text, Dialect(d, q, q), target) for q in quotes for d in delimiters)
        top = max(tops, key=lambda top: top.merit)
        if not top.names:
            raise ValueError(f"{place} has no header and no rows.")
        (self.delimiter, quote, _), names = top.dialect, top.names
        is_quoted = lines[top.start].startswith(quote)
        self._n_above += top.start if options.header is False else top.stop
        if options.header is False:
            names = [f"column{i + 1}" for i in range(len(names))]
        elif (is_quoted or self.delimiter == "\t") and top.has_row_names():
            names = ["", *names]
        self.names = [name or f"Unnamed: {i}" * (i > 0) for i, name in enumerate(names)]
        self.unnamed = set(self.names) - set(filter(None, names))
        # A quote is doubled, or else escaped as by Spark and Weka. Tabs and bars often have none.
        quotings = [(q, escape) for q in quotes[quotes.index(quote) :] for escape in (q, "\\")]
        self._may_be_unquoted = self.delimiter in "\t|" and not is_quoted
        quotings[2:2] = [("", "")] * self._may_be_unquoted
        self._dialects = [Dialect(self.delimiter, *quoting) for quoting in quotings]

    def spooled(self, parse: Parser, spool: Spool) -> list[Spilled]:
        """The rows that are not empty, in the first dialect that reads them all.

        In an unquoted file, two stray quotes can take in the rows between them. So more rows win.
        """
        readings = []
        for dialect in self._dialects:
            readings.append(last := self._reading(parse, dialect, spool))
            if not last.fault and (last.n_rows == last.n_lines or not self._may_be_unquoted):
                break
        best = max(readings, key=lambda each: (not each.fault, each.n_rows or each.n_lines))
        if best.fault:
            raise ValueError(f"Line {self._n_above + best.n_lines:,} of {self.place} {best.fault}")
        return best.blocks

    def _reading(self, parse: Parser, dialect: Dialect, spool: Spool) -> _Reading:
        blocks, n_rows, n_lines = [], 0, 0
        with self._text() as file:
            while text := file.read(PIECE_CHARS) + file.readline(LONGEST_ROW + 1):
                for n_cuts in range(1, _MOST_CUTS + 1):
                    with suppress(csv.Error):
                        table = self._table(parse, text.removeprefix("\ufeff"), dialect)
                        break
                    if n_cuts == _MOST_CUTS or not (more := _rest_of_cell(file, dialect)):
                        line, fault = self._fault(text, dialect)
                        return _Reading([], 0, n_lines + line, fault)
                    text += more
                blocks += [spool.put(table)] if len(table) else []
                n_rows += len(table)
                n_lines += text.count("\n") + text.count("\r") - text.count("\r\n")
                n_lines += not text.endswith(("\r", "\n"))
        return _Reading(blocks, n_rows, n_lines)

    def _table(self, parse: Parser, text: str, dialect: Dialect) -> pa.Table:
        """Raises csv.Error unless the text is whole rows, each as wide as the header.

        Marks in the text make up for three things. DuckDB takes one kind of line end, so a CR
        becomes a null field and an LF. It does not say which cells were quoted, so _KEEP shields
        their spaces. And it drops a last cell whose quote is open, so a row of _KEEP must arrive.
        """
        delimiter, quote, width = self.delimiter, dialect.quote, len(self.names)
        spaces, cr = " \t\xa0\u2009\u202f\u3000".replace(delimiter, ""), f"{delimiter}{_PAD}\n"
        text, edge = "\n" + text.replace("\r", cr) + "\n", re.escape(delimiter)
        if has_quotes := quote and quote in text:
            text = re.sub(f"{quote}(?=[{spaces}])(?<=[{edge}\n].)", quote + _KEEP, text)
            text = re.sub(f"{quote}(?<=[{spaces}].)(?=[{edge}\n])", _KEEP + quote, text)
        has_marks = has_quotes and (_KEEP in text or _PAD in text)
        widest = max(map(len, re.findall(f"\n{edge}{{{width},{width + 99}}}", text)), default=0)
        batches = []
        last = f"{_KEEP}{delimiter * (width - 1)}\n"
        for batch in parse(text + last, max(width, widest) + 1, dialect):
            if _is_blank(batch[0]).true_count:
                batch = batch.filter(pc.invert(reduce(pc.and_, map(_is_blank, batch))))
            if batch[width - 1].null_count or batch[width].null_count < len(batch):
                raise csv.Error
            batches.append(batch)
        if not batches or batches[-1][0][-1:].to_pylist() != [_KEEP]:
            raise csv.Error
        columns, nulls = [], pa.array(["", *self._options.null])
        for name, cells in zip(self.names, pa.Table.from_batches(batches)[:-1], strict=False):
            cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
            cells = cells if name in self._carried else pc.utf8_trim(cells, spaces)
            if has_marks:
                cells = pc.replace_substring(pc.replace_substring(cells, cr, "\r"), _KEEP, "")
            columns.append(nulled(cells, cells, nulls))
        return pa.Table.from_arrays(columns, self.names)

    def _fault(self, text: str, dialect: Dialect) -> tuple[int, str]:
        reader, line, width = dialect.records(text, strict=True), 1, len(self.names)
        with suppress(csv.Error):
            for row in takewhile(lambda row: len(" ".join(row).encode()) < LONGEST_ROW, reader):
                if len(row) != width and "".join(row).strip():
                    spaces = " Each of several spaces is a delimiter." * (self.delimiter == " ")
                    return line, (
                        f"has {len(row)} fields, but the header has {width}: "
                        f"{self.delimiter.join(row)[:80]!r}.{spaces} Mend or delete that row, or "
                        f"pass CsvOptions(delimiter=...) if it is not {self.delimiter!r}, or "
                        "CsvOptions(skip_rows=...) if the header is lower down."
                    )
                line = reader.line_num + 1
        shown = "".join(islice(io.StringIO(text, newline=""), line - 1, line)).rstrip()[:10_000]
        cells = next(dialect.records(f"{shown}\n"), [])
        name = next((n for n, cell in zip(self.names, cells, strict=False) if "\n" in cell), None)
        return line, (
            f"starts a row that {_TOO_LONG}, or has a quote that is never closed at the end of its "
            f"cell{f' in {name!r}' if name else ''}: {shown[:80]!r}. Put the whole cell in quotes, "
            "and double each quote inside it."
        )

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        """From the first line that is not known to be above the rows."""
        try:
            with io.TextIOWrapper(unpacked(self.place), self._encoding, newline="") as file:
                for _ in islice(iter(lambda: file.readline(LONGEST_ROW), ""), self._n_above):
                    pass
                yield file
        except UnicodeError:
            raise self._not_text() from None

    def _not_text(self) -> ValueError:
        return ValueError(
            f"{self.place} is neither Parquet nor {self._encoding} text. Save it as CSV, or name "
            "its encoding, such as CsvOptions(encoding='cp1252')."
        )


def _rest_of_cell(file: IO[str], dialect: Dialect) -> str:
    """Up to the next line with an odd number of quotes, which would close an open cell."""
    text = ""
    while dialect.quote and len(text) <= LONGEST_ROW and (line := file.readline(LONGEST_ROW + 1)):
        text += line
        if line.replace(dialect.escape + dialect.quote, "").count(dialect.quote) % 2:
            break
    return text


def _is_blank(cells: pa.Array) -> pa.Array:
    """DOS ends a file with 0x1a."""
    return pc.equal(pc.utf8_trim(cells, " \t\xa0\x1a"), "").fill_null(True)
