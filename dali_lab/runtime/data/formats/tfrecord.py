"""TFRecord files in the layout of the TensorFlow Object Detection API."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.classes import ClassNames, labels_by_name, names_by_id, relabel, whole_number
from ..readers.entries import UNREAD_ANGLE, Entry
from ..readers.mask_images import decode_mask
from ..readers.reader import Reader
from ..rows import Span
from ..storage.files import (
    PathName,
    bad_data,
    files_matching,
    files_of_split,
    find_files,
    read_lines,
)
from ..storage.paths import as_path
from ..storage.splits import shards_by_split
from ..storage.threads import for_each_file
from ..storage.watching import watch
from .protos import message_classes
from .registry import Format, Listing
from .shard_sets import SHARDS_AT_ONCE, check_no_shard_is_missing
from .tfrecord_io import (
    TFRECORD_HEAD,
    feature_text,
    parse_example,
    read_record,
    survey_tfrecord,
    tfrecord_length,
)

TFRECORD_FEATURES = {
    "image": "image/encoded",
    "filename": "image/filename",
    "source_id": "image/source_id",
    "height": "image/height",
    "width": "image/width",
    "xmin": "image/object/bbox/xmin",
    "ymin": "image/object/bbox/ymin",
    "xmax": "image/object/bbox/xmax",
    "ymax": "image/object/bbox/ymax",
    "label": "image/object/class/label",
    "text": "image/object/class/text",
    "crowd": "image/object/is_crowd",
    "difficult": "image/object/difficult",
    "masks": "image/object/mask",
    "image_label": "image/class/label",
    "image_text": "image/class/text",
}
TFRECORD_NAME = re.compile(r"(?i)(\.(tfrec|(tf)?records?)(-\d+)?|-\d+-of-\d+)$")


def find_tfrecords(root: Path, split: str | None) -> list[Path]:
    """The files meant by a file, a folder, a pattern, or `name@count`."""
    if root.is_dir():
        files = [f for f in find_files(root, depth=2) if TFRECORD_NAME.search(f.name)]
    elif not root.exists():
        pattern = re.sub(r"@(\d+)$", lambda m: f"-*-of-{int(m[1]):05}", str(root))
        found = files_matching(as_path(pattern))
        others = (".idx", ".index", ".pbtxt", ".csv", ".json", ".txt")
        files = [f for f in found if f.is_file() and f.suffix not in others]
    else:
        files = [root]
    if not files:
        raise bad_data(root, "no TFRecord file is found")
    return files_of_split(root, files, split) if split or root.is_dir() else files


def read_label_map(path: Path) -> dict[int, str]:
    """The items of a .pbtxt file, by their display names where they have them."""
    from google.protobuf import text_format

    text, parsed = "\n".join(line for _, line in read_lines(path)), message_classes()["LabelMap"]()
    try:
        text_format.Parse(text, parsed, allow_unknown_field=True)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise bad_data(path, f"is no label map: {str(error)[:200]}") from None
    if not all(item.HasField("id") and (item.name or item.display_name) for item in parsed.item):
        raise bad_data(path, "each item of a label map needs an id and a name")
    # Items may share an id. The first then names it, as in TensorFlow.
    return {item.id: item.display_name or item.name for item in reversed(parsed.item)}


class TfRecords(Reader):
    """`features` gives other names for any of `TFRECORD_FEATURES`."""

    storage = "bytes"

    def __init__(
        self,
        path: PathName,
        contiguous_labels: bool = False,
        crowds: bool = False,
        difficult: bool = True,
        features: Mapping[str, str] | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        self.form = self.form._replace(indexed=True)
        root = as_path(path)
        if images is not None:
            raise bad_data(root, "a TFRecord file holds its images. Omit images=.")
        self.features = TFRECORD_FEATURES | dict(features or {})
        if unknown := self.features.keys() - TFRECORD_FEATURES.keys():
            roles = ", ".join(TFRECORD_FEATURES)
            raise DataError(f"features has the key {unknown.pop()!r}; keys are {roles}")
        self.dropped = [x for x, kept in (("crowd", crowds), ("difficult", difficult)) if not kept]
        files = find_tfrecords(root, split)
        check_no_shard_is_missing(self, root, files)
        surveys = self.surveys_of(files)
        self.places = [
            (file, place, Span(str(file), offset, size, survey["version"]))
            for file, survey in zip(files, surveys, strict=True)
            for place, (offset, size) in enumerate(survey["spans"])
        ]
        self.sources = [root, files[0].parent, *files]
        seen = {name for survey in surveys for name in survey["features"]}
        has = {role for role, name in self.features.items() if name in seen}
        lacking = {"image", *(features or ())} - has
        if "xmin" not in has and any(re.search("box|xmin", name) for name in seen):
            lacking.add("xmin")
        if lacking and self.places:
            role = min(lacking)
            raise bad_data(
                root,
                f"no record has the feature {self.features[role]!r}. Pass features="
                f"{{{role!r}: ...}} with one of {', '.join(sorted(seen))}.",
            )
        self.whole_image = "xmin" not in has and bool(has & {"image_label", "image_text"})
        self.name_classes(files, surveys, classes, contiguous_labels)
        if self.whole_image:
            self.offer()
            self.fields["labels"] = ("int32", 0)
        else:
            self.offer("boxes", *(["labels"] if self.classes or "xmin" not in has else []))
            self.offer(*(name for name in ("crowd", "difficult", "masks") if name in has))
        unread = sorted(seen - set(self.features.values()))
        self.angles = {x for x in unread if re.search("object.*(angle|rotation|theta)", x)}
        for name in unread:
            if re.search("keypoint|segmentation|mask|polygon", name):
                self.leave_out(root, f"its feature {name!r} is not read")
        if "source_id" in has:
            self.ids = [whole_number(x) for survey in surveys for x in survey["ids"]]
        self.start(root, [name for survey in surveys for name in survey["names"]])

    def surveys_of(self, files: list[Path]) -> list[Any]:
        return [*for_each_file(lambda x: survey_tfrecord(x, self.features), files, SHARDS_AT_ONCE)]

    def name_classes(
        self,
        files: list[Path],
        surveys: list[Any],
        classes: ClassNames | None,
        contiguous: bool,
    ) -> None:
        """All splits count, so that they agree on the labels."""
        own, splits = self.classes_in(files[0], surveys, self.leave_out), []
        for shards in shards_by_split(files) if classes is None else ():
            self.sources += shards
            with suppress(DataError):  # It says so when it is opened itself.
                found = self.surveys_of(shards)
                splits.append(self.classes_in(shards[0], found, lambda *_: None))
        self.classes, self.labels = relabel(own, classes, contiguous, splits)
        self.labels |= labels_by_name(self.classes)

    def classes_in(
        self, file: Path, surveys: list[Any], report: Callable[[Path, str], None]
    ) -> dict[Any, str]:
        """Goes by a label map beside the file, or else by the records."""
        pairs = [
            (label and whole_number(label), text)
            for survey in surveys
            for scope, label, text in survey["classes"]
            if scope == self.whole_image
        ]
        maps = find_files(file.parent, {".pbtxt"}, depth=0)
        own = read_label_map(maps[0]) if len(maps) == 1 else {}
        self.sources += maps
        named = sorted({x for x in pairs if x[0] is not None and x[1]}, key=str)
        if wrong := [x for x in named if own.get(x[0], x[1]) != x[1] in own.values()]:
            key, text = wrong[0]
            fault = f"calls class {key} {own[key]!r}, and the records {text!r}"
            report(maps[0], f"{fault}; left out")
            own = {}
        if own:
            return own
        try:
            names = names_by_id(named)
        except DataError as error:
            hint = "Open such files one by one, and join them with dl.concat"
            raise bad_data(file, f"{error}. {hint}") from None
        ids = {key: names.get(key, str(key)) for key, _ in pairs if key is not None}
        return ids or {text: text for _, text in pairs}

    def entry(self, row: int) -> Entry:
        file, place, span = self.places[row]
        watch(file)
        data = read_record(span, place)
        example = parse_example(file, place, data, {*self.features.values(), *self.angles})
        values = {role: example.get(name, []) for role, name in self.features.items()}
        entry = Entry(f"{file}, record {place}", b"", relative=not self.whole_image)
        if any(any(example.get(name, ())) for name in self.angles):
            raise bad_data(entry.source, f"{UNREAD_ANGLE} in DOTA's format")
        prefix = "image_" if self.whole_image else ""
        keys = [whole_number(feature_text(file, key)) for key in values[prefix + "label"]]
        keys = keys or [feature_text(file, text) for text in values[prefix + "text"]]
        corners = [values[role] for role in ("xmin", "ymin", "xmax", "ymax")]
        count = 1 if self.whole_image else len(corners[0])
        lists = [
            *corners,
            *(values[n] for n in ("crowd", "difficult", "masks") if values[n]),
        ]
        lists = [keys] if self.whole_image else lists + ([keys] if "labels" in self.fields else [])
        if any(len(items) != count for items in lists):
            lengths = ", ".join(str(len(items)) for items in lists)
            raise bad_data(entry.source, f"its lists of objects have lengths {lengths}")
        try:
            entry.image = b"".join(values["image"][:1])
            masks = [bytes(memoryview(png)) for png in values["masks"]]
            boxes = np.array(corners, float).T
            flags = {
                n: np.array(values[n] or [0] * count, int) != 0 for n in ("crowd", "difficult")
            }
            if values["height"] and values["width"]:
                entry.size = float(values["height"][0]), float(values["width"][0])
        except (TypeError, ValueError, OverflowError):
            raise bad_data(entry.source, "a feature has the wrong type") from None
        offset = span.offset + TFRECORD_HEAD + data.find(entry.image)
        entry.place_of_image = span._replace(offset=offset, size=len(entry.image))
        kept = [n for n in range(count) if not any(flags[f][n] for f in self.dropped)]
        entry.place = lambda n: f"object {kept[n]}"
        entry.label([keys[n] for n in kept if keys], self.labels)
        if self.whole_image:
            entry.values["labels"] = entry.values["labels"].reshape(())
            return entry
        entry.values["labels"] = np.resize(entry.values["labels"], len(kept))
        entry.values |= {name: v[kept] for name, v in {"boxes": boxes, **flags}.items()}
        entry.shapes = [masks[n] if masks else b"" for n in kept]
        return entry

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        if "masks" in fields:
            masks = [decode_mask(x, size, entry.source, entry.turn) > 0 for x in entry.shapes]
            entry.values["masks"] = np.array(masks, np.uint8).reshape(-1, *size)


def is_tfrecord(path: Path, head: bytes) -> bool:
    is_pattern = not path.is_file() and not re.search(
        r"\.(tar|parquet|pq|arrow|feather)", path.name
    )
    is_named = bool(TFRECORD_NAME.search(path.name.removesuffix(".gz")))
    return is_pattern or is_named or tfrecord_length(head) is not None


def formats_in(listing: Listing) -> list[str]:
    return ["tfrecord"] if any(TFRECORD_NAME.search(x.name) for x in listing.others) else []


FORMAT = Format(
    name="tfrecord",
    reader=TfRecords,
    formats_in=formats_in,
    owns=is_tfrecord,
    packages=["google-crc32c", "protobuf"],
)
