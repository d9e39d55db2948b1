"""The cache folder, and writing a file so that no process ever sees a part of it."""

import fcntl
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

# A partial file that is older than this belongs to a process that was killed.
ABANDONED_SECONDS = 600


@cache
def writable_folder(wanted: Path) -> Path:
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="dali_lab-"))
    return wanted


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return writable_folder(Path(os.environ.get("DALI_LAB_CACHE") or home / "dali_lab").absolute())


def cache_file(key: str, suffix: str) -> Path:
    """Where to keep something derived from the data, which may be read-only."""
    return cache_folder() / (hashlib.sha256(os.fsencode(key)).hexdigest()[:32] + suffix)


def replace_file(path: Path, data: bytes | bytearray, scratch: Path) -> None:
    """Writes the data in the folder `scratch`, and then renames it to `path`."""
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
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_cache_file(path: Path, data: bytes | bytearray) -> None:
    """The cache may hold too many files to list, so partial ones have a folder."""
    try:
        replace_file(path, data, path.parent / ".partial")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The lock ends with its process. Where locks fail, each process does the work."""
    with ExitStack() as stack:
        with suppress(OSError):
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield
