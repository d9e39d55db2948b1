"""Transforms that blur and sharpen the image, or lose its detail."""

from typing import Any

import numpy as np
from pydantic import Field

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundZero,
    FromOne,
    FromThree,
    FromZero,
    Pair,
    Span,
    Step,
    UnsupportedError,
    between,
    whole_between,
)
from dali_lab.importers.recipes.colours import _OnAnyLevels, _OnBytes
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Wire
from dali_lab.runtime.graph.distributions import Choice, Uniform

_ZOOMS = 10
_FILTERS = {0: "INTERP_NN", 1: "INTERP_LINEAR", 2: "INTERP_CUBIC"}


def _odd_sizes(span: Pair) -> range:
    low, high = (max(int(end) | 1, 3) for end in span)
    return range(low, high + 1, 2)


def _odd_span(span: Pair) -> Any:
    sizes = _odd_sizes(span)
    return whole_between((sizes[0], sizes[-1]))


def _offsets(sizes: range) -> tuple[Any, Any, Any]:
    """The x and the y of each place in the largest kernel, and the larger of their magnitudes."""
    y, x = np.indices((sizes[-1],) * 2, np.float32) - sizes[-1] // 2
    return x, y, np.maximum(abs(x), abs(y))


def _filtered(image: Wire, weights: Wire) -> Any:
    """The weights are scaled to sum to 1."""
    return fn.filter(image, weights / fn.reductions.sum(weights))


class Blur(_OnAnyLevels):
    blur_limit: FromThree = (3, 7)

    def step(self) -> Step:
        return T.Blur(_odd_span(self.blur_limit))


class MedianBlur(_OnBytes):
    blur_limit: FromThree = (3, 7)

    def step(self) -> Step:
        sizes = _odd_sizes(self.blur_limit)
        return T.MedianBlur(Choice(sizes) if len(sizes) > 1 else sizes[0])


class Defocus(_OnAnyLevels):
    radius: FromOne = (3, 10)
    alias_blur: FromZero = (0.1, 0.5)

    def step(self) -> Step:
        return T.Defocus(whole_between(self.radius), between(self.alias_blur))


class GaussianBlur(_OnAnyLevels):
    blur_limit: FromZero = (0, 0)
    sigma_limit: FromZero = (0.5, 3)

    def step(self) -> Step:
        low, high = map(int, self.blur_limit)
        # An even size grows by one, and 0 follows from sigma.
        sizes = [size and size | 1 for size in range(low, high + 1)]
        window = Choice(sizes) if low < high else sizes[0] or None
        if not any(self.sigma_limit) and not low:
            raise ValueError("sigma_limit and blur_limit cannot both be 0")
        return T.GaussianBlur(sigma=between(self.sigma_limit), window_size=window)


class MotionBlur(_OnAnyLevels):
    blur_limit: FromThree = (3, 7)
    allow_shifted: bool = True
    angle_range: Span = (0, 360)
    direction_range: Span = (-1, 1)

    def step(self) -> Step:
        return T.MotionBlur(
            _odd_span(self.blur_limit),
            angle=between(self.angle_range),
            direction=between(self.direction_range),
            allow_shifted=self.allow_shifted,
        )


class AdvancedBlur(_OnAnyLevels):
    blur_limit: FromThree = (3, 7)
    sigma_x_limit: FromZero = (0.2, 1)
    sigma_y_limit: FromZero = (0.2, 1)
    rotate_limit: AroundZero = (-90, 90)
    beta_limit: FromZero = (0.5, 8)
    noise_limit: FromZero = (0.9, 1.1)

    def step(self) -> Step:
        self.differs("the kernel has no noise of its own", when=self.noise_limit != (1, 1))
        if not 0.8 <= self.noise_limit[0] / self.noise_limit[1] <= 1:
            raise UnsupportedError("so much noise in the kernel has no counterpart")
        sizes, (least, most) = _odd_sizes(self.blur_limit), self.beta_limit
        x, y, reach = _offsets(sizes)

        def blurred(image: Wire, size: Wire, across: Any, down: Any, angle: Any, side: Wire) -> Any:
            cos, sin = math.cos(angle), math.sin(angle)
            square = ((cos * x + sin * y) / across) ** 2 + ((cos * y - sin * x) / down) ** 2
            beta = 1 + math.max(side, 0.0) * (most - 1) + math.min(side, 0.0) * (1 - least)
            return _filtered(image, math.exp(-0.5 * square**beta) * (size / 2 > reach))

        sigmas = map(between, (self.sigma_x_limit, self.sigma_y_limit))
        angle = between(self.rotate_limit, np.pi / 180)
        return self.painted(blurred, Choice(sizes), *sigmas, angle, Uniform(-1, 1))


