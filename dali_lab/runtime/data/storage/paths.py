"""Paths that may be URLs, so that one reader serves for a disk and for a bucket."""

import errno
import io
import os
import re
import shutil
import stat
from collections.abc import Generator
from pathlib import Path, PosixPath
from typing import Any, Self

from ...cache import cache_file, locked, new_cache_file
from ...graph.values import is_url
from .failures import LostFileError, cannot_write
from .remote.fetching import LARGEST_REQUEST, RemoteFile
from .remote.protocol import Status
from .remote.statuses import listing_of, needed_status, status_of_url

__all__ = ["UrlPath", "as_path", "is_url", "local_copy"]

_COLLAPSED_SCHEME = re.compile(r"^([a-z][a-z0-9+.-]+):/(?!/)")


class UrlPath(PosixPath):
    """To pathlib it is a relative path whose first part is "s3:". A path that is derived from it
    may be no URL, as a parent above the bucket is not, and then nothing exists there."""

    def __str__(self) -> str:
        return _COLLAPSED_SCHEME.sub(r"\1://", super().__str__())

    def _status(self) -> Any:
        return status_of_url(str(self)) if is_url(self) else None

    def absolute(self) -> Self:
        return self

    def stat(self, **_: Any) -> Any:
        if not is_url(self):
            raise FileNotFoundError(errno.ENOENT, "No such file", str(self))
        return needed_status(str(self))

    def exists(self, **_: Any) -> bool:
        return self._status() is not None

    def is_file(self, **_: Any) -> bool:
        return self.exists() and stat.S_ISREG(self._status().st_mode)

    def is_dir(self, **_: Any) -> bool:
        return self.exists() and stat.S_ISDIR(self._status().st_mode)

    def iterdir(self) -> Generator[Self, None, None]:
        return (self / name for name in (listing_of(str(self)) if is_url(self) else ()))

    def open(self, *_: Any, **__: Any) -> Any:
        """Always for reading bytes."""
        return io.BufferedReader(RemoteFile(str(self), self.stat()))


def as_path(name: str | os.PathLike[str]) -> Path:
    """An absolute path, or a URL."""
    return UrlPath(name) if is_url(name) else Path(name).absolute()


def local_copy(path: Path, status: Status | None = None) -> Path:
    """For a file that is parsed as a whole, and read again in parts. A local one is its own."""
    if not is_url(path):
        return path
    status = status or needed_status(str(path))
    copy = cache_file(f"copy {path} {status.st_mtime_ns}", path.suffix)
    with locked(copy.with_suffix(".lock")):
        if not copy.exists():
            try:
                with RemoteFile(str(path), status) as source, new_cache_file(copy) as file:
                    shutil.copyfileobj(source, file, LARGEST_REQUEST)
            except LostFileError:
                raise
            except OSError as error:
                raise cannot_write(error) from None
    return copy
