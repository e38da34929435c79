"""A job's report: what it did or would do, and the file that tells how the last run ended."""

import json
import os
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from math import isfinite
from typing import Any, Self

import numpy as np

from .. import __version__
from .._engine.notices import setting
from .._formats.atomic import check_file, whole_file
from .._formats.opening import Input
from .._formats.output import Destination
from .._formats.places import STANDARD_STREAM, Place, StrPath, locate
from .._jobs.estimate import Estimate
from .._jobs.output import Output
from .._jobs.scratch import Folder
from .._secrets import redacted
from ..exceptions import ParameterError
from ..tables._roles import listed

FORMAT = {"format": "fastimb-report", "format_version": 1}
_FLAGS = ("lineage", "only_new", "shuffle", "strict")
_LIBRARIES = ("numpy", "numba", "scikit-learn", "pyarrow")


def described(estimate: Estimate, given: Input, counts: np.ndarray) -> dict[str, Any]:
    """The entries that `inspect` and a report share. `counts` are those of the output."""
    table = estimate.table
    job = table.job
    origin = given.origin
    labels = table.classes.labels.tolist()
    role_of = table.roles.by_name

    def sizes(counts: list[int]) -> dict[str, Any]:
        return {"rows": sum(counts), "counts": dict(zip(map(str, labels), counts, strict=True))}

    options = vars(job.keywords) | {name: bool(getattr(job, name)) for name in _FLAGS}
    if job.keywords.together:
        options["together"] = list(map(listed, job.keywords.together))
    options |= {
        "csv": vars(origin.csv) if origin.csv else None,
        "columns": origin.columns,
        "drop": origin.drop,
        "where": origin.where,
    }
    read = {"path": given.shown, "files": len(given.files)}
    if given.version is not None:
        read["version"] = given.version
    versions = {"fastimb": __version__, "python": platform.python_version()}
    return FORMAT | {
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "input": read | sizes(table.classes.counts.tolist()),
        "target": job.target,
        "columns": [
            {"name": field.name, "type": str(field.type), "role": role_of[field.name]}
            for field in table.source.schema
        ],
        "method": type(job.sampler).__name__,
        "parameters": as_json(job.sampler.get_params(deep=False)),
        "options": as_json(options),
        "output": sizes(counts.tolist()),
        "memory": {"needed": estimate.needed_bytes, "streams": estimate.streams},
    }


def outcome(done: Output, given: Input, to: Destination, place: Place) -> dict[str, Any]:
    """The entries of a job that has succeeded."""
    job = done.job
    entries = described(done.estimate, given, done.counts)
    entries["options"] |= {
        "format": to.format,
        "compression": to.compression,
        "partition_by": to.partition_by,
    }
    entries["output"] |= {
        "path": str(place),
        "digest": f"sha256:{sha256(done.hashes).hexdigest()}",
    }
    entries["memory"]["budget"] = job.budget
    if done.realism:
        entries["realism"] = as_json(done.realism.to_dict())
    warnings = list(dict.fromkeys(job.notices))
    return entries | {"found": done.found, "seed": job.seed, "warnings": warnings}


def as_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return as_json(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, **as_json(value.get_params(deep=False))}
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and isfinite(value))
    return value if is_plain else repr(value)


class Report:
    """Enter it before anything can fail. A path of None writes nothing.

    Until a run succeeds, the file keeps the report of the last one that did, under "previous".
    """

    def __init__(self, path: StrPath | None, to: Destination, scratch: Folder) -> None:
        self._destination = _address(to.path)
        self._is_printed = path == STANDARD_STREAM
        if path is not None and f"{_address(path)}/".startswith(f"{self._destination}/"):
            raise ParameterError(
                f"The report and the output cannot both be at {redacted(str(to.path))}. Give the "
                "report a file of its own, outside the output."
            )
        self._place = None if path is None or self._is_printed else locate(path)
        self._overwrite = to.overwrite
        self._scratch = scratch if scratch and os.path.isdir(scratch) else None
        self._started = datetime.now(UTC).isoformat(timespec="seconds")
        self._earlier = _read(self._place) if self._place else {}
        has_succeeded = "path" in self._earlier.get("output", {})
        self._previous = self._earlier if has_succeeded else self._earlier.get("previous")

    def __enter__(self) -> Self:
        if self._previous and not self._overwrite:
            recorded = self._previous.get("destination", self._previous["output"]["path"])
            if _address(recorded) != self._destination:
                raise FileExistsError(
                    f"{self._place} is the report of another output, {recorded}. Name another "
                    f"report, or pass {setting(overwrite=True)} to replace it."
                )
        if self._earlier:  # now, since nothing can be written after SIGKILL
            self.write("running", previous=self._previous)
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            cause = {"type": kind.__name__, "message": redacted(str(error))}
            with suppress(OSError):  # the job's own error matters more
                self.write("failed", error=cause, previous=self._previous)

    def check_paths(self, inputs: list[Place]) -> None:
        """Refuse now a place that could not be written at the end. No failure is written there."""
        if place := self._place:
            self._place = None
            check_file(place, self._overwrite or bool(self._earlier), inputs)
            self._place = place

    def write(self, status: str, **entries: Any) -> dict[str, Any]:
        run = {"status": status, "started": self._started, "destination": self._destination}
        report = FORMAT | run | entries
        text = json.dumps(report, indent=2)
        if self._is_printed:
            print(text, flush=True)
        elif self._place:
            # Only a job that succeeds may replace a file that is no report.
            overwrite = bool(self._earlier) or status == "succeeded"
            with whole_file(self._place, overwrite, self._scratch) as file:
                file.write(f"{text}\n".encode())
        return report


def _address(path: StrPath) -> str:
    """The same text however one output is spelled, and from any working folder."""
    text = redacted(os.fspath(path)).removeprefix("file://")
    return text.rstrip("/") if "://" in text or text == STANDARD_STREAM else os.path.realpath(text)


def _read(place: Place) -> dict[str, Any]:
    """The report that is there. A file of another kind, which may be huge, is not read whole."""
    opening = json.dumps(FORMAT, indent=2).partition(",")[0].encode()
    if (status := place.status()) and status.is_file and status.size:
        with place.open() as file, suppress(json.JSONDecodeError):
            if file.read(len(opening)) == opening:
                return json.loads(opening + file.read())
    return {}
