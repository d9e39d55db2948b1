"""Where the tiles of a mosaic lie. A window is (left, top, right, bottom)."""

from typing import NamedTuple

import numpy as np
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, apply_matrix, concatenate, min_of, reshape
from ..plan.tensors import Vector, as_tensor, swapped
from .matrices import window_matrix
from .objects import clamp_boxes
from .sizing import shift_step
from .steps import AnyStep, Step, fuse


def mosaic_centre(size: Vector, share: DataNode) -> tuple[DataNode, DataNode]:
    """The canvas's (width, height), and the (x, y) at which the tiles meet."""
    canvas = swapped(size)
    return canvas, Math.floor(canvas * share)


def mosaic_tile(
    extent: DataNode, canvas: DataNode, centre: DataNode, place: int
) -> tuple[Step, DataNode]:
    """The step that puts an image on the canvas, and the window that it fills there.
    The places are the top left, top right, bottom left and bottom right."""
    offset = centre - extent * as_tensor([1 - place % 2, 1 - place // 2])
    window = clamp_boxes(concatenate(offset, offset + extent), canvas)
    return shift_step(offset, canvas), window


def whole_window(extent: DataNode) -> DataNode:
    return concatenate(np.zeros(2, np.float32), extent)


def empty_window() -> DataNode:
    return as_tensor([0, 0, 0, 0])


def window_area(window: DataNode) -> DataNode:
    return (window[2] - window[0]) * (window[3] - window[1])


class TileSpot(NamedTuple):
    """The pixels of the final canvas that show a tile."""

    view: AnyStep
    """From the mosaic's canvas to those pixels, of which it shows at least one."""
    start: DataNode
    size: DataNode
    visible: DataNode


def upright_spot(window: DataNode, view: Step) -> TileSpot:
    """For a view that only scales, shifts and flips. A pixel belongs to the tile that
    holds its centre."""
    corners = apply_matrix(reshape(window, [2, 2]), view.matrix)
    edges = Math.min(Math.max(Math.ceil(corners - 0.5), 0.0), view.extent)
    size = Math.abs(edges[1] - edges[0])
    visible = min_of(size) > 0
    start = Math.where(visible, Math.min(edges[0], edges[1]), 0.0)
    size = Math.where(visible, size, 0.0)
    # A hidden tile shows its own centre, since a resize crashes outside its image.
    shown = Math.where(visible, start, (corners[0] + corners[1] - 1) / 2)
    own = fuse(view, shift_step(-shown, Math.max(size, 1.0)))
    return TileSpot(own, start, size, visible)


class WindowView(NamedTuple):
    view: AnyStep
    """Stretches one pixel over the window, as it lies on the final canvas."""
    visible: DataNode


def window_view(window: DataNode, view: AnyStep) -> WindowView:
    """The window grows a little, so that rounding leaves no gap between neighbours."""
    start, sides = window[:2], window[2:] - window[:2]
    size, origin = Math.max(sides, 1.0) + 2e-3, as_tensor([0, 0])
    stretch = Step(window_matrix(origin, origin + 1, size), size)
    onto_canvas = fuse(stretch, shift_step(start - 1e-3, size), view)
    return WindowView(onto_canvas, min_of(sides) > 0)
