"""Applies pending geometry to boxes and points."""

from collections.abc import Sequence

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import Math, concatenate, has_rows, max_of, min_of, reshape, shaped_like
from ..plan.checks import required
from ..plan.rows import reorder_points, take_rows, true_rows
from .steps import AnyStep, determinant, move_points

LEAST_SHARE = 1e-5  # of a box; any less that is left in frame is a rounding error


def check_points(points: DataNode) -> DataNode:
    """A corner of a box, quad or polygon is not finite, or is beyond 10**9 pixels."""
    wrong = fn.reductions.sum(1 - (math.abs(points) < 1e9))
    return required(wrong == 0, points, check_points)


def check_boxes(boxes: DataNode) -> DataNode:
    """A box is inverted. Transforms take boxes as left, top, right, bottom."""
    boxes = check_points(boxes)
    wrong = fn.reductions.sum(1 - (boxes[:, 2:] >= boxes[:, :2]))
    return required(wrong == 0, boxes, check_boxes)


def box_corners(boxes: DataNode) -> DataNode:
    """[N, 4] to [N, 4, 2]: the top left, bottom right, top right and bottom left."""
    others = boxes[:, 2:0:-1], boxes[:, ::3]
    return reshape(concatenate(boxes, *others, axis=1), [-1, 4, 2])


def box_ellipses(boxes: DataNode) -> DataNode:
    """Points on the ellipse inside each box: within 0.1 px up to 2600 px across."""
    turn = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    share = (np.stack([np.cos(turn), np.sin(turn)], axis=1, dtype="f4") + 1) / 2
    start, end = boxes[:, newaxis, :2], boxes[:, newaxis, 2:]
    return start + (end - start) * share


def join_corners(start: DataNode, end: DataNode) -> DataNode:
    """Joins two [N, 2] corners into [N, 4] boxes. The reshape restores the last axis,
    which DALI loses when the whole batch has no boxes."""
    return reshape(concatenate(start, end, axis=1), [-1, 4])


def enclose(points: DataNode) -> DataNode:
    """The box around each row of points [N, P, 2]."""
    return join_corners(min_of(points, axis=1), max_of(points, axis=1))


def move_boxes(boxes: DataNode, view: AnyStep) -> DataNode:
    """The box around each box's moved corners."""
    return enclose(move_points(box_corners(boxes), view))


def move_outlines(points: DataNode, view: AnyStep) -> DataNode:
    return shaped_like(move_points(points, view), points)


def clamp_boxes(boxes: DataNode, extent: DataNode) -> DataNode:
    return Math.clamp(boxes, 0.0, concatenate(extent, extent))


def box_area(boxes: DataNode) -> DataNode:
    sides = boxes[:, 2:] - boxes[:, :2]
    return sides[:, 0] * sides[:, 1]


def clip_boxes(boxes: DataNode, labels: DataNode, extent: DataNode) -> tuple[DataNode, DataNode]:
    """Clips boxes to the frame, and drops those left empty, with their labels."""
    clipped = clamp_boxes(boxes, extent)
    if has_rows(clipped):
        kept = true_rows(box_area(clipped) / box_area(boxes) >= LEAST_SHARE)
        return take_rows(clipped, kept), take_rows(labels, kept)
    # An unrotated `bbox_rotate` clips and filters in one DALI operator, not twenty.
    boxes, labels = fn.bbox_rotate(
        boxes,
        labels,
        angle=0.0,
        keep_size=True,
        input_shape=fn.cast(extent, dtype=types.INT32),
        shape_layout="WH",
        bbox_normalized=False,
        remove_threshold=LEAST_SHARE,
    )
    return boxes, labels


def has_area(boxes: DataNode) -> DataNode:
    sides = boxes[:, 2:] - boxes[:, :2]
    return min_of(sides, axis=1)[:, newaxis] > EDGE_SLACK


def trim_boxes(boxes: DataNode, earlier: DataNode, extent: DataNode, view: AnyStep) -> DataNode:
    """Clips boxes to the part that was visible on an earlier canvas. `earlier` has the
    boxes on that canvas, and `view` maps it to the current one."""
    seen = clamp_boxes(earlier, extent)
    limit = move_boxes(seen, view)
    start = Math.max(boxes[:, :2], limit[:, :2])
    trimmed = join_corners(start, Math.min(boxes[:, 2:], limit[:, 2:]))
    return trimmed * (has_area(seen) & has_area(trimmed))


def in_frame(keypoints: DataNode, view: AnyStep) -> DataNode:
    """[N, K, 1]: whether each keypoint lands on the view's canvas."""
    points = move_outlines(keypoints[:, :, :2], view)
    margin = Math.min(points, view.extent - points)
    return min_of(margin, axis=2)[:, :, newaxis] >= -EDGE_SLACK


def move_keypoints(
    keypoints: DataNode, views: Sequence[AnyStep], flip_order: Sequence[int] = ()
) -> DataNode:
    """Moves them by the last view. They stay visible only if every view shows them."""
    visible = keypoints[:, :, 2:]
    for view in views:
        visible = visible * in_frame(keypoints, view)
    points = move_outlines(keypoints[:, :, :2], views[-1])
    moved = shaped_like(concatenate(points, visible, axis=2), keypoints)
    if not flip_order:
        return moved
    same = np.arange(len(flip_order), dtype=np.int32)
    change = np.array(flip_order, np.int32) - same
    return reorder_points(moved, (determinant(views[-1]) < 0) * change + same)
