"""Finding the images that annotations name."""

import os
import stat
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from dali_lab.runtime.readers.files import SPLIT_WORD, PathName, bad_data, find_files
from dali_lab.runtime.readers.watching import watch, watch_for

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".ppm", ".pgm", ".jp2", ".avif", ".heic"}
)


def loose_name(name: str) -> str:
    """A file name less what copying between systems changes: case and accents' form."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def is_file(path: PathName) -> bool:
    """Several times as fast as Path's, and quiet about a name that is too long."""
    status = watch(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def is_folder(path: Path) -> bool:
    return watch_for(path) and path.is_dir()


class ImageFolder:
    """Looks names up as written, then without their folders, case or extension."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.prefix = f"{path}{os.sep}"
        self.listing: dict[str, list[Path]] | None = None

    def find(self, name: str) -> str:
        """The image's path; where there is none, the path it should have had."""
        name = name.replace("\\", "/")
        written = name if name.startswith("/") else self.prefix + name
        if is_file(written):
            return written
        if self.listing is None:
            listing: dict[str, list[Path]] = {}
            for file in find_files(self.path, IMAGE_SUFFIXES, depth=0):
                for key in {loose_name(file.name), loose_name(file.stem)}:
                    listing.setdefault(key, []).append(file)
            self.listing = listing  # other threads see it only when it is complete
        parts = Path(name).parts
        for start in range(1, len(parts)):
            if is_file(shorter := self.path.joinpath(*parts[start:])):
                return str(shorter)
        for key in (Path(name).name, Path(name).stem):
            if len(found := self.listing.get(loose_name(key), [])) == 1:
                return str(found[0])
        return written


def locate_images(
    source: Path, names: Sequence[str], images: PathName | None
) -> ImageFolder:
    """The folder near the annotation file `source` that holds most of `names`."""
    if images is not None and not Path(images).is_dir():
        raise bad_data(images, "is not a folder. Pass the images' folder as images=.")
    words = SPLIT_WORD.findall(f"{source.parent.name}/{source.name}".lower())
    splits = [*words[-1:], source.stem, source.stem.rpartition("_")[2], ""]
    nested = source.parent.parent.name.lower() in ("annotations", "labels")
    roots = [Path(images).absolute()] if images else source.parents[: 2 + nested]
    folders = [
        root / folder / split
        for root in roots
        for folder in ("", "images", "JPEGImages", "Images", "imgs", "img", "data")
        for split in splits
    ]
    sample = names[:: len(names) // 16 + 1]
    best, most = ImageFolder(roots[0]), 0
    for path in filter(is_folder, dict.fromkeys(folders)):
        folder = ImageFolder(path)
        count = sum(is_file(folder.find(name)) for name in sample)
        if count > most:
            best, most = folder, count
        if 2 * most > len(sample):
            break
    if sample and not most:
        where = f"in {images}" if images else "nearby"
        message = f"its images, such as {sample[0]!r}, are not {where}."
        raise bad_data(source, f"{message} Pass their folder as images=.")
    return best
