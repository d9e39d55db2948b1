"""Works out the format of a file or a folder."""

import re
import tarfile
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import DataError, did_you_mean
from .formats.box_table import find_csv_files, find_csv_header
from .formats.coco import find_coco_files
from .formats.dota import DOTA_LINE
from .formats.label_table import LabelTable, find_label_tables, label_header
from .formats.mask_folder import MASK_FOLDER, images_and_masks, masks_for_images
from .formats.tables import Row, read_table
from .formats.tfrecord import TFRECORD_NAME
from .formats.tfrecord_io import tfrecord_length
from .formats.yolo_labels import is_no_label_file
from .formats.yolo_layout import YOLO_NAME_FILES, find_yolo_settings, yolo_label_files
from .readers.class_lists import CLASS_LISTS
from .readers.images import opened_image
from .storage.files import decode_text, find_files, split_named_in, text_head
from .storage.locate import IMAGE_SUFFIXES

_BY_SUFFIX = {
    ".json": "coco",
    ".xml": "voc",
    ".yaml": "yolo",
    ".yml": "yolo",
    ".data": "yolo",
    ".names": "yolo",
    ".csv": "csv",
    ".tsv": "csv",
    ".tar": "webdataset",
} | dict.fromkeys(IMAGE_SUFFIXES, "folder")
_KNOWN = "COCO JSON, Pascal VOC, YOLO, DOTA, TFRecord, WebDataset, a CSV table, or images"
_IMAGE_FOLDER = re.compile(r"(?i)(\w+_)?((jpeg)?images?|imgs?|img_dir|leftImg8bit)")
# How many files of a kind to look into.
_SAMPLE = 50


def detect_format(path: Path, images: str | None = None) -> str:
    formats = possible_formats(path, images)
    if len(formats) > 1:
        choices = " or ".join(f"format={name!r}" for name in formats)
        raise DataError(f"{path}: holds data in several formats. Pass {choices}.")
    return formats[0]


def possible_formats(path: Path, images: str | None = None) -> list[str]:
    """At least one."""
    if path.is_dir():
        return _of_folder(path, images)
    if path.is_file():
        return [_of_file(path)]
    if re.search(r"[*?[{]|@\d+$", str(path)):
        return ["webdataset" if ".tar" in path.name else "tfrecord"]
    near = [file.name for file in islice(path.parent.glob("*"), 1000)]
    raise DataError(f"{path}: does not exist.{did_you_mean(path.name, near)}")


def holds_only_labels(path: Path) -> bool:
    """Whether its tables have labels for whole images, and none has boxes."""
    if any(find_csv_header(text_head(table)) for table in find_csv_files(path)):
        return False
    return any(label_header(text_head(table)) for table in find_label_tables(path))


def _of_file(path: Path) -> str:
    head, suffix = _head(path), path.suffix.lower()
    if tfrecord_length(head) is not None or TFRECORD_NAME.search(path.name.removesuffix(".gz")):
        return "tfrecord"
    if suffix in _BY_SUFFIX and not (suffix == ".tar" and _is_plain_archive(path)):
        return _BY_SUFFIX[suffix]
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b")) or suffix == ".tar":
        raise DataError(f"{path}: is an archive. Unpack it, and pass the folder.")
    if find_csv_header(decode_text(head, "replace")):
        return "csv"
    if suffix == ".txt":
        return "voc" if "ImageSets" in path.parts else "yolo"
    raise DataError(f"{path}: is not {_KNOWN}. If it is, name the format with format=.")


def _is_plain_archive(tar: Path) -> bool:
    """Whether it is a packed folder and no shard: its first files are no images, or are images in
    folders with no annotations beside them."""
    try:
        with tarfile.open(tar, "r:") as shard:
            names = [member.name for member in islice(shard, _SAMPLE) if member.isreg()]
    except (tarfile.TarError, ValueError):
        return True
    paths = [Path(name) for name in names]
    keys = {(path.parent, path.name.partition(".")[0]) for path in paths}
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    return not images or (len(keys) == len(paths) and any(x.parent.name for x in images))


