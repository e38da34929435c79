"""Writing a file, or a folder of parts, that appears whole or not at all.

On a disk it is renamed into place. An object store has no renaming, so there a folder holds
_UNFINISHED, and no _SUCCESS, for as long as parts are being added or removed.
"""

import io
import os
import re
import secrets
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO
from zlib import crc32

from .listing import UNFINISHED, tables_above
from .places import Place, StrPath, locate

PART_BYTES = 256 * 10**6  # unpacked
PART = re.compile(r"(?:[^/]*=[^/]*/)*part-[0-9]{5,}-(?P<run>[0-9a-f]{8})\.[.\w]+")
_SUCCESS = "_SUCCESS"  # empty, or polars would take it for data
_OPEN_FILES = Path("/proc/self/fd")
_UPLOAD_BYTES = 1 << 24
_SECONDS_BETWEEN_SYNCS = 0.25


def check_destination(
    given: Place | StrPath, overwrite: bool, inputs: Iterable[Place] = ()
) -> None:
    """Refuse now a file that could not be written at the end."""
    check_place(place := locate(given), inputs)
    status, is_local = place.status(), place.store is None
    if status and (status.is_folder or (is_local and not os.path.isfile(place.path))):
        raise FileExistsError(f"{place} exists and is not a file. Name a file to write.")
    if not overwrite and (status or (is_local and os.path.lexists(place.path))):
        raise exists(place)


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
        raise exists(place)
    return held


def check_place(place: Place, inputs: Iterable[Place]) -> None:
    """No input may be replaced or added to, and no table behind its log's back."""
    is_linkable = place.store is None and os.path.exists(place.path)
    for source in inputs:
        is_twin = is_linkable and source.store is None and os.path.exists(source.path)
        if place.holds(source) or (is_twin and os.path.samefile(place.path, source.path)):
            verb = "is" if source.holds(place) or not place.holds(source) else "holds"
            raise FileExistsError(f"{place} {verb} the input, which is never replaced.")
        if source.holds(place):
            raise FileExistsError(f"{place} is inside the input folder. Write it elsewhere.")
    for _, kind, table in tables_above([place]):
        if kind != UNFINISHED:
            raise FileExistsError(
                f"{place} is inside the {kind} table {table}, whose log would not list it. Write "
                "it elsewhere."
            )
    folder = place.parent
    while place.store and folder.parent != folder:  # a store needs only the bucket
        folder = folder.parent
    try:
        status = folder.status()
    except OSError:
        if place.store:  # a role may be allowed only its own prefix
            return
        raise
    if not (status and status.is_folder):
        raise FileNotFoundError(f"The folder {folder} does not exist. Create it first.")
    if place.store is None and not os.access(folder.path, os.W_OK):
        raise PermissionError(f"The folder {folder} cannot be written to.")


def exists(place: Place | Path) -> FileExistsError:
    return FileExistsError(f"{place} exists. Pass overwrite=True to replace it.")


def files_in(folder: Place) -> Iterator[str]:
    """Hidden ones too. A link is not followed."""
    if (status := folder.status()) and not status.is_folder:
        raise FileExistsError(f"{folder} exists and is not a folder. Name a folder to write.")
    for name, inner in folder.children() if status else ():
        if inner and inner.is_folder and (folder.store or not os.path.islink((folder / name).path)):
            yield from (f"{name}/{file}" for file in files_in(folder / name))
        else:
            yield name


def part_names(suffix: str) -> Callable[[int], str]:
    """Parts of different runs never share a name, so an upload replaces nothing."""
    run = secrets.token_hex(4)
    return lambda number: f"part-{number:05}-{run}{suffix}"


@contextmanager
def whole_file(
    given: Place | StrPath, overwrite: bool, scratch: StrPath | None = None
) -> Iterator[BinaryIO]:
    """A file that gets its name only when the block ends without an error."""
    place = locate(given)
    if place.store:
        # pyarrow completes an upload that is abandoned, so none begins before its file is whole.
        with tempfile.TemporaryFile(prefix="fastimb-", dir=scratch) as copy:
            yield copy
            if not overwrite and place.status():
                raise exists(place)
            copy.seek(0)
            upload(copy, place)
        return
    path = Path(place.path)
    try:
        with ExitStack() as stack:
            # Where the system allows, it has no name until then, so even SIGKILL leaves nothing.
            if (nameless := _open_nameless(path.parent)) is None:
                new = stack.enter_context(draft(place))
            with open(new if nameless is None else nameless, "wb") as file:
                with synced(file):
                    yield file
                if nameless is not None:  # any src_dir_fd selects linkat, which follows the link
                    new = stack.enter_context(draft(place))
                    os.link(_OPEN_FILES / str(nameless), new, src_dir_fd=nameless)
            _publish(new, path, overwrite)
    except OSError as error:
        raise (OSError(error.errno, error.strerror, str(path)) if error.errno else error) from None


