"""Where a YOLO data set keeps its images, labels and class names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..storage.files import (
    IMAGE_SUFFIXES,
    MAX_TABLE_BYTES,
    MAX_TEXT_BYTES,
    SPLIT_WORD,
    bad_data,
    choose_split,
    decode_text,
    find_files,
    folders_of_split,
    read_limited,
    read_lines,
    read_listing,
    read_text_file,
    split_named_in,
)
from ..storage.locate import drops_too_much
from ..storage.paths import as_path
from ..storage.watching import watch_for
from ..storage.yaml_text import load_yaml

# Matches the names of files that list a YOLO data set's class names.
YOLO_NAME_FILES = re.compile(r"(?i)classes\.txt|.*\.names|_darknet\.labels")


def parse_yaml(path: Path) -> Any:
    """Every scalar stays text, so that a class may be called "no" or "007"."""
    text = read_text_file(path).rstrip("\0\x1a").expandtabs(2)
    # In quotes, the backslashes of a Windows path would be escapes.
    text = re.sub(
        r'(?m)^((?:path|train|val|test) *: *".*)',
        lambda m: m[0].replace("\\", "/"),
        text,
    )
    try:
        return load_yaml(text, all_text=True)
    except ValueError as error:
        raise bad_data(path, str(error)) from None


def read_yolo_settings(path: Path) -> dict[str, Any]:
    """An Ultralytics .yaml file or a Darknet .data file."""
    if path.suffix.lower() == ".data":
        pairs = [line.partition("=") for _, line in read_lines(path)]
        settings: Any = {key.strip().lower(): value.strip() for key, _, value in pairs}
    else:
        settings = parse_yaml(path)
    if not isinstance(settings, dict):
        raise bad_data(path, "is not a YOLO data file, with `names` and `train`")
    return {key.lower(): value for key, value in settings.items() if value not in ("", "null", "~")}


def find_yolo_settings(folder: Path) -> list[Path]:
    return [
        path
        for path in find_files(folder, {".yaml", ".yml", ".data"}, depth=0)
        if path.stat().st_size < MAX_TEXT_BYTES
        and re.search(
            r"(?im)(?:^|\r)[^\w\n]*(names|nc)[^\w\n]*[:=]",
            decode_text(read_limited(path, MAX_TEXT_BYTES), "replace"),
        )
    ]


def find_end_of(written: str, bases: list[Path]) -> tuple[tuple[str, ...], Path | None]:
    """Finds the longest suffix of a path that exists under one of `bases`, and returns
    the dropped parts and the match. Matches in another split are rejected."""
    if "\0" in written:
        raise bad_data(bases[0], f"{written!r} is no file's name")
    parts = Path(written.replace("\\", "/")).parts
    split = split_named_in(parts[-3:])
    for start in range(len(parts) or 1):
        for base in bases:
            path = base.joinpath(*parts[start:])
            fits = not start or split_named_in(path.parts[-3:]) in (split, "")
            if (fits or not split) and watch_for(path):
                return parts[:start], path
    return (), None


def relocate(paths: Sequence[str], bases: list[Path]) -> list[Path]:
    """Resolves the paths in a list file, as written or by dropping leading folders. A
    shortened path is rejected if it collides or drops more than the others."""
    ends = {text: find_end_of(text, bases) for text in paths}
    usual = {dropped for dropped, found in ends.values() if found}
    claims = Counter(found for _, found in set(ends.values()))
    return [
        found
        if found and not (dropped and (claims[found] > 1 or drops_too_much(dropped, usual)))
        else bases[0] / text.replace("\\", "/")
        for text in paths
        for dropped, found in [ends[text]]
    ]


def listed_names(source: Path) -> list[str]:
    return [line for _, line in read_listing(source, MAX_TABLE_BYTES)]


def listed_images(source: Path, bases: list[Path]) -> list[Path]:
    """The images in a folder, or those that a text file lists."""
    if source.is_dir():
        return find_files(source, IMAGE_SUFFIXES)
    return relocate(listed_names(source), [source.parent, *bases])


def yolo_settings(root: Path) -> tuple[dict[str, Any], Path | None]:
    """Returns the settings and their file, searching parent folders if needed."""
    if root.suffix.lower() in (".yaml", ".yml", ".data") and not root.is_dir():
        return read_yolo_settings(root), root
    for folder in [root, *root.parents[:2]]:
        found = find_yolo_settings(folder)
        if len(found) > 1:
            names = ", ".join(path.name for path in found)
            raise bad_data(folder, f"holds several: {names}. Pass the path of one.")
        if found:
            return read_yolo_settings(found[0]), found[0]
        files = find_files(folder, {".txt", ".names", ".labels"}, 2 if folder == root else 0)
        for file in sorted(files, key=lambda file: len(file.parts)):
            if YOLO_NAME_FILES.fullmatch(file.name):
                return {"names": file.name}, file
        is_part = re.fullmatch(r"(?i)images|labels|obj.*", folder.name)
        if not (is_part or folder.is_file() or SPLIT_WORD.fullmatch(folder.name.lower())):
            break
    return {}, None


def split_sources(
    settings: dict[str, Any], file: Path, split: str | None
) -> tuple[dict[str, list[tuple[str, Path | None]]], list[Path]]:
    """For each split, its folders and lists as written, each with where it is found.
    Also gives the folders that paths may start from."""
    lists = {
        key: [str(x) for x in (value if isinstance(value, list) else [value])]
        for key, value in settings.items()
        if (SPLIT_WORD.fullmatch(key) or key == split) and key != "eval"  # a metric
    }
    written = str(settings.get("path", ".")).replace("\\", "/")
    stated = [file.parent / written]
    if "path" in settings:  # YOLOv5 keeps the file in data/, below where paths start.
        stated.append(file.parent.parent / written)
    bases = [*stated, file.parent, file.parent / Path(written).name]
    names = [name for group in lists.values() for name in group]
    for base in stated if "path" in settings else ():
        if any(watch_for(base / x) for x in names if not x.startswith("/")):
            bases = [base]
            break
    ends = {name: find_end_of(name, bases) for name in names}

    def place_of(key: str, name: str) -> Path | None:
        """Returns None if the shortened path would include another split's images."""
        dropped, found = ends[name]
        others = [ends[x][1] for k in lists if k != key for x in lists[k] if x != name]
        taken = found and any(x and x.is_relative_to(found) for x in others)
        return None if dropped and taken else found

    places = {key: [(x, place_of(key, x)) for x in lists[key]] for key in lists}
    return places, bases