def _of_folder(root: Path, image_folder: str | None) -> list[str]:
    files = find_files(root)
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    others = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    trees = islice((file for file in others if file.suffix.lower() == ".xml"), _SAMPLE)
    found = {
        "coco": find_coco_files(root),
        "voc": any(re.search(r"(?i)<annotation[\s>]", text_head(f)) for f in trees),
        "yolo": _has_yolo(root, images, others),
        "tfrecord": any(TFRECORD_NAME.search(file.name) for file in others),
    }
    if formats := [name for name in found if found[name]]:
        return formats
    # Beside one of those, any of these is a by-product of converting.
    texts = [file for file in others if file.suffix == ".txt"]
    if find_csv_files(root):
        return ["csv"]
    some = texts[:: len(texts) // _SAMPLE + 1]
    if any(_is_in_dota_folder(x) or DOTA_LINE.search(text_head(x)) for x in some):
        return ["dota"]
    if _has_masks(root, images, image_folder):
        return ["masks"]
    if formats := _with_label_table(root, images, image_folder):
        return formats
    if not images and any(x.suffix == ".tar" and _of_file(x) for x in others):
        return ["webdataset"]
    if not images:
        raise DataError(f"{root}: holds no {_KNOWN}.")
    stems = {image.stem for image in images}
    sidecars = [f for f in others if f.stem in stems and f.suffix in (".json", ".xml", ".txt")]
    if 2 * len(sidecars) > len(images):
        raise DataError(
            f"{root}: has annotations, such as {sidecars[0].name}, that are not {_KNOWN}. "
            "Pass format='folder' to read the images alone."
        )
    return ["folder"]


def _has_masks(root: Path, files: list[Path], image_folder: str | None) -> bool:
    """A class may be called "mask" too. So either another folder is called "images", or the masks
    have few colours and are named like the images."""
    images, masks = images_and_masks(root, files)
    if image_folder and not Path(image_folder).is_relative_to(root):
        images, masks = find_files(Path(image_folder), IMAGE_SUFFIXES), masks or files
    named = any(_IMAGE_FOLDER.fullmatch(x) for x in _folders(root, images))
    if not (images and masks):
        return False
    if named and any(map(MASK_FOLDER.fullmatch, _folders(root, masks))):
        return True
    paired = [own[0] for own in masks_for_images(images, masks).values()]
    most_pair = 2 * len(paired) >= len(masks) and 4 * len(paired) >= len(images)
    return most_pair and all(map(_has_few_colours, paired[:4]))


def _folders(root: Path, files: list[Path]) -> set[str]:
    inside = {file.parent for file in files if file.is_relative_to(root)}
    return {name for folder in inside for name in folder.relative_to(root).parts}


def _has_few_colours(file: Path) -> bool:
    try:
        with opened_image(str(file)) as image:
            is_ids = image.mode.startswith("I") or image.getcolors(256) is not None
            return bool(is_ids and image.format != "JPEG")
    except ValueError:
        return False


def _with_label_table(root: Path, images: list[Path], image_folder: str | None) -> list[str]:
    """A table counts if it names the images. Where those are in folders that may be their
    classes, the folders are read if the table agrees with them, and else the user chooses."""
    folders = _folders(root, images)
    classes = {x for x in folders if not _IMAGE_FOLDER.fullmatch(x) and not split_named_in([x])}
    names = {name for image in images for name in (image.name, image.stem)}
    for path in find_label_tables(root):
        cells = re.split(r'[,;\t|"/\\\r\n]', text_head(path))
        if not image_folder and names.isdisjoint(map(str.strip, cells)):
            continue
        table = read_table(path, label_header)
        with suppress(DataError):
            _, rows = LabelTable(table).read_labels() if table else (None, [])
            if rows and len(classes) < 2:
                return ["labels"]
            if rows:
                return [] if _agrees_with_folders(rows, images) else ["labels", "folder"]
    return []


def _agrees_with_folders(rows: list[Row], images: list[Path]) -> bool:
    """Whether each folder has the images of one label, and each label one folder."""
    stems = Counter(image.stem for image in images)
    folders = {image.stem: image.parent.name for image in images if stems[image.stem] == 1}
    named = ((Path(row.get("filename", "")).stem, row["class"]) for _, row in rows)
    pairs = {(folders[stem], label) for stem, label in named if stem in folders and label}
    return len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


def _is_in_dota_folder(file: Path) -> bool:
    return any(name.lower().startswith("labeltxt") for name in file.parts[-3:-1])


def _has_yolo(root: Path, images: list[Path], others: list[Path]) -> bool:
    if find_yolo_settings(root):
        return True
    stems = {image.stem for image in images}
    texts = [f for f in others if f.suffix == ".txt" and (f.stem in stems or not stems)]
    # Label files may be misnamed, which the reader has to say.
    has_names = any(YOLO_NAME_FILES.fullmatch(file.name) for file in others)
    loose = [f for f in others if f.suffix == ".txt" and (has_names or "labels" in f.parts[-3:-1])]
    texts += [f for f in loose[:_SAMPLE] if not (is_no_label_file(f) or f.name in CLASS_LISTS)]
    # The labels of a folder such as images/train are outside it.
    texts += [yolo_label_files(image)[0] for image in images[:: len(images) // _SAMPLE + 1]]
    texts = [file for file in texts if not _is_in_dota_folder(file)]
    heads = [text_head(f) for f in islice(filter(Path.is_file, texts), _SAMPLE)]
    if any(re.search(r"(?m)^\s*\d+(\.0*)?([\s,;]+[-+\d.eE]+){4,}\s*$", h[:2000]) for h in heads):
        return True
    return has_names and bool(heads) and not "".join(heads).strip()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)
