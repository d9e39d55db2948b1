"""Works out the format of a file or a folder, by asking each format."""

import re
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from ..errors import DataError, did_you_mean
from ..graph.values import is_http
from .formats.registry import Listing, formats
from .formats.tables import NAMED_COLUMNS
from .storage.caching import kept_file, load, save, watched
from .storage.files import IMAGE_SUFFIXES, file_head, find_files

_KNOWN = "COCO JSON, Pascal VOC, YOLO, DOTA, TFRecord, WebDataset, Parquet, a CSV table, or images"
_LARGE_FOLDER = 10_000
"""What a folder of this many files holds is kept in the cache folder."""


def detect_format(path: Path, images: str | None = None) -> str:
    found = possible_formats(path, images)
    if len(found) > 1:
        choices = " or ".join(f"format={name!r}" for name in found)
        raise DataError(f"{path}: holds data in several formats. Pass {choices}.")
    return found[0]


def possible_formats(path: Path, images: str | None = None) -> list[str]:
    """At least one."""
    if path.is_dir():
        kept = load(file := kept_file(f"formats {path} {images} {NAMED_COLUMNS.get()}"))
        if not (kept and kept.stamps.are_current(remote="all")):
            kept = watched(lambda: (_of_folder(path, images), {}))
            if kept.facts["files"] >= _LARGE_FOLDER:
                save(file, kept)
        return list(kept.facts["formats"])
    if path.is_file() or re.search(r"[*?[{]|@\d+$", str(path)):
        return [_of_file(path, file_head(path) if path.is_file() else b"")]
    near = []
    with suppress(OSError):
        near = [file.name for file in islice(path.parent.iterdir(), 1000)]
    if is_http(path) and not (path.suffix or near):
        hint = "If the server lists no folders, pass the annotation file or the shards"
        raise DataError(f"{path}: does not exist. {hint}.")
    raise DataError(f"{path}: does not exist.{did_you_mean(path.name, near)}")


def _of_file(path: Path, head: bytes) -> str:
    suffix, known = path.suffix.lower(), formats().values()
    owners = [x for x in known if x.owns(path, head)] or [x for x in known if suffix in x.suffixes]
    if owners:
        return owners[0].name
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b")) or suffix == ".tar":
        raise DataError(f"{path}: is an archive. Unpack it, and pass the folder.")
    raise DataError(f"{path}: is not {_KNOWN}. If it is, name the format with format=.")


def _of_folder(root: Path, image_folder: str | None) -> dict[str, object]:
    listing = Listing(root, [], [], image_folder)
    for file in find_files(root):
        (listing.images if file.suffix.lower() in IMAGE_SUFFIXES else listing.others).append(file)
    for _, peers in groupby(formats().values(), lambda each: each.precedence):
        if found := [name for each in peers for name in each.formats_in(listing)]:
            return {"formats": found, "files": len(listing.images) + len(listing.others)}
    if listing.images:
        stems = {image.stem for image in listing.images}
        example = next(file for file in listing.others if file.stem in stems)
        raise DataError(
            f"{root}: has annotations, such as {example.name}, that are not {_KNOWN}. "
            "Pass format='folder' to read the images alone."
        )
    for archive in [file for file in listing.others if file.suffix == ".tar"][:1]:
        _of_file(archive, b"")
    raise DataError(f"{root}: holds no {_KNOWN}.")
