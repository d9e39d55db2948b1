"""Notes the files that a reader looks at, so that an index notices their changes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...columns import as_text_array
from ...graph.values import is_url
from .paths import UrlPath
from .remote.protocol import FOLDER
from .remote.statuses import asked_status, changed, status_of_url
from .threads import in_threads

Look = Literal["changed", "some", "all"]
"""Which remote files to compare: those that a read has found to have changed, a few more with no
listing of a folder, or all."""
MOST_COMPARED = 200_000
"""Looking at this many local files takes about a second."""
_FEW_COMPARED = 16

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


def status_of(path: Any) -> Any:
    """An `os.stat_result`, what there is of one for a URL, or None."""
    if (name := os.fspath(path))[:1] != "/" and is_url(name):
        return status_of_url(name)
    if isinstance(path, UrlPath):
        return None
    try:
        return os.stat(name)  # noqa: PTH116 (twice as fast)
    except (OSError, ValueError):
        return None


def stamp_of(status: Any) -> int:
    """Changes when a file does, and when a folder gains or loses an entry."""
    if status is None:
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns)) or 1


def watch(path: str | os.PathLike[str]) -> Any:
    """The status of a path whose content matters, or None if nothing is there."""
    status, stamps = status_of(path), WATCHED.get()
    if stamps is not None and (status or not isinstance(path, UrlPath) or is_url(path)):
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

    def sample(self, count: int | None) -> "Stamps":
        """That many of them, at random."""
        if not count or len(self.files) <= count:
            return self
        places = np.random.default_rng().integers(len(self.files), size=count)
        return Stamps(self.files[places], self.stamps[places])

    def are_remote(self) -> NDArray[np.bool_]:
        first = self.files.view(np.uint8)[:: self.files.itemsize]
        flags = np.asarray(first != ord("/"))
        flags[flags] = np.strings.find(self.files[flags], b"://") > 0
        return flags

    def joined(self, other: "Stamps") -> "Stamps":
        return Stamps(np.append(self.files, other.files), np.append(self.stamps, other.stamps))

    def where(self, flags: NDArray[np.bool_]) -> "Stamps":
        return Stamps(self.files[flags], self.stamps[flags])

    def stale_files(self, most_files: int | None = None, remote: Look = "changed") -> Iterator[str]:
        """Those that have changed, among a random sample of `most_files`."""
        some = self.sample(min(most_files or MOST_COMPARED, MOST_COMPARED))
        local = some.where(~(are_remote := some.are_remote()))
        for start in range(0, len(local.files), 4096):
            names, known = (each[start : start + 4096].tolist() for each in local)
            pairs = zip(map(os.fsdecode, names), known, strict=True)
            yield from (name for name, stamp in pairs if stamp_of(status_of(name)) != stamp)
        if not are_remote.any():
            return
        asked = some.where(are_remote & (remote == "all"))
        if remote == "some":
            asked = some.where(are_remote & ~np.isin(some.stamps, [0, stamp_of(FOLDER)]))
            asked = asked.where(~np.strings.endswith(asked.files, b"/")).sample(_FEW_COMPARED)
        if changed:
            suspects = self.where(np.isin(self.files, as_text_array(list(changed))))
            asked = suspects.joined(asked)
        names = list(map(os.fsdecode, asked.files.tolist()))
        found = in_threads(asked_status if remote == "some" else status_of, names)
        for name, status, stamp in zip(names, found, asked.stamps.tolist(), strict=True):
            if stamp_of(status) != stamp:
                yield name

    def are_current(self, most_files: int | None = None, remote: Look = "changed") -> bool:
        return next(self.stale_files(most_files, remote), None) is None

    def note(self) -> None:
        """Has the enclosing `watching` block depend on these paths."""
        if (watched := WATCHED.get()) is not None:
            for name, stamp in zip(self.files.tolist(), self.stamps.tolist(), strict=True):
                watched.setdefault(os.fsdecode(name), stamp)
