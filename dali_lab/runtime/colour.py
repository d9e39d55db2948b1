"""Pixel steps that take more than one of DALI's operators."""

from collections.abc import Callable

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from dali_lab.runtime.devices import has_faster_twin
from dali_lab.runtime.tensors import Scalar, as_tensor


def mix_colours(
    image: DataNode, operator: Callable[..., DataNode], **arguments: Scalar
) -> DataNode:
    """An operator that is a colour matrix, on uint8 RGB. On the CPU the result is CHW.

    There, the operator runs on four pixels, which reveal its matrix. Filters apply that
    to whole planes in less than half the time, and agree within one level.
    """
    if not has_faster_twin(image):
        return operator(image, **arguments)
    probes = types.Constant(np.eye(4, 3, dtype=np.uint8)[None] * 255, layout="HWC")
    responses = operator(probes, **arguments, dtype=types.FLOAT)[0]
    weights = fn.cat((responses[:3] - responses[3:]) / 255, responses[3:])
    planes = fn.transpose(image, perm=[2, 0, 1])
    rows = fn.pad(
        fn.reshape(planes, shape=[3, -1], layout="HW"), shape=4, axes=0, fill_value=1
    )
    mixed = [fn.filter(rows, weights[:, c : c + 1], mode="valid") for c in range(3)]
    return fn.reshape(
        fn.cat(*mixed), shape=planes.shape(dtype=types.INT32), layout="CHW"
    )


def channels_last(mixed: DataNode) -> DataNode:
    return fn.transpose(mixed, perm=[1, 2, 0]) if has_faster_twin(mixed) else mixed


def jitter(image: DataNode, degree: int, mask: Scalar, seed: int) -> DataNode:
    """Swaps each pixel for one up to `degree` / 2 away. `fn.jitter` is GPU-only."""
    shifts = [float(step - degree // 2) for step in range(degree)]
    shape = fn.cat(image.shape(dtype=types.INT32)[:2], np.ones(1, np.int32))
    for axis in (0, 1):
        dice = fn.random.uniform(values=shifts, shape=shape, seed=seed ^ axis)
        chosen = dice * (as_tensor(mask) != 0)
        chosen = chosen.gpu() if image.device == "gpu" else chosen
        result = image * (chosen == 0)
        for shift in filter(None, shifts):
            matrix = [1, 0, shift * (1 - axis), 0, 1, shift * axis]
            moved = fn.warp_affine(image, matrix=matrix, interp_type=types.INTERP_NN)
            result = result + moved * (chosen == shift)
        image = result
    return image


def grayscale(image: DataNode) -> DataNode:
    """Three equal channels, weighted as in ITU-R BT.601."""
    weights = [0.299, 0.587, 0.114] * 3
    return fn.cast_like(fn.coord_transform(image, M=weights), image)
