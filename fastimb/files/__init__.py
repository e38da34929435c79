"""Resampling Parquet and CSV files, which may be larger than memory.

A job (`_job.py`) has four stages. The *survey* reads the labels and refuses a budget that is too
small. *Reading* puts the table in a `Store` of blocks, which a runner keeps: in a scratch file, or
on a cluster. The sampler then *plans* on `StoredRows` just as on any other rows, and *writing*
makes the plan's output a block at a time.
"""

from .._extras import require

require("pyarrow", "files", "fastimb.files")

from ._csv import CsvOptions  # noqa: E402
from ._resample import inspect, resample_file  # noqa: E402

__all__ = ["CsvOptions", "inspect", "resample_file"]
