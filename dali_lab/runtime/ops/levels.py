"""Checks that a float image is in the units of the constants that it meets."""

from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from ..plan.checks import required


def check_unit_floats(image: DataNode) -> DataNode:
    """Its levels are for floats from 0 to 1, and the image's mean is above 16. Divide
    the image by 255 first, or keep it in uint8."""
    is_wide = fn.reductions.mean(fn.cast(image, dtype=types.FLOAT)).cpu() > 16
    shape = required(is_wide == 0, image.shape(dtype=types.INT32), check_unit_floats)
    return fn.reshape(image, shape=shape)


def check_wide_floats(image: DataNode) -> DataNode:
    """Its levels are for an image from 0 to 255 or more, and the image has floats from
    0 to 1. Divide those levels by 255."""
    floats = fn.cast(image, dtype=types.FLOAT)
    # A black image suits any units, and a nearly black one has a mean close to 0.
    is_unit = (fn.reductions.max(floats).cpu() <= 1) & (fn.reductions.mean(floats).cpu() > 0.02)
    shape = required(is_unit == 0, image.shape(dtype=types.INT32), check_wide_floats)
    return fn.reshape(image, shape=shape)
