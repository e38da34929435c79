from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import stats

from .._engine.classes import Classes
from .._engine.parameters import one_of
from ._folds import Fold
from ._page import render_page
from ._scores import OF_DECISIONS, OF_RANKING, TITLES
from ._verdict import NOTHING, shown, verdict_of

Table = list[list[str]]

_TEXT_WIDTH = 96


class Difference(NamedTuple):
    """A method's score minus that of doing nothing, over the same folds.

    Attributes
    ----------
    mean, std : float
        Over the folds.
    low, high : float
        A 95% interval for the mean, widened for the training rows that folds share. It is NaN for
        a single fold.

    References
    ----------
    Nadeau and Bengio, "Inference for the Generalization Error", Machine Learning 52, 2003.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> change = result.difference("SMOTE", "roc_auc")
    >>> change.low < change.mean < change.high
    True
    """

    mean: float
    std: float
    low: float
    high: float


class Comparison:
    """What `compare` returns. Print it for a verdict and tables.

    Attributes
    ----------
    scores : dict
        `scores[method][metric]` has a value for each fold, NaN where it is undefined. The metrics
        are "accuracy", "precision", "recall", "f1", "geometric_mean", "roc_auc",
        "average_precision", "brier" and "seconds"; those of `scoring`; and with `costs`, "cost".
    metric : str
        The one that the verdict goes by.
    folds : list of (train, test)
        Row positions.
    class_counts : dict
        Rows by label.
    pos_label : label
        The class that is scored, if there are two, and plotted.
    is_positive : ndarray
        For the test rows of all folds, one fold after another.
    weights : ndarray or None
        Those rows' `sample_weight`.
    held_out : dict
        By method, those rows' probabilities of `pos_label`, or else their decision scores.
    found : list of str
        What was found about a table's columns, and what was done about it.
    failures : dict
        By name, why a sampler or a rival could not be fitted. It has no scores.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> result.pos_label, result.class_counts
    (1, {0: 161, 1: 39})
    >>> result.scores["SMOTE"]["f1"].shape
    (5,)
    """

    metric = "average_precision"
    weights: np.ndarray | None = None
    found: Sequence[str] = ()
    failures: Mapping[str, str] = {}

    def __init__(
        self,
        scores: dict[str, dict[str, np.ndarray]],
        folds: list[Fold],
        classes: Classes,
        positive: int,
        held_out: dict[str, np.ndarray],
        metric: str,
        weights: np.ndarray | None,
    ) -> None:
        self.metric = metric
        if weights is not None:
            self.weights = np.concatenate([weights[test] for _, test in folds])
        self.scores, self.folds, self.held_out = scores, folds, held_out
        labels = classes.labels.tolist()
        self.class_counts = dict(zip(labels, classes.counts.tolist(), strict=True))
        self.pos_label = labels[positive]
        self.is_positive = np.concatenate([classes.codes[test] == positive for _, test in folds])

    def verdict(self) -> str:
        """What to use, and whether its lead is more than noise, in a sentence or two."""
        return verdict_of(self)

    def difference(self, method: str, metric: str, baseline: str = NOTHING) -> Difference:
        """The paired difference from doing nothing, or from another method.

        Parameters
        ----------
        method : str
            A key of `scores`.
        metric : str
            A key of `scores[method]`.
        baseline : str, default="nothing"
            A key of `scores`.
        """
        one_of(*self.scores).check("method", method)
        one_of(*self.scores).check("baseline", baseline)
        one_of(*self.scores[method]).check("metric", metric)
        gaps = self.scores[method][metric] - self.scores[baseline][metric]
        (mean, std), count = _mean_and_std(gaps), np.count_nonzero(~np.isnan(gaps))
        if count < 2:
            return Difference(mean, std, np.nan, np.nan)
        overlap = np.mean([len(test) / len(train) for train, test in self.folds])
        reach = float(stats.t.ppf(0.975, count - 1) * std * np.sqrt(1 / count + overlap))
        return Difference(mean, std, mean - reach, mean + reach)

    def to_frame(self, *, by_fold: bool = False, backend: str = "pandas") -> Any:
        """A table with a row for each method.

        Each metric has its mean, and the columns `_std`, `_diff`, `_diff_std`, `_diff_low` and
        `_diff_high`.

        Parameters
        ----------
        by_fold : bool, default=False
            Give a row for each method and fold, and only the metrics.
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The kind of table.
        """
        one_of("pandas", "polars", "pyarrow").check("backend", backend)
        rows: list[dict[str, Any]] = []
        for method, scores in self.scores.items():
            if by_fold:
                for fold in range(len(self.folds)):
                    figures = {metric: values[fold] for metric, values in scores.items()}
                    rows.append({"method": method, "fold": fold} | figures)
                continue
            rows.append({"method": method})
            for metric, values in scores.items():
                suffixes = ["", "_std", "_diff", "_diff_std", "_diff_low", "_diff_high"]
                numbers = [*_mean_and_std(values), *self.difference(method, metric)]
                rows[-1] |= {metric + end: n for end, n in zip(suffixes, numbers, strict=True)}
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]

    def to_html(self, title: str = "Did resampling help?") -> str:
        """One self-contained page, with the verdict, plots and tables. It needs matplotlib.

        Parameters
        ----------
        title : str, default="Did resampling help?"
            The page's title and heading.
        """
        return render_page(self, title, self._heading(), self._tables(), self._notes())

    def __repr__(self) -> str:
        blocks = [fill(text, _TEXT_WIDTH) for text in (self.verdict(), self._heading())]
        blocks += map(_aligned, self._tables())
        return "\n\n".join([*blocks, "\n".join(fill(note, _TEXT_WIDTH) for note in self._notes())])

    def _heading(self) -> str:
        total, size = sum(self.class_counts.values()), self.class_counts[self.pos_label]
        shape = f"{total:,} rows, {len(self.folds)} fold{'s' * (len(self.folds) > 1)}."
        scored = f"The positive class is {self.pos_label!r}: {size:,} rows, {size / total:.2%}."
        if len(self.class_counts) > 2:
            scored = f"Scores are plain means over {len(self.class_counts)} classes."
        failures = (f"Left out: {shown(reason)}" for reason in self.failures.values())
        return " ".join([shape, scored, *self.found, *failures])

    def _tables(self) -> list[Table]:
        """Under each method's row is one, with no name, of its differences."""
        tables, asked = (
            [],
            {name: shown(name) for name in self.scores[NOTHING] if name not in TITLES},
        )
        for titles in (asked | OF_RANKING, OF_DECISIONS):
            table = [["", *titles.values()]]
            for method, scores in self.scores.items():
                table.append([shown(method), *(_level(scores[metric]) for metric in titles)])
                if method != NOTHING:
                    table.append(["", *(self._change(method, metric) for metric in titles)])
            tables.append(table)
        return tables

    def _change(self, method: str, metric: str) -> str:
        change = self.difference(method, metric)
        if np.isnan(change.mean):
            return ""
        is_clear = metric != "seconds" and (change.low > 0 or change.high < 0)
        return f"{change.mean:+.3f}{' *' * is_clear}"

    def _notes(self) -> list[str]:
        plain = self.scores[NOTHING]
        notes = [
            "Mean ±standard deviation over folds. Below it, the mean paired difference from doing "
            "nothing, with * where its 95% interval leaves out 0. "
            f"A lower Brier score{' or cost' * ('cost' in plain)} is better."
        ]
        if lacking := np.isnan(plain["roc_auc"]).sum():
            notes.append(
                f"In {lacking} of {len(self.folds)} folds the test rows hold one class only. Those "
                "count towards accuracy, the Brier score and the time alone."
            )
        if np.isnan(plain["brier"]).all():
            notes.append("The estimator gives no probabilities, so there is no Brier score.")
        return notes


def _mean_and_std(values: np.ndarray) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    mean = float(known.mean()) if len(known) else np.nan
    return mean, float(known.std(ddof=1)) if len(known) > 1 else np.nan


def _level(values: np.ndarray) -> str:
    mean, std = _mean_and_std(values)
    return "n/a" if np.isnan(mean) else f"{mean:.3f}" + f" ±{std:.3f}" * (not np.isnan(std))


def _aligned(table: Table) -> str:
    cells = [
        [cell if cell.startswith(("+", "-")) else f" {cell}" for cell in row[1:]] for row in table
    ]
    rows = [[row[0], *rest] for row, rest in zip(table, cells, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
