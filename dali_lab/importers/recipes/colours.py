"""Transforms of each pixel's colour, and of the image's format."""

from itertools import permutations
from typing import Any, ClassVar, Literal

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundOne,
    AroundZero,
    FromOne,
    Span,
    Step,
    Translation,
    UnsupportedError,
    between,
    whole_between,
)
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample, Wire
from dali_lab.runtime.graph.distributions import Choice, Normal, Subset

_SEPIA = (0.393, 0.769, 0.189, 0.349, 0.686, 0.168, 0.272, 0.534, 0.131)


class _OnBytes(Translation):
    needs_uint8: ClassVar[bool] = True


class _OnAnyLevels(_OnBytes):
    suits_floats: ClassVar[bool] = True


def _bytes(levels: Wire) -> Wire:
    result: Wire = fn.cast(levels, dtype="UINT8")
    return result


def _white(sample: Sample) -> float:
    image = sample._type.fields["image"]
    return image.white_level or (1 if "float" in (image.dtype or "") else 255)


def _mixed(image: Wire, matrix: Any) -> Wire:
    """Each pixel times a 3x3 matrix."""
    result: Wire = fn.reshape(fn.coord_transform(image, M=matrix, dtype="UINT8"), layout="HWC")
    return result


class RandomBrightnessContrast(_OnAnyLevels):
    brightness_limit: AroundZero = (-0.2, 0.2)
    contrast_limit: AroundZero = (-0.2, 0.2)
    brightness_by_max: bool = True
    ensure_safe_range: bool = False

    def step(self) -> Step:
        if self.ensure_safe_range:
            raise UnsupportedError("ensure_safe_range=True has no counterpart")
        shift = between(self.brightness_limit)
        return T.BrightnessContrast(
            brightness=between(self.contrast_limit, plus=1),
            brightness_shift=shift
            if self.brightness_by_max
            else lambda sample: fn.reductions.mean(sample.image) / _white(sample) * shift,
        )


class HueSaturationValue(_OnBytes):
    hue_shift_limit: AroundZero = (-20, 20)
    sat_shift_limit: AroundZero = (-30, 30)
    val_shift_limit: AroundZero = (-20, 20)

    def step(self) -> Step:
        return T.HueSaturationValue(
            between(self.hue_shift_limit, 2),  # OpenCV counts hue in steps of two degrees.
            saturation_shift=between(self.sat_shift_limit, 1 / 255),
            value_shift=between(self.val_shift_limit, 1 / 255),
        )


class ColorJitter(_OnBytes):
    brightness: AroundOne = (0.8, 1.2)
    contrast: AroundOne = (0.8, 1.2)
    saturation: AroundOne = (0.8, 1.2)
    hue: AroundZero = (-0.5, 0.5)

    def step(self) -> Step:
        return T.ColorJitter(**{name: between(span) for name, span in self})


class RGBShift(_OnBytes):
    r_shift_limit: AroundZero = (-20, 20)
    g_shift_limit: AroundZero = (-20, 20)
    b_shift_limit: AroundZero = (-20, 20)
    # Saved, but derived from the above.
    approximation: Any = None
    noise_params: Any = None
    noise_type: Any = None
    spatial_mode: Any = None

    def step(self) -> Step:
        spans = self.r_shift_limit, self.g_shift_limit, self.b_shift_limit
        # A range within 1 is a share of 255.
        shifts = [between(span, 255.0 if max(map(abs, span)) <= 1 else 1.0) for span in spans]
        return T.RGBShift(*shifts)


class RandomGamma(_OnBytes):
    gamma_limit: FromOne = (80, 120)

    def step(self) -> Step:
        return T.RandomGamma(between(self.gamma_limit, 0.01))


class RandomToneCurve(_OnBytes):
    scale: float = 0.1
    per_channel: bool = False

    def step(self) -> Step:
        def curved(image: Wire, *heights: Any) -> Wire:
            low, high = (math.clamp(fn.stack(*heights[n::2]), 0.0, 1.0) for n in (0, 1))
            share = image / 255
            rest = 1 - share
            return _bytes((3 * rest * (rest * low + share * high) + share * share) * share * 255)

        means = [0.25, 0.75] * (3 if self.per_channel else 1)
        return self.painted(curved, *(Normal(x, self.scale) if self.scale else x for x in means))


class ChannelDropout(_OnBytes):
    channel_drop_range: Span = (1, 1)
    fill: int = 0

    def step(self) -> Step:
        low, high = map(int, self.channel_drop_range)
        return self.painted(
            lambda image, dropped: _bytes(image * (dropped == 0) + dropped * self.fill),
            Subset(3, (low, high)),
        )


