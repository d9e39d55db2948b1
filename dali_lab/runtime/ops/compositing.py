"""Puts the pixels of several records together. A cover is [H, W, 1], and 1 where the
pixels of another record lie on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu, to_device
from ..geometry.tiles import TileSpot, WindowView
from ..plan.array_ops import Math, cast, stack
from ..plan.rows import row_count, row_numbers, take_rows, true_rows
from ..plan.tensors import as_tensor
from .resampling import warp


def first_pixel(image: DataNode) -> DataNode:
    """Returns a 1x1 placeholder for a tile that is not visible in this sample."""
    return image[:1, :1]


def no_masks(masks: DataNode) -> DataNode:
    return masks[:0, :1, :1]


def blank_like(image: DataNode, extent: DataNode, fill: Sequence[float]) -> DataNode:
    """A canvas of `fill`, with the image's type and channels."""
    return fn.slice(
        first_pixel(image),
        start=[1, 1],
        shape=cast(extent, "int32"),
        axes=[1, 0],
        out_of_bounds_policy="pad",
        fill_values=fill,
    )


def paste_tiles(
    images: Sequence[DataNode],
    spots: Sequence[TileSpot],
    extent: DataNode,
    fill: Sequence[float],
) -> DataNode:
    """Pastes tiles onto a canvas. Each image must have the same size as its spot,
    unless the spot is empty."""
    if not is_on_cpu(images[0]):
        return add_up_tiles(images, spots, extent, fill)
    starts, sizes = [each.start for each in spots], [each.size for each in spots]
    if any(fill):  # Copying a strip four times is faster than filling every row.
        strip = Math.ceil(extent * as_tensor([1, 1 / 4]))
        tops = [Math.min(strip * as_tensor([0, n]), extent - strip) for n in range(4)]
        images = [*[blank_like(images[0], strip, fill)] * 4, *images]
        starts, sizes = [*tops, *starts], [*[strip] * 4, *sizes]
    return fn.multi_paste(
        *images,
        output_size=cast(extent[::-1], "int32"),
        out_anchors=cast(stack(*starts)[:, ::-1], "int32"),
        shapes=cast(stack(*sizes)[:, ::-1], "int32"),
    )


def add_up_tiles(
    images: Sequence[DataNode],
    spots: Sequence[TileSpot],
    extent: DataNode,
    fill: Sequence[float],
) -> DataNode:
    """`paste_tiles` without `fn.multi_paste`, which on a GPU shears tiles of different
    widths and spreads an empty one over the canvas. Each tile is padded to the canvas
    with zeros, and added where the canvas has been cleared for it."""

    def padded(image: DataNode, spot: TileSpot, around: Sequence[float]) -> DataNode:
        start = Math.where(spot.visible, spot.start, extent)  # or else off the canvas
        return fn.slice(
            image,
            start=cast(-start, "int32"),
            shape=cast(extent, "int32"),
            axes=[1, 0],
            out_of_bounds_policy="pad",
            fill_values=around,
        )

    canvas = padded(images[0], spots[0], fill if any(fill) else [0.0])
    for image, spot in zip(images[1:], spots[1:], strict=True):
        cleared = fn.erase(canvas, anchor=spot.start, shape=spot.size, axes=[1, 0])
        canvas = cleared + padded(image, spot, [0.0])
    return canvas


def paste_regions(image: DataNode, **arguments: Any) -> DataNode:
    """`fn.multi_paste`, always on the CPU. On a GPU an empty region spreads over its
    neighbours, and the kernel reads past its table of regions for some widths."""
    return to_device(fn.multi_paste(image.cpu(), **arguments), image.device)


def place_masks(masks: DataNode, spot: TileSpot, extent: DataNode) -> DataNode:
    """Masks of the spot's size, on the whole canvas."""
    return fn.slice(
        fn.reshape(masks, layout=""),
        start=cast(1.0 - spot.visible - spot.start, "int32"),
        shape=cast(extent, "int32"),
        axes=[2, 1],
        out_of_bounds_policy="pad",
    )


