"""Notices 16-bit images that would keep few of their levels in 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .images import opened_image

# Sensors of 10, 12 and 14 bits stay below this level.
DIM_LEVEL = 2**14


def loses_its_levels(pixels: NDArray[Any]) -> bool:
    """Whether 16-bit pixels are dim, or have their detail in a narrow band of levels,
    as those of a thermal camera do."""
    low, high = int(pixels.min()), int(pixels.max())
    is_narrow = 32 < high - low < DIM_LEVEL // 4 and len(np.unique(pixels)) > 32
    return is_narrow or (high < DIM_LEVEL and bool((pixels % 257).any()))


def deep_pixels(image: str | bytes) -> NDArray[Any]:
    """Pillow gives only the upper 8 bits of 16-bit colour, so those stand mid-way."""
    with opened_image(image) as opened:
        if opened.mode.startswith("I"):
            return np.asarray(opened)
        upper = np.asarray(opened.convert("RGB"), np.uint16)
    return np.where(upper, upper * 256 + 128, 0)


def is_crushed_by_8_bits(image: str | bytes) -> bool:
    return loses_its_levels(deep_pixels(image))


def uses_all_16_bits(image: str | bytes) -> bool:
    pixels = deep_pixels(image)
    return bool(pixels.max() >= DIM_LEVEL) and not loses_its_levels(pixels)
