"""Transforms of the pixels."""

from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes import colours as in_albumentations
from dali_lab.importers.recipes.base import (
    Computed,
    Step,
    UnsupportedError,
    between,
    painted,
    whole_between,
)
from dali_lab.importers.torchvision_recipes.base import Context, translates
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample, Wire

_JITTERS = ("brightness", "contrast", "saturation", "hue")
_SAME = np.pad(np.ones((1, 1), np.float32), 1)
_SMOOTH = (1 + 4 * _SAME) / 13


def _jitters(given: Any) -> dict[str, Any]:
    return {name: between(span) for name in _JITTERS if (span := getattr(given, name))}


def sharpness(factor: Any, context: Context) -> Step:
    """It moves away from a slightly blurred image, or toward it for a factor below 1."""
    context.differs("the outermost pixels are sharpened too")

    def sharpened(image: Wire, factor: Any) -> Any:
        return fn.filter(image, math.mul(factor, _SAME - _SMOOTH) + _SMOOTH)

    return painted("sharpness", sharpened, factor)


def equalize(context: Context) -> Step:
    context.differs("equalising uses OpenCV's formula, not Pillow's")
    return T.Equalize()


@translates("ColorJitter", needs="bytes")
def color_jitter(given: Any, _: Context) -> Step:
    return T.ColorJitter(**_jitters(given))


@translates("RandomPhotometricDistort", needs="levels")
def photometric_distort(given: Any, _: Context) -> Step:
    if not hasattr(given, "hue"):  # That of the references has a ColorJitter for each change.
        spans = {name: getattr(getattr(given, f"_{name}"), name) for name in _JITTERS}
        return T.PhotometricDistort(**{k: between(v) for k, v in spans.items()}, p=given.p)
    unchanged: dict[str, Any] = {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}
    return T.PhotometricDistort(**unchanged | _jitters(given), p=given.p)


@translates("Grayscale", "RandomGrayscale", needs="levels")
def grayscale(given: Any, _: Context) -> Step:
    def one_channel(sample: Sample) -> Sample:
        return sample.replace(image=T.Grayscale()(sample).image[:, :, :1])

    is_single = getattr(given, "num_output_channels", 3) == 1
    return Computed("grayscale", one_channel) if is_single else T.Grayscale()


@translates("GaussianBlur", needs="nothing")
def gaussian_blur(given: Any, _: Context) -> Step:
    return T.GaussianBlur(sigma=between(given.sigma), window_size=given.kernel_size[::-1])


@translates("GaussianNoise", needs="levels")
def gaussian_noise(given: Any, _: Context) -> Step:
    if not given.clip:
        raise UnsupportedError("clip=False has no counterpart")
    return T.GaussNoise(given.sigma, given.mean)


@translates("JPEG", needs="bytes")
def jpeg(given: Any, context: Context) -> Step:
    context.differs("DALI imitates the compression, and makes no file")
    return T.JpegCompressionDistortion(quality=whole_between(given.quality))


@translates("RandomInvert", needs="levels")
def invert(_: Any, __: Context) -> Step:
    return T.Solarize(0)


@translates("RandomSolarize", needs="levels")
def solarize(given: Any, context: Context) -> Step:
    return T.Solarize(min(given.threshold / context.white, 1.01))


@translates("RandomPosterize", needs="bytes")
def posterize(given: Any, _: Context) -> Step:
    return T.Posterize(given.bits)


@translates("RandomAdjustSharpness", needs="bytes")
def adjust_sharpness(given: Any, context: Context) -> Step:
    return sharpness(float(given.sharpness_factor), context)


@translates("RandomAutocontrast", needs="bytes")
def autocontrast(_: Any, __: Context) -> Step:
    return T.AutoContrast()


@translates("RandomEqualize", needs="bytes")
def random_equalize(_: Any, context: Context) -> Step:
    return equalize(context)


@translates("RandomChannelPermutation", needs="bytes")
def permute_channels(_: Any, __: Context) -> Step:
    return in_albumentations.ChannelShuffle().step()