class RingingOvershoot(_OnBytes):
    blur_limit: FromThree = (7, 15)
    cutoff: Span = (np.pi / 4, np.pi / 2)

    def step(self) -> Step:
        sizes = _odd_sizes(self.blur_limit)
        x, y, reach = _offsets(sizes)
        # The kernel is J1(z) / z, the mean of cos(z * cos(t)) * sin(t)**2 over half a turn.
        turn = (np.arange(32, dtype=np.float32)[:, None, None] + 0.5) * np.float32(np.pi / 32)
        phases, weights = np.hypot(x, y) * np.cos(turn), np.sin(turn) ** 2

        def rung(image: Wire, size: Wire, cutoff: Any) -> Any:
            waves = math.cos(math.mul(cutoff, phases)) * weights
            return _filtered(image, fn.reductions.sum(waves, axes=0) * (size / 2 > reach))

        return self.painted(rung, Choice(sizes), between(self.cutoff))


class ZoomBlur(_OnBytes):
    max_factor: FromOne = (1, 1.31)
    step_factor: FromZero = (0.01, 0.03)

    def step(self) -> Step:
        self.differs(f"it blends {_ZOOMS} even zooms, whatever step_factor is")

        def blurred(image: Wire, most: Any) -> Any:
            centre, total = image.shape(dtype="FLOAT")[1::-1] / 2, fn.cast(image, dtype="FLOAT")
            for number in range(1, _ZOOMS):
                zoom = 1 + (most - 1) * ((number - 0.5) / _ZOOMS)
                matrix = fn.transforms.scale(scale=(zoom, zoom), center=centre)
                total = total + fn.warp_affine(image, matrix=matrix, inverse_map=False)
            return fn.cast(total / _ZOOMS, dtype="UINT8")

        return self.painted(blurred, between(self.max_factor))


class Sharpen(_OnBytes):
    alpha: Span = (0.2, 0.5)
    lightness: Span = (0.5, 1)
    method: str = "kernel"
    kernel_size: int = 5
    sigma: float = 1

    def step(self) -> Step:
        if self.method != "kernel":
            raise UnsupportedError('only method="kernel" has a counterpart')
        return T.Sharpen(between(self.alpha), between(self.lightness))


class Emboss(_OnBytes):
    alpha: Span = (0.2, 0.5)
    strength: Span = (0.2, 0.7)

    def step(self) -> Step:
        y, x = np.indices((3, 3), np.float32) - 1
        centre, slope = (x == y) & (x == 0), np.sign(x + y)

        def embossed(image: Wire, alpha: Any, strength: Any) -> Any:
            relief = math.mul(strength, slope) + slope * (x == y)
            return fn.filter(image, relief * alpha + centre.astype(np.float32))

        return self.painted(embossed, between(self.alpha), between(self.strength))


class UnsharpMask(_OnBytes):
    blur_limit: FromThree = (3, 7)
    sigma_limit: FromZero = (0, 0)
    alpha: Span = (0.2, 0.5)
    threshold: int = 10

    def step(self) -> Step:
        def sharpened(image: Wire, size: Wire, sigma: Any, alpha: Any) -> Any:
            window = {"window_size": size, "sigma": sigma, "dtype": "FLOAT"}
            detail = image - fn.gaussian_blur(image, **window)
            is_edge = fn.cast(abs(detail) > self.threshold, dtype="FLOAT")
            change = math.clamp(image + detail * alpha, 0.0, 255.0) - image
            return fn.cast(image + change * fn.gaussian_blur(is_edge, **window), dtype="UINT8")

        sizes = Choice(_odd_sizes(self.blur_limit))
        return self.painted(sharpened, sizes, between(self.sigma_limit), between(self.alpha))


class Downscale(_OnAnyLevels):
    scale_range: Span = (0.25, 0.25)
    interpolation_pair: dict[str, int] = Field({"upscale": 0, "downscale": 0})

    def step(self) -> Step:
        first, *others = set(self.interpolation_pair.values())
        if others or first not in _FILTERS:
            raise UnsupportedError("it needs nearest, linear or cubic interpolation both ways")
        self.differs("DALI's filter is not quite OpenCV's", when=first)
        return T.Downscale(between(self.scale_range), interp_type=_FILTERS[first])


class ImageCompression(_OnBytes):
    compression_type: str = "jpeg"
    quality_range: Span = (99, 100)

    def step(self) -> Step:
        if self.compression_type != "jpeg":
            raise UnsupportedError("DALI imitates only JPEG")
        self.differs("red and blue are compressed as such, where Albumentations swaps them")
        return T.JpegCompressionDistortion(quality=between(self.quality_range))
