"""The strengths and the pixel steps of RandAugment and TrivialAugment."""

import numpy as np
from nvidia.dali import fn, math, types
from nvidia.dali.auto_aug import augmentations
from nvidia.dali.data_node import DataNode

from ..geometry.matrices import affine_matrix, shear_part, shift_matrix
from ..geometry.steps import Step
from ..plan.tensors import Scalar, as_tensor, as_vector


def mean_contrast(image: DataNode, contrast: Scalar) -> DataNode:
    return augmentations.contrast.op(image, contrast)


def auto_contrast(image: DataNode) -> DataNode:
    return augmentations.auto_contrast.op(image, None)


def sharpen(image: DataNode, gain: Scalar) -> DataNode:
    """Moves away from a 3x3 blur of the image; toward it, if `gain` is below 1."""
    same = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]], np.float32)
    blur = (1 + 4 * same) / 13
    return fn.filter(image, (as_tensor(gain) - 1) * (same - blur) + same)


def signed(magnitude: Scalar, limit: float, uniform: DataNode) -> DataNode:
    """`magnitude`, from 0 to 1, as a share of `limit` with a random sign."""
    return (1.0 - 2.0 * (uniform < 0.5)) * (magnitude * limit)


def random_gain(magnitude: Scalar, low: float, high: float, uniform: DataNode) -> DataNode:
    return 1 + signed(low + magnitude * (high - low), 1.0, uniform)


def between(magnitude: Scalar, start: float, end: float) -> DataNode:
    return start + as_tensor(magnitude) * (end - start)


def posterize(image: DataNode, bits: Scalar) -> DataNode:
    dropped = math.pow(2.0, 8 - math.floor(as_tensor(bits) + 0.5))
    return image & fn.cast(256 - dropped, dtype=types.UINT8)


def solarize(image: DataNode, threshold: Scalar) -> DataNode:
    inverted = types.Constant(255, types.UINT8) - image
    return image * (image < threshold) + inverted * (image >= threshold)


def share_of(magnitude_bin: Scalar, bins: int) -> DataNode:
    return as_tensor(magnitude_bin) / (bins - 1)


def shear_step(extent: DataNode, x: Scalar = 0, y: Scalar = 0) -> Step:
    """About the top-left corner, as in DALI's policies."""
    return Step(affine_matrix(shear_part(as_vector(x, y)), as_tensor([0, 0])), extent)


def translate_step(extent: DataNode, x: Scalar = 0, y: Scalar = 0) -> Step:
    return Step(shift_matrix(as_vector(x, y)), extent)
