"""Notes the files that a reader looks at, so that an index notices their changes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...columns import as_text_array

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


class Stamps(NamedTuple):
    """Some paths, and the stamp that each had."""

    files: NDArray[np.bytes_]
    stamps: NDArray[np.int64]

    @classmethod
    def of(cls, stamps: Mapping[Any, int]) -> "Stamps":
        return cls(as_text_array(stamps), np.fromiter(stamps.values(), np.int64))

    @classmethod
    def of_paths(cls, paths: Iterable[Any]) -> "Stamps":
        return cls.of({path: stamp_of(status_of(path)) for path in paths})

    def are_current(self, most_files: int | None = None) -> bool:
        """With `most_files`, only a random sample of that many is compared."""
        files, stamps = self
        if most_files and len(files) > most_files:
            places = np.random.default_rng().integers(len(files), size=most_files)
            files, stamps = files[places], stamps[places]
        for start in range(0, len(files), 4096):
            names, known = (each[start : start + 4096].tolist() for each in (files, stamps))
            if [stamp_of(status_of(name)) for name in names] != known:
                return False
        return True

    def note(self) -> None:
        """Has the enclosing `watching` block depend on these paths."""
        if (watched := WATCHED.get()) is not None:
            for name, stamp in zip(self.files.tolist(), self.stamps.tolist(), strict=True):
                watched.setdefault(os.fsdecode(name), stamp)