def yolo_sources(
    root: Path, settings: dict[str, Any], file: Path | None, split: str | None
) -> tuple[list[tuple[str, Path | None]], list[Path]]:
    """The folders and lists that name a split's images, as `split_sources` gives them.
    There are none if the layout alone tells."""
    if file and root in (file, file.parent):
        splits, bases = split_sources(settings, file, split)
        if splits:
            return splits[choose_split(root, splits, split)], bases
    if root.is_file() and root != file:
        return [(root.name, root)], []
    lists = {
        path.stem: path
        for path in find_files(root, {".txt"}, depth=0)
        if SPLIT_WORD.fullmatch(path.stem.lower())
        and not any(path.with_suffix(x).exists() for x in IMAGE_SUFFIXES)
    }
    chosen = lists and lists[choose_split(root, lists, split)]
    return [(chosen.name, chosen)] if chosen else [], []


def yolo_images(
    root: Path, settings: dict[str, Any], file: Path | None, split: str | None
) -> list[Path]:
    """The images of a split, in any of the layouts."""
    if YOLO_NAME_FILES.fullmatch(root.name):
        root = root.parent
    sources, bases = yolo_sources(root, settings, file, split)
    images = []
    for name, source in sources:
        if source is None:
            message = f"{name!r} is not found. Pass its folder as images=."
            raise bad_data(file or root, message)
        images += listed_images(source, bases)
    if sources:
        return images
    images = find_files(root, IMAGE_SUFFIXES)
    if not images and "labels" in root.parts:
        root = as_path("/images/".join(f"{root}/".rsplit("/labels/", 1)))
        images = find_files(root, IMAGE_SUFFIXES)
    return folders_of_split(root, images, split)


def yolo_label_files(image: Path) -> list[Path]:
    """Where an image's labels may be: in the matching labels folder, or beside it."""
    beside = image.parent / f"{image.stem}.txt"
    matching = re.sub(r"(?i)(.*)/(JPEG)?images/", r"\1/labels/", str(beside))
    return [type(image)(matching), beside, image.parent / "labels" / beside.name]
