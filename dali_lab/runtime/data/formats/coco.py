"""COCO JSON: boxes, polygons, run-length masks, keypoints and text."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from ...columns import texts_in
from ...errors import DataError
from ..readers.classes import names_by_id, relabel
from ..readers.entries import UNREAD_ANGLE, Entry, enclosing_boxes, turned_corners
from ..readers.keypoint_pairs import order_of_names
from ..readers.reader import Reader
from ..readers.shapes import SHAPE_FIELDS, draw_shapes, outline_of_shape
from ..readers.texts import text_array
from ..storage.files import PathName, bad_data, file_head, find_files, only_file
from ..storage.paths import as_path, local_copy
from ..storage.splits import all_splits
from ..storage.watching import stamp_of, watch
from .coco_table import coco_categories, load_coco
from .registry import Format


def find_coco_files(root: Path) -> list[Path]:
    """The COCO files in a folder; of COCO's own, the instances. Captions come last."""
    if root.is_file():
        return [root]
    found = []
    for path in find_files(root, {".json"}, depth=2):
        head = file_head(path).replace(b"\0", b"")
        is_coco = re.search(rb'"(images|annotations|categories)"\s*:\s*\[', head)
        if is_coco:
            found.append(path)
    found = [path for path in found if not path.name.startswith("captions")] or found
    return [path for path in found if path.name.startswith("instances")] or found


def category_names(path: Path, categories: list[dict[str, Any]]) -> dict[Any, str]:
    """A category without a name goes by its id."""
    pairs = [(each["id"], each.get("name")) for each in categories]
    try:
        names = names_by_id((k, str(n)) for k, n in pairs if n not in (None, ""))
    except ValueError as error:
        raise bad_data(path, str(error)) from None
    return {key: names.get(key, str(key)) for key, _ in pairs}


