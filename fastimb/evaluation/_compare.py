from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from .._containers.frames import as_frame
from .._containers.indexing import count_rows
from .._containers.labels import classes_of
from .._docs import documented
from .._engine.draws import Seed
from .._engine.notices import SPELLING, with_spelling
from .._engine.parameters import JOBS, SEED, whole
from .._engine.progress import Progress
from .._engine.targets import class_code, require_two_classes, sizes_by_label
from ..exceptions import ParameterError
from ..pipeline import Pipeline, make_pipeline
from ..tables._blocks import as_block
from ..tables._findings import find_roles
from ..tables._labels import in_one_spelling, refuse_strays
from ..tables._resample import TABLE_PARAMETERS
from ..tables._roles import NO_TARGET, Keywords, require_columns
from ._baselines import BASELINES, NOTHING, TUNED, Training, fit_plain, steps_of
from ._comparison import Comparison
from ._folds import Fold, bursty_column, checked_folds, folds_by_time, forward_folds, moments_of
from ._methods import build_methods, default_samplers, is_large_and_skewed, self_paced
from ._reading import refuse_added_columns, with_found_roles
from ._scores import Judge, codes_of, cost_matrix, score_fold, scorers_of, scores_of


@documented(TABLE_PARAMETERS)
def compare(
    estimator: Any,
    X: Any,
    y: Any,
    samplers: Any = None,
    cv: Any = 5,
    *,
    rivals: Any = (),
    scoring: Any = None,
    costs: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    pos_label: Any = None,
    carry: Any = None,
    categorical: Any = None,
    together: Any = None,
    within: Any = None,
    vectors: Any = None,
    numbers: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate samplers against doing nothing, class weights and a tuned threshold.

    Every method gets the same folds. Only training rows are resampled, weighted or tuned on.
    A sampler or rival that cannot be fitted is left out, and the result says why.

    Parameters
    ----------
    estimator : classifier or pipeline
        The model, which must hold no sampler. Samplers go just before a pipeline's last step, but
        augmenters go first, and a table is first resampled as `fastimb.resample` would. It is
        encoded only as far as the estimator needs, and row ids and carried columns never reach it.
    X : array, sparse matrix, texts, or pandas, polars or Arrow table
        The features.
    y : array or series
        The class labels.
    samplers : list, or dict by name, default=None
        A `Pipeline` of samplers counts as one. None is random under- and over-sampling, SMOTE and
        ADASYN. Where one class has 10,000 rows and ten times all others, it is also
        `NegativeSampler` and a self-paced ensemble of the estimator, if weights allow.
    cv : int, splitter or list of (train, test), default=5
        A number gives stratified, shuffled folds, which keep `groups` whole. With `time`, or if
        labels come in bursts along a table's time column, each fold tests on later rows instead.
    rivals : list, or dict by name, default=()
        Whole classifiers, such as the ensembles, to fit as they are on the same folds.
    scoring : str, scorer, or a list or dict of them, default=None
        More scores, of which greater is better. The verdict goes by the first; with None, by the
        cost if there are `costs`, and otherwise by average precision.
    costs : dict or matrix, default=None
        `{"false_positive": 1, "false_negative": 20}`, or a matrix with a row for each true class
        and a column for each predicted one, in ascending order of label. It adds the mean "cost"
        of a row to the scores, and the threshold is tuned for it.
    sample_weight : array, default=None
        A weight for each row, used in fitting and in scoring. Weights follow their rows through the
        samplers.
    groups : array, default=None
        The group of each row. No group is split between the training and test rows of a fold.
    time : column name, default=None
        The table's column that says when each row arrived. Each fold then trains on earlier rows
        and tests on later ones, and no model sees the column. `cv` must be a number.
    pos_label : label, default=None
        The class that is scored, if there are two, and plotted. None is the smallest.
    {carry, categorical, together, within, vectors, numbers}
    random_state : int or RandomState, default=0
        The seed for shuffling the rows, and for the default samplers.
    n_jobs : int, default=None
        The number of processes that fit models in parallel. None means 1.
    verbose : bool, default=False
        Show progress and the time left on standard error.

    Returns
    -------
    Comparison

    Notes
    -----
    With two classes the scores are those of `pos_label`, and with more they are plain means over
    the classes. For "class weights", an estimator that takes no weights has its probabilities moved
    to equal class sizes. "tuned threshold" tries up to 201 quantiles of the positive rows' scores,
    on folds within the training rows. With more classes it divides the probabilities by the power
    of the class sizes that gives the best macro F1. If a baseline cannot be fitted, or no other
    method can, the error is raised.

    Bursts are looked for if `cv` is a number and there is neither `groups` nor `time`. A time
    column holds dates, timestamps, text that starts like 2024-01-31, or Unix times under a name
    such as `created_at`, and at most a tenth of it is null. It shows bursts if adjacent rows share
    some class over twice as often as rows that are 2 to 5% of the table apart, and by more than
    five standard errors. Folds with one class on either side are then dropped, and rows with no
    time are only trained on. To have a column passed over, name it in `numbers`.

    A table's categories and nulls stay as they are for LightGBM, XGBoost, scikit-learn's boosting
    and any pipeline. For other models a mixed table is scaled and one-hot encoded, with an
    indicator for each of a category's 20 commonest levels and for nulls. A table that has lineage
    columns is refused, since it has been resampled already, and so is one with a column
    `sample_weight` that is not carried.

    The model of `Comparison.refit` picks columns by name, from a table of the library that X came
    in, so ids, carried columns and the time column may be left out. An unseen category sets no
    indicator, or is null. skl2onnx does not convert its encoding steps. Of fastimb's ensembles,
    only the self-paced one can be served without fastimb. The result refers to X, so do not change
    X before you refit.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> list(result.scores)
    ['nothing', 'class weights', 'tuned threshold', 'SMOTE']
    """
    SEED.check("random_state", random_state)
    JOBS.check("n_jobs", n_jobs)
    is_table = as_frame(X) is not None
    if not (is_table or issparse(X) or isinstance(X, list | tuple)):
        X = np.asanyarray(X)
    classes = classes_of(y)
    y = classes.labels[classes.codes]
    groups = None if groups is None else np.asarray(groups)
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if weights is not None and not (
        weights.ndim == 1 and weights.min(initial=0) >= 0 and 0 < weights.sum() < np.inf
    ):
        raise ValueError(
            "sample_weight must be a finite number for each row, none negative, not all 0."
        )
    for name, values in [("y", y), ("groups", groups), ("sample_weight", weights)]:
        if values is not None and len(values) != count_rows(X):
            raise ValueError(f"X has {count_rows(X):,} rows, but {name} has {len(values):,}.")
    if not count_rows(X):
        raise ValueError("X has no rows.")
    given = keywords = Keywords(carry, categorical, together, within, vectors, numbers)
    if not is_table and (time is not None or given != Keywords()):
        raise ParameterError(
            "Keywords such as time and carry name columns, so X must be a data frame."
        )
    if time is not None:
        if groups is not None or not isinstance(cv, Integral):
            raise ParameterError("time makes the folds. Give cv as a number, and no groups.")
        given.carry += require_columns(as_block(X), [time], "time")
    found: list[str] = []
    if is_table:
        refuse_added_columns(as_block(X), given)
        keywords, found = with_found_roles(find_roles(X, NO_TARGET, None, given), given)
        if (respelled := in_one_spelling(y, classes)) is not None:
            classes = classes_of(y := respelled)
        refuse_strays(None, classes)
    require_two_classes(classes)
    if pos_label is None:  # among equals the last, as scikit-learn takes 1 over 0
        positive = int(np.flatnonzero(classes.counts == classes.counts.min())[-1])
    else:
        positive = class_code(pos_label, classes, "The positive label", ParameterError)
    is_default = samplers is None
    samplers = default_samplers(estimator, classes.counts, random_state) if is_default else samplers
    matrix = cost_matrix(costs, len(classes.labels), positive)
    judge = Judge(classes.labels, positive, matrix, scorers_of(scoring))
    ids = keywords.carry[len(given.carry) :]
    methods = build_methods(estimator, samplers, () if rivals is None else rivals, X, keywords, ids)
    if is_default and weights is None and is_large_and_skewed(classes.counts):
        ensemble = self_paced(methods[NOTHING], random_state)
        methods.setdefault(type(ensemble).__name__, ensemble)
    split = cv if hasattr(cv, "split") else "the caller's list"
    if isinstance(cv, Integral):
        whole(2).check("cv", cv)
        may_burst = is_table and groups is None
        if time is not None:
            cv = forward_folds(moments_of(X, time), int(cv))
            split = f"time along {time!r}"
        elif may_burst and (time := bursty_column(X, classes, given.numbers)) is not None:
            cv = folds_by_time(X, time, classes, int(cv))
            split = "time"
            found.append(f"Labels come in bursts along {time!r}, so each fold tests on later rows.")
        else:
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
            cv = kind(cv, shuffle=True, random_state=random_state)
            split = "shuffling"
    folds = checked_folds(cv, X, y, groups)
    data = Training(X, y, groups, weights, judge, getattr(cv, "shuffle", False))

    # Fold by fold, so that a model that cannot run fails early.
    running = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(with_spelling)(SPELLING.get(), _evaluate, name, method, data, number, fold)
        for number, fold in enumerate(folds, 1)
        for name, method in methods.items()
    )
    # Progress counts rows and not fits, since folds by time grow.
    rows_fitted = np.cumsum([len(train) for train, _ in folds for _ in methods])
    outcomes = []
    progress = Progress(verbose)
    with progress.stage("compare"):
        for outcome, done in zip(running, rows_fitted, strict=True):
            outcomes.append(outcome)
            progress.reach(done, rows_fitted[-1])
    scores, held_out, thresholds, failures = {}, {}, {}, {}
    for place, name in enumerate(methods):
        own = outcomes[place :: len(methods)]
        if reasons := [each for each in own if isinstance(each, str)]:
            failures[name] = reasons[0]
            continue
        figures, ranked, thresholds[name] = zip(*own, strict=True)
        scores[name] = {
            metric: np.array([fold[metric] for fold in figures]) for metric in figures[0]
        }
        held_out[name] = np.concatenate(ranked)
    if failures and scores.keys() == BASELINES.keys():  # so there is nothing to judge
        raise ValueError(next(iter(failures.values())))

    def refit(name: str) -> Pipeline:
        rows = data
        if time is not None:  # a threshold is tuned on runs of rows, so they go in order of time
            rows = data.only(as_block(X)[time].levels.codes.argsort(kind="stable"))
        model = BASELINES.get(name, fit_plain)(methods[name], rows)
        return model if isinstance(model, Pipeline) else make_pipeline(*steps_of(model))

    tested = np.concatenate([test for _, test in folds])
    return Comparison(
        scores=scores,
        metric=next(iter(judge.scorers), "average_precision" if costs is None else "cost"),
        folds=folds,
        class_counts=sizes_by_label(classes),
        pos_label=classes.labels.tolist()[positive],
        is_positive=classes.codes[tested] == positive,
        weights=None if weights is None else weights[tested],
        held_out=held_out,
        found=found,
        failures=failures,
        split=f"{split}, with seed {random_state}",
        thresholds=np.array(thresholds[TUNED]),
        _refit=refit,
    )


def _evaluate(
    name: str, estimator: Any, data: Training, number: int, fold: Fold
) -> tuple[dict[str, float], np.ndarray, float] | str:
    """Return the scores, the test rows' ranking and any threshold, or the reason for a failure."""
    training, test = map(data.only, fold)
    judge = data.judge
    start = perf_counter()
    try:
        model = BASELINES.get(name, fit_plain)(estimator, training)
        codes = codes_of(model.predict(test.X), judge.labels)
        ranked = scores_of(model, test.X, judge.labels)
    except ParameterError:
        raise
    except (ValueError, RuntimeError) as error:
        reason = f"{name}, fold {number}: {error}"
        if name in BASELINES:
            raise ValueError(reason) from error
        return reason
    seconds = perf_counter() - start
    scores = score_fold(model, test, codes, ranked)
    threshold = getattr(steps_of(model)[-1], "threshold", np.nan)
    return scores | {"seconds": seconds}, ranked[:, judge.positive].copy(), threshold
