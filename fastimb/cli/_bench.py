"""Time fastimb beside imbalanced-learn on a table, and check that their rows agree."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from .._extras import require
from ..exceptions import ParameterError
from ._options import add_input, add_reading, add_set, keywords_of, origin_of
from ._printing import say

_LIBRARIES = ["fastimb", "imblearn"]
_REPORT = """\
On {rows:,} rows
                seconds   first call   peak, MB
fastimb    {fastimb[seconds]:12.4f} {fastimb[first_call_seconds]:12.4f} \
{fastimb[peak_megabytes]:10,.1f}
imblearn   {imblearn[seconds]:12.4f} {imblearn[first_call_seconds]:12.4f} \
{imblearn[peak_megabytes]:10,.1f}
Speedup: {speedup:.1f} times
Agreement: {agreement}. """
_SAMPLED = "imbalanced-learn was stopped at the time limit, so both libraries ran on a sample.\n"
_VERDICTS = {
    "identical": "No row differs.",
    "unexplained": "Row {first_unexplained_row:,} of the output is the first that no known cause "
    "accounts for.",
    "explained": """{differing_rows:,} rows differ, and none once these causes are removed:
{reasons[ties]:11,} lists of neighbours in which a tie went another way
{reasons[peer_rounding]:11,} lists that imbalanced-learn's rounding changed
{reasons[integer_rounding]:11,} rows with integers, which may differ because fastimb rounds them \
and imbalanced-learn cuts them
{reasons[corrections]:11,} rows that fastimb's other corrections change""",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_input(parser)
    add = parser.add_argument
    add("--method", default="smote", metavar="NAME", help="the sampler to time (default: smote)")
    add_set(add)
    add(
        "--time-limit",
        type=float,
        default=60,
        metavar="SECONDS",
        help="use a sample if imbalanced-learn takes longer than this (default: 60)",
    )
    add("--json", action="store_true", help="print the result as JSON")
    add("--chart", metavar="FILE", help="draw the times in this PNG, SVG or PDF file")
    add_reading(parser)


def run(arguments: Namespace) -> int:
    from .._benchmark import benchmark
    from .._jobs.methods import make_sampler

    pyplot: Any = arguments.chart and require("matplotlib.pyplot", "plot", "--chart")
    sampler = make_sampler(arguments.method, dict(arguments.set))
    X, y = _read(arguments, hasattr(sampler, "categorical_encoder"))
    result = benchmark(sampler, X, y, time_limit=arguments.time_limit, verbose=True)
    report = _SAMPLED * result["sampled"] + _REPORT + _VERDICTS[result["agreement"]]
    print(json.dumps(result) if arguments.json else report.format(**result))
    if arguments.chart:
        pyplot.bar(_LIBRARIES, [result[name]["seconds"] for name in _LIBRARIES])
        pyplot.title("Seconds on {rows:,} rows: {speedup:.1f} times, {agreement}".format(**result))
        pyplot.savefig(arguments.chart)
    return int("first_unexplained_row" in result)


def _read(arguments: Namespace, takes_categories: bool) -> Any:
    """X as a frame that both libraries take, and y. Each change to the table is said."""
    from .._formats.opening import Input

    # After the import above, which says how to install pyarrow if it is missing.
    from pyarrow import concat_tables  # isort: skip

    keywords = keywords_of(arguments)
    if keywords.used:
        raise ParameterError("bench takes no --together, --within, --vectors or --numbers.")
    with Input(origin_of(arguments), arguments.target, keywords).opened() as source:
        table = concat_tables(source.blocks(64_000_000))
    X = table.drop([*arguments.carry, *source.index_columns]).to_pandas(ignore_metadata=True)
    y = X.pop(arguments.target)
    for name, column in list(X.items()):
        if column.dtype.kind in "biuf" and name not in arguments.categorical:
            if column.hasnans:
                say("notice", f"The nulls in column {name!r} are filled with its median.")
                X[name] = column.fillna(column.median())
        elif takes_categories:
            X[name] = column.astype("category").cat.codes.astype("category")
        else:
            say("notice", f"Column {name!r} is left out, since it does not hold plain numbers.")
            del X[name]
    return X, y
