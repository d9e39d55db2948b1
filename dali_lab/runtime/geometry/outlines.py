"""Follows the outlines of objects through geometry, without touching their points.

A *placement* says where one outline is. It is float32 [7 + K, 3]:

- Rows 0 to 3 are the corners of a quad. It is the outline itself, or else the box
  around a stored one. The last column then has that one's number, in two halves, its
  number of points, and whether it is a bitmap. A quad has -1 points.
- Rows 4 to 6 are the matrix from those coordinates to the canvas.
- Each further row is a line a * x + b * y + c, which is positive on the side that
  shows. Every canvas that cut the image adds its four sides.

So only an object that lies across the side of a canvas needs its points before drawing.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode

from ..columns import ranges_of, starts_of
from ..feeding.outline_table import OutlineTable
from ..outlines.edges import EDGE_SLACK, Edges, bounds_of, edges_of, moved_edges, within_limits
from ..outlines.filling import Runs, runs_of
from ..plan.in_python import for_objects
from ..plan.planned import Planned
from ..plan.rows import true_rows
from .steps import AnyStep

HALF_NUMBER = 2**24
"""float32 holds whole numbers up to this exactly."""
SMALL_SIDE = 6
"""A narrower object is drawn on trial, to see if it covers a pixel."""
SHRUNK_REACH = 0.75
"""The pixels by which an object grows in a smaller map, as it does in Ultralytics'. A
thin object would otherwise often fall between the map's cells."""
TIE_SHIFT = 1e-7


def frame_lines(matrices: NDArray[Any], extents: NDArray[Any]) -> NDArray[Any]:
    """The four sides of a canvas, in the coordinates that the matrices start from."""
    return np.concatenate([matrices[:2], extents[:, None] * matrices[2] - matrices[:2]])


def unmoved_placements(quads: NDArray[Any], extents: NDArray[Any]) -> NDArray[Any]:
    result = np.zeros((11, 3, quads.shape[-1]), np.float32)
    result[:4, :2], result[2, 2], result[4:7] = quads, -1, np.eye(3)[..., None]
    result[7:] = frame_lines(result[4:7], extents)
    return result


def stored_placements(rows: NDArray[Any], extents: NDArray[Any]) -> NDArray[Any]:
    result = unmoved_placements(rows[[[2, 3], [4, 3], [4, 5], [2, 5]]], extents)
    result[0, 2], result[1, 2] = np.divmod(rows[0].astype(np.int64), HALF_NUMBER)
    result[2:4, 2] = rows[[1, 6]]
    return result


def place_quads(quads: DataNode, extent: DataNode) -> DataNode:
    return for_objects(unmoved_placements, [quads], extent)


def place_outlines(rows: DataNode, extent: DataNode) -> DataNode:
    """For the outlines that a record has."""
    slot = rows.plan.add(stored_placements, rows.slot, extent.slot_in(rows.plan, rows.rows))
    return Planned(np.zeros((11, 3, 1), np.float32), rows.plan, slot, rows.rows)


def moved_placements(placed: NDArray[Any], *views: NDArray[Any]) -> NDArray[Any]:
    """`views` has a matrix and an extent for each canvas that cuts, and then the last
    matrix."""

    def product(matrix: NDArray[Any]) -> NDArray[Any]:
        old = placed[4:7]
        rows = matrix[:, :1] * old[0] + matrix[:, 1:2] * old[1] + matrix[:, 2:] * old[2]
        return np.concatenate([rows, old[len(rows) :]])

    matrices = [product(each) for each in views[::2]]
    lines = map(frame_lines, matrices, views[1::2])
    return np.concatenate([placed[:4], matrices[-1], placed[7:], *lines], dtype="f4")


def move_placements(placed: DataNode, view: AnyStep, cuts: Sequence[AnyStep] = ()) -> DataNode:
    """`cuts` are the views up to each canvas that may hide a part."""
    is_last = bool(cuts) and cuts[-1].matrix is view.matrix
    views = [part for each in cuts for part in each] + ([view.matrix] if not is_last else [])
    return for_objects(moved_placements, [placed], *views)


