"""Colour changes of uint8 RGB, as torchvision and Albumentations define them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..plan.tensors import Scalar, as_tensor, as_vector
from .hsv import LUMA, shift_hsv
from .per_sample import for_images, for_samples

_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE = range(4)
_LEVELS = np.arange(256)


def saturation_matrix(factor: float) -> Any:
    return np.eye(3) * factor + np.array([LUMA] * 3) * (1 - factor)


def hsv_by_tables(pixels: NDArray[Any], degrees: float, saturation: Any, value: Any) -> Any:
    """`saturation` and `value` have the new level for each old one. OpenCV has 180 hues."""
    import cv2

    tables = np.stack([np.rint(_LEVELS + degrees / 2) % 180, saturation, value], -1)
    table = np.rint(tables).clip(0, 255).astype(np.uint8)[None]
    shifted = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table)
    return cv2.cvtColor(shifted, cv2.COLOR_HSV2RGB, dst=shifted)


def jittered_in_opencv(pixels: NDArray[Any], factors: NDArray[Any], uniform: NDArray[Any]) -> Any:
    import cv2

    for change in uniform.argsort().tolist():
        if (factor := float(factors[change])) == (0 if change == _HUE else 1):
            continue
        if change == _HUE:
            pixels = hsv_by_tables(pixels, factor * 360, _LEVELS, _LEVELS)
        elif change == _SATURATION:
            grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            pixels = cv2.addWeighted(pixels, factor, grey, 1 - factor, 0, dst=grey)
        else:
            centre = np.dot(cv2.mean(pixels)[:3], LUMA) if change == _CONTRAST else 0
            pixels = cv2.addWeighted(pixels, factor, pixels, 0, centre * (1 - factor))
    return pixels


def jitter_slots(factors: NDArray[Any], uniform: NDArray[Any]) -> tuple[Any, Any]:
    """Three colour matrices for before the change of hue and three for after it, each with the
    share of the mean grey that it adds. The unused ones change nothing."""
    matrices, shares = np.array([np.eye(3)] * 6, np.float32), np.zeros(6, np.float32)
    slot = 0
    for change in uniform.argsort().tolist():
        factor = factors[change]
        if change == _HUE:
            slot = 3
            continue
        matrices[slot] = saturation_matrix(factor) if change == _SATURATION else np.eye(3) * factor
        shares[slot] = 1 - factor if change == _CONTRAST else 0
        slot += 1
    return matrices, shares


def jitter_colours(image: DataNode, uniform: DataNode, **changes: Scalar) -> DataNode:
    """The `uniform` numbers put the four changes in order."""
    usual = {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}
    factors = as_vector(*(usual | changes).values())
    if is_on_cpu(image):
        return for_images(jittered_in_opencv, image, factors, uniform)
    matrices, shares = for_samples(jitter_slots, factors, uniform, outputs=2)
    for slot in range(6):
        if slot == 3 and "hue" in changes:
            image = shift_hsv(image, factors[_HUE] * 360)
        levels = fn.coord_transform(image, M=matrices[slot])
        if "contrast" in changes:
            grey = fn.reductions.sum(fn.reductions.mean(image, axes=[0, 1]) * np.array(LUMA, "f4"))
            levels = levels + grey * shares[slot]
        image = fn.reshape(fn.cast(levels, dtype=types.UINT8), layout="HWC")
    return image


def offset_hsv(
    image: DataNode,
    hue: Scalar = 0,
    saturation: Scalar = 1,
    value: Scalar = 1,
    saturation_shift: Scalar = 0,
    value_shift: Scalar = 0,
) -> DataNode:
    """Adds to the saturation and the value, after multiplying them. Grey stays grey."""

    def in_opencv(pixels: NDArray[Any], changes: NDArray[Any]) -> Any:
        saturations, values = _LEVELS * changes[1:3, None] + changes[3:, None] * 255
        saturations[0] = 0
        return hsv_by_tables(pixels, changes[0], saturations, values)

    if is_on_cpu(image):
        changes = as_vector(hue, saturation, value, saturation_shift, value_shift)
        return for_images(in_opencv, image, changes)
    levels = shift_hsv(fn.cast(image, dtype=types.FLOAT), hue)
    top, bottom = (
        reduce(levels, axes=2, keep_dims=True) for reduce in (fn.reductions.max, fn.reductions.min)
    )
    chroma = top - bottom
    depth = chroma / math.max(top, 1.0) * saturation + saturation_shift
    level = math.clamp(top * value + as_tensor(value_shift) * 255, 0.0, 255.0)
    slope = level * math.clamp(depth, 0.0, 1.0) * (chroma > 0.5) / math.max(chroma, 0.5)
    return fn.cast(level - slope * (top - levels), dtype=types.UINT8)
