"""Windows that torchvision draws again and again until one fits. Here all the attempts
are made at once. A window is (left, top, right, bottom)."""

from collections.abc import Sequence

import numpy as np
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, cast, concatenate, max_of, min_of, reshape, take
from ..plan.rows import true_rows
from ..plan.tensors import Vector, as_tensor, as_vector, first_true, swapped
from .objects import clamp_boxes, enclose
from .sizing import random_offset, window_step
from .steps import Step
from .tiles import whole_window

ATTEMPTS = 10
IOU_ROUNDS = 8
"""torchvision retries without limit. Under 1% of samples need more rounds."""


def attempted_sizes(
    extent: DataNode, scales: DataNode, ratios: Sequence[float], uniform: DataNode
) -> DataNode:
    """A (width, height) for each attempt. The ratio of the two is log-uniform."""
    low, high = map(float, np.log(ratios))
    roots = Math.exp((low + uniform[:ATTEMPTS] * (high - low)) / 2)[:, newaxis]
    sides = Math.sqrt(extent[0] * extent[1] * scales)[:, newaxis]
    return Math.floor(sides * concatenate(roots, 1 / roots, axis=1) + 0.5)


def first_fitting(
    extent: DataNode,
    sizes: DataNode,
    fits: DataNode,
    uniform: DataNode,
    other: DataNode,
) -> DataNode:
    """The first size that fits, at a random place, or else the `other` window."""
    size = take(sizes, first_true(fits, ATTEMPTS))
    start = random_offset(extent - size, uniform[ATTEMPTS:])
    found = max_of(cast(fits, "int32")) > 0
    return Math.where(found, concatenate(start, start + size), other)


def resized_crop_window(
    extent: DataNode, scales: DataNode, ratios: Sequence[float], uniform: DataNode
) -> DataNode:
    """If no attempt fits, the largest centred window whose ratio is in the range."""
    sizes = attempted_sizes(extent, scales, ratios, uniform)
    fits = min_of(Math.min(sizes - 1, extent - sizes), axis=1) >= 0
    most = as_vector(extent[1] * ratios[1], extent[0] / ratios[0])
    size = Math.max(Math.min(extent, Math.floor(most + 0.5)), 1.0)
    start = Math.floor((extent - size) / 2)
    return first_fitting(extent, sizes, fits, uniform, concatenate(start, start + size))


def resized_window_step(extent: DataNode, window: DataNode, size: Vector) -> Step:  # noqa: ARG001
    return window_step(window[:2], window[2:], swapped(size))


def erased_window(
    extent: DataNode, scales: DataNode, ratios: Sequence[float], uniform: DataNode
) -> DataNode:
    """Empty if no attempt fits. The `ratios` are of height over width."""
    sizes = attempted_sizes(extent, scales, ratios, uniform)[:, ::-1]
    fits = min_of(extent - sizes, axis=1) > 0
    return first_fitting(extent, sizes, fits, uniform, as_tensor([0, 0, 0, 0]))


def iou_crop_window(
    extent: DataNode,
    outlines: DataNode,
    uniform: DataNode,
    choices: DataNode,
    thresholds: Sequence[float],
    scale: Sequence[float],
    aspect_ratio: Sequence[float],
    trials: int,
) -> DataNode:
    """Each round draws a threshold, and then tries windows until one holds the centre
    of a box that it overlaps by that much. A threshold of 1 keeps the whole image."""
    share = scale[0] + uniform[:, :2] * (scale[1] - scale[0])
    size = Math.floor(share * extent)
    start = Math.floor((extent - size) * uniform[:, 2:])
    end, ratio = start + size, size[:, 0] / Math.max(size[:, 1], 1e-3)
    shaped = (ratio >= aspect_ratio[0]) & (ratio <= aspect_ratio[1])

    # These have a row for each box, and a column for each window.
    boxes = clamp_boxes(enclose(outlines), extent)[:, newaxis]
    held, shared, area = True, 1.0, 1.0
    for axis in (0, 1):
        low, high = boxes[:, :, axis], boxes[:, :, axis + 2]
        first, last, centre = start[:, axis], end[:, axis], (low + high) / 2
        held = (centre > first) & (centre < last) & held
        shared = (Math.min(high, last) - Math.max(low, first)) * shared
        area = (high - low) * area
    overlap = shared / Math.max(area + size[:, 0] * size[:, 1] - shared, 1e-6)
    best = max_of(Math.where(held, overlap, -1.0), axis=0, empty=-1)

    places = Math.min(Math.floor(choices * len(thresholds)), len(thresholds) - 1)
    drawn = places[:, newaxis] == np.arange(len(thresholds), dtype=np.float32)
    needed = max_of(drawn * as_tensor(thresholds), axis=1)[:, newaxis]
    needed = reshape(needed * np.ones(trials, np.float32), [-1])
    stops = (shaped & (best >= needed)) | (needed >= 1)
    place = first_true(stops, IOU_ROUNDS * trials)
    crops = take(stops & (needed < 1), place)
    window = take(concatenate(start, end, axis=1), place)
    return Math.where(crops, window, whole_window(extent))


def centred_rows(extent: DataNode, outlines: DataNode, window: DataNode) -> DataNode:
    """The objects whose box has its centre in the window."""
    boxes = clamp_boxes(enclose(outlines), extent)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    depth = Math.min(centres - window[:2], window[2:] - centres)
    return true_rows(min_of(depth, axis=1) > 0)