def near_lines(placed: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """[K, N] flags for the lines that may hide a part of each object, and [N] flags for
    the objects that one line hides wholly."""
    a, b, c = placed[7:].swapaxes(0, 1)
    depths = (a * x + b * y + c for x, y, _ in placed[:4])
    least = most = next(depths)
    for each in depths:
        least, most = np.minimum(least, each), np.maximum(most, each)
    is_near = least < -EDGE_SLACK
    return is_near, (is_near & (most <= EDGE_SLACK)).any(0)


def visible_edges(
    table: OutlineTable, placed: NDArray[Any], as_pixels: Any = False
) -> tuple[Edges, NDArray[np.bool_]]:
    """The outlines of the parts that show, before their matrices, and flags for the
    objects that have lost a part."""
    high, low, counts = placed[:3, 2].astype(np.int64)
    if (is_quad := counts < 0).any():
        counts = np.where(is_quad, 4, counts)
        points = np.zeros((counts.sum(), 3), np.float32)
        corners = placed[:4, :2, is_quad].transpose(2, 0, 1).reshape(-1, 2)
        points[is_quad.repeat(counts), :2] = corners
        own = (high * HALF_NUMBER + low)[~is_quad], counts[~is_quad]
        points[ranges_of(starts_of(counts)[~is_quad], own[1])] = table.points_of(*own)
    else:
        points = table.points_of(high * HALF_NUMBER + low, counts)
    edges = edges_of(points, counts, as_pixels)
    return within_limits(edges, placed[7:].astype(float), near_lines(placed)[0])


def placed_runs(
    table: OutlineTable, placed: NDArray[Any], extents: NDArray[Any], shrink: int = 1
) -> Runs:
    """The pixels of the objects on canvases of these extents, which are `shrink` times
    smaller than their own. An object that was at most shifted by whole pixels, mirrored
    or turned by quarters has the very pixels that COCO gives it."""
    matrices = placed[4:7].astype(float)
    linear = np.abs(matrices[:, :2])
    is_whole = (np.abs(matrices - np.rint(matrices)) < 1e-4).all((0, 1))
    is_whole &= (np.abs(linear.sum(0) - 1) < 1e-6).all(0) & (shrink == 1)
    edges, _ = visible_edges(table, placed, is_whole)
    if placed[3, 2].any():
        # A centre exactly between two pixels of a bitmap takes the even one, as in the
        # CPU's warp of an image.
        x, y = (z + np.where(z % 2 == 1, TIE_SHIFT, -TIE_SHIFT) for z in edges[:2])
        edges = edges._replace(x=x, y=y)
    matrices[:2] /= shrink
    reach = SHRUNK_REACH / shrink if shrink > 1 else 0
    return runs_of(moved_edges(edges, matrices), extents, reach)


def visible_parts(
    table: OutlineTable, placed: NDArray[Any], extents: NDArray[Any] | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Flags for the objects that were cut, and [4, N] boxes around what shows of those.
    With `extents`, an object that covers no pixel counts as cut down to nothing."""
    is_near, is_gone = near_lines(placed)
    has_outline = placed[2, 2] != 0
    is_cut, boxes = is_gone & has_outline, np.zeros((4, len(is_gone)), np.float32)
    at = np.flatnonzero(is_near.any(0) & ~is_gone & has_outline)
    if len(at):
        own = placed.take(at, -1)
        edges, is_cut[at] = visible_edges(table, own)
        boxes[:, at] = bounds_of(moved_edges(edges, own[4:7].astype(float)), len(at))
    if extents is None:
        return is_cut, boxes
    spans = np.abs(placed[4:6, :2] * (placed[2, :2] - placed[0, :2])).sum(1)
    sides = np.where(is_cut, boxes[2:] - boxes[:2], spans / np.abs(placed[6, 2]))
    is_small = np.minimum(*sides) < SMALL_SIDE
    at = np.flatnonzero(is_small & has_outline & ~(is_cut & (sides[0] == 0)))
    if len(at):
        own = np.broadcast_to(extents, (2, len(is_cut)))[:, at]
        drawn = placed_runs(table, placed.take(at, -1), own).objects
        blank = np.delete(at, drawn)
        is_cut[blank], boxes[:, blank] = True, 0
    return is_cut, boxes


def within_parts(boxes: Any, placed: Any, is_cut: Any, parts: Any) -> Any:
    """A bitmap knows its object's sides only to a pixel, so a box that is as near as
    that keeps its side."""
    boxes = boxes.reshape(4, -1)  # DALI loses this axis in a batch without objects
    pixel = np.abs(placed[4:6, :2] / placed[6, 2]).sum(1) * (parts[2] > parts[0])
    slack = pixel * placed[3, 2] * (1 - EDGE_SLACK)
    start = np.where(parts[:2] > boxes[:2] + slack, parts[:2], boxes[:2])
    end = np.where(parts[2:] < boxes[2:] - slack, parts[2:], boxes[2:])
    fitted = np.concatenate([start, np.maximum(start, end)], dtype="f4")
    return np.where(is_cut, fitted, boxes)


def fitted_boxes(table: OutlineTable, boxes: Any, placed: Any, extents: Any = None) -> Any:
    return within_parts(boxes, placed, *visible_parts(table, placed, extents))


def fit_to_outlines(
    source: Any, boxes: DataNode, placed: DataNode, extent: DataNode | None = None
) -> DataNode:
    """Shrinks the box of each object that was cut to the part of its outline that
    shows, and to nothing if none does. With the `extent`, that part has to cover a
    pixel."""
    others = [] if extent is None else [extent]
    return for_objects(partial(fitted_boxes, source.outlines), [boxes, placed], *others)


def are_shown(table: OutlineTable, placed: Any, extents: Any = None) -> Any:
    is_cut, parts = visible_parts(table, placed, extents)
    return ~is_cut | (np.minimum(*(parts[2:] - parts[:2])) > EDGE_SLACK)


def shown_rows(source: Any, placed: DataNode, extent: DataNode | None = None) -> DataNode:
    """As `fit_to_outlines`, for objects without boxes. Gives the rows that stay."""
    others = [] if extent is None else [extent]
    return true_rows(for_objects(partial(are_shown, source.outlines), [placed], *others))


def boxes_beside_window(table: OutlineTable, boxes: Any, placed: Any, window: Any) -> Any:
    boxes, matrices = boxes.reshape(4, -1), placed[4:7]
    is_under = ((boxes[:2] < window[2:]) & (boxes[2:] > window[:2])).all(0)
    at = np.flatnonzero(is_under & (placed[2, 2] != 0))
    inside = np.concatenate([matrices[:2]] * 2) - window[:, None] * matrices[2]
    start, end = np.full((2, 2, boxes.shape[1]), np.inf) * [[[1]], [[-1]]]
    for line in inside * np.array([-1, -1, 1, 1], np.float32)[:, None, None]:
        own = np.concatenate([placed, line[None]]).take(at, -1)
        edges, _ = visible_edges(table, own)
        part = bounds_of(moved_edges(edges, own[4:7].astype(float)), len(at))
        shows = np.minimum(*(part[2:] - part[:2])) > EDGE_SLACK
        start[:, at] = np.minimum(start[:, at], np.where(shows, part[:2], np.inf))
        end[:, at] = np.maximum(end[:, at], np.where(shows, part[2:], -np.inf))
    parts = np.concatenate([np.minimum(start, boxes[2:]), end])
    return within_parts(boxes, placed, np.isin(np.arange(boxes.shape[1]), at), parts)


def fit_beside_window(source: Any, boxes: DataNode, placed: DataNode, window: DataNode) -> DataNode:
    """As `fit_to_outlines`, for the parts that a window does not cover."""
    function = partial(boxes_beside_window, source.outlines)
    return for_objects(function, [boxes, placed], window)
