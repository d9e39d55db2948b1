"""Array functions for tensors with a row for each object, in NumPy and in DALI."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode

from .array_ops import has_rows
from .batch_plan import RowSet, row_set
from .planned import Planned, as_planned, compute


def places_in_samples(rows: RowSet) -> NDArray[np.int32]:
    return (np.arange(len(rows.owners)) - rows.starts[rows.owners]).astype(np.int32)


def row_count(value: DataNode) -> DataNode:
    if not has_rows(value):
        return value.shape(dtype=types.INT32)[0]
    slot = value.plan.add(lambda rows: rows.counts.astype(np.int32), value.rows)
    return Planned(np.zeros(1, np.int32), value.plan, slot)


def row_numbers(value: DataNode) -> DataNode:
    """0, 1, 2 and so on, one for each row. DALI counts up to 4096 * 4096 rows."""
    if has_rows(value):
        slot = value.plan.add(places_in_samples, value.rows)
        return Planned(np.zeros(1, np.int32), value.plan, slot, value.rows)
    count = row_count(value)
    digits = types.Constant(np.arange(4096, dtype=np.int32))
    numbers = digits[: count // 4096 + 1, newaxis] * 4096 + digits[:count]
    return fn.reshape(numbers, shape=[-1])[:count]


def rows_among_all(rows: RowSet, indices: NDArray[Any], taken: RowSet) -> Any:
    return rows.starts[taken.owners] + indices


def take_rows(value: DataNode, indices: DataNode) -> DataNode:
    """`value[indices]`."""
    if has_rows(value) and has_rows(indices):
        plan = value.plan
        places = plan.add(rows_among_all, value.rows, indices.slot, indices.rows)
        slot = plan.add(lambda x, at: x.take(at, axis=-1), value.slot, places)
        return Planned(value.example, plan, slot, indices.rows)
    # DALI refuses to rearrange an empty tensor, so one row is added and removed again.
    table = fn.reshape(value[:, newaxis], layout="")
    order = fn.cat(indices, np.zeros(1, np.int32))
    taken = fn.sequence_rearrange(fn.pad(table, axes=0, shape=1), new_order=order)
    return taken[:-1, 0]


def flagged_rows(flags: NDArray[np.bool_], rows: RowSet) -> RowSet:
    return row_set(np.bincount(rows.owners[flags], minlength=len(rows.counts)))


def true_rows(flags: DataNode) -> DataNode:
    """The indices of the true flags."""
    numbers = row_numbers(flags)
    if has_rows(flags):
        plan = flags.plan
        slot = plan.add(np.extract, flags.slot, numbers.slot)
        rows = plan.add(flagged_rows, flags.slot, flags.rows)
        return Planned(numbers.example, plan, slot, rows)
    # Only DALI's box operators can drop rows.
    boxes = flags[:, newaxis] * np.array([0, 0, 1, 1], np.float32)
    return fn.bbox_rotate(
        fn.reshape(boxes, shape=[-1, 4]),
        numbers,
        angle=0.0,
        input_shape=[1, 1],
        keep_size=True,
        bbox_normalized=False,
    )[1]


def pad_rows(value: DataNode, count: DataNode, limit: int, fill: float) -> DataNode:
    """The first `count` rows, and then `fill` up to `limit` rows."""
    if not has_rows(value) or as_planned(count) is None:
        return fn.pad(value[:count], axes=0, shape=limit, fill_value=fill)

    def padded(values: NDArray[Any], rows: RowSet, counts: NDArray[Any]) -> Any:
        places = places_in_samples(rows)
        kept = places < counts[rows.owners].clip(max=limit)
        shape = (limit, *values.shape[:-1], len(rows.counts))
        result = np.full(shape, fill, values.dtype)
        result[places[kept], ..., rows.owners[kept]] = np.moveaxis(values, -1, 0)[kept]
        return result

    plan, example = value.plan, np.repeat(value.example[None], limit, axis=0)
    return Planned(example, plan, plan.add(padded, value.slot, value.rows, count.slot))


def reorder_points(points: DataNode, order: DataNode) -> DataNode:
    """`points[:, order]`, for points [N, K, 3]. Those past the end of `order` stay."""

    def in_numpy(values: NDArray[Any], order: NDArray[Any]) -> Any:
        if not has_rows(points):
            raise ValueError
        moved = np.take_along_axis(values, order[:, None], axis=0)
        rest = values[len(order) :]
        return np.concatenate([moved, rest]) if len(rest) else moved

    def in_dali(points: DataNode, order: DataNode) -> DataNode:
        by_point = fn.transpose(points, perm=[1, 0, 2])
        moved = fn.sequence_rearrange(by_point, new_order=order)
        rest = points[:, order.shape()[0] :]
        return fn.cat(fn.transpose(moved, perm=[1, 0, 2]), rest, axis=1)

    return compute(in_numpy, in_dali, points, order)
