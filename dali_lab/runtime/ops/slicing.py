"""Slices with a step. DALI's CPU slice splits a large tensor among its threads, and
ignores the step in finding where each part begins."""

from functools import reduce
from operator import mul
from typing import Any

import numpy as np
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..plan.planned import Planned
from ..plan.rows import row_numbers, take_rows


def with_step(value: DataNode, axis: int, start: Any, stop: Any, step: Any) -> DataNode:
    """`value[start:stop:step]` along one axis."""
    part = slice(start, stop, step)
    sliced = value[(*[slice(None)] * axis, part)]
    if isinstance(sliced, Planned) or not is_on_cpu(value):
        return sliced
    # DALI's own slice has the right shape, the right layout and the right first item.
    outer = value.shape(dtype=types.INT32)[: axis + 1]
    volume = fn.reshape(value, shape=[-1], layout="").shape(dtype=types.INT32)
    inner = volume // math.max(reduce(mul, (outer[n] for n in range(axis + 1))), 1)
    blocks = fn.reshape(value, shape=fn.cat(outer, inner), layout="")
    order = [axis, *range(axis), axis + 1]
    rows = fn.transpose(blocks, perm=order)
    wanted = row_numbers(rows)[part]
    first = fn.pad(wanted[:1], shape=1)
    places = fn.cast(first + row_numbers(wanted) * step, dtype=types.INT32)
    taken = fn.transpose(take_rows(rows, places), perm=np.argsort(order).tolist())
    shape = sliced.shape(dtype=types.INT32)
    taken = fn.reshape(taken, shape=shape)
    return fn.reshape(fn.cat(sliced[:0], taken), shape=shape)
