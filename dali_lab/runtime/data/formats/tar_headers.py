"""Walks the headers of a tar file that may come from anywhere."""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..storage.files import bad_data

TAR_ERRORS = (tarfile.TarError, ValueError, OverflowError, RecursionError, IndexError)
MOST_NAME_BYTES = 4096
MOST_HEADER_BYTES = 2**16
"""For the long names, pax headers and sparse maps of one member together."""


class _Headers:
    """The file as `tarfile` sees it, which reads as many bytes as a header claims to have."""

    def __init__(self, file: Any, path: Path) -> None:
        self.file, self.path, self.left = file, path, MOST_HEADER_BYTES
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            fault = f"a name or header has a negative size, or over {MOST_HEADER_BYTES:,} bytes"
            raise bad_data(self.path, fault, f"byte {self.tell():,}")
        self.left -= size
        return bytes(self.file.read(size))


def tar_members(file: Any, path: Path) -> Iterator[tarfile.TarInfo]:
    """Raises DataError for a header that no program writes, and one of `TAR_ERRORS` for damage."""
    headers: Any = _Headers(file, path)
    with tarfile.open(mode="r:", fileobj=headers) as shard:
        while member := shard.next():
            place = f"byte {member.offset:,}"
            if member.size < 0 or shard.offset <= member.offset:
                raise bad_data(path, f"its member {member.name[:80]} has a negative size", place)
            if max(len(member.name), len(member.linkname)) > MOST_NAME_BYTES:
                raise bad_data(path, f"a member's name has over {MOST_NAME_BYTES:,} bytes", place)
            if len(shard.pax_headers) > 1000:
                raise bad_data(path, "has over 1,000 global pax headers", place)
            headers.left = MOST_HEADER_BYTES
            yield member
