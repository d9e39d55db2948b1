"""Tells how a table writes its boxes, where the boxes themselves show it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..storage.files import bad_data

BOX_FORMATS = {
    "xywh": "left, top, width, height",
    "ltrb": "left, top, right, bottom",
    "cxcywh": "the centre, width, height",
    "tlbr": "top, left, bottom, right",
}
LARGEST_SHARE = 1.5
"""Boxes without a larger number are shares of the image."""
_SLOPPY = 0.02
"""This share of real boxes may be empty, or reach out of their images."""


class SampledBoxes(NamedTuple):
    boxes: NDArray[Any]
    extents: NDArray[Any]
    """The width and the height of each one's image."""
    areas: NDArray[Any]
    """NaN where the table has none."""

    def are_shares(self) -> bool:
        return bool(len(self.boxes)) and self.boxes.max() <= LARGEST_SHARE


def as_corners(boxes: NDArray[Any], box_format: str) -> NDArray[Any]:
    first, second = boxes[:, :2], boxes[:, 2:]
    if box_format == "xywh":
        return np.hstack([first, first + second])
    if box_format == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return boxes[:, [1, 0, 3, 2]] if box_format == "tlbr" else boxes


def fitting_formats(sample: SampledBoxes) -> list[str]:
    """Those that nothing clearly speaks against."""
    boxes, extents, areas = sample
    scale = np.tile(extents, 2) if sample.are_shares() else 1
    slack, misfits, agreeing = 1 + extents / 100, {}, []
    # Only TensorFlow's data sets put the top first, and their boxes are shares.
    for name in [x for x in BOX_FORMATS if x != "tlbr" or sample.are_shares()]:
        corners = as_corners(boxes, name) * scale
        starts, ends = corners[:, :2], corners[:, 2:]
        fits = (starts < ends) & (starts > -slack) & (ends < extents + slack)
        misfits[name] = int((~fits.all(1)).sum())
        if np.isclose((ends - starts).prod(1), areas, 0.01, 1).sum() > 0.9 * len(boxes):
            agreeing.append(name)
    misfits = {name: misfits[name] for name in agreeing or misfits}
    least = min(misfits.values())
    if least > _SLOPPY * len(boxes):
        return list(misfits)
    return [name for name, count in misfits.items() if count < least + max(2, 0.05 * len(boxes))]


def box_format_of(sample: SampledBoxes, earlier: str | None, file: Path, column: str) -> str:
    """`earlier` is what was found for this data before, perhaps in another of its splits."""
    fitting = fitting_formats(sample)
    if earlier in fitting or len(fitting) == 1 or not len(sample.boxes):
        return earlier if earlier and earlier in fitting else fitting[0]
    example = ", ".join(f"{value:g}" for value in sample.boxes[0])
    choices = " or ".join(f"box_format={name!r} ({BOX_FORMATS[name]})" for name in fitting)
    fault = f"does not say how {column!r} writes its boxes, such as ({example})"
    raise bad_data(file, f"{fault}. Pass {choices}")
