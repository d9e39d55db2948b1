"""What every reader offers to a pipeline."""

import os
import warnings
from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from ...errors import DataError

IMAGE_EXTENT = "image extent"
"""A pseudo-field for the upright image's (width, height), read without decoding."""

IMAGE_PLACE = "image place"
MASK_PLACE = "mask place"
"""Pseudo-fields for the `Span` of bytes that DALI decodes as the image or mask."""

OUTLINES = "object outlines"
"""A pseudo-field with the outline of each object, from which its mask is drawn."""
OUTLINE_POINTS = "outline points"
"""The column with the points of all the outlines."""

SOURCE_FIELDS = {"source_id": ("int64", 0), "source_size": ("int32", 1)}
"""The fields that any data set gives when it is asked for them."""

PLANNED_FIELDS = ("boxes", "labels", "quads", "keypoints", "crowd", "difficult")
"""The fields with fixed-shape rows, which are indexed and transformed in NumPy."""


def has_object_rows(name: str, kind: tuple[str, int]) -> bool:
    """Whether the field has one row per object. Float labels are per image instead."""
    return name in PLANNED_FIELDS and kind[1] > 0 and (name, kind[0]) != MULTI_LABEL


MULTI_LABEL = ("labels", "float32")


class Span(NamedTuple):
    """A part of a file, or all of it."""

    path: str
    offset: int
    size: int

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (faster)
            return os.pread(file.fileno(), self.size, self.offset)


class DataForm(NamedTuple):
    """What a pipeline has to know of a data set, besides the types of its fields."""

    channels: int | None = None
    """The images' own number of channels. None if they are decoded to 8-bit RGB."""
    ignore_index: int | None = None
    mask_ids: str = "own"
    """What `mask` holds: the "labels", ids of its "own", or those of drawn "objects",
    which are the labels, or the labels + 1 if 0 is a class."""
    mask_files: bool = False
    """Whether `mask` is kept as images, which DALI can decode."""
    numbered_ids: bool = False
    """Whether the annotations give each image a whole number as its id."""
    indexed: bool = False
    """Whether an index can say where each image is."""
    flip_pairs_known: bool = False
    """Whether `flip_order` is the whole truth. If it is also empty, the keypoints have
    no sides. Otherwise nothing says what a mirror does to them."""
    background: int | None = 0
    """The label of the background in `mask`. None if every class is an object."""
    void: int | None = None
    """The label that the data has for pixels that do not count. Data without a
    background always has one."""
    is_fetched: bool = False
    """Whether each record is an item that another library's code has to make."""

    @property
    def mask_fill(self) -> int:
        """The label for what geometry shows from outside the image."""
        choices = self.ignore_index, self.void, self.background
        return next((label for label in choices if label is not None), 0)


def report_problem(message: str, fatal: bool) -> None:
    if fatal:
        raise DataError(message)
    warnings.warn(message, stacklevel=3)


class Records(Protocol):
    """A data set with random access."""

    @property
    def storage(self) -> str:
        """What a record's `image` is: a "path", encoded "bytes" or an RGB "array"."""

    @property
    def fields(self) -> dict[str, tuple[str, int]]:
        """The NumPy dtype name and the rank of each field, the decoded image too."""

    @property
    def classes(self) -> dict[int, str]: ...

    @property
    def flip_order(self) -> list[int]:
        """For each keypoint, the one it becomes in a mirror. Empty if none swap."""

    @property
    def form(self) -> DataForm: ...

    def __len__(self) -> int: ...

    def source_ids(self, indices: Any) -> Any:
        """Returns the images' ids, or the indices if the ids are not integers."""

    def file(self, index: int) -> str:
        """The name of a record's image, for messages."""

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        """`image` and the fields asked for, in upright pixels, with boxes clipped."""
