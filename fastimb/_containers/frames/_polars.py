"""polars frames and series. Imported only once the user has passed one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..._engine.draws import Positions
from .column import (
    Cells,
    Column,
    Frame,
    Kind,
    Lists,
    decimals_of,
    digits_of,
    fit_digits,
    limits_of_day,
)


def _kind_of(dtype: Any) -> Kind:
    if dtype.is_decimal():
        return Kind.DECIMAL
    if dtype.is_numeric():
        return Kind.OTHER if str(dtype).endswith("128") else Kind.NUMBER
    if dtype.is_temporal():
        return Kind.TIME
    if dtype == pl.Boolean:
        return Kind.FLAG
    if dtype in (pl.Categorical, pl.Enum):
        return Kind.CATEGORY
    return Kind.TEXT if dtype in (pl.String, pl.Binary) else Kind.OTHER


class PolarsColumn(Column):
    def __init__(self, native: Any) -> None:
        self.native = native
        self._type = dtype = native.dtype
        self.kind = _kind_of(dtype)
        if self.kind is Kind.DECIMAL:
            largest = 10 ** (dtype.precision or 38) - 1
            self.places = dtype.scale
            self.limits = (-largest, largest)
        elif self.kind is Kind.TIME:
            self.time_unit = "D" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")
            self.limits = limits_of_day("ns") if dtype == pl.Time else None

    def take(self, ids: Positions) -> Column:
        return PolarsColumn(self.native[ids] if isinstance(ids, slice) else self.native.gather(ids))

    def joined(self, columns: Sequence[Column]) -> Column:
        return PolarsColumn(pl.concat([column.native for column in columns], rechunk=False))

    def holding(self, cells: Cells) -> Column:
        name = self.native.name
        if self.kind is Kind.DECIMAL:
            return PolarsColumn(pl.Series(name, decimals_of(cells, self.places), self._type))
        return PolarsColumn(_series(name, cells).cast(self._type))

    def like(self, values: np.ndarray) -> Column:
        return PolarsColumn(pl.Series(self.native.name, values.tolist()).cast(self._type))

    def without_zone(self) -> Column:
        is_zoned = getattr(self._type, "time_zone", None)
        return PolarsColumn(self.native.dt.replace_time_zone(None)) if is_zoned else self

    def tolist(self) -> list[Any]:
        return self.native.to_list()

    def _read(self) -> Cells:
        stored = self.native.to_physical()
        null = stored.is_null().to_numpy() if stored.null_count() else None
        if self.kind is Kind.DECIMAL:
            whole = stored.cast(pl.Int64, strict=False)
            if whole.null_count() > stored.null_count():  # past 64 bits
                return Cells(digits_of(self.tolist(), self.places), null)
            return Cells(fit_digits(whole.fill_null(0).to_numpy()), null)
        if null is not None:
            stored = stored.fill_null(strategy="zero")
        return Cells(stored.to_numpy(), null)

    @cached_property
    def lists(self) -> Lists | None:
        is_list = isinstance(self._type, pl.List | pl.Array)
        if not is_list or _kind_of(self._type.inner) is not Kind.NUMBER:
            return None
        lists = self.native.cast(pl.List(self._type.inner))
        lengths = lists.list.len().cast(pl.Int64).fill_null(-1)
        filled = lists.filter(lengths > 0)  # explode would give any other list a null item
        items = filled.explode() if len(filled) else pl.Series(dtype=self._type.inner)
        return Lists(PolarsColumn(items).cells, lengths.to_numpy())

    def holding_lists(self, rows: Cells) -> Column:
        made = pl.Series(self.native.name, rows.values).cast(self._type)
        if rows.null is not None:
            made = made.gather(_series("", Cells(np.arange(len(made)), rows.null)))
        return PolarsColumn(made)

    def _groups(self) -> np.ndarray:
        stored = self.native
        if stored.null_count() == len(stored):
            return np.full(len(stored), -1)
        if self._type == pl.String:  # hashing is sooner done than sorting
            stored = stored.cast(pl.Enum(stored.drop_nulls().unique()))
        elif self.kind is not Kind.CATEGORY:
            stored = stored.rank("dense")
        return stored.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


class PolarsFrame(Frame):
    def __init__(self, native: Any) -> None:
        self.native = native
        self.names = native.columns
        self.columns = [PolarsColumn(column) for column in native.get_columns()]

    def build(self, columns: Sequence[Column]) -> Any:
        return pl.DataFrame(dict(zip(self.names, (c.native for c in columns), strict=True)))

    def table_of(self, cells: dict[str, Cells]) -> Any:
        return pl.DataFrame([_series(name, column) for name, column in cells.items()])

    def beside(self, other: Any) -> Any:
        return self.native.hstack(other)


def _series(name: str, cells: Cells) -> Any:
    series = pl.Series(name, cells.values)
    return series if cells.null is None else series.set(pl.Series(cells.null), None)
