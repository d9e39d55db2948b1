"""Steps that give each level a new one, whatever the other pixels are."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..plan.tensors import Scalar, as_tensor, as_vector
from .per_sample import for_images


def looked_up(pixels: NDArray[Any], table: NDArray[Any]) -> Any:
    import cv2

    return cv2.LUT(pixels, table)


def by_table(image: DataNode, operator: Callable[..., DataNode], **arguments: Any) -> DataNode:
    """For uint8. The CPU applies the operator to the 256 levels alone, and looks the pixels up."""
    if not is_on_cpu(image):
        return operator(image, **arguments)
    levels = types.Constant(np.arange(256, dtype=np.uint8)[None, :, None], device="cpu")
    return for_images(looked_up, image, operator(levels, **arguments))


def apply_gamma(image: DataNode, gamma: Scalar, white: float) -> DataNode:
    """Whole levels are rounded down, as Albumentations does."""
    levels = math.fpow(math.max(image / float(white), 0.0), as_tensor(gamma)) * float(white)
    return fn.cast_like(levels if white == 1 else math.floor(levels + 1e-3), image)


def shift_channels(
    image: DataNode, red: Scalar, green: Scalar, blue: Scalar, white: float
) -> DataNode:
    """The shifts are in levels of 255."""
    levels = image + as_vector(red, green, blue) * (white / 255)
    return fn.cast_like(math.clamp(levels, 0.0, float(white)), image)


def invert_above(image: DataNode, threshold: Scalar, white: float) -> DataNode:
    is_bright = image >= as_tensor(threshold) * float(white)
    return fn.cast_like(image + is_bright * (float(white) - 2.0 * image), image)


def keep_bits(image: DataNode, bits: Scalar) -> DataNode:
    return image & fn.cast(256 - math.fpow(2.0, 8 - as_tensor(bits)), dtype=types.UINT8)
