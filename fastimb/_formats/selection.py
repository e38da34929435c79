"""The columns and rows of its input that a job is asked for.

A filter, such as `day >= 2024-01-01 and town in (Oslo, 'São Paulo')`, is parsed into an Arrow
expression. No part of it is ever run or put into a query.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import filterfalse
from operator import and_, eq, ge, gt, le, lt, ne
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from .._engine.notices import setting
from .._jobs.plain import plain_table, plain_type, unviewed_table
from .._text import name_advice
from ..exceptions import ParameterError

Names = Sequence[str]  # of columns

MOST_COLUMNS = 10_000
_MOST_DIGITS = 40
_COMPARE = {"=": eq, "==": eq, "!=": ne, "<>": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_WORD = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+"|[^\s'"=!<>(),;]++"""
_CONDITION = re.compile(
    rf"""\s*(?P<column>{_WORD})\s*(?:
        (?P<compare>[=!<>]=|<>|[=<>])\s*(?P<value>{_WORD})
        | (?P<among>(?:not\s+)?in)\s*\((?P<values>\s*(?:{_WORD})\s*(?:,\s*(?:{_WORD})\s*)*)\)
        | (?P<null>is\s+(?:not\s+)?null)
    )(?:\s+and\s+(?=\S)|\s*\Z)""",
    re.VERBOSE | re.IGNORECASE,
)


class Condition(NamedTuple):
    column: str
    operator: str
    words: list[str]  # with their quotes

    def expression(self, kind: pa.DataType) -> pc.Expression:
        """On a column of this type. As in SQL, a null passes only `is null`. NaN counts as null."""
        is_null = pc.field(self.column).is_null(nan_is_null=True)
        if not self.words:
            return is_null if self.operator == "is null" else ~is_null
        values = self._values(plain_type(kind))
        cells = pc.field(self.column).cast(values.type, safe=False)
        is_number = any(re.fullmatch("0|[1-9][0-9]*", word) for word in self.words)
        if "string" in str(values.type) and is_number and all(map(str.isdecimal, self.words)):
            # So that `month <= 6` compares numbers, though the months are text such as "01".
            cells, values = (pc.utf8_lpad(texts, _MOST_DIGITS, "0") for texts in (cells, values))
        if self.operator in _COMPARE:
            return ~is_null & _COMPARE[self.operator](cells, values[0])
        return ~is_null & (cells.isin(values) if self.operator == "in" else ~cells.isin(values))

    def _values(self, kind: pa.DataType) -> pa.Array:
        """In the column's own type, where that can hold them."""
        texts = list(map(_bare, self.words))
        kinds = [pa.float32() if kind == pa.float16() else kind]
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            kinds.append(pa.float64())
        for wanted in kinds:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return pa.array(texts).cast(wanted)
        example = ", such as 2024-01-31T09:30Z" if getattr(kind, "tz", None) else ""
        raise ParameterError(
            f"The filter compares column {self.column!r} with {', '.join(map(repr, texts))}, "
            f"but that column needs a value of type {kind}{example}."
        )


def parse(text: str) -> list[Condition]:
    conditions: list[Condition] = []
    at = 0
    while at < len(text) or not conditions:
        found = _CONDITION.match(text, at)
        words = re.findall(_WORD, found["value"] or found["values"] or "") if found else []
        if found is None or "null" in map(str.lower, words):
            raise ParameterError(
                f"Cannot read the filter from {text[at:]!r}. Write COLUMN = VALUE (or !=, <, <=, "
                ">, >=), COLUMN [not] in (A, B) or COLUMN is [not] null, and join them with and. "
                "Quote a name or a value that holds spaces or signs."
            )
        operator = " ".join((found["compare"] or found["among"] or found["null"]).lower().split())
        conditions.append(Condition(_bare(found["column"]), operator, words))
        at = found.end()
    return conditions


def _bare(word: str) -> str:
    return word[1:-1].replace(2 * word[0], word[0]) if word[0] in "'\"" else word


@dataclass
class Selection:
    target: str
    carry: Names = ()
    categorical: Names = ()
    columns: Names = ()  # none means all
    drop: Names = ()
    where: Sequence[Condition] = ()
    used: Names = ()  # the columns that any other option names

    def __post_init__(self) -> None:
        self._named = [self.target, *self.carry, *self.categorical, *self.used, *self.columns]
        self.compared = list({condition.column: None for condition in self.where})
        for name in set(self.drop).intersection(self._named):
            raise ParameterError(f"Column {name!r} is both dropped and used. Choose one.")

    def kept(self, names: Iterable[str]) -> list[str]:
        named = set(self._named)
        dropped = set(self.drop)
        return [name for name in names if (name in named if self.columns else name not in dropped)]

    def needed(self, names: Names, hint: str = "") -> list[str]:
        """Those of a table's columns that must be read."""
        needed = {*self.kept(names), *self.compared}
        if len(needed) > MOST_COLUMNS:
            raise ValueError(f"The table has {len(names):,} columns, of {MOST_COLUMNS:,} allowed.")
        check_names(names, [*self._named, *self.drop, *self.compared], hint)
        return [name for name in names if name in needed]

    def admits(self, keys: Mapping[str, pa.Scalar]) -> bool:
        """Whether a row of this partition may pass."""
        row = pa.table({name: pa.repeat(keys[name], 1) for name in self.compared if name in keys})
        return not row or len(self.filtered(row)) == 1

    def output(self, read: pa.Schema) -> pa.Schema:
        """Less the columns that only the filter reads."""
        self.filtered(read.empty_table())  # refuses a value of the wrong type
        return pa.schema(map(read.field, self.kept(read.names)), read.metadata)

    def filtered(self, block: pa.Table) -> pa.Table:
        """By the conditions whose columns the block has."""
        if not self.where:
            return block
        cells = plain_table(block.select([n for n in self.compared if n in block.column_names]))
        known = (condition for condition in self.where if condition.column in cells.column_names)
        tests = (condition.expression(cells[condition.column].type) for condition in known)
        passes = ds.dataset(cells).to_table({"": reduce(and_, tests)}, use_threads=False)[0]
        return unviewed_table(block).filter(passes)


def check_names(names: Names, wanted: Iterable[str], hint: str = "") -> None:
    for name in filterfalse(set(names).__contains__, wanted):
        raise ParameterError(f"There is no column {name!r}. {name_advice(name, names)}{hint}")


def refusal(name: str, fault: str, remedy: str = "Rewrite the files alike") -> ValueError:
    """Of a column that the job could do without."""
    return ValueError(f"Column {name!r} {fault}. {remedy}, or pass {setting(drop=[name])}.")
