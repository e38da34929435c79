"""Show a table's classes and columns, and the memory and disk space that a job would need."""

import json
from argparse import ArgumentParser, Namespace

from .._text import aligned
from ._options import add_input, add_method, add_reading, job_of, origin_of
from ._printing import print_counts


def add_arguments(parser: ArgumentParser) -> None:
    add_input(parser)
    add_method(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    add_reading(parser)


def run(arguments: Namespace) -> None:
    from .._jobs.budget import format_size
    from ..files._job import preview

    found = preview(job_of(arguments), origin_of(arguments))
    if arguments.json:
        print(json.dumps(found, indent=2))
        return
    output = found["output"]
    memory = found["memory"]
    columns = [tuple(column.values()) for column in found["columns"]]
    print(aligned([("column", "type", "role"), *columns], "<<<"), end="\n\n")
    print_counts(found, "planned")
    bound = "" if output["exact"] else " Its counts depend on the rows, so these are estimates."
    way = "streams the table a block at a time" if memory["streams"] else "runs in memory"
    print(
        f"\n{found['method']} {way}.{bound}\n"
        f"Output: about {format_size(output['bytes'])} before compression\n"
        f"Memory: at least {format_size(memory['needed'])}\n"
        f"Scratch: about {format_size(found['scratch']['needed'])}, and the output's size for each "
        "of --shuffle, --partition-by and an object store"
    )
    if cells := found["scratch"]["cells"]:
        print(
            f"A search that outgrows memory is faster with up to {format_size(cells)} more scratch"
        )
