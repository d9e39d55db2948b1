"""Works out which column of a Parquet or Arrow file holds which field."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import did_you_mean
from ..readers.texts import can_name_text, text_field_name
from ..storage.files import bad_data
from .row_groups import Keys
from .tables import plain_column

NAMES = {
    "image": ("image", "img", "pixelvalues", "imagebytes", "jpg", "jpeg", "png", "webp"),
    "image path": ("image", "filename", "imagepath", "filepath", "file", "path"),
    "mask": (
        *("mask", "annotation", "label", "labels", "segmentation", "segmentationmask"),
        *("semanticsegmentation", "labelmap", "seg", "gt"),
    ),
    "boxes": ("bbox", "bboxes", "boxes", "box", "boundingbox", "boundingboxes", "xyxy", "xywh"),
    "labels": (
        *("label", "labels", "category", "categories", "categoryid", "categoryids", "class"),
        *("classes", "classid", "classlabel", "classlabels", "classname", "cls"),
    ),
    "crowd": ("iscrowd", "crowd"),
    "area": ("area", "areas"),
    "masks": ("segmentation", "segmentations", "polygons"),
    "keypoints": ("keypoints",),
    "id": ("imageid",),
    "height": ("height", "imageheight"),
    "width": ("width", "imagewidth"),
    "split": ("split",),
}
"""What each role's column may be called, in lower case and without punctuation."""
SIDES = {
    "ltrb": (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2")),
    "": (("x", "y", "w", "h"), ("x", "y", "width", "height")),
}
"""The names of boxes in four columns, by the format that they show."""
CHOOSABLE = ("image", "mask", "boxes", "labels", "crowd", "masks", "keypoints", "id", "split")
VIEWED = ("file", "offset", "size", "path")
"""The fields of an image that lies in another file. See hugging_face.py."""


class Column(NamedTuple):
    keys: Keys
    kind: str
    """One of "file", "integer", "number", "text" and "other"."""
    depth: int
    """In how many lists its values are."""
    classes: tuple[str, ...] | None = None
    """The names of a `ClassLabel`."""
    fields: tuple[str, ...] = ()
    """Those of a struct that holds a file."""

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def value(self, row: Any) -> Any:
        """A list of structs gives a list."""
        for key in self.keys:
            row = field_of(row, key)
        return row


def field_of(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [field_of(each, key) for each in value]
    return None if value is None else value[key]


def columns_in(schema: Any) -> list[Column]:
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (LookupError, TypeError, ValueError):
        features = {}
    return list(_columns_of(schema, features, (), 0))


def _columns_of(fields: Any, features: Any, outer: Keys, outer_depth: int) -> Iterator[Column]:
    import pyarrow as pa

    for field in fields:
        keys, depth, own = (*outer, field.name), outer_depth, field.type
        feature = _item_feature(features.get(field.name) if isinstance(features, dict) else None)
        while hasattr(own, "value_type") or hasattr(own, "storage_type"):
            depth += not (pa.types.is_dictionary(own) or hasattr(own, "storage_type"))
            own = own.storage_type if hasattr(own, "storage_type") else own.value_type
        if not pa.types.is_struct(own):
            names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
            classes = tuple(map(str, names)) if isinstance(names, list) else None
            yield Column(keys, _kind_of(own), depth, classes)
        elif {"bytes"} <= {*(inner := tuple(x.name for x in own))} or inner == VIEWED:
            is_image = feature.get("_type", "Image") == "Image" and not outer
            yield Column(keys, "file" if is_image else "other", depth, fields=inner)
        else:
            yield from _columns_of(own, feature, keys, depth)


def _item_feature(feature: Any) -> dict[str, Any]:
    """Hugging Face's description of a column, without the lists around its items."""
    if isinstance(feature, list) and feature:
        return _item_feature(feature[0])
    if not isinstance(feature, dict):
        return {}
    is_list = feature.get("_type") in ("List", "LargeList", "Sequence")
    return _item_feature(feature.get("feature")) if is_list else feature


def _kind_of(own: Any) -> str:
    import pyarrow as pa

    if pa.types.is_integer(own) or pa.types.is_boolean(own):
        return "integer"
    if pa.types.is_floating(own):
        return "number"
    return "file" if "binary" in str(own) else "text" if "string" in str(own) else "other"


def has_images(columns: Sequence[Column]) -> bool:
    paths = (x for x in columns if x.kind == "text" and x.name in ("file_name", "image"))
    return any(paths) or any(x.kind == "file" and not x.depth for x in columns)


class Roles:
    """`chosen` is the user's `columns=`, which goes before any guess."""

    def __init__(self, file: Path, columns: list[Column], chosen: Mapping[str, Any]) -> None:
        self.file, self.columns, self.free = file, columns, list(columns)
        self.chosen = {role: self.named(role, names) for role, names in chosen.items()}
        self.of: dict[str, Column] = {}
        self.box_format = ""
        """What the names of the boxes' columns say of their format."""
        self.find_images()
        self.boxes = self.find_boxes()
        self.object_depth = self.boxes[0].depth - (len(self.boxes) == 1) if self.boxes else 0
        """1 if a row has a list of objects, and 0 if it is one object or has none."""
        self.find_labels()
        for role in ("crowd", "area", "masks", "keypoints") if self.boxes else ():
            self.take(role, self.called(role, self.beside_boxes()))
        for role in ("id", "height", "width", "split"):
            single = [x for x in self.free if not x.depth and x.kind in ("integer", "text")]
            self.take(role, self.called(role, single))
        self.texts = self.find_texts()

    def named(self, role: str, names: str | Sequence[str]) -> list[Column]:
        known, names = {x.name: x for x in self.columns}, [names] if type(names) is str else names
        if role not in CHOOSABLE and not can_name_text(role):
            hint = f"It takes {', '.join(CHOOSABLE)}, and names for fields of text"
            raise bad_data(self.file, f"columns= cannot name {role!r}. {hint}")
        if len(names) not in ((1, 4) if role == "boxes" else (1,)):
            raise bad_data(self.file, f"columns= gives {len(names)} names for {role!r}")
        for name in [name for name in names if name not in known]:
            listed = f"{did_you_mean(name, known)} Its columns are {', '.join(known)}"
            raise bad_data(self.file, f"has no column {name!r}.{listed}")
        self.free = [x for x in self.free if x.name not in names]
        return [known[name] for name in names]

    def called(self, role: str, among: Sequence[Column]) -> list[Column]:
        return [x for x in among if plain_column(x.keys[-1]) in NAMES[role]]

    def take(self, role: str, candidates: Sequence[Column]) -> None:
        found = self.chosen.get(role, candidates)
        if len(found) > 1:
            raise self.ambiguous(role, found)
        for column in found:
            self.of[role], self.free = column, [x for x in self.free if x != column]

    def ambiguous(self, role: str, found: Sequence[Column]) -> Exception:
        choices = " or ".join(f"columns={{{role!r}: {x.name!r}}}" for x in found)
        return bad_data(self.file, f"has several columns that may be its {role}. Pass {choices}")

    def check(self, column: Column, kinds: Sequence[str], depths: Sequence[int], what: str) -> None:
        if column.kind not in kinds or column.depth not in depths:
            raise bad_data(self.file, f"the column {column.name!r} does not hold {what}")

    def find_images(self) -> None:
        files = [x for x in self.free if x.kind == "file" and not x.depth]
        masks = self.called("mask", files)
        paths = self.called("image path", [x for x in self.free if x.kind == "text"])
        others = [x for x in files if x not in masks]
        self.take("image", self.called("image", files) or others or paths)
        if "image" not in self.of:
            names = ", ".join(x.name for x in self.columns)
            hint = "Name one of encoded images or of their paths with columns={'image': name}"
            raise bad_data(self.file, f"has no column of images among {names}. {hint}")
        self.take("mask", masks)
        for role in self.of:
            self.check(self.of[role], ("file", "text"), [0], "an encoded image or a path a row")

    def find_boxes(self) -> list[Column]:
        numbers = [x for x in self.free if x.kind in ("integer", "number")]
        found = self.chosen.get("boxes") or self.called("boxes", [x for x in numbers if x.depth])
        if len(found) > 1 and "boxes" not in self.chosen:
            raise self.ambiguous("boxes", found)
        by_keys = {(*x.keys[:-1], plain_column(x.keys[-1])): x for x in found or numbers}
        for outer in dict.fromkeys(keys[:-1] for keys in by_keys):
            for box_format, names in ((x, each) for x in SIDES for each in SIDES[x]):
                sides = [by_keys[*outer, name] for name in names if (*outer, name) in by_keys]
                # A row's own x, y, width and height are more likely the place of a tile.
                is_box = box_format or outer or any(x.depth for x in sides)
                if len(sides) == 4 and is_box and found in ([], sides):
                    found, self.box_format = sides, box_format
        for column in found:
            depths = (1, 2) if len(found) == 1 else {0, 1} & {found[0].depth}
            self.check(column, ("integer", "number"), [*depths], "boxes")
        if len(found) == 1 and plain_column(found[0].keys[-1]) == "xyxy":
            self.box_format = "ltrb"
        self.free = [x for x in self.free if x not in found]
        return found

    def beside_boxes(self) -> list[Column]:
        """The free columns that have a value for each object."""
        outer = self.boxes[0].keys[:-1][:1]
        beside = [x for x in self.free if x.keys[:-1] == outer and x.depth >= self.object_depth]
        return [x for x in beside if x.kind != "file"]

    def find_labels(self) -> None:
        among = self.beside_boxes() if self.boxes else [x for x in self.free if len(x.keys) == 1]
        depths = [self.object_depth] if self.boxes else [0, 1]
        among = [x for x in among if x.kind in ("integer", "text") and x.depth in depths]
        with_classes = [x for x in among if x.classes is not None]
        named = self.called("labels", with_classes) or with_classes or self.called("labels", among)
        # Of ids and names side by side, the names say more.
        self.take("labels", [x for x in named if x.kind == "text"] or named)
        if "labels" in self.of:
            what = "a class for each box" if self.boxes else "classes"
            self.check(self.of["labels"], ("integer", "text"), depths, what)

    def find_texts(self) -> dict[str, Column]:
        texts = {role: own[0] for role, own in self.chosen.items() if role not in CHOOSABLE}
        for column in texts.values():
            self.check(column, ("text", "integer"), (0, 1), "text")
        beside = self.beside_boxes() if self.boxes and self.object_depth else []
        for column in [x for x in self.free if x.kind == "text" and x.depth < 2]:
            per_object = column in beside and len(column.keys) > 1
            key = column.keys[-1] if per_object else column.name
            name = text_field_name(key, per_object=per_object)
            if name and name not in texts and (self.boxes or not name.startswith("object_")):
                texts[name] = column
                self.free.remove(column)
        return texts

    def read(self) -> list[Column]:
        return [*self.of.values(), *self.boxes, *self.texts.values()]
