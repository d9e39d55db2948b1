"""Steps that crop."""

from collections.abc import Sequence

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.known import Math
from dali_lab.runtime.objects import EDGE_SLACK, clamp_boxes, enclose
from dali_lab.runtime.sizing import (
    random_offset,
    shift_step,
    whole_pixels,
    window_step,
)
from dali_lab.runtime.steps import Step
from dali_lab.runtime.tensors import (
    Scalar,
    Vector,
    all_true,
    as_tensor,
    as_vector,
    first_true,
    required,
    swapped,
)


@do_not_convert
def round_away(value: DataNode) -> DataNode:
    """Halves go away from zero, as in DALI's crops."""
    return Math.floor(Math.abs(value) + 0.5) * (1.0 - 2.0 * (value < 0))


def check_crop(extent: DataNode, start: DataNode, size: DataNode) -> DataNode:
    """The crop reaches outside the image. Resize first, or set
    out_of_bounds_policy="pad"."""
    return required(
        all_true(Math.min(start, extent - start - size) >= 0), size, check_crop
    )


def cut_step(extent: DataNode, start: DataNode, size: DataNode, policy: str) -> Step:
    if policy == "error":
        size = check_crop(extent, start, size)
    elif policy == "trim_to_shape":
        end = Math.min(start + size, extent)
        start = Math.max(start, 0.0)
        size = end - start
    return shift_step(-start, size)


def crop_step(
    extent: DataNode,
    size: Vector,
    position: Vector = 0.5,
    rounding: str = "round",
    policy: str = "error",
) -> Step:
    """As `fn.crop`. A side of 0 is left whole."""
    size = Math.floor(swapped(size))
    size = size + (size == 0) * extent
    start = (extent - size) * swapped(position)
    if rounding == "truncate":
        start = Math.floor(Math.abs(start)) * (1.0 - 2.0 * (start < 0))
    return cut_step(extent, round_away(start), size, policy)


def random_crop_step(
    extent: DataNode, size: Vector, dice: DataNode, policy: str = "error"
) -> Step:
    size = swapped(size)
    room = extent - size
    start = random_offset(Math.abs(room), dice) + Math.min(room, 0.0)
    return cut_step(extent, start, size, policy)


def slice_step(
    extent: DataNode, axes: Sequence[int], policy: str = "error", **bounds: Vector
) -> Step:
    """As `fn.slice` with named arguments, in which axis 0 is the height."""
    to_xy = np.array([[axis == 1, axis == 0] for axis in axes], np.float32)
    given = {}
    for name, value in bounds.items():
        column = fn.reshape(as_tensor(value), shape=[-1, 1])
        xy = fn.reductions.sum(column * to_xy, axes=0)
        given[name.removeprefix("rel_")] = xy * extent if "rel_" in name else xy
    start = given.get("start", as_tensor([0, 0]))
    end = start + given["shape"] if "shape" in given else given.get("end", extent)
    sliced = to_xy.sum(axis=0)
    start, end = round_away(start), round_away(end) * sliced + extent * (1 - sliced)
    return cut_step(extent, start, end - start, policy)


@do_not_convert
def random_resized_crop_step(
    extent: DataNode, size: Vector, scale: Scalar, aspect_ratio: Scalar, dice: DataNode
) -> Step:
    """A window that does not fit shrinks until it does, and keeps its shape."""
    shape = as_vector(aspect_ratio, 1.0)
    height = Math.sqrt(extent[0] * extent[1] * scale / aspect_ratio)
    window = shape * Math.min(height, Math.least(extent / shape))
    start = (extent - window) * dice
    return window_step(start, start + window, swapped(size))


