"""Blurs and other steps that mix each pixel with its neighbours."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..geometry.matrices import affine_matrix
from ..geometry.steps import Step, extent_of
from ..plan.array_ops import Math, cast
from ..plan.tensors import Scalar, Vector, as_tensor, swapped
from .per_sample import for_images, for_samples
from .resampling import warp

_CENTRE = np.pad(np.ones((1, 1), np.float32), 1)


def box_blur(image: DataNode, size: Scalar) -> DataNode:
    def in_opencv(pixels: NDArray[Any], side: float) -> Any:
        import cv2

        return cv2.blur(pixels, (int(side), int(side)))

    if is_on_cpu(image):
        return for_images(in_opencv, image, size)
    ones = fn.ones(shape=cast(swapped(size), "int32"), dtype=types.FLOAT)
    return fn.filter(image, ones / (size * size))


def streak_kernel(size: float, angle: float, direction: float, shift: NDArray[Any]) -> Any:
    """Equal weights on a line. A `direction` of 1 or -1 leaves only one half of it."""
    side, reach, radians = int(size), int(size) // 2, math.radians(angle)
    along = np.linspace(-reach * (1 - max(direction, 0)), reach * (1 + min(direction, 0)), side)
    points = np.outer([math.cos(radians), math.sin(radians)], along) + reach
    x, y = np.rint(points + shift[:, None] * reach / 2).clip(0, side - 1).astype(int)
    kernel = np.zeros((side, side), np.float32)
    kernel[y, x] = 1
    return kernel / kernel.sum()


def motion_blur(
    image: DataNode, size: Scalar, angle: Scalar, direction: Scalar, uniform: DataNode | None
) -> DataNode:
    """Without `uniform` numbers, the streak is not shifted."""
    shift = as_tensor([0, 0]) if uniform is None else uniform * 2 - 1
    return fn.filter(image, for_samples(streak_kernel, size, angle, direction, shift))


def disc_kernel(radius: int, softness: float) -> Any:
    import cv2

    window = 3 if radius <= 8 else 5
    # The blur mirrors at the kernel's edge, which a disc of 8 pixels or more touches.
    reach = radius + 2 if radius < 7 else max(radius, 8)
    squares = np.arange(-reach, reach + 1) ** 2
    disc = (squares + squares[:, None] <= radius**2).astype(np.float32)
    return cv2.GaussianBlur(disc / disc.sum(), (window, window), softness)


def defocus(image: DataNode, radius: Scalar, softness: Scalar) -> DataNode:
    def in_opencv(pixels: NDArray[Any], kernel: NDArray[Any]) -> Any:
        import cv2

        return cv2.filter2D(pixels, -1, kernel)

    kernel = for_samples(disc_kernel, cast(as_tensor(radius), "int32"), softness)
    return for_images(in_opencv, image, kernel) if is_on_cpu(image) else fn.filter(image, kernel)


def sharpen_by_laplacian(image: DataNode, alpha: Scalar, lightness: Scalar) -> DataNode:
    alpha = as_tensor(alpha)
    return fn.filter(image, (1 + alpha * (8 + lightness)) * _CENTRE - alpha)


def median_of_windows(pixels: NDArray[Any], window: NDArray[Any]) -> Any:
    """The edge pixels repeat, as on a GPU."""
    import cv2

    width, height = window.tolist()
    if width % 2 == 0 or height % 2 == 0:
        raise ValueError(f"window_size needs odd numbers, not ({width}, {height}).")
    suits = pixels.dtype == np.uint8 or width <= 5
    if width == height and suits and pixels.shape[2] in (1, 3, 4):
        return cv2.medianBlur(pixels, width)
    padded = np.pad(pixels, [(height // 2,) * 2, (width // 2,) * 2, (0, 0)], "edge")
    rows = sliding_window_view(padded, (height, width), (0, 1))
    return np.array([np.median(row, (2, 3)) for row in rows], pixels.dtype)


def median_blur(image: DataNode, window_size: Vector) -> DataNode:
    """`window_size` is (width, height), or one number for both."""
    window = cast(swapped(window_size)[::-1], "int32")
    if is_on_cpu(image):
        return for_images(median_of_windows, image, window)
    return fn.experimental.median_blur(image, window_size=window)


def downscale(image: DataNode, scale: Scalar, interp_type: Any, plain: bool = True) -> DataNode:
    """The nearest pixel is taken as OpenCV takes it, at the top left of each block."""
    extent = extent_of(image)
    smaller = Math.max(Math.floor(extent * scale + 0.5), 1.0)
    if interp_type != types.INTERP_NN:
        options = {"interp_type": interp_type, "antialias": False}
        return fn.resize(
            fn.resize(image, size=smaller[::-1], **options), size=extent[::-1], **options
        )
    for zoom, size in ((swapped(scale), smaller), (extent / smaller, extent)):
        matrix = affine_matrix(zoom * np.eye(2, dtype=np.float32), 0.5 - zoom * 1e-3)
        image = warp(image, Step(matrix, size), nearest=True, plain=plain)
    return image
