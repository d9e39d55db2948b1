"""Puts a model's predictions for tiles back into the whole images."""

import operator
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from ..plan.schedule import Numbers
from .readers.entries import enclosing_boxes
from .schema import IMAGE_EXTENT
from .table import Table
from .tiling import tile_windows

EDGE = 2.0
"""A prediction that ends within this many pixels of a side of its tile may go on beyond it."""
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


def merged(records: Table, predictions: Mapping[Any, Any], iou: float) -> dict[str, NDArray[Any]]:
    if not isinstance(predictions, Mapping):
        raise DataError("merge needs a dict from each tile's index to its predictions.")
    if not 0 <= iou <= 1:
        raise DataError(f"iou is from 0 to 1, not {iou!r}.")
    indices = np.array([operator.index(each) for each in predictions], np.int64)
    for index in indices[(indices < 0) | (indices >= len(records))][:1].tolist():
        raise DataError(f"There is no tile {index}. The data has {len(records)}.")
    if (windows := tile_windows(records, indices)) is None:
        raise DataError("merge is for the data set that tiles() gave.")
    given = [
        np.asarray(x.detach().cpu() if hasattr(x, "detach") else x) for x in predictions.values()
    ]
    form = _form_of(indices, given, windows)
    images: dict[tuple[Any, int], list[int]] = defaultdict(list)
    for place, index in enumerate(indices.tolist()):
        images[records.origin(index)].append(place)
    results: dict[str, NDArray[Any]] = {}
    for (store, row), places in images.items():
        if (file := store.name(row)) in results:
            raise DataError(f"Two of the images are called {file}. Merge each set on its own.")
        width, height = store.look_up(np.array([row]), [])[IMAGE_EXTENT][0].astype(int).tolist()
        own = [given[place] for place in places]
        if form:
            rows = [each.reshape(-1, form) for each in own]
            results[file] = _merged_rows(rows, windows[places], (width, height), iou)
        else:
            results[file] = _merged_maps(own, windows[places], (width, height), records)
    return results


def _form_of(indices: Numbers, given: list[NDArray[Any]], windows: Numbers) -> int:
    """The number of columns of the rows, or 0 for class maps."""
    forms = set()
    for index, each, (left, top, right, bottom) in zip(indices, given, windows, strict=True):
        if each.shape == (bottom - top, right - left) and each.dtype.kind in "biu":
            forms.add(0)
        elif each.ndim == 2 and each.shape[1] in (6, 10) and np.isfinite(each).all():
            forms.add(each.shape[1])
        elif each.size:
            raise DataError(
                f"The prediction for tile {index} is {each.dtype} {list(each.shape)}. It needs "
                "finite rows of a box or a quad, a score and a class, which are [N, 6] or [N, 10], "
                f"or else a class map of whole numbers, which is [{bottom - top}, {right - left}]."
            )
    if len(forms) > 1 or (forms == {0} and not all(each.size for each in given)):
        raise DataError("The predictions mix boxes, quads and class maps.")
    return int(forms.pop()) if forms else 6


def _merged_maps(
    maps: list[NDArray[Any]], windows: Numbers, extent: tuple[int, int], records: Table
) -> NDArray[Any]:
    """Each pixel comes from the tile to whose centre it is nearest."""
    fill = records.form.mask_fill
    dtype = np.result_type(*maps, np.min_scalar_type(fill))
    whole, best = np.full(extent[::-1], fill, dtype), np.zeros(extent[::-1], np.uint16)
    for own, (left, top, right, bottom) in zip(maps, windows.tolist(), strict=True):
        down, across = (np.minimum(np.arange(n) + 1, np.arange(n, 0, -1)) for n in own.shape)
        depth, region = np.add.outer(down, across), np.s_[top:bottom, left:right]
        np.copyto(whole[region], own, where=depth > best[region])
        best[region] = np.maximum(best[region], depth)
    return whole


class _Found(NamedTuple):
    """The predictions for one image, the best first."""

    points: NDArray[Any]
    """[N, 4, 2], in the whole image."""
    windows: NDArray[Any]
    is_cut: NDArray[np.bool_]

    def overlap(self, first: int, second: int) -> float:
        """The IoU of their parts in what both tiles show. Tiles that only touch show no common
        part, so there their lengths along the common side are compared."""
        import cv2

        windows, shapes = self.windows[[first, second]], self.points[[first, second]]
        start, end = windows[:, :2].max(0), windows[:, 2:].min(0)
        touches = end - start < EDGE
        if touches.all() or (end < start).any():
            return 0.0
        if self.is_cut[[first, second]].any():
            common = np.concatenate([start - EDGE * touches, end + EDGE * touches])[_CORNERS]
            cuts = [
                cv2.intersectConvexConvex(_hull(x - start), _hull(common - start)) for x in shapes
            ]
        else:
            cuts = [(cv2.contourArea(x), x) for x in map(_hull, shapes - start)]
        if not all(area > 0 for area, _ in cuts):
            return 0.0
        if touches.any():
            along = [part[:, 0, touches.argmin()] for _, part in cuts]
            starts, ends = sorted(map(min, along)), sorted(map(max, along))
            return float((ends[0] - starts[1]) / (ends[1] - starts[0]))
        both, _ = cv2.intersectConvexConvex(cuts[0][1], cuts[1][1])
        return float(both / (cuts[0][0] + cuts[1][0] - both))


def _hull(points: NDArray[Any]) -> Any:
    import cv2

    return cv2.convexHull(points.astype(np.float32))


def _merged_rows(
    parts: list[NDArray[Any]], windows: Numbers, extent: tuple[int, int], iou: float
) -> NDArray[np.float32]:
    rows, windows = np.concatenate(parts, dtype=float), windows.repeat([*map(len, parts)], 0)
    order = np.argsort(-rows[:, -2], kind="stable")
    rows, windows, are_boxes = rows[order], windows[order], rows.shape[1] == 6
    rows[:, :-2] += np.tile(windows[:, :2], rows.shape[1] // 2 - 1)
    points = rows[:, _CORNERS] if are_boxes else rows[:, :8].reshape(-1, 4, 2).copy()
    boxes = enclosing_boxes(points)
    is_inner = windows != (0, 0, *extent)
    is_cut = (((boxes - windows) * (1, 1, -1, -1) <= EDGE) & is_inner).any(1)
    found, is_free, leaders = _Found(points, windows, is_cut), np.ones(len(rows), bool), []
    for leader in (row for row in range(len(rows)) if is_free[row]):
        group, is_free[leader] = [leader], False
        # An object that is larger than a tile is a chain of pieces.
        for member in group:
            gaps = np.maximum(boxes[:, :2] - boxes[member, 2:], boxes[member, :2] - boxes[:, 2:])
            near = is_free & (rows[:, -1] == rows[member, -1]) & (gaps.max(1) <= 2 * EDGE)
            near &= is_cut | is_cut[member] | (member == leader)
            same = [x for x in np.flatnonzero(near).tolist() if found.overlap(member, x) > iou]
            is_free[same] = False
            group += same
        if whole := [row for row in group if not is_cut[row]]:
            rows[leader, :-2] = rows[min(whole), :-2]
        elif len(group) > 1:
            rows[leader, :-2] = _around(points[group].reshape(-1, 2), are_boxes=are_boxes)
        leaders.append(leader)
    return rows[leaders].astype(np.float32)


def _around(points: NDArray[Any], *, are_boxes: bool) -> Any:
    import cv2

    if are_boxes:
        return enclosing_boxes(points)
    return cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))).ravel()
