"""Transforms of each pixel's colour, and of the image's format."""

from itertools import permutations
from typing import Any, ClassVar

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
)
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample, Wire
from dali_lab.runtime.graph.distributions import Choice

_LUMA = (0.299, 0.587, 0.114)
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
        # OpenCV counts hue in steps of two degrees, which is 30 to a sixth of the circle.
        if not any((*self.sat_shift_limit, *self.val_shift_limit)):
            return T.HueSaturationValue(between(self.hue_shift_limit, 2))
        hue = between(self.hue_shift_limit, 1 / 30)
        saturation, value = between(self.sat_shift_limit, 1 / 255), between(self.val_shift_limit)
        return self.painted(_shifted_hsv, hue, saturation, value)


def _shifted_hsv(image: Wire, hue: Any, saturation: Any, value: Any) -> Wire:
    """It adds to the saturation and the value, which `T.HueSaturationValue` multiplies."""
    levels = fn.cast(image, dtype="FLOAT")
    red, green, blue = (levels[:, :, channel : channel + 1] for channel in range(3))
    larger, smaller = math.max(green, blue), math.min(green, blue)
    top, bottom = math.max(red, larger), math.min(red, smaller)
    chroma = top - bottom
    # How far the colour is from red, in sixths: up to 3, through green or back through blue.
    far = (top - red + larger + smaller - 2 * bottom) / math.max(chroma, 1.0)
    sixths = far * (1 - 2 * (green < blue)) + hue
    depth = math.clamp(chroma / math.max(top, 1.0) + saturation, 0.0, 1.0) * (chroma > 0)
    level = math.clamp(top + value, 0.0, 255.0)
    # Each channel is full within 1 of its own hue, and empty beyond 2. They are made one by one,
    # since a remainder that is broadcast over the channels is suspected of being wrong on a GPU.
    turn = sixths - 6 * math.floor(sixths / 6)
    aways = 3 - abs(turn - 3), abs(turn - 2), abs(turn - 4)
    return _bytes(
        fn.cat(*(level * (1 - depth * math.clamp(x - 1, 0.0, 1.0)) for x in aways), axis=2)
    )


class ColorJitter(_OnBytes):
    brightness: AroundOne = (0.8, 1.2)
    contrast: AroundOne = (0.8, 1.2)
    saturation: AroundOne = (0.8, 1.2)
    hue: AroundZero = (-0.5, 0.5)

    def step(self) -> Step:
        spans = self.brightness, self.contrast, self.saturation
        changes = sum(span != (1, 1) for span in spans) + any(self.hue)
        self.differs("the order is brightness, contrast, saturation, hue", when=changes > 1)
        jitter = self.painted(self._jittered, *map(between, spans))
        hue = T.HueSaturationValue(between(self.hue, 360))
        return T.Compose([jitter, hue]) if any(self.hue) else jitter

    def _jittered(self, image: Wire, brightness: Any, contrast: Any, saturation: Any) -> Wire:
        if self.brightness != (1, 1):
            image = fn.brightness(image, brightness=brightness)
        if self.contrast != (1, 1):
            mean = fn.reductions.mean(fn.coord_transform(image, M=_LUMA))
            image = fn.contrast(image, contrast=contrast, contrast_center=mean)
        if self.saturation != (1, 1):
            grey = np.array([_LUMA] * 3, np.float32)
            image = _mixed(image, saturation * (np.eye(3, dtype=np.float32) - grey) + grey)
        return image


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
        return self.painted(lambda image, *rgb: _bytes(image + fn.stack(*rgb)), *shifts)


class RandomGamma(_OnBytes):
    gamma_limit: FromOne = (80, 120)

    def step(self) -> Step:
        return self.painted(
            lambda image, gamma: _bytes(math.floor((image / 255) ** gamma * 255)),
            between(self.gamma_limit, 0.01),
        )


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
        return self.painted(lambda image: ~image)


class Solarize(_OnBytes):
    threshold_range: Span = (0.5, 0.5)

    def step(self) -> Step:
        return self.painted(
            lambda image, threshold: image ^ (image >= threshold) * np.uint8(255),
            between(self.threshold_range, 255),
        )


class Posterize(_OnBytes):
    num_bits: Span | list[Any] = (4, 4)

    def step(self) -> Step:
        if isinstance(self.num_bits, list) and len(self.num_bits) != 2:
            raise UnsupportedError("bits for each channel have no counterpart")
        low, high = map(int, self.num_bits)
        masks = Choice([256 - 2 ** (8 - bits) for bits in range(low, high + 1)])
        return self.painted(lambda image, mask: image & _bytes(mask), masks)


class CLAHE(_OnBytes):
    clip_limit: FromOne = (1, 4)
    tile_grid_size: tuple[int, int] = (8, 8)

    def step(self) -> Step:
        low, high = self.clip_limit
        self.differs("clip_limit is the middle of its range", when=low != high)
        across, down = self.tile_grid_size
        return T.Clahe(clip_limit=(low + high) / 2, tiles_x=across, tiles_y=down)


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


class ToTensorV2(Translation):
    transpose_mask: bool = False

    def step(self) -> Step:
        return self.painted(lambda image: fn.transpose(image, perm=(2, 0, 1)))
