"""DOTA: a text file for each image, with four corners and a class name on each line."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.classes import labels_by_name
from ..readers.entries import Entry, enclosing_boxes
from ..readers.reader import Reader
from ..storage.files import (
    IMAGE_SUFFIXES,
    PathName,
    Problem,
    bad_data,
    find_files,
    folders_of_split,
    parse_number,
    read_lines,
    text_head,
)
from ..storage.pairing import files_for_images, unclear_pairing
from ..storage.parallel import with_progress
from ..storage.paths import as_path
from ..storage.splits import all_splits
from ..storage.threads import for_each_file
from .registry import SAMPLED_FILES, Format, Listing
from .tables import classes_of_cells
from .unpaired import misnamed_images

DOTA_LINE = re.compile(r"(?m)^\s*(?:[-+\d.,eE]+\s+){8}[^\d\s.+-]\S*|^imagesource:")


def dota_lines(file: Path) -> list[tuple[int, list[str]]]:
    """Each object's line number and words."""
    header = ("imagesource:", "gsd:", "acquisition dates:", "#")
    return [(n, x.split()) for n, x in read_lines(file) if not x.lower().startswith(header)]


def dota_class(words: list[str]) -> tuple[str, bool]:
    """The name, which may have spaces, and whether the object is difficult."""
    flagged = len(words) > 9 and words[-1] in ("0", "1", "2")
    return " ".join(words[8 : len(words) - flagged]), flagged and words[-1] != "0"


def names_in_dota_files(files: Iterable[Path]) -> Counter[str]:
    def names_in(file: Path) -> list[str]:
        with suppress(DataError):
            return [dota_class(x)[0] for _, x in dota_lines(file) if x[0][-1].isdigit()]
        return []

    found = for_each_file(names_in, files := list(files))
    return Counter(
        x for own in with_progress(found, "Finding classes", total=len(files)) for x in own
    )


class DotaRecords(Reader):
    """`path` holds the text files and, unless they are beside it, the images."""

    def __init__(self, path: PathName, difficult: bool = True, **checks: Any) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root, self.difficult = as_path(path), difficult
        folder = as_path(images) if images else root
        if not (every := find_files(folder, IMAGE_SUFFIXES)) and not images:
            every = find_files(folder := root.parent / "images", IMAGE_SUFFIXES)
        if not every:
            raise bad_data(root, "has no images nearby. Pass their folder as images=.")
        texts = find_files(root, {".txt"})
        self.label_files = files_for_images(every, texts)
        self.images = folders_of_split(folder, every, split)
        bare = [image for image in self.images if image not in self.label_files]
        if len(bare) == len(self.images):
            raise bad_data(root, "holds no text files that are named like the images")
        self.sources = [root, *{file.parent: None for file in (*self.images, *texts)}]
        used = {file for own in self.label_files.values() for file in own}
        own = [file for x in self.images for file in self.label_files.get(x, ())]
        folders = {file.parent for file in own}
        orphans = [x for x in texts if x.parent in folders and x not in used]
        orphans = [file for file in orphans if DOTA_LINE.search(text_head(file))]
        self.misnamed = misnamed_images(self, bare, orphans, len(own))
        for file in orphans:
            self.leave_out(file, "there is no image for these labels; left out")
        self.sources += own
        # All splits count, so that they agree on the labels.
        splits = {x for folder in folders for x in all_splits(folder)}
        used.update(
            file
            for folder in (splits - folders if classes is None else ())
            for file in find_files(folder, {".txt"}, depth=0)
        )
        names = names_in_dota_files(used if classes is None else ())
        self.classes, self.labels = classes_of_cells(root, names, classes, False)
        if classes is not None:
            self.labels = {str(label): label for label in self.classes}
            self.labels |= labels_by_name(self.classes)
        self.offer("boxes", "labels", "quads", "difficult")
        self.start(root, [image.name for image in self.images])

    def entry(self, row: int) -> Entry:
        image = self.images[row]
        if len(files := self.label_files.get(image, [])) > 1:
            raise bad_data(image, unclear_pairing(files))
        entry = Entry(str(files[0] if files else image), str(image))
        if image in self.misnamed:
            raise bad_data(image, "has no text file that is named like it")
        if not files:
            message = "has no text file, and is read as an image without objects"
            entry.problems.append(Problem(str(image), "", message, fatal=False))
        lines = [(n, words, *dota_class(words)) for x in files for n, words in dota_lines(x)]
        lines = [line for line in lines if self.difficult or not line[3]]
        entry.place = lambda n: f"line {lines[n][0]}"
        quads = np.zeros((len(lines), 8))
        for n, (_, words, *_) in enumerate(lines):
            try:
                if len(words) < 9:
                    raise ValueError(f"has {len(words)} values, not 8 numbers and a class")
                quads[n] = [parse_number(word, decimal_comma=True) for word in words[:8]]
            except ValueError as error:
                entry.report(n, str(error))
        quads[np.abs(quads) > 1e30] = np.inf  # as in float32
        entry.values = {
            "quads": quads.reshape(-1, 4, 2),
            "boxes": enclosing_boxes(quads.reshape(-1, 4, 2)),
            "difficult": np.array([line[3] for line in lines], np.uint8),
        }
        entry.label([line[2] for line in lines], self.labels)
        return entry


def is_in_dota_folder(file: Path) -> bool:
    return any(name.lower().startswith("labeltxt") for name in file.parts[-3:-1])


def formats_in(listing: Listing) -> list[str]:
    texts = [file for file in listing.others if file.suffix == ".txt"]
    some = texts[:: len(texts) // SAMPLED_FILES + 1]
    return (
        ["dota"]
        if any(is_in_dota_folder(x) or DOTA_LINE.search(text_head(x)) for x in some)
        else []
    )


FORMAT = Format(name="dota", reader=DotaRecords, formats_in=formats_in, precedence=2)
