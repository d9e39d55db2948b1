"""What every reader offers to a pipeline."""

import warnings
from collections.abc import Collection
from typing import Any, Protocol

IMAGE_EXTENT = "image extent"
"""Asked for like a field: the upright image's (width, height), without decoding it."""

PLANNED_FIELDS = ("boxes", "labels", "quads", "keypoints", "crowd", "difficult")
"""The fields with rows of one shape, which the index holds and the plan moves."""


class BadDataError(ValueError):
    """The data cannot be read. The message names the file and the record."""


def report_problem(message: str, fatal: bool) -> None:
    if fatal:
        raise BadDataError(message)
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

    def __len__(self) -> int: ...

    def file(self, index: int) -> str:
        """The name of a record's image, for messages."""

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        """`image` and the fields asked for, in upright pixels, with boxes clipped."""
