"""Copies of objects, for a border that mirrors or repeats the image.

Such a border tiles the plane with the canvas. Each object gets a copy in every tile that the next
canvas touches, and the copies that do not show leave like any object that is out of frame. A *map*
says how one copy lies: (x, y) goes to `map[:2] * (x, y) + map[2:]`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import Math, all_true, concatenate, has_rows, max_of, min_of
from ..plan.batch_plan import RowSet, row_set
from ..plan.checks import required
from ..plan.in_python import for_objects
from ..plan.planned import Planned
from ..plan.rows import places_in_samples, row_count
from .matrices import inverse_of
from .steps import AnyStep, ProjectiveStep, as_projective, move_points
from .turning import SQUARE

MOST_TILES = 32
"""Along each direction from the image."""
_TILES_TO_THE_HORIZON = 4.0


def check_tile_count(tiles: DataNode) -> DataNode:
    """Its border would repeat the image over 32 times in one direction. Enlarge the image first,
    or use border="constant"."""
    return required(all_true(Math.abs(tiles) <= MOST_TILES), tiles, check_tile_count)


def _period(extent: Any, border: str) -> tuple[float, Any]:
    """Where the tile of the image itself starts, and the tiles' size. Under "reflect_101",
    neighbours share their edge pixels."""
    return (0.5, extent - 1 + (extent == 1)) if border == "reflect_101" else (0.0, extent)


def _tiles_touched(extent: DataNode, view: AnyStep, border: str) -> DataNode:
    """The first column and row of tiles, and then the last. The image itself is at (0, 0)."""
    back = ProjectiveStep(inverse_of(as_projective(view).matrix), extent)
    corners = move_points(view.extent * SQUARE[None], back)[0]
    low, high = min_of(corners, axis=0) + EDGE_SLACK, max_of(corners, axis=0) - EDGE_SLACK
    origin, period = _period(extent, border)
    first = Math.where(low < 0, Math.floor((low - origin) / period), 0.0)
    last = Math.where(high > extent, Math.floor((high - origin) / period), 0.0)
    tiles = concatenate(first, last)
    if isinstance(view, ProjectiveStep):
        return Math.clamp(tiles, -_TILES_TO_THE_HORIZON, _TILES_TO_THE_HORIZON)
    return check_tile_count(tiles)


def _copies(border: str, rows: RowSet, extents: Any, tiles: Any) -> tuple[RowSet, Any, Any]:
    """The new rows, the old row of each within its sample, and their maps. The originals come
    first."""
    count = len(rows.counts)
    tiles = np.nan_to_num(np.broadcast_to(tiles, (4, count))).clip(-MOST_TILES, MOST_TILES)
    first, last = tiles[:2].astype(int).clip(max=0), tiles[2:].astype(int).clip(min=0)
    sides = last - first + 1
    copies = row_set(rows.counts * sides.prod(0))
    own = copies.owners
    number, old = np.divmod(places_in_samples(copies), rows.counts[own])
    places = np.stack(np.divmod(number, sides[0, own])[::-1])
    places = np.where(places > last[:, own], places - sides[:, own], places)
    origin, period = _period(np.broadcast_to(extents, (2, count))[:, own], border)
    mirrored = (places % 2 == 1) & (border != "wrap")
    shifts = np.where(mirrored, 2 * origin + (places + 1) * period, places * period)
    maps = np.concatenate([np.where(mirrored, -1, 1), shifts]).astype(np.float32)
    return copies, old.astype(np.int32), maps


def border_copies(
    objects: DataNode, extent: DataNode, view: AnyStep, border: str
) -> tuple[DataNode, DataNode]:
    """The row that each copy is made from, and the copies' maps. `objects` has a row for each."""
    tiles = _tiles_touched(extent, view, border)
    if has_rows(objects) and isinstance(tiles, Planned) and isinstance(extent, Planned):
        plan = objects.plan
        inputs = objects.rows, extent.slot_in(plan), tiles.slot_in(plan)
        made = plan.add(partial(_copies, border), *inputs)
        rows, old, maps = (plan.add(lambda x, n=n: x[n], made) for n in range(3))
        return (
            Planned(np.zeros(1, np.int32), plan, old, rows),
            Planned(np.ones((4, 1), np.float32), plan, maps, rows),
        )

    def in_python(counts: Any, extents: Any, tiles: Any) -> Any:
        given = row_set(np.array(counts)), np.stack(extents, -1), np.stack(tiles, -1)
        copies, *columns = _copies(border, *given)
        return tuple(np.split(each.T.copy(), copies.starts[1:-1]) for each in columns)

    old, maps = fn.python_function(
        row_count(objects), extent, tiles, function=in_python, num_outputs=2, batch_processing=True
    )
    return old, maps


def _mapped(points: NDArray[Any], maps: NDArray[Any]) -> NDArray[Any]:
    result = points.copy()
    if points.size:
        result[:, :2] = points[:, :2] * maps[:2] + maps[2:]
    return result


def copied_points(points: DataNode, maps: DataNode, flip_order: Sequence[int] = ()) -> DataNode:
    """For points [N, P, 2] and keypoints [N, K, 3], which swap sides in a mirrored copy."""

    def in_numpy(points: NDArray[Any], maps: NDArray[Any]) -> NDArray[Any]:
        moved = _mapped(points, maps)
        if not (flip_order and points.size):
            return moved
        swapped = moved[[*flip_order, *range(len(flip_order), len(moved))]]
        return np.where(maps[0] * maps[1] < 0, swapped, moved)

    return for_objects(in_numpy, [points, maps])


def copied_placements(placed: DataNode, maps: DataNode) -> DataNode:
    def in_numpy(placed: NDArray[Any], maps: NDArray[Any]) -> NDArray[Any]:
        result = placed.copy()
        result[4:6] = placed[4:6] * maps[:2, None] + placed[6] * maps[2:, None]
        return result

    return for_objects(in_numpy, [placed, maps])
