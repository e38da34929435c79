from collections.abc import Iterable
from functools import cached_property
from textwrap import fill
from typing import Any

import numpy as np

from .._containers.frames import has_index
from .._containers.frames.column import Frame
from .._containers.indexing import count_rows, rows_at
from .._docs import documented
from .._engine.notices import collected
from .._engine.parameters import FLAG, naming_old_keywords
from .._engine.plan import Recipe
from .._engine.targets import sizes_by_label
from .._sampler import weighs
from .._text import aligned
from ._blocks import Block, as_block, indexed_like, open_table
from ._findings import find_roles
from ._fitting import checked_sampler, fit_table
from ._lineage import Added, lineage_of
from ._realism import Realism, realism_of
from ._roles import CARRY, CATEGORY, NUMBER, TARGET, VECTOR, WITHIN, Keywords, Roles
from ._sample import plain_values

_SUMMARY_WIDTH = 100

ColumnNames = Iterable[Any] | None

TABLE_PARAMETERS = """
target : column name
    The column of class labels, which may hold no nulls. For `SMOGN`, which runs only in memory, it
    holds the numbers to predict.
carry : list of column names, default=None
    Columns such as free text and weights, which do not count in the distance. A new row copies them
    from its base row, the real row that it starts from. Ids need not be listed.
categorical : list of column names, default=None
    Categories that are stored as numbers, such as postcodes.
together : list of lists of column names, default=None
    Groups of columns that a new row copies from its nearer parent, such as a route and its
    distance. They add to the groups that fastimb finds in the values. With `[]`, it looks for none.
within : list of column names, default=None
    Columns whose values a row's neighbours must share, so that no new row mixes two customers,
    sites or months. A group with too few rows follows the sampler's `on_small_class`.
vectors : list of column names, default=None
    Columns of equally long lists of numbers, which are searched and interpolated. Lists of floats
    need not be named here.
numbers : list of column names, default=None
    Columns to interpolate as they are. They are never taken for ids, rounded, kept in range or at
    unit length, or tied to another column.
scale : "standard" or None, default="standard"
    "standard" divides each number by the standard deviation of its column while neighbours are
    found, and leaves the output in its own units. With None, nothing is scaled, no ids or rules are
    looked for, and a table of plain numbers gets the rows of `fit_resample`.
lineage : bool, default=False
    Add the columns `synthetic`, `base_row`, `neighbor_row` and `step`, which say where each
    row came from. See `Resampled.lineage`.
"""


