"""Follows an image's white through DALI's own operators and through arithmetic."""

import math
from dataclasses import replace

from ..graph.values import Value
from .types import TensorType

_USUAL_WHITES = (1.0, 255.0, 65535.0)
KEEP_LEVELS = {
    "cast", "color_twist", "copy", "crop", "erase", "flip", "gaussian_blur", "grid_mask", "hsv",
    "hue", "noise.gaussian", "pad", "reshape", "resize", "resize_crop_mirror", "rotate",
    "random_resized_crop", "saturation", "slice", "sphere", "transpose", "warp_affine", "water",
}  # fmt: skip


def usual_white(level: float) -> float | None:
    """The white that a scaled image has, if the scaling was a change of units."""
    return next((each for each in _USUAL_WHITES if math.isclose(level, each, rel_tol=0.01)), None)


def with_levels_of(found: TensorType, source: TensorType) -> TensorType:
    if found.dtype == "uint8":
        return found
    return replace(found, white=source.white_level, is_normalized=source.is_normalized)


def after_operator(path: str, found: TensorType, source: TensorType) -> TensorType:
    return with_levels_of(found, source) if path in KEEP_LEVELS else found


def after_arithmetic(name: str, values: list[Value], operands: list[TensorType]) -> float | None:
    """The white of an image that is multiplied or divided by a number, as in `image / 255`."""
    if name not in {"mul", "div"}:
        return None
    for image, number in [(0, 1), (1, 0)][: 1 + (name == "mul")]:
        white, factor = operands[image].white_level, values[number]
        if white and isinstance(factor, int | float) and factor > 0:
            return usual_white(white * factor if name == "mul" else white / factor)
    return None
