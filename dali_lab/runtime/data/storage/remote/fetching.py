"""Reads parts of remote files, and never mixes two versions of one."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..failures import LostFileError
from . import disk_cache
from .protocol import DeniedError, Server, Status, TransientError
from .requesting import denial, request
from .statuses import needed_status, note_change, note_written, plain_url

Range = tuple[int, int]
"""An offset and a size."""

LARGEST_REQUEST = 2**23
"""A request that fails is made again in full, so a long read is made of several."""
_FIRST_BLOCK = 2**16
_LONGEST_SKIP = 2**20
"""Downloading this much takes about as long as making another request."""


def version_of(url: str) -> int:
    return needed_status(url).st_mtime_ns


def _downloaded(url: str, start: int, size: int, version: int) -> bytes:
    def ask(server: Server) -> bytes | None:
        data, status = server.read(plain_url(url), start, size)
        if status.st_mtime_ns != version:
            return None
        if len(data) != max(min(size, status.st_size - start), 0):
            raise TransientError("it sends only a part of what was asked for")
        return data

    try:
        data, reason = request(url, ask), "the file has changed since the data was opened"
    except FileNotFoundError:
        data, reason = None, "the file is gone"
    except DeniedError as error:
        raise denial(url, error) from None
    if data is None:
        note_change(url)
        raise LostFileError.of(url, reason)
    return data


def download(url: str, start: int, size: int, version: int) -> bytes:
    """Raises LostFileError unless the file is still of that version."""
    end, step = start + size, LARGEST_REQUEST
    return b"".join(
        _downloaded(url, x, min(step, end - x), version) for x in range(start, end, step)
    )


def fetch(url: str, ranges: Sequence[Range], version: int) -> list[bytes]:
    """Those ranges that the disk cache lacks come in one request, so they should be close."""
    keys = {each: f"{url!a} {version} {each[0]} {each[1]}" for each in ranges}
    found = {each: disk_cache.recall(key) for each, key in keys.items()}
    if missing := [each for each, data in found.items() if data is None]:
        start, end = min(missing)[0], max(map(sum, missing))
        whole = download(url, start, end - start, version)
        for offset, size in missing:
            found[offset, size] = data = whole[offset - start : offset - start + size]
            disk_cache.remember(keys[offset, size], data)
    return [found[each] or b"" for each in ranges]


def upload(file: Path, url: str) -> None:
    try:
        request(url, lambda server: server.upload(file, url))
    except (DeniedError, FileNotFoundError) as error:
        raise denial(url, str(error) or "there is no such bucket") from None
    note_written(url)


class RemoteFile(io.RawIOBase):
    """Reads further ahead for as long as it is read from front to back."""

    def __init__(self, url: str, status: Status) -> None:
        self.url, self.status = url, status
        self.position, self.block_start, self.block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := offset + (0, self.position, self.status.st_size)[whence]) < 0:
            raise ValueError("negative seek position")
        self.position = position
        return position

    def readall(self) -> bytes:
        start, self.position = self.position, max(self.position, self.status.st_size)
        return download(self.url, start, self.position - start, self.status.st_mtime_ns)

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self.status.st_size - self.position)
        if wanted <= 0:
            return 0
        skipped = self.position - self.block_start - len(self.block)
        if not -len(self.block) <= skipped < 0:
            ahead = min(4 * len(self.block), LARGEST_REQUEST) if 0 <= skipped < _LONGEST_SKIP else 0
            size = min(max(wanted, ahead, _FIRST_BLOCK), self.status.st_size - self.position)
            self.block = download(self.url, self.position, size, self.status.st_mtime_ns)
            self.block_start = self.position
        part = memoryview(self.block)[self.position - self.block_start :][:wanted]
        buffer[: len(part)] = part
        self.position += len(part)
        return len(part)
