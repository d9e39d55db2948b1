"""Finds where the images in a column lie, so that one can be read without its row group.

Arrow does not tell where a value came from. But an uncompressed value stands in the file as it is,
so it is looked for in the bytes that Arrow has just read. Values that are compressed are unpacked
once, into the cache folder.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...cache import cache_file, new_cache_file
from ...columns import Columns
from ..rows import Span
from ..storage.caching import cached
from ..storage.failures import cannot_write
from ..storage.files import file_stamp
from ..storage.paths import is_url
from ..storage.remote.fetching import download
from ..storage.watching import watch
from .row_groups import GroupedFile, Keys


@contextmanager
def writing_to_cache() -> Iterator[None]:
    """A full disk is no fault of a record."""
    try:
        yield
    except OSError as error:
        raise cannot_write(error) from None


class Recorder(io.RawIOBase):
    """A file that keeps the latest run of consecutive bytes that were read from it."""

    def __init__(self, path: Path) -> None:
        self.path, self.status, self.position = path, path.stat(), 0
        self.start, self.run = 0, bytearray()
        self.is_recording = True

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.status.st_size)[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        """It asks a server for no more than Arrow does, which is one column of one group."""
        offset, left = self.position, max(self.status.st_size - self.position, 0)
        part = str(self.path), offset, left if size < 0 else min(size, left)
        data = download(*part, self.status.st_mtime_ns) if is_url(self.path) else Span(*part).read()
        self.position += len(data)
        if offset != self.start + len(self.run) or not self.is_recording:
            self.start, self.run = offset, bytearray()
        self.run += data if self.is_recording else b""
        return data

    def offset_of(self, value: bytes) -> int | None:
        """Values come in the order of the file, so all up to this one is forgotten. After one that
        is not found, no other is looked for."""
        place = self.run.find(value) if self.is_recording else -1
        if place < 0:
            self.is_recording = False
            return None
        del self.run[: place + len(value)]
        self.start += place + len(value)
        return self.start - len(value)


class EmbeddedFiles:
    """The files in one column of one row group."""

    def __init__(self, file: GroupedFile, group: int, keys: Keys) -> None:
        self.file, self.group, self.keys = file, group, keys
        key = f"embedded {file.path} {group} {keys}"
        # A run that has the old places must not find other images there.
        self.copy = cache_file(f"{key} {file_stamp(file.path)}", ".unpacked")
        self.places = cached(key, self.locate).columns["places"]
        """For each row: whether it is in the copy, its offset, and its size."""

    def span(self, row: int) -> Span | None:
        is_copied, offset, size = self.places[row].tolist()
        watch(path := self.copy if is_copied else self.file.path)
        return Span(str(path), offset, size).pinned() if size else None

    def values(self, recorder: Recorder) -> Iterator[bytes]:
        import pyarrow.compute as pc

        for column in self.file.batches(recorder, self.group, self.keys):
            values = pc.struct_field(column, list(self.keys[1:])) if self.keys[1:] else column
            yield from (each.as_py() or b"" for each in values)

    def locate(self) -> tuple[Any, Columns]:
        places: list[tuple[bool, int, int]] = []
        # Parquet's dictionaries hold a value that repeats only once.
        seen: dict[bytes, tuple[bool, int, int]] = {}
        copy: BinaryIO | None = None
        with ExitStack() as stack:
            stack.enter_context(self.file.naming_errors())
            recorder = Recorder(self.file.path)
            for value in self.values(recorder):
                if (digest := hashlib.sha256(value).digest()) not in seen:
                    if (offset := recorder.offset_of(value)) is not None:
                        seen[digest] = False, offset, len(value)
                    else:
                        with writing_to_cache():
                            copy = copy or stack.enter_context(new_cache_file(self.copy))
                            seen[digest] = True, copy.tell(), len(value)
                            copy.write(value)
                places.append(seen[digest])
            with writing_to_cache():
                stack.close()
        if copy:
            watch(self.copy)
        return None, {"places": np.array(places, np.int64).reshape(-1, 3)}
