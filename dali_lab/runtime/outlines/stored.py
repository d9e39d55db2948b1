"""An object's outline as the index keeps it: float32 rows of (x, y, ring).

The points of a polygon share a ring number. A bitmap is kept as the top and the bottom
of each stretch of its pixels down a column, and has `PIXELS` as its ring number.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.storage.columns import OBJECT_COUNT, Columns, ranges_of, starts_of
from ..data.storage.records import OUTLINE_POINTS, OUTLINES

PIXELS = -1
COCO_GRID = 5
"""COCO rounds a polygon's points to a grid this many times finer than pixels."""


def on_coco_grid(points: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(points.astype(float) * COCO_GRID + 0.5, np.int64)


def polygon_outline(rings: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
    """From the [P, 2] points of each ring."""
    exact = np.concatenate(rings)
    points = exact.astype(np.float32)
    # A number such as 100.1 lies midway on COCO's grid, and float32 may tip it over.
    if (tipped := on_coco_grid(exact) - on_coco_grid(points)).any():
        points = np.nextafter(points, points + tipped, dtype=np.float32)
    numbers = np.arange(len(rings), dtype=np.float32).repeat([*map(len, rings)])
    return np.column_stack([points, numbers])


def pixel_outline(switches: NDArray[Any], height: int) -> NDArray[np.float32]:
    """From the places at which a mask turns on and off, counted down each column."""
    starts, ends = switches.reshape(-1, 2)[np.diff(switches)[::2] > 0].T
    counts = (ends - 1) // height - starts // height + 1
    columns = ranges_of(starts // height, counts)
    points = np.full((len(columns), 2, 3), PIXELS, np.float32)
    points[:, :, 0] = columns[:, None]
    points[:, 0, 1] = np.maximum(starts.repeat(counts) - columns * height, 0)
    points[:, 1, 1] = np.minimum(ends.repeat(counts) - columns * height, height)
    return points.reshape(-1, 3)


def bitmap_outline(mask: NDArray[Any]) -> NDArray[np.float32]:
    """Only the columns that hold some of the object are searched."""
    columns = np.flatnonzero(mask.any(0))
    left, right = (columns[0], columns[-1] + 1) if len(columns) else (0, 0)
    filled = mask[:, left:right].T.ravel() != 0
    switches = np.flatnonzero(np.diff(filled, prepend=False, append=False))
    return pixel_outline(switches + left * len(mask), len(mask))


def as_object_array(outlines: Sequence[NDArray[Any]]) -> NDArray[np.object_]:
    """An array with an item for each object, to filter like the other fields."""
    return np.fromiter(outlines, object, len(outlines))


def outlines_as_columns(records: Sequence[Mapping[str, Any]]) -> Columns:
    """The points of all the objects, and a row for each object: its first point, its
    number of points, the box around them, and whether it is a bitmap."""
    outlines = [each for record in records for each in record.get(OUTLINES, ())]
    counts = np.array([*map(len, outlines)], np.int64)
    points = np.concatenate([np.zeros((0, 3), np.float32), *outlines])
    rows = np.zeros((len(counts), 7))
    rows[:, 0], rows[:, 1] = starts_of(counts), counts
    if len(starts := starts_of(counts)[counts > 0]):
        rows[counts > 0, 2:4] = np.minimum.reduceat(points[:, :2], starts)
        rows[counts > 0, 4:6] = np.maximum.reduceat(points[:, :2], starts)
        rows[counts > 0, 6] = points[starts, 2] == PIXELS
        rows[:, 4] += rows[:, 6]  # a column is one pixel wide
    objects = np.array([len(record.get(OUTLINES, ())) for record in records])
    return {OUTLINES: rows, OUTLINE_POINTS: points, OBJECT_COUNT: objects}


def with_joined_points(parts: Sequence[Columns]) -> list[Columns]:
    """The same parts, with their rows counting the points of all the parts in turn."""
    offsets = starts_of(np.array([len(part[OUTLINE_POINTS]) for part in parts]))
    return [
        part | {OUTLINES: part[OUTLINES] + np.eye(1, 7) * offset}
        for part, offset in zip(parts, offsets, strict=True)
    ]
