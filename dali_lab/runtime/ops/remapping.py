"""Resamples pixels by a smooth warp."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu, to_device
from ..geometry.displacement import WAVES, Cells, Waves
from ..plan.array_ops import cast
from ..plan.rows import row_numbers
from .resampling import bands_to_frames, frames_to_bands, frames_to_masks, masks_to_frames


def pixel_sources(field: Waves | Cells, extent: DataNode, device: str) -> list[DataNode]:
    """The x and the y that each pixel comes from, as two [H, W]. Pixel centres are
    whole numbers here, and all the points lie among them."""
    sides = cast(extent, "int32")
    x, y = (row_numbers(fn.zeros(shape=sides[n : n + 1])) + 0.5 for n in (0, 1))
    if isinstance(field, Cells):
        lines = []
        for axis, centres in enumerate([x, y]):
            cells = centres[:, newaxis] / field.cell[axis] - row_numbers(field.shown)
            shown = math.clamp(cells, 0.0, 1.0) * field.shown[:, axis]
            lines.append(to_device(fn.reductions.sum(shown, axes=1) - 0.5, device))
        column = lines[1][:, newaxis]
        maps = [lines[0] + column * 0, column + lines[0] * 0]
    else:
        across = to_device(math.sin(field.across[:, newaxis] * x), device)
        down = math.sin(field.down[:, newaxis] * y)
        columns = fn.reductions.sum(field.amplitudes[:, :, :, newaxis] * down, axes=2)
        columns = to_device(columns, device)[:, :, :, newaxis]
        starts = [to_device(each - 0.5, device) for each in (x, y[:, newaxis])]
        maps = [
            reduce(add, [columns[n, i] * across[i] for i in range(WAVES)], starts[n])
            for n in (0, 1)
        ]
    return [math.min(math.max(maps[n], 0.0), extent[n] - 1) for n in (0, 1)]


def pixels_at(image: DataNode, x: DataNode, y: DataNode) -> DataNode:
    """`image[y, x]`, for whole numbers [H, W] and an image of that size, on the CPU."""
    shape = image.shape(dtype=types.INT32)
    rows = fn.reshape(image, shape=fn.stack(shape[0] * shape[1], shape[2]), layout="")
    places = fn.reshape(y * shape[1] + x, shape=[-1])
    taken = fn.sequence_rearrange(rows, new_order=places)
    return fn.reshape(taken, shape=shape, layout="HWC")


def remap_frames(frames: DataNode, maps: Sequence[DataNode], interp: Any) -> DataNode:
    """For a GPU, and uint8 or float32 frames of one channel. They share the two maps,
    which DALI does not copy. The operator leaves its result without a layout."""
    moved = fn.experimental.remap(frames, *maps, interp=interp, pixel_origin="center")
    return fn.reshape(moved, layout="FHWC")


def remap_frames_nearest(
    frames: DataNode, field: Waves | Cells, extent: DataNode, plain: bool = True
) -> DataNode:
    """Frames that are not `plain` uint8 pass through float32. The maps are rounded
    here, so that the result does not depend on how the GPU's library rounds."""
    maps = [math.floor(m + 0.5) for m in pixel_sources(field, extent, frames.device)]
    if plain:
        return remap_frames(frames, maps, types.INTERP_NN)
    floats = fn.cast(frames, dtype=types.FLOAT)
    return fn.cast_like(remap_frames(floats, maps, types.INTERP_NN), frames)


def remap_nearest(
    image: DataNode, field: Waves | Cells, extent: DataNode, dtype: Any = None
) -> DataNode:
    """For any type and any number of channels. Given the image's `dtype`, a GPU moves
    the bytes of each value, which keeps labels that are too large for a float."""
    if is_on_cpu(image):
        maps = pixel_sources(field, extent, "cpu")
        return pixels_at(image, *(fn.cast(each, dtype=types.INT32) for each in maps))
    plain = dtype is not None
    bands = fn.reinterpret(image, dtype=types.UINT8) if plain else image
    frames = remap_frames_nearest(bands_to_frames(bands), field, extent, plain)
    moved = frames_to_bands(frames)
    return fn.reinterpret(moved, dtype=dtype) if plain else moved


def remap_masks(
    masks: DataNode, field: Waves | Cells, extent: DataNode, plain: bool = True
) -> DataNode:
    """`plain` masks are uint8."""
    if not is_on_cpu(masks):
        frames = remap_frames_nearest(masks_to_frames(masks), field, extent, plain)
        return frames_to_masks(frames)
    shape = masks.shape(dtype=types.INT32)
    image = fn.transpose(fn.pad(masks, axes=0, shape=1), perm=[1, 2, 0])
    moved = fn.transpose(remap_nearest(image, field, extent), perm=[2, 0, 1])
    return fn.reshape(moved, layout="")[: shape[0]]


def remap_linear(image: DataNode, field: Waves | Cells, extent: DataNode) -> DataNode:
    """For uint8 or float32, and any number of channels."""
    maps = pixel_sources(field, extent, image.device)
    if not is_on_cpu(image):  # whose operator takes only one channel or three
        frames = remap_frames(bands_to_frames(image), maps, types.INTERP_LINEAR)
        return frames_to_bands(frames)
    last = cast(extent, "int32") - 1
    left, top = (fn.cast(math.floor(each), dtype=types.INT32) for each in maps)
    right, bottom = math.min(left + 1, last[0]), math.min(top + 1, last[1])

    def between(first: DataNode, second: DataNode, share: DataNode) -> DataNode:
        return first * (1 - share)[:, :, newaxis] + second * share[:, :, newaxis]

    upper, lower = (
        between(pixels_at(image, left, y), pixels_at(image, right, y), maps[0] - left)
        for y in (top, bottom)
    )
    return fn.cast_like(between(upper, lower, maps[1] - top), image)
