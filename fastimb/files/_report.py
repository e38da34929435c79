"""What a job did, or would do, as values that JSON can hold."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ._atomic import whole_file
from ._survey import Survey, Task

FORMAT = {"format": "fastimb-report", "format_version": 1}
_LIBRARIES = ("numpy", "numba", "scikit-learn", "pyarrow")


def describe(task: Task, survey: Survey) -> dict[str, Any]:
    """The entries that are known before work starts."""
    versions = {"fastimb": __version__, "python": platform.python_version()}
    return {
        **FORMAT,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "input": {
            "path": str(task.source),
            "files": len(survey.input.paths),
            **sizes(survey, survey.classes.counts),
        },
        "target": task.target,
        "columns": [
            {"name": field.name, "type": str(field.type), "role": survey.roles.by_name[field.name]}
            for field in survey.input.schema
        ],
        "method": type(survey.asked).__name__,
        "parameters": _plain(survey.asked.get_params(deep=False)),
        "options": {
            "scale": task.scale,
            "lineage": bool(task.lineage),
            "csv": _plain(vars(task.csv)) if task.csv else None,
        },
    }


def sizes(survey: Survey, counts: np.ndarray) -> dict[str, Any]:
    labels = map(str, survey.classes.labels.tolist())
    return {"rows": sum(counts.tolist()), "counts": dict(zip(labels, counts.tolist(), strict=True))}


def is_report(path: Path) -> bool:
    """An earlier night's report may be replaced without asking."""
    opening = json.dumps(FORMAT, indent=2).partition(",")[0].encode()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(opening)) == opening


def write_report(report: dict[str, Any], path: Path) -> None:
    with whole_file(path, overwrite=True) as file:
        file.write(f"{json.dumps(report, indent=2)}\n".encode())


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, **_plain(value.get_params(deep=False))}
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and isfinite(value))
    return value if is_plain else repr(value)
