"""YOLO: a text file for each image, with a line for each object."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.runtime.readers.base import Entry, Reader
from dali_lab.runtime.readers.classes import (
    ClassNames,
    class_table,
    relabel,
    whole_number,
)
from dali_lab.runtime.readers.files import (
    PathName,
    bad_data,
    find_files,
    folders_of_split,
    parse_number,
    read_lines,
)
from dali_lab.runtime.readers.locate import IMAGE_SUFFIXES, is_file
from dali_lab.runtime.readers.shapes import draw_shapes
from dali_lab.runtime.readers.yolo_layout import (
    relocate,
    yolo_images,
    yolo_label_files,
    yolo_settings,
)

# How many lines show whether a set has boxes, polygons or oriented boxes.
YOLO_SAMPLE_LINES = 500


def yolo_lines(file: Path | None) -> list[tuple[int, list[str]]]:
    """Each line's number and words. Among spaces, a comma may be a decimal point."""
    lines = []
    for number, line in read_lines(file) if file else ():
        text = line.partition("#")[0].replace(";", " ").strip()
        text = re.sub(r",\s|,$" if len(text.split()) > 1 else ",", " ", text)
        lines.append((number, text.split()))
    return [(number, words) for number, words in lines if words]


def labels_by_stem(root: Path, split: str | None) -> dict[str, Path]:
    """For label files that are not where their images' paths suggest."""
    texts = [t for t in find_files(root, {".txt"}) if t.parent != root]
    texts = find_files(root, {".txt"}, depth=0) + folders_of_split(root, texts, split)
    return {text.stem: text for text in texts}


