"""Keeps what was worked out from files in the cache folder, until one of those files changes.

Each result is an Arrow file, which processes share by mapping it into memory. It has one row, so
that its columns can differ in length.
"""

import json
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cache import cache_file, locked, new_cache_file
from ...columns import Columns, Ragged
from .files import TEXT_ENCODING
from .watching import Stamps, stamp_of, status_of, watching

VERSION = 6
"""Exports of different releases share the cache folder. Raise this whenever what is kept changes
its layout, or a reader gives another result for the same files."""

_verified: dict[Path, int] = {}
"""The stamp of each file whose checksum this process has compared."""


class Kept(NamedTuple):
    facts: Any
    """Whatever JSON can hold."""
    columns: Columns
    stamps: Stamps
    """Of the files that it was made from."""


def kept_file(key: str) -> Path:
    return cache_file(f"{VERSION} {TEXT_ENCODING.get()} {key}", ".arrow")


def cached(
    key: str,
    make: Callable[[], tuple[Any, Columns]],
    is_valid: Callable[[Any], bool] = lambda _: True,
) -> Kept:
    """The facts and the columns that `make` gives, now or in an earlier process. Of processes that
    start together, one does the work. `is_valid` may refuse earlier facts."""
    path = kept_file(key)

    def current() -> Kept | None:
        kept = load(path)
        return (
            kept
            if kept and is_valid(kept.facts) and kept.stamps.are_current(remote="all")
            else None
        )

    if not (kept := current()):
        with locked(path.with_suffix(".lock")):
            kept = current() or save(path, watched(make))
    kept.stamps.note()
    return kept


def watched(make: Callable[[], tuple[Any, Columns]]) -> Kept:
    with watching() as stamps:
        facts, columns = make()
    return Kept(facts, columns, Stamps.of(stamps))


def save(path: Path, kept: Kept) -> Kept:
    """Returns the mapped file, or `kept` itself if the file cannot be written."""
    import pyarrow as pa

    from .arrow import to_arrow

    columns = {**kept.columns, " files": kept.stamps.files, " stamps": kept.stamps.stamps}
    facts = json.dumps(kept.facts, default=int).encode()
    arrays = {name: to_arrow(Ragged.of([len(x)], x)) for name, x in columns.items()}
    about = {"facts": facts, "checksum": _checksum(facts, *columns.values())}
    table = pa.table(arrays, metadata=about)
    try:
        with new_cache_file(path) as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write(table)
    except OSError as error:
        message = f"Cannot write to the cache folder ({error}), so each start reads the data again."
        warnings.warn(message, stacklevel=2)
        return kept
    return load(path) or kept


def load(path: Path) -> Kept | None:
    """None if the file is missing or damaged. Its stamps may be out of date."""
    if not (stamp := stamp_of(status_of(path))):
        return None
    import pyarrow as pa

    from .arrow import from_arrow

    try:
        batch = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
        batch.validate()
        about = batch.schema.metadata
        columns = {name: from_arrow(batch[name]).values for name in batch.schema.names}
        if _verified.get(path) != stamp:
            if about[b"checksum"] != _checksum(about[b"facts"], *columns.values()):
                return None
            _verified[path] = stamp
        stamps = Stamps(columns.pop(" files"), columns.pop(" stamps"))
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException):
        return None
    return Kept(json.loads(about[b"facts"]), columns, stamps)


def _checksum(facts: bytes, *columns: Any) -> bytes:
    total, waiting = zlib.crc32(facts), list(columns)
    for column in waiting:
        if isinstance(column, Ragged):
            waiting += [column.offsets, column.values]
        else:
            total = zlib.crc32(np.ascontiguousarray(column).reshape(-1).view(np.uint8).data, total)
    return b"%d" % total
