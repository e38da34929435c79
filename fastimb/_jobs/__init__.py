"""A resampling job, for any source, sink and runner (`contract.py`). It knows no format or engine.

`job.run` has five steps. The *first pass* reads the labels. The *memory estimate* chooses how the
job runs, or refuses a budget that is too small. *Loading* puts the table in a `Store` of blocks,
which the runner keeps: in spill files, or on a cluster. The sampler *plans* on `StoredRows` just as
on any other rows, and *writing* hands the plan's output to the sink a block at a time.
"""

from .._extras import require

require("pyarrow", "files", "fastimb.files")
