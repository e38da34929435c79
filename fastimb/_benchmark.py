"""Timing a sampler beside imbalanced-learn's, and accounting for the rows that differ."""

import tracemalloc
from collections import Counter
from concurrent.futures import BrokenExecutor
from faulthandler import cancel_dump_traceback_later, dump_traceback_later
from statistics import mode
from tempfile import TemporaryFile
from timeit import Timer
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from ._containers.indexing import rows_at
from ._engine.progress import Progress
from ._imblearn import as_peer
from ._sampler import steps_of
from .base import BaseSampler
from .exceptions import ParameterError
from .functional import kneighbors
from .under_sampling import RandomUnderSampler

_FAIR_DEFAULTS = {"random_state": 0, "n_jobs": -1}  # for parameters that are None
_LONG_SECONDS = 3  # past which the peer, which compiles nothing, is timed by its first call
# Powers that move a ratio just past a rounding error, as in 0.29 * 100 < 29, and keep it at most 1.
_NUDGES = {"over-sampling": 0.9999999999999, "under-sampling": 1.0000000000001}


def benchmark(
    sampler: Any, X: Any, y: Any, *, time_limit: float = 60, verbose: bool = False
) -> dict:
    """Time a sampler and imbalanced-learn's of the same name, and compare their rows.

    Each runs in a process of its own.

    Parameters
    ----------
    sampler : sampler
        One of fastimb's, or a subclass. imbalanced-learn gets those of its parameters that it
        knows. A `random_state` of None becomes 0, and an `n_jobs` of None becomes -1.
    X : array, sparse matrix or data frame
        The rows, as `fit_resample` takes them.
    y : array or series
        Their class labels.
    time_limit : float, default=60
        The seconds that one call of imbalanced-learn may take. If it takes longer, it is stopped,
        and both libraries run on a sample.
    verbose : bool, default=False
        Show each stage on standard error.

    Notes
    -----
    The result is a dict with these keys.

    - `fastimb` and `imblearn` each hold `first_call_seconds`, which includes loading the kernels;
      `seconds`, the mean of the later calls; and `peak_megabytes`, the most that a call had
      allocated at once by `tracemalloc`, with its output. If imbalanced-learn's first call takes
      over three seconds, that is its `seconds`. `speedup` is the ratio of the two `seconds`.
    - `rows` is the number of input rows. `sampled` is true if imbalanced-learn ran out of time or
      memory, so that each class was cut to a quarter, as often as needed but not below 100 rows.
    - `differing_rows` counts the positions at which the outputs differ.
    - `agreement` is "identical", "explained" with `reasons`, or "unexplained" with
      `first_unexplained_row`.

    A difference is explained only if imbalanced-learn gives every one of fastimb's rows once these
    causes are removed. Their counts need not add up to `differing_rows`.

    - `ties`: lists of neighbours that differ only among equally distant rows. If two classes share
      a row, imbalanced-learn may drop the twin from its neighbours, where fastimb drops the row
      itself.
    - `peer_rounding`: lists or distances that rounding in scikit-learn's search changed.
    - `integer_rounding`: new rows with integers, which fastimb rounds and imbalanced-learn
      truncates.
    - `corrections`: rows changed by a ratio's rounding error, by the order of rows in condensing,
      or by k-means on several threads.

    Other known differences cannot be checked in this way, and are reported as unexplained. They are
    the corrections to `SVMSMOTE`, `SMOTENC`, `InstanceHardnessThreshold` and condensing with three
    classes or more; twins of another class in `SVMSMOTE` and borderline-2; values that leave the
    range of an integer type; ties in a search that you supply; and parameters that only fastimb
    has, such as `metric`. Text and nulls are refused, so give categories as integer codes.

    Examples
    --------
    >>> import fastimb
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(2000, weights=[0.9], random_state=0)
    >>> fastimb.benchmark(fastimb.SMOTE(), X, y)["agreement"]
    'identical'
    """
    sampler = clone(sampler).fit(X, y)  # refuses bad input, in fastimb's words
    for name, value in sampler.get_params().items():
        if value is None:
            sampler.set_params(**{name: _FAIR_DEFAULTS.get(name.split("__")[-1])})
    if (peer := as_peer(sampler)) is sampler:
        raise ParameterError("Give one of fastimb's samplers that imbalanced-learn also has.")
    numbers = check_array(X, "csr")  # outputs are compared as finite numbers
    X = X if hasattr(X, "iloc") else numbers
    y = np.asarray(y)

    def apart(stage: str, *call: Any) -> Any:
        with Progress(verbose).stage(stage), ProcessPoolExecutor(1) as pool:
            return pool.submit(*call).result()

    is_sample = False
    while True:
        try:
            theirs, expected = apart("imblearn", _measure, peer, X, y, time_limit)
            break
        except BrokenExecutor:
            X, y = _quarter(X, y)
            is_sample = True
        except Exception as error:
            raise ValueError(f"imbalanced-learn could not run: {error}") from error
    ours, made = apart("fastimb", _measure, sampler, X, y)
    differing = len(_differing(made, expected))
    result = {
        "rows": len(y),
        "sampled": is_sample,
        "fastimb": ours,
        "imblearn": theirs,
        "speedup": theirs["seconds"] / ours["seconds"],
        "differing_rows": differing,
        "agreement": "identical",
    }
    return result | apart("checking", explain, sampler, X, y, made) if differing else result


