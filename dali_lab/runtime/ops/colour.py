"""Pixel steps that take more than one of DALI's operators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..plan.array_ops import Math
from ..plan.checks import required
from ..plan.planned import Planned
from ..plan.tensors import Scalar, as_tensor


def mix_colours(
    image: DataNode,
    operator: Callable[..., DataNode],
    extent: DataNode | None = None,
    **arguments: Scalar,
) -> DataNode:
    """An operator that is a colour matrix, on uint8 RGB. On the CPU the result is CHW.

    There, the operator runs on four pixels, which reveal its matrix. Filters apply that
    to whole planes in less than half the time, and agree within one level.
    """
    if not is_on_cpu(image):
        return operator(image, **arguments)
    probes = types.Constant(np.eye(4, 3, dtype=np.uint8)[None] * 255, layout="HWC")
    responses = operator(probes, **arguments, dtype=types.FLOAT)[0]
    weights = fn.cat((responses[:3] - responses[3:]) / 255, responses[3:])
    planes = fn.crop_mirror_normalize(  # and a fourth plane, of ones
        image,
        dtype=types.UINT8,
        pad_output=True,
        fill_values=1,
        out_of_bounds_policy="pad",
    )
    rows = fn.reshape(planes, shape=[4, -1], layout="HW")
    mixed = [fn.filter(rows, weights[:, c : c + 1], mode="valid") for c in range(3)]
    shape = planes.shape(dtype=types.INT32) - np.array([1, 0, 0], np.int32)
    if isinstance(extent, Planned) and not extent.plan and extent.example.prod(dtype=int) % 8 == 0:
        # `cat` copies item by item, so eight bytes at a time are faster.
        mixed = [fn.reinterpret(plane, dtype=types.INT64) for plane in mixed]
    return fn.reinterpret(fn.cat(*mixed), shape=shape, layout="CHW", dtype=types.UINT8)


def hsv_in_own_type(image: DataNode, **arguments: Any) -> DataNode:
    """`fn.hsv` gives uint8 for any input, which turns an image from 0 to 1 black."""
    return fn.cast_like(fn.hsv(image, dtype=types.FLOAT, **arguments), image)


def with_halves(image: DataNode, operator: Callable[..., DataNode], **arguments: Any) -> DataNode:
    """For an image that may be float16, and an operator that takes that type only on
    the CPU. A GPU works in float32."""
    if is_on_cpu(image):
        return operator(image, **arguments)
    return fn.cast_like(operator(fn.cast(image, dtype=types.FLOAT), **arguments), image)


def in_unit_range(
    image: DataNode, operator: Callable[..., DataNode], white: float, **arguments: Any
) -> DataNode:
    """Applies an operator to the image's levels as floats from 0 to 1."""
    for name in arguments.keys() & {"contrast_center", "salt_val", "pepper_val"}:
        arguments[name] = arguments[name] / white
    operator = hsv_in_own_type if operator is fn.hsv else operator
    levels = fn.cast(image, dtype=types.FLOAT) / white
    arguments = with_black_pepper(levels, operator, arguments)
    return fn.cast_like(operator(levels, **arguments) * white, image)


def check_unit_range(
    image: DataNode, operator: Callable[..., DataNode], **arguments: Any
) -> DataNode:
    """It takes floats from 0 to 1, and the image has levels above 16. Divide the image
    by 255 first, or keep it in uint8."""
    top = fn.reductions.max(fn.cast(image, dtype=types.FLOAT)).cpu()
    shape = required(top <= 16, image.shape(dtype=types.INT32), check_unit_range)
    arguments = with_black_pepper(image, operator, arguments)
    return operator(fn.reshape(image, shape=shape), **arguments)


def with_black_pepper(
    image: DataNode, operator: Callable[..., DataNode], arguments: dict[str, Any]
) -> dict[str, Any]:
    """DALI's pepper is -1 in floats, which suits only an image with negative levels."""
    if operator is not fn.noise.salt_and_pepper:
        return arguments
    return {"pepper_val": (fn.reductions.min(image).cpu() < 0) * -1.0, **arguments}


def normalize_planes(mixed: DataNode, mean: Any = 0.0, std: Any = 1.0) -> DataNode:
    """`fn.crop_mirror_normalize` with fixed arguments, after `mix_colours`."""
    if not is_on_cpu(mixed):
        return fn.crop_mirror_normalize(mixed, mean=mean, std=std)
    mean, std = (as_tensor(np.full(3, x)[:, None, None].tolist()) for x in (mean, std))
    return fn.normalize(mixed, mean=mean, stddev=std, axes=[1, 2])


def channels_last(mixed: DataNode) -> DataNode:
    """In uint8, where the planes may have been floats."""
    if not is_on_cpu(mixed):
        return mixed
    return fn.crop_mirror_normalize(mixed, dtype=types.UINT8, output_layout="HWC")


def jitter(image: DataNode, degree: int, mask: Scalar, seed: int) -> DataNode:
    """Swaps each pixel for one up to `degree` / 2 away. `fn.jitter` is GPU-only."""
    shifts = [float(step - degree // 2) for step in range(degree)]
    shape = fn.cat(image.shape(dtype=types.INT32)[:2], np.ones(1, np.int32))
    for axis in (0, 1):
        drawn = fn.random.uniform(values=shifts, shape=shape, seed=seed ^ axis)
        chosen = drawn * (as_tensor(mask) != 0)
        chosen = chosen.gpu() if image.device == "gpu" else chosen
        result = image * (chosen == 0)
        for shift in filter(None, shifts):
            matrix = [1, 0, shift * (1 - axis), 0, 1, shift * axis]
            moved = fn.warp_affine(image, matrix=matrix, interp_type=types.INTERP_NN)
            result = result + moved * (chosen == shift)
        image = result
    return image


def shot_factor(factor: Scalar) -> DataNode:
    """`fn.noise.shot` never ends for a factor just above 0."""
    factor = as_tensor(factor)
    return Math.max(factor, (factor > 0) * 1e-5)


def grayscale(image: DataNode) -> DataNode:
    """Three equal channels, weighted as in ITU-R BT.601."""
    weights = [0.299, 0.587, 0.114] * 3
    return fn.cast_like(fn.coord_transform(image, M=weights), image)


def erase_window(image: DataNode, window: DataNode, value: Any) -> DataNode:
    start, size = window[:2], window[2:] - window[:2]
    arguments = {"anchor": start, "shape": size, "fill_value": value}
    return with_halves(image, fn.erase, axis_names="WH", **arguments)
