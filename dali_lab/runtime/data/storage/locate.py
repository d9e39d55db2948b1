"""Finding the images that annotations name."""

import filecmp
import os
import re
import stat
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from ...graph.values import is_http
from .files import IMAGE_SUFFIXES, SPLIT_WORD, PathName, bad_data, find_files, split_named_in
from .paths import as_path, is_url
from .watching import status_of, watch

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio puts this before the name of a file that is uploaded to it."""


def name_before_upload(path: str) -> str:
    """The file's own name, without its folders."""
    folder, _, name = path.rpartition("/")
    return UPLOAD_PREFIX.sub("", name) if folder.startswith("/data/upload") else name


def loose_name(name: str) -> str:
    """Normalises a file name's case and Unicode form, which copying can change."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def is_file(path: PathName) -> bool:
    """Several times as fast as Path's, and quiet about a name that is too long."""
    status = watch(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def is_folder(path: Path) -> bool:
    status = status_of(path) or watch(path)
    return status is not None and stat.S_ISDIR(status.st_mode)


def may_hold(folder: Path, names: Sequence[str]) -> bool:
    """A web server need not show its folders, so there the first few images are looked for."""
    if is_folder(folder):
        return True
    some = names[:2] if is_http(folder) else ()
    return any(is_file(folder / x) for name in some for x in {name, name.rpartition("/")[2]})


def image_stem(name: str) -> str:
    """Without its extension, if that is an image's: "frame.001" keeps its number."""
    stem, dot, suffix = name.rpartition(".")
    return stem if f"{dot}{suffix}".lower() in IMAGE_SUFFIXES else name


def is_from_elsewhere(parts: Sequence[str]) -> bool:
    """Whether a path starts at a root, a drive, a server, or the folder above."""
    return parts[0] in ("/", "//", "..", "~") or parts[0].endswith(":")


def drops_too_much(dropped: Sequence[str], by_others: Collection[Sequence[str]]) -> bool:
    """Whether other paths in the same annotation file resolve with fewer leading
    folders dropped. If so, the remaining folders are part of this image's name."""
    first = int(is_from_elsewhere(dropped)) if dropped else 0
    return any(dropped[:count] in by_others for count in range(first, len(dropped)))


class ImageFolder:
    """Finds images by name. If the exact name is missing, it ignores leading folders,
    case or extension, unless the other `names` make that match doubtful."""

    def __init__(self, path: Path, names: Sequence[str] = ()) -> None:
        self.path, self.names = path, names
        self.prefix = f"{path}{os.sep}"
        self.listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, name: str) -> str:
        """The image's path; where there is none, the path it should have had."""
        name = name.replace("\\", "/")
        written = name if name.startswith("/") else self.prefix + name
        if is_file(written):
            return written
        dropped, found = self.guess(name)
        if not found or (dropped and self.is_contradicted(name, dropped)):
            return written
        others = self.namesakes.get(loose_name(image_stem(name_before_upload(name))), ())
        claimed = (self.guess(x)[1] for x in others if Path(x) != Path(name))
        return written if found in claimed else found

    def guess(self, name: str) -> tuple[tuple[str, ...], str]:
        """The folders to leave off, and the file that is found then, if any."""
        parts = Path(name.replace("\\", "/")).parts if "\0" not in name else ()
        for start in range(len(parts)):
            if is_file(path := self.path.joinpath(*parts[start:])):
                return parts[:start], str(path)
        for start in range(len(parts)):
            listing = self.listing(self.path.joinpath(*parts[start:-1]))
            for key in (parts[-1], image_stem(parts[-1]), name_before_upload(name)):
                if len(found := listing.get(loose_name(key), [])) == 1:
                    return parts[:start], found[0]
        return (), ""

    def listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self.listings:
            listing: dict[str, list[str]] = {}
            for file in find_files(folder, IMAGE_SUFFIXES, 0) if is_folder(folder) else ():
                for key in {loose_name(file.name), loose_name(file.stem)}:
                    listing.setdefault(key, []).append(str(file))
            self.listings[folder] = listing  # other threads see it when it is complete
        return self.listings[folder]

    def is_contradicted(self, name: str, dropped: tuple[str, ...]) -> bool:
        if dropped[-1].lower() == self.path.name.lower():
            return False
        splits = {split_named_in(dropped[-2:]), split_named_in(self.path.parts[-2:])}
        return (
            is_folder((self.path / name).parent)
            or len(splits - {""}) > 1
            or drops_too_much(dropped, self.usually_dropped)
        )

    @cached_property
    def usually_dropped(self) -> set[tuple[str, ...]]:
        guesses = map(self.guess, self.names[:: len(self.names) // 256 + 1])
        return {dropped for dropped, found in guesses if found}

    @cached_property
    def namesakes(self) -> dict[str, list[str]]:
        """The names that differ from another only by folders, case or extension."""
        groups: dict[str, list[str]] = {}
        for name in dict.fromkeys(each.replace("\\", "/") for each in self.names):
            stem = image_stem(name_before_upload(name))
            groups.setdefault(loose_name(stem), []).append(name)
        return {stem: names for stem, names in groups.items() if len(names) > 1}


def locate_images(
    source: Path,
    names: Sequence[str],
    images: PathName | None,
    all_names: Sequence[str] = (),
) -> ImageFolder:
    """The folder near the annotation file `source` that holds most of `names`. If those
    are only a part of the data set's, `all_names` has the whole."""
    if images is not None and not may_hold(as_path(images), names):
        raise bad_data(images, "is not a folder. Pass the images' folder as images=.")
    words = SPLIT_WORD.findall(f"{source.parent.name}/{source.name}".lower())
    splits = [*words[-1:], source.stem, source.stem.rpartition("_")[2], ""]
    above = [x.name.lower() in ("annotations", "labels") for x in source.parents[:4]]
    depth = above.index(True, 1) if any(above[1:]) else 0
    roots = [as_path(images)] if images else source.parents[: 2 + depth]
    paths = {
        root / folder / split: split
        for root in roots
        for folder in ("", "images", "JPEGImages", "Images", "imgs", "img", "data")
        for split in splits
    }
    sample = names[:: len(names) // 16 + 1]
    folders = [ImageFolder(path, all_names or names) for path in paths if may_hold(path, names)]
    best, found = ImageFolder(roots[0]), list[str]()
    for folder in folders:
        if len(own := list(filter(is_file, map(folder.find, sample)))) > len(found):
            best, found = folder, own
        if 2 * len(found) > len(sample):
            break
    if sample and not found:
        where = f"in {images}" if images else "nearby"
        message = f"its images, such as {sample[0]!r}, are not {where}."
        raise bad_data(source, f"{message} Pass their folder as images=.")
    # Check for ambiguity only if the folder was guessed: it was not passed as images=,
    # is not named for the split, and does not hold the annotation file.
    if sample and not images and not paths[best.path] and best.path != source.parent:
        for other in folders[folders.index(best) + 1 :]:
            own = list(filter(is_file, map(other.find, sample)))
            if is_other_image(found, own):
                message = f"its images may be in {best.path} or in {other.path}."
                raise bad_data(source, f"{message} Pass their folder as images=.")
    return best


def is_other_image(found: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two folders have files of the same names, which are not the same."""
    same_names = [Path(x).name for x in found] == [Path(x).name for x in others]
    if same_names and is_url(found[0]):
        return as_path(found[0]).read_bytes() != as_path(others[0]).read_bytes()
    return same_names and not filecmp.cmp(found[0], others[0], shallow=False)
