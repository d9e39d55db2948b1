"""Semantic segmentation: images, and a mask of class ids for each."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..readers.class_lists import ClassList, read_class_list
from ..readers.classes import ClassNames, class_table, relabel
from ..readers.entries import Entry
from ..readers.images import image_header, opened_image, whole_file
from ..readers.mask_coding import SAMPLED_MASKS, LabelMap, MaskCoding, spread_over
from ..readers.reader import Reader
from ..schema import MASK_FILE
from ..storage.files import (
    IMAGE_SUFFIXES,
    SPLIT_WORD,
    PathName,
    bad_data,
    choose_split,
    find_files,
    folders_of_split,
    read_listing,
)
from ..storage.locate import is_file
from ..storage.pairing import files_for_images, unclear_pairing
from ..storage.paths import as_path
from ..storage.splits import all_splits
from ..storage.watching import watch
from .folder import IMAGE_FOLDER, folder_names
from .registry import Format, Listing

MASK_WORD = r"(?:masks?|labels?|seg|segs|segmentations?|gt|anno?|annot|annotations?)"
MASK_FOLDER = re.compile(
    rf"(?i)(?:.*[ _-]|train|val|test)?{MASK_WORD}(?:[ _-].*|\d+)?"
    r"|gtFine|gtCoarse|ground.?truths?|Segmentation\w+|trimaps|label_?maps?"
)
MASK_NAME = re.compile(
    rf"(?i)^{MASK_WORD}[_-]|[_.-](?:{MASK_WORD}|L|gt(?:Fine|Coarse)_label(?:Train)?Ids)$"
)
IMAGE_NAME = re.compile(r"(?i)^(?:image|img)[_-]|[_.-](?:image|img|sat|rgb|leftImg8bit)$")
# Such files lie beside class masks, and hold something else.
OTHER_MAPS = re.compile(r"(?i)instance|SegmentationObject|panoptic|depth|disparity|_color$")


def shared_name(file: Path) -> str:
    """What is left of a name without the words that mark an image or a mask."""
    return IMAGE_NAME.sub("", MASK_NAME.sub("", file.stem))


def images_and_masks(root: Path, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Masks are known by the name of a folder below `root`, or else by their own."""
    depth = len(root.parts)
    folders = {folder: folder.parts[depth:] for folder in {file.parent for file in files}}
    others = {x for x, parts in folders.items() if any(map(OTHER_MAPS.search, parts))}
    marked = {x for x, parts in folders.items() if any(map(MASK_FOLDER.fullmatch, parts))}
    files = [x for x in files if x.parent not in others]
    if marked - others:
        masks = [x for x in files if x.parent in marked and not OTHER_MAPS.search(x.stem)]
        return [file for file in files if file.parent not in marked], masks
    masks = [file for file in files if MASK_NAME.search(file.stem)]
    return [file for file in files if not MASK_NAME.search(file.stem)], masks


def masks_for_images(images: list[Path], masks: list[Path]) -> dict[Path, list[Path]]:
    """By the whole name where that pairs the images, and else by the shared part."""
    exact = files_for_images(images, masks)
    if len(exact) == len(images):
        return exact
    used = {file for own in exact.values() for file in own}
    rest = [x for x in images if x not in exact], [x for x in masks if x not in used]
    return exact | files_for_images(*rest, shared_name)


def listed_in_image_sets(root: Path, images: list[Path], split: str | None) -> list[Path] | None:
    """A split of a VOC tree, or None if the tree lists none."""
    texts = find_files(root / "ImageSets/Segmentation", {".txt"})
    if not (lists := {text.stem: text for text in texts}):
        return None
    listing = lists[choose_split(root, lists, split and split.rpartition("/")[2])]
    paths = [Path("/listed", f"{line}.jpg") for _, line in read_listing(listing)]
    found = files_for_images(paths, images)
    if lacking := [path.stem for path in paths if len(found.get(path, ())) != 1]:
        raise bad_data(listing, f"{lacking[0]!r} is not the name of one image")
    return [found[path][0] for path in paths]


def class_list_folders(root: Path, image: Path, mask: Path) -> list[Path]:
    """The folders from that of a mask up to the one with its image, and the root."""
    shared = next(folder for folder in mask.parents if folder in image.parents)
    folders = [x for x in mask.parents[:4] if x.is_relative_to(shared)] + [root]
    parts = [x for x in (shared, root) if SPLIT_WORD.fullmatch(x.name.lower())]
    return list(dict.fromkeys([*folders, *(folder.parent for folder in parts)]))


def keeps_names(label_map: LabelMap, names: dict[int, str]) -> bool:
    """Whether a map only adds levels to the listed classes, as {255: 1} does."""
    return all(
        isinstance(key, int) and label in names and (key == label or key not in names)
        for key, label in label_map
    )


