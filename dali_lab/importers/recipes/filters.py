"""Transforms that blur, sharpen and spoil the image."""

from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    FromThree,
    FromZero,
    Pair,
    Span,
    Step,
    Translation,
    UnsupportedError,
    between,
    size_of,
    written_white,
)
from dali_lab.importers.recipes.colours import _OnAnyLevels, _OnBytes, _white
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample, Wire
from dali_lab.runtime.graph.distributions import Choice, Uniform
from dali_lab.runtime.graph.values import Vector


def _odd_sizes(span: Pair) -> Choice:
    low, high = (max(int(end) | 1, 3) for end in span)
    return Choice(range(low, high + 1, 2))


def _filtered(image: Wire, weights: Wire) -> Any:
    """The weights are scaled to sum to 1."""
    return fn.filter(image, weights / fn.reductions.sum(weights))


class Blur(_OnAnyLevels):
    blur_limit: FromThree = (3, 7)

    def step(self) -> Step:
        return self.painted(
            lambda image, side: _filtered(image, fn.ones(shape=(side, side), dtype="FLOAT")),
            _odd_sizes(self.blur_limit),
        )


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
        self.differs("the streak is centred and of full length, and may differ by a pixel")
        self.differs("allow_shifted is ignored", when=self.allow_shifted)
        self.differs("direction_range is ignored", when=any(self.direction_range))
        sizes = _odd_sizes(self.blur_limit)
        reach = max(sizes.values) // 2
        x = np.arange(-reach, reach + 1, dtype=np.float32)

        def streak(image: Wire, side: Wire, angle: Any) -> Any:
            cos, sin = math.cos(angle), math.sin(angle)
            along, across = cos * x + sin * x[:, None], cos * x[:, None] - sin * x
            on_line = (abs(across) <= 0.5) & (abs(along) <= side / 2)
            return _filtered(image, fn.cast(on_line, dtype="FLOAT"))

        return self.painted(streak, sizes, between(self.angle_range, np.pi / 180))


class Sharpen(_OnBytes):
    alpha: Span = (0.2, 0.5)
    lightness: Span = (0.5, 1)
    method: str = "kernel"
    kernel_size: int = 5
    sigma: float = 1

    def step(self) -> Step:
        if self.method != "kernel":
            raise UnsupportedError('only method="kernel" has a counterpart')
        centre = np.pad(np.ones((1, 1), np.float32), 1)

        def sharpened(image: Wire, alpha: Any, lightness: Any) -> Any:
            return fn.filter(image, (1 + alpha * (8 + lightness)) * centre - alpha)

        return self.painted(sharpened, between(self.alpha), between(self.lightness))


class GaussNoise(_OnBytes):
    std_range: Span = (0.2, 0.44)
    mean_range: Span = (0, 0)
    per_channel: bool = True
    noise_scale_factor: float = 1

    def step(self) -> Step:
        if not self.per_channel or self.noise_scale_factor != 1:
            raise UnsupportedError("DALI draws noise for every channel of every pixel")
        return T.GaussianNoise(
            mean=between(self.mean_range, 255), stddev=between(self.std_range, 255)
        )


class ImageCompression(_OnBytes):
    compression_type: str = "jpeg"
    quality_range: Span = (99, 100)

    def step(self) -> Step:
        if self.compression_type != "jpeg":
            raise UnsupportedError("DALI imitates only JPEG")
        self.differs("red and blue are compressed as such, where Albumentations swaps them")
        return T.JpegCompressionDistortion(quality=between(self.quality_range))


class CoarseDropout(Translation):
    num_holes_range: tuple[int, int] = (1, 2)
    hole_height_range: Span = (0.1, 0.2)
    hole_width_range: Span = (0.1, 0.2)
    fill: float | tuple[float, ...] | str = 0
    fill_mask: Any = None

    def step(self) -> Step:
        if isinstance(self.fill, str):
            raise UnsupportedError(f"fill={self.fill!r} has no counterpart")
        if self.fill_mask is not None:
            raise UnsupportedError("fill_mask has no counterpart")
        self.differs("boxes, keypoints and masks under a hole stay as they are")
        return T.Repeat(self.computed(self._hole), self.num_holes_range)

    def _hole(self, sample: Sample) -> Sample:
        size, spans = size_of(sample), (self.hole_height_range, self.hole_width_range)
        if self.hole_height_range[1] >= 1:  # in pixels, both ends included
            sides = fn.stack(*(Uniform(int(low), int(high) + 1) for low, high in spans))
        else:
            sides = fn.stack(*map(between, spans)) * size
        shape = math.min(math.floor(sides), size)
        anchor = math.floor((size - shape + 1) * fn.stack(Uniform(0, 1), Uniform(0, 1)))
        assert not isinstance(self.fill, str)
        factor = _white(sample) / 255 if written_white(self.fill) else 1
        fill = Vector(*np.multiply(self.fill, factor).ravel())
        return T.Erase(anchor=anchor, shape=shape, axis_names="HW", fill_value=fill)(sample)
