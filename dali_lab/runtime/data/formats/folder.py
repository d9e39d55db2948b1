"""Folders of images: flat, or one for each class."""

import re
from itertools import compress
from pathlib import Path
from typing import Any

from ..readers.classes import labels_by_name, named_classes
from ..readers.entries import Entry
from ..readers.reader import Reader
from ..storage.files import (
    IMAGE_SUFFIXES,
    SPLIT_WORD,
    PathName,
    bad_data,
    folders_of_split,
    list_files,
    list_folders,
    suffix_of,
    text_head,
)
from ..storage.paths import as_path, is_url
from ..storage.splits import all_splits
from ..storage.threads import for_each_file
from .registry import Format, Listing

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".txt")
IMAGE_FOLDER = re.compile(r"(?i)(\w+_)?((jpeg)?images?|imgs?|img_dir|leftImg8bit)")
NO_CLASS_FOLDER = re.compile(r"(?i)images|unknown|unlabell?ed|test\w*|val(id|idation)?")


def unread_annotations(files: list[Path], names: set[str]) -> list[Path]:
    """Those of the first few text files that name an image. A .txt has to do so in most
    of its lines, since it may be a note."""
    found = []
    word = re.compile(r"[^\s,;|\"'<>/\\]+")
    for file in [x for x in files if x.suffix.lower() in TABLE_SUFFIXES][:16]:
        lines = [word.findall(line) for line in text_head(file).splitlines() if line]
        count = sum(len(x) > 1 and not names.isdisjoint(x) for x in lines)
        if count > (0.8 * len(lines) if file.suffix == ".txt" else 0):
            found.append(file)
    return found


def class_folders(split: Path) -> list[str]:
    """The folders of a split that hold images. They are not listed in full, since a
    training split may be huge. A lone one such as "unknown" holds unlabelled images."""
    names = list_folders(split)
    names = [*compress(names, for_each_file(holds_an_image, [split / name for name in names]))]
    return [] if len(names) == 1 and NO_CLASS_FOLDER.fullmatch(names[0]) else names


def holds_an_image(folder: Path) -> bool:
    if is_url(folder):
        return any(names for _, names in list_files(folder, IMAGE_SUFFIXES))
    files = (file for file in folder.rglob("*") if not file.name.startswith("."))
    return any(file.suffix.lower() in IMAGE_SUFFIXES for file in files)


class FolderRecords(Reader):
    """An image's class is the first folder below the split's."""

    def __init__(self, path: PathName, **checks: Any) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(images or path)
        if not root.exists():
            raise bad_data(root, "does not exist")
        is_one = root.is_file()
        listed = [(root.parent, [root.name])] if is_one else list(list_files(root))
        # Each run of images in one folder is known by the path of its first.
        runs, others = dict[Path, list[str]](), list[Path]()
        for folder, names in listed:
            own = [x for x in names if suffix_of(x) in IMAGE_SUFFIXES or is_one]
            runs |= {folder / own[0]: own} if own else {}
            others += [folder / x for x in sorted({*names} - {*own})]
        firsts = folders_of_split(root, list(runs), split)
        self.sources = [root, *dict.fromkeys(file.parent for file in firsts)]
        # Pass over the split's folder, and one that merely holds all the images.
        self.depth = len(root.parts) - is_one
        while len(tops := set(map(self.kind, firsts))) == 1:
            top = tops.pop().lower()
            if not (top in ("images", (split or "/").lower()) or SPLIT_WORD.fullmatch(top)):
                break
            self.depth += 1
        self.offer()
        if any(map(self.kind, firsts)):
            for first in [file for file in firsts if not self.kind(file)]:
                for name in runs[first]:
                    self.leave_out(first.with_name(name), "is in no class's folder; left out")
            firsts = list(filter(self.kind, firsts))
            # All splits count, so that they agree on the labels.
            splits = all_splits(type(root)(*firsts[0].parts[: self.depth]))
            kinds = {*map(self.kind, firsts), *(x for each in splits for x in class_folders(each))}
            self.classes = named_classes(kinds, classes)
            self.fields["labels"] = ("int32", 0)
        self.labels = labels_by_name(self.classes)
        for file in unread_annotations(others, set().union(*runs.values())) if others else ():
            self.leave_out(file, "names some of the images, but is not read")
        # The images of a split may lie below several folders, such as "a/train" and "b/train".
        self.tops = [
            x for each in firsts for x in [type(root)(*each.parts[: self.depth])] * len(runs[each])
        ]
        starts = {each: "".join(f"{x}/" for x in each.parts[self.depth : -1]) for each in firsts}
        self.start(root, [start + name for each, start in starts.items() for name in runs[each]])

    def kind(self, file: Path) -> str:
        return file.parts[self.depth] if len(file.parts) > self.depth + 1 else ""

    def image_path(self, row: int) -> str:
        return f"{self.tops[row]}/{self.names[row]}"

    def entry(self, row: int) -> Entry:
        file = self.image_path(row)
        entry = Entry(file, file, place=lambda _: "")
        if "labels" in self.fields:
            entry.label([self.names[row].partition("/")[0]], self.labels)
            entry.values["labels"] = entry.values["labels"].reshape(())
        return entry


def folder_names(root: Path, files: list[Path]) -> set[str]:
    inside = [x for x in {file.parent for file in files} if x.is_relative_to(root)]
    return {name for folder in inside for name in folder.relative_to(root).parts}


def formats_in(listing: Listing) -> list[str]:
    """Images with annotations of an unknown format beside them are not read as bare images."""
    stems = {image.stem for image in listing.images} if listing.others else set()
    suffixes = (".json", ".xml", ".txt")
    sidecars = sum(file.stem in stems and file.suffix in suffixes for file in listing.others)
    return ["folder"] if listing.images and 2 * sidecars <= len(listing.images) else []


FORMAT = Format(
    name="folder",
    reader=FolderRecords,
    formats_in=formats_in,
    precedence=6,
    suffixes=sorted(IMAGE_SUFFIXES),
)
