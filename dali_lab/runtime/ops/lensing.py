"""Resamples pixels through a lens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu, to_device
from ..geometry.lenses import Lens
from ..plan.array_ops import cast
from ..plan.rows import row_numbers
from . import remapping
from .per_sample import for_images
from .resampling import bands_to_frames, frames_to_bands, frames_to_masks, masks_to_frames


def remapped_in_opencv(
    pixels: NDArray[Any], radius: Any, factors: Any, fill: Sequence[float], nearest: bool
) -> Any:
    import cv2

    height, width, channels = pixels.shape
    camera = np.array(
        [[radius[0], 0, (width - 1) / 2], [0, radius[1], (height - 1) / 2], [0, 0, 1]]
    )
    coefficients = np.array([*factors, 0, 0], float)
    x, y = cv2.initUndistortRectifyMap(
        camera, coefficients, np.eye(3), camera, (width, height), cv2.CV_32FC1
    )
    flag, colour = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR, np.resize(fill, 4).tolist()
    parts = [
        cv2.remap(pixels[..., n : n + 4], x, y, flag, None, cv2.BORDER_CONSTANT, colour)
        for n in range(0, channels, 4)
    ]
    return parts[0] if len(parts) == 1 else np.dstack(parts)


def lens_sources(lens: Lens, extent: DataNode, device: str) -> tuple[list[DataNode], DataNode]:
    """As `pixel_sources`, and [H, W] flags for the pixels whose source is in the image."""
    sides = cast(extent, "int32")
    x, y = (row_numbers(fn.zeros(shape=sides[n : n + 1])) + 0.5 - extent[n] / 2 for n in (0, 1))
    offsets = [to_device(x, device), to_device(y[:, newaxis], device)]
    across, down = (offsets[n] / lens.radius[n] for n in (0, 1))
    square = across * across + down * down
    growth = 1 + square * (lens.factors[0] + square * lens.factors[1])
    x, y = (each * growth for each in offsets)
    inside = (math.abs(x) <= extent[0] / 2) & (math.abs(y) <= extent[1] / 2)
    last = extent - 1
    return [math.clamp(z + last[n] / 2, 0.0, last[n]) for n, z in enumerate((x, y))], inside


def look_through_lens(
    image: DataNode, lens: Lens, extent: DataNode, fill: Sequence[float], nearest: bool = False
) -> DataNode:
    """For uint8 or float32, and any number of channels."""
    if is_on_cpu(image):
        return for_images(remapped_in_opencv, image, lens.radius, lens.factors, fill, nearest)
    maps, inside = lens_sources(lens, extent, image.device)
    maps = [math.floor(each + 0.5) for each in maps] if nearest else maps
    interp = types.INTERP_NN if nearest else types.INTERP_LINEAR
    moved = frames_to_bands(remapping.remap_frames(bands_to_frames(image), maps, interp))
    colour = fn.cast_like(types.Constant(np.array(fill, np.float32), device=image.device), image)
    inside = inside[:, :, newaxis]
    return fn.reshape(moved * inside + (inside == 0) * colour, layout="HWC")


def labels_through_lens(image: DataNode, lens: Lens, extent: DataNode, fill: int) -> DataNode:
    """For int32 [H, W, 1], which moves as its four bytes."""
    parts = [*map(float, np.int32(fill).tobytes())]
    moved = look_through_lens(fn.reinterpret(image, dtype=types.UINT8), lens, extent, parts, True)
    return fn.reinterpret(moved, dtype=types.INT32)


def masks_through_lens(masks: DataNode, lens: Lens, extent: DataNode) -> DataNode:
    bands = frames_to_bands(masks_to_frames(masks))
    return frames_to_masks(bands_to_frames(look_through_lens(bands, lens, extent, [0], True)))