class CocoRecords(Reader):
    """`path` is a JSON file or a folder with one. Crowds come only if `crowds`."""

    def __init__(
        self, path: PathName, contiguous_labels: bool = False, crowds: bool = False, **checks: Any
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        self.path = self.annotation_file(
            root,
            lambda: only_file(root, find_coco_files(root), split, "COCO JSON file"),
        )
        self.facts, self.columns = facts, columns = load_coco(self.path)
        self.folder = self.image_folder(root, self.path, facts["names"], images)
        self.sources = [root, self.path, self.folder.path]
        self.crowds = crowds
        own = category_names(self.path, facts["categories"])
        own = own or {key: str(key) for key in facts["keys"]}
        splits = self.classes_of_splits(own) if classes is None else []
        self.classes, labels = relabel(own, classes, contiguous_labels, splits)
        # Objects go by name where `classes` has none for them, for the message's sake.
        self.keys = [k if k in labels else own.get(k, k) for k in facts["keys"]]
        self.labels = labels
        shapes = [name for name in ("quads", "keypoints") if name in columns]
        self.offer(*(() if facts["only captions"] else ("boxes", "labels", "crowd", *shapes)))
        self.stored = [name for name in self.fields if name in columns]
        self.offer_text(facts["texts"])
        if facts["shapes"] or (np.diff(columns["span"]) > len("[[], []]")).any():
            self.offer_shapes()
        if "keypoints" in columns:
            self.name_keypoints(columns["keypoints"].shape[1])
        self.check_ids_pair()
        flags = columns["crowd"] | columns["has angle"] | ~columns["has box"]
        self.is_unusual = np.diff(np.concatenate([[0], flags.cumsum()])[columns["starts"]]) > 0
        """Flags for the images that have a crowd, an unread angle or an object without a box."""
        for place, image in facts["orphans"]:
            where, message = f"annotations[{place}]", f"no image has the id {image!r}"
            self.leave_out(self.path, f"{message}; left out", where)
        for key in facts["unread"]:
            self.leave_out(self.path, f"its annotations have {key!r}, which is not read")
        for owner, keys in facts["other keys"].items():
            self.list_unread(self.path, f"keys of {owner}", keys)
        self.ids = facts["ids"]
        self.start(self.path, facts["names"])

    def classes_of_splits(self, own: dict[Any, str]) -> list[dict[Any, str]]:
        splits = []
        for path in all_splits(self.path):
            self.sources.append(path)
            with suppress(DataError):  # It says so when it is opened itself.
                is_own = path == self.path
                splits += [own if is_own else category_names(path, coco_categories(path))]
        return splits

    def check_ids_pair(self) -> None:
        """If most annotations have no image, the bare images are no backgrounds."""
        starts, orphans = self.columns["starts"], self.facts["orphans"]
        if 2 * len(orphans) > self.facts["annotations"] and not np.diff(starts).all():
            raise bad_data(
                self.path,
                f"most annotations have an image_id, such as {orphans[0][1]!r}, that "
                "no image has. Correct the ids, or delete those annotations",
            )

    def name_keypoints(self, count: int) -> None:
        named = [c for c in self.facts["categories"] if c.get("keypoints")]
        category: Any = max(named, key=lambda c: len(c["keypoints"]), default={})
        used = [each for each in named if each["id"] in self.facts["keys"]] or named
        lists = [[*map(str, each["keypoints"])] for each in used]
        self.pair_keypoints(count, order_of_names(lists, count))
        # A skeleton is only ever drawn.
        with suppress(TypeError, ValueError, OverflowError):
            bones = [(int(a), int(b)) for a, b in category.get("skeleton") or ()]
            first = min([1, *map(min, bones)])  # COCO counts from 1, and some from 0.
            bones = [(a - first, b - first) for a, b in bones]
            self.skeleton = [bone for bone in bones if max(bone) < count]

    def entry(self, row: int) -> Entry:
        columns = self.columns
        own: Any = slice(*columns["starts"][row : row + 2].tolist())
        objects = np.arange(own.start, own.stop)
        if self.is_unusual[row] and not self.crowds:
            own = objects = objects[~columns["crowd"][objects]]
        entry = Entry(
            str(self.path),
            self.folder.find(self.names[row]),
            {name: columns[name][own].copy() for name in self.stored},
            place=lambda n: f"annotations[{columns['place'][objects[n]]}]",
            size=tuple(columns["sizes"][row].tolist()),
            shapes=objects,
        )
        entry.label([self.keys[k] for k in columns["kind"][own].tolist()], self.labels)
        for name, rank in self.facts["texts"].items():
            owners = objects.tolist() if name.startswith("object_") else [row]
            texts = [text for n in owners for text in texts_in(columns[f"text {name}"], n)]
            entry.values[name] = text_array(texts if rank else texts[0], rank)
        if not self.is_unusual[row]:
            return entry
        for first in np.flatnonzero(columns["has angle"][objects])[:1].tolist():
            hint = 'as its "quad", or degrees clockwise as its "rotation"'
            raise bad_data(self.path, f"{UNREAD_ANGLE} {hint}", entry.place(first))
        if not (has_box := columns["has box"][objects]).all():
            self.enclose_shapes(entry, np.flatnonzero(~has_box))
        return entry

    def enclose_shapes(self, entry: Entry, rows: Any) -> None:
        """Gives objects without a box the one around their shape or their keypoints."""
        values = entry.values
        for row, shape in zip(rows, self.segmentations(entry.shapes[rows]), strict=True):
            points = np.zeros((0, 2))
            with suppress(ValueError, TypeError, KeyError, OverflowError):
                points = outline_of_shape(shape, entry.size) if shape else points
            if not len(points) and "quads" in values:
                points = values["quads"][row][np.isfinite(values["quads"][row]).all(1)]
            if not len(points) and "keypoints" in values:
                points = values["keypoints"][row][values["keypoints"][row, :, 2] > 0, :2]
            if len(points):
                values["boxes"][row] = enclosing_boxes(points)
            if "quads" in values and not np.isfinite(values["quads"][row]).all():
                values["quads"][row] = turned_corners(values["boxes"][[row]], np.zeros(1))

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        if not SHAPE_FIELDS.isdisjoint(fields):
            entry.shapes = self.segmentations(entry.shapes)
            draw_shapes(entry, size, fields, 0 in self.classes)

    def segmentations(self, objects: Any) -> list[Any]:
        if stamp_of(watch(self.path)) != self.facts["stamp"]:
            raise bad_data(self.path, "has changed since it was opened")
        shapes, spans = [], self.columns["span"][objects].tolist()
        with local_copy(self.path).open("rb", buffering=0) as file:
            for (start, end), place in zip(spans, self.columns["place"][objects], strict=True):
                text = os.pread(file.fileno(), end - start, start)
                try:
                    shapes.append(from_json(text) if end else self.facts["shapes"].get(str(place)))
                except ValueError:
                    raise bad_data(
                        self.path, "is not valid JSON", f"annotations[{place}]"
                    ) from None
        return shapes


FORMAT = Format(
    name="coco",
    reader=CocoRecords,
    formats_in=lambda listing: ["coco"] if find_coco_files(listing.root) else [],
    suffixes=[".json"],
    has_masks=True,
    has_keypoints=True,
)
