"""Pixel steps that take more than one of DALI's operators."""

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from dali_lab.runtime.tensors import Scalar, as_tensor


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
