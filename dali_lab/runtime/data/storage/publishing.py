"""Shares what was worked out from remote files with other machines, through a folder or a bucket.

A published result is a snapshot. It is used without listing the data, for as long as it is there
and no file is found to have changed.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ...cache import replacing
from ...columns import Columns
from .caching import Kept, cached, kept_file, load
from .failures import LostFileError, StorageError
from .paths import as_path, is_url, local_copy
from .remote.fetching import upload
from .remote.statuses import asked_status

PLACE: ContextVar[str | None] = ContextVar("index", default=None)
"""Where the index that is being built will be published."""


@contextmanager
def publishing_at(place: str | None) -> Iterator[None]:
    token = PLACE.set(place)
    try:
        yield
    finally:
        PLACE.reset(token)


def published(place: str, key: str) -> Kept | None:
    """Its stamps may be out of date."""
    target = as_path(place) / kept_file(key).name
    if not is_url(place):
        return load(target)
    try:
        status = asked_status(str(target))
        return load(local_copy(target, status)) if status else None
    except LostFileError:  # Another rank has just replaced it.
        return None


def publish(file: Path, target: str) -> None:
    if is_url(target):
        upload(file, target)
        return
    try:
        with file.open("rb") as source, replacing(Path(target), Path(target).parent) as copy:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        raise StorageError(f"Cannot publish the index as {target}: {error.strerror}.") from None


def shared(
    place: str | None,
    key: str,
    make: Callable[[], tuple[Any, Columns]],
    is_valid: Callable[[Any], bool] = lambda _: True,
) -> Kept:
    """As `cached`. With a place, the result is taken from there, or else is put there."""
    if place is None:
        return cached(key, make, is_valid)
    kept = published(place, key)
    if kept and is_valid(kept.facts) and kept.stamps.are_current(remote="some"):
        return kept
    with publishing_at(place):
        kept = cached(key, make, is_valid)
    if not (file := kept_file(key)).exists():
        raise StorageError(f"The index cannot be published, since {file} cannot be written.")
    publish(file, f"{place}/{file.name}")
    return kept
