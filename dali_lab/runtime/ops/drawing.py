"""Draws masks from outlines, once, at the size and in the form that the batch needs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn, math, newaxis
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from ..feeding.outline_table import OutlineTable
from ..feeding.source import Source
from ..geometry.outlines import placed_runs
from ..outlines.edges import EDGE_SLACK
from ..outlines.filling import mask_stacks, value_maps
from ..plan.array_ops import Math, cast, has_rows
from ..plan.batch_plan import PlannedBatch
from ..plan.in_python import rows_last
from ..plan.planned import Planned
from ..plan.rows import row_numbers
from .compositing import with_spare_row

Arrays = list[NDArray[Any]]

SAMPLES_AT_A_TIME = 16
"""Their edges fit in the CPU's cache, and still make NumPy's calls long enough."""
MOST_THREADS = 3
"""NumPy holds the GIL for a part of the work, so more threads would only wait."""


def drawn_stacks(table: OutlineTable, counts: Any, extents: Any, placed: Any) -> Arrays:
    runs = placed_runs(table, placed, extents.repeat(counts, 1))
    return mask_stacks(runs, counts, extents)


def drawn_maps(
    table: OutlineTable,
    shrink: int,
    counts: Any,
    extents: Any,
    placed: Any,
    values: Any,
) -> Arrays:
    extents = extents // shrink
    runs = placed_runs(table, placed, extents.repeat(counts, 1), shrink)
    return value_maps(runs, values, counts, extents)


def drawn_by(
    source: Source, draw: Callable[..., Arrays], extent: DataNode, *rows: DataNode
) -> DataNode:
    """What `draw` gives for a batch's numbers of objects, extents and rows. It runs on
    a background thread if the plan knows them, and otherwise on one of DALI's."""
    if not (isinstance(extent, Planned) and all(map(has_rows, rows))):

        def call(extents: Arrays, *columns: Arrays) -> Arrays:
            counts = np.array([*map(len, columns[0])])
            return draw(counts, np.stack(extents, -1), *map(rows_last, columns))

        return fn.python_function(extent, *rows, function=call, batch_processing=True)
    plan, row_slot = source.plan, rows[0].rows
    extent_slot = extent.slot_in(plan)
    plan.keep(extent_slot, row_slot, *(each.slot for each in rows))

    threads = ThreadPoolExecutor(min(Pipeline.current().num_threads, MOST_THREADS))

    def prepare(batch: PlannedBatch) -> Any:
        counts, starts, _ = batch.values[row_slot]
        extents = np.broadcast_to(batch.values[extent_slot], (2, len(counts)))

        def drawn_from(first: int) -> Arrays:
            end = min(first + SAMPLES_AT_A_TIME, batch.stop)
            own = slice(starts[first], starts[end])
            columns = (batch.values[each.slot][..., own] for each in rows)
            return draw(counts[first:end], extents[:, first:end], *columns)

        parts = threads.map(drawn_from, range(batch.start, batch.stop, SAMPLES_AT_A_TIME))
        tensors = [TensorCPU(each) for part in parts for each in part]
        return TensorListCPU(tensors, contiguous=False)

    return plan.feed(source.background.add("masks", prepare), no_copy=True)


def draw_masks(source: Source, placed: DataNode, extent: DataNode) -> DataNode:
    """uint8 [N, H, W]."""
    return drawn_by(source, partial(drawn_stacks, source.outlines), extent, placed)


def draw_output_masks(source: Source, placed: DataNode, extent: DataNode) -> DataNode:
    """As `draw_masks`, unless the loader wants one smaller map of each pixel's object,
    counted from 1."""
    if not source.mask_shrink:
        return draw_masks(source, placed, extent)
    draw = partial(drawn_maps, source.outlines, source.mask_shrink)
    return drawn_by(source, draw, extent, placed, row_numbers(placed) + 1)


def draw_class_map(
    source: Source, placed: DataNode, labels: DataNode, extent: DataNode
) -> DataNode:
    """int32 [H, W]. If 0 is a class, each label is raised by 1 to leave it free."""
    assert source.records
    values = labels + int(0 in source.records.classes)
    return drawn_by(source, partial(drawn_maps, source.outlines, 1), extent, placed, values)


def fit_to_masks(boxes: DataNode, masks: DataNode, extent: DataNode) -> DataNode:
    """As `fit_to_outlines`, for masks that are pixels already. A box that crosses the
    frame shrinks to its mask, and that of an empty mask shrinks to nothing."""
    whole, old = with_spare_row(masks), with_spare_row(boxes)
    starts, ends = [], []
    for across, side in ((1, extent[:1]), (2, extent[1:])):
        filled = fn.reductions.max(whole, axes=across).cpu() != 0
        after = row_numbers(fn.zeros(shape=cast(side, "int32"))) + 1.0
        ends.append(fn.reductions.max(filled * after, axes=1))
        starts.append(fn.reductions.min(after - 1 + (1 - filled) * 1e6, axes=1))
    start = math.max(fn.stack(*starts, axis=1), old[:, :2])
    end = math.max(math.min(fn.stack(*ends, axis=1), old[:, 2:]), start)
    margin = fn.reductions.min(math.min(old[:, :2], extent - old[:, 2:]), axes=1)
    is_cut = ((margin < -EDGE_SLACK) | (ends[0] == 0))[:, newaxis]
    return Math.where(is_cut, fn.cat(start, end, axis=1), old)[:-1]
