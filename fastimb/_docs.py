"""Docstring entries that are written once and shown wherever they apply."""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import TypeVar

Documented = TypeVar("Documented")

_ENTRY = re.compile(r"^(\w+).*(?:\n .*)*", re.MULTILINE)
_PLACEHOLDER = re.compile(r"^( *)\{(\w+(?:, \w+)*)\}$", re.MULTILINE)


def documented(*glossaries: str) -> Callable[[Documented], Documented]:
    """Replace each docstring line such as `{seed, n_jobs}` with the entries of those names.

    A glossary is a run of numpydoc entries that starts on a new line. A later one overrides.
    A name that none of them has stays, for another call to replace.
    """
    entries = {
        found[1]: found[0] for text in glossaries for found in _ENTRY.finditer(cleandoc(text))
    }

    def expand(line: re.Match[str]) -> str:
        return indent("\n".join(entries.get(n, f"{{{n}}}") for n in line[2].split(", ")), line[1])

    def fill(thing: Documented) -> Documented:
        if thing.__doc__:  # python -OO drops docstrings
            thing.__doc__ = _PLACEHOLDER.sub(expand, thing.__doc__)
        return thing

    return fill


SAMPLING = """
random_state : int or RandomState, default=None
    The seed. The same integer gives the same rows, in any container and on any number of threads.
n_jobs : int, default=None
    The number of threads. None uses every CPU that the process may use, within any limit set by
    OMP_NUM_THREADS or threadpoolctl.
algorithm : {"auto", "brute", "tree", "approximate", "nndescent"}, default="auto"
    How neighbours are found. The first three are exact and give the same rows. The other two can be
    faster, but miss some neighbours.
on_small_class : {"error", "shrink"}, default="error"
    What to do if a class has too few rows for the neighbours asked for. "shrink" uses fewer
    neighbours and warns. An over-sampler then repeats a class of one row.
verbose : bool, default=False
    Show progress on standard error.
device : {"cpu", "cuda"}, default="cpu"
    "cuda" searches on an NVIDIA GPU and gives the same rows. It needs the extra `cuda`.
metric : {"euclidean", "cosine"}, default="euclidean"
    The distance by which neighbours are found. New rows are still made from the original values. By
    cosine, a row of zeros is at distance 0 from other rows of zeros, and 1 from the rest.
recall_ : float
    The share of the true neighbours that an approximate search found, in the class where it was
    lowest. It is 1 if every search was exact.
sample_indices_ : ndarray
    For each output row, its position in the input.
"""

OVER_SAMPLING = """
sampling_strategy : str, float, dict or callable, default="auto"
    Which classes grow, and to what size. "minority", "not minority", "all" and "not majority",
    which is "auto", name classes to grow to the size of the largest. For two classes, a float is
    the ratio of the smaller to the larger afterwards. A dict gives final sizes by label, and a
    callable makes such a dict from y.
k_neighbors : int or estimator, default=5
    The number of nearest neighbours among which a new row's second parent is drawn. If you pass an
    estimator, its `n_neighbors` counts the row itself too.
m_neighbors : int or estimator, default=10
    The number of neighbours that decide whether a row is in danger, which means that at least half
    of them, but not all, are of other classes.
exact_counts : bool, default=False
    Make exactly the number of rows requested. Otherwise the shares are rounded one by one, as in
    imbalanced-learn, and their total only comes near it.
sampling_strategy_ : dict
    The number of rows to add to each class, by label.
nn_k_ : estimator
    The nearest-neighbours estimator that was used for `k_neighbors`.
nn_m_ : estimator
    The nearest-neighbours estimator that was used for `m_neighbors`.
"""

UNDER_SAMPLING = """
sampling_strategy : str, float, dict or callable, default="auto"
    Which classes shrink, and to what size. "majority", "not majority", "all" and "not minority",
    which is "auto", name classes to shrink to the size of the smallest. For two classes, a float
    is the ratio of the smaller to the larger afterwards. A dict gives final sizes by label, and a
    callable makes such a dict from y.
replacement : bool, default=False
    Whether a row may be drawn more than once.
sampling_strategy_ : dict
    The number of rows to keep of each class, by label.
nn_ : estimator
    The nearest-neighbours estimator that was used for `n_neighbors`.
"""

CLEANING = """
sampling_strategy : str, list or callable, default="auto"
    The classes to clean: "majority", "not majority", "all" or "not minority", which is "auto"; a
    list of labels; or a callable that makes such a list from y.
sampling_strategy_ : dict
    Its keys are the labels of the classes cleaned.
kind_sel : {"all", "mode"}, default="all"
    Keep a row if all of its neighbours share its class, or if their commonest class is its own.
    The smallest label wins a tied vote.
n_neighbors : int or estimator, default=3
    The number of neighbours that vote on a row. If you pass an estimator, its `n_neighbors` counts
    the row itself too.
nn_ : estimator
    The nearest-neighbours estimator that was used for `n_neighbors`.
"""
