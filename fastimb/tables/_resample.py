from collections.abc import Iterable
from typing import Any

from .._containers.frames.column import Frame
from .._docs import documented
from .._engine.notices import collected
from .._engine.parameters import FLAG
from .._engine.spellings import naming_old_keywords
from .._sampler import weighs
from ._blocks import as_block, open_table
from ._fitting import checked_sampler, fit_held
from ._lineage import Added
from ._result import Resampled
from ._roles import Keywords, Roles, find_roles

TABLE_PARAMETERS = """
target : column name
    The class labels, or for `SMOGN` in memory the numbers to predict. None may be null.
carry : list of column names, default=None
    Kept out of the search and copied from the base row, such as free text and weights. Ids are
    found without it.
categorical : list of column names, default=None
    Categories that are stored as numbers, such as postcodes.
together : list of lists of column names, default=None
    Columns that a new row takes from one parent, the nearer, beside those that are found to fix
    one another, such as a route and its distance. With `[]`, none are looked for.
within : list of column names, default=None
    Neighbours share these values, so that no new row mixes two customers, sites or months. A
    group with too few rows follows the sampler's `on_small_class`.
vectors : list of column names, default=None
    Columns of equally long lists of numbers, which are searched and interpolated. Lists of floats
    are found without it.
numbers : list of column names, default=None
    Columns to interpolate as they are. They are never taken for ids, rounded, kept in range or at
    unit length, or tied to another column.
scale : "standard" or None, default="standard"
    "standard" measures each number in standard deviations of its column, for the search
    alone. With None nothing is found, and a table of plain numbers gets the rows of `fit_resample`.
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
    carry: Iterable[Any] | None = None,
    categorical: Iterable[Any] | None = None,
    together: Iterable[Iterable[Any]] | None = None,
    within: Iterable[Any] | None = None,
    vectors: Iterable[Any] | None = None,
    numbers: Iterable[Any] | None = None,
    scale: str | None = "standard",
    lineage: bool = False,
) -> Resampled:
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
    return resampled(source, find_roles(source, target, sampler, keywords), sampler, lineage)


def resampled(source: Frame, roles: Roles, sampler: Any, lineage: bool) -> Resampled:
    block = as_block(source)
    (added := Added(weighs(sampler), lineage)).require_free(block)
    if not len(source):
        raise ValueError("The table has no rows.")
    with collected() as warnings:
        fitted = fit_held(source, block[roles.target], roles, sampler)
    return Resampled(source, fitted, warnings, added)
