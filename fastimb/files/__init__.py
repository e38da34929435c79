"""Resampling Parquet and CSV files, which may be larger than memory."""

from .._extras import require

require("pyarrow", "files", "fastimb.files")

from ._csv import CsvOptions  # noqa: E402

__all__ = ["CsvOptions"]
