"""Writing a file, or a folder of parts, that appears whole or not at all.

On a disk it is renamed into place. An object store has no renaming, so there a folder holds
_UNFINISHED, and no _SUCCESS, for as long as parts are being added or removed.
"""

import io
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO
from zlib import crc32

from .._engine.notices import setting
from .._jobs.scratch import Folder, clear_abandoned, own_folder
from .listing import UNFINISHED, refuse_inside_tables
from .places import DISK, Place, is_folder, locate

PART = re.compile(r"(?:[^/]*=[^/]*/)*part-[0-9]{5,}-(?P<run>[0-9a-f]{8})\.[.\w]+")
_SUCCESS = "_SUCCESS"  # empty, or polars would take it for data
_UPLOAD_BYTES = 1 << 24
_SECONDS_BETWEEN_SYNCS = 0.25


def check_file(place: Place, overwrite: bool, inputs: Iterable[Place] = ()) -> None:
    """Refuse now a file that could not be written at the end."""
    if (status := place.status()) and not status.is_file:
        raise FileExistsError(f"{place} exists and is not a file. Name a file to write.")
    is_taken = status is not None or (not place.store and os.path.islink(place.path))
    check_place(place, inputs, is_taken and not overwrite)


def check_folder(place: Place, overwrite: bool, inputs: Iterable[Place] = ()) -> set[str]:
    """Return the files of the earlier output: the parts of one run, and its marker."""
    check_place(place, inputs)
    held = set(files_in(place))
    parts = {name: found["run"] for name in held if (found := PART.fullmatch(name))}
    is_own = UNFINISHED in held or (_SUCCESS in held and len(set(parts.values())) == 1)
    if strangers := held - {*parts, _SUCCESS, UNFINISHED} or (not is_own and held):
        raise FileExistsError(
            f"{place} holds files that are no part of an earlier output, so it is never replaced. "
            f"Name a new or empty folder. It has {', '.join(map(repr, sorted(strangers)[:3]))}."
        )
    if held and not overwrite:
        raise _exists(place)
    return held


def check_place(place: Place, inputs: Iterable[Place], is_taken: bool = False) -> None:
    """No input may be replaced or added to, and no table behind its log's back."""
    own = f"{place.address}/"
    is_on_disk = not place.store and place.status()
    for source in inputs:
        other = f"{source.address}/"
        may_be_twin = is_on_disk and not source.store
        is_same = own == other or (may_be_twin and source.status() and Path(own).samefile(other))
        if is_same or other.startswith(own) or own.startswith(other):
            relation = "is" if is_same else "holds" if other.startswith(own) else "is inside"
            raise FileExistsError(f"{place} {relation} the input, which is never changed.")
    refuse_inside_tables([place], FileExistsError)
    folder = place.parent
    while place.store and folder.parent != folder:  # a store needs only the bucket
        folder = folder.parent
    is_missing = False
    with suppress(OSError):  # a role may be allowed only its own prefix
        is_missing = not is_folder(folder.status())
    if is_missing:
        raise FileNotFoundError(f"The folder {folder} does not exist. Create it first.")
    if not place.store and not os.access(folder.path, os.W_OK):
        raise PermissionError(f"The folder {folder} cannot be written to.")
    if is_taken:
        raise _exists(place)


def files_in(folder: Place) -> Iterator[str]:
    """Hidden ones too. A link is not followed."""
    if (status := folder.status()) and not is_folder(status):
        raise FileExistsError(f"{folder} exists and is not a folder. Name a folder to write.")
    for child in folder.children() if status else ():
        if is_folder(child) and (folder.store or not os.path.islink(child.path)):
            yield from (f"{child.base_name}/{name}" for name in files_in(folder / child.base_name))
        else:
            yield child.base_name


@contextmanager
def whole_file(place: Place, overwrite: bool, scratch: Folder = None) -> Iterator[BinaryIO]:
    """A file that gets its name only when the block ends without an error."""
    nameless = None
    # Where the system allows, it has no name until the end, so even SIGKILL leaves nothing.
    with suppress(OSError, AttributeError):
        if not place.store and os.path.isdir("/proc/self/fd"):
            nameless = os.open(place.parent.path, os.O_TMPFILE | os.O_WRONLY, 0o666)
    try:
        with ExitStack() as stack:
            new = None if nameless else stack.enter_context(draft(place, scratch))
            with synced(new or nameless) as file:
                yield file
                if new is None:  # any src_dir_fd selects linkat, which follows the link
                    new = stack.enter_context(draft(place))
                    os.link(f"/proc/self/fd/{nameless}", new, src_dir_fd=nameless)
            if not overwrite and not place.store:
                with suppress(OSError):  # it exists, or the file system has no links
                    os.link(new, place.path)  # unlike a move, never over another job's output
                    return
            if not overwrite and place.status():
                raise _exists(place)
            move(new, place)
    except OSError as error:  # such as a full disk, which names no file
        raise (OSError(error.errno, error.strerror, str(place)) if error.errno else error) from None