def _measure(sampler: Any, X: Any, y: Any, time_limit: float = 1e9) -> Any:
    timer = Timer(lambda: clone(sampler).fit_resample(X, y))
    # This ends the process even while compiled code holds the GIL.
    dump_traceback_later(time_limit, exit=True, file=TemporaryFile())  # noqa: SIM115
    first = timer.timeit(1)
    cancel_dump_traceback_later()
    is_long = first > _LONG_SECONDS and not isinstance(sampler, BaseSampler)
    calls, total = (1, first) if is_long else timer.autorange()
    tracemalloc.start()
    output = sampler.fit_resample(X, y)
    return {
        "seconds": total / calls,
        "first_call_seconds": first,
        "peak_megabytes": tracemalloc.get_traced_memory()[1] / 1e6,
    }, output


def _quarter(X: Any, y: Any) -> Any:
    """A quarter of each class, but no fewer than 100 of its rows."""
    sizes = {label: max(n // 4, min(n, 100)) for label, n in Counter(y).items()}
    if sizes == Counter(y):
        raise ValueError("imbalanced-learn finished no sample in time. Raise the time limit.")
    return RandomUnderSampler(sampling_strategy=sizes, random_state=0).fit_resample(X, y)


def explain(sampler: Any, X: Any, y: Any, made: Any) -> dict:
    """Run imbalanced-learn again with the known causes removed, and require the rows `made`."""
    counts = Counter(ties=0, peer_rounding=0, integer_rounding=0, corrections=0)
    floats = _matrix(X).dtype  # what imbalanced-learn computes in
    if hasattr(X, "iloc"):
        is_whole = np.array([each.kind in "biu" for each in X.dtypes])
        floats = dict.fromkeys(X.columns[is_whole], floats)
    else:
        is_whole = X.dtype.kind in "biu"  # type: ignore[assignment]
    slack = is_whole / 2  # an integer is within a half of the fraction that it stands for

    steps = steps_of(sampler)  # SMOTEENN has two, and its second sees rounded rows
    for step in steps:
        ours = made if step is steps[-1] else step.fit_resample(X, y)
        peer = as_peer(step)
        X = X.astype(floats)
        theirs = _replay(peer, X, y, counts)
        if left := _differing(ours, theirs, slack):
            counts.update(corrections=len(left))
            theirs = _replay_corrected(peer, X, y)
        if left := _differing(ours, theirs, slack):
            return {"agreement": "unexplained", "first_unexplained_row": left[0]}
        counts.update(integer_rounding=len(_differing(ours, theirs)))
        X, y = ours
    return {"agreement": "explained", "reasons": counts}


def _replay_corrected(peer: Any, X: Any, y: Any) -> Any:
    """Replay under the conditions in which imbalanced-learn avoids the faults that we correct."""
    if isinstance(peer.sampling_strategy, float):
        peer.sampling_strategy **= _NUDGES[peer._sampling_type]
    if type(peer).__name__ == "CondensedNearestNeighbour":  # is right with the majority first
        order = np.argsort(y != mode(y), kind="stable")
        X = rows_at(X, order)
        y = y[order]
    with threadpool_limits(1):  # k-means then adds up in one order
        return _replay(peer, X, y, Counter())


def _replay(peer: Any, X: Any, y: Any, counts: Any) -> Any:
    """Resample with fastimb's lists of neighbours, wherever they check out against the peer's."""
    from imblearn.base import check_sampling_strategy

    search = NearestNeighbors.kneighbors  # the classifier inherits the same function

    def checked(self: Any, X: Any, n_neighbors: Any = None, return_distance: bool = True) -> Any:
        lengths, theirs = search(self, X, n_neighbors)
        if self.metric == "precomputed":  # SMOTEN's own distances, so only a tie can differ
            ours = np.argsort(X, kind="stable")[:, : self.n_neighbors]
            counts.update(ties=_count_rows(ours != theirs))
            return ours
        labels = resolving.call_args.args[1]  # of the pass that is running
        distances, rows = _checked(self._fit_X, labels, X, theirs, counts)
        if not return_distance:
            return rows
        counts.update(peer_rounding=_count_rows(distances != lengths))  # NearMiss ranks by them
        return distances, rows

    with (
        patch("imblearn.base.check_sampling_strategy", wraps=check_sampling_strategy) as resolving,
        patch.object(NearestNeighbors, "kneighbors", checked),
        patch.object(KNeighborsClassifier, "kneighbors", checked),
    ):
        return clone(peer).fit_resample(X, y)


def _checked(pool: Any, labels: Any, queries: Any, theirs: Any, counts: Any) -> Any:
    """Our distances and lists where plain arithmetic bears them out, and the peer's elsewhere."""
    ours = kneighbors(pool, theirs.shape[1], queries=queries)[1]
    # A sparse product adds up in float64 in the order of the columns, which defines our distance.
    pool = csr_array(pool)
    queries = csr_array(queries, dtype=float)
    ones = np.ones((pool.shape[1], 1))
    for rows in [np.arange(len(labels)), *(np.flatnonzero(labels == c) for c in set(labels))]:
        is_fit = (len(labels), len(rows)) == (pool.shape[0], len(ours))
        if is_fit and not (pool[rows] - queries).nnz:
            # These rows are the queries. The peer drops the first neighbour, even if that is a
            # twin from another class, so each row is put first in its own list.
            others = np.take_along_axis(ours, np.argsort(ours == rows[:, None], kind="stable"), 1)
            ours = np.column_stack([rows, others[:, :-1]])
    mine, peers = (
        np.hstack([(pool[rows] - queries) ** 2 @ ones for rows in lists.T])
        for lists in (ours, theirs)
    )
    # A search that expands |x - z|^2 into products errs in proportion to the squared lengths.
    margin = np.finfo(pool.dtype).resolution * len(ones) * (peers + queries**2 @ ones)
    is_sound = np.all((mine <= np.sort(peers)) & (abs(mine - peers) <= margin), 1, keepdims=True)
    n_rounded = _count_rows(mine != peers)
    counts.update(ties=_count_rows(ours != theirs) - n_rounded, peer_rounding=n_rounded)
    return np.sqrt(np.where(is_sound, mine, peers)), np.where(is_sound, ours, theirs)


def _count_rows(mask: Any) -> int:
    return int(mask.any(1).sum())


def _differing(ours: Any, theirs: Any, slack: Any = 0) -> Any:
    """The numbers of the rows that differ by more than `slack`, or that only one output has."""
    n, longer = sorted([len(ours[1]), len(theirs[1])])
    made = _matrix(ours[0])
    cells = abs(made[:n] - _matrix(theirs[0])[:n].astype(made.dtype)) > slack
    differs = np.ravel(cells.sum(1)) + (ours[1][:n] != theirs[1][:n])
    return np.r_[np.flatnonzero(differs), n:longer].tolist()


def _matrix(X: Any) -> Any:
    return check_array(X, "csr", dtype=["float64", "float32", "float16"])
