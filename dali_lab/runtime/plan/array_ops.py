"""The array functions that geometry is written with. Each has a NumPy side, for planned
tensors, and a DALI side for all others. Axes are those of one sample."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode

from .batch_plan import RowSet
from .planned import Planned, compute, elementwise, promoted


def has_rows(value: Any) -> bool:
    """Whether the value is planned with one row per object. Its array keeps the rows on
    the last axis, so every other axis number is one lower than in DALI."""
    return isinstance(value, Planned) and value.rows is not None


def float_function(in_numpy: Callable[..., Any], in_dali: Callable[..., Any]) -> Any:
    """A function of one operand, which gives float32 even for whole numbers."""

    def of_floats(values: NDArray[Any]) -> Any:
        return in_numpy(values.astype("f4", copy=False)).astype("f4", copy=False)

    return lambda value: compute(of_floats, in_dali, value)


def broadcasting(in_numpy: Callable[..., Any], in_dali: Callable[..., Any]) -> Any:
    return lambda *operands: elementwise(in_numpy, in_dali, *operands)


def of_degrees(in_numpy: Callable[..., Any], in_dali: Callable[..., Any]) -> Any:
    return float_function(
        lambda angle: in_numpy(np.radians(angle, dtype=float)),
        lambda angle: in_dali(angle * (np.pi / 180)),
    )


class Math:
    """As DALI's `math`, but what is planned stays planned."""

    ceil = float_function(np.ceil, math.ceil)
    floor = float_function(np.floor, math.floor)
    sqrt = float_function(np.sqrt, math.sqrt)
    exp = float_function(np.exp, math.exp)
    log = float_function(np.log, math.log)
    sin = float_function(np.sin, math.sin)
    cos = float_function(np.cos, math.cos)
    sin_degrees = of_degrees(np.sin, math.sin)
    cos_degrees = of_degrees(np.cos, math.cos)
    tan_degrees = of_degrees(np.tan, math.tan)
    abs = broadcasting(np.abs, math.abs)
    min = broadcasting(np.minimum, math.min)
    max = broadcasting(np.maximum, math.max)
    clamp = broadcasting(lambda x, a, b: np.minimum(np.maximum(x, a), b), math.clamp)
    remainder = broadcasting(np.fmod, DataNode.__mod__)
    where = broadcasting(np.where, lambda flag, a, b: flag * a + (flag == 0) * b)


def cast(value: DataNode, dtype: str) -> DataNode:
    """To "float32", "int32" or "int64". Halves round away from zero."""

    def in_numpy(values: NDArray[Any]) -> NDArray[Any]:
        if dtype == "float32" or np.can_cast(values.dtype, dtype):
            return values.astype(dtype, copy=False)
        limit = 2.0 ** (np.iinfo(dtype).bits - 1)
        whole = np.trunc(values + np.copysign(0.5, values, dtype=float))
        return np.asarray(whole.clip(-limit, np.nextafter(limit, 0)), dtype)

    in_dali = {"float32": types.FLOAT, "int32": types.INT32, "int64": types.INT64}[dtype]
    return compute(in_numpy, lambda x: fn.cast(x, dtype=in_dali), value)


def stack(*values: Any) -> DataNode:
    """Along a new first axis. The values have one shape and one type."""

    def in_numpy(*arrays: NDArray[Any]) -> NDArray[Any]:
        if len({(each.shape[:-1], each.dtype) for each in arrays}) > 1:
            raise ValueError
        shape = max(each.shape for each in arrays)
        result = np.empty((len(arrays), *shape), arrays[0].dtype)
        for place, each in enumerate(arrays):
            result[place] = each
        return result

    if any(map(has_rows, values)):
        return fn.stack(*values)
    return compute(in_numpy, fn.stack, *values)


def concatenate(*values: Any, axis: int = 0) -> DataNode:
    kinds = set(map(has_rows, values))
    along = axis - any(kinds)

    def in_numpy(*arrays: NDArray[Any]) -> NDArray[Any]:
        if len(kinds) > 1 or along < 0:
            raise ValueError
        count = max(each.shape[-1] for each in arrays)
        whole = [x if x.shape[-1] == count else x.repeat(count, -1) for x in arrays]
        return np.concatenate(whole, along)

    return compute(in_numpy, lambda *each: fn.cat(*each, axis=axis), *values)


