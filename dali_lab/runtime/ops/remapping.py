"""Resamples pixels by a smooth warp."""

from functools import reduce
from operator import add

from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.devices import is_on_cpu, to_device
from dali_lab.runtime.geometry.displacement import WAVES, Cells, Waves
from dali_lab.runtime.plan.array_ops import cast
from dali_lab.runtime.plan.rows import row_numbers


@do_not_convert
def pixel_sources(
    field: Waves | Cells, extent: DataNode, device: str
) -> list[DataNode]:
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


@do_not_convert
def pixels_at(image: DataNode, x: DataNode, y: DataNode) -> DataNode:
    """`image[y, x]`, for whole numbers [H, W] and an image of that size, on the CPU."""
    shape = image.shape(dtype=types.INT32)
    rows = fn.reshape(image, shape=fn.stack(shape[0] * shape[1], shape[2]), layout="")
    places = fn.reshape(y * shape[1] + x, shape=[-1])
    taken = fn.sequence_rearrange(rows, new_order=places)
    return fn.reshape(taken, shape=shape, layout="HWC")


@do_not_convert
def remap_nearest(image: DataNode, field: Waves | Cells, extent: DataNode) -> DataNode:
    """For any type and any number of channels, which only the CPU can take."""
    x, y = (fn.cast(m, dtype=types.INT32) for m in pixel_sources(field, extent, "cpu"))
    return to_device(pixels_at(image.cpu(), x, y), image.device)


@do_not_convert
def remap_masks(masks: DataNode, field: Waves | Cells, extent: DataNode) -> DataNode:
    shape = masks.shape(dtype=types.INT32)
    image = fn.transpose(fn.pad(masks.cpu(), axes=0, shape=1), perm=[1, 2, 0])
    moved = fn.transpose(remap_nearest(image, field, extent), perm=[2, 0, 1])
    return to_device(fn.reshape(moved, layout="")[: shape[0]], masks.device)


@do_not_convert
def remap_linear(
    image: DataNode, field: Waves | Cells, extent: DataNode, plain: bool = True
) -> DataNode:
    """A `plain` image is RGB in uint8 or float32, which the GPU's operator takes."""
    if plain and not is_on_cpu(image):
        maps = pixel_sources(field, extent, "gpu")
        return fn.experimental.remap(image, *maps, pixel_origin="center")
    pixels, maps = image.cpu(), pixel_sources(field, extent, "cpu")
    last = cast(extent, "int32") - 1
    left, top = (fn.cast(math.floor(each), dtype=types.INT32) for each in maps)
    right, bottom = math.min(left + 1, last[0]), math.min(top + 1, last[1])

    def between(first: DataNode, second: DataNode, share: DataNode) -> DataNode:
        return first * (1 - share)[:, :, newaxis] + second * share[:, :, newaxis]

    upper, lower = (
        between(pixels_at(pixels, left, y), pixels_at(pixels, right, y), maps[0] - left)
        for y in (top, bottom)
    )
    result = fn.cast_like(between(upper, lower, maps[1] - top), pixels)
    return to_device(result, image.device)