@naming_old_keywords
@documented(TABLE_PARAMETERS)
def resample(
    table: Any,
    target: Any,
    sampler: Any = None,
    *,
    carry: ColumnNames = None,
    categorical: ColumnNames = None,
    together: Iterable[Iterable[Any]] | None = None,
    within: ColumnNames = None,
    vectors: ColumnNames = None,
    numbers: ColumnNames = None,
    scale: str | None = "standard",
    lineage: bool = False,
) -> "Resampled":
    """Resample a table as it is, with its ids, timestamps, categories and nulls.

    Numbers, decimals, dates and timestamps are interpolated in their own types. Booleans,
    categories and text count in the distance, and a new row takes them all from its nearer parent.
    Ids and other columns are copied from its base row. Rows of the input are never altered.

    Parameters
    ----------
    table : pandas, polars or Arrow table
        The rows, target included.
    {target}
    sampler : sampler, default=None
        Any sampler. None means `SMOTE()`. A clone of it is fitted.
    {carry, categorical, together, within, vectors, numbers, scale, lineage}

    Returns
    -------
    Resampled
        The table is its `data`.

    Notes
    -----
    The squared distance between two rows is the sum of the squared differences of their numbers,
    plus a penalty for each category that differs. By default the numbers are in standard deviations
    of the whole column, and the penalty is 1. With `scale=None` they are in their own units, and
    the penalty is the square of the median standard deviation of the columns that vary. A vector
    column counts as much as one number column, however long its vectors are. Cosine distance also
    sees the scaled columns, so pass `scale=None` for the angles of the raw rows.

    In the search, a missing number stands at its column's mean, and a missing category is one more
    level. A new number is missing where the base row's is, and is the base row's where only the
    neighbour's is missing. If all real rows keep an order, such as start before end, and at least
    20 show it, a new row that nulls or `together` would put out of order takes both columns from
    one parent. An infinite number is an error, unless its column is carried or no values are read.

    Whether an id repeats is judged on a fixed sample of 20,000 rows, and rules between columns on
    one of up to 6,000. The samples depend only on the table's size, so it gets the same roles in
    memory, from a file, on Dask and on Spark.

    A label is refused as mistyped if it differs from another only in case or spaces, and has at
    most 5 rows or a tenth of the other's. An under-sampler refuses to cut every class to a smallest
    one of n rows if the second largest has at least n * n rows, and at least 10 * n. Neither check
    is made if `sampling_strategy` names classes or sizes. Two Unicode forms of one text are one
    class. Among a cleaner's equally distant neighbours, those of the row's own class vote first. An
    over-sampler refuses a table in which all the neighbours of most rows are equally far.

    `SMOTENC` and `SMOTEN` keep their own distances, and vote on each category. With `within`, class
    sizes are still those of the whole table, and samplers such as `NearMiss` that cannot keep to
    groups refuse it. `ClusterCentroids` takes categories, carried columns and nulls from the real
    row nearest to each centre. A sampler that fits an estimator gives it the scaled numbers, and an
    indicator for each of a category's 32 commonest levels. So does a sampler that returns arrays,
    such as `FunctionSampler`. Its rows are traced by `sample_indices_`, or else by value, and a new
    row is based on the nearest real row of its class.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastimb
    >>> orders = pd.DataFrame({"id": range(40), "amount": [n / 4 for n in range(40)]})
    >>> orders["fraud"] = orders["id"] < 10
    >>> result = fastimb.resample(orders, "fraud", fastimb.SMOTE(random_state=0))
    >>> result.counts_after
    {False: 30, True: 30}
    >>> result.data.shape
    (60, 3)
    """
    sampler = checked_sampler(sampler)
    FLAG.check("lineage", lineage)
    source = open_table(table)
    keywords = Keywords(carry, categorical, together, within, vectors, numbers, scale)
    return Resampled(source, find_roles(source, target, sampler, keywords), sampler, lineage)


