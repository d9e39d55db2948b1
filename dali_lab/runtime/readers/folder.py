"""Folders of images: flat, or one for each class."""

from pathlib import Path

from dali_lab.runtime.readers.base import Entry, Reader
from dali_lab.runtime.readers.classes import ClassNames, labels_by_name, named_classes
from dali_lab.runtime.readers.files import (
    SPLIT_WORD,
    PathName,
    Problem,
    bad_data,
    find_files,
    folders_of_split,
)
from dali_lab.runtime.readers.locate import IMAGE_SUFFIXES


class FolderRecords(Reader):
    """An image's class is the first folder below the split's."""

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        **checks: str,
    ) -> None:
        super().__init__(**checks)
        root = Path(images or path).absolute()
        if not root.exists():
            raise bad_data(root, "does not exist")
        every = [root] if root.is_file() else find_files(root, IMAGE_SUFFIXES)
        self.files = folders_of_split(root, every, split)
        self.sources = [root, *dict.fromkeys(file.parent for file in self.files)]
        # Pass over the split's folder, and one that merely holds all the images.
        self.depth = len(root.parts) - root.is_file()
        while len(tops := {self.kind(file) for file in self.files}) == 1:
            top = tops.pop().lower()
            if not (
                top in ("images", (split or "/").lower()) or SPLIT_WORD.fullmatch(top)
            ):
                break
            self.depth += 1
        self.offer()
        if any(map(self.kind, self.files)):
            message = "is in no class's folder; left out"
            loose = [file for file in self.files if not self.kind(file)]
            self.strays = [Problem(str(file), "", message, False) for file in loose]
            self.files = list(filter(self.kind, self.files))
            # All splits count, so that they agree on the labels.
            self.classes = named_classes(filter(None, map(self.kind, every)), classes)
            self.fields["labels"] = ("int32", 0)
        self.labels = labels_by_name(self.classes)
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
