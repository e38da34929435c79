"""Options that several commands share."""

import argparse
import json
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .._formats.opening import Origin
    from .._jobs.request import Job

Record = TypeVar("Record")

LISTED: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
_ROLES = {  # the table keywords that take a list of columns
    "carry": "copy these columns, and keep them out of distances",
    "categorical": "treat these columns as categories",
    "within": "neighbours share these values",
    "vectors": "search and interpolate these lists of numbers",
    "numbers": "interpolate these, whatever is found about them",
}


def add_input(parser: argparse.ArgumentParser) -> None:
    """IN, the columns' roles, and how to read CSV."""
    parser.add_argument(
        "input",
        nargs="+",
        metavar="IN",
        help="files, folders, globs or URIs of Parquet, CSV, Arrow or ORC; a Delta or Iceberg "
        "table; or - for standard input",
    )
    roles = parser.add_argument_group("the columns' roles")
    roles.add_argument("--target", required=True, metavar="COL", help="the column of labels")
    for keyword, meaning in _ROLES.items():
        roles.add_argument(f"--{keyword}", **LISTED, metavar="COL", help=meaning)
    roles.add_argument(
        "--together",
        nargs="*",
        action="append",
        default=[],
        metavar="COL",
        help="a new row takes these columns from one parent; repeat it for each group, or name "
        "none to stop such columns from being found",
    )
    read = parser.add_argument_group("what is read")
    read.add_argument(
        "--columns", **LISTED, metavar="COL", help="read only these, and those named above"
    )
    read.add_argument("--drop", **LISTED, metavar="COL", help="leave these columns out")
    read.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="FILTER",
        help="read only rows that pass, such as 'day >= 2024-01-01 and town in (Oslo, Lima)'",
    )
    read.add_argument(
        "--table-version", type=int, metavar="N", help="a Delta version or an Iceberg snapshot"
    )
    csv = parser.add_argument_group("reading CSV")
    csv.add_argument(
        "--delimiter", type=_delimiter, metavar="C", help="default: the header's , ; | or \\t"
    )
    csv.add_argument(
        "--decimal", metavar="C", help="the decimal mark (default: as the numbers show)"
    )
    csv.add_argument("--thousands", metavar="C", help="the mark between groups of digits")
    csv.add_argument("--encoding", metavar="NAME", help="default: UTF-8")
    csv.add_argument("--skip-rows", type=int, default=0, metavar="N", help="lines to pass over")
    csv.add_argument("--null", **LISTED, metavar="TEXT", help="cells that mean a missing value")
    csv.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    csv.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether there is one; without, the columns are column1, column2, ...",
    )


def add_method(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the method")
    group.add_argument(
        "--method",
        default="smote",
        metavar="NAME",
        help="smote (the default), adasyn, random-over, random-under, tomek, enn, smote-enn, ...",
    )
    sizes = group.add_mutually_exclusive_group()
    sizes.add_argument("--ratio", type=float, help="minority over majority (default: 1)")
    for flag, verb in [("--at-least", "grow smaller"), ("--at-most", "shrink larger")]:
        meaning = f"{verb} classes to N rows, or with a point to that share of the largest"
        sizes.add_argument(flag, type=size, metavar="N", help=meaning)
    group.add_argument("--seed", type=int, help="default: one is drawn and reported")
    group.add_argument(
        "--set",
        type=parameter,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the sampler, such as k_neighbors=3",
    )
    group.add_argument(
        "--scale",
        choices=["standard", "none"],
        default="standard",
        help="of numbers, for the search alone (default: standard)",
    )
    group.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="of the search (default: cpu)"
    )
    group.add_argument("--lineage", action="store_true", help="add where each row came from")


def record_of(kind: type[Record], arguments: argparse.Namespace, **others: Any) -> Record:
    """A dataclass, from the flags that are named as its fields are."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{key: value for key, value in vars(arguments).items() if key in names} | others)


def job_of(arguments: argparse.Namespace, **others: Any) -> "Job":
    from .._engine.targets import at_least, at_most
    from .._jobs.methods import make_sampler
    from .._jobs.request import Job

    device = {} if arguments.device == "cpu" else {"device": arguments.device}
    ratio = arguments.ratio if arguments.at_least is None else at_least(arguments.at_least)
    return record_of(
        Job,
        arguments,
        sampler=make_sampler(arguments.method, dict(arguments.set) | device),
        ratio=ratio if arguments.at_most is None else at_most(arguments.at_most),
        keywords=keywords_of(arguments, scale=None if arguments.scale == "none" else "standard"),
        **others,
    )


def keywords_of(arguments: argparse.Namespace, **others: Any) -> Any:
    from ..tables._roles import Keywords

    return record_of(Keywords, arguments, together=arguments.together or None, **others)


def origin_of(arguments: argparse.Namespace) -> "Origin":
    from .._formats.opening import CsvOptions, Origin

    csv, version = record_of(CsvOptions, arguments), arguments.table_version
    return record_of(Origin, arguments, source=arguments.input, csv=csv, version=version)


def _delimiter(text: str) -> str:
    return "\t" if text in ("\\t", "tab") else text


def size(text: str) -> int | float:
    return float(text) if "." in text else int(text)


def parameter(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON, True, False or None, or else plain text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as k_neighbors=3")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, value