class Resampled:
    """What `resample` returns. Print it for a summary.

    Attributes
    ----------
    data : table
        The resampled table, target included, of the input's kind and schema. A sampler that gives
        weights adds the column `sample_weight`.
    roles : dict
        By column: "target", "number", "vector", "category", "within" or "carry".
    found : list of str
        What was found about the columns, such as ids, and columns that fix one another.
    counts_before, counts_after : dict
        Rows by label.
    warnings : list of str
        The text of each `ResamplingWarning` that the call gave.
    sampler : estimator
        A fitted clone of the sampler given.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastimb
    >>> orders = pd.DataFrame({"amount": [1.0, 2.0, 7.0, 8.0, 9.0], "fraud": [1, 1, 0, 0, 0]})
    >>> result = fastimb.resample(orders, "fraud", fastimb.SMOTE(k_neighbors=1, random_state=0))
    >>> result.roles
    {'amount': 'number', 'fraud': 'target'}
    >>> result.lineage["synthetic"].tolist()
    [False, False, False, False, False, True]
    >>> result.take(["a", "b", "c", "d", "e"])
    ['a', 'b', 'c', 'd', 'e', 'a']
    """

    def __init__(self, source: Frame, roles: Roles, sampler: Any, lineage: bool) -> None:
        block = as_block(source)
        added = Added(weighs(sampler), lineage)
        added.require_free(block)
        if not len(source):
            raise ValueError("The table has no rows.")
        with collected() as self.warnings:
            fit = fit_table(source, block[roles.target], roles, sampler)
        self.sampler, plan, self._classes, self._rows, self._made, _ = fit
        self._plan = plan
        self._source = source
        self._roles = roles
        self._new_rows = sum(len(part) for part in plan.parts if part.is_new)
        # A pandas frame can be edited in place, and the summary describes it as it was made.
        data = self._made.native
        if has_index(data):
            data = data.copy(deep=False)
        self.data = added.to(data, plan, slice(0, len(plan)))
        self.roles = dict(roles.by_name)
        self.found = self._rows.found
        self.counts_before = sizes_by_label(self._classes)
        after = plan.counts(self._classes).tolist()
        self.counts_after = dict(zip(self.counts_before, after, strict=True))

    @cached_property
    def lineage(self) -> Any:
        """A table of the same kind, with a row for each row of `data`.

        `synthetic` is false for rows of the input. `base_row` and `neighbor_row` are positions in
        the input, and `step` is the share of the way from one to the other. The last two are null
        for a row that was not interpolated.
        """
        table = self._made.table_of(lineage_of(self._plan, slice(0, len(self._plan))))
        return indexed_like(self._made, table)

    @cached_property
    def copied_share(self) -> float:
        """The share of new rows that equal a parent in every column but the carried ones."""
        source = as_block(self._source)
        made = as_block(self._made)
        copies = 0
        for part, at, to in self._plan.pieces():
            if part.is_new:
                rows = {name: made[name].take(to) for name in self._roles.searched}
                copies += count_copies(rows, source, part.recipe(at), self._roles)
        return copies / max(self._new_rows, 1)

    def realism(self) -> Realism:
        """Judge on a sample whether the new rows could be real. Print the result for a verdict."""
        return realism_of(self._rows, self._plan, self._classes)

    def take(self, values: Any) -> Any:
        """Return values that have one entry for each input row, with one for each row of `data`.

        A new row gets its base row's. Arrays, lists, series and tables return as such.

        Parameters
        ----------
        values : array, list, series or table
            In the order of the input's rows.
        """
        count = count_rows(values)
        if count != len(self._source):
            raise ValueError(
                f"take needs a value for each of the input's {len(self._source):,} rows, but got "
                f"{count:,}."
            )
        return indexed_like(self._made, rows_at(values, self._plan.base_rows()))

    def summary(self) -> str:
        """Counts before and after, new rows and copies among them, roles, findings and warnings."""

        new = self._new_rows
        head = (
            f"{type(self.sampler).__name__}: {len(self._source):,} rows in, {len(self._plan):,} out"
        )
        if new:
            head += f"; {new:,} are new, and {self.copied_share:.1%} of those are exact copies"
        rows = [(str(self._roles.target), "before", "after")]
        for label, count in self.counts_before.items():
            rows.append((str(label), f"{count:,}", f"{self.counts_after[label]:,}"))
        lines = [head, "", aligned(rows, "<>>"), ""]
        columns = {
            role: self._roles.named(role)
            for role in (TARGET, NUMBER, VECTOR, CATEGORY, WITHIN, CARRY)
        }
        columns["together"] = self._roles.together
        entries = [(role, ", ".join(map(str, names))) for role, names in columns.items() if names]
        entries += [("found", text) for text in self.found]
        entries += [("warning", text) for text in self.warnings]
        lines += [
            fill(text, _SUMMARY_WIDTH, initial_indent=f"{title:<10}", subsequent_indent=" " * 10)
            for title, text in entries
        ]
        return "\n".join(lines)

    __repr__ = summary


def count_copies(made: Block, source: Block, recipe: Recipe, roles: Roles) -> int:
    """How many of a recipe's rows equal their base or their partner in every searched column."""
    if not recipe.moves and not recipe.donors:
        return len(recipe.base)
    is_copy = np.zeros(len(recipe.base), bool)
    for ids in (recipe.base, recipe.partner):
        if ids is not None:
            rows = np.flatnonzero(~is_copy)
            for name in roles.numbers + roles.categories + roles.vectors:
                new = plain_values(made[name].take(rows))
                old = plain_values(source[name].take(ids[rows]))
                same = (new == old) | ((new != new) & (old != old))  # missing values are equal
                rows = rows[same if same.ndim == 1 else same.all(axis=1)]
            is_copy[rows] = True
    return int(is_copy.sum())
