"""Which search answers a request."""

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.ranking import Lists
from ._direct import DirectIndex
from ._index import Request


class Chooser:
    def __init__(self, pool: Points) -> None:
        self.pool = pool

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[Lists, float]:
        return DirectIndex(self.pool).search(request, workers), 1.0