class YoloRecords(Reader):
    """`path` is a .yaml or .data file, a list of images, or a folder.

    `task` is "obb" or "segment", for four points that could be either.
    """

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        task: str | None = None,
        **checks: str,
    ) -> None:
        super().__init__(**checks)
        root = Path(path).absolute()
        if not root.exists():
            raise bad_data(root, "does not exist")
        settings, file = yolo_settings(root)
        self.moved_labels: dict[str, Path] = {}
        if images is None:
            self.images = yolo_images(root, settings, file, split)
        else:
            self.pair_by_name(
                root if root.is_dir() else root.parent, Path(images), split
            )
        folders = {image.parent: image for image in self.images}
        twins = [yolo_label_files(image)[0].parent for image in folders.values()]
        self.sources = [root, file or root, *folders, *twins]
        if root.is_dir() and not any(map(self.label_file, self.images)):
            self.moved_labels = labels_by_stem(root, split)
        if self.images and not any(map(self.label_file, self.images)):
            self.warn(f"{root}: none of the images has a label file")
        self.offer("boxes", "labels")
        self.point_shape = (0, 3)
        try:
            own = self.own_classes(settings, file, classes)
            if "kpt_shape" in settings:
                self.name_keypoints(settings)
        except (TypeError, ValueError) as error:
            raise bad_data(file or root, str(error)) from None
        self.classes, self.labels = relabel(own, classes)
        if "keypoints" not in self.fields:
            self.choose_task(task or settings.get("task"), root)
        self.start(root, [image.name for image in self.images])

    def pair_by_name(self, labels: Path, images: Path, split: str | None) -> None:
        self.moved_labels = labels_by_stem(labels, split)
        self.images = find_files(images.absolute(), IMAGE_SUFFIXES)
        if not self.images:
            raise bad_data(images, "holds no images")
        if split:
            marked = [image for image in self.images if split in image.parts[-3:]]
            self.images = marked or [
                i for i in self.images if i.stem in self.moved_labels
            ]

    def label_file(self, image: Path) -> Path | None:
        found = filter(is_file, yolo_label_files(image))
        return self.moved_labels.get(image.stem) or next(found, None)

    def all_words(self) -> Iterator[list[str]]:
        for image in self.images:
            yield from (words for _, words in yolo_lines(self.label_file(image)))

    def own_classes(
        self, settings: dict[str, Any], file: Path | None, classes: ClassNames | None
    ) -> dict[int, str]:
        names = settings.get("names")
        if isinstance(names, str) and file:
            self.sources.append(listing := relocate(names, [file.parent]))
            names = [line for _, line in read_lines(listing)]
        if names or classes is not None:
            return class_table(names or classes or ())
        if "nc" in settings:
            return {key: str(key) for key in range(min(int(settings["nc"]), 10**6))}
        keys = {whole_number(words[0]) for words in self.all_words()}
        return {key: str(key) for key in keys if isinstance(key, int) and key >= 0}

    def name_keypoints(self, settings: dict[str, Any]) -> None:
        shape = [whole_number(n) for n in settings["kpt_shape"]]
        if len(shape) != 2 or shape[0] not in range(1, 10**4) or shape[1] not in (2, 3):
            raise ValueError("kpt_shape must be [number of keypoints, 2 or 3]")
        self.point_shape = count, _ = shape[0], shape[1]
        self.flip_order = [int(n) for n in settings.get("flip_idx", ())]
        if self.flip_order and sorted(self.flip_order) != list(range(count)):
            raise ValueError(f"flip_idx must have each of 0 to {count - 1} once")
        names = settings.get("kpt_names") or []
        names = next(iter(names.values())) if isinstance(names, dict) else names
        self.keypoint_names = [str(n) for n in names] if len(names) == count else []
        self.offer("keypoints")

    def choose_task(self, task: str | None, root: Path) -> None:
        if task not in ("obb", "segment"):
            lengths = {len(w) for w in islice(self.all_words(), YOLO_SAMPLE_LINES)}
            outlines = {n for n in lengths if n > 5 and n % 2}
            if outlines == {9}:
                raise bad_data(
                    root,
                    "its objects have four points. Pass format='yolo-obb' if they are "
                    "oriented boxes, or format='yolo-seg' if they are polygons.",
                )
            task = "segment" if outlines else None
        if task:
            self.offer(*(["quads"] if task == "obb" else ["polygons", "masks", "mask"]))

    def parse_object(self, words: list[str]) -> tuple[Any, Any]:
        """An object's box, and its keypoints or outline."""
        numbers = np.array([parse_number(word, True) for word in words[1:]])
        numbers[np.abs(numbers) > 1e30] = np.inf  # as float32 pixels would be
        count, depth = self.point_shape
        wanted = 8 if "quads" in self.fields else 4 + count * depth
        is_outline = len(numbers) > 4 and not len(numbers) % 2 and not count
        if len(numbers) != wanted and not (is_outline and wanted == 4):
            raise ValueError(
                f"has {len(words)} values, not a class and {wanted} numbers"
            )
        if is_outline:
            if numbers.max() == 2:  # The flag of a visible keypoint.
                raise ValueError("has keypoints; give kpt_shape in the .yaml file")
            points = numbers.reshape(-1, 2)
            return [*points.min(0), *points.max(0)], points
        centre, half = numbers[:2], numbers[2:4] / 2
        points = numbers[4:].reshape(count, depth)
        if depth == 2:
            points = np.column_stack([points, 2 * (points > 0).any(1)])
        return [*(centre - half), *(centre + half)], points

    def entry(self, row: int) -> Entry:
        image = self.images[row]
        file = self.label_file(image)
        lines = yolo_lines(file)
        source = file or yolo_label_files(image)[0]
        entry = Entry(str(source), str(image), relative=True)
        entry.place = lambda n: f"line {lines[n][0]}"
        boxes, entry.shapes = np.zeros((len(lines), 4)), []
        blank = np.zeros((4, 2) if "quads" in self.fields else (self.point_shape[0], 3))
        for n, (_, words) in enumerate(lines):
            try:
                boxes[n], points = self.parse_object(words)
            except ValueError as error:
                entry.report(n, str(error))
                points = blank
            entry.shapes.append(points)
        entry.values["boxes"] = boxes
        for name in self.fields.keys() & {"quads", "keypoints"}:
            entry.values[name] = np.array(entry.shapes).reshape(-1, *blank.shape)
        entry.label([whole_number(words[0]) for _, words in lines], self.labels)
        return entry

    def draw(
        self, entry: Entry, size: tuple[int, int], fields: Collection[str]
    ) -> None:
        if "polygons" in self.fields and {"polygons", "masks", "mask"} & set(fields):
            entry.shapes = [[points[:, :2] * size[::-1]] for points in entry.shapes]
            draw_shapes(entry, size, fields, 0 in self.classes)
