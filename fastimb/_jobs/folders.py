"""A job's own folder for files with names, which a later job clears if this one is killed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

_PREFIX, _LOCK = "fastimb-job-", "lock"


@contextmanager
def own_folder(within: str | PathLike[str], prefix: str = _PREFIX) -> Iterator[str]:
    """It holds a locked file. The system lifts the lock however the process ends."""
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=within) as folder,
        open(draft := Path(folder, "unlocked"), "wb") as file,
    ):
        if _lock(file.fileno()):  # and only then can another job find it
            draft.rename(draft.with_name(_LOCK))
        yield folder


def clear_abandoned(within: str | PathLike[str], prefix: str = _PREFIX) -> None:
    for folder in Path(within).glob(f"{prefix}*"):
        with suppress(OSError), open(folder / _LOCK, "r+b") as file:
            if _lock(file.fileno()):
                shutil.rmtree(folder)


def _lock(descriptor: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
