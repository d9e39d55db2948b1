"""The cache folder, and writing a file so that no process ever sees a part of it."""

import atexit
import hashlib
import os
import shutil
import stat
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import platformdirs
from filelock import FileLock

# A partial file that is older than this belongs to a process that was killed.
ABANDONED_SECONDS = 600


@cache
def _writable_folder(wanted: Path) -> Path:
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError as error:
        folder = tempfile.mkdtemp(prefix="dali_lab-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        warnings.warn(
            f"Cannot write to the cache folder {wanted} ({error.strerror}). This process uses "
            f"{folder} until it ends, and shares no index. Set DALI_LAB_CACHE to another folder.",
            stacklevel=2,
        )
        return Path(folder)
    return wanted


def cache_folder() -> Path:
    wanted = os.environ.get("DALI_LAB_CACHE") or platformdirs.user_cache_dir("dali_lab")
    return _writable_folder(Path(wanted).absolute())


def cache_file(key: str, suffix: str) -> Path:
    """Where to keep something derived from the data, which may be read-only."""
    return cache_folder() / (hashlib.sha256(os.fsencode(key)).hexdigest()[:32] + suffix)


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """Gives a new file in the folder `scratch`, and renames it to `path` when it is complete."""
    scratch.mkdir(parents=True, exist_ok=True)
    for left in scratch.glob(".dali_lab-*.partial"):
        with suppress(OSError):  # It may be another user's, or just removed.
            if left.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                left.unlink()
    draft = scratch / f".dali_lab-{os.urandom(8).hex()}.partial"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # It may be new, or on a disk without owners.
                old = path.stat()
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(file.fileno(), -1, old.st_gid)
                os.fchown(file.fileno(), old.st_uid, -1)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def new_cache_file(path: Path) -> AbstractContextManager[BinaryIO]:
    """The cache may hold too many files to list, so partial ones have a folder."""
    return replacing(path, path.parent / ".partial")


def write_cache_file(path: Path, data: bytes) -> None:
    try:
        with new_cache_file(path) as file:
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The lock ends with its process. On a disk without locks, each process does the work."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(path))
        yield
