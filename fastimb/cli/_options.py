"""Options that several commands share."""

import json
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .._formats.opening import Origin
    from .._jobs.request import Job

Record = TypeVar("Record")

LISTED: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
_ROLES = {  # the table keywords that take a list of columns
    "carry": "copy these columns into new rows, and ignore them in the search for neighbours",
    "categorical": "treat these columns as categories, even if they hold numbers",
    "within": "take neighbours only from rows that have the same values in these columns",
    "vectors": "treat these columns of lists as vectors, and interpolate them",
    "numbers": "simply interpolate these columns, even if they look like ids or whole numbers",
}

# --help shows a parser's own flags first, so the common ones are in no group. The groups follow in
# the order in which they are made.


def add_input(parser: ArgumentParser) -> None:
    """IN, and the roles of its columns."""
    parser.usage = "%(prog)s IN --target COL [options]"  # argparse would list every flag
    parser.add_argument(
        "source",
        nargs="+",
        metavar="IN",
        help="the table to read: Parquet, CSV, Arrow or ORC, as files, folders, globs or URIs; a "
        "Delta or Iceberg table; or - for standard input",
    )
    parser.add_argument(
        "--target", required=True, metavar="COL", help="the column that holds the class labels"
    )
    roles = parser.add_argument_group("saying what the columns are")
    for keyword, meaning in _ROLES.items():
        roles.add_argument(f"--{keyword}", **LISTED, metavar="COL", help=meaning)
    roles.add_argument(
        "--together",
        nargs="*",
        action="append",
        default=[],
        metavar="COL",
        help="make each new row take these columns from the same real row. Repeat the flag for "
        "each group, or give no names to stop fastimb from looking for such groups",
    )


def add_reading(parser: ArgumentParser) -> None:
    """The flags that few jobs need, and so come last."""
    add = parser.add_argument_group("reading part of the table").add_argument
    add("--columns", **LISTED, metavar="COL", help="read only these and those named in other flags")
    add("--drop", **LISTED, metavar="COL", help="leave these columns out")
    add(
        "--where",
        action="append",
        default=[],
        metavar="FILTER",
        help="read only the rows that match, as in 'day >= 2024-01-01 and town in (Oslo, Lima)'",
    )
    add(
        "--table-version",
        dest="version",
        type=int,
        metavar="N",
        help="the Delta version or Iceberg snapshot",
    )
    add = parser.add_argument_group("reading CSV").add_argument
    add(
        "--delimiter",
        type=_delimiter,
        metavar="C",
        help="the character between cells (default: the , ; | or \\t that the header has)",
    )
    add("--decimal", metavar="C", help="the decimal mark (default: found from the numbers)")
    add("--thousands", metavar="C", help="the mark between groups of digits")
    add("--encoding", metavar="NAME", help="the encoding of the text (default: UTF-8)")
    add("--skip-rows", type=int, default=0, metavar="N", help="skip this many lines at the top")
    add("--null", **LISTED, metavar="TEXT", help="treat these cells as missing values")
    add("--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add(
        "--header",
        action=BooleanOptionalAction,
        help="whether the first line names the columns. If it does not, they are called column1, "
        "column2 and so on",
    )


def add_method(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        default="smote",
        metavar="NAME",
        help="the sampler, such as smote (the default), adasyn, random-over, random-under, enn or "
        "smote-enn; or package.module:Class for one of your own",
    )
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--ratio",
        type=float,
        help="the size of the rare class divided by that of the common one, after resampling "
        "(default: 1)",
    )
    for flag, verb in [("--at-least", "grow smaller"), ("--at-most", "shrink larger")]:
        meaning = (
            f"{verb} classes to N rows. A fraction such as 0.2 is a share of the largest class"
        )
        sizes.add_argument(flag, type=size, metavar="N", help=meaning)
    parser.add_argument(
        "--seed", type=int, help="the random seed (default: one is chosen and reported)"
    )
    add = parser.add_argument_group("tuning the method").add_argument
    add_set(add)
    add(
        "--scale",
        choices=["standard", "none"],
        default="standard",
        help="how numbers are scaled in the search for neighbours (default: standard). With none, "
        "fastimb also stops looking for ids and for rules between columns",
    )
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda searches on an NVIDIA GPU")
    add("--lineage", action="store_true", help="add columns that say where each row came from")


def add_set(add: Callable[..., Any]) -> None:
    add(
        "--set",
        type=_parameter,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a parameter of the sampler, as in k_neighbors=3. The value is JSON or plain text",
    )


def record_of(kind: type[Record], arguments: Namespace, **others: Any) -> Record:
    """A dataclass, from the flags that are named as its fields are."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{key: value for key, value in vars(arguments).items() if key in names} | others)


def job_of(arguments: Namespace, **others: Any) -> "Job":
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


def keywords_of(arguments: Namespace, **others: Any) -> Any:
    from ..tables._roles import Keywords

    return record_of(Keywords, arguments, together=arguments.together or None, **others)


def origin_of(arguments: Namespace) -> "Origin":
    from .._formats.opening import CsvOptions, Origin

    return record_of(Origin, arguments, csv=record_of(CsvOptions, arguments))


def _delimiter(text: str) -> str:
    return "\t" if text in ("\\t", "tab") else text


def size(text: str) -> int | float:
    return float(text) if "." in text else int(text)


def _parameter(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON, True, False or None, or else plain text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as k_neighbors=3")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, value
