"""Parquet and Arrow files with a row for each image, as Hugging Face's data sets are."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.class_lists import ClassList
from ..readers.classes import ClassNames, class_table, plain_name, relabel, whole_number
from ..readers.entries import Entry
from ..readers.keypoint_pairs import order_of_names
from ..readers.mask_coding import SAMPLED_MASKS, LabelMap, MaskCoding, spread_over
from ..readers.reader import Reader
from ..readers.shapes import SHAPE_FIELDS, draw_shapes
from ..readers.texts import text_of_record
from ..rows import Span
from ..schema import MASK_FILE
from ..storage.failures import LostFileError
from ..storage.files import PathName, bad_data, choose_split
from ..storage.paths import as_path
from .box_formats import BOX_FORMATS, SampledBoxes, as_corners, box_format_of
from .parquet_columns import Column, Roles, columns_in, has_images
from .parquet_files import SUFFIXES, find_tables, opened_tables, other_splits
from .parquet_rows import RowNames, Rows, distinct_values, whole_column
from .registry import Format, Listing
from .row_groups import ARROW_MAGIC, PARQUET_MAGIC, grouped_file
from .tables import NAMED_COLUMNS, is_split_name

SAMPLED_ROWS = 64
"""This many rows with objects show how the boxes and the keypoints are written."""


class ParquetRecords(Reader):
    storage = "bytes"

    def __init__(
        self,
        path: PathName,
        contiguous_labels: bool = False,
        crowds: bool = False,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        box_format: str | None = None,
        label_map: LabelMap | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        if box_format not in (None, *BOX_FORMATS):
            raise DataError(f"box_format is one of {', '.join(BOX_FORMATS)}, not {box_format!r}.")
        paths, split_left = find_tables(root, split)
        self.files, found = opened_tables(self, root, paths)
        self.roles = roles = Roles(self.files[0].path, found, columns or {})
        self.table, self.crowds = Rows(self.files, roles.read()), crowds
        self.folder = None if images is None else as_path(images)
        self.sources = [paths[0].parent, *paths]
        self.form = self.form._replace(indexed=True)
        self.chosen = self.rows_of_split(root, split, split_left)
        """The table's row for each entry."""
        self.offer()
        self.name_classes(classes, contiguous_labels)
        if roles.boxes:
            self.offer_objects(box_format)
        elif box_format:
            raise bad_data(root, "has no boxes for box_format=. Name their column in columns=")
        if "mask" in roles.of:
            self.offer_masks(label_map)
        self.offer_text({name: column.depth for name, column in roles.texts.items()})
        if "id" in roles.of:
            ids = [x for own in whole_column(self.files, roles.of["id"]) for x in own.to_pylist()]
            self.ids = None if None in ids else [ids[row] for row in self.chosen]
        self.list_unread(paths[0], "columns", [column.name for column in roles.free])
        self.start(root, RowNames(self.table, self.chosen, roles.of["image"]))

    def rows_of_split(self, root: Path, split: str | None, split_left: str | None) -> Any:
        """`split_left` is the split, if no file is named for it."""
        column, cells = self.roles.of.get("split"), np.zeros(0, str)
        if column and (split_left or not split):
            pieces = (each.fill_null("") for each in whole_column(self.files, column))
            cells = np.concatenate([cells, *(np.asarray(each, str) for each in pieces)])
        names = set(np.unique(cells).tolist()) - {""}
        if split_left or sum(is_split_name(name.lower()) for name in names) > 1:
            return np.flatnonzero(cells == choose_split(root, names or [""], split))
        return range(len(self.table))

    def name_classes(self, classes: ClassNames | None, contiguous: bool) -> None:
        self.classes, self.labels = class_table(classes or ()), dict[Any, int]()
        if not (column := self.roles.of.get("labels")):
            return
        own: dict[Any, str] = dict(enumerate(column.classes or ()))
        if column.classes is None:
            # All splits count, so that they agree on the labels.
            others = other_splits(self.files, column) if classes is None else []
            self.sources += [file.path for file in others]
            keys = self.keys_in([*self.files, *others], column)
            own = {key: str(key) for key in keys if key != -1}
        if self.is_unlabelled(column):
            self.leave_out(self.files[0].path, f"{column.name!r} is -1 or empty, so no labels")
            del self.roles.of["labels"]
        elif not self.roles.boxes:
            self.fields["labels"] = ("float32", 1) if column.depth else ("int32", 0)
            self.check_no_flags(column, own)
        self.classes, self.labels = relabel(own, classes, contiguous)

    def keys_in(self, files: Sequence[Any], column: Column) -> set[Any]:
        keys = set[Any]()
        for file in files:
            with suppress(DataError):  # Reading its rows says so.
                keys.update(distinct_values(file, column))
        return {class_key(key) for key in keys}

    def is_unlabelled(self, column: Column) -> bool:
        """As the test split of a competition is."""
        if self.roles.boxes or column.depth:
            return False
        with suppress(DataError):
            return all(distinct_values(file, column) in ([], [-1]) for file in self.files)
        return False

    def check_no_flags(self, column: Column, classes: Mapping[Any, str]) -> None:
        if column.depth and classes.keys() <= {0, 1}:
            lists = (column.value(self.cells(row)) or [] for row in self.sampled(SAMPLED_ROWS))
            if any(len(own) > len({*own}) for own in lists):
                fault = f"{column.name!r} seems to hold a flag for each class"
                raise bad_data(self.files[0].path, f"{fault}. List each image's classes instead")

    def sampled(self, count: int) -> Sequence[int]:
        """Rows from a few places, since each place takes reading a row group."""
        starts = spread_over(range(len(self.chosen)), 4)
        rows = (self.chosen[start : start + count // 4] for start in starts)
        return sorted({int(row) for own in rows for row in own})

    def cells(self, row: int) -> dict[str, Any]:
        """Those of a row that is only sampled, so that a fault need not be reported here."""
        try:
            return self.table.cells(row)
        except DataError:
            return dict.fromkeys(column.keys[0] for column in self.roles.read())

    def offer_objects(self, box_format: str | None) -> None:
        roles = self.roles
        self.offer("boxes", *(x for x in ("labels", "keypoints") if x in roles.of))
        if self.crowds and "crowd" in roles.of:
            self.offer("crowd")
        if "masks" in roles.of and "mask" not in roles.of:
            self.offer_shapes()
        rows = self.rows_with_objects()
        sample = self.sampled_boxes(rows)
        if rows and not len(sample.boxes):
            fault = f"has no readable row among {len(rows)} that were tried to tell how boxes are "
            raise bad_data(self.files[0].path, f"{fault}written. The first: {self.unsampled}")
        self.are_shares, self.box_format = sample.are_shares(), box_format or roles.box_format
        if not self.box_format:
            where = self.files[0].path, roles.boxes[0].name
            self.box_format = box_format_of(sample, self.layout.get("box_format"), *where)
            self.layout |= {"box_format": self.box_format} if len(sample.boxes) else {}
        if "keypoints" in roles.of:
            lists = (x for row in rows for x in self.of_objects("keypoints", self.cells(row)))
            self.point_count = max((np.size(x) // 3 for x in lists if x), default=1)
            self.pair_keypoints(self.point_count, order_of_names([], self.point_count))

    def rows_with_objects(self) -> list[int]:
        def has_objects(row: int) -> bool:
            return self.roles.boxes[0].value(self.cells(row)) not in (None, [])

        if rows := list(filter(has_objects, self.sampled(SAMPLED_ROWS))):
            return rows
        for row in map(int, self.chosen):
            rows += [row] if has_objects(row) else []
            if len(rows) == SAMPLED_ROWS:
                break
        return rows

    def sampled_boxes(self, rows: Sequence[int]) -> SampledBoxes:
        found, self.unsampled = [np.zeros((0, 7))], ""
        for row in rows:
            try:
                boxes, image = self.boxes_in(cells := self.cells(row)), self.span(row, "image")
                header = self.image_files.header(image.read() if image else b"", thorough=False)
                is_turned = header.orientation > 4 and self.frame == "upright"
                extent = header[:2] if is_turned else header[1::-1]
                areas = self.of_objects("area", cells) or [np.nan] * len(boxes)
                extents = np.tile(extent, (len(boxes), 1))
                found.append(np.column_stack([boxes, extents, np.array(areas, float)]))
            except (ValueError, TypeError, FileNotFoundError) as error:
                self.unsampled = self.unsampled or f"row {self.table.origin(row)[1]}: {error}"
        table = np.concatenate(found)
        table = table[np.isfinite(table[:, :4]).all(1)]
        return SampledBoxes(table[:, :4], table[:, 4:6], table[:, 6])

    def offer_masks(self, label_map: LabelMap | None) -> None:
        sample = []
        for row in self.sampled(SAMPLED_MASKS):
            with suppress(ValueError, FileNotFoundError):
                sample += [span] if (span := self.span(row, "mask")) else []
        has_labels = "labels" in self.fields
        listed = ClassList({} if has_labels else self.classes, {})
        coding = MaskCoding(sample, label_map, self.form.ignore_index, listed)
        self.offer_mask_files(coding, "own" if has_labels else "labels")
        self.unchecked.discard("mask")

    def span(self, row: int, role: str) -> Span | None:
        return self.table.span(row, self.roles.of[role], self.folder)

    def as_list(self, column: Column, cells: Mapping[str, Any]) -> list[Any]:
        """A value for each object."""
        value = column.value(cells)
        if self.roles.object_depth:
            return value or []
        return [] if self.roles.boxes[0].value(cells) in (None, []) else [value]

    def of_objects(self, role: str, cells: Mapping[str, Any]) -> list[Any]:
        return self.as_list(self.roles.of[role], cells) if role in self.roles.of else []

    def boxes_in(self, cells: Mapping[str, Any]) -> Any:
        lists = [self.as_list(column, cells) for column in self.roles.boxes]
        boxes = lists[0] if len(lists) == 1 else list(zip(*lists, strict=True))
        if any(box is None or len(box) != 4 for box in boxes):
            raise ValueError(f"a box in {self.roles.boxes[0].name!r} is not four numbers")
        return np.array(boxes, float).reshape(-1, 4)

    def entry(self, row: int) -> Entry:
        row = int(self.chosen[row])
        source = "{}, row {}".format(*self.table.origin(row))
        try:
            cells = self.table.cells(row)
            if not (image := self.span(row, "image")):
                raise bad_data(source, "it has no image")
            entry = Entry(source, image.read(), place_of_image=image)
            entry.mask = self.span(row, "mask") if "mask" in self.roles.of else None
            self.add_values(entry, cells)
        except LostFileError as error:
            raise bad_data(source, str(error)) from None
        except DataError:
            raise
        except (ValueError, TypeError) as error:
            raise bad_data(source, str(error)) from None
        except FileNotFoundError as error:
            raise bad_data(source, f"{error.filename} is missing") from None
        return entry

    def add_values(self, entry: Entry, cells: Mapping[str, Any]) -> None:
        roles, values = self.roles, entry.values
        count = len(boxes := self.boxes_in(cells)) if roles.boxes else 0
        for name, column in roles.texts.items():
            values[name] = text_of_record(name, column.value(cells), column.depth, count)
        if roles.boxes:
            self.add_objects(entry, cells, boxes)
        elif labels := roles.of.get("labels"):
            if (written := labels.value(cells)) in (None, -1) and not labels.depth:
                raise ValueError("it has no label")
            keys = (written or []) if labels.depth else [written]
            entry.label(list(map(class_key, keys)), self.labels)
            found = values["labels"]
            values["labels"] = np.isin(sorted(self.classes), found) if labels.depth else found[0]

    def add_objects(self, entry: Entry, cells: Mapping[str, Any], boxes: Any) -> None:
        roles, values = self.roles.of, entry.values
        lists = {x: self.of_objects(x, cells) for x in ("labels", "crowd", "keypoints", "masks")}
        for role in lists.keys() & roles.keys():
            if len(own := lists[role]) != len(boxes) and (own or role == "labels"):
                raise ValueError(f"it has {len(boxes)} boxes, and {len(own)} of {roles[role].name}")
        crowd = np.array([bool(x) for x in lists["crowd"] or [0] * len(boxes)], bool)
        kept = np.flatnonzero(~crowd | self.crowds).tolist()
        lists = {x: [own[n] if own else None for n in kept] for x, own in lists.items()}
        for name in [x for x in values if x.startswith("object_") and values[x].ndim]:
            values[name] = values[name][kept]
        values |= {"boxes": as_corners(boxes[kept], self.box_format), "crowd": crowd[kept]}
        entry.place, entry.shapes = lambda n: f"object {kept[n]}", lists["masks"]
        entry.relative = self.are_shares
        if "labels" in roles:
            entry.label(list(map(class_key, lists["labels"])), self.labels)
        if "keypoints" in roles:
            shape = (self.point_count, 3)
            points = [np.reshape(x, shape) if x else np.zeros(shape) for x in lists["keypoints"]]
            values["keypoints"] = np.array(points, float).reshape(-1, *shape)
        size = [roles[side].value(cells) for side in ("height", "width") if side in roles]
        if not self.are_shares and len(size) == 2 and all(isinstance(x, int) for x in size):
            entry.size = size[0], size[1]

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        if self.coding and not entry.mask and ("mask" in fields or MASK_FILE in fields):
            raise bad_data(entry.source, "it has no mask")
        if "polygons" in self.fields and not SHAPE_FIELDS.isdisjoint(fields):
            draw_shapes(entry, size, fields, 0 in self.classes)


def class_key(cell: Any) -> Any:
    key = whole_number(int(cell) if isinstance(cell, bool) else cell)
    return plain_name(key) if isinstance(key, str) else key


def owns(path: Path, head: bytes) -> bool:
    return head.startswith((PARQUET_MAGIC, ARROW_MAGIC)) or (
        not head and any(suffix in path.name for suffix in SUFFIXES)
    )


def formats_in(listing: Listing) -> list[str]:
    """Beside image files, a table counts only if it names them."""
    tables = [file for file in listing.others if file.suffix.lower() in SUFFIXES]
    if not listing.images or NAMED_COLUMNS.get():
        return ["parquet"] if tables else []
    with suppress(DataError):
        if any(has_images(columns_in(grouped_file(file).schema)) for file in tables[:1]):
            return ["parquet"]
    return []


FORMAT = Format(
    name="parquet",
    reader=ParquetRecords,
    formats_in=formats_in,
    precedence=5,
    owns=owns,
    suffixes=SUFFIXES,
    packages=["braceexpand"],
    has_masks=True,
    has_keypoints=True,
)
