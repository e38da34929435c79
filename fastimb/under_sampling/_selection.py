"""The order in which under-samplers return the rows that they keep."""

from collections.abc import Callable

import numpy as np

from .._engine.classes import Classes
from .._engine.plan import Kept, Part, Plan
from .._engine.targets import Targets


def by_class(
    classes: Classes, targets: Targets, select: Callable[[int, np.ndarray], np.ndarray | Part]
) -> Plan:
    """Classes by ascending label: `select(code, members)` of a targeted one, all of any other."""
    parts = []
    for code in classes.present():
        members = classes.members(code)
        chosen = select(code, members) if code in targets else members
        parts.append(chosen if isinstance(chosen, Part) else Kept(chosen, code))
    return Plan(parts)


def all_but(classes: Classes, removed: np.ndarray) -> Plan:
    """The other rows, in the order of the input."""
    kept = classes.marks(True)
    kept[removed] = False
    return Plan([Kept(classes.rows_where(kept.__getitem__))])
