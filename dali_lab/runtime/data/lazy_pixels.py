"""Pixels that a column only points at, such as a tile or a clip of a video."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Columns, as_object_array, as_text_array
from .rows import Span, encoded_image
from .schema import IMAGE_DATA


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


def with_images(columns: Columns, images: list[Any]) -> Columns:
    """With arrays or lazy pixels in place of the records' files."""
    nothing = np.zeros(len(images), np.int64)
    return columns | {
        "image file": as_text_array([""] * len(images)),
        "image offset": nothing,
        "image size": nothing,
        IMAGE_DATA: as_object_array(images),
    }


def image_bytes(columns: Columns, place: int) -> bytes:
    """`encoded_image`, also for a tile."""
    if isinstance(data := columns[IMAGE_DATA][place], LazyPixels):
        return encoded_image({IMAGE_DATA: [data.read()]}, 0)
    return encoded_image(columns, place)
