"""Filters objects, and gives them the form that a model trains on."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, concatenate
from ..plan.checks import required
from ..plan.rows import pad_rows, row_count, true_rows
from ..plan.tensors import Scalar
from .objects import enclose, join_corners


def large_enough(
    outlines: DataNode,
    seen: DataNode,
    min_area: Scalar = 0,
    min_side: Scalar = 0,
    min_visibility: Scalar = 0,
    max_aspect_ratio: Scalar | None = None,
    min_width: Scalar | None = None,
    min_height: Scalar | None = None,
) -> DataNode:
    """The rows of the objects that pass. `outlines` are the objects before clipping,
    and `seen` has the boxes around what shows of them."""
    whole = enclose(outlines)
    sides, whole_sides = seen[:, 2:] - seen[:, :2], whole[:, 2:] - whole[:, :2]
    area = sides[:, 0] * sides[:, 1] * (1 + 1e-5)  # a tie passes, despite rounding
    side = Math.min(sides[:, 0], sides[:, 1]) * (1 + 1e-5)
    visible = area >= whole_sides[:, 0] * whole_sides[:, 1] * min_visibility
    passes = (area >= min_area) & (side >= min_side) & visible
    if max_aspect_ratio is not None:
        passes &= Math.max(sides[:, 0], sides[:, 1]) <= side * max_aspect_ratio
    for axis, least in enumerate((min_width, min_height)):
        if least is not None:
            passes &= sides[:, axis] * (1 + 1e-5) >= least
    return true_rows(passes)


def reformat_boxes(
    boxes: DataNode, extent: DataNode, layout: str = "ltrb", relative: bool = False
) -> DataNode:
    if relative:
        boxes = boxes / concatenate(extent, extent)
    if layout == "ltrb":
        return boxes
    start, sides = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    start = start + sides / 2 if layout == "cxcywh" else start
    return join_corners(start, sides)


def check_object_count(rows: DataNode, limit: int) -> DataNode:
    """It has more objects than `max_objects`. Raise that, or set truncate=True."""
    count = row_count(rows)
    return required(count <= limit, count, check_object_count)


def pad_objects(
    fields: Sequence[DataNode], fills: Sequence[float], limit: int, truncate: bool
) -> tuple[DataNode, ...]:
    """How many rows are real, and then each field with `limit` rows."""
    if truncate:
        count = Math.min(row_count(fields[0]), limit)
    else:
        count = check_object_count(fields[0], limit)
    padded = [pad_rows(field, count, limit, fills[place]) for place, field in enumerate(fields)]
    return count, *padded


def ssd300_anchors() -> list[float]:
    """SSD300's 8,732 default boxes for COCO, as relative corners."""
    sizes = np.array([21, 45, 99, 153, 207, 261, 315]) / 300
    grids = ((38, 8), (19, 16), (10, 32), (5, 64), (3, 100), (1, 300))
    rows = []
    for level, (cells, stride) in enumerate(grids):
        size, larger = sizes[level], np.sqrt(sizes[level] * sizes[level + 1])
        shapes = [(size, size), (larger, larger)]
        for root in np.sqrt([2, 3] if level in (1, 2, 3) else [2]):
            shapes += [(size * root, size / root), (size / root, size * root)]
        centres = (np.arange(cells) + 0.5) * stride / 300
        rows += [(x, y, *shape) for shape, y, x in product(shapes, centres, centres)]
    centre, sides = np.split(np.clip(rows, 0, 1), 2, axis=1)
    corners: list[float] = np.hstack([centre - sides / 2, centre + sides / 2]).ravel().tolist()
    return corners


def check_foreground(labels: DataNode) -> DataNode:
    """An object has the label 0, which BoxEncoder gives to the background. Put
    `lambda s: s.replace(labels=s.labels + 1)` before it."""
    return required(row_count(true_rows(labels == 0)) == 0, labels, check_foreground)


def encode_boxes(
    boxes: DataNode,
    labels: DataNode,
    extent: DataNode,
    anchors: Sequence[float] | None = None,
    **options: object,
) -> tuple[DataNode, DataNode]:
    """`fn.box_encoder`, for boxes in pixels."""
    boxes = reformat_boxes(boxes, extent, relative=True)
    labels = fn.cast(labels, dtype=types.INT32)
    # Fewer labels than boxes would crash the encoder; reshaping them only fails.
    labels = fn.reshape(labels, shape=boxes.shape(dtype=types.INT32)[:1])
    anchors = anchors or ssd300_anchors()
    boxes, labels = fn.box_encoder(boxes, labels, anchors=anchors, **options)
    return boxes, labels
