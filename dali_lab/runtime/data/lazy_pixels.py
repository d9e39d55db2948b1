"""Pixels that a column only points at, such as a tile or a clip of a video."""

import io
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..columns import Columns, as_object_array, as_text_array
from .rows import Span, encoded_image, span_in
from .schema import IMAGE_DATA
from .storage.paths import as_path, is_url
from .storage.watching import status_of


@dataclass(frozen=True, eq=False)
class LazyPixels:
    """`np.asarray` reads them."""

    source: Span | bytes
    name: str
    """That of the record's file, for messages."""

    def read(self) -> NDArray[Any]:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


def opened(source: Span | bytes) -> str | BinaryIO:
    """The path of a whole local file, or else something to read it from. A whole remote file is
    read by ranges."""
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not ((status := status_of(source.path)) and status.st_size == source.size):
        return io.BytesIO(source.read())
    return as_path(source.path).open("rb") if is_url(source.path) else source.path


def source_in(columns: Columns, place: int) -> Span | bytes:
    data = columns[IMAGE_DATA][place]
    return span_in(columns, "image", place) if data is None else data


def with_images(columns: Columns, images: list[Any]) -> Columns:
    """With arrays or lazy pixels in place of the records' files."""
    nothing = np.zeros(len(images), np.int64)
    return columns | {
        "image file": as_text_array([""] * len(images)),
        "image offset": nothing,
        "image size": nothing,
        "image version": nothing,
        IMAGE_DATA: as_object_array(images),
    }


def image_bytes(columns: Columns, place: int) -> bytes:
    """`encoded_image`, also for a tile."""
    if isinstance(data := columns[IMAGE_DATA][place], LazyPixels):
        return encoded_image({IMAGE_DATA: [data.read()]}, 0)
    return encoded_image(columns, place)
