"""Makes a mosaic straight from its records' images.

On a GPU, one kernel samples the pool, shifts HSV and normalises. On a CPU, and without
CuPy, DALI's operators do the same.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode

from ..devices import has_cupy
from ..feeding.reading import Record
from ..geometry.matrices import inverse_of
from ..geometry.steps import Step, as_projective, fuse, still_step
from ..geometry.tiles import upright_spot, window_view
from ..plan.array_ops import Math, concatenate, reshape
from ..plan.batch_plan import PlannedBatch
from ..plan.branching import if_else
from ..plan.checks import planned_flags
from ..plan.planned import Planned
from ..plan.tensors import as_flag, as_vector
from .colour import normalize_planes
from .compositing import blank_like, overlay, paste_tiles, window_cover
from .gather_kernel import THREADS_A_BLOCK, GatherKernel
from .hsv import shift_hsv_to_planes, shift_pieces, suits_numpy
from .regions import padded_region, warped_part
from .resampling import warp


class TileLayout:
    """Where each record's image lies in the result. It is made outside DALI's branches,
    which leave it as it is."""

    def __init__(
        self,
        records: Sequence[Record],
        steps: Sequence[Step],
        windows: Sequence[DataNode],
        view: Step,
        fill: Sequence[float],
        turns: bool,
    ) -> None:
        self.records, self.windows, self.view = records, windows, view
        self.fill, self.turns = fill, turns
        self.is_needed = reduce(and_, planned_flags(), as_flag(True))
        self.to_result: list[Any] = [fuse(step, view) for step in steps]
        self.spots: list[Any] = [
            (window_view if turns else upright_spot)(window, view) for window in windows
        ]
        pieces: list[Any] = [fuse(x, spot.view) for x, spot in zip(steps, self.spots, strict=True)]
        parts = map(warped_part, records, self.to_result if turns else pieces)
        self.parts = [  # a hidden tile takes one pixel
            (Math.where(x.visible, low, 0.0), Math.where(x.visible, high, 1.0), step)
            for x, (low, high, step) in zip(self.spots, parts, strict=True)
        ]
        self.is_pooled = records[0].reading.source.is_pooled

    def fill_levels(self) -> NDArray[np.float32]:
        levels = np.floor(np.broadcast_to(self.fill, 3) + 0.5)
        return np.asarray(levels.clip(0, 255), np.float32)


def lay_tiles(
    records: Sequence[Record],
    steps: Sequence[Step],
    windows: Sequence[DataNode],
    view: Step,
    fill: Sequence[float],
    turns: bool = False,
) -> TileLayout:
    """Each of the `steps` puts a record's image on the mosaic's canvas, where it fills
    its window. `view` maps that canvas to the result. Only the samples selected by the
    enclosing `checking_only` flags get a result."""
    return TileLayout(records, steps, windows, view, fill, turns)


def gather_tiles(
    layout: TileLayout,
    hsv: Mapping[str, Any] | None = None,
    normalize: Mapping[str, Any] | None = None,
) -> DataNode:
    """The mosaic in uint8. With `hsv` it is as from `shift_hsv_to_planes`, and with
    `normalize`, which has a fixed mean and std, it is float CHW."""
    gathered = gathered_by_kernel(layout, hsv, normalize)
    if gathered is not None:
        return gathered
    is_padded = hsv is not None and takes_pieces(layout) and layout.is_pooled
    pieces = [tile_piece(layout, n, is_padded) for n in range(len(layout.parts))]
    return finished_pieces(layout, pieces, hsv, normalize)


def takes_pieces(layout: TileLayout) -> bool:
    """Whether NumPy shifts the HSV of each tile and puts it in its place. That spares
    the CPU a copy of the canvas, and the HSV of its empty parts."""
    is_on_host = layout.records[0].device == "cpu"
    return is_on_host and suits_numpy(layout.view.extent) and not layout.turns


def tile_piece(layout: TileLayout, number: int, is_padded: bool) -> DataNode:
    record, (low, high, view) = layout.records[number], layout.parts[number]
    if is_padded:
        return warp(padded_region(record, low, high), view)
    if not record.decodes_regions:
        return warp(record.region(low, high), view)
    return if_else(
        layout.spots[number].visible,
        lambda: warp(record.region(low, high), view),
        lambda: types.Constant(np.zeros((1, 1, 3), np.uint8), layout="HWC", device="cpu"),
    )


def finished_pieces(
    layout: TileLayout,
    pieces: Sequence[DataNode],
    hsv: Mapping[str, Any] | None,
    normalize: Mapping[str, Any] | None,
) -> DataNode:
    extent, spots = layout.view.extent, layout.spots
    if hsv is None:
        image = joined_pieces(layout, pieces)
    elif takes_pieces(layout):
        places = (part for spot in spots for part in (spot.start, spot.size))
        numbers = concatenate(extent, layout.fill_levels(), *places)
        image = shift_pieces(numbers, pieces, **hsv)
    else:
        image = shift_hsv_to_planes(joined_pieces(layout, pieces), extent, True, **hsv)
    if normalize is None:
        return image
    normalized = fn.crop_mirror_normalize if hsv is None else normalize_planes
    return normalized(image, **normalize)


def joined_pieces(layout: TileLayout, pieces: Sequence[DataNode]) -> DataNode:
    if not layout.turns:
        return paste_tiles(pieces, layout.spots, layout.view.extent, layout.fill)
    image = blank_like(pieces[0], layout.view.extent, layout.fill)
    for piece, spot in zip(pieces, layout.spots, strict=True):
        image = overlay(image, piece, window_cover(spot, piece), "HWC")
    return image


def gather_kernel_for(device: str) -> GatherKernel | None:
    is_usable = device == "gpu" and has_cupy()
    return GatherKernel(Pipeline.current().device_id) if is_usable else None


def inverse_row(step: Step) -> DataNode:
    return reshape(inverse_of(as_projective(step).matrix)[:2], [6])


def kernel_table(layout: TileLayout, hsv: Mapping[str, Any]) -> DataNode:
    """Each sample's numbers, in the order of the kernel's `Sample` and `Tile`."""
    view, needed = layout.view, layout.is_needed
    shifts = hsv.get("hue", 0) / 60, hsv.get("saturation", 1), hsv.get("value", 1)
    to_canvas = inverse_row(view if layout.turns else still_step(view.extent))
    row = [Math.where(needed, view.extent, 1.0), to_canvas, as_vector(*shifts)]
    for spot, window, step in zip(layout.spots, layout.windows, layout.to_result, strict=True):
        if layout.turns:  # as in `window_view`, rounding must leave no gap between tiles
            row.append(window + np.array([-1, -1, 1, 1], np.float32) / 1000)
        else:
            row.append(concatenate(spot.start, spot.start + spot.size))
        row.append(inverse_row(step))
    return concatenate(*row)


def gathered_by_kernel(
    layout: TileLayout,
    hsv: Mapping[str, Any] | None,
    normalize: Mapping[str, Any] | None,
) -> DataNode | None:
    """None if DALI's operators have to do it."""
    own = layout.records[0]
    kernel = gather_kernel_for(own.device)
    if not kernel or not isinstance(table := kernel_table(layout, hsv or {}), Planned):
        return None
    source, tiles = own.reading.source, []
    images = source.images_on(own.device)
    for record, spot in zip(layout.records, layout.spots, strict=True):
        # The test of the extent makes this a flag for each sample, never a constant.
        shows = spot.visible & layout.is_needed & (record.extent[0] > 0)
        # A sample's own image is decoded even if it is hidden, for its later partners.
        images.want(record.reading, shows if record.reading.path else None)
        tiles.append((record.reading, shows.slot))
        source.plan.keep(shows.slot, table.slot)
    given = {"mean": 0.0, "std": 1.0, **(normalize or {})}
    colours = layout.fill_levels(), given["mean"], np.divide(1, given["std"])
    columns = [np.broadcast_to(each, 3) for each in colours]
    flags = [hsv is not None, normalize is not None]
    style = np.concatenate([*columns, flags], dtype=np.float32)
    make = partial(gathered_batch, kernel, table.slot, tiles, style)
    return images.made_by(make, "HWC" if normalize is None else "CHW")


def gathered_batch(
    kernel: GatherKernel,
    slot: int,
    tiles: Sequence[tuple[Any, int]],
    style: Any,
    batch: PlannedBatch,
    images: Mapping[int, Any],
) -> Any:
    table, normalizes = batch.stacked(slot), style[-1]
    described = {n: (each.data_ptr(), *each.shape()[:2]) for n, each in images.items()}
    places = np.zeros((len(table), len(tiles), 3), np.int64)
    for number, (reading, flags) in enumerate(tiles):
        if (shows := batch.stacked(flags)).any():
            indices = reading.images_in(batch)[shows].tolist()
            places[shows, number] = [described[index] for index in indices]
    widths, heights = table[:, :2].astype(np.int64).T
    areas, sides = widths * heights, zip(heights.tolist(), widths.tolist(), strict=True)
    shapes: Any = [(3, *each) if normalizes else (*each, 3) for each in sides]
    inputs = [table, places, 3 * (areas.cumsum() - areas), style]
    numbers = len(tiles), -(-int(areas.max()) // THREADS_A_BLOCK)
    form = ("float32", "CHW") if normalizes else ("uint8", "HWC")
    return kernel.run(inputs, numbers, shapes, *form)
