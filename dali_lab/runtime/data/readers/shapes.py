"""Reads objects' polygons and run lengths as outlines."""

from collections.abc import Collection, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...columns import as_object_array
from ...outlines.edges import edges_of
from ...outlines.filling import Runs, mask_stacks, runs_of, value_maps
from ...outlines.stored import (
    PIXELS,
    bitmap_outline,
    pixel_outline,
    polygon_outline,
    stored_points,
    unpack_runs,
)
from ..schema import OUTLINES
from .entries import Entry
from .frames import upright_planes
from .images import MAX_PIXELS

SHAPE_FIELDS = frozenset({"polygons", "masks", "mask", OUTLINES})
"""What `draw_shapes` makes."""


def shape_parts(shape: Any, size: tuple[int, int]) -> list[NDArray[Any]]:
    """The polygons of a list of them, or of one flat list, as [P, 2] arrays."""
    nested = len(shape) and isinstance(shape[0], list | np.ndarray)
    parts = [np.array(p, float).reshape(-1, 2) for p in (shape if nested else [shape])]
    if not all((np.abs(part) < 10 * max(size)).all() for part in parts):
        raise ValueError("a point is no number, or is far outside the image")
    return [part for part in parts if len(part) > 2]


def run_length_outline(shape: dict[str, Any], size: tuple[int, int]) -> NDArray[Any]:
    """For one of COCO's run-length masks, whose runs of 0 and 1 take turns."""
    if (said := tuple(map(int, shape.get("size", size)))) != size:
        raise ValueError(f"its size is {said}, and the image's is {size}")
    runs = shape["counts"]
    runs = np.asarray(unpack_runs(runs) if isinstance(runs, str) else runs, np.int64)
    if runs.ndim != 1 or (runs < 0).any() or runs.sum() != size[0] * size[1]:
        raise ValueError(f"the runs do not add up to {size[0]}x{size[1]} pixels")
    return pixel_outline(runs.cumsum()[: len(runs) // 2 * 2], size[0])


def points_around(outline: NDArray[Any]) -> NDArray[Any]:
    """A polygon's own points. For a bitmap, the outer corners of the first and the last
    pixel of each column."""
    if not len(outline) or outline[0, 2] != PIXELS:
        return outline[:, :2]
    tops = np.flatnonzero(np.diff(outline[:, 0], prepend=-1))
    ends = outline[np.concatenate([tops, tops - 1]), :2]
    return np.concatenate([ends, ends + np.array([1, 0], np.float32)])


def outline_of_shape(shape: Any, size: Any) -> NDArray[Any]:
    """Points that reach as far as the shape does. `size` serves runs that have none."""
    if not isinstance(shape, dict):
        return np.concatenate(shape_parts(shape, (2**20, 2**20)))
    height, width = map(int, shape.get("size", size))
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError("its size is no image's")
    return points_around(run_length_outline(shape, (height, width)))


def filled_as_stored(outlines: Sequence[Any], extent: NDArray[Any]) -> Runs:
    counts = np.array([*map(len, outlines)], np.int64)
    points = np.concatenate([np.zeros((0, 3), np.float32), *outlines])
    return runs_of(edges_of(points, counts, True), extent.repeat(len(counts), 1))


def upright_outline(outline: NDArray[Any], size: tuple[int, int], turn: int) -> Any:
    """The pixels that it has on the stored image, turned by an EXIF orientation."""
    extent = np.array(size[::-1])[:, None]
    (stack,) = mask_stacks(filled_as_stored([outline], extent), [1], extent)
    return bitmap_outline(upright_planes(stack[0], turn))


def plain_polygons(shapes: Sequence[Any], size: tuple[int, int]) -> list[NDArray[Any]]:
    """The outlines of shapes that are all sound lists of polygons, as most are. They are converted
    together, which is several times faster. For any others the list is empty."""
    if not all(isinstance(shape, list) and shape for shape in shapes):
        return []
    rings = [ring for shape in shapes for ring in shape]
    if not all(isinstance(ring, list) and len(ring) > 4 and not len(ring) % 2 for ring in rings):
        return []
    try:
        points = np.fromiter(chain.from_iterable(rings), float).reshape(-1, 2)
    except (ValueError, TypeError, OverflowError):
        return []
    if not len(points) or not np.abs(points).max() < 10 * max(size):
        return []
    numbers = [number for shape in shapes for number in range(len(shape))]
    rows = stored_points(points, numbers, [len(ring) // 2 for ring in rings])
    ends = accumulate((sum(map(len, shape)) // 2 for shape in shapes), initial=0)
    return [rows[start:end] for start, end in pairwise(ends)]


def any_outlines(entry: Entry, size: tuple[int, int], corners: Any) -> list[NDArray[Any]]:
    outlines = []
    for row, (shape, box) in enumerate(zip(entry.shapes, np.nan_to_num(corners), strict=True)):
        try:
            outlines.append(
                run_length_outline(shape, size)
                if isinstance(shape, dict)
                else polygon_outline(shape_parts(shape or [], size) or [box])
            )
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            entry.report(row, f"its segmentation is unreadable: {error}")
            outlines.append(polygon_outline([box]))
    return outlines


def draw_shapes(
    entry: Entry, size: tuple[int, int], fields: Collection[str], zero_is_class: bool
) -> None:
    """Makes the `SHAPE_FIELDS` that are wanted from a shape for each object. An object
    without a shape takes its box. A pipeline asks for the outlines, and draws later."""
    values = entry.values
    corners = values["boxes"][:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    outlines = plain_polygons(entry.shapes, size) or any_outlines(entry, size, corners)
    if "polygons" in fields:
        pairs = zip(map(points_around, outlines), corners, strict=True)
        around = [points if len(points) else box for points, box in pairs]
        length = max(map(len, around), default=4)
        padded = [points.take(range(length), axis=0, mode="clip") for points in around]
        values["polygons"] = np.array(padded, np.float32).reshape(-1, length, 2)
    if "masks" in fields or "mask" in fields:
        extent, counts = np.array(size[::-1])[:, None], [len(outlines)]
        runs = filled_as_stored(outlines, extent)
        if "masks" in fields:
            (values["masks"],) = mask_stacks(runs, counts, extent)
        if "mask" in fields:  # An object whose box is empty is left out of the record.
            has_area = (corners[:, 2] > corners[:, 0]).all(1)
            runs = Runs(*(each[has_area[runs.objects]] for each in runs))
            labels = values["labels"] + zero_is_class
            (values["mask"],) = value_maps(runs, labels, counts, extent)
    if OUTLINES in fields:
        if entry.turn > 1:
            outlines = [upright_outline(each, size, entry.turn) for each in outlines]
        values[OUTLINES] = as_object_array(outlines)


def given_outlines(record: dict[str, Any]) -> NDArray[np.object_]:
    """For a record that came with its own `masks`, or else its own `polygons`."""
    if "masks" in record:
        return as_object_array([*map(bitmap_outline, record["masks"])])
    return as_object_array([polygon_outline([each]) for each in record["polygons"]])