@contextmanager
def whole_folder(place: Place, overwrite: bool, scratch: StrPath | None) -> Iterator[Path]:
    """An empty folder on a disk, whose files go to the place if the block ends without an error."""
    with draft(place.resolved(), scratch) as new:
        new.mkdir()
        yield new
        earlier, parts = check_folder(place, overwrite), list(files_in(locate(new)))
        if place.store is None:
            path = Path(place.resolved().path)
            for like in sorted(filter(PART.fullmatch, earlier))[:1]:
                for part in parts:
                    _keep_access(path / like, new / part)
            (new / _SUCCESS).touch()
            with suppress(FileNotFoundError):
                _keep_access(path, new)
                path.rename(new.with_name("old"))
            new.rename(path)
            return
        with _replacing(place, earlier):
            try:
                move(new, parts, place)
            except BaseException:
                with suppress(OSError):  # then it stays unfinished
                    _change(place, remove=parts)
                    if UNFINISHED not in earlier:
                        _change(place, add=earlier & {_SUCCESS}, remove=[UNFINISHED])
                raise


@contextmanager
def shared_folder(place: Place, overwrite: bool) -> Iterator[Place]:
    """Where other processes are to write parts.

    After an error some may still be uploading, so an object store's folder stays unfinished.
    """
    if place.store:
        with _replacing(place, check_folder(place, overwrite)):
            yield place
    else:
        with whole_folder(place, overwrite, None) as new:
            _keep_access(Path(place.path) if place.status() else new, new.parent)
            yield locate(new)


@contextmanager
def draft(place: Place, scratch: StrPath | None = None) -> Iterator[Path]:
    """A free path in a private folder: beside the place, or in scratch space if that is in a store.

    A job locks its draft, and clears any of the same place whose job has been killed.
    """
    path = Path(scratch or tempfile.gettempdir(), place.name) if place.store else Path(place.path)
    prefix = f".fastimb-{crc32(os.fsencode(path.name)):08x}-"
    for left in path.parent.glob(f"{prefix}*"):
        with suppress(OSError):
            with open(left / "lock", "r+b") as file:
                _lock(file)
            if left.lstat().st_uid == os.getuid():
                _clear(left, path)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
    try:
        with open(folder / "unlocked", "wb") as file:
            with suppress(OSError):  # where nothing can be locked, no other job clears the draft
                _lock(file)
                os.rename(file.name, folder / "lock")
            yield folder / "new"
    finally:
        _clear(folder, path)


def move(root: Path, names: Iterable[str], place: Place) -> None:
    for name in names:
        if place.store:
            with open(root / name, "rb") as file:
                upload(file, place / name)
        else:
            os.makedirs((place / name).parent.path, exist_ok=True)
            shutil.move(root / name, (place / name).path)


def upload(file: IO[bytes], place: Place) -> None:
    """On a thread of its own, where no signal can cut it short."""

    def send() -> None:
        assert place.store is not None
        with place.store.open_output_stream(place.path, compression=None) as stream:
            while chunk := file.read(_UPLOAD_BYTES):
                stream.write(chunk)
                stream.flush()  # or the parts that are yet to be sent pile up in memory

    try:
        with ThreadPoolExecutor(1, "fastimb") as pool:
            pool.submit(send).result()
    except OSError as error:
        raise OSError(f"Cannot upload {place}: {error}") from None


@contextmanager
def synced(file: BinaryIO) -> Iterator[None]:
    """What the block writes is on the disk when it ends, and goes there meanwhile."""
    done = threading.Event()

    def sync() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            os.fsync(file)

    with ThreadPoolExecutor(1, "fastimb") as pool:
        try:
            syncing = pool.submit(sync)
            yield
        finally:
            done.set()
    syncing.result()  # the system tells of a lost write only once
    file.flush()
    os.fsync(file)


@contextmanager
def _replacing(place: Place, earlier: set[str]) -> Iterator[None]:
    """The earlier parts stay until the block has ended without an error."""
    _change(place, add=[UNFINISHED], remove=earlier & {_SUCCESS})
    yield
    _change(place, remove=filter(PART.fullmatch, earlier))
    _change(place, add=[_SUCCESS], remove=[UNFINISHED])


def _change(place: Place, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    """Add markers to a folder of a store, and then remove files."""
    assert place.store is not None
    for name in add:
        upload(io.BytesIO(), place / name)
    for name in remove:
        with suppress(FileNotFoundError):
            place.store.delete_file((place / name).path)


def _lock(file: IO[bytes]) -> None:
    if os.name != "posix":
        raise OSError("Files are locked only on POSIX systems.")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear(folder: Path, path: Path) -> None:
    """An earlier output that was moved aside, and never replaced, goes back."""
    if (folder / "old").exists() and not path.exists():
        (folder / "old").rename(path)
    for each in (folder / "new", folder / "old", folder):  # the lock is the last to go
        shutil.rmtree(each, ignore_errors=True)


def _keep_access(earlier: Path, new: Path) -> None:
    found = earlier.stat()
    mode = stat.S_IMODE(found.st_mode)
    try:
        if found.st_gid != new.stat().st_gid:
            os.chown(new, -1, found.st_gid)
    except PermissionError:
        mode &= ~stat.S_IRWXG
    with suppress(OSError):  # not every file system has modes
        new.chmod(mode)


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # not every file system has them
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _publish(new: Path, path: Path, overwrite: bool) -> None:
    if overwrite and path.exists():
        _keep_access(path, new)
    elif not overwrite:
        with suppress(OSError):
            return os.link(new, path)  # unlike a rename, it fails if another job got there first
        if os.path.lexists(path):
            raise exists(path)
    os.replace(new, path)
