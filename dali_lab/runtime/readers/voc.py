"""Pascal VOC: an XML file for each image."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from dali_lab.runtime.readers.base import Entry, Reader
from dali_lab.runtime.readers.classes import ClassNames, labels_by_name, named_classes
from dali_lab.runtime.readers.files import (
    MAX_NESTING,
    MAX_TEXT_BYTES,
    SPLIT_WORD,
    PathName,
    bad_data,
    choose_split,
    decode_text,
    find_files,
    folders_of_split,
    parse_number,
    read_limited,
    read_lines,
    with_progress,
)
from dali_lab.runtime.readers.locate import ImageFolder, is_file, locate_images
from dali_lab.runtime.readers.png_masks import decode_mask
from dali_lab.runtime.readers.watching import watch_for
from dali_lab.runtime.records import BadDataError


def parse_voc(path: Path) -> Element:
    """The file's tree, with each element's line number as its attribute "line"."""
    data = read_limited(path, MAX_TEXT_BYTES)
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, _: Any) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            raise bad_data(path, f"is nested deeper than the limit of {MAX_NESTING}")
        line = parser.CurrentLineNumber
        builder.start(tag.rpartition(":")[2].lower(), {"line": str(line)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2].lower())

    def refuse(*_: Any) -> None:
        raise bad_data(path, "declares XML entities, which are never expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse
    declared = re.search(rb"""encoding=["'](?!(?i:utf))([\w-]+)""", data[:100])
    try:
        text = data.decode(declared[1].decode()) if declared else decode_text(data)
        # A declaration is allowed only at the very start, where editors put blanks.
        parser.Parse(re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).rstrip("\0\x1a"), True)
    except (expat.ExpatError, LookupError, UnicodeError) as error:
        raise bad_data(path, f"is not valid XML: {error}") from None
    root = builder.close()
    if root.tag != "annotation":
        raise bad_data(path, f"is not Pascal VOC: it starts with <{root.tag}>")
    return root


def xml_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def find_voc_files(root: Path, split: str | None) -> tuple[list[Path], list[Path]]:
    """The XML files of the split, and those of all splits."""
    if root.suffix.lower() == ".xml" and root.is_file():
        return folders_of_split(root.parent, [root], split), [root]
    lists = [root] if root.is_file() else []
    trees = [p.parent for p in (*root.glob("ImageSets"), *root.glob("*/ImageSets"))]
    if len(trees) > 1:
        names = ", ".join(sorted(tree.name for tree in trees))
        raise bad_data(root, f"holds several: {names}. Pass the path of one.")
    if lists:
        trees = [p.parent for p in root.parents if p.name == "ImageSets"] or [
            root.parent
        ]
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
    known, folder = {file.stem: file for file in every}, tree / "Annotations"
    if not (lines := read_lines(lists[0])):
        raise bad_data(lists[0], "lists no images")
    files = []
    for number, line in lines:
        if "\0" in line or len(Path(line).name) > 250:
            raise bad_data(lists[0], "is no name of an image", f"line {number}")
        # A list for one class marks each image 1, 0 or -1; some give file names.
        path = Path(line.replace("\\", "/"))
        keys = path.name, re.sub(r"\s+(-1|0|1)$", "", path.name), path.stem
        found = filter(None, map(known.get, keys))
        files.append(next(found, folder / f"{path}.xml"))
    return files, every


class VocRecords(Reader):
    """`path` is a devkit tree, a folder of XML files, or a list under ImageSets."""

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        difficult: bool = True,
        **checks: str,
    ) -> None:
        super().__init__(**checks)
        root = Path(path).absolute()
        self.files, every = find_voc_files(root, split)
        if not self.files:
            raise bad_data(
                root, "holds no XML files" if root.exists() else "does not exist"
            )
        self.difficult = difficult
        # All splits count, so that they agree on the labels.
        names = set()
        for file in with_progress(every if classes is None else (), "Finding classes"):
            with suppress(BadDataError):
                names |= {
                    xml_text(o, "name") for o in parse_voc(file).findall("object")
                }
        self.classes = named_classes(names - {""}, classes)
        self.labels = labels_by_name(self.classes)
        groups: dict[Path, list[Path]] = {}
        for file in self.files:
            groups.setdefault(file.parent, []).append(file)
        folders = {key: self.locate(files, images) for key, files in groups.items()}
        self.images = [self.image_of(file, folders[file.parent]) for file in self.files]
        self.sources = [root, *groups, *(f.path for f in folders.values()), *self.files]
        self.offer("boxes", "labels", "difficult")
        for name in ("mask", "masks"):
            drawn = [watch_for(self.mask_file(file, name)) for file in self.files]
            if any(drawn):
                self.offer(name)
            if all(drawn):
                self.unchecked.remove(name)
        self.start(root, [Path(image).name for image in self.images])

    def locate(self, files: list[Path], images: PathName | None) -> ImageFolder:
        with suppress(BadDataError):
            return locate_images(files[0], [file.stem for file in files], images)
        return locate_images(files[0], [self.name_in(f) for f in files[:16]], images)

    def name_in(self, file: Path) -> str:
        with suppress(BadDataError):
            return xml_text(parse_voc(file), "filename") or file.stem
        return file.stem

    def image_of(self, file: Path, folder: ImageFolder) -> str:
        """The XML file's own name goes first: renaming leaves <filename> stale."""
        image = folder.find(file.stem)
        return image if is_file(image) else folder.find(self.name_in(file))

    def mask_file(self, file: Path, name: str) -> Path:
        folder = "SegmentationClass" if name == "mask" else "SegmentationObject"
        return file.parent.parent / folder / f"{file.stem}.png"

    def entry(self, row: int) -> Entry:
        tree = parse_voc(self.files[row])
        objects = tree.findall("object")
        hard = [
            xml_text(o, "difficult").lower() in ("1", "1.0", "true") for o in objects
        ]
        kept = [n for n in range(len(objects)) if self.difficult or not hard[n]]
        entry = Entry(str(self.files[row]), self.images[row], shapes=kept)
        entry.place = lambda n: f"line {objects[kept[n]].get('line')}"
        with suppress(ValueError):
            height, width = (xml_text(tree, f"size/{s}") for s in ("height", "width"))
            entry.size = parse_number(height), parse_number(width)
        entry.values["boxes"] = boxes = np.zeros((len(kept), 4))
        for n, place in enumerate(kept):
            for column, corner in enumerate(("xmin", "ymin", "xmax", "ymax")):
                try:
                    text = xml_text(objects[place], f"bndbox/{corner}")
                    boxes[n, column] = parse_number(text)
                except ValueError as error:
                    entry.report(n, f"<{corner}>: {error}")
        entry.values["difficult"] = np.array(hard, np.uint8)[kept]
        entry.label([xml_text(objects[n], "name") for n in kept], self.labels)
        return entry

    def draw(
        self, entry: Entry, size: tuple[int, int], fields: Collection[str]
    ) -> None:
        for name in self.fields.keys() & {"mask", "masks"} & set(fields):
            file = self.mask_file(Path(entry.source), name)
            if not file.exists():
                hint = "A split such as 'Segmentation/train' lists the images with one."
                raise bad_data(file, f"the mask is missing. {hint}")
            ids = decode_mask(read_limited(file, MAX_TEXT_BYTES), size, file)
            # Objects are numbered from 1, in the XML file's order.
            numbers = np.array(entry.shapes, int)[:, None, None] + 1
            entry.values[name] = ids if name == "mask" else ids == numbers
