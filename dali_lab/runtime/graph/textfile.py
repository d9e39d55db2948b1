"""Reading and writing the user's text files, with errors that name the file."""

import errno
import os
import stat
from pathlib import Path

from ..cache import replacing
from ..errors import GraphError, LabError


def typed_path(path: str | os.PathLike[str]) -> Path:
    """A path that a user has typed. `Path.expanduser` would raise on a name such as "~draft"."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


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
            target = path.resolve()  # A link is written through, and not over.
            with replacing(target, target.parent) as file:
                file.write(content)
    except (OSError, ValueError) as error:
        raise LabError(f"Cannot write {path}: {reason(error)}.") from None


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
