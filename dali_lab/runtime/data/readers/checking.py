"""Checks an entry's annotations against its image, and brings them inside it."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage.files import bad_data
from .entries import Entry


def check_stated_size(entry: Entry, height: int, width: int) -> None:
    """Raises if the annotations give the image another size than it has."""
    stated = entry.size
    if stated and all(side > 0 for side in stated) and stated != (height, width):
        said = f"{stated[0]:g}x{stated[1]:g} (height x width)"
        name = entry.file if entry.file != entry.source else "the image"
        message = f"the size given is {said}, but {name} is {height}x{width}"
        raise bad_data(entry.source, message)


def scale_to_pixels(entry: Entry, height: int, width: int) -> None:
    """For a format whose coordinates are shares of the image."""
    values = entry.values
    for row in np.flatnonzero((values["boxes"] > 2).any(1)).tolist():
        entry.report(row, "its coordinates must be shares of the image, 0 to 1")
    for name in values.keys() & {"boxes", "quads", "keypoints"}:
        scale = (width, height, 1) if name == "keypoints" else (width, height) * 2
        values[name] = values[name] * scale[: values[name].shape[-1]]


def check_objects(
    entry: Entry, height: int, width: int, fields: Collection[str]
) -> list[int] | None:
    """Reports bad objects, clips the boxes, and hides keypoints outside the image.
    Returns the rows to keep, or None for all."""
    values = entry.values
    for name in values.keys() & {"quads", "keypoints"}:
        for row in np.flatnonzero(~np.isfinite(values[name]).all((1, 2))).tolist():
            entry.report(row, f"its {name} are not all finite numbers")
    if "keypoints" in values and "boxes" in values:
        values["boxes"] = with_room_for_points(values["boxes"], values["keypoints"])
    if "keypoints" in values and "keypoints" in fields:
        values["keypoints"] = points = values["keypoints"].copy()
        outside = (points[..., :2] < 0) | (points[..., :2] > (width, height))
        points[outside.any(-1), 2] = 0
    return clip_entry_boxes(entry, height, width) if "boxes" in values else None


def clip_entry_boxes(entry: Entry, height: int, width: int) -> list[int] | None:
    """Clips the boxes. Gives the rows that keep some area, unless all of them do."""
    boxes = entry.values["boxes"]
    with np.errstate(over="ignore"):
        entry.values["boxes"] = rounded = boxes.astype(np.float32)
    if all(0 <= a < c <= width and 0 <= b < d <= height for a, b, c, d in rounded.tolist()):
        return None  # For a few boxes, Python is several times faster than NumPy.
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