@do_not_convert
def box_safe_window(
    extent: DataNode,
    outlines: DataNode,
    scale: Scalar,
    aspect_ratio: Scalar,
    dice: DataNode,
    box: Scalar | None = None,
) -> tuple[DataNode, DataNode, DataNode]:
    """A window (left, top, right, bottom) around the boxes, its scale and its aspect
    ratio. The scale gives way first, and the ratio only if there is no other way."""
    boxes = enclose(outlines)
    if box is not None:
        count = Math.max(boxes.shape(dtype=types.INT32)[0], 1)
        row = fn.cast(as_tensor(box), dtype=types.INT32) % count
        boxes = boxes[row : row + 1]
    # These first rows are what is left when there is no box.
    starts = fn.cat(extent[newaxis], boxes[:, :2])
    ends = fn.cat(np.zeros((1, 2), np.float32), boxes[:, 2:])
    low = Math.max(Math.floor(fn.reductions.min(starts, axes=0) + EDGE_SLACK), 0.0)
    high = Math.min(Math.ceil(fn.reductions.max(ends, axes=0) - EDGE_SLACK), extent)
    needed = Math.max(high - low, 1.0)

    shape = as_vector(1.0, 1 / aspect_ratio)
    width = Math.max(extent[0] * scale, fn.reductions.max(needed / shape))
    width = Math.min(width, Math.least(extent / shape))
    size = math.clamp(whole_pixels(shape * width), needed, extent)
    first, last = Math.max(high - size, 0.0), Math.min(low, extent - size)
    start = first + random_offset(Math.max(last - first, 0.0), dice)
    start = Math.min(start, extent - size)
    return fn.cat(start, start + size), size[0] / extent[0], size[0] / size[1]


@do_not_convert
def iou_window(
    extent: DataNode,
    outlines: DataNode,
    threshold: Scalar,
    dice: DataNode,
    attempts: int,
    scaling: tuple[float, float],
    aspect_ratio: tuple[float, float],
    all_boxes: bool,
) -> DataNode:
    """SSD's window: the first attempt that holds a box's centre and overlaps one box
    (or all) by `threshold`. If there is none, the whole image."""
    share = scaling[0] + dice[:, :2] * (scaling[1] - scaling[0])
    size = whole_pixels(share * extent)
    start = random_offset(extent - size, dice[:, 2:])
    ratio = size[:, 0] / size[:, 1]
    shaped = (ratio >= aspect_ratio[0]) & (ratio <= aspect_ratio[1])

    boxes = clamp_boxes(enclose(outlines), extent)
    count = boxes.shape(dtype=types.INT32)[0]
    # A box with no area keeps the reductions below defined when there is no other.
    boxes = fn.pad(boxes, axes=0, shape=1)
    low, high = boxes[newaxis, :, :2], boxes[newaxis, :, 2:]
    left, right = start[:, newaxis], (start + size)[:, newaxis]

    def area(sides: DataNode) -> DataNode:
        return sides[:, :, 0] * sides[:, :, 1]

    shared = area(Math.max(Math.min(high, right) - Math.max(low, left), 0.0))
    iou = shared / (area(high - low) + area(right - left) - shared)
    overlap = (fn.reductions.min if all_boxes else fn.reductions.max)(iou, axes=1)
    centre = (low + high) / 2
    margin = fn.reductions.min(Math.min(centre - left, right - centre), axes=2)
    holds = (fn.reductions.max(margin, axes=1) > 0) & (overlap >= threshold)
    good = shaped & (holds | (count == 0)) & (threshold <= 1)

    whole = fn.cat(np.zeros(2, np.float32), extent)[newaxis]
    windows = fn.cat(fn.cat(start, start + size, axis=1), whole)
    return windows[first_true(fn.cat(good, np.ones(1, bool)), attempts + 1)]


@do_not_convert
def window_crop_step(extent: DataNode, window: DataNode, zoom: Scalar = 1) -> Step:  # noqa: ARG001
    start, end = window[:2], window[2:]
    return window_step(start, end, whole_pixels((end - start) * zoom))


@do_not_convert
def one_of_values(values: Sequence[float], dice: DataNode) -> DataNode:
    place = Math.min(Math.floor(dice * len(values)), len(values) - 1)
    return as_tensor(values)[fn.cast(place, dtype=types.INT32)]
