"""What a job did, or would do, as values that JSON can hold."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from math import isfinite
from typing import Any

import numpy as np

from .. import __version__
from ..tables._roles import listed
from .job import Outcome
from .survey import Survey, Task

FORMAT = {"format": "fastimb-report", "format_version": 1}
_FLAGS = ("lineage", "only_new", "shuffle", "strict")
_LIBRARIES = ("numpy", "numba", "scikit-learn", "pyarrow")


def of_survey(task: Task, survey: Survey, origin: dict[str, Any]) -> dict[str, Any]:
    """`origin` holds what only the source's owner knows of "input" and "options"."""
    needs, described = survey.needs, _described(task, survey, origin)
    output = _sizes(survey, needs.counts)
    described["parameters"].pop("random_state", None)
    n_bytes = survey.bytes_of(needs.counts)
    kept = survey.source.spooled_bytes + survey.bytes_of(survey.scratch_rows())
    return described | {
        "found": survey.found(),
        "output": output | {"exact": needs.is_exact, "bytes": n_bytes},
        "memory": {"needed": survey.needed_bytes, "streams": needs.streams},
        "scratch": {"needed": kept, "cells": survey.cell_bytes()},
    }


def of_outcome(
    task: Task, outcome: Outcome, origin: dict[str, Any], destination: str, budget: int
) -> dict[str, Any]:
    survey, counts, output, realism, found = outcome
    memory = {"budget": budget, "needed": survey.needed_bytes, "streams": survey.needs.streams}
    return _described(task, survey, origin) | {
        "found": found,
        "seed": survey.seed,
        "output": {"path": destination, **_sizes(survey, counts), "digest": str(output.digest)},
        "memory": memory,
        **({} if realism is None else {"realism": _plain(realism.to_dict())}),
    }


def _described(task: Task, survey: Survey, origin: dict[str, Any]) -> dict[str, Any]:
    versions = {"fastimb": __version__, "python": platform.python_version()}
    keywords = task.keywords
    options: dict[str, Any] = {"scale": keywords.scale} | {
        name: bool(getattr(task, name)) for name in _FLAGS
    }
    options |= {key: given for key in ("within", "numbers") if (given := getattr(keywords, key))}
    options |= (
        {} if keywords.together is None else {"together": list(map(listed, keywords.together))}
    )
    return {
        **FORMAT,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "input": origin["input"] | _sizes(survey, survey.classes.counts),
        "target": task.target,
        "columns": [
            {"name": field.name, "type": str(field.type), "role": survey.roles.by_name[field.name]}
            for field in survey.source.schema
        ],
        "method": type(survey.asked).__name__,
        "parameters": _plain(survey.asked.get_params(deep=False)),
        "options": _plain(options | origin["options"]),
    }


def _sizes(survey: Survey, counts: np.ndarray) -> dict[str, Any]:
    labels = map(str, survey.classes.labels.tolist())
    return {"rows": sum(counts.tolist()), "counts": dict(zip(labels, counts.tolist(), strict=True))}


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
