"""Resampling whole tables: ids, timestamps, categories and nulls, with lineage.

The private modules work on *blocks*: any rows of a table, as an Arrow, pandas or polars table that
has at least the columns concerned. No result depends on how the rows are cut into blocks, so a job
that streams a file or runs on a cluster makes the same rows. For that, sums are exact, a sample is
drawn by row number, and the `Encoder` that they lead to is small enough to send anywhere.
"""

from ._realism import Realism
from ._resample import Resampled, resample
from ._rules import BrokenRule
from ._step import TableSampler

__all__ = ["BrokenRule", "Realism", "Resampled", "TableSampler", "resample"]
