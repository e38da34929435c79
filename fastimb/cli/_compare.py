"""Cross-validate samplers against doing nothing, class weights and a tuned threshold."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from ._options import LISTED, add_input, add_reading, keywords_of, origin_of

_METHODS = ["random-under", "random-over", "smote", "adasyn"]


def add_arguments(parser: ArgumentParser) -> None:
    add_input(parser)
    parser.set_defaults(usual_methods=_METHODS)
    add = parser.add_argument
    add(
        "--method",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"the samplers to try (default: {' '.join(_METHODS)}. With a large majority, also "
        "negative, negative-pilot and the ensemble self-paced)",
    )
    add(
        "--model",
        choices=["logistic", "boosting", "forest"],
        default="logistic",
        help="the model to train (default: logistic). It sees no row ids, and no column in --carry",
    )
    add(
        "--rivals",
        **LISTED,
        choices=["balanced-bagging", "balanced-forest", "easy-ensemble", "rusboost", "self-paced"],
        metavar="NAME",
        help="also try these ensembles: %(choices)s",
    )
    add("--html", type=Path, metavar="FILE", help="also write the result as a web page with plots")
    add("--overwrite", action="store_true", help="replace FILE if it exists")

    folds = parser.add_argument_group("splitting the rows")
    folds.add_argument(
        "--folds", type=int, default=5, metavar="N", help="the number of folds (default: 5)"
    )
    split = folds.add_mutually_exclusive_group()
    split.add_argument("--group", metavar="COL", help="keep rows that share a value in one fold")
    split.add_argument("--time", metavar="COL", help="train on earlier rows and test on later ones")
    folds.add_argument("--sample", type=int, metavar="N", help="use only N random rows")
    folds.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)"
    )

    add = parser.add_argument_group("scoring the methods").add_argument
    add(
        "--scoring",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="add these scores of scikit-learn's. The first one decides the verdict",
    )
    add(
        "--costs",
        nargs=2,
        type=float,
        metavar=("FP", "FN"),
        help="judge by these costs of a false positive and of a false negative",
    )
    add("--sample-weight", metavar="COL", help="weight the rows by this column in fits and scores")
    add("--positive", metavar="LABEL", help="the class to score (default: the smallest)")

    add = parser.add_argument_group("running the comparison").add_argument
    add("--jobs", type=int, metavar="N", help="fit this many models at a time (default: 1)")
    add("--quiet", action="store_true", help="show no progress")
    add_reading(parser)


def run(arguments: Namespace) -> None:
    from .._formats.atomic import check_file, whole_file
    from .._formats.opening import Input
    from .._formats.places import locate

    # After the imports above, which say how to install pyarrow if it is missing.
    from ..evaluation._file import compare_input  # isort: skip

    page = arguments.html
    keywords = keywords_of(arguments)
    hidden = [name for name in (arguments.group, arguments.time, arguments.sample_weight) if name]
    given = Input(origin_of(arguments), arguments.target, keywords, hidden)
    if page:
        import_module("..plot", __package__)  # a missing extra should not wait for the fits
        check_file(locate(page), arguments.overwrite, given.places)
    with given.opened() as source:
        declared = source.declared(arguments.target, *keywords.carry)
        keywords.categorical = [*keywords.categorical, *declared]  # the source holds the old list
        result = compare_input(source, keywords, arguments)
    try:
        if page:
            title = f"Did resampling help? {Path(given.shown).name}, {arguments.model} model"
            with whole_file(locate(page), arguments.overwrite) as file:
                file.write(result.to_html(title).encode(errors="xmlcharrefreplace"))
    finally:  # neither a full disk nor a closed pipe loses the other copy of the result
        print(result)
