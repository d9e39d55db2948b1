"""Masks and outlines from polygons and run lengths."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.readers.base import Entry


def mask_of_runs(runs: Any, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Runs of 0 and 1 take turns, down each column."""
    if (runs := np.asarray(runs, np.int64)).sum() != size[0] * size[1]:
        raise ValueError(f"the runs do not add up to {size[0]}x{size[1]} pixels")
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(values, runs).reshape(size[::-1]).T


def unpack_runs(text: str) -> list[int]:
    """COCO's compressed runs: signed numbers in 5-bit digits, mostly differences."""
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


def mask_of_polygon(points: NDArray[Any], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Fills by COCO's rule, to the pixel: edges are walked on a grid 5 times finer."""
    height, width = size
    start = (points * 5 + 0.5).astype(np.int64)
    end = np.roll(start, -1, axis=0)
    edges = np.arange(len(start))
    along = np.abs(end - start).argmax(1)
    steps = np.abs(end - start).max(1)
    backward = start[edges, along] > end[edges, along]
    low = np.where(backward[:, None], end, start)
    slope = (start + end - 2 * low) / np.maximum(steps, 1)[:, None]
    edge = np.repeat(edges, steps + 1)
    step = np.arange(len(edge)) - (np.cumsum(steps + 1) - steps - 1)[edge]
    step = np.where(backward[edge], steps[edge] - step, step)
    walk = low[edge] + slope[edge] * step[:, None]
    x, y = np.where(along[edge, None] == (0, 1), walk, walk + 0.5).astype(np.int64).T
    # The fill switches wherever the walk crosses the middle of a pixel column.
    column, rest = np.divmod(np.where(x[1:] < x[:-1], x[1:], x[1:] - 1) - 2, 5)
    crosses = (x[1:] != x[:-1]) & (rest == 0) & (column >= 0) & (column < width)
    row = np.clip((np.minimum(y[1:], y[:-1]) + 2) // 5, 0, height)
    switches = np.sort((column * height + row)[crosses])
    return mask_of_runs(np.diff(switches, prepend=0, append=height * width), size)


def shape_parts(shape: Any, size: tuple[int, int]) -> list[NDArray[Any]]:
    """The polygons of a list of them, or of one flat list, as [P, 2] arrays."""
    nested = len(shape) and isinstance(shape[0], list | np.ndarray)
    parts = [np.array(p, float).reshape(-1, 2) for p in (shape if nested else [shape])]
    if not all((np.abs(part) < 10 * max(size)).all() for part in parts):
        raise ValueError("a point is no number, or is far outside the image")
    return [part for part in parts if len(part) > 2]


def draw_shape(
    shape: Any, box: NDArray[Any], size: tuple[int, int], fill: bool
) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
    """An object's outline points and, if `fill`, its mask. Its box is the fallback."""
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    if isinstance(shape, dict):
        if (said := tuple(map(int, shape.get("size", size)))) != size:
            raise ValueError(f"its size is {said}, and the image's is {size}")
        runs = shape["counts"]
        mask = mask_of_runs(unpack_runs(runs) if isinstance(runs, str) else runs, size)
        rows = np.flatnonzero(mask.any(1))
        sides = mask[rows].argmax(1), size[1] - mask[rows, ::-1].argmax(1)
        points = [np.stack([x, y], 1) for x in sides for y in (rows, rows + 1)]
        return np.concatenate(points) if len(rows) else corners, mask
    parts = shape_parts(shape or [], size) or [np.nan_to_num(corners)]
    masks = [mask_of_polygon(part, size) for part in parts if fill]
    return np.concatenate(parts), np.bitwise_or.reduce(masks) if fill else None


def draw_shapes(
    entry: Entry, size: tuple[int, int], fields: Collection[str], zero_is_class: bool
) -> None:
    """Makes `polygons`, `masks` and `mask` from a shape for each object."""
    fill = "masks" in fields or "mask" in fields
    values = entry.values
    outlines, masks = [], []
    for row, (shape, box) in enumerate(zip(entry.shapes, values["boxes"], strict=True)):
        try:
            outline, mask = draw_shape(shape, box, size, fill)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            entry.report(row, f"its segmentation is unreadable: {error}")
            outline, mask = draw_shape([], box, size, fill)
        outlines.append(outline)
        masks.append(mask)
    length = max(map(len, outlines), default=4)
    padded = [points.take(range(length), axis=0, mode="clip") for points in outlines]
    values["polygons"] = np.array(padded, np.float32).reshape(-1, length, 2)
    if fill:
        values["masks"] = stack = np.array(masks, np.uint8).reshape(-1, *size)
    if "mask" in fields:
        values["mask"] = np.zeros(size, np.int32)
        # Small objects go on top, so that a plate shows on its car.
        for row in np.argsort([-np.count_nonzero(m) for m in stack], kind="stable"):
            left, top, right, bottom = values["boxes"][row]
            if right > left and bottom > top:  # Other objects are left out.
                values["mask"][stack[row] > 0] = values["labels"][row] + zero_is_class
