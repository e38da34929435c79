"""The file of a job's report, which tells how the last run ended."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

from .._engine.notices import setting
from .._formats.atomic import check_file, whole_file
from .._formats.output import Destination
from .._formats.places import STANDARD_STREAM, Place, StrPath, locate
from .._jobs.report import FORMAT
from .._secrets import redacted
from ..exceptions import ParameterError


class Report:
    """Enter it before anything can fail. A path of None writes nothing.

    Until a run succeeds, the file keeps the report of the last one that did, under "previous".
    """

    def __init__(self, path: StrPath | None, to: Destination, scratch: StrPath | None) -> None:
        self._destination, self._is_printed = _address(to.path), path == STANDARD_STREAM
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
            self._write("running", previous=self._previous)
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            cause = {"type": kind.__name__, "message": redacted(str(error))}
            with suppress(OSError):  # the job's own error matters more
                self._write("failed", error=cause, previous=self._previous)

    def check_paths(self, inputs: list[Place]) -> None:
        """Refuse now a place that could not be written at the end. No failure is written there."""
        place, self._place = self._place, None
        if place:
            check_file(place, self._overwrite or bool(self._earlier), inputs)
        self._place = place

    def succeeded(self, entries: dict[str, Any]) -> dict[str, Any]:
        return self._write("succeeded", **entries)

    def _write(self, status: str, **entries: Any) -> dict[str, Any]:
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
