"""Reading and writing the user's text files, with errors that name the file."""

import errno
import os
import secrets
import stat
import time
from contextlib import suppress
from pathlib import Path

from dali_lab.errors import GraphError, LabError

_PARTIAL = ".dali_lab-{}.partial"
_ABANDONED_SECONDS = 600
"""A partial file that has been left alone for this long belongs to a process that was killed."""


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise GraphError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GraphError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise GraphError(f"Cannot read {path}: {reason(error)}.") from None


def write_atomically(path: Path, text: str) -> None:
    """Whatever happens meanwhile, `path` holds either its old content or all of the new."""
    # A path that is not UTF-8 holds surrogates, which JSON, YAML and Python all escape alike.
    content = text.encode(errors="backslashreplace")
    try:
        try:
            old = path.stat()
        except FileNotFoundError:
            old = None
        if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device has nothing to replace
            path.write_bytes(content)
        elif old and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        else:
            _replace(path.resolve(), content, old)  # through a link, not over it
    except (OSError, ValueError) as error:
        raise LabError(f"Cannot write {path}: {reason(error)}.") from None


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _replace(target: Path, content: bytes, old: os.stat_result | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in target.parent.glob(_PARTIAL.format("*")):
        with suppress(OSError):  # another user's, or just removed
            if left.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                left.unlink()
    partial = target.with_name(_PARTIAL.format(secrets.token_hex(8)))
    try:
        with partial.open("xb") as file:
            if old:
                with suppress(OSError):  # some file systems have neither modes nor owners
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                    os.fchown(file.fileno(), -1, old.st_gid)
                    os.fchown(file.fileno(), old.st_uid, -1)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
