"""Reading what the columns of some records say: where their images are, and their problems."""

import errno
import io
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..columns import Columns
from ..errors import DataError
from .schema import FATAL, IMAGE_DATA, PROBLEMS
from .storage.failures import LostFileError
from .storage.paths import is_url
from .storage.remote.ahead import fetch_run, neighbours, read_part
from .storage.remote.fetching import version_of


class Span(NamedTuple):
    """A part of a file, or all of it."""

    path: str
    offset: int
    size: int
    version: int = 0
    """Of a remote file. It is 0 for a local one, and for whichever version this process knows."""

    def pinned(self) -> "Span":
        """With its version, if it is remote."""
        if self.version or not is_url(self.path):
            return self
        return self._replace(version=version_of(self.path))

    def read(self) -> bytes:
        """Raises LostFileError if the file is gone, cut short, or of another version."""
        try:
            data = read_part(self.pinned()) if is_url(self.path) else self._from_disk()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR):
                raise
            raise LostFileError.of(self.path, "the file is gone") from None
        if len(data) < self.size:
            raise LostFileError.of(self.path, "the file is cut short")
        return data

    def _from_disk(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (faster)
            if self.size < 2**30:
                return os.pread(file.fileno(), self.size, self.offset)
            with io.BufferedReader(file) as buffered:  # One call reads at most 2 GB.
                buffered.seek(self.offset)
                return buffered.read(self.size)


def read_spans(spans: Sequence[Span]) -> list[bytes]:
    """As `read` of each. Remote spans that are close together take one request."""
    spans = [span.pinned() for span in spans]
    runs = neighbours(span for span in spans if span.version)
    found = {part: data for run in runs for part, data in fetch_run(run).items()}
    return [found[span] if span.version else span.read() for span in spans]


def span_in(columns: Columns, name: str, place: int) -> Span:
    """Where a record's "image" or "mask" is."""
    offset, size = (int(columns[f"{name} {x}"][place]) for x in ("offset", "size"))
    version = int(columns[f"{name} version"][place]) if f"{name} version" in columns else 0
    return Span(os.fsdecode(columns[f"{name} file"][place]), offset, size, version)


def encoded_image(columns: Columns, place: int) -> bytes:
    """A record's image as the bytes of a file, wherever it is kept."""
    data = columns[IMAGE_DATA][place]
    if isinstance(data, np.ndarray):
        return b"P6 %d %d 255\n" % data.shape[1::-1] + data.tobytes()
    return span_in(columns, "image", place).read() if data is None else data


def unreadable(columns: Columns) -> Any:
    """Flags for the records that have a fatal problem. Their other columns hold placeholders."""
    fatal = columns[FATAL]
    return fatal.where(fatal.values).counts > 0


def report_problems(columns: Columns, places: range, *, only_fatal: bool = False) -> None:
    """Warns of the problems of these records, and raises the first fatal one."""
    messages, fatal = columns[PROBLEMS], columns[FATAL]
    for row in range(fatal.offsets[places.start], fatal.offsets[places.stop]):
        if fatal.values[row]:
            raise DataError(os.fsdecode(messages.values[row]))
        if not only_fatal:
            warnings.warn(os.fsdecode(messages.values[row]), stacklevel=3)
