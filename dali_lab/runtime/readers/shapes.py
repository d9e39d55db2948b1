"""Masks and outlines from polygons and run lengths."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.readers.entries import Entry
from dali_lab.runtime.readers.images import MAX_PIXELS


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


def polygon_switches(points: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Where its fill starts and ends, in turns, down each column. That is by COCO's
    rule, to the pixel: edges are walked on a grid 5 times finer."""
    height, width = size
    start = (points * 5 + 0.5).astype(np.int64)
    end = np.roll(start, -1, axis=0)
    edges = np.arange(len(start))
    along = np.abs(end - start).argmax(1)
    steps = np.abs(end - start).max(1)
    backward = start[edges, along] > end[edges, along]
    low = np.where(backward[:, None], end, start)
    slope = (start + end - 2 * low) / np.maximum(steps, 1)[:, None]
    first = np.cumsum(steps + 1) - steps - 1
    step = np.arange(steps.sum() + len(steps)) - (first + backward * steps).repeat(
        steps + 1
    )
    step = np.abs(step)

    def walk(axis: int, edge: Any, step: Any) -> Any:
        place = low[:, axis][edge] + slope[:, axis][edge] * step
        return (place + (0.5 * (along != axis))[edge]).astype(np.int64)

    # The fill switches wherever the walk crosses the middle of a pixel column.
    edge = edges.repeat(steps + 1)
    x = walk(0, edge, step)
    at = np.flatnonzero(x[1:] != x[:-1])
    column, rest = np.divmod(x[at + 1] - (x[at + 1] > x[at]) - 2, 5)
    crosses = (rest == 0) & (column >= 0) & (column < width)
    at = at[crosses] + np.array([[0], [1]])
    row = ((walk(1, edge[at], step[at]).min(0) + 2) // 5).clip(0, height)
    return np.sort(column[crosses] * height + row)


class Patch(NamedTuple):
    """A mask's pixels down each column, from `start` on. The others are 0."""

    start: int
    pixels: NDArray[np.bool_]

    def paint(self, canvas: NDArray[Any], value: Any) -> None:
        np.putmask(canvas[self.start :][: len(self.pixels)], self.pixels, value)


def patch_of_polygons(parts: list[NDArray[Any]], size: tuple[int, int]) -> Patch:
    area, patches = size[0] * size[1], []
    for part in parts:
        switches = polygon_switches(part, size)
        switches = np.append(switches, area) if len(switches) % 2 else switches
        if len(switches):
            inside = np.arange(len(switches) - 1) % 2 == 0
            patches.append(Patch(switches[0], inside.repeat(np.diff(switches))))
    if len(patches) == 1:
        return patches[0]
    whole = np.zeros(area if patches else 0, bool)
    for patch in patches:
        patch.paint(whole, value=True)
    return Patch(0, whole)


def shape_parts(shape: Any, size: tuple[int, int]) -> list[NDArray[Any]]:
    """The polygons of a list of them, or of one flat list, as [P, 2] arrays."""
    nested = len(shape) and isinstance(shape[0], list | np.ndarray)
    parts = [np.array(p, float).reshape(-1, 2) for p in (shape if nested else [shape])]
    if not all((np.abs(part) < 10 * max(size)).all() for part in parts):
        raise ValueError("a point is no number, or is far outside the image")
    return [part for part in parts if len(part) > 2]


def mask_of_shape(shape: dict[str, Any], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Decodes one of COCO's run-length segmentations."""
    if (said := tuple(map(int, shape.get("size", size)))) != size:
        raise ValueError(f"its size is {said}, and the image's is {size}")
    runs = shape["counts"]
    return mask_of_runs(unpack_runs(runs) if isinstance(runs, str) else runs, size)


def outline_of_mask(mask: NDArray[np.uint8]) -> NDArray[Any]:
    """The outer corners of the first and the last pixel of each row that has any."""
    rows = np.flatnonzero(mask.any(1))
    sides = mask[rows].argmax(1), mask.shape[1] - mask[rows, ::-1].argmax(1)
    points = [np.stack([x, y], 1) for x in sides for y in (rows, rows + 1)]
    return np.concatenate(points)


def draw_shape(
    shape: Any, box: NDArray[Any], size: tuple[int, int], fill: bool
) -> tuple[NDArray[Any], Patch]:
    """An object's outline points and, if `fill`, its mask. Its box is the fallback."""
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    if isinstance(shape, dict):
        mask = mask_of_shape(shape, size)
        points = outline_of_mask(mask)
        return points if len(points) else corners, Patch(0, mask.T.ravel() > 0)
    parts = shape_parts(shape or [], size) or [np.nan_to_num(corners)]
    return np.concatenate(parts), patch_of_polygons(parts if fill else [], size)


def outline_of_shape(shape: Any, size: Any) -> NDArray[Any]:
    """Points that reach as far as the shape does. `size` serves runs that have none."""
    if not isinstance(shape, dict):
        return np.concatenate(shape_parts(shape, (2**20, 2**20)))
    height, width = map(int, shape.get("size", size))
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError("its size is no image's")
    return outline_of_mask(mask_of_shape(shape, (height, width)))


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
    height, width = size
    if "masks" in fields:
        stack = np.zeros((len(masks), width * height), np.uint8)
        for canvas, mask in zip(stack, masks, strict=True):
            mask.paint(canvas, 1)
        values["masks"] = stack.reshape(-1, width, height).swapaxes(1, 2)
    if "mask" in fields:
        classes = np.zeros(width * height, np.int32)
        # Small objects go on top, so that a plate shows on its car.
        areas = [np.count_nonzero(mask.pixels) for mask in masks]
        for row in np.argsort(np.negative(areas), kind="stable"):
            left, top, right, bottom = values["boxes"][row]
            if right > left and bottom > top:  # Other objects are left out.
                masks[row].paint(classes, values["labels"][row] + zero_is_class)
        values["mask"] = classes.reshape(width, height).T
