"""Cross-validate samplers against doing nothing, class weights and a tuned threshold."""

import argparse
from importlib import import_module
from pathlib import Path

from ._options import LISTED, add_input, keywords_of, origin_of

_METHODS = ["random-under", "random-over", "smote", "adasyn"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.set_defaults(usual_methods=_METHODS)
    tried = parser.add_argument_group("what is tried")
    tried.add_argument(
        "--method",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"the samplers to try (default: {' '.join(_METHODS)}; with a large majority, also "
        "negative, negative-pilot and the rival self-paced)",
    )
    tried.add_argument(
        "--model",
        choices=["logistic", "boosting", "forest"],
        default="logistic",
        help="default: logistic. No model sees row ids, or the columns in --carry",
    )
    tried.add_argument(
        "--rivals",
        **LISTED,
        choices=["balanced-bagging", "balanced-forest", "easy-ensemble", "rusboost", "self-paced"],
        metavar="NAME",
        help="ensembles to try too: %(choices)s",
    )
    scores = parser.add_argument_group("the scores")
    scores.add_argument(
        "--scoring",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="more of scikit-learn's scores; the verdict goes by the first",
    )
    scores.add_argument(
        "--costs",
        nargs=2,
        type=float,
        metavar=("FP", "FN"),
        help="of a false positive and of a false negative",
    )
    scores.add_argument(
        "--sample-weight", metavar="COL", help="the rows' weights, which no model sees"
    )
    scores.add_argument("--positive", metavar="LABEL", help="default: the smallest class")
    folds = parser.add_argument_group("the folds")
    folds.add_argument("--folds", type=int, default=5, metavar="N", help="default: 5")
    split = folds.add_mutually_exclusive_group()
    split.add_argument("--group", metavar="COL", help="keep rows that share a value in one fold")
    split.add_argument("--time", metavar="COL", help="always test on rows later than training's")
    folds.add_argument("--sample", type=int, metavar="N", help="use only N random rows")
    folds.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    job = parser.add_argument_group("the job")
    job.add_argument("--jobs", type=int, metavar="N", help="fits at a time (default: 1)")
    job.add_argument("--quiet", action="store_true", help="show no progress")
    job.add_argument("--html", type=Path, metavar="FILE", help="also write a page with plots")
    job.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def run(arguments: argparse.Namespace) -> None:
    from .._formats.atomic import check_file, whole_file
    from .._formats.opening import Input
    from .._formats.places import locate

    # After the imports above, which say how to install pyarrow if it is missing.
    from ..evaluation._file import compare_input  # isort: skip

    page, keywords = arguments.html, keywords_of(arguments)
    hidden = [name for name in (arguments.group, arguments.time, arguments.sample_weight) if name]
    given = Input(origin_of(arguments), arguments.target, keywords, hidden)
    if page:
        import_module("..plot", __package__)  # a missing extra should not wait for the fits
        check_file(locate(page), arguments.overwrite, given.places)
    with given.opened() as source:
        declared = source.declared(arguments.target, *keywords.carry)
        keywords.categorical = [*keywords.categorical, *declared]  # the source holds the old list
        result = compare_input(source, keywords, arguments)
    print(result)
    if page:
        html = result.to_html(
            f"Did resampling help? {Path(given.shown).name}, {arguments.model} model"
        )
        with whole_file(locate(page), arguments.overwrite) as file:
            file.write(html.encode(errors="xmlcharrefreplace"))
