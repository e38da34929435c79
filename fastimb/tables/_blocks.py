"""Some rows of a table, as columns by name."""

from collections.abc import Sequence
from statistics import mode
from typing import Any

from .._containers.frames import as_frame, has_index
from .._containers.frames.column import Block as Block
from .._containers.frames.column import Frame


def open_table(table: Any) -> Frame:
    if (frame := as_frame(table)) is None:
        raise TypeError(
            f"The table must be a pandas, polars or Arrow table, not {type(table).__name__}. "
            "For arrays, call the sampler's fit_resample."
        )
    return frame


def as_block(table: Any) -> Block:
    """The columns by name of a native table, a frame or a block."""
    if isinstance(table, dict):
        return table
    frame = table if isinstance(table, Frame) else open_table(table)
    require_distinct(frame.names)
    return dict(zip(frame.names, frame.columns, strict=True))


def require_distinct(names: Sequence, hint: str = "") -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"Several columns are named {mode(names)!r}. Rename all but one.{hint}")


def indexed_like(made: Frame, values: Any) -> Any:
    """New values for each row of a frame, which are given its index if both are pandas'."""
    if has_index(values) and has_index(made.native):
        values.index = made.native.index
    return values


def block_length(block: Block) -> int:
    return len(next(iter(block.values())))
