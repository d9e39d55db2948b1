"""YOLO: a text file for each image, with a line for each object."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.classes import ClassNames, class_table, relabel, whole_number
from ..readers.entries import Entry
from ..readers.keypoint_pairs import order_of_names
from ..readers.mask_coding import spread_over
from ..readers.reader import Reader
from ..readers.shapes import SHAPE_FIELDS, draw_shapes
from ..storage.files import (
    IMAGE_SUFFIXES,
    PathName,
    bad_data,
    find_files,
    folders_of_split,
    parse_number,
    read_lines,
)
from ..storage.locate import ImageFolder, is_file, is_folder
from ..storage.pairing import files_for_images, unclear_pairing
from ..storage.paths import as_path
from ..storage.splits import is_test_split
from .registry import Format
from .unpaired import misnamed_images
from .yolo_detection import has_yolo
from .yolo_labels import (
    class_list_of_split,
    class_lists_of_splits,
    is_no_label_file,
    texts_of_splits,
    without_images,
)
from .yolo_layout import (
    listed_names,
    relocate,
    yolo_images,
    yolo_label_files,
    yolo_settings,
    yolo_sources,
)
from .yolo_lines import (
    looks_like_keypoints,
    looks_like_points_in_boxes,
    object_lines,
    order_of_flip_idx,
    yolo_lines,
)

# This many label files, from all splits, show what kind of object a set has.
YOLO_SAMPLE_FILES = 200
# An edit of one of this many label files opens the set again. The index watches all.
MOST_WATCHED_LABELS = 2000
MOST_CLASSES = 100_000


def label_files_in(root: Path, split: str | None) -> list[Path]:
    """For label files that are not where their images' paths suggest."""
    texts = [t for t in find_files(root, {".txt"}) if t.parent != root]
    return find_files(root, {".txt"}, depth=0) + folders_of_split(root, texts, split)


def images_named(names: list[str], folder: Path, every: list[Path]) -> list[Path]:
    """The images of a list, in a folder that may have them at any depth."""
    paths = [Path("/listed", name.replace("\\", "/").lstrip("/")) for name in names]
    paired = files_for_images(paths, every, lambda file: file.name)
    lookup = ImageFolder(folder, names)
    return [
        paired[path][0] if len(paired.get(path, ())) == 1 else as_path(lookup.find(name))
        for name, path in zip(names, paths, strict=True)
    ]


