"""Rectangular holes in a sample: where they lie, and what they hide of its objects.

Holes are float32 [K, 4] of left, top, right and bottom. There is at least one, which may be empty.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode

from ..plan.tensors import Scalar, as_tensor
from .colour import with_halves
from .per_sample import for_samples, generator_from
from .resampling import frames_to_masks, masks_to_frames

Array = NDArray[Any]


def _as_holes(starts: Array, sides: Array) -> Array:
    return np.vstack([np.hstack([starts, starts + sides]), np.zeros(4)]).astype(np.float32)


def scattered_holes(
    extent: DataNode,
    count: Scalar,
    heights: DataNode,
    widths: DataNode,
    in_pixels: bool,
    uniform: DataNode,
) -> DataNode:
    def holes(extent: Array, count: float, heights: Array, widths: Array, uniform: Array) -> Array:
        sides = np.stack([np.resize(each, int(count)) for each in (widths, heights)], 1)
        sides = np.minimum(np.floor(sides if in_pixels else sides * extent), extent)
        shares = generator_from(uniform).random(sides.shape)
        return _as_holes(np.floor((extent - sides + 1) * shares), sides)

    return for_samples(holes, extent, count, heights, widths, uniform)


def grid_holes(
    extent: DataNode, ratio: Scalar, cells: Any, cell_size: Any, offset: Any, uniform: DataNode
) -> DataNode:
    """A hole in each cell. `cells` and `offset` are (y, x), and a missing offset is drawn."""

    def holes(extent: Array, ratio: float, cell_size: float | None, uniform: Array) -> Array:
        generator, extent = generator_from(uniform), extent.astype(int)
        unit = np.maximum(extent // 10, 2) if cell_size is None else int(cell_size)
        counts = np.resize(cells, 2)[::-1] if cells else extent // unit
        lengths = [
            generator.permutation(side // count + (np.arange(count) < side % count))
            for side, count in zip(extent, np.clip(counts, 1, extent), strict=True)
        ]
        corners, sizes = (
            np.stack(np.meshgrid(*lines), -1).reshape(-1, 2)
            for lines in ([each.cumsum() - each for each in lengths], lengths)
        )
        sides = np.minimum(np.maximum(sizes * ratio, 1), sizes - 1).astype(int)
        shift = generator.integers(sizes - sides + 1) if offset is None else offset[::-1]
        return _as_holes(np.minimum(corners + shift, extent - sides), sides)

    return for_samples(holes, extent, ratio, cell_size, uniform)


def _erased(raster: DataNode, holes: DataNode, value: Any, **axes: Any) -> DataNode:
    start, sides = holes[:, :2], holes[:, 2:] - holes[:, :2]
    places = {"anchor": fn.reshape(start, shape=[-1]), "shape": fn.reshape(sides, shape=[-1])}
    return fn.erase(raster, fill_value=value, **places, **axes)


def erase_holes(image: DataNode, holes: DataNode, value: Any) -> DataNode:
    return _erased(image, holes, value, axis_names="WH")


def erase_holes_in_halves(image: DataNode, holes: DataNode, value: Any) -> DataNode:
    return with_halves(image, erase_holes, holes=holes, value=value)


def erase_in_mask(mask: DataNode, holes: DataNode, label: int) -> DataNode:
    return _erased(mask, holes, float(label), axes=[1, 0])


def erase_in_masks(masks: DataNode, holes: DataNode) -> DataNode:
    return frames_to_masks(erase_holes(masks_to_frames(masks), holes, 0.0))


def _beside_holes(boxes: Array, holes: Array, min_visibility: float) -> tuple[Array, Array]:
    """The holes' sides cut the plane into cells, each of which is wholly covered or free."""
    boxes = boxes.reshape(-1, 4)
    xs, ys = (np.unique(np.append(holes[:, axis::2], [-1e9, 1e9])) for axis in (0, 1))
    (left, right), (top, bottom) = xs.searchsorted(holes.T[::2]), ys.searchsorted(holes.T[1::2])
    changes = np.zeros((len(ys), len(xs)), np.int32)
    corners = np.concatenate([top, top, bottom, bottom]), np.concatenate([left, right] * 2)
    np.add.at(changes, corners, np.repeat([1, -1, -1, 1], len(holes)))
    free = (changes.cumsum(0).cumsum(1)[:-1, :-1] == 0).astype(float)
    lines = [x.clip(boxes[:, [axis]], boxes[:, [axis + 2]]) for axis, x in enumerate((xs, ys))]
    widths, heights = (np.diff(each) for each in lines)
    areas = widths * (heights @ free), heights * (widths @ free.T)
    starts = [np.where(a > 0, x[:, :-1], np.inf).min(1) for a, x in zip(areas, lines, strict=True)]
    ends = [np.where(a > 0, x[:, 1:], 0).max(1) for a, x in zip(areas, lines, strict=True)]
    shown, whole = areas[0].sum(1), widths.sum(1) * heights.sum(1)
    rows = np.flatnonzero((shown > 0) & (shown * (1 + 1e-6) >= whole * min_visibility))
    return np.stack([*starts, *ends], 1)[rows].astype(np.float32), rows.astype(np.int32)


def boxes_beside_holes(
    boxes: DataNode, holes: DataNode, min_visibility: Scalar
) -> tuple[DataNode, DataNode]:
    """The boxes around what shows of the objects that stay, and the rows of those objects."""
    seen, rows = for_samples(_beside_holes, boxes, holes, as_tensor(min_visibility), outputs=2)
    return seen, rows


def keypoints_beside_holes(keypoints: DataNode, holes: DataNode) -> DataNode:
    def hidden(keypoints: Array, holes: Array) -> Array:
        points, result = keypoints[:, :, None, :2], keypoints.copy()
        if keypoints.size:
            is_inside = np.all((points >= holes[:, :2]) & (points < holes[:, 2:]), 3)
            result[np.any(is_inside, 2), 2] = 0
        return result

    return for_samples(hidden, keypoints, holes)


def window_on_mask(
    extent: DataNode, mask: DataNode, size: DataNode, ignored: Any, uniform: DataNode
) -> DataNode:
    """The top left corner of a window of `size` that holds a random labelled pixel, or of any
    window if there is none. `mask` is a class map, or a stack of masks."""

    def start(extent: Array, mask: Array, size: Array, uniform: Array) -> Array:
        labelled = mask != 0
        for label in ignored:
            labelled &= mask != label
        labelled = labelled.any(0) if mask.ndim == 3 else labelled
        room, before = np.maximum(extent - size, 0), np.count_nonzero(labelled, 1).cumsum()
        if not before[-1]:
            return np.asarray(np.minimum(np.floor((room + 1) * uniform[:2]), room), np.float32)
        number = min(int(float(uniform[2]) * before[-1]), before[-1] - 1)
        y = before.searchsorted(number, "right")
        x = np.flatnonzero(labelled[y])[number - before[y]]
        pixel = np.floor((np.array([x, y]) + 0.5) * extent / labelled.shape[::-1])
        return np.asarray(np.clip(pixel - np.floor(size * uniform[:2]), 0, room), np.float32)

    return for_samples(start, extent, mask, size, uniform)
