"""MOT: a folder for each sequence, with its frames in `img1` and its tracks in `gt/gt.txt`."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ..readers.classes import relabel
from ..readers.entries import Entry
from ..readers.images import ImageHeader
from ..readers.reader import Reader
from ..storage.files import (
    IMAGE_SUFFIXES,
    MAX_TABLE_BYTES,
    PathName,
    bad_data,
    find_files,
    folders_of_split,
    list_folders,
    parse_number,
    read_lines,
)
from ..storage.locate import is_file
from ..storage.paths import as_path
from ..storage.splits import all_splits
from .registry import Format, Listing

FRAMES, TRACKS = "img1", "gt/gt.txt"
CHALLENGE_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "occluder full",
    "reflection", "crowd",
)  # fmt: skip
"""Those of the MOTChallenge, from 1, whose sequences have names such as MOT17-02."""
_LINE = "frame, track, left, top, width and height"


def _cells_in(line: str) -> list[str]:
    """Where semicolons or blanks part the numbers, a comma is a decimal one."""
    line = line.replace('"', "").rstrip(",; \t")
    delimiter = ";" if ";" in line else None if re.search(r"\d\s+[-\d]", line) else ","
    return [cell.strip() for cell in line.split(delimiter)]


def tracks_of(sequence: Path) -> np.ndarray:
    """Rows of the line's number, frame, track, box and class. Those that are marked to be ignored
    are left out."""
    rows, path = list[list[float]](), sequence / TRACKS
    for line, text in read_lines(path, MAX_TABLE_BYTES) if is_file(path) else ():
        cells = _cells_in(text)
        if not any(cells) or (not rows and cells[0].strip("# ").lower().startswith("frame")):
            continue
        try:
            numbers = [parse_number(cell, decimal_comma=True) for cell in cells]
        except ValueError:
            numbers = []
        is_finite = len(numbers) >= 6 and all(map(math.isfinite, numbers[:6]))
        if not is_finite or not all(x.is_integer() and abs(x) < 2**31 for x in numbers[:2]):
            raise bad_data(path, f"needs the numbers {_LINE}", f"line {line}")
        # With ten columns, the last three are a place in the world, and there is one class.
        kind = numbers[7] if len(numbers) in (8, 9) and numbers[7] >= 0 else 1
        if numbers[6:7] != [0]:
            rows.append([line, *numbers[:6], kind])
    return np.array(rows).reshape(-1, 8)


def class_names(sequence: Path, tracks: np.ndarray) -> dict[Any, str]:
    """CVAT lists them in gt/labels.txt."""
    if is_file(path := sequence / "gt/labels.txt"):
        return dict(enumerate((name for _, name in read_lines(path)), 1))
    known = dict(enumerate(CHALLENGE_CLASSES, 1)) if re.match(r"MOT\d", sequence.name) else {}
    return {kind: known.get(kind, str(kind)) for kind in map(int, np.unique(tracks[:, -1]))}


def _frames_below(root: Path) -> list[Path]:
    return [file for file in find_files(root, IMAGE_SUFFIXES) if file.parent.name == FRAMES]


class MotRecords(Reader):
    """A record for each frame. `object_track` has each object's id within its sequence."""

    def __init__(self, path: PathName, contiguous_labels: bool = False, **checks: Any) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        if images is not None:
            raise bad_data(root, f"each sequence has its frames in {FRAMES}. Omit images=")
        self.files = folders_of_split(root, _frames_below(root), split)
        frames: dict[Path, set[int]] = defaultdict(set)
        for file in self.files:
            if not file.stem.isdecimal():
                raise bad_data(file, "is not named by its frame's number")
            frames[file.parent.parent].add(int(file.stem))
        self.tracks = {sequence: tracks_of(sequence) for sequence in frames}
        if labelled := [each for each in frames if is_file(each / TRACKS)]:
            for sequence in sorted(frames.keys() - labelled):
                self.refuse(sequence, f"has no {TRACKS}, though other sequences have one")
                self.files = [file for file in self.files if file.parent.parent != sequence]
            self.offer("boxes", "labels", "object_track")
        self.offer()
        for sequence, tracks in self.tracks.items():
            for row in tracks[~np.isin(tracks[:, 1], [*frames[sequence]])][:1]:
                fault = f"the frame {row[1]:.0f} has no image"
                report = self.refuse if 0 in frames[sequence] or not row[1] else self.leave_out
                report(sequence / TRACKS, fault, f"line {row[0]:.0f}")
        # All splits count, so that they agree on the labels.
        splits = {x for each in labelled for x in all_splits(each.parent) if root in each.parents}
        others = {each / name for each in splits for name in list_folders(each)} - {*frames}
        every = self.tracks | {sequence: tracks_of(sequence) for sequence in sorted(others)}
        own = {k: v for each in every.items() for k, v in class_names(*each).items()}
        self.classes, self.labels = relabel(own, classes, contiguous_labels) if own else ({}, {})
        self.sources = [root, *(each / x for each in frames for x in (FRAMES, TRACKS))]
        self.start(root, [file.relative_to(root).as_posix() for file in self.files])

    def entry(self, row: int) -> Entry:
        file = self.files[row]
        tracks = self.tracks[file.parent.parent]
        own = tracks[tracks[:, 1] == int(file.stem)]
        entry = Entry(str(file.parent.parent / TRACKS), str(file))
        entry.place = lambda n: f"line {own[n, 0]:.0f}"
        if "boxes" in self.fields:
            entry.values["boxes"] = np.hstack([own[:, 3:5], own[:, 3:5] + own[:, 5:7]])
            entry.values["object_track"] = own[:, 2]
            entry.label(own[:, 7].astype(int).tolist(), self.labels)
        return entry

    def convert(self, entry: Entry, image: ImageHeader, fields: Collection[str]) -> None:
        """MOT labels the whole of an object that is partly outside the frame, which is no fault."""
        if "boxes" in entry.values:
            entry.values["boxes"] = entry.values["boxes"].clip(0, (image.width, image.height) * 2)
        super().convert(entry, image, fields)


def formats_in(listing: Listing) -> list[str]:
    sequences = {file.parent.parent for file in listing.images if file.parent.name == FRAMES}
    marks = {each / name for each in sequences for name in (TRACKS, "seqinfo.ini")}
    return ["mot"] if not marks.isdisjoint(listing.others) else []


FORMAT = Format(name="mot", reader=MotRecords, formats_in=formats_in)
