"""Branches whose conditions need no pixels. The plan computes every branch for every
sample, and then selects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode

from .array_ops import Math, has_rows
from .batch_plan import RowSet, row_set
from .branching import if_else
from .checks import planned_flags
from .planned import Planned, all_planned, as_planned, compute
from .rows import places_in_samples


def branch_taken(*conditions: DataNode) -> DataNode:
    """The number of the first true condition, or else the number of conditions."""
    number = np.int32(len(conditions))
    for place in reversed(range(len(conditions))):
        number = Math.where(conditions[place], np.int32(place), number)
    if isinstance(number, Planned) and (plan := number.plan):
        flags = [each.slot_in(plan) for each in planned_flags()]
        plan.branches.append((number.slot, *flags))
    return number


def select(branch: DataNode, *options: Any) -> Any:
    """Each sample's own option, by the number of its branch. Options are tensors, or
    named tuples of them."""
    selected = select_in_plan(branch, options)
    if selected is None:
        return select_in_dali(branch, options, 0)
    return selected


def select_outlines(branch: DataNode, *options: DataNode) -> DataNode:
    """As `select`, for points [N, P, 2] around each object, whose P may differ."""
    return select(branch, *with_equal_points(options))


def with_equal_points(options: Sequence[DataNode]) -> Sequence[DataNode]:
    """Repeats the last point of the shorter outlines, which changes no shape."""
    if not all(map(has_rows, options)):
        return options
    places = range(max(len(each.example) for each in options))
    return [
        each
        if len(each.example) == len(places)
        else compute(lambda x: x.take(places, 0, mode="clip"), lambda x: x, each)
        for each in options
    ]


def select_in_dali(branch: DataNode, options: Sequence[Any], first: int) -> Any:
    if first == len(options) - 1:
        return options[first]
    return if_else(
        branch == first, lambda: options[first], lambda: select_in_dali(branch, options, first + 1)
    )


def select_in_plan(branch: DataNode, options: Sequence[Any]) -> Any:
    """None unless all are planned, and alike in type and shape."""
    first = options[0]
    if all(each is first for each in options):
        return first
    if isinstance(first, tuple):
        parts = [select_in_plan(branch, each) for each in zip(*options, strict=True)]
        return None if any(each is None for each in parts) else type(first)(*parts)
    if any(as_planned(each) is None for each in (branch, *options)):
        return None
    if len({(x.example.shape, x.example.dtype, not x.rows) for x in options}) > 1:
        return None
    if all_planned(options):
        return compute(chosen_values, lambda *_: None, branch, *options)
    plan, row_sets = first.plan, [each.rows for each in options]
    rows = plan.add(chosen_rows, branch.slot_in(plan), *row_sets)
    places = plan.add(chosen_places, branch.slot_in(plan), rows, *row_sets)
    slot = plan.add(joined_and_taken, places, *[each.slot for each in options])
    return Planned(first.example, plan, slot, rows)


def chosen_values(branch: NDArray[Any], *options: NDArray[Any]) -> NDArray[Any]:
    result = options[-1]
    for number, option in enumerate(options[:-1]):
        result = np.where(branch == number, option, result)
    return result


def chosen_rows(branch: NDArray[Any], *options: RowSet) -> RowSet:
    return row_set(chosen_values(branch, *[each.counts for each in options]))


def chosen_places(branch: NDArray[Any], rows: RowSet, *options: RowSet) -> Any:
    """Returns the index of each chosen row in the options' concatenated rows."""
    before = np.cumsum([0, *(len(each.owners) for each in options)])
    starts = [each.starts[:-1] + before[n] for n, each in enumerate(options)]
    return chosen_values(branch, *starts)[rows.owners] + places_in_samples(rows)


def joined_and_taken(places: NDArray[Any], *options: NDArray[Any]) -> NDArray[Any]:
    filled = [each for each in options if each.shape[-1]]  # the others may lack a shape
    return np.concatenate(filled or options[:1], axis=-1).take(places, axis=-1)
