"""One image's annotations as a file wrote them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows import Span
from ..storage.files import Problem
from .classes import plain_name

UNREAD_ANGLE = (
    "the box has an angle, whose unit and direction the file does not say. Give the "
    "turned box's four corners"
)
"""Each format goes on to say where it takes them."""


@dataclass
class Entry:
    """One image and its objects, as a file wrote them."""

    source: str
    image: Any
    values: dict[str, Any] = field(default_factory=dict)
    place: Callable[[int], str] = "object {}".format
    """Where in `source` an object is."""

    size: tuple[float, float] | None = None
    """The image's height and width, if the file gives them."""

    place_of_image: Span | None = None
    """Where the image's bytes are, if `image` is not a path."""

    mask: Span | None = None
    """The image that holds the class map."""

    turn: int = 1
    """The EXIF orientation by which the annotations are yet to be turned."""

    file: str = ""
    """Where the image is, even if `image` becomes an upright copy."""

    extent: tuple[int, int] = (0, 0)
    """The upright image's true width and height."""

    relative: bool = False
    shapes: Any = None
    """Whatever the reader needs to draw masks."""

    problems: list[Problem] = field(default_factory=list)

    def report(self, row: int, message: str, fatal: bool = True) -> None:
        self.problems.append(Problem(self.source, self.place(row), message, fatal))

    def label(self, keys: Sequence[Any], labels: dict[Any, int]) -> None:
        found = [labels.get(x if x in labels else plain_name(str(x))) for x in keys]
        for row in [row for row, label in enumerate(found) if label is None]:
            self.report(row, f"unknown class {keys[row]!r}")
        self.values["labels"] = np.array([label or 0 for label in found], np.int32)


def enclosing_boxes(points: NDArray[Any]) -> NDArray[Any]:
    """[..., P, 2] to [..., 4]."""
    return np.concatenate([points.min(-2), points.max(-2)], axis=-1)


def turned_corners(boxes: NDArray[Any], degrees: NDArray[Any]) -> NDArray[Any]:
    """The corners of boxes that are turned clockwise about their centres."""
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ np.array([1, 1j])
    centres = corners.mean(1, keepdims=True)
    turned = centres + (corners - centres) * np.exp(1j * np.radians(degrees))[:, None]
    return np.stack([turned.real, turned.imag], axis=-1).round(6)
