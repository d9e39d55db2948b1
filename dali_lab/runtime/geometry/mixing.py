"""The annotations of a sample that is mixed from several records."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import (
    Math,
    all_true,
    cast,
    concatenate,
    has_rows,
    min_of,
    shaped_like,
    stack,
    sum_of,
)
from ..plan.batch_plan import RowSet, row_set
from ..plan.checks import required
from ..plan.choices import joined_and_taken, with_equal_points
from ..plan.planned import Planned
from ..plan.rows import row_count, row_numbers, take_rows, true_rows
from ..plan.tensors import Scalar
from .objects import box_area, clamp_boxes, enclose, join_corners
from .sizing import shift_step
from .steps import Step


def summed_rows(*parts: RowSet) -> RowSet:
    return row_set(np.sum([each.counts for each in parts], axis=0))


def joined_places(*parts: RowSet) -> Any:
    """Returns the indices that sort the parts' concatenated rows by sample."""
    return np.concatenate([each.owners for each in parts]).argsort(kind="stable")


def join_objects(*parts: DataNode) -> DataNode:
    """Each sample's rows from all the parts, in turn."""
    if not all(map(has_rows, parts)):
        return fn.cat(*[fn.reshape(each, layout="") for each in parts])
    plan, row_sets = parts[0].plan, [each.rows for each in parts]
    places = plan.add(joined_places, *row_sets)
    slot = plan.add(joined_and_taken, places, *[each.slot for each in parts])
    return Planned(parts[0].example, plan, slot, plan.add(summed_rows, *row_sets))


def join_polygons(*parts: DataNode) -> DataNode:
    """Points [N, P, 2]. Those with a smaller P repeat their last point."""
    if all(map(has_rows, parts)):
        return join_objects(*with_equal_points(parts))
    lengths = [each.shape(dtype=types.INT32)[1:2] for each in parts]
    most = reduce(Math.max, lengths)
    order = row_numbers(fn.zeros(shape=most))
    padded = []
    for part, length in zip(parts, lengths, strict=True):
        by_point = fn.transpose(fn.pad(part, axes=0, shape=1), perm=[1, 0, 2])
        points = take_rows(by_point, Math.min(order, length - 1))
        padded.append(fn.transpose(points, perm=[1, 0, 2])[: row_count(part)])
    return fn.cat(*padded)


def rows_of_part(rows: DataNode, part: DataNode, *earlier: DataNode) -> DataNode:
    """Converts indices into the joined rows to indices into `part`, and drops those
    that belong to other parts."""
    own = reduce(lambda rest, each: rest - row_count(each), earlier, rows)
    return take_rows(own, true_rows((own >= 0) & (own < row_count(part))))


def some_rows(rows: DataNode, share: Scalar, uniform: DataNode) -> DataNode:
    """Selects a fraction `share` of the rows: a consecutive run that starts at a random
    row and wraps around."""
    count = row_count(rows)
    first = cast(Math.floor(uniform * count), "int32")
    places = Math.remainder(row_numbers(rows) + first, Math.max(count, 1))
    return true_rows(places < Math.floor(count * share + 0.5))


def within_boxes(points: DataNode, outlines: DataNode) -> DataNode:
    """Points [N, P, 2], each held inside the box around its object's outline."""
    boxes = enclose(outlines)[:, newaxis]
    held = Math.min(Math.max(points, boxes[:, :, :2]), boxes[:, :, 2:])
    return shaped_like(held, points)


def check_same_size(value: Any, extent: DataNode, other: DataNode, partner: Any) -> Any:
    """The sample and its partner differ in size. Resize or crop them to one size
    first."""
    return required(all_true(extent == other), value, check_same_size, partner.reading)


def check_class(label: DataNode, classes: Sequence[int]) -> DataNode:
    """Its label is none of the data set's classes."""
    flags = cast(cast(label, "int64") == np.array(classes, np.int64), "float32")
    return required(sum_of(flags) == 1, flags, check_class)


def weighted_labels(labels: Sequence[DataNode], weights: Sequence[Any]) -> DataNode:
    parts = [weight * label for weight, label in zip(weights, labels, strict=True)]
    return reduce(add, parts) / Math.max(reduce(add, weights), 1e-9)


def source_indices(*indices: DataNode) -> DataNode:
    return stack(*indices)


def cut_mix_window(extent: DataNode, weight: DataNode, uniform: DataNode) -> DataNode:
    """Returns a window of about 1 - `weight` of the image's area, centred on a random
    pixel and clipped to the image."""
    centre = Math.floor(extent * uniform)
    half = Math.floor(extent * Math.sqrt(1 - weight) / 2)
    return clamp_boxes(concatenate(centre - half, centre + half), extent)


def window_steps(window: DataNode, extent: DataNode) -> tuple[Step, Step]:
    """One step that crops to the window, and one that puts the crop back in place."""
    start = window[:2]
    return shift_step(-start, window[2:] - start), shift_step(start, extent)


def uncovered_boxes(boxes: DataNode, window: DataNode) -> DataNode:
    """The box around the part of each that lies outside the window. It has no area if
    there is no such part."""
    start, end, low, high = boxes[:, :2], boxes[:, 2:], window[:2], window[2:]
    from_start, to_end = low <= start + EDGE_SLACK, high >= end - EDGE_SLACK
    spans_other_axis = (from_start & to_end)[:, ::-1]
    new_start = Math.where(spans_other_axis & from_start, Math.max(start, high), start)
    new_end = Math.where(spans_other_axis & to_end, Math.min(end, low), end)
    return join_corners(new_start, Math.max(new_end, new_start))


def rows_with_area(boxes: DataNode) -> DataNode:
    return true_rows(box_area(boxes) > 0)


def uncovered_keypoints(keypoints: DataNode, window: DataNode) -> DataNode:
    points = keypoints[:, :, :2]
    depth = min_of(Math.min(points - window[:2], window[2:] - points), axis=2)
    visible = keypoints[:, :, 2:] * (depth[:, :, newaxis] <= 0)
    return shaped_like(concatenate(points, visible, axis=2), keypoints)
