"""A Dask frame as the source of a job, and another as its sink."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from .._jobs.contract import Handle, Held, Source
from .._jobs.output import Output
from ..tables._lineage import Added
from ..tables._roles import Roles
from ._columns import Codec, codecs_of, described
from ._runner import DaskRunner


class FrameSource(Source):
    """The partitions, persisted as Arrow tables. Their own types count, and not `meta`."""

    def __init__(self, ddf: dd.DataFrame, roles: Roles, runner: DaskRunner) -> None:
        call, self._runner, self.columns = runner.call, runner, ddf.columns
        frames = runner.keep(ddf.to_delayed())
        partitions = list(runner.fetch(call(described, frame, self.columns) for frame in frames))
        self.n_rows = sum(partition.n_rows for partition in partitions)
        if not self.n_rows:
            raise ValueError("The table has no rows.")
        self.codecs = codecs_of([each for each in partitions if each.n_rows], roles)
        codecs, held = runner.share(self.codecs), zip(frames, partitions, strict=True)
        tables = runner.keep(call(_as_arrow, frame, codecs) for frame, each in held if each.n_rows)
        schemas, sizes = zip(*runner.fetch(call(_measured, t) for t in tables), strict=True)
        try:
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The partitions differ in the type of a column: {error}") from None
        self.row_bytes = max(1.0, sum(sizes) / self.n_rows)
        self._tables = runner.keep(call(pa.Table.cast, table, self.schema) for table in tables)

    def splits(self, n_bytes: int) -> Iterable[Handle]:
        return (self._runner.call(Held, table) for table in self._tables)

    def example(self) -> pd.DataFrame:
        """No rows, and types that say what each column of Python objects holds."""
        held = zip(self.codecs.values(), self.schema.types, strict=True)
        return _frame([pd.Series(dtype=codec.seen_as(kind)) for codec, kind in held], self.columns)


class FrameSink:
    """Once written, `frame` is a Dask frame whose rows are made when it is computed."""

    def __init__(self, source: FrameSource, added: Added) -> None:
        self._codecs = list(source.codecs.values())
        self._meta = _frame([pd.Series(dtype=c.dtype) for c in self._codecs], source.columns)
        self._meta = added.to(self._meta)
        self._codecs += map(Codec, self._meta.dtypes.iloc[len(self._codecs) :])

    def write(self, output: Output) -> None:
        made, runner, meta = list(output.blocks()), output.runner, self._meta
        codecs, starts = runner.share(self._codecs), [0, *accumulate(n for n, _ in made)]
        parts = [
            runner.call(_as_pandas, block, codecs, meta.columns, start)
            for (_, block), start in zip(made, starts, strict=False)
        ]
        with dask.config.set({"dataframe.convert-string": False}):  # or any object becomes text
            if parts:
                divisions = (*starts[:-1], starts[-1] - 1)
                self.frame = dd.from_delayed(parts, meta, divisions, verify_meta=False)
            else:
                self.frame = dd.from_pandas(meta, npartitions=1)


def _as_arrow(frame: pd.DataFrame, codecs: dict[Any, Codec]) -> pa.Table:
    columns = []
    for name, codec in codecs.items():
        try:
            columns.append(codec.encode(frame[name]))
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise ValueError(
                f"Column {name!r} must hold values of one type, or be carried: {error}"
            ) from None
    is_text = all(isinstance(name, str) for name in codecs)  # as Arrow's names are
    return pa.Table.from_arrays(columns, list(codecs if is_text else map(repr, codecs)))


def _measured(table: pa.Table) -> tuple[pa.Schema, int]:
    return table.schema, table.nbytes


def _as_pandas(block: pa.Table, codecs: list[Codec], names: pd.Index, start: int) -> pd.DataFrame:
    columns = [codec.decode(cells) for codec, cells in zip(codecs, block.columns, strict=True)]
    return _frame(columns, names).set_axis(pd.RangeIndex(start, start + len(block)))


def _frame(columns: list[pd.Series], names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
