"""Pascal VOC: an XML file for each image."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.background import VOID_ID
from ..readers.class_lists import ClassList, read_class_list
from ..readers.classes import check_one_spelling, labels_by_name, named_classes
from ..readers.entries import Entry
from ..readers.images import whole_file
from ..readers.mask_coding import SAMPLED_MASKS, LabelMap, MaskCoding, spread_over
from ..readers.mask_images import decode_mask
from ..readers.reader import Reader
from ..schema import MASK_FILE
from ..storage.cells import flag_in
from ..storage.files import (
    MAX_TEXT_BYTES,
    SPLIT_WORD,
    PathName,
    Problem,
    bad_data,
    choose_split,
    find_files,
    folders_of_split,
    list_folders,
    read_limited,
    read_listing,
    text_head,
)
from ..storage.locate import ImageFolder, is_file, locate_images
from ..storage.pairing import files_for_images, unclear_pairing
from ..storage.parallel import with_progress
from ..storage.paths import as_path
from ..storage.splits import all_splits
from ..storage.threads import for_each_file
from ..storage.watching import watch_for
from .registry import SAMPLED_FILES, Format, Listing
from .voc_xml import parse_voc, voc_angle, voc_shape, xml_numbers, xml_text


def find_voc_files(root: Path, split: str | None) -> tuple[list[Path], list[Path]]:
    """The XML files of the split, and those of all splits."""
    if root.suffix.lower() == ".xml" and root.is_file():
        return folders_of_split(root.parent, [root], split), [root]
    lists = [root] if root.is_file() else []
    trees = [
        x for x in (root, *(root / x for x in list_folders(root))) if (x / "ImageSets").exists()
    ]
    if len(trees) > 1:
        names = ", ".join(sorted(tree.name for tree in trees))
        raise bad_data(root, f"holds several: {names}. Pass the path of one.")
    if lists:
        trees = [p.parent for p in root.parents if p.name == "ImageSets"] or [root.parent]
    tree = trees[0] if trees else root
    every = find_files(tree, {".xml"})
    if trees and not lists:
        sets = tree / "ImageSets"
        choices = {
            str(p.relative_to(sets).with_suffix("")).removeprefix("Main/"): p
            for p in find_files(sets, {".txt"})
            if p.stem == split or SPLIT_WORD.fullmatch(p.stem.lower())
        }
        if not any(name.count("/") == 0 for name in choices):
            choices |= {path.stem: path for path in choices.values()}
            choices = {n: p for n, p in choices.items() if n == split or "/" not in n}
        lists = [choices[choose_split(root, choices, split)]] if choices else []
    if not lists:
        return folders_of_split(root, every, split), every
    known, folder = {file.stem for file in every}, tree / "Annotations"
    if not (lines := read_listing(lists[0])):
        raise bad_data(lists[0], "lists no images")
    listed = []
    for number, line in lines:
        if "\0" in line or len(Path(line).name) > 250:
            raise bad_data(lists[0], "is no name of an image", f"line {number}")
        # A list for one class marks each image 1, 0 or -1; some give file names.
        path = Path(line.replace("\\", "/"))
        keys = path.name, re.sub(r"\s+(-1|0|1)$", "", path.name), path.stem
        stem = next((key for key in keys if key in known), path.name)
        listed.append(
            (
                number,
                Path("/listed", *path.parent.parts[path.is_absolute() :], f"{stem}.xml"),
            )
        )
    paired, files = files_for_images([path for _, path in listed], every), []
    for number, path in listed:
        if len(found := paired.get(path, [folder / path.relative_to("/listed")])) > 1:
            raise bad_data(lists[0], unclear_pairing(found), f"line {number}")
        files += found
    return files, every


def annotations_folder(file: Path) -> Path:
    """The folder below which an XML file's folders are those of its image too."""
    named = (x for x in file.parents[:4] if x.name.lower() in ("annotations", "labels"))
    return next(named, file.parent)


def voc_name(file: Path) -> str:
    return str(file.relative_to(annotations_folder(file)).with_suffix(""))


