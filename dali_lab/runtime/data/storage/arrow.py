"""Columns as Arrow arrays and back, with no copy of their numbers."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...columns import Ragged


def to_arrow(column: Any) -> pa.Array:
    if isinstance(column, Ragged):
        return pa.LargeListArray.from_arrays(column.offsets, to_arrow(column.values))
    flat = np.ascontiguousarray(column).reshape(-1)
    if column.dtype.kind == "S":
        buffers = [None, pa.py_buffer(flat.view(np.uint8))]
        array = pa.Array.from_buffers(pa.binary(column.itemsize), len(flat), buffers)
    else:
        array = pa.array(flat)
    for size in reversed(column.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def from_arrow(array: pa.Array) -> Any:
    """The reverse of `to_arrow`."""
    if pa.types.is_large_list(array.type):
        return Ragged(array.offsets.to_numpy(), from_arrow(array.values))
    if pa.types.is_fixed_size_list(array.type):
        items = from_arrow(array.values)
        return items.reshape(len(array), array.type.list_size, *items.shape[1:])
    if pa.types.is_fixed_size_binary(array.type):
        return np.frombuffer(array.buffers()[1] or b"", f"S{array.type.byte_width}", len(array))
    return array.to_numpy(zero_copy_only=False)
