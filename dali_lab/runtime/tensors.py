"""Small tensor operations that DALI lacks."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.known import Known, fold, sample_axes, stacked

Scalar: TypeAlias = DataNode | float
Vector: TypeAlias = DataNode | Sequence[float] | float

CHECKS: dict[str, Callable[..., Any]] = {}


@do_not_convert
def as_tensor(value: Vector) -> DataNode:
    if isinstance(value, DataNode):
        return value
    return Known(np.array(value, np.float32)[..., None])


@do_not_convert
def as_vector(*values: Scalar) -> DataNode:
    return fold(
        stacked,
        lambda *each: fn.stack(*map(as_tensor, each)),
        *values,
    )


@do_not_convert
def swapped(pair: Vector) -> DataNode:
    """(height, width) from (width, height), or the reverse. One number gives both."""
    if not isinstance(pair, DataNode):
        return as_tensor(np.broadcast_to(pair, 2)[::-1].tolist())
    return fold(
        lambda pair: pair.reshape(-1, pair.shape[-1])[::-1] * np.ones((2, 1)),
        lambda pair: (fn.reshape(pair, shape=[-1]) * np.ones(2, np.float32))[::-1],
        pair,
    )


@do_not_convert
def all_true(flags: DataNode) -> DataNode:
    return fold(
        lambda flags: flags.all(sample_axes(flags)),
        lambda flags: fn.reductions.min(fn.cast(flags, dtype=types.INT32)) > 0,
        flags,
    )


def required(
    condition: DataNode, value: DataNode, check: Callable[..., Any]
) -> DataNode:
    """`value`, for samples that meet the condition. Others stop the pipeline, for the
    reason in the docstring of `check`, which is the calling function.

    What is known is checked at the source. In a branch nothing is, as DALI hands this
    function split copies, of just the samples that take it.
    """
    if isinstance(condition, Known) and condition.require(check):
        return value
    return checked(condition, value, check)


@do_not_convert
def checked(
    condition: DataNode, value: DataNode, check: Callable[..., Any]
) -> DataNode:
    """DALI has no assert, so a sample that fails indexes past the end of a constant.
    The error lists the function that `check` is."""
    CHECKS[check.__name__] = check
    return value + types.Constant(np.zeros(1, np.uint8))[1 - condition]


def explain(error: RuntimeError) -> None:
    """Adds the reason to DALI's error, if it comes from a check."""
    names = [name for name in re.findall(r", in (\w+)", str(error)) if name in CHECKS]
    if names and "out of range" in str(error):
        error.add_note(f"{names[-1]}: {inspect.getdoc(CHECKS[names[-1]])}")


def check_argument(value: DataNode, low: float = -1e9, high: float = 1e9) -> DataNode:
    """An argument that the graph computed is not finite, or is outside its range."""
    return required(all_true((value >= low) & (value <= high)), value, check_argument)


@do_not_convert
def row_numbers(rows: DataNode) -> DataNode:
    """0, 1, 2 and so on, one for each row. Holds up to 1024 * 1024 rows."""
    count = rows.shape(dtype=types.INT32)[0]
    digits = types.Constant(np.arange(1024, dtype=np.int32))
    numbers = digits[: count // 1024 + 1, newaxis] * 1024 + digits[:count]
    return fn.reshape(numbers, shape=[-1])[:count]


@do_not_convert
def take_rows(rows: DataNode, indices: DataNode) -> DataNode:
    """`rows[indices]`. Rearranging refuses empty tensors, so one row is lent to it."""
    table = fn.reshape(rows[:, newaxis], layout="")
    order = fn.cat(indices, np.zeros(1, np.int32))
    taken = fn.sequence_rearrange(fn.pad(table, axes=0, shape=1), new_order=order)
    return taken[:-1, 0]


def true_rows(flags: DataNode) -> DataNode:
    """The indices of the true flags. Only DALI's box operators can drop rows."""
    boxes = flags[:, newaxis] * np.array([0, 0, 1, 1], np.float32)
    return fn.bbox_rotate(
        fn.reshape(boxes, shape=[-1, 4]),
        row_numbers(flags),
        angle=0.0,
        input_shape=[1, 1],
        keep_size=True,
        bbox_normalized=False,
    )[1]


def first_true(flags: DataNode, count: int) -> DataNode:
    """The index of the first true one of `count` flags, or else of the last flag."""
    places = np.arange(count, dtype=np.int32) - (count - 1)
    return fn.reductions.min(flags * places) + (count - 1)


def check_index(index: DataNode, low: int, count: int) -> DataNode:
    """The index names none of the inputs. A negative one needs tensors of rank 1+."""
    return required((index >= low) & (index < count), index, check_index)


def check_same_type(index: DataNode, *options: DataNode) -> DataNode:
    """Its inputs differ in rank."""
    nothing = [fn.reshape(option, shape=[-1], layout="")[:0] for option in options]
    zero = fn.cat(*nothing).shape()[0]  # DALI itself refuses to join different types
    ranks = fn.stack(*[option.shape().shape()[0] for option in options])
    return required(all_true(ranks - ranks[0] == zero), index, check_same_type)


@do_not_convert
def emptied(value: DataNode) -> DataNode:
    """A tensor of the same type and rank, with no elements."""
    shape = value.shape(dtype=types.INT32) * 0
    return fn.reshape(fn.reshape(value, shape=[-1], layout="")[:0], shape=shape)
