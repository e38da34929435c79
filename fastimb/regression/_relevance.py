"""How much each value of a numeric target matters, from 0 to 1."""

from typing import Any

import numpy as np

from .._engine.parameters import number, one_of
from ..exceptions import ParameterError
from ._target import floats_of

EXTREMES = one_of("both", "high", "low")


class Relevance:
    """A function that says how much each value of the target matters, from 0 to 1.

    It is a smooth curve through control points. It is flat at each point, and stays at the first
    and last relevance beyond the ends.

    Parameters
    ----------
    points : list of (value, relevance)
        At least two, in ascending order of value, each with a relevance from 0 to 1.

    References
    ----------
    Ribeiro (2011). Utility-based regression.

    Examples
    --------
    >>> from fastimb.regression import Relevance
    >>> Relevance([(100, 0), (500, 1)])([0, 200, 300, 900])
    array([0.     , 0.15625, 0.5    , 1.     ])
    """

    def __init__(self, points: Any) -> None:
        try:
            values, heights = np.array(points, float).T
            is_valid = len(values) > 1 and np.isfinite(values).all() and np.diff(values).min() > 0
        except (TypeError, ValueError):
            is_valid = False
        if not (is_valid and 0 <= heights.min() <= heights.max() <= 1):
            raise ParameterError(
                "points must be two or more pairs of a value and a relevance from 0 to 1, in "
                f"ascending order of value, not {points!r}."
            )
        self.points = list(zip(values.tolist(), heights.tolist(), strict=True))

    def __call__(self, y: Any) -> np.ndarray:
        values, heights = np.array(self.points).T
        y = np.clip(np.asarray(y, float), values[0], values[-1])
        piece = np.searchsorted(values[1:-1], y, "right")
        t = (y - values[piece]) / np.diff(values)[piece]
        return heights[piece] + np.diff(heights)[piece] * t * t * (3 - 2 * t)

    def __repr__(self) -> str:
        return f"Relevance({self.points})"


def relevance(y: Any, extremes: str = "both", *, whisker: float = 1.5) -> Relevance:
    """Return a `Relevance` from a box plot of y.

    It is 0 at the median, and rises to 1 at the end of each whisker that has outliers beyond it.

    Parameters
    ----------
    y : array or series
        The target's values.
    extremes : {"both", "high", "low"}, default="both"
        The sides whose outliers matter. Any other side has a relevance of 0.
    whisker : float, default=1.5
        How far beyond Tukey's hinges a whisker may reach, in units of the spread between them.

    References
    ----------
    Ribeiro (2011). Utility-based regression.

    Examples
    --------
    >>> from fastimb.regression import relevance
    >>> relevance([1, 2, 3, 4, 5, 6, 50])
    Relevance([(1.0, 0.0), (4.0, 0.0), (6.0, 1.0)])
    """
    EXTREMES.check("extremes", extremes)
    number(0).check("whisker", whisker)
    if not len(values := np.sort(floats_of(y))):
        raise ValueError("y has no values.")
    half = (len(values) + 1) // 2  # Tukey's halves share a middle value
    lower, median, upper = map(np.median, (values[:half], values, values[-half:]))
    reach = whisker * (upper - lower)
    inside = values[(values >= lower - reach) & (values <= upper + reach)]
    low = (inside[0], 1) if extremes != "high" and inside[0] > values[0] else (values[0], 0)
    high = (inside[-1], 1) if extremes != "low" and inside[-1] < values[-1] else (values[-1], 0)
    advice = "Say which values matter, with Relevance([(value, 0), (value, 1)])."
    if not (low[1] or high[1]):
        side = "" if extremes == "both" else f"{extremes} "
        raise ValueError(f"y has no {side}outliers, so none of its values is rare. {advice}")
    if (median, 1) in (low, high):
        raise ValueError(f"y is {median:g} in so many rows that a whisker has no length. {advice}")
    return Relevance(sorted({low, (median, 0), high}))
