"""True HSV, and the colour changes that build on it. DALI's `hsv` works in YIQ."""

from collections.abc import Sequence

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..plan.array_ops import Math, cast, concatenate, stack
from ..plan.planned import Planned
from ..plan.tensors import Scalar, as_tensor, as_vector
from .hsv_numpy import shift_hsv_in_numpy

LEAST_PIXELS_FOR_NUMPY = 100 * 100
LUMA = (0.2989, 0.587, 0.114)


def split_hue(hue: Scalar) -> tuple[list[DataNode], DataNode]:
    """A third of a turn only moves the channels round. Gives the old channel for each
    new one, and the rest of the turn, from -1 to 1 sixths."""
    thirds = Math.floor(as_tensor(hue) / 120 + 0.5)
    channels = [channel - thirds for channel in range(3)]
    order = [cast(each - 3 * Math.floor(each / 3), "int32") for each in channels]
    return order, as_tensor(hue) / 60 - 2 * thirds


def plane_at(planes: DataNode, place: DataNode) -> DataNode:
    """[1, H, W] of [C, H, W]. This operator copies faster than indexing does."""
    frames = fn.reshape(planes, layout="FHW")
    return fn.sequence_rearrange(frames, new_order=place[newaxis])


def hsv_levels(
    planes: DataNode, hue: Scalar, saturation: Scalar, value: Scalar, white: float
) -> list[DataNode]:
    """The new red, green and blue, as floats [1, H, W].

    Each channel lies some depth below the largest. A turn of the hue changes that depth
    by the chroma for each sixth, in the direction that the other two channels tell.
    """
    order, sixths = split_hue(hue)
    red, green, blue = channels = [plane_at(planes, place) for place in order]
    top = math.max(math.max(red, green), blue)
    bottom = math.min(math.min(red, green), blue)
    chroma = top - bottom
    turn = chroma * sixths
    # The largest and the middle channel, added up.
    upper = red * 1.0 + green + blue - bottom
    half_depth, half_chroma = (upper + turn) * 0.5, chroma * 0.5
    level = math.min(top * as_tensor(value), float(white))
    reach = math.max(top * (0.5 / Math.max(as_tensor(saturation), 1e-9)), half_chroma)
    slope = level / math.max(reach, 1e-20)
    results = []
    for n, channel in enumerate(channels):
        depth = half_depth - channel - turn * (channels[n - 1] > channels[n - 2])
        results.append(level - slope * math.min(math.max(depth, 0.0), half_chroma))
    return results


def joined_planes(planes: Sequence[DataNode]) -> DataNode:
    return fn.reshape(fn.cat(*planes), layout="CHW")


def shift_hsv(
    image: DataNode,
    hue: Scalar = 0,
    saturation: Scalar = 1,
    value: Scalar = 1,
    white: float = 255,
) -> DataNode:
    planes = fn.transpose(image, perm=[2, 0, 1])
    levels = joined_planes(hsv_levels(planes, hue, saturation, value, white))
    return fn.cast_like(fn.transpose(levels, perm=[1, 2, 0]), image)


def shift_hsv_to_planes(
    image: DataNode,
    extent: DataNode,
    uses_python: bool,
    hue: Scalar = 0,
    saturation: Scalar = 1,
    value: Scalar = 1,
) -> DataNode:
    """For uint8. On the CPU the result is CHW, and may be floats, since DALI rounds
    slowly there.

    A pipeline that `uses_python` for its records loses nothing by calling NumPy here.
    Any other stays serialisable.
    """
    if not is_on_cpu(image):
        return shift_hsv(image, hue, saturation, value)
    if uses_python and suits_numpy(extent):
        size = image.shape(dtype=types.FLOAT)[1::-1]
        layout = concatenate(size, np.zeros(5, np.float32), size)
        return shift_pieces(layout, [image], hue, saturation, value)
    planes = fn.crop_mirror_normalize(image, dtype=types.UINT8)
    return joined_planes(hsv_levels(planes, hue, saturation, value, 255))


def suits_numpy(extent: DataNode) -> bool:
    is_fixed = isinstance(extent, Planned) and not extent.plan
    return not (is_fixed and extent.example.prod() < LEAST_PIXELS_FOR_NUMPY)


def shift_pieces(
    layout: DataNode,
    pieces: Sequence[DataNode],
    hue: Scalar = 0,
    saturation: Scalar = 1,
    value: Scalar = 1,
) -> DataNode:
    order, sixths = split_hue(hue)
    factors = as_vector(sixths, saturation, value)
    return shift_hsv_in_numpy(stack(*order), factors, layout, pieces)


def distort_colours(
    image: DataNode, factors: DataNode, order: DataNode, white: float = 255
) -> DataNode:
    """`factors` and `order` are from `photometric_factors`."""

    def blended(levels: DataNode, base: DataNode, factor: DataNode) -> DataNode:
        mixed = levels * factor + base * (1 - factor)
        return math.min(math.max(mixed, 0.0), float(white))

    def grey(levels: DataNode) -> DataNode:
        red, green, blue = (levels[n : n + 1] * LUMA[n] for n in range(3))
        return red + green + blue

    def contrasted(levels: DataNode, factor: DataNode) -> DataNode:
        return blended(levels, fn.reductions.mean(grey(levels)), factor)

    levels = math.min(fn.transpose(image, perm=[2, 0, 1]) * factors[0], float(white))
    levels = contrasted(levels, factors[1])
    levels = blended(levels, grey(levels), factors[2])
    levels = joined_planes(hsv_levels(levels, factors[3] * 360, 1, 1, white))
    frames = fn.reshape(contrasted(levels, factors[4]), layout="FHW")
    planes = fn.sequence_rearrange(frames, new_order=order)
    return fn.cast_like(fn.transpose(planes, perm=[1, 2, 0], output_layout="HWC"), image)