@contextmanager
def whole_folder(
    place: Place, overwrite: bool, scratch: Folder, is_shared: bool
) -> Iterator[Place]:
    """Where to write the parts, which replace the earlier ones if the block ends without an error.

    If it `is_shared`, other processes write them. After an error some may still be uploading, so
    a store's folder then stays unfinished.
    """
    if is_shared and place.store:
        with _replacing(place, check_folder(place, overwrite), None):
            yield place
        return
    path = Path(place.address)
    with draft(place if place.store else locate(path), scratch) as new:
        new.mkdir()
        if is_shared:
            _keep_access(path if path.exists() else new, new.parent)
        yield locate(new)
        earlier = check_folder(place, overwrite)
        parts = list(files_in(locate(new)))
        if place.store:
            with _replacing(place, earlier, parts):
                for part in parts:
                    move(new / part, place / part)
            return
        if like := min(filter(PART.fullmatch, earlier), default=None):
            for part in parts:
                _keep_access(path / like, new / part)
        (new / _SUCCESS).touch()
        _keep_access(path, new)
        try:
            with suppress(FileNotFoundError):
                path.rename(new.with_name("old"))
            new.rename(path)
        except BaseException:
            with suppress(OSError):
                new.with_name("old").rename(path)
            raise


@contextmanager
def draft(place: Place, scratch: Folder = None) -> Iterator[Path]:
    """A free path in a private folder. Those that killed jobs left for the place are cleared."""
    within = (scratch or tempfile.gettempdir()) if place.store else place.parent.path
    clear_abandoned(within, prefix := f".fastimb-{crc32(os.fsencode(place.name)):08x}-")
    with own_folder(within, prefix) as folder:
        yield Path(folder, "new")


def move(new: Path, place: Place) -> None:
    """pyarrow completes an upload that is abandoned, so none begins before its file is whole."""
    if place.store:
        with open(new, "rb") as file:
            return _upload(file, place)
    _keep_access(path := Path(place.path), new)
    path.parent.mkdir(parents=True, exist_ok=True)
    (os.replace if path.exists() else shutil.move)(new, path)  # a new one may cross to a mount


@contextmanager
def synced(new: Any) -> Iterator[BinaryIO]:
    """A file to write, which is on the disk when the block ends, and goes there meanwhile."""

    def sync() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            os.fsync(file)

    with open(new, "wb") as file, ThreadPoolExecutor(1, "fastimb") as pool:
        done = threading.Event()
        try:
            syncing = pool.submit(sync)
            yield file
        finally:
            done.set()
        syncing.result()  # the system tells of a lost write only once
        file.flush()
        os.fsync(file)


def _upload(file: IO[bytes], place: Place) -> None:
    """On a thread of its own, where no signal can cut it short."""

    def send(store: Any) -> None:
        with store.open_output_stream(place.path, compression=None) as stream:
            while chunk := file.read(_UPLOAD_BYTES):
                stream.write(chunk)
                stream.flush()  # or the parts that are yet to be sent pile up in memory

    try:
        with ThreadPoolExecutor(1, "fastimb") as pool:
            pool.submit(send, place.store).result()
    except OSError as error:
        raise OSError(f"Cannot upload {place}: {error}") from None


@contextmanager
def _replacing(place: Place, earlier: set[str], parts: list[str] | None) -> Iterator[None]:
    """The earlier parts stay until the block has ended. If it fails, the `parts` are removed."""

    def change(add: Iterable[str], remove: Iterable[str]) -> None:
        for name in add:
            _upload(io.BytesIO(), place / name)
        for name in remove:
            with suppress(FileNotFoundError):
                (place.store or DISK).delete_file((place / name).path)

    change([UNFINISHED], earlier & {_SUCCESS})
    try:
        yield
    except BaseException:
        if parts is not None:
            with suppress(OSError):  # then it stays unfinished
                change([], parts)
                change(earlier & {_SUCCESS}, {UNFINISHED} - earlier)
        raise
    change([], filter(PART.fullmatch, earlier))
    change([_SUCCESS], [UNFINISHED])


def _keep_access(earlier: Path, new: Path) -> None:
    with suppress(OSError):  # there may be no earlier file, and not every file system has modes
        found = earlier.stat()
        mode = stat.S_IMODE(found.st_mode)
        new.chmod(mode & ~stat.S_IRWXG)  # the group's rights wait until it is the same group
        if found.st_gid != new.stat().st_gid:
            os.chown(new, -1, found.st_gid)
        new.chmod(mode)


def _exists(place: Place) -> FileExistsError:
    return FileExistsError(f"{place} exists. Pass {setting(overwrite=True)} to replace it.")
