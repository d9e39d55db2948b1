"""Video files: in one folder, or in a folder for each class."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...columns import Columns, Ragged
from ..readers.classes import labels_by_name, named_classes
from ..readers.entries import Entry
from ..readers.images import ImageHeader, whole_file
from ..readers.reader import Reader
from ..storage.caching import cached
from ..storage.files import PathName, bad_data, find_files, folders_of_split, split_named_in
from ..storage.parallel import in_runs
from ..storage.paths import as_path
from ..storage.splits import all_splits
from ..video_frames import Video, survey_video
from .folder import unread_annotations
from .registry import Format, Listing

VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm")
_UNREADABLE = Video(np.zeros(0, np.int64), 1, 1, 0, suits_gpu=True)


def surveyed(files: Sequence[Path]) -> tuple[Any, Columns]:
    def some(rows: range) -> list[tuple[Video, str]]:
        found = []
        for row in rows:
            try:
                found.append((survey_video(whole_file(str(files[row]))), ""))
            except (OSError, ValueError) as error:
                found.append((_UNREADABLE, str(error)))
        return found

    results = [each for run in in_runs(some, len(files), "Indexing videos") for each in run]
    facts = {
        "files": [*map(str, files)],
        "faults": {str(row): fault for row, (_, fault) in enumerate(results) if fault},
    }
    times = Ragged.joining([video.times for video, _ in results], _UNREADABLE.times)
    return facts, {"times": times, "forms": np.array([video[1:] for video, _ in results], int)}


def _class_of(top: Path, file: Path) -> str:
    folders = file.relative_to(top).parts[:-1]
    return folders[0] if folders else ""


class VideoRecords(Reader):
    """A video's class is the first folder below the split's. `clips` gives its frames."""

    def __init__(self, path: PathName, **checks: Any) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(images or path)
        if self.pixels != "rgb":
            raise bad_data(root, "videos are read as RGB. Omit pixels=")
        listed = [root] if root.is_file() else find_files(root)
        videos = [x for x in listed if x.suffix.lower() in VIDEO_SUFFIXES or x == root]
        if not (files := folders_of_split(root, videos, split)):
            raise bad_data(root, "holds no videos" if root.exists() else "does not exist")
        top = root.parent if root.is_file() else root
        while len(tops := {_class_of(top, file) for file in files}) == 1:
            name = tops.pop()
            if not (split_named_in([name]) or name.lower() in ("videos", split)):
                break
            top /= name
        self.offer()
        if any(_class_of(top, file) for file in files):
            for file in [each for each in files if not _class_of(top, each)]:
                self.leave_out(file, "is in no class's folder; left out")
            files = [each for each in files if _class_of(top, each)]
            # All splits count, so that they agree on the labels.
            found = ((x, y) for x in all_splits(top) for y in find_files(x, VIDEO_SUFFIXES))
            kinds = {*map(partial(_class_of, top), files), *(_class_of(*each) for each in found)}
            self.classes = named_classes(kinds - {""}, classes)
            self.fields["labels"] = ("int32", 0)
        self.labels, self.files = labels_by_name(self.classes), files
        names = {name for file in files for name in (file.name, file.stem)}
        unread = unread_annotations([x for x in listed if x.name != "gt.txt"], names)
        for file in [*unread, *(x for x in listed if x.name == "gt.txt")]:
            self.leave_out(file, "may hold annotations of the videos, but is not read")
        self.sources = [root, *dict.fromkeys(file.parent for file in files)]
        self.form = self.form._replace(is_video=True)
        self.survey = cached(
            f"videos {top}", partial(surveyed, files), lambda x: x["files"] == [*map(str, files)]
        )
        self.start(root, [file.relative_to(top).as_posix() for file in files])

    def video(self, index: int) -> Video:
        row, columns = self.rows[index], self.survey.columns
        return Video(columns["times"][row], *columns["forms"][row].tolist())

    def suits_gpu(self) -> bool:
        return bool(self.survey.columns["forms"][:, -1].all())

    def entry(self, row: int) -> Entry:
        file = str(self.files[row])
        if fault := self.survey.facts["faults"].get(str(row)):
            raise bad_data(file, f"the video is unreadable: {fault}")
        entry = Entry(file, file, place=lambda _: "", shapes=row)
        if "labels" in self.fields:
            entry.label([self.names[row].partition("/")[0]], self.labels)
            entry.values["labels"] = entry.values["labels"].reshape(())
        return entry

    def prepare_image(self, entry: Entry, thorough: bool) -> ImageHeader:  # noqa: ARG002
        return ImageHeader(*self.survey.columns["forms"][entry.shapes, :2].tolist())


def formats_in(listing: Listing) -> list[str]:
    """A few videos among many images are by-products, such as a preview of the frames."""
    count = sum(file.suffix.lower() in VIDEO_SUFFIXES for file in listing.others)
    return ["video"] if count and count >= len(listing.images) else []


FORMAT = Format(
    name="video",
    reader=VideoRecords,
    formats_in=formats_in,
    precedence=5,
    suffixes=VIDEO_SUFFIXES,
    packages=["av"],
)
