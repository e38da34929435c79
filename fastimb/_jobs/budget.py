"""Sharing a memory budget out, or refusing one that is too small."""

import re
from dataclasses import dataclass
from math import ceil
from numbers import Integral

from .._engine.limits import memory_limit
from .._engine.notices import setting
from ..exceptions import ParameterError
from ..tables._roles import Roles

LIBRARY_BYTES = 400 * 10**6  # Python, the libraries and the kernels, also if they must be compiled
RECIPE_BYTES = 64  # of a row that is being made
_DEFAULT_SHARE = 0.5
_BLOCKS_AT_ONCE = 16  # being read, joined, made or encoded, and what the allocators keep of them
_BLOCKS_PER_THREAD = 9  # more, for each block that is made and encoded beside the first
_SMALLEST_SHARED_BLOCK = 6 * 10**6  # past this, fewer threads are better than smaller blocks
_SMALLEST_BLOCK = 3 * 10**6
_LARGEST_BLOCK = 16 * 10**6
_SMALLEST_CHUNK = 2000  # bytes of one column in a block
_FEWEST_SEARCHED = 32
_UNITS = ["", "k", "m", "g", "t"]


@dataclass(frozen=True)
class Sizes:
    """How large blocks may be. One step has `working` bytes."""

    working: int
    largest_block: int = _LARGEST_BLOCK  # bytes, past which a block gains nothing
    spare: int = 0  # more bytes, for a search alone
    threads: int = 1  # of this process, which share `working` when they work on blocks
    n_columns: int = 1

    @property
    def stored_bytes(self) -> int:
        """Of a block that is kept or made."""
        shared = self.working // (_BLOCKS_AT_ONCE + _BLOCKS_PER_THREAD * (self.threads - 1))
        wanted = min(self.largest_block, max(shared, _SMALLEST_SHARED_BLOCK))
        wanted = max(wanted, 4 * self.n_columns * _SMALLEST_CHUNK)
        return min(wanted, self.working // _BLOCKS_AT_ONCE)

    def at_once(self, more_bytes: int = 0) -> int:
        """How many steps on blocks fit side by side, if each also holds `more_bytes`."""
        block = self.stored_bytes
        free = self.working - _BLOCKS_AT_ONCE * block
        return min(self.threads, 1 + free // max(1, _BLOCKS_PER_THREAD * block + more_bytes))

    def block_rows(self, row_bytes: float) -> int:
        """Of output. A row's recipe and noise take room too."""
        return max(1, int(self.stored_bytes / (row_bytes + 4 * self.n_columns + RECIPE_BYTES)))

    def search_rows(self, row_bytes: float, roles: Roles, k: int) -> tuple[int, int]:
        """How many rows to index at once, and how many to search for."""
        width = roles.n_numbers + 4 * len(roles.categories)  # with the sketch
        point = 8 * width + 4 * len(roles.categories)
        gathering = 2 * row_bytes  # in pieces and then joined; a category's text is read whole
        building = max(gathering + point * bool(roles.categories), 6 * width + 100)
        share = (0.45 if roles.categories else 0.6) * (self.working + self.spare) / 2
        lists = 16 * (k + 1) * 3
        asking = max(2 * point + lists + 120, point + gathering)
        return (
            max(_FEWEST_SEARCHED, int(share / (point + building) * 0.8)),
            max(_FEWEST_SEARCHED, int(share / asking * 1.3)),
        )


def parse_memory(memory: int | str | None) -> int:
    """Bytes, from a number of them or from text such as "1.5GB" or "512MiB"."""
    if memory is None:
        return int(_DEFAULT_SHARE * memory_limit())
    if isinstance(memory, Integral) and int(memory) > 0:
        return int(memory)
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(i?)b?", str(memory).strip().lower())
    if match is None:
        raise ParameterError(f"memory must be a size such as '1GB' or '800MiB', not {memory!r}.")
    number, unit, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** _UNITS.index(unit))


def format_size(n_bytes: float) -> str:
    """Rounded up, so that the amount named is enough."""
    if n_bytes < 10**9:
        return f"{ceil(n_bytes / 10**6)}MB"
    return f"{ceil(n_bytes / 10**7) / 100:.2f}GB"


def smallest_sizes(n_columns: int, row_bytes: float) -> Sizes:
    block = int(max(_SMALLEST_BLOCK, n_columns * _SMALLEST_CHUNK, 16 * row_bytes))
    return Sizes(_BLOCKS_AT_ONCE * block, n_columns=n_columns)


def require_budget(budget: int, needed: int, reason: str) -> None:
    if needed > budget:
        raise MemoryError(
            f"This job needs at least {format_size(needed)} of memory{reason}, but its budget is "
            f"{format_size(budget)}. Pass {setting(memory=format_size(needed))} or more."
        )
