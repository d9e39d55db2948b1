"""One image's annotations as a file wrote them, and the mending of their boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.storage.files import Problem, encoding_hint
from dali_lab.runtime.storage.records import Span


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
        found = [labels.get(key) for key in keys]
        for row in [row for row, label in enumerate(found) if label is None]:
            hint = encoding_hint(str(keys[row]))
            self.report(row, f"unknown class {keys[row]!r}{hint}")
        self.values["labels"] = np.array([label or 0 for label in found], np.int32)


def clip_entry_boxes(entry: Entry, height: int, width: int) -> list[int] | None:
    """Clips the boxes. Gives the rows that keep some area, unless all of them do."""
    boxes = entry.values["boxes"]
    clipped = np.minimum(np.maximum(boxes, 0), (width, height, width, height))
    entry.values["boxes"] = clipped = clipped.astype(np.float32)
    solid = clipped[:, 2:] > clipped[:, :2]
    # Rounding and off-by-one conventions stay within this. Oriented boxes may overhang.
    slack = np.inf if "quads" in entry.values else 1 + max(height, width) / 100
    inside = np.abs(boxes - clipped) < slack
    if solid.all() and inside.all():
        return None
    for row in np.flatnonzero(~(solid.all(1) & inside.all(1))).tolist():
        box = boxes[row]
        text = f"box ({', '.join(f'{value:g}' for value in box)})"
        if not np.isfinite(box).all():
            entry.report(row, f"{text} is not four finite numbers")
        elif (box[2:] < box[:2]).any():
            entry.report(row, f"{text} is inverted")
        elif not solid[row].all():
            message = f"{text} is empty within the {height}x{width} image; left out"
            entry.report(row, message, fatal=False)
        else:
            message = f"{text} reaches far outside the {height}x{width} image; clipped"
            entry.report(row, message, fatal=False)
    return None if solid.all() else np.flatnonzero(solid.all(1)).tolist()


def with_room_for_points(boxes: NDArray[Any], keypoints: NDArray[Any]) -> NDArray[Any]:
    """The box around one keypoint, or a row of them, has no area. It gets a pixel."""
    flat = (boxes[:, 2:] == boxes[:, :2]) & (keypoints[..., 2:] > 0).any(1)
    return boxes + np.hstack([flat * -0.5, flat * 0.5]) if flat.any() else boxes


def enclosing_boxes(points: NDArray[Any]) -> NDArray[Any]:
    """[..., P, 2] to [..., 4]."""
    return np.concatenate([points.min(-2), points.max(-2)], axis=-1)


def turned_corners(boxes: NDArray[Any], degrees: NDArray[Any]) -> NDArray[Any]:
    """The corners of boxes that are turned clockwise about their centres."""
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ np.array([1, 1j])
    centres = corners.mean(1, keepdims=True)
    turned = centres + (corners - centres) * np.exp(1j * np.radians(degrees))[:, None]
    return np.stack([turned.real, turned.imag], axis=-1).round(6)
