"""Applies pending geometry to boxes and points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.known import Known, fold
from dali_lab.runtime.steps import AnyStep, ProjectiveStep, determinant, move_points
from dali_lab.runtime.tensors import as_tensor, required

EDGE_SLACK = 1e-3  # pixels; rounding must not push a point on the edge out of frame


def check_points(points: DataNode) -> DataNode:
    """A corner of a box, quad or polygon is not finite, or is beyond 10**9 pixels."""
    wrong = fn.reductions.sum(1 - (math.abs(points) < 1e9))
    return required(wrong == 0, points, check_points)


def check_boxes(boxes: DataNode) -> DataNode:
    """A box is inverted. Transforms take boxes as left, top, right, bottom."""
    boxes = check_points(boxes)
    wrong = fn.reductions.sum(1 - (boxes[:, 2:] >= boxes[:, :2]))
    return required(wrong == 0, boxes, check_boxes)


@do_not_convert
def box_corners(boxes: DataNode) -> DataNode:
    """[N, 4] to [N, 4, 2]."""
    # Inside a branch, DALI takes a list for a named argument, but not an array.
    swap_x = np.eye(4)[[2, 1, 0, 3]].ravel().tolist()
    other_diagonal = fn.coord_transform(boxes, M=swap_x)
    return fn.reshape(fn.cat(boxes, other_diagonal, axis=1), shape=[-1, 4, 2])


@do_not_convert
def box_ellipses(boxes: DataNode) -> DataNode:
    """Points on the ellipse inside each box: within 0.1 px up to 2600 px across."""
    turn = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    share = (np.stack([np.cos(turn), np.sin(turn)], axis=1, dtype="f4") + 1) / 2
    start, end = boxes[:, newaxis, :2], boxes[:, newaxis, 2:]
    return start + (end - start) * share


def join_corners(start: DataNode, end: DataNode) -> DataNode:
    """[N, 2] twice, to [N, 4]. `cat` loses the 4 if the whole batch has no rows."""
    return fn.reshape(fn.cat(start, end, axis=1), shape=[-1, 4])


@do_not_convert
def enclose(points: DataNode) -> DataNode:
    """The box around each row of points [N, P, 2]."""
    start, end = fn.reductions.min(points, axes=1), fn.reductions.max(points, axes=1)
    return join_corners(start, end)


@do_not_convert
def move_boxes(boxes: DataNode, view: AnyStep) -> DataNode:
    """The box around each box's moved corners."""
    if isinstance(view, ProjectiveStep) or not isinstance(view.matrix, Known):
        return enclose(move_points(box_corners(boxes), view))

    def for_boxes(matrix: Any) -> Any:
        """Each side comes from the near or the far sides, by the sign of its slope."""
        up, down = np.maximum(matrix[:, :2], 0), np.minimum(matrix[:, :2], 0)
        shift = matrix[:, 2:]
        return np.vstack([np.hstack([up, down, shift]), np.hstack([down, up, shift])])

    moved = fn.coord_transform(boxes, MT=fold(for_boxes, as_tensor, view.matrix))
    return fn.reshape(moved, shape=[-1, 4])


@do_not_convert
def move_outlines(points: DataNode, view: AnyStep) -> DataNode:
    return fn.reshape(move_points(points, view), shape=points.shape(dtype=types.INT32))


@do_not_convert
def clamp_boxes(boxes: DataNode, extent: DataNode) -> DataNode:
    return math.clamp(boxes, 0.0, fn.cat(extent, extent))


@do_not_convert
def clip_boxes(
    boxes: DataNode, labels: DataNode, extent: DataNode
) -> tuple[DataNode, DataNode]:
    """Clips boxes to the frame, and drops those left empty, with their labels."""
    boxes, labels = fn.bbox_rotate(
        boxes,
        labels,
        angle=0.0,
        keep_size=True,
        input_shape=fn.cast(extent, dtype=types.INT32),
        shape_layout="WH",
        bbox_normalized=False,
        remove_threshold=1e-5,  # a share this small is a rounding error
    )
    return boxes, labels


def has_area(boxes: DataNode) -> DataNode:
    sides = boxes[:, 2:] - boxes[:, :2]
    return fn.reductions.min(sides, axes=1, keep_dims=True) > EDGE_SLACK


@do_not_convert
def trim_boxes(
    boxes: DataNode, earlier: DataNode, extent: DataNode, view: AnyStep
) -> DataNode:
    """Limits boxes to what an earlier canvas showed of them, as the boxes `earlier`."""
    seen = clamp_boxes(earlier, extent)
    limit = move_boxes(seen, view)
    start = math.max(boxes[:, :2], limit[:, :2])
    trimmed = join_corners(start, math.min(boxes[:, 2:], limit[:, 2:]))
    return trimmed * (has_area(seen) & has_area(trimmed))


def in_frame(keypoints: DataNode, view: AnyStep) -> DataNode:
    """[N, K, 1]: whether each keypoint lands on the view's canvas."""
    points = move_outlines(keypoints[:, :, :2], view)
    margin = math.min(points, view.extent - points)
    return fn.reductions.min(margin, axes=2, keep_dims=True) >= -EDGE_SLACK


@do_not_convert
def move_keypoints(
    keypoints: DataNode, views: Sequence[AnyStep], flip_order: Sequence[int] = ()
) -> DataNode:
    """Moves them by the last view. They stay visible only if every view shows them."""
    visible = keypoints[:, :, 2:]
    for view in views:
        visible = visible * in_frame(keypoints, view)
    points = move_outlines(keypoints[:, :, :2], views[-1])
    shape = keypoints.shape(dtype=types.INT32)
    moved = fn.reshape(fn.cat(points, visible, axis=2), shape=shape)
    if not flip_order:
        return moved
    same = np.arange(len(flip_order), dtype=np.int32)
    change = np.array(flip_order, np.int32) - same
    order = (determinant(views[-1]) < 0) * change + same
    by_point = fn.transpose(moved, perm=[1, 0, 2])
    return fn.transpose(
        fn.sequence_rearrange(by_point, new_order=order), perm=[1, 0, 2]
    )
