"""The two ways in which storage fails: one file is lost, or no file can be relied on."""

from typing import Any

from ...cache import cache_folder
from ...errors import DataError, LabError


class LostFileError(DataError, OSError):
    """A file is gone, cut short or no longer the one that was indexed. Other files may be fine."""

    def __init__(self, message: str, *, path: str = "", reason: str = "") -> None:
        super().__init__(message)
        self.filename, self.strerror = path, reason

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.filename, self.strerror)

    @classmethod
    def of(cls, path: str, reason: str) -> "LostFileError":
        return cls(f"{path}: {reason}", path=path, reason=reason)


class StorageError(LabError):
    """A server does not answer or refuses access, or the disk is full. That says nothing of any
    record, so this is neither a ValueError nor an OSError, which readers take for a bad record."""


def cannot_write(error: OSError) -> StorageError:
    return StorageError(
        f"Cannot write to the cache folder {cache_folder()}: {error.strerror or error}. "
        "Make room there, or set DALI_LAB_CACHE to another folder."
    )
