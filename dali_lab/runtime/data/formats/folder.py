"""Folders of images: flat, or one for each class."""

import os
import re
from pathlib import Path
from typing import Any

from ..readers.classes import ClassNames, labels_by_name, named_classes
from ..readers.entries import Entry
from ..readers.reader import Reader
from ..storage.files import (
    HIDDEN_NAMES,
    SPLIT_WORD,
    PathName,
    Problem,
    bad_data,
    find_files,
    folders_of_split,
    text_head,
)
from ..storage.locate import IMAGE_SUFFIXES
from ..storage.splits import all_splits
from ..storage.watching import watch

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".txt")
NO_CLASS_FOLDER = re.compile(r"(?i)images|unknown|unlabell?ed|test\w*|val(id|idation)?")


def unread_annotations(files: list[Path], images: list[Path]) -> list[Path]:
    """Those of the first few text files that name an image. A .txt has to do so in most
    of its lines, since it may be a note."""
    names, found = {image.name for image in images}, []
    word = re.compile(r"[^\s,;|\"'<>/\\]+")
    for file in [x for x in files if x.suffix.lower() in TABLE_SUFFIXES][:16]:
        lines = [word.findall(line) for line in text_head(file).splitlines() if line]
        count = sum(len(x) > 1 and not names.isdisjoint(x) for x in lines)
        found += [file] * (count > (0.8 * len(lines) if file.suffix == ".txt" else 0))
    return found


def class_folders(split: Path) -> list[str]:
    """The folders of a split that hold images. They are not listed in full, since a
    training split may be huge. A lone one such as "unknown" holds unlabelled images."""
    watch(split)
    names = [
        name
        for name in next(os.walk(split), ("", [], []))[1]
        if not name.startswith(HIDDEN_NAMES) and holds_an_image(split / name)
    ]
    return [] if len(names) == 1 and NO_CLASS_FOLDER.fullmatch(names[0]) else names


def holds_an_image(folder: Path) -> bool:
    files = (file for file in folder.rglob("*") if not file.name.startswith("."))
    return any(file.suffix.lower() in IMAGE_SUFFIXES for file in files)


class FolderRecords(Reader):
    """An image's class is the first folder below the split's."""

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        root = Path(images or path).absolute()
        if not root.exists():
            raise bad_data(root, "does not exist")
        files = [root] if root.is_file() else find_files(root)
        every = [x for x in files if x == root or x.suffix.lower() in IMAGE_SUFFIXES]
        self.files = folders_of_split(root, every, split)
        self.sources = [root, *dict.fromkeys(file.parent for file in self.files)]
        # Pass over the split's folder, and one that merely holds all the images.
        self.depth = len(root.parts) - root.is_file()
        while len(tops := {self.kind(file) for file in self.files}) == 1:
            top = tops.pop().lower()
            if not (top in ("images", (split or "/").lower()) or SPLIT_WORD.fullmatch(top)):
                break
            self.depth += 1
        self.offer()
        if any(map(self.kind, self.files)):
            message = "is in no class's folder; left out"
            loose = [file for file in self.files if not self.kind(file)]
            self.set_problems = [Problem(str(file), "", message, False) for file in loose]
            self.files = list(filter(self.kind, self.files))
            # All splits count, so that they agree on the labels.
            splits = all_splits(Path(*self.files[0].parts[: self.depth]))
            names = {*map(self.kind, self.files)}
            names.update(name for each in splits for name in class_folders(each))
            self.classes = named_classes(names, classes)
            self.fields["labels"] = ("int32", 0)
        self.labels = labels_by_name(self.classes)
        for file in unread_annotations(files, every):
            self.leave_out(file, "names some of the images, but is not read")
        self.start(root, ["/".join(file.parts[self.depth :]) for file in self.files])

    def kind(self, file: Path) -> str:
        return file.parts[self.depth] if len(file.parts) > self.depth + 1 else ""

    def entry(self, row: int) -> Entry:
        file = self.files[row]
        entry = Entry(str(file), str(file), place=lambda _: "")
        if "labels" in self.fields:
            entry.label([self.kind(file)], self.labels)
            entry.values["labels"] = entry.values["labels"].reshape(())
        return entry
