"""Works out the format of a file or a folder."""

import re
from itertools import islice
from pathlib import Path

from dali_lab.errors import DataError, did_you_mean
from dali_lab.runtime.readers.coco import find_coco_files
from dali_lab.runtime.readers.files import decode_text, find_files
from dali_lab.runtime.readers.locate import IMAGE_SUFFIXES
from dali_lab.runtime.readers.table import find_csv_files, find_csv_header
from dali_lab.runtime.readers.tfrecord import TFRECORD_NAME
from dali_lab.runtime.readers.tfrecord_io import tfrecord_length
from dali_lab.runtime.readers.yolo_layout import (
    YOLO_NAME_FILES,
    find_yolo_settings,
    yolo_label_files,
)

_BY_SUFFIX = {
    ".json": "coco",
    ".xml": "voc",
    ".yaml": "yolo",
    ".yml": "yolo",
    ".data": "yolo",
    ".names": "yolo",
    ".csv": "csv",
    ".tsv": "csv",
} | dict.fromkeys(IMAGE_SUFFIXES, "folder")
_KNOWN = "COCO JSON, Pascal VOC, YOLO, TFRecord, a CSV of boxes, or images"
# How many files of a kind to look into.
_SAMPLE = 50


def detect_format(path: Path) -> str:
    if path.is_dir():
        return _of_folder(path)
    if path.is_file():
        return _of_file(path)
    if re.search(r"[*?[]|@\d+$", str(path)):
        return "tfrecord"
    near = [file.name for file in islice(path.parent.glob("*"), 1000)]
    raise DataError(f"{path}: does not exist.{did_you_mean(path.name, near)}")


def _of_file(path: Path) -> str:
    head, suffix = _head(path), path.suffix.lower()
    if tfrecord_length(head) is not None or TFRECORD_NAME.search(path.name.removesuffix(".gz")):
        return "tfrecord"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b")) or suffix == ".tar":
        raise DataError(f"{path}: is an archive. Unpack it, and pass the folder.")
    if find_csv_header(decode_text(head)):
        return "csv"
    if suffix == ".txt":
        return "voc" if "ImageSets" in path.parts else "yolo"
    raise DataError(f"{path}: is not {_KNOWN}. If it is, name the format with format=.")


def _of_folder(root: Path) -> str:
    files = find_files(root)
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    others = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    trees = islice((file for file in others if file.suffix.lower() == ".xml"), _SAMPLE)
    found = {
        "coco": find_coco_files(root),
        "voc": any(re.search(r"(?i)<annotation[\s>]", decode_text(_head(f))) for f in trees),
        "yolo": _has_yolo(root, images, others),
        "tfrecord": any(TFRECORD_NAME.search(file.name) for file in others),
    }
    # A CSV file beside another format is a by-product of converting.
    formats = [name for name in found if found[name]] or ["csv"] * bool(find_csv_files(root))
    if len(formats) > 1:
        choices = " or ".join(f"format={name!r}" for name in formats)
        raise DataError(f"{root}: holds data in several formats. Pass {choices}.")
    if formats:
        return formats[0]
    if not images:
        raise DataError(f"{root}: holds no {_KNOWN}.")
    stems = {image.stem for image in images}
    sidecars = [f for f in others if f.stem in stems and f.suffix in (".json", ".xml", ".txt")]
    if 2 * len(sidecars) > len(images):
        raise DataError(
            f"{root}: has annotations, such as {sidecars[0].name}, that are not {_KNOWN}. "
            "Pass format='folder' to read the images alone."
        )
    return "folder"


def _has_yolo(root: Path, images: list[Path], others: list[Path]) -> bool:
    if find_yolo_settings(root):
        return True
    stems = {image.stem for image in images}
    texts = [f for f in others if f.suffix == ".txt" and (f.stem in stems or not stems)]
    # The labels of a folder such as images/train are outside it.
    texts += [yolo_label_files(image)[0] for image in images[:: len(images) // _SAMPLE + 1]]
    heads = [decode_text(_head(f)) for f in islice(filter(Path.is_file, texts), _SAMPLE)]
    if any(re.search(r"(?m)^\s*\d+(\.0*)?([\s,;]+[-+\d.eE]+){4,}\s*$", h[:2000]) for h in heads):
        return True
    has_names = any(YOLO_NAME_FILES.fullmatch(file.name) for file in others)
    return has_names and bool(heads) and not "".join(heads).strip()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)
