"""Steps that crop."""

from collections.abc import Sequence

import numpy as np
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import (
    Math,
    all_true,
    cast,
    concatenate,
    max_of,
    min_of,
    reshape,
    sum_of,
    take,
)
from ..plan.checks import required
from ..plan.rows import row_count, row_numbers, take_rows, true_rows
from ..plan.tensors import Scalar, Vector, as_tensor, as_vector, first_true, swapped
from .objects import clamp_boxes, enclose
from .sizing import random_offset, shift_step, whole_pixels, window_step
from .steps import Step


def round_away(value: DataNode) -> DataNode:
    """Halves go away from zero, as in DALI's crops."""
    return Math.floor(Math.abs(value) + 0.5) * (1.0 - 2.0 * (value < 0))


def check_crop(extent: DataNode, start: DataNode, size: DataNode) -> DataNode:
    """The crop reaches outside the image. Resize first, or set
    out_of_bounds_policy="pad"."""
    return required(all_true(Math.min(start, extent - start - size) >= 0), size, check_crop)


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
    if rounding == "torchvision":  # It pads the start by the smaller half.
        odd = Math.remainder(Math.floor(start), 2.0)
        start = Math.where(start < 0, Math.ceil(start), Math.floor(start + odd / 2))
    return cut_step(extent, round_away(start), size, policy)


def random_crop_step(
    extent: DataNode, size: Vector, uniform: DataNode, policy: str = "error"
) -> Step:
    size = swapped(size)
    room = extent - size
    start = random_offset(Math.abs(room), uniform) + Math.min(room, 0.0)
    return cut_step(extent, start, size, policy)


def slice_step(
    extent: DataNode, axes: Sequence[int], policy: str = "error", **bounds: Vector
) -> Step:
    """As `fn.slice` with named arguments, in which axis 0 is the height."""
    to_xy = np.array([[axis == 1, axis == 0] for axis in axes], np.float32)
    given = {}
    for name, value in bounds.items():
        column = reshape(as_tensor(value), [-1, 1])
        xy = sum_of(column * to_xy, axis=0)
        given[name.removeprefix("rel_")] = xy * extent if "rel_" in name else xy
    start = given.get("start", as_tensor([0, 0]))
    end = start + given["shape"] if "shape" in given else given.get("end", extent)
    sliced = to_xy.sum(axis=0)
    start, end = round_away(start), round_away(end) * sliced + extent * (1 - sliced)
    return cut_step(extent, start, end - start, policy)


def random_resized_crop_step(
    extent: DataNode,
    size: Vector,
    scale: Scalar,
    aspect_ratio: Scalar,
    uniform: DataNode,
) -> Step:
    """A window that does not fit shrinks until it does, and keeps its shape."""
    shape = as_vector(aspect_ratio, 1.0)
    height = Math.sqrt(extent[0] * extent[1] * scale / aspect_ratio)
    window = shape * Math.min(height, min_of(extent / shape))
    start = (extent - window) * uniform
    return window_step(start, start + window, swapped(size))


def box_safe_window(
    extent: DataNode,
    outlines: DataNode,
    scale: Scalar,
    aspect_ratio: Scalar,
    uniform: DataNode,
    box: Scalar | None = None,
) -> tuple[DataNode, DataNode, DataNode]:
    """A window (left, top, right, bottom) around the boxes, its scale and its aspect
    ratio. The scale gives way first, and the ratio only if there is no other way."""
    boxes = enclose(outlines)
    if box is not None:
        count = Math.max(row_count(boxes), 1)
        row = Math.remainder(cast(as_tensor(box), "int32"), count)
        boxes = take_rows(boxes, true_rows(row_numbers(boxes) == row))
    low = Math.min(min_of(boxes[:, :2], axis=0, empty=1e9), extent)
    high = Math.max(max_of(boxes[:, 2:], axis=0, empty=0), 0.0)
    low = Math.max(Math.floor(low + EDGE_SLACK), 0.0)
    high = Math.min(Math.ceil(high - EDGE_SLACK), extent)
    needed = Math.max(high - low, 1.0)

    shape = as_vector(1.0, 1 / aspect_ratio)
    width = Math.max(extent[0] * scale, max_of(needed / shape))
    width = Math.min(width, min_of(extent / shape))
    size = Math.clamp(whole_pixels(shape * width), needed, extent)
    first, last = Math.max(high - size, 0.0), Math.min(low, extent - size)
    start = first + random_offset(Math.max(last - first, 0.0), uniform)
    start = Math.min(start, extent - size)
    return concatenate(start, start + size), size[0] / extent[0], size[0] / size[1]


def iou_window(
    extent: DataNode,
    outlines: DataNode,
    threshold: Scalar,
    uniform: DataNode,
    attempts: int,
    scaling: tuple[float, float],
    aspect_ratio: tuple[float, float],
    all_boxes: bool,
) -> DataNode:
    """SSD's window: the first attempt that holds a box's centre and overlaps one box
    (or all) by `threshold`. If there is none, the whole image."""
    share = scaling[0] + uniform[:, :2] * (scaling[1] - scaling[0])
    size = whole_pixels(share * extent)
    start = random_offset(extent - size, uniform[:, 2:])
    ratio = size[:, 0] / size[:, 1]
    shaped = (ratio >= aspect_ratio[0]) & (ratio <= aspect_ratio[1])

    boxes = clamp_boxes(enclose(outlines), extent)
    # From here on, there is a row for each box and a column for each attempt.
    low, high, end = boxes[:, newaxis, :2], boxes[:, newaxis, 2:], start + size

    def area(sides: DataNode) -> DataNode:
        return sides[:, :, 0] * sides[:, :, 1]

    shared = area(Math.max(Math.min(high, end) - Math.max(low, start), 0.0))
    iou = shared / (area(high - low) + size[:, 0] * size[:, 1] - shared)
    overlap = (min_of if all_boxes else max_of)(iou, axis=0, empty=0)
    centre = (low + high) / 2
    margin = min_of(Math.min(centre - start, end - centre), axis=2)
    holds = (max_of(margin, axis=0, empty=0) > 0) & (overlap >= threshold)
    good = shaped & (holds | (row_count(boxes) == 0)) & (threshold <= 1)

    whole = concatenate(np.zeros(2, np.float32), extent)[newaxis]
    windows = concatenate(concatenate(start, end, axis=1), whole)
    return take(windows, first_true(concatenate(good, np.ones(1, bool)), attempts + 1))


def window_crop_step(extent: DataNode, window: DataNode, zoom: Scalar = 1) -> Step:  # noqa: ARG001
    start, end = window[:2], window[2:]
    return window_step(start, end, whole_pixels((end - start) * zoom))


def one_of_values(values: Sequence[float], uniform: DataNode) -> DataNode:
    place = Math.min(Math.floor(uniform * len(values)), len(values) - 1)
    return take(as_tensor(values), cast(place, "int32"))


def crop_from_step(extent: DataNode, start: DataNode, size: Vector) -> Step:
    """`start` is (x, y), and `size` is (height, width)."""
    return cut_step(extent, start, swapped(size), "error")


def next_odd(value: Scalar) -> DataNode:
    return Math.floor(as_tensor(value) / 2) * 2 + 1
