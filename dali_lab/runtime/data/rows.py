"""Reading what the columns of some records say: where their images are, and their problems."""

import os
import warnings
from typing import Any, NamedTuple

import numpy as np

from ..columns import Columns
from ..errors import DataError
from .schema import FATAL, IMAGE_DATA, PROBLEMS


class Span(NamedTuple):
    """A part of a file, or all of it."""

    path: str
    offset: int
    size: int

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (faster)
            return os.pread(file.fileno(), self.size, self.offset)


def span_in(columns: Columns, name: str, place: int) -> Span:
    """Where a record's "image" or "mask" is."""
    offset, size = (int(columns[f"{name} {x}"][place]) for x in ("offset", "size"))
    return Span(os.fsdecode(columns[f"{name} file"][place]), offset, size)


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