class MaskRecords(Reader):
    """`path` holds the images and, unless `masks` names another folder, their masks."""

    def __init__(
        self,
        path: PathName,
        masks: PathName | None = None,
        label_map: LabelMap | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        images, split, classes = self.wanted
        root = as_path(path)
        folder = as_path(images) if images else root
        every, mask_files = self.find_images_and_masks(root, folder, masks)
        self.mask_files = masks_for_images(every, mask_files)
        if not self.mask_files:
            example = f"{mask_files[0].name} and {every[0].name}"
            raise bad_data(root, f"no mask is named like an image; see {example}")
        listed = listed_in_image_sets(root, every, split)
        self.images = listed or folders_of_split(folder, every, split)
        own = [file for x in self.images for file in self.mask_files.get(x, ())]
        self.sources = [root, *{file.parent: None for file in (*self.images, *own)}]
        self.report_unread(mask_files, {file.parent for file in own})
        self.name_classes(root, classes, label_map)
        self.unchecked.discard("mask")
        self.start(root, [image.name for image in self.images])

    def find_images_and_masks(
        self, root: Path, folder: Path, masks: PathName | None
    ) -> tuple[list[Path], list[Path]]:
        files = find_files(folder, IMAGE_SUFFIXES)
        images, found = images_and_masks(folder, files)
        if masks is not None or folder != root:
            top = root if masks is None else as_path(masks)
            given = find_files(top, IMAGE_SUFFIXES)
            _, named = images_and_masks(top, given)
            if masks is None or folder.is_relative_to(top):
                found = named or [x for x in given if not x.is_relative_to(folder)]
            else:
                found = [x for x in given if not OTHER_MAPS.search(x.stem)]
            taken = set(found)
            images = [x for x in images or files if x not in taken]
        if not images or not found:
            lacking = "masks. Pass their folder as masks=" if images else "images"
            raise bad_data(root, f"holds no {lacking}" if root.exists() else "does not exist")
        # Cityscapes' scripts add a second set of ids beside those that it comes with.
        if any(file.stem.endswith("_labelIds") for file in found):
            if others := [x for x in found if x.stem.endswith("_labelTrainIds")]:
                self.leave_out(others[0], "is not read, since there are labelIds too")
            found = [x for x in found if not x.stem.endswith("_labelTrainIds")]
        return images, found

    def report_unread(self, masks: list[Path], folders: set[Path]) -> None:
        used = {file for own in self.mask_files.values() for file in own}
        for file in masks:
            if file.parent in folders and file not in used:
                self.leave_out(file, "there is no image for this mask; left out")

    def name_classes(
        self, root: Path, classes: ClassNames | None, label_map: LabelMap | None
    ) -> None:
        image = next((x for x in self.images if x in self.mask_files), None)
        image = image or next(iter(self.mask_files))
        folders = class_list_folders(root, image, self.mask_files[image][0])
        lists = [read_class_list([x]) for each in folders for x in all_splits(each)]
        lists = [each for each in lists if each.names]
        listed = read_class_list(folders)
        listed = listed if listed.names or not lists else lists[0]
        self.classes, renamed = class_table(classes or ()), dict[int, int]()
        if listed.names and not label_map:
            splits = [each.names for each in lists]
            self.classes, renamed = relabel(listed.names, classes, splits=splits)
            renamed = self.with_lacking_ignored(root, listed.names, renamed)
        elif not classes and label_map and keeps_names(label_map, listed.names):
            self.classes = listed.names
        files = spread_over([own[0] for own in self.mask_files.values()], SAMPLED_MASKS)
        coding = MaskCoding(
            [whole_file(str(file)) for file in files if is_file(file)],
            label_map,
            self.form.ignore_index,
            listed if listed.names else ClassList(self.classes, {}),
            renamed,
        )
        self.offer_mask_files(coding, "labels")

    def with_lacking_ignored(
        self, root: Path, names: dict[int, str], renamed: dict[int, int]
    ) -> dict[int, int]:
        if self.form.ignore_index is not None:
            return dict.fromkeys(names, self.form.ignore_index) | renamed
        if lacking := [name for key, name in names.items() if key not in renamed]:
            raise bad_data(root, f"has the class {lacking[0]!r}, which classes= lacks")
        return renamed

    def entry(self, row: int) -> Entry:
        image = self.images[row]
        if len(files := self.mask_files.get(image, [])) > 1:
            raise bad_data(image, f"{unclear_pairing(files)}. Pass one folder as masks=")
        entry = Entry(str(files[0] if files else image), str(image))
        if files:
            with suppress(OSError, ValueError):
                # A mask without an orientation tag shows its frame by its size.
                header = image_header(entry.source)
                entry.size = header[:2] if header.orientation == 1 else None
        return entry

    def rasterize(
        self,
        entry: Entry,
        size: tuple[int, int],  # noqa: ARG002
        fields: Collection[str],
    ) -> None:
        if "mask" in fields or MASK_FILE in fields:
            if entry.source == entry.file or not is_file(entry.source):
                raise bad_data(entry.file, "the image has no mask")
            entry.mask = whole_file(entry.source)


def has_masks(listing: Listing) -> bool:
    """A class may be called "mask" too. So either another folder is called "images", or the masks
    have few colours and are named like the images."""
    root, files, _, image_folder = listing
    images, masks = images_and_masks(root, files)
    if image_folder and not as_path(image_folder).is_relative_to(root):
        images, masks = find_files(as_path(image_folder), IMAGE_SUFFIXES), masks or files
    named = any(IMAGE_FOLDER.fullmatch(x) for x in folder_names(root, images))
    if not (images and masks):
        return False
    if named and any(map(MASK_FOLDER.fullmatch, folder_names(root, masks))):
        return True
    paired = [own[0] for own in masks_for_images(images, masks).values()]
    most_pair = 2 * len(paired) >= len(masks) and 4 * len(paired) >= len(images)
    return most_pair and all(map(has_few_colours, paired[:4]))


def has_few_colours(file: Path) -> bool:
    watch(file)
    try:
        with opened_image(str(file)) as image:
            is_ids = image.mode.startswith("I") or image.getcolors(256) is not None
            return bool(is_ids and image.format != "JPEG")
    except ValueError:
        return False


FORMAT = Format(
    name="masks",
    reader=MaskRecords,
    formats_in=lambda listing: ["masks"] if has_masks(listing) else [],
    precedence=3,
    has_masks=True,
)
