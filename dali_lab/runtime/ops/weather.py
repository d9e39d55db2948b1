"""Shadows, fog and rain. The CPU draws each as one grey layer, which the image's device applies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu, to_device
from ..plan.tensors import Scalar
from .per_sample import for_images, for_samples, generator_from, shape_of

_FOG_RINGS = 10


def shaded(image: DataNode, light: DataNode) -> DataNode:
    """The image times a uint8 layer [H, W, 1], in which 255 stands for 1."""

    def in_opencv(pixels: NDArray[Any], layer: NDArray[Any]) -> Any:
        import cv2

        return cv2.multiply(pixels, cv2.merge([layer] * pixels.shape[2]), scale=1 / 255)

    if is_on_cpu(image):
        return for_images(in_opencv, image, light)
    return fn.cast(image * (to_device(light, image.device) / 255), dtype=types.UINT8)


def shadow_layer(
    shape: NDArray[Any],
    count: float,
    darkness: NDArray[Any],
    corners: int,
    region: Sequence[float],
    uniform: NDArray[Any],
) -> Any:
    import cv2

    height, width = shape[:2].tolist()
    start, end = (np.reshape(region, (2, 2)) * (width, height)).astype(int)
    light, generator = np.full((height, width), 255, np.uint8), generator_from(uniform)
    for each in np.resize(darkness, int(count)).tolist():
        points = generator.integers(start, np.maximum(end, start + 1), (corners, 2), np.int32)
        shadow = cv2.fillPoly(np.full_like(light, 255), [points], (round(255 * (1 - each)),))
        cv2.multiply(light, shadow, dst=light, scale=1 / 255)
    return light[..., None]


def add_shadows(image: DataNode, **arguments: Any) -> DataNode:
    names = ("count", "darkness", "corners", "region", "uniform")
    layer = for_samples(shadow_layer, shape_of(image), *map(arguments.get, names), layout="HWC")
    return shaded(image, layer)


def fog_layer(shape: NDArray[Any], density: float, opacity: float, uniform: NDArray[Any]) -> Any:
    """What shows through white discs, which lie in ever smaller rectangles around the centre."""
    import cv2

    extent, generator = shape[1::-1].astype(int), generator_from(uniform)
    cell = max(1, int(extent[0] // 3 * density))
    largest = max(2, int(extent.min() * 0.1 * density))
    discs = {
        r: cv2.circle(np.zeros((2 * r + 1,) * 2, np.uint16), (r, r), r, (1,), -1)
        for r in range(max(1, largest // 2), largest)
    }
    counts, sides = np.zeros(extent[::-1] + 2 * largest + 1, np.uint16), extent
    for _ in range(_FOG_RINGS):
        number = int(sides.prod() / cell**2 * density * 10) if sides.min() > cell else 0
        places = generator.integers(-(sides // 2), sides // 2 + 1, (number, 2))
        places += (extent - 1) // 2 + largest
        radii = generator.choice(list(discs), number).tolist()
        for (x, y), r in zip(places.tolist(), radii, strict=True):
            counts[y - r : y + r + 1, x - r : x + r + 1] += discs[r]
        sides = (sides * 0.9).astype(int)
    shown = counts[largest : largest + extent[1], largest : largest + extent[0]]
    table = 255 * (1 - opacity * density) ** np.arange(int(shown.max()) + 1)
    return np.rint(table).astype(np.uint8)[shown][..., None]


def add_fog(image: DataNode, density: Scalar, opacity: Scalar, uniform: DataNode) -> DataNode:
    shape, white = shape_of(image), types.Constant(255, types.UINT8)
    clear = for_samples(fog_layer, shape, density, opacity, uniform, layout="HWC")
    window = math.max(math.min(shape[0], shape[1]) // 30, 3) | 1
    return fn.gaussian_blur(white - shaded(white - image, clear), window_size=window)


def rain_layer(
    shape: NDArray[Any],
    slant: float,
    drops: float,
    length: float | None,
    thickness: int,
    blur: int,
    uniform: NDArray[Any],
) -> Any:
    """`drops` is their number for each row of the image."""
    import cv2

    height, width = shape[:2].tolist()
    length = max(1, height // 8) if length is None else int(length)
    room, count = (width, max(height - length, 1)), int(height * drops + 1e-3)
    starts = generator_from(uniform).integers(0, room, (count, 2))
    lines = np.stack([starts, starts + np.array([slant, length])], 1).astype(np.int32)
    layer = np.zeros((height, width), np.uint8)
    if count:
        cv2.polylines(layer, list(lines), False, (255,), thickness, cv2.LINE_4)
    return cv2.blur(layer, (blur, blur))[..., None]


def add_rain(
    image: DataNode, color: Sequence[float], brightness: Scalar, **arguments: Any
) -> DataNode:
    shares = np.resize(np.array(color, np.float32) / 255, 3)

    def in_opencv(pixels: NDArray[Any], layer: NDArray[Any], brightness: float) -> Any:
        import cv2

        drops = cv2.merge([cv2.convertScaleAbs(layer, alpha=float(each)) for each in shares])
        return cv2.convertScaleAbs(cv2.add(pixels, drops), alpha=brightness)

    names = ("slant", "drops", "length", "thickness", "blur", "uniform")
    layer = for_samples(rain_layer, shape_of(image), *map(arguments.get, names), layout="HWC")
    if is_on_cpu(image):
        return for_images(in_opencv, image, layer, brightness)
    wet = math.min(image + to_device(layer, image.device) * shares, 255.0)
    return fn.cast(wet * brightness, dtype=types.UINT8)
