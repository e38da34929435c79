"""Resampling on a Dask cluster, with the rows that one machine would make.

The sampler plans on the client, as it does for a file. Every step that touches features, be it
a block of a search or a block of the output, is a task.
"""

from .._extras import require

for _module in ("pyarrow", "pandas", "dask.dataframe", "distributed"):
    require(_module, "dask", "fastimb.dask")

from ._resample import resample  # noqa: E402

__all__ = ["resample"]
