"""Noise that follows from a sample's draws, so that it replays and needs no state.

The CPU seeds NumPy's generator with the draws. A GPU hashes each pixel's place with them, and so
has other values of the same distribution.
"""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu, to_device
from ..plan.tensors import Scalar, as_tensor
from .per_sample import for_images, for_samples, generator_from, shape_of

_RUN = 2**15
"""NumPy widens the indices of a lookup, and this many stay in the CPU's cache."""
_MOST_EVENTS = 4
"""More than this many events of a Poisson process are too rare to matter at the rates used here."""


@cache
def _normal_quantiles() -> NDArray[np.float32]:
    shares = (np.arange(2**16) + 0.5) / 2**16
    return np.array([*map(NormalDist().inv_cdf, shares.tolist())], np.float32)


def random_values(shape: Any, uniform: NDArray[Any], dtype: Any, mean: float, std: float) -> Any:
    """Normal ones. Looking up 16 random bits is several times faster than drawing them."""
    table = _normal_quantiles() * np.float32(std) + np.float32(mean)
    table = np.rint(table).astype(dtype) if dtype == np.int16 else table
    values = np.empty(int(np.prod(shape)), dtype)
    bits = generator_from(uniform).bit_generator.random_raw(len(values) // 4 + 1).view(np.uint16)
    for start in range(0, len(values), _RUN):
        own = values[start : start + _RUN]
        table.take(bits[start : start + len(own)], out=own, mode="wrap")
    return values.reshape(shape)


def line_keys(shape: NDArray[Any], uniform: NDArray[Any], stream: int) -> tuple[Any, Any]:
    """An odd number for each row of an image, and one for each value in a row."""
    height, width, channels = shape.tolist()
    generator = generator_from(np.append(uniform, stream))
    keys = generator.integers(2**32, size=height + width * channels, dtype=np.uint32) | 1
    return keys[:height].reshape(-1, 1, 1), keys[height:].reshape(1, width, channels)


def uniform_field(shape: DataNode, uniform: DataNode, device: str, stream: int = 0) -> DataNode:
    """Numbers between 0 and 1. Each `stream` has others."""
    keys = for_samples(line_keys, shape, uniform, stream, outputs=2)
    rows, columns = (to_device(each, device) for each in keys)
    bits = rows * columns
    bits = (bits ^ (bits >> np.uint32(15))) * np.uint32(0x2C1B3C6D)
    return ((bits >> np.uint32(9)) + 0.5) / 2.0**23


def normal_field(shape: DataNode, uniform: DataNode, like: DataNode) -> DataNode:
    """Standard normal numbers, on the device of the image `like`."""
    if is_on_cpu(like):
        return for_samples(random_values, shape, uniform, np.float32, 0, 1, layout="HWC")
    shares = uniform_field(shape, uniform, like.device)
    # Tukey's lambda distribution, which is within 0.01 of the normal one up to three deviations.
    return 4.91 * (math.fpow(shares, 0.14) - math.fpow(1 - shares, 0.14))


def one_channel(shape: DataNode) -> DataNode:
    return fn.cat(shape[:2], np.ones(1, np.int32))


def add_noise(
    image: DataNode, std: Scalar, mean: Scalar, per_channel: bool, uniform: DataNode, white: float
) -> DataNode:
    """`std` and `mean` are shares of white."""
    shape = shape_of(image) if per_channel else one_channel(shape_of(image))
    levels = image + (normal_field(shape, uniform, image) * (std * white) + mean * white)
    return fn.cast_like(math.clamp(levels, 0.0, float(white)), image)


def add_noise_to_bytes(
    image: DataNode, std: Scalar, mean: Scalar, per_channel: bool, uniform: DataNode
) -> DataNode:
    def in_opencv(pixels: NDArray[Any], std: float, mean: float, uniform: NDArray[Any]) -> Any:
        import cv2

        noise = random_values(pixels.shape, uniform, np.int16, mean * 255, std * 255)
        return cv2.add(pixels, noise, dtype=cv2.CV_8U)

    if is_on_cpu(image) and per_channel:
        return for_images(in_opencv, image, std, mean, uniform)
    return add_noise(image, std, mean, per_channel, uniform, 255)


def noisy_window(
    image: DataNode, window: DataNode, value: Any, std: Scalar, uniform: DataNode, layout: str
) -> DataNode:
    """Fills a window with normal noise around `value`."""
    place = {"anchor": window[:2], "shape": window[2:] - window[:2], "axis_names": "WH"}
    noise = fn.reshape(normal_field(shape_of(image), uniform, image) * std, layout=layout)
    erased = fn.erase(fn.cast(image, dtype=types.FLOAT), fill_value=value, **place)
    return fn.cast_like(erased + (noise - fn.erase(noise, **place)), image)


def iso_noise_in_opencv(
    pixels: NDArray[Any], hue_std: float, intensity: float, uniform: NDArray[Any]
) -> Any:
    import cv2

    hls = cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2HLS)
    hue, lightness, saturation = cv2.split(hls)
    rate, generator = (
        float(cv2.meanStdDev(lightness)[1].item()) * intensity,
        generator_from(uniform),
    )
    # Events that are scattered evenly give each pixel a Poisson count, and they are few.
    places = generator.integers(hue.size, size=generator.poisson(rate * hue.size))
    counts = np.bincount(places, minlength=hue.size).reshape(hue.shape).astype(np.float32)
    lightness = np.minimum(lightness + counts * intensity * (1 - lightness), 1)
    hue = hue + random_values((*hue.shape, 1), uniform, np.float32, 360, hue_std)[..., 0]
    rgb = cv2.cvtColor(cv2.merge([hue, lightness, saturation]), cv2.COLOR_HLS2RGB)
    return cv2.convertScaleAbs(rgb, alpha=255)


def iso_noise(
    image: DataNode, color_shift: Scalar, intensity: Scalar, uniform: DataNode
) -> DataNode:
    """Lightens a Poisson number of times in HLS, and turns each hue by a normal number."""
    intensity = as_tensor(intensity)
    if is_on_cpu(image):
        return for_images(iso_noise_in_opencv, image, color_shift * intensity, intensity, uniform)
    shape = one_channel(shape_of(image))
    top, bottom = (
        reduce(image, axes=2, keep_dims=True) for reduce in (fn.reductions.max, fn.reductions.min)
    )
    lightness = (top * 1.0 + bottom) / 510
    rate = fn.reductions.std_dev(lightness, fn.reductions.mean(lightness)) * intensity
    shares, counts = uniform_field(shape, uniform, image.device, stream=1), 0.0
    chance = total = math.exp(-rate)
    for events in range(1, _MOST_EVENTS + 1):
        counts = counts + (shares > total)
        chance = chance * rate / events
        total = total + chance
    lighter = math.min(lightness + counts * intensity * (1 - lightness), 1.0)
    # A small turn of the hue moves only the middle channel.
    turn = normal_field(shape, uniform, image) * (color_shift * intensity / 60) * (top - bottom)
    offsets = image + turn * ((image < top) & (image > bottom)) - lightness * 255
    room, new_room = (1 - math.abs(2 * each - 1) for each in (lightness, lighter))
    levels = lighter * 255 + offsets * (new_room / math.max(room, 1e-6))
    return fn.cast(levels, dtype=types.UINT8)
