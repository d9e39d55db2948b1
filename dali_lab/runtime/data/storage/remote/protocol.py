"""What is asked of a server, whichever protocol it speaks."""

import hashlib
import stat
from pathlib import Path
from typing import NamedTuple, Protocol

MOST_REQUESTS = 64
"""How many requests one process has under way at a time."""
TIMEOUT_SECONDS = 30
"""How long a server may stay silent before the request is made again."""


class Status(NamedTuple):
    """The parts of an `os.stat_result` that readers use."""

    st_mode: int
    st_size: int
    st_mtime_ns: int
    """In place of a time, a hash of the file's size and ETag: its version."""
    st_ctime_ns: int = 0

    @classmethod
    def of_file(cls, size: int, tag: object) -> "Status":
        return cls(stat.S_IFREG, size, hashed(f"{size} {tag}".replace('"', "")))


def hashed(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest()
    return int.from_bytes(digest, "little") or 1


FOLDER = Status(stat.S_IFDIR, 0, 0)
LISTED_FILE = Status(stat.S_IFREG, 0, 0)
"""Of a file in a listing that gives only names."""
Listing = dict[str, Status]


class TransientError(Exception):
    """The same request may succeed later. The message holds no secret."""


class DeniedError(Exception):
    """The server refuses access. The message holds no secret."""


class UnusableError(Exception):
    """Any other failure that trying again would not mend. The message holds no secret."""


class Server(Protocol):
    """Each method makes one attempt, and may raise the errors above or FileNotFoundError."""

    def status(self, url: str) -> Status: ...

    def page(self, url: str, token: str | None) -> tuple[Listing, str | None]:
        """Some of a folder's entries, and the token for the next ones if there are more."""

    def short_listing(self, url: str) -> Listing | None:
        """The listing, if one request gives all of it with the files' versions."""

    def read(self, url: str, start: int, size: int) -> tuple[bytes, Status]:
        """Some of a file's bytes, and the status of the version that they are from."""

    def upload(self, file: Path, url: str) -> None: ...