def window_cover(window: WindowView, like: DataNode) -> DataNode:
    """Returns a mask that is 1 inside the window, on the same device as `like`."""
    dot = fn.cast(fn.reshape(window.visible, shape=[1, 1, 1]), dtype=types.UINT8)
    dot = to_device(fn.reshape(dot, layout="HWC"), like.device)
    return warp(dot, window.view, fill=0, nearest=True)


def spread_cover(cover: DataNode, layout: str) -> DataNode:
    """In the shape that broadcasts to "HWC", "CHW", "HW" or "NHW"."""
    plain = fn.reshape(cover, layout="")
    return plain if layout == "HWC" else plain[:, :, 0]


def overlay(under: DataNode, over: DataNode, cover: DataNode, layout: str) -> DataNode:
    cover = spread_cover(cover, layout)
    return under * (cover == 0) + over * (cover != 0)


def masked(masks: DataNode, cover: DataNode, inside: bool) -> DataNode:
    """The part of each mask that is inside the cover, or outside it."""
    cover = spread_cover(cover, "NHW")
    kept = with_spare_row(masks) * ((cover != 0) if inside else (cover == 0))
    return kept[:-1]


def with_spare_row(rows: DataNode) -> DataNode:
    """Appends a row of zeros, because DALI's arithmetic and reductions lose the shape
    of a tensor that has no rows."""
    count = fn.reshape(row_count(rows) + 1, shape=[1])
    return fn.pad(fn.reshape(rows, layout=""), axes=0, shape=count)


def blend(own: DataNode, other: DataNode, weight: DataNode) -> DataNode:
    return own * weight + other * (1 - weight)


def masks_cover(masks: DataNode) -> DataNode:
    top = fn.reductions.max(with_spare_row(masks), axes=0)
    return fn.cast(top[:, :, newaxis] != 0, dtype=types.UINT8)


def exposed_objects(
    masks: DataNode, cover: DataNode, boxes: DataNode | None = None
) -> tuple[DataNode, DataNode | None]:
    """The rows of the objects that are not wholly covered, and the boxes of all of
    them. The box of a partly covered object shrinks to what is left of its mask."""
    whole, cover = with_spare_row(masks), spread_cover(cover, "NHW")
    left = whole * (cover == 0)
    touched = fn.reductions.max(whole - left, axes=[1, 2]).cpu() != 0
    starts, ends = [], []
    for across, places in ((1, cover[0]), (2, cover)):
        filled = fn.reductions.max(left, axes=across).cpu() != 0
        after = fn.cast(row_numbers(places) + 1, dtype=types.FLOAT)
        ends.append(fn.reductions.max(filled * after, axes=1))
        starts.append(fn.reductions.min(after - 1 + (1 - filled) * 1e6, axes=1))
    start, end = fn.stack(*starts, axis=1), fn.stack(*ends, axis=1)
    if boxes is not None:
        old = with_spare_row(boxes)
        start, end = math.max(start, old[:, :2]), math.min(end, old[:, 2:])
        shrunk = touched[:, newaxis]
        boxes = (fn.cat(start, end, axis=1) * shrunk + old * (1 - shrunk))[:-1]
    remains = fn.reductions.min(end - start, axes=1) > 0
    return true_rows((remains | (touched == 0))[:-1]), boxes


def exposed_keypoints(keypoints: DataNode, cover: DataNode) -> DataNode:
    """Those under the cover become invisible."""
    shape = cover.shape(dtype=types.INT32)
    points = with_spare_row(fn.reshape(keypoints, shape=[-1, 3]))
    x, y = (
        math.clamp(fn.cast(math.floor(points[:, n]), dtype=types.INT32), 0, side - 1)
        for n, side in enumerate([shape[1], shape[0]])
    )
    hidden = take_rows(fn.reshape(cover.cpu(), shape=[-1], layout=""), y * shape[1] + x)
    factors = 1 - hidden[:, newaxis] * np.array([0, 0, 1], np.float32)
    return fn.reshape((points * factors)[:-1], shape=keypoints.shape(dtype=types.INT32))
