"""Pictures of a comparison. Its curves are of the test rows of all folds together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve

from .._docs import documented
from .._engine.parameters import one_of, whole
from ..tables._roles import listed
from ._axes import PLOTTING, axes_or_new, plain

_MOST_POINTS = 1000
_LEAST_RECALL = 0.02  # below it, precision rests on a few rows and does not set the axis
_FEWEST_IN_BIN = 5  # positive rows
_DASHES = ["-", "--", ":", "-."]  # so that a curve shows through one that lies on it
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 1}
# Inside the axes, a legend of many methods hides their curves.
_BELOW: dict[str, Any] = {
    "loc": "upper center",
    "bbox_to_anchor": (0.45, -0.16),
    "ncols": 2,
    "frameon": False,
    "fontsize": "small",
}
_BETTER = "#1f77b4"
_WORSE = "#d95f02"
_NOISE = "0.45"


@documented(PLOTTING)
def differences(comparison: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each method's difference from doing nothing, with its 95% interval.

    An interval that leaves out 0 has a filled mark: blue if the method is better, orange if worse.

    Parameters
    ----------
    {comparison}
    metric : str, default=None
        A score of the comparison. None is the one that its verdict goes by.
    {ax}

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> [label.get_text() for label in fastimb.plot.differences(result).get_yticklabels()]
    ['class weights', 'tuned threshold', 'SMOTE']
    """
    metric = comparison.metric if metric is None else metric
    names = list(comparison.scores)[1:]
    changes = [comparison.difference(name, metric) for name in names]
    ax = axes_or_new(ax)
    is_loss = metric in comparison._losses
    for place, (mean, _, low, high) in enumerate(changes):
        is_clear = low > 0 or high < 0
        colour = _NOISE if not is_clear else _BETTER if (mean < 0) == is_loss else _WORSE
        ax.plot([low, high], [place, place], color=colour, linewidth=2)
        ax.plot(mean, place, "o", color=colour, markerfacecolor=colour if is_clear else "white")
    ax.axvline(0, color="0.2", linewidth=0.8, zorder=1)
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.set(
        ylim=(len(names) - 0.5, -0.5),
        xlabel=f"mean and 95% interval; {'left' if is_loss else 'right'} is better",
    )
    ax.set_title(f"{plain(metric).replace('_', ' ')}\nagainst doing nothing", fontsize="medium")
    ax.locator_params("x", nbins=4)
    return ax


@documented(PLOTTING)
def precision_recall(
    comparison: Any, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Precision against recall for the positive class, with a line for each method.

    Methods whose curves coincide differ only in their threshold.

    Parameters
    ----------
    {comparison, methods, ax}

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> fastimb.plot.precision_recall(result).get_title()
    'Precision and recall of class 1'
    """
    chosen = _chosen(comparison, methods)
    truth = comparison.is_positive
    ax = axes_or_new(ax)
    weights = comparison.weights
    highest = chance = np.average(truth, weights=weights)
    for name, style in chosen:
        precision, recall, _ = precision_recall_curve(
            truth, comparison.held_out[name], sample_weight=weights, drop_intermediate=True
        )
        precision[-1] = precision[-2]  # scikit-learn ends each curve at 1, where no row is called
        highest = max(highest, precision[recall >= _LEAST_RECALL].max(initial=0))
        kept = np.linspace(0, len(recall) - 1, min(len(recall), _MOST_POINTS)).round().astype(int)
        ax.plot(recall[kept], precision[kept], drawstyle="steps-post", label=plain(name), **style)
    ax.axhline(chance, label="chance", **_GUIDE)
    ax.set(
        xlabel="recall",
        ylabel="precision",
        xlim=(0, 1.01),
        ylim=(0, min(1.02, 1.15 * highest) or 1),
        title=f"Precision and recall of class {plain(comparison.pos_label)}",
    )
    ax.legend(**_BELOW)
    return ax


@documented(PLOTTING)
def calibration(
    comparison: Any,
    *,
    methods: Sequence[str] | None = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The share of positive rows against their predicted probability, for each method.

    A method below the diagonal overstates the probability, as resampling usually does. Both axes
    are logarithmic, so that the small probabilities of a rare class can be read.

    Parameters
    ----------
    {comparison, methods}
    n_bins : int, default=10
        The number of points on each curve. Each rests on about the same number of positive rows,
        and on at least 5, so the points are equally certain.
    {ax}

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> fastimb.plot.calibration(result, methods=["nothing", "SMOTE"]).get_title()
    'Calibration of class 1'
    """
    whole(1).check("n_bins", n_bins)
    chosen = _chosen(comparison, methods)
    truth = comparison.is_positive
    if any(np.isnan(comparison.scores[name]["brier"]).all() for name, _ in chosen):
        raise ValueError("A calibration curve needs an estimator with predict_proba.")
    ax = axes_or_new(ax)
    weights = comparison.weights
    rate = np.average(truth, weights=weights)
    step = max(truth.sum() // n_bins, _FEWEST_IN_BIN)
    for name, style in chosen:
        chances = comparison.held_out[name]
        bins = np.searchsorted(np.sort(chances[truth])[step - 1 : -step : step], chances)
        totals = np.bincount(bins, weights)
        full = totals > 0
        predicted, seen = (
            np.bincount(bins, each if weights is None else each * weights)[full] / totals[full]
            for each in (chances, truth)
        )
        label = f"{plain(name)} ({np.average(chances, weights=weights):.3f})"
        ax.plot(predicted, seen, marker="o", markersize=3, label=label, **style)
    span = (rate / (2 * n_bins), 1)  # the lowest bin has about rate / n_bins of positives, or more
    ax.loglog(span, span, label=f"truth ({rate:.3f})", **_GUIDE)
    ax.set(
        xlabel="predicted probability",
        ylabel="share that is positive",
        xlim=span,
        ylim=span,
        title=f"Calibration of class {plain(comparison.pos_label)}",
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
    ax.legend(title="mean probability", title_fontsize="small", **_BELOW)
    return ax


def _chosen(comparison: Any, methods: Sequence[str] | None) -> list[tuple[str, dict[str, Any]]]:
    """A method keeps its colour and dashes, whichever others are shown."""
    names = list(comparison.held_out)
    chosen = []
    for name in names if methods is None else listed(methods):
        one_of(*names).check("Each of methods", name)
        place = names.index(name)
        chosen.append((name, {"color": f"C{place}", "linestyle": _DASHES[place % len(_DASHES)]}))
    return chosen
