"""Notes the files that a reader looks at, so that an index notices their changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

WATCHED: ContextVar[dict[str, int] | None] = ContextVar("watched", default=None)


@contextmanager
def watching() -> Iterator[dict[str, int]]:
    """Gives the stamp that each path had when the block first looked at it."""
    stamps: dict[str, int] = {}
    token = WATCHED.set(stamps)
    try:
        yield stamps
    finally:
        WATCHED.reset(token)


def status_of(path: Any) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (twice as fast)
    except (OSError, ValueError):
        return None


def stamp_of(status: os.stat_result | None) -> int:
    """Changes when a file does, and when a folder gains or loses an entry."""
    if status is None:
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns)) or 1


def watch(path: str | os.PathLike[str]) -> os.stat_result | None:
    """The status of a path whose content matters, or None if nothing is there."""
    status, stamps = status_of(path), WATCHED.get()
    if stamps is not None:
        stamps.setdefault(os.fspath(path), stamp_of(status))
    return status


def watch_for(path: os.PathLike[str]) -> bool:
    """Whether a path exists. If it does not, its appearing counts as a change."""
    return bool(status_of(path) or watch(path))


def are_unchanged(paths: NDArray[np.bytes_], stamps: NDArray[np.int64]) -> bool:
    for start in range(0, len(paths), 4096):
        names, known = (each[start : start + 4096].tolist() for each in (paths, stamps))
        if [stamp_of(status_of(name)) for name in names] != known:
            return False
    return True