class ToRGB(Translation):
    num_output_channels: int = 3

    def step(self) -> Step:
        def as_rgb(sample: Sample) -> Sample:
            if sample._type.fields["image"].channels != 1:
                return sample
            return sample.replace(image=fn.cat(*[sample.image] * self.num_output_channels, axis=2))

        return self.computed(as_rgb)


class ToGray(_OnAnyLevels):
    method: str = "weighted_average"
    num_output_channels: int = 3

    def step(self) -> Step:
        if (self.method, self.num_output_channels) != ("weighted_average", 3):
            raise UnsupportedError("only the weighted average, in 3 channels, has a counterpart")
        return T.Grayscale()


class ToSepia(_OnBytes):
    def step(self) -> Step:
        return self.painted(_mixed, _SEPIA)


class ChannelShuffle(_OnBytes):
    def step(self) -> Step:
        orders = [np.eye(3)[list(order)].ravel() for order in permutations(range(3))]
        return self.painted(
            lambda image, order: _mixed(image, fn.reshape(order, shape=(3, 3))), Choice(orders)
        )


class InvertImg(_OnBytes):
    def step(self) -> Step:
        return T.Solarize(0)


class Solarize(_OnBytes):
    threshold_range: Span = (0.5, 0.5)

    def step(self) -> Step:
        return T.Solarize(between(self.threshold_range))


class Posterize(_OnBytes):
    num_bits: Span | list[Any] = (4, 4)

    def step(self) -> Step:
        if isinstance(self.num_bits, list) and len(self.num_bits) != 2:
            raise UnsupportedError("bits for each channel have no counterpart")
        return T.Posterize(whole_between((self.num_bits[0], self.num_bits[1])))


class CLAHE(_OnBytes):
    clip_limit: FromOne = (1, 4)
    tile_grid_size: tuple[int, int] = (8, 8)

    def step(self) -> Step:
        (low, high), (across, down) = self.clip_limit, self.tile_grid_size
        if low == high:
            return T.Clahe(clip_limit=low, tiles_x=across, tiles_y=down)
        self.differs("clip_limit is one of four even values in its range")
        limits = (low + (high - low) * share for share in (0.125, 0.375, 0.625, 0.875))
        return T.OneOf([T.Clahe(clip_limit=x, tiles_x=across, tiles_y=down) for x in limits])


class AutoContrast(_OnBytes):
    cutoff: float = 0
    ignore: int | None = None
    method: Literal["cdf", "pil"] = "cdf"

    def step(self) -> Step:
        if self.cutoff or self.ignore is not None:
            raise UnsupportedError("cutoff and ignore have no counterpart")
        self.differs("white counts in the histogram, where Albumentations leaves it out")
        return T.Equalize() if self.method == "cdf" else T.AutoContrast()


class Equalize(_OnBytes):
    mode: str = "cv"
    by_channels: bool = True
    mask: Any = None
    mask_params: Any = None

    def step(self) -> Step:
        if self.mask is not None or not self.by_channels:
            raise UnsupportedError("DALI equalises each channel, over the whole image")
        self.differs("it uses OpenCV's formula, not Pillow's", when=self.mode != "cv")
        return T.Equalize()


class Normalize(Translation):
    mean: float | tuple[float, ...] | None = (0.485, 0.456, 0.406)
    std: float | tuple[float, ...] | None = (0.229, 0.224, 0.225)
    max_pixel_value: float | None = 255
    normalization: str = "standard"

    def step(self) -> Step:
        if self.normalization != "standard":
            raise UnsupportedError(f"normalization={self.normalization!r} has no counterpart")
        if self.mean is None or self.std is None or self.max_pixel_value is None:
            raise ValueError("it needs mean, std and max_pixel_value")
        mean, std = (np.multiply(each, self.max_pixel_value) for each in (self.mean, self.std))
        # Any other max_pixel_value was chosen for the data, and holds as it is.
        white = 255 if self.max_pixel_value == 255 and mean.max() <= 255 >= std.max() else None
        return T.Normalize(mean.round(6).tolist(), std.round(6).tolist(), white=white)


class ToFloat(_OnBytes):
    max_value: float | None = None

    def step(self) -> Step:
        return T.Normalize(0, self.max_value or 255)


class FromFloat(Translation):
    dtype: str = "uint8"
    max_value: float | None = None

    def step(self) -> Step:
        if self.dtype != "uint8":
            raise UnsupportedError("only uint8 has a counterpart")
        return self.painted(lambda image: _bytes(image * float(self.max_value or 255)))


class ToTensorV2(Translation):
    transpose_mask: bool = False

    def step(self) -> Step:
        return self.painted(lambda image: fn.transpose(image, perm=(2, 0, 1)))