class YoloRecords(Reader):
    """`path` is a .yaml or .data file, a list of images, or a folder.

    `task` is "obb" or "segment", for four points that could be either.
    """

    def __init__(self, path: PathName, task: str | None = None, **checks: Any) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        if not root.exists():
            raise bad_data(root, "does not exist")
        settings, file = yolo_settings(root)
        self.moved_labels: dict[Path, list[Path]] = {}
        self.may_be_keypoints = False
        if images is None:
            self.images = yolo_images(root, settings, file, split)
        else:
            self.find_in(as_path(images), root, settings, file, split)
        file = file and class_list_of_split(file, self.images)
        folders = {image.parent: image for image in self.images}
        label_folders = [yolo_label_files(image)[0].parent for image in folders.values()]
        self.sources = [root, file or root, *folders, *label_folders]
        if not any(map(self.label_file, self.images)):
            self.find_moved_labels(root, settings, split)
        self.survey_label_files(root, [*folders.values()])
        self.offer("boxes", "labels")
        self.point_shape = (0, 3)
        try:
            own = self.own_classes(settings, file, classes)
            if "kpt_shape" in settings:
                self.name_keypoints(settings)
        except (TypeError, ValueError) as error:
            raise bad_data(file or root, str(error)) from None
        splits = class_lists_of_splits(file) if classes is None else []
        self.classes, self.labels = relabel(own, classes, splits=splits)
        if "keypoints" not in self.fields:
            self.choose_task(task or settings.get("task"), root)
        if self.pixels == "rgb" and (count := settings.get("channels", "3")) not in (
            "1",
            "3",
        ):
            message = f"has {count} channels, which RGB cannot hold. Pass pixels='native'"
            raise bad_data(file or root, message)
        stems = Counter((image.parent, image.stem) for image in set(self.images))
        self.shared_stems = {key for key, count in stems.items() if count > 1}
        self.start(root, [image.name for image in self.images])
        for orphan in self.orphans:  # after `start`, which would warn of them
            self.leave_out(orphan, "there is no image for these labels; left out")

    def find_moved_labels(self, root: Path, settings: dict[str, Any], split: str | None) -> None:
        """For a set none of whose images has a label file in the usual places."""
        top = root if root.is_dir() else root.parent
        if "masks_dir" in settings or (settings and is_folder(top / "masks")):
            raise bad_data(
                root,
                "has masks in place of label files. Open the images' folder, and pass "
                "the masks' folder as masks= and the names as classes=",
            )
        if root.is_dir():
            self.moved_labels = files_for_images(self.images, label_files_in(root, split))
        elif not self.moved_labels:
            self.moved_labels = files_for_images(self.images, find_files(top, {".txt"}, 3))

    def survey_label_files(self, root: Path, examples: list[Path]) -> None:
        """Lists the folders of labels, given an image from each folder of images."""
        usual = [file for image in examples for file in yolo_label_files(image)]
        moved = [file for own in self.moved_labels.values() for file in own[:1]]
        folders = dict.fromkeys(file.parent for file in (*usual, *moved))
        texts, known = texts_of_splits(folders), {image.stem for image in self.images}
        near = [file for folder in folders for file in texts[folder]]
        own = [file for file in near if file.stem in known]
        others = [file for file in near if file.stem not in known]
        image_folders = {image.parent for image in examples}
        if not own:
            self.check_no_other_labels(usual, known)
            top = root if root.is_dir() else root.parent
            others = find_files(top, {".txt"}, 3)
            image_folders |= {x.parent for x in find_files(top, IMAGE_SUFFIXES, 3)}
        orphans = without_images(others, image_folders)
        self.orphans = [file for file in orphans if any(object_lines([file]))]
        bare = [x for x in self.images if self.orphans and not self.label_file(x)]
        self.misnamed = misnamed_images(self, bare, self.orphans, len(own))
        self.all_label_files = [
            file
            for files in texts.values()
            for file in files
            if file.stem in known or not is_no_label_file(file)
        ]
        self.sources += own[:MOST_WATCHED_LABELS]
        if self.images and not own:
            self.check_unlabelled_split(root, examples)

    def check_unlabelled_split(self, root: Path, examples: list[Path]) -> None:
        """Only a test split is likely to come without labels, where the other splits have them."""
        folder = yolo_label_files(examples[0])[0].parent
        is_test = is_test_split(self.wanted[1] or examples[0].parent)
        if not (is_test or self.misnamed) and any(object_lines(self.all_label_files)):
            raise bad_data(
                folder,
                "has no label file for these images, while other splits have theirs. If the "
                "images show no objects, give one of them an empty label file",
            )
        self.warn(f"{root}: none of the images has a label file")

    def check_no_other_labels(self, usual: list[Path], stems: set[str]) -> None:
        for folder in dict.fromkeys(file.parent for file in usual):
            for file in find_files(folder, {".xml", ".json"}, depth=0):
                if file.stem in stems:
                    message = "is no YOLO label file. Open the data in that format"
                    raise bad_data(file, message)

    def find_in(
        self,
        folder: Path,
        root: Path,
        settings: dict[str, Any],
        file: Path | None,
        split: str | None,
    ) -> None:
        """Takes the split's images from a folder that may hold others too."""
        if not (every := find_files(folder, IMAGE_SUFFIXES)):
            raise bad_data(folder, "holds no images")
        lists = []
        with suppress(DataError):  # The folders may have splits that no file names.
            sources, _ = yolo_sources(root, settings, file, split)
            lists = [path for _, path in sources if path and path.is_file()]
        labels = root if root.is_dir() else root.parent
        texts = find_files(labels, {".txt"}) if lists else label_files_in(labels, split)
        self.moved_labels = files_for_images(every, texts)
        if names := [name for path in lists for name in listed_names(path)]:
            self.images = images_named(names, folder, every)
        elif marked := [image for image in every if split in image.parts[-3:]]:
            self.images = marked
        elif split:
            self.images = [image for image in every if image in self.moved_labels]
        else:
            used = {image.parent for image in every if self.label_file(image)}
            self.images = [x for x in every if x.parent in used or not used]
            for other in sorted({x.parent for x in every} - used) if used else ():
                self.leave_out(other, "none of its images has a label file; left out")

    def label_file(self, image: Path) -> Path | None:
        if len(moved := self.moved_labels.get(image, [])) == 1:
            return moved[0]
        return next(filter(is_file, yolo_label_files(image)), None)

    def own_classes(
        self, settings: dict[str, Any], file: Path | None, classes: ClassNames | None
    ) -> dict[int, str]:
        names = settings.get("names")
        if isinstance(names, str) and file:
            self.sources.append(listing := relocate([names], [file.parent])[0])
            names = [line for _, line in read_lines(listing)]
        if names or classes is not None:
            return class_table(names or classes or ())
        if "nc" in settings:
            if (count := int(settings["nc"])) > MOST_CLASSES:
                raise ValueError(f"nc is {count:,}, and the limit is {MOST_CLASSES:,} classes")
            return {key: str(key) for key in range(count)}
        keys = {whole_number(words[0]) for words in object_lines(self.all_label_files)}
        return {key: str(key) for key in keys if isinstance(key, int) and key >= 0}

    def name_keypoints(self, settings: dict[str, Any]) -> None:
        shape = [whole_number(n) for n in settings["kpt_shape"]]
        if len(shape) != 2 or shape[0] not in range(1, 10**4) or shape[1] not in (2, 3):
            raise ValueError("kpt_shape must be [number of keypoints, 2 or 3]")
        self.point_shape = count, _ = shape[0], shape[1]
        given = settings.get("kpt_names") or []
        groups = [*given.values()] if isinstance(given, dict) else [given]
        lists = [[*map(str, names)] for names in groups if len(names) == count]
        if "flip_idx" in settings:
            self.pair_keypoints(count, order_of_flip_idx(settings["flip_idx"], count))
        else:
            self.pair_keypoints(count, order_of_names(lists, count))
        self.offer("keypoints")

    def choose_task(self, task: str | None, root: Path) -> None:
        if task == "pose":
            raise bad_data(root, "has keypoints; give kpt_shape in the .yaml file")
        if task not in ("obb", "segment"):
            files = spread_over(self.all_label_files, YOLO_SAMPLE_FILES)
            lines = list(object_lines(files))
            outlines = [words for words in lines if len(words) > 5 and len(words) % 2]
            if {len(words) for words in outlines} == {9}:
                raise bad_data(
                    root,
                    "its objects have four points. Pass format='yolo-obb' if they are "
                    "oriented boxes, or format='yolo-seg' if they are polygons.",
                )
            task = "segment" if outlines else None
            self.may_be_keypoints = bool(outlines) and (
                looks_like_keypoints(outlines) or looks_like_points_in_boxes(outlines)
            )
        if task == "obb":
            self.offer("quads")
        elif task:
            self.offer_shapes()

    def parse_object(self, words: list[str]) -> tuple[Any, Any]:
        """An object's box, and its keypoints or outline."""
        numbers = np.array([parse_number(word, True) for word in words[1:]])
        numbers[np.abs(numbers) > 1e30] = np.inf  # as float32 pixels would be
        count, depth = self.point_shape
        wanted = 8 if "quads" in self.fields else 4 + count * depth
        is_outline = len(numbers) > 4 and not len(numbers) % 2 and not count
        if len(numbers) != wanted and not (is_outline and wanted == 4):
            raise ValueError(f"has {len(words)} values, not a class and {wanted} numbers")
        if is_outline:
            if numbers.max() == 2 or self.may_be_keypoints:  # 2 flags a visible one.
                raise ValueError(
                    "seems to be a box with keypoints; give kpt_shape in the .yaml "
                    "file, or pass format='yolo-seg' if it is a polygon"
                )
            points = numbers.reshape(-1, 2)
            return [*points.min(0), *points.max(0)], points
        centre, half = numbers[:2], numbers[2:4] / 2
        points = numbers[4:].reshape(count, depth)
        if depth == 2:
            points = np.column_stack([points, 2 * (points > 0).any(1)])
        return [*(centre - half), *(centre + half)], points

    def image_path(self, row: int) -> str:
        return str(self.images[row])

    def entry(self, row: int) -> Entry:
        image = self.images[row]
        file = self.label_file(image)
        if not file and image in self.moved_labels:
            raise bad_data(image, unclear_pairing(self.moved_labels[image]))
        if image in self.misnamed:
            raise bad_data(image, "has no label file that is named like it")
        if file and (image.parent, image.stem) in self.shared_stems:
            raise bad_data(file, "several images have its name. Rename all but one")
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

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        if "polygons" in self.fields and not SHAPE_FIELDS.isdisjoint(fields):
            entry.shapes = [[points[:, :2] * size[::-1]] for points in entry.shapes]
            draw_shapes(entry, size, fields, 0 in self.classes)


FORMAT = Format(
    name="yolo",
    reader=YoloRecords,
    formats_in=lambda listing: ["yolo"] if has_yolo(listing) else [],
    suffixes=[".yaml", ".yml", ".data", ".names", ".txt"],
    aliases={"yolo-obb": {"task": "obb"}, "yolo-seg": {"task": "segment"}},
    packages=["PyYAML"],
    has_keypoints=True,
)
