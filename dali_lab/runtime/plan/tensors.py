"""Turns arguments, which may be numbers, lists or tensors, into tensors."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from .array_ops import cast, min_of, reshape, stack
from .planned import Planned

Scalar: TypeAlias = DataNode | float
Vector: TypeAlias = DataNode | Sequence[float] | Sequence[Sequence[float]] | float


def as_tensor(value: Vector) -> DataNode:
    if isinstance(value, DataNode):
        return value
    return Planned(np.array(value, np.float32)[..., None])


def as_flag(value: bool) -> DataNode:
    return Planned(np.array([value]))


def as_vector(*values: Scalar) -> DataNode:
    """Of float32, whatever the types of the values."""
    tensors = map(as_tensor, values)
    return stack(*[x if is_float(x) else cast(x, "float32") for x in tensors])


def is_float(value: DataNode) -> bool:
    if isinstance(value, Planned):
        return bool(value.example.dtype == np.float32)
    return bool(value.dtype == types.FLOAT)


def swapped(pair: Vector) -> DataNode:
    """(height, width) from (width, height), or the reverse. One number gives both."""
    return (reshape(as_tensor(pair), [-1]) * np.ones(2, np.float32))[::-1]


def first_true(flags: DataNode, count: int) -> DataNode:
    """The index of the first true one of `count` flags, or else of the last flag."""
    places = np.arange(count, dtype=np.int32) - (count - 1)
    return min_of(flags * places) + (count - 1)


def emptied(value: DataNode) -> DataNode:
    """A tensor of the same type and rank, with no elements."""
    shape = value.shape(dtype=types.INT32) * 0
    return fn.reshape(fn.reshape(value, shape=[-1], layout="")[:0], shape=shape)
