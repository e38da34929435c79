"""The order in which under-samplers return the rows that they keep."""

from collections.abc import Mapping

import numpy as np

from .._engine.classes import Classes
from .._engine.plan import Kept, Part, Plan


def by_class(classes: Classes, chosen: Mapping[int, np.ndarray | Part]) -> Plan:
    """Classes by ascending label: the rows `chosen` of some, and all of any other."""
    parts = {c: chosen[c] if c in chosen else classes.members(c) for c in classes.present()}
    return Plan(part if isinstance(part, Part) else Kept(part, c) for c, part in parts.items())


def all_but(classes: Classes, removed: np.ndarray) -> Plan:
    """The other rows, in the order of the input."""
    kept = classes.marks(True)
    kept[removed] = False
    return Plan([Kept(classes.rows_where(kept.__getitem__))])
