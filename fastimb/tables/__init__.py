"""Resampling whole tables: ids, timestamps, categories and nulls, with lineage.

The private modules work on *blocks*: any rows of a table, as an Arrow, pandas or polars table that
has at least the columns concerned. No result depends on how rows are cut into blocks, so a job
that streams a file or runs on a cluster makes the same rows from the same pieces:

1. `_roles.assign_roles` reads only the schema, and `_findings.with_findings` adds the ids and the
   vectors that the rows show. `_roles.adapted` gives the clone to fit.
2. `_fitting.fit_rows` fits the sampler to `_rows.EncodedRows`, whose subclass says how to `gather`
   rows by id and to visit `each_block`. It makes an encoder only if the sampler reads values.
3. For that, `_statistics.Statistics` describes one block, and `merge` appends the next one's. Sums
   are exact, and a sample is of the same rows however they are cut.
4. The `_encoder.Encoder` is small and picklable. Its `points(block)` can be compared with those of
   any other block, and it is the layout by which `write_columns` makes new rows.
5. `_containers.recipes.localized(piece.recipe())` lists the input rows that a piece of the plan
   reads, and `_rows.rows_from` makes the piece from just those rows.
6. `_lineage.lineage_of(plan, span)` describes any range of the output, and `_lineage.Added.to`
   appends that to its rows.
"""

from ._realism import Realism
from ._resample import Resampled, resample
from ._rules import BrokenRule
from ._step import TableSampler

__all__ = ["BrokenRule", "Realism", "Resampled", "TableSampler", "resample"]
