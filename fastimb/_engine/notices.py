"""Warning the user at their own line of code."""

import sys
import warnings
from pathlib import Path
from types import FrameType

from ..exceptions import ResamplingWarning

_PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]


def warn(message: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ResamplingWarning, stacklevel=level)
