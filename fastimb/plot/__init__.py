"""Pictures of resampling and of comparisons. Each function takes and returns matplotlib axes."""

from .._extras import require

require("matplotlib", "plot", "fastimb.plot")

from ._comparisons import calibration, differences, precision_recall  # noqa: E402
from ._counts import class_counts  # noqa: E402
from ._scatter import scatter  # noqa: E402

__all__ = ["calibration", "class_counts", "differences", "precision_recall", "scatter"]
