"""Finds the region of an image that a crop or warp needs, to decode only that."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from ..feeding.reading import Record
from ..geometry.matrices import inverse_of, shift_matrix
from ..geometry.steps import AnyStep, ProjectiveStep, Step, determinant, fuse, move_points
from ..geometry.turning import SQUARE
from ..plan.array_ops import Math, cast, concatenate, max_of, min_of
from ..plan.batch_plan import PlannedBatch
from ..plan.tensors import as_vector

Region = tuple[DataNode, DataNode, AnyStep]
"""A region's pixels, its (width, height), and its step to the output canvas."""


def window_in(view: Step) -> tuple[DataNode, DataNode, DataNode]:
    """Returns the source window's start, end and scale for a view that only crops,
    scales and flips."""
    scale = view.matrix[:, 0] + view.matrix[:, 1]
    start = -view.matrix[:, 2] / scale
    return start, start + view.extent / scale, scale


def part_between(
    record: Record, view: AnyStep, low: DataNode, high: DataNode
) -> tuple[DataNode, DataNode, AnyStep]:
    """A region's corners in whole pixels, and its step to the output canvas. It is
    never empty, even where the view misses the image."""
    low = Math.max(Math.min(Math.floor(low), record.extent - 1), 0.0)
    high = Math.min(Math.max(Math.ceil(high), 1.0), record.extent)
    return low, high, fuse(Step(shift_matrix(low), record.extent), view)


def region_of(record: Record, low: DataNode, high: DataNode, view: AnyStep) -> Region:
    return record.region(low, high), high - low, view


def window_region(record: Record, view: Step, reach: int = 1) -> Region:
    """Returns the source window plus a margin for the resize filter, whose radius is
    `reach` pixels and grows when downscaling."""
    start, end, scale = window_in(view)
    margin = reach / Math.min(Math.abs(scale), 1.0) + 1
    low, high = Math.min(start, end) - margin, Math.max(start, end) + margin
    return region_of(record, *part_between(record, view, low, high))


def warped_part(record: Record, view: Step) -> tuple[DataNode, DataNode, AnyStep]:
    """`part_between` for the region that a warp samples."""
    across, down, shift = view.matrix[:, 0], view.matrix[:, 1], view.matrix[:, 2]
    area, half = determinant(view), view.extent / 2
    # The columns of the inverse.
    by_x = as_vector(down[1], -across[1]) / area
    by_y = as_vector(-down[0], across[0]) / area
    centre = by_x * (half[0] - shift[0]) + by_y * (half[1] - shift[1])
    by_x, by_y = Math.abs(by_x), Math.abs(by_y)
    margin = 3 * Math.max(by_x + by_y, 1.0)  # for antialiasing, and then for the warp
    radius = by_x * half[0] + by_y * half[1] + margin
    return part_between(record, view, centre - radius, centre + radius)


def warp_region(record: Record, view: Step) -> Region:
    """Returns the region that a warp samples. On a GPU it returns the whole image,
    since a rotated window covers most of it anyway."""
    if record.device != "cpu":
        return record["image"], record.extent, view
    return region_of(record, *warped_part(record, view))


def detail_region(record: Record, view: AnyStep) -> Region:
    """As `warp_region`, for a view of a small part of the image, which is worth cutting out on
    either device."""
    if not isinstance(view, ProjectiveStep):
        return region_of(record, *warped_part(record, view))
    back = ProjectiveStep(inverse_of(view.matrix), record.extent)
    corners = move_points((view.extent * SQUARE)[newaxis], back)[0]
    low, high = min_of(corners, axis=0), max_of(corners, axis=0)
    margin = 3 * Math.max(max_of(high - low) / min_of(view.extent), 1.0)
    return region_of(record, *part_between(record, view, low - margin, high + margin))


FINDERS = (window_region, warp_region, detail_region)


def with_fourth_channel(image: NDArray[Any], left: int, top: int, right: int, bottom: int) -> Any:
    """Copies a region of an RGB image, reading four bytes for each pixel. The fourth is
    of no use, and the last column has none to read."""
    height, width = bottom - top, right - left
    result = np.empty((height, width, 4), np.uint8)
    start = (top * image.shape[1] + left) * 3
    words = np.ndarray((height, width - 1), "u4", image, start, image.strides[:2])
    result.view("u4")[:, :-1, 0] = words
    result[:, -1] = image[top:bottom, right - 1, [0, 1, 2, 2]]
    return result


def padded_region(record: Record, low: DataNode, high: DataNode) -> DataNode:
    """A region of a pooled image on the CPU, as RGBX. The CPU warps four channels in
    half the time of three."""
    reading, corners = record.reading, cast(concatenate(low, high), "int32")
    reading.plan.keep(corners.slot)

    def regions(batch: PlannedBatch, images: Mapping[int, Any]) -> Any:
        own = (np.asarray(images[n]) for n in reading.images_in(batch).tolist())
        arrays = map(with_fourth_channel, own, *batch.stacked(corners.slot).T.tolist())
        return TensorListCPU([*map(TensorCPU, arrays)], "HWC", contiguous=False)

    pooled = reading.source.images_on("cpu")
    pooled.want(reading)
    return pooled.made_by(regions, "HWC", no_copy=True)
