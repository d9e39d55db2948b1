"""WebDataset: tar shards in which a sample's files differ only by extension."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.class_lists import ClassList
from ..readers.classes import ClassNames, class_table, relabel, whole_number
from ..readers.entries import UNREAD_ANGLE, Entry, enclosing_boxes
from ..readers.in_memory import tidy_field
from ..readers.keypoint_pairs import order_of_names
from ..readers.mask_coding import SAMPLED_MASKS, LabelMap, MaskCoding, spread_over
from ..readers.reader import Reader
from ..readers.texts import text_field_name, text_of_record
from ..rows import Span, read_spans
from ..schema import MASK_FILE
from ..storage.caching import Kept
from ..storage.files import IMAGE_SUFFIXES, PathName, bad_data
from ..storage.parallel import with_progress
from ..storage.paths import as_path
from ..storage.splits import shards_by_split
from ..storage.threads import for_each_file
from ..storage.watching import watch
from .registry import SAMPLED_FILES, Format, Listing
from .shard_sets import SHARDS_AT_ONCE, check_no_shard_is_missing
from .tar_headers import TAR_ERRORS, tar_members
from .tar_shards import (
    JSON_FIELDS,
    MEMBER_ROLES,
    check_text_size,
    find_shards,
    highest_rank,
    json_in,
    survey_shard,
    text_in,
)


class WebRecords(Reader):
    """A .cls member is the image's label, and a .txt its text. A .json has the keys of
    `from_records`."""

    storage = "bytes"

    def __init__(
        self,
        path: PathName,
        contiguous_labels: bool = False,
        label_map: LabelMap | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        if images is not None:
            raise bad_data(root, "a shard holds its images. Omit images=.")
        self.shards = find_shards(root, split)
        check_no_shard_is_missing(self, root, self.shards)
        found = for_each_file(survey_shard, self.shards, SHARDS_AT_ONCE)
        surveys = list(with_progress(found, "Indexing shards", total=len(self.shards)))
        self.versions = [survey.facts["version"] for survey in surveys]
        self.sources = [self.shards[0].parent, *self.shards]
        self.form = self.form._replace(indexed=True)
        self.keys, self.spans, self.image_labels, self.faults = (
            np.concatenate([survey.columns[name] for survey in surveys])
            for name in ("keys", "spans", "labels", "faults")
        )
        counts = [len(survey.columns["keys"]) for survey in surveys]
        self.owners = np.arange(len(surveys)).repeat(counts)
        facts = [survey.facts for survey in surveys]
        self.find_texts(surveys)
        self.offer_fields(facts)
        self.name_classes(surveys, classes, contiguous_labels)
        if "keypoints" in self.fields:
            self.pair_keypoints(self.point_count, order_of_names([], self.point_count))
        if (self.spans[:, MEMBER_ROLES.index("mask"), 0] >= 0).any():
            self.offer_masks(label_map)
        self.start(root, list(map(os.fsdecode, self.keys.tolist())))

    def find_texts(self, surveys: list[Kept]) -> None:
        roles = sorted({x for each in surveys for x in each.columns if x.startswith("text ")})
        self.text_spans = {
            role.removeprefix("text "): np.concatenate(
                [x.columns.get(role, np.full((len(x.columns["keys"]), 2), -1)) for x in surveys]
            )
            for role in roles
        }
        self.offer()
        self.offer_text(dict.fromkeys(self.text_spans, 0))
        self.text_keys: dict[str, str] = {}
        """The field for each key of the .json members that holds text."""
        for key in dict.fromkeys(key for each in surveys for key in each.facts["text ranks"]):
            rank = highest_rank(*(each.facts["text ranks"].get(key) for each in surveys))
            if rank is not None and (name := text_field_name(key)) and name not in self.fields:
                self.text_keys[key] = name
                self.offer_text({name: rank})

    def offer_masks(self, label_map: LabelMap | None) -> None:
        rows = spread_over(range(len(self.keys)), SAMPLED_MASKS)
        sample = [span for row in rows if (span := self.member(row, "mask"))]
        has_labels = "labels" in self.fields
        listed = ClassList({} if has_labels else self.classes, {})
        coding = MaskCoding(sample, label_map, self.form.ignore_index, listed)
        self.offer_mask_files(coding, "own" if has_labels else "labels")
        self.unchecked.discard("mask")

    def offer_fields(self, facts: list[Any]) -> None:
        shapes: dict[str, list[int]] = {}
        for shard, own in zip(self.shards, facts, strict=True):
            shapes |= {k: v for k, v in own["json"].items() if k not in shapes or all(v)}
            for note in own["notes"]:
                self.refuse(shard, note)
        unread = sorted({x for own in facts for x in own["unread"]})
        unread += [f"{x!r} in .json" for x in shapes if x not in (*JSON_FIELDS, *self.text_keys)]
        if unread:
            self.leave_out(self.shards[0], f"these are not read: {', '.join(unread[:12])}")
        self.offer(*(name for name in JSON_FIELDS if name in shapes and name != "label"))
        if "quads" in shapes:
            self.offer("boxes")
        self.point_count = [*shapes.get("keypoints", [])[1:], 1][0]
        has_cls = (self.image_labels != b"").any()
        if "boxes" in self.fields and (has_cls or "label" in shapes):
            self.leave_out(self.shards[0], "the images' own labels are not read beside boxes")
        elif (
            has_cls
            or "label" in shapes
            or (shapes.get("labels") == [] and "boxes" not in self.fields)
        ):
            self.fields["labels"] = ("int32", 0)
        elif "labels" in shapes and not {"boxes", "keypoints"} & set(shapes):
            self.fields["labels"] = ("float32", 1)

    def name_classes(
        self, surveys: list[Kept], classes: ClassNames | None, contiguous: bool
    ) -> None:
        self.classes, self.labels = class_table(classes or ()), dict[Any, int]()
        if "labels" not in self.fields:
            return
        keys = {key for survey in surveys for key in self.keys_in(survey)}
        # All splits count, so that they agree on the labels.
        splits = shards_by_split(self.shards) if classes is None else []
        others = sorted({shard for each in splits for shard in each} - {*self.shards})
        self.sources += others
        found = for_each_file(self.keys_of_shard, others, SHARDS_AT_ONCE)
        keys.update(*with_progress(found, "Finding classes", total=len(others)))
        if keys:
            own = {key: str(key) for key in keys}
            self.classes, self.labels = relabel(own, classes, contiguous)

    def keys_of_shard(self, shard: Path) -> set[Any]:
        with suppress(DataError):  # It says so when it is opened itself.
            return self.keys_in(survey_shard(shard))
        return set()

    def keys_in(self, survey: Kept) -> set[Any]:
        written = list(survey.facts["labels"])
        if self.fields["labels"] == ("int32", 0):
            written += map(os.fsdecode, filter(None, np.unique(survey.columns["labels"]).tolist()))
        return set(map(whole_number, written))

    def member(self, row: int, role: str) -> Span | None:
        return self.span_at(row, self.spans[row, MEMBER_ROLES.index(role)])

    def span_at(self, row: int, place: Any) -> Span | None:
        (offset, size), shard = place.tolist(), self.owners[row]
        if offset < 0:
            return None
        return Span(str(self.shards[shard]), offset, size, self.versions[shard])

    def entry(self, row: int) -> Entry:
        watch(shard := self.shards[self.owners[row]])
        source, image = f"{shard}, sample {self.names[row]}", self.member(row, "image")
        if self.faults[row] or not image:
            raise bad_data(source, os.fsdecode(self.faults[row]) or "it has no image")
        members = {name: self.span_at(row, each[row]) for name, each in self.text_spans.items()}
        members[".json"] = self.member(row, "json")
        try:
            spans = {name: check_text_size(span) for name, span in members.items() if span}
            data, *contents = read_spans([image, *spans.values()])
            texts = dict(zip(spans, map(text_in, spans.values(), contents), strict=True))
            entry, given = (
                Entry(source, data, place_of_image=image),
                json_in(texts.pop(".json", "{}")),
            )
            self.add_values(entry, given, os.fsdecode(self.image_labels[row]))
            self.add_texts(entry, texts | {x: given.get(key) for key, x in self.text_keys.items()})
        except OSError as error:
            raise bad_data(source, f"cannot be read ({error.strerror})") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise bad_data(source, f"its annotations are unreadable: {error}") from None
        entry.shapes = self.member(row, "mask")
        return entry

    def add_texts(self, entry: Entry, texts: dict[str, Any]) -> None:
        values = entry.values
        count = len(values.get("boxes", values.get("keypoints", ())))
        for name, rank in self.text_ranks.items():
            try:
                values[name] = text_of_record(name, texts.get(name), rank, count)
            except ValueError as error:
                raise ValueError(f"{name!r} {error}") from None

    def add_values(self, entry: Entry, given: dict[str, Any], text: str) -> None:
        values, kind = entry.values, self.fields.get("labels")
        rows = {"boxes": (4,), "quads": (4, 2), "keypoints": (self.point_count, 3)}
        for name in self.fields.keys() & {*JSON_FIELDS} - {"labels"}:
            value = tidy_field(name, given.get(name) or [])
            values[name] = value.reshape(len(value), *rows.get(name, ()))
        angles = [given.get(x) or 0 for x in ("angle", "angles", "rotation", "rotations")]
        if "boxes" in given and "quads" not in given and any(map(np.any, angles)):
            raise ValueError(f'{UNREAD_ANGLE} as "quads"')
        if "quads" in values and "boxes" not in given:
            values["boxes"] = enclosing_boxes(values["quads"])
        keys = given.get("labels", [])
        if kind == ("int32", 0) and (keys := text or given.get("label", keys)) in (
            [],
            None,
        ):
            raise ValueError("it has no label")
        if kind:
            entry.label([whole_number(x) for x in np.ravel(keys).tolist()], self.labels)
        if kind == ("float32", 1):
            values["labels"] = np.isin(sorted(self.classes), values["labels"])
        elif kind == ("int32", 0):
            values["labels"] = values["labels"].reshape(())
        elif len(counts := {len(value) for value in values.values()}) > 1:
            raise ValueError(f"its lists of objects have lengths {sorted(counts)}")

    def rasterize(
        self,
        entry: Entry,
        size: tuple[int, int],  # noqa: ARG002
        fields: Collection[str],
    ) -> None:
        entry.mask = entry.shapes
        if self.coding and not entry.mask and ("mask" in fields or MASK_FILE in fields):
            raise bad_data(entry.source, "it has no mask")


def is_plain_archive(tar: Path) -> bool:
    """Whether it is a packed folder and no shard: its first files are no images, or are images in
    folders with no annotations beside them."""
    try:
        with tar.open("rb") as file:
            names = [x.name for x in islice(tar_members(file, tar), SAMPLED_FILES) if x.isreg()]
    except DataError:
        raise
    except TAR_ERRORS:
        return True
    paths = [Path(name) for name in names]
    keys = {(path.parent, path.name.partition(".")[0]) for path in paths}
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    return not images or (len(keys) == len(paths) and any(x.parent.name for x in images))


def is_shard(path: Path, _: bytes = b"") -> bool:
    if not path.is_file():
        return ".tar" in path.name
    return path.suffix.lower() == ".tar" and not is_plain_archive(path)


def formats_in(listing: Listing) -> list[str]:
    return ["webdataset"] if not listing.images and any(map(is_shard, listing.others)) else []


FORMAT = Format(
    name="webdataset",
    reader=WebRecords,
    formats_in=formats_in,
    precedence=5,
    owns=is_shard,
    packages=["braceexpand"],
    has_masks=True,
    has_keypoints=True,
)