class VocRecords(Reader):
    """`path` is a devkit tree, a folder of XML files, or a list under ImageSets."""

    def __init__(
        self,
        path: PathName,
        difficult: bool = True,
        label_map: LabelMap | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        self.files, every = find_voc_files(root, split)
        if not self.files:
            raise bad_data(root, "holds no XML files" if root.exists() else "does not exist")
        self.difficult = difficult
        self.offer("boxes", "labels", "difficult")
        # All splits count, so that they agree on the labels and the fields.
        folders = {file.parent for file in every}
        splits = {x for folder in folders for x in all_splits(folder)} - folders
        others = [x for folder in sorted(splits) for x in find_files(folder, {".xml"}, 0)]
        found = self.survey(every + others, classes is None)
        check_one_spelling(root, found if classes is None else ())
        self.classes = named_classes(found, classes)
        self.labels = labels_by_name(self.classes)
        groups: dict[Path, list[Path]] = {}
        for file in self.files:
            groups.setdefault(file.parent, []).append(file)
        names = list(map(voc_name, every))
        self.folders = {key: self.locate(own, images, names) for key, own in groups.items()}
        self.images = list(map(self.image_of, self.files))
        self.sources = [
            root,
            *groups,
            *(x.path for x in self.folders.values()),
            *self.files,
        ]
        self.offer_masks(label_map)
        self.start(root, [Path(image).name for image in self.images])

    def survey(self, files: list[Path], find_names: bool) -> set[str]:
        """Gives the class names, and notes which kinds of shape there are."""
        names, unread = set[str](), {}

        def objects_in(file: Path) -> list[Any]:
            with suppress(ValueError):
                data = b"" if find_names else read_limited(file, MAX_TEXT_BYTES).replace(b"\0", b"")
                if find_names or re.search(rb"rotation|robndbox|polygon", data):
                    return parse_voc(file).findall("object")
            return []

        found = for_each_file(objects_in, files)
        for file, objects in zip(with_progress(files, "Reading annotations"), found, strict=True):
            names.update(xml_text(each, "name") for each in objects)
            if any(x.findall("polygon") and x.findall("bndbox") for x in objects):
                unread[file] = "its polygons are read only as boxes"
            with suppress(ValueError):
                if any(map(voc_angle, objects)):
                    self.offer("quads")
        for file, message in list(unread.items())[:1]:
            self.leave_out(file, message)
        return names - {""}

    def offer_masks(self, label_map: LabelMap | None) -> None:
        drawn = {
            name: [watch_for(self.mask_file(file, name)) for file in self.files]
            for name in ("mask", "masks")
        }
        self.unchecked -= {name for name in drawn if all(drawn[name])}
        if any(drawn["masks"]):
            self.offer("masks")
        if any(drawn["mask"]):
            listed = read_class_list([annotations_folder(self.files[0]).parent])
            # A list without colours is that of the boxes, and lacks the background.
            listed = listed if listed.colours else ClassList({}, {})
            files = spread_over([*compress(self.files, drawn["mask"])], SAMPLED_MASKS)
            sample = [whole_file(str(self.mask_file(file, "mask"))) for file in files]
            coding = MaskCoding(sample, label_map, self.form.ignore_index, listed)
            self.offer_mask_files(coding, "own")
        elif label_map:
            raise bad_data(self.files[0], "has no mask for label_map= to apply to")

    def locate(
        self, files: list[Path], images: PathName | None, all_names: list[str]
    ) -> ImageFolder:
        """For XML files of one folder, whose images may lie beside them."""
        beside = ImageFolder(files[0].parent)
        if not images and any(is_file(beside.find(file.stem)) for file in files[:16]):
            return beside
        with suppress(DataError):
            return locate_images(files[0], list(map(voc_name, files)), images, all_names)
        written = [self.name_in(file) for file in files]
        return locate_images(files[0], written, images, [*all_names, *written])

    def name_in(self, file: Path) -> str:
        """The file's <filename>, in the folders that the file itself is in."""
        name = ""
        with suppress(DataError):
            name = xml_text(parse_voc(file), "filename").replace("\\", "/")
        own = Path(voc_name(file))
        return name if "/" in name else str(own.parent / (name or own.name))

    def image_of(self, file: Path) -> str:
        """The XML file's own name goes first: renaming leaves <filename> stale."""
        folder = self.folders[file.parent]
        image = folder.find(file.stem if folder.path == file.parent else voc_name(file))
        return image if is_file(image) else folder.find(self.name_in(file))

    def mask_file(self, file: Path, name: str) -> Path:
        folder = "SegmentationClass" if name == "mask" else "SegmentationObject"
        return annotations_folder(file).parent / folder / f"{voc_name(file)}.png"

    def entry(self, row: int) -> Entry:
        tree = parse_voc(self.files[row])
        objects = tree.findall("object")
        hard = [flag_in(xml_text(each, "difficult")) == 1 for each in objects]
        kept = [n for n in range(len(objects)) if self.difficult or not hard[n]]
        entry = Entry(str(self.files[row]), self.images[row], shapes=kept)
        entry.place = lambda n: f"line {objects[kept[n]].get('line')}"
        with suppress(ValueError):
            height, width = xml_numbers(tree, "size/height", "size/width")
            entry.size = height, width
        boxes, quads = np.zeros((len(kept), 4)), np.zeros((len(kept), 4, 2))
        for n, place in enumerate(kept):
            try:
                boxes[n], quads[n] = voc_shape(objects[place])
            except ValueError as error:
                entry.report(n, str(error))
        entry.values = {"boxes": boxes, "difficult": np.array(hard, np.uint8)[kept]}
        entry.values |= {"quads": quads} if "quads" in self.fields else {}
        entry.label([xml_text(objects[n], "name") for n in kept], self.labels)
        self.check_filename(entry, xml_text(tree, "filename"))
        return entry

    def check_filename(self, entry: Entry, name: str) -> None:
        """Reports a <filename> that is of another image than the file's own name. It is
        merely stale if that image has an XML file of its own."""
        image = as_path(entry.image)
        named = image.parent / name.replace("\\", "/").rpartition("/")[2]
        if named != image and is_file(named) and is_file(image):
            is_stale = is_file(as_path(entry.source).with_stem(named.stem))
            message = f"is read as {image.name}'s, though it names {named.name}"
            if named.stem == image.stem:
                entry.image = str(named)
            elif is_stale:
                entry.problems.append(Problem(entry.source, "", message, fatal=False))
            else:
                fault = f"is named like {image.name}, but names {named.name}"
                raise bad_data(entry.source, f"{fault}. Correct one of the two")

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        asked = {"mask" if name == MASK_FILE else name for name in fields}
        for name in self.fields.keys() & {"mask", "masks"} & asked:
            if not is_file(file := self.mask_file(as_path(entry.source), name)):
                hint = "A split such as 'Segmentation/train' lists the images with one."
                raise bad_data(file, f"the mask is missing. {hint}")
            if name == "mask":
                entry.mask = whole_file(str(file))
                continue
            ids = decode_mask(read_limited(file, MAX_TEXT_BYTES), size, file, entry.turn)
            last = ids[ids != VOID_ID].max(initial=0)
            if self.difficult and last > len(entry.shapes):
                fault = f"has an object {last}, and its XML file has {len(entry.shapes)}"
                raise bad_data(file, f"the mask {fault}. Number them from 1")
            if entry.shapes and not last and ids.any():
                raise bad_data(file, "the mask has no object. Number them from 1")
            # Objects are numbered from 1, in the XML file's order.
            entry.values[name] = ids == np.array(entry.shapes, int)[:, None, None] + 1


def formats_in(listing: Listing) -> list[str]:
    trees = islice((x for x in listing.others if x.suffix.lower() == ".xml"), SAMPLED_FILES)
    return ["voc"] if any(re.search(r"(?i)<annotation[\s>]", text_head(x)) for x in trees) else []


FORMAT = Format(
    name="voc",
    reader=VocRecords,
    formats_in=formats_in,
    owns=lambda path, _: path.suffix.lower() == ".txt" and "ImageSets" in path.parts,
    suffixes=[".xml"],
    packages=["defusedxml"],
    has_masks=True,
)
