"""An object's outline as the index keeps it: float32 rows of (x, y, ring).

The points of a polygon share a ring number. A bitmap is kept as the top and the bottom
of each stretch of its pixels down a column, and has `PIXELS` as its ring number.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Ragged, ranges_of

PIXELS = -1
COCO_GRID = 5
"""COCO rounds a polygon's points to a grid this many times finer than pixels."""


def on_coco_grid(points: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(points.astype(float) * COCO_GRID + 0.5, np.int64)


def polygon_outline(rings: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
    """From the [P, 2] points of each ring."""
    return stored_points(np.concatenate(rings), range(len(rings)), [*map(len, rings)])


def stored_points(exact: NDArray[Any], numbers: Sequence[int], counts: list[int]) -> NDArray[Any]:
    """The rows for the points of rings that have these numbers, and these counts of points."""
    rows = np.empty((len(exact), 3), np.float32)
    points = exact.astype(np.float32)
    # A number such as 100.1 lies midway on COCO's grid, and float32 may tip it over.
    tipped = (on_coco_grid(exact) - on_coco_grid(points)).astype(np.float32)
    rows[:, :2] = np.nextafter(points, points + tipped)
    rows[:, 2] = np.repeat(numbers, counts)
    return rows


def unpack_runs(text: str) -> list[int]:
    """COCO's compressed runs: signed numbers in 5-bit digits, mostly differences.

    pycocotools can only turn them into a bitmap of the whole image, and does not notice runs that
    are too few to fill it.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text.encode():
        digit = character - 48
        value |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            value -= (1 << shift) if digit & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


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


def outline_bounds(outlines: Ragged) -> NDArray[np.float32]:
    """[N, 5]: the box around each outline, and whether it is a bitmap."""
    points, is_filled = outlines.values, outlines.counts > 0
    rows = np.zeros((len(outlines), 5), np.float32)
    if len(starts := outlines.offsets[:-1][is_filled]):
        for axis in (0, 1):
            rows[is_filled, axis] = np.minimum.reduceat(points[:, axis], starts)
            rows[is_filled, axis + 2] = np.maximum.reduceat(points[:, axis], starts)
        rows[is_filled, 4] = points[starts, 2] == PIXELS
        rows[:, 2] += rows[:, 4]  # a column is one pixel wide
    return rows
