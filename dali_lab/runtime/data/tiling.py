"""A record for each tile of an image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Columns, Ragged, as_object_array
from ..errors import DataError
from ..plan.schedule import Numbers
from .changes import Change
from .lazy_pixels import source_in, with_images
from .object_rows import check_is_whole, place_fields, with_objects
from .readers.entries import enclosing_boxes
from .rows import span_in, unreadable
from .schema import COLUMNS_OF, IMAGE_DATA, IMAGE_EXTENT, MASK_FILE, OUTLINE_BOUNDS, OUTLINES
from .subsets import MOST_RECORDS, fixed_draws, watching_choice
from .table import Part, Table
from .windows import Window

_TILES_AT_ONCE = 1024


def tile_starts(side: int, size: int, overlap: float) -> list[int]:
    """The last tile ends at the image's edge."""
    last = max(side - size, 0)
    return [*range(0, last, size - int(overlap * size)), last]


def windows_of(
    width: int, height: int, size: Sequence[int], overlap: float
) -> list[tuple[int, ...]]:
    """Row by row."""
    starts = product(tile_starts(height, size[0], overlap), tile_starts(width, size[1], overlap))
    return [(x, y, min(x + size[1], width), min(y + size[0], height)) for y, x in starts]


def seen_parts(
    boxes: NDArray[Any], quads: NDArray[Any] | None, windows: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The box around each object's part in its window, and the share of the object that this is."""
    seen = boxes.clip(windows[:, [0, 1, 0, 1]], windows[:, [2, 3, 2, 3]]).astype(np.float32)
    areas = [(x[:, 2:] - x[:, :2]).prod(1, float) for x in (seen, boxes)]
    shares = areas[0] / np.maximum(areas[1], 1e-12)
    if quads is None:
        return seen, shares
    import cv2

    for row in np.flatnonzero((shares > 0) & (shares < 1)).tolist():
        frame = windows[row, [[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float32)
        hull = cv2.convexHull(quads[row] - frame[0])
        area, part = cv2.intersectConvexConvex(hull, frame - frame[0])
        shares[row] = area / max(cv2.contourArea(hull), 1e-12)
        if area > 0:
            around = enclosing_boxes(part[:, 0] + frame[0])
            seen[row] = around.clip(seen[row, [0, 1, 0, 1]], seen[row, [2, 3, 2, 3]])
    return seen, shares


def _shifted(column: Ragged, corners: NDArray[Any]) -> Ragged:
    """For a column whose last axis starts with x and y. `corners` has a row for each list."""
    values, corners = column.values, corners.repeat(column.counts, 0)
    if isinstance(values, Ragged):
        return replace(column, values=_shifted(values, corners))
    moved = values.copy()
    moved[..., :2] -= corners if moved.ndim == 2 else corners[:, None]
    return replace(column, values=moved)


class Tiling(Change):
    def __init__(
        self, before: Table, part: Part, sources: Numbers, windows: Numbers, min_visibility: float
    ) -> None:
        self.fields, self.channels, self.part = before.fields, before.form.channels, part
        self.mask_labels = before.mask_labels if before.form.mask_files else None
        self.sources, self.windows, self.min_visibility = sources, windows, min_visibility

    def needs(self, fields: set[str]) -> set[str]:
        if "mask" in fields and self.mask_labels is not None:
            fields = fields - {"mask"} | {MASK_FILE}
        return fields | {*place_fields(self.fields)}

    def __call__(self, columns: Columns, rows: Numbers) -> Columns:
        windows = self.windows[rows]
        columns = self.with_rasters(self.with_seen_objects(columns, windows), rows)
        return columns | {IMAGE_EXTENT: (windows[:, 2:] - windows[:, :2]).astype(np.float32)}

    def with_seen_objects(self, columns: Columns, windows: Numbers) -> Columns:
        if not (places := place_fields(self.fields)):
            return columns
        columns, lead = dict(columns), columns[places[0]]
        own = windows[lead.owners()]
        if places[0] == "keypoints":
            kept = _inside(lead.values, own).any(1)
        else:
            quads = columns["quads"].values if "quads" in places else None
            boxes = lead.values if places[0] == "boxes" else enclosing_boxes(lead.values)
            seen, shares = seen_parts(boxes, quads, own)
            kept = (shares > 0) & (shares >= self.min_visibility - 1e-6)
            if places[0] == "boxes":
                columns["boxes"] = replace(lead, values=(seen - own[:, [0, 1, 0, 1]]).astype("f4"))
        if "keypoints" in places:
            points = columns["keypoints"].values.copy()
            points[..., 2] *= _inside(points, own)
            columns["keypoints"] = replace(lead, values=points)
        columns = with_objects(self.fields, columns, replace(lead, values=kept))
        for name in columns.keys() & {"quads", "keypoints", "polygons", OUTLINES}:
            columns[name] = _shifted(columns[name], windows[:, :2])
        if OUTLINE_BOUNDS in columns:
            columns[OUTLINE_BOUNDS] = bounds = _shifted(columns[OUTLINE_BOUNDS], windows[:, :2])
            bounds.values[:, 2:4] -= windows[bounds.owners(), :2]
        return columns

    def with_rasters(self, columns: Columns, rows: Numbers) -> Columns:
        columns, boxes = dict(columns), self.windows[rows].tolist()
        sound = [None if bad else n for n, bad in enumerate(unreadable(columns).tolist())]

        def window(place: int, source: Any, **details: Any) -> Window:
            assert self.sources is not None
            name = self.part.store.name(int(self.part.first_rows(self.sources[rows[place], 0])))
            width, height = map(int, columns[IMAGE_EXTENT][place])
            return Window(source, name, tuple(boxes[place]), (width, height), **details)

        def image(place: int) -> Any:
            if isinstance(data := columns[IMAGE_DATA][place], np.ndarray):
                return _cut(data, boxes[place])
            source = source_in(columns, place)
            return window(place, source, channels=self.channels, dtype=self.fields["image"].dtype)

        for name in columns.keys() & self.fields.keys():
            if (kind := self.fields[name].kind) in ("picture", "depth", "mask", "masks"):
                sizes = columns[IMAGE_EXTENT][:, ::-1]
                pairs = zip(columns[name], boxes, sizes, strict=True)
                columns[name] = as_object_array([_cut_field(name, kind, *each) for each in pairs])
        if MASK_FILE in columns:
            spans = {n: span_in(columns, "mask", n) for n in sound if n is not None}
            masks = [
                n if n is None else window(n, spans[n], labels=self.mask_labels) for n in sound
            ]
            columns = {k: v for k, v in columns.items() if k not in COLUMNS_OF[MASK_FILE]}
            columns["mask"] = as_object_array(masks)
        if IMAGE_DATA in columns:
            columns = with_images(columns, [n if n is None else image(n) for n in sound])
        return columns


def _inside(keypoints: NDArray[Any], windows: Numbers) -> NDArray[np.bool_]:
    points, own = keypoints[..., :2], windows[:, None]
    is_inside = ((points >= own[..., :2]) & (points <= own[..., 2:])).all(-1)
    return np.asarray(is_inside & (keypoints[..., 2] > 0))


def _cut(pixels: NDArray[Any], box: Sequence[int]) -> NDArray[Any]:
    return np.ascontiguousarray(pixels[box[1] : box[3], box[0] : box[2]])


def _cut_field(name: str, kind: str, pixels: Any, box: Sequence[int], size: Any) -> Any:
    if pixels is None:
        return None
    if kind == "masks":
        return np.ascontiguousarray(pixels[:, box[1] : box[3], box[0] : box[2]])
    if pixels.shape[:2] != tuple(size):
        raise DataError(f"Tiles need the field {name!r} in the size of its image.")
    return _cut(pixels, box)


def every_tile(records: Table, size: Sequence[int], overlap: float) -> Numbers:
    """Each row has a record's index and a window of it."""
    extents = records.indexed().rows(np.arange(len(records)), [])[IMAGE_EXTENT].astype(np.int64)
    steps = [side - int(overlap * side) for side in size[::-1]]
    if (extents // steps + 1).prod(1, float).sum() > MOST_RECORDS / 16:
        raise DataError(f"These tiles would be over {MOST_RECORDS // 16:,}. Make them larger.")
    distinct, kinds = np.unique(extents, axis=0, return_inverse=True)
    grids = [np.array(windows_of(x, y, size, overlap)) for x, y in distinct.tolist()]
    windows = Ragged.joining(grids, np.zeros((0, 4), np.int64)).take(kinds.ravel())
    return np.column_stack([windows.owners(), windows.values])


def _as_table(records: Table, tiles: Numbers, min_visibility: float) -> Table:
    form = records.form._replace(cut_into="tiles", indexed=False, mask_files=False, is_remote=False)
    return records.regrouped(
        tiles[:, :1],
        lambda part, own, sources: Tiling(records, part, sources, tiles[own, 1:], min_visibility),
        storage="array",
        form=form,
        mask_labels=None,
    )


def kept_tiles(
    records: Table, size: Sequence[int], overlap: float, min_visibility: float, keep_empty: float
) -> Numbers:
    tiles = every_tile(records, size, overlap)
    if keep_empty == 1:
        return tiles
    if not (places := place_fields(records.fields)):
        raise DataError("keep_empty needs boxes, quads or keypoints, and the data has none.")
    table, empty = _as_table(records, tiles, min_visibility).indexed(), []
    for some in np.array_split(np.arange(len(tiles)), len(tiles) // _TILES_AT_ONCE + 1):
        columns = table.rows(some, places)
        empty += some[(columns[places[0]].counts == 0) & ~unreadable(columns)].tolist()
    order = fixed_draws(np.array(empty, np.int64), "tiles").argsort(kind="stable")
    return np.delete(tiles, np.array(empty, np.int64)[order[round(keep_empty * len(empty)) :]], 0)


def tiles_of(
    records: Table, size: int | list[int], overlap: float, min_visibility: float, keep_empty: float
) -> Table:
    check_is_whole(records.form, "tiles()")
    sides = [size, size] if isinstance(size, int) else size
    choose = partial(kept_tiles, records, sides, overlap, min_visibility, keep_empty)
    if not len(tiles := choose()):
        raise DataError("No tile has an object, and keep_empty leaves none of the others.")
    return watching_choice(_as_table(records, tiles, min_visibility), choose, tiles)


def tile_windows(records: Table, indices: Numbers) -> Numbers | None:
    """Where each record lies in its image. None unless all are tiles."""
    numbers, rows = records.rows_in_parts(indices)
    windows = np.zeros((len(indices), 4), np.int64)
    for number in np.unique(numbers).tolist():
        part, own = records.parts[number], numbers == number
        levels = zip(part.changes, part.levels(rows[own])[1:], strict=True)
        if not (found := [x.windows[at] for x, at in levels if isinstance(x, Tiling)]):
            return None
        windows[own] = found[0]
    return windows