def reshape(value: DataNode, shape: Sequence[int]) -> DataNode:
    keeps_rows = has_rows(value) and list(shape[:1]) == [-1]

    def in_numpy(values: NDArray[Any]) -> NDArray[Any]:
        if has_rows(value) and not keeps_rows:
            raise ValueError
        return values.reshape(*shape[keeps_rows:], values.shape[-1])

    return compute(in_numpy, lambda x: fn.reshape(x, shape=shape, layout=""), value)


def shaped_like(value: DataNode, model: DataNode) -> DataNode:
    """Restores the shape that DALI's operators lose if a whole batch has no rows."""
    if isinstance(value, Planned):
        return value
    return fn.reshape(value, shape=model.shape(dtype=types.INT32))


def transposed(matrix: DataNode) -> DataNode:
    return compute(lambda x: x.swapaxes(0, 1), lambda x: fn.transpose(x, perm=[1, 0]), matrix)


def take(values: DataNode, index: DataNode) -> DataNode:
    """`values[index]`, for an index that is known to be in range."""

    def in_numpy(table: NDArray[Any], at: NDArray[Any]) -> NDArray[Any]:
        at = at.clip(0, len(table) - 1).reshape(*[1] * (table.ndim - 1), -1)
        return np.asarray(np.take_along_axis(table, at, 0)[0])

    return compute(in_numpy, DataNode.__getitem__, values, index)


def reduction(function: np.ufunc, operator: Callable[..., DataNode]) -> Any:
    def over_rows(values: NDArray[Any], rows: RowSet, empty: NDArray[Any]) -> Any:
        result = np.full((*values.shape[:-1], len(rows.counts)), empty, values.dtype)
        if (filled := rows.counts > 0).any():
            result[..., filled] = function.reduceat(values, rows.starts[:-1][filled], -1)
        return result

    def reduce(value: Any, axis: int | None = None, empty: float | None = None) -> Any:
        """Along one axis, or all. `empty` is the result for a sample with no rows."""
        rows = has_rows(value)
        if rows and axis == 0 and empty is not None:
            slots = value.slot, value.rows, value.plan.constant(empty)
            return Planned(value.example, value.plan, value.plan.add(over_rows, *slots))

        def in_numpy(x: NDArray[Any]) -> Any:
            if rows and not axis:
                raise ValueError
            along = tuple(range(x.ndim - 1)) if axis is None else axis - rows
            return function.reduce(x, along, x.dtype)

        def in_dali(x: DataNode) -> DataNode:
            x = x if empty is None else fn.pad(x, axes=0, shape=1, fill_value=empty)
            return operator(x, axes=axis)

        return compute(in_numpy, in_dali, value)

    return reduce


min_of = reduction(np.minimum, fn.reductions.min)
max_of = reduction(np.maximum, fn.reductions.max)
sum_of = reduction(np.add, fn.reductions.sum)


def all_true(flags: DataNode) -> DataNode:
    return min_of(cast(flags, "int32")) > 0


def matrix_product(left: DataNode, right: DataNode) -> DataNode:
    return compute(
        lambda a, b: (a[:, :, None] * b).sum(axis=1),
        lambda a, b: fn.coord_transform(a, M=transposed(b)),
        left,
        right,
    )


def apply_matrix(points: DataNode, matrix: DataNode) -> DataNode:
    """The product of a matrix with (x, y, 1), for each (x, y) on the last axis."""

    def in_numpy(points: NDArray[Any], matrix: NDArray[Any]) -> Any:
        points, matrix = promoted(points, matrix)
        x, y = points[..., :1, :], points[..., 1:2, :]
        return matrix[:, 0] * x + matrix[:, 1] * y + matrix[:, 2]

    return compute(in_numpy, lambda p, m: fn.coord_transform(p, MT=m), points, matrix)


def in_sequence(first: DataNode, *later: DataNode) -> DataNode:
    """One 2x3 matrix that does what all of these do, in order."""

    def in_numpy(product: Any, *others: Any) -> Any:
        for matrix in others:
            product = matrix[:, :1] * product[:1] + matrix[:, 1:2] * product[1:]
            product[:, 2] += matrix[:, 2]
        return product

    def in_dali(product: DataNode, *others: DataNode) -> DataNode:
        for start in range(0, len(others), 98):  # the operator takes up to 99
            product = fn.transforms.combine(product, *others[start : start + 98])
        return fn.reshape(product, layout="")  # both sides of a branch need one layout

    return compute(in_numpy, in_dali, first, *later)
