"""Make an imbalanced table, rebalance it, and print the class counts and the time."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from time import perf_counter

_FEWEST_ROWS = 1000
_COLUMNS = 32


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rows",
        type=_row_count,
        default=1_000_000,
        help="the size of the table (default: a million)",
    )


def run(arguments: Namespace) -> None:
    import numpy as np
    from sklearn.datasets import make_classification

    from ..over_sampling import SMOTE

    def counts(y: np.ndarray) -> str:
        return ", ".join(f"class {label}: {n:,}" for label, n in enumerate(np.bincount(y)))

    X, y = make_classification(
        arguments.rows, _COLUMNS, n_informative=16, n_redundant=8, weights=[0.95], random_state=0
    )
    X = X.astype(np.float32)
    print(f"Before  {len(y):,} rows of {_COLUMNS} columns ({counts(y)})", flush=True)
    seconds = []
    for _ in range(2):
        start = perf_counter()
        balanced = SMOTE(random_state=0).fit_resample(X, y)[1]
        seconds.append(perf_counter() - start)
    print(
        f"After   {len(balanced):,} rows ({counts(balanced)})\n"
        f"SMOTE   {seconds[1]:.2f} s ({seconds[0]:.2f} s the first time, to compile or load)"
    )


def _row_count(text: str) -> int:
    if not text.isdecimal() or int(text) < _FEWEST_ROWS:
        raise ArgumentTypeError(f"give a whole number of at least {_FEWEST_ROWS}")
    return int(text)
