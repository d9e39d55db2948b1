"""Keeps fetched bytes on the local disk, if the user has given them room there."""

import os
import sqlite3
import warnings
import zlib
from functools import cache
from typing import Any

from pydantic import ByteSize, TypeAdapter, ValidationError

from ....cache import cache_folder
from ..failures import StorageError

_VARIABLE = "DALI_LAB_DISK_CACHE"


@cache
def _parsed_size(variable: str, text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise StorageError(f"{variable} needs a size such as 20GB, not {text!r}.") from None


def size_in_variable(variable: str, default: str) -> int:
    return _parsed_size(variable, os.environ.get(variable) or default)


@cache
def _opened(folder: str, limit: int) -> Any:
    import diskcache

    return diskcache.Cache(folder, size_limit=limit)


@cache
def _warn_once(reason: str) -> None:
    warnings.warn(f"The disk cache of remote data is not used: {reason}.", stacklevel=2)


def _cache() -> Any:
    limit = size_in_variable(_VARIABLE, "0")
    return _opened(str(cache_folder() / "remote"), limit) if limit else None


def recall(key: str) -> bytes | None:
    """None also if what was kept is damaged."""
    try:
        data, checksum = (None, 0) if (kept := _cache()) is None else kept.get(key, tag=True)
    except (OSError, sqlite3.Error) as error:
        _warn_once(getattr(error, "strerror", None) or str(error))
        return None
    return data if isinstance(data, bytes) and zlib.crc32(data) == checksum else None


def remember(key: str, data: bytes) -> None:
    """Past the limit, what was stored first is dropped."""
    try:
        if (kept := _cache()) is not None:
            kept.set(key, data, tag=zlib.crc32(data))
    except (OSError, sqlite3.Error) as error:
        _warn_once(getattr(error, "strerror", None) or str(error))
