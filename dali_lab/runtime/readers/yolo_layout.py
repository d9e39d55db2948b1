"""Where a YOLO data set keeps its images, labels and class names."""

import re
from pathlib import Path
from typing import Any

from dali_lab.runtime.readers.files import (
    MAX_NESTING,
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
)
from dali_lab.runtime.readers.locate import IMAGE_SUFFIXES
from dali_lab.runtime.readers.watching import watch_for

# Aliases can multiply a file's content. Real files have one or two, or none.
MAX_YAML_ALIASES = 16
YOLO_NAME_FILES = re.compile(r"(?i)classes\.txt|.*\.names|_darknet\.labels")


def parse_yaml(path: Path) -> Any:
    """Every scalar stays text, so that a class may be called "no" or "007"."""
    import yaml

    text = (
        decode_text(read_limited(path, MAX_TEXT_BYTES)).rstrip("\0\x1a").expandtabs(2)
    )
    # In quotes, the backslashes of a Windows path would be escapes.
    text = re.sub(
        r'(?m)^((?:path|train|val|test) *: *".*)',
        lambda m: m[0].replace("\\", "/"),
        text,
    )
    depth = aliases = 0
    try:
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if tag := getattr(event, "tag", None):
                raise bad_data(path, f"has the YAML tag {tag}; tags are never run")
            if depth > MAX_NESTING or aliases > MAX_YAML_ALIASES:
                limits = f"{MAX_NESTING} levels and {MAX_YAML_ALIASES} aliases"
                raise bad_data(path, f"is past the limits of {limits}")
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise bad_data(
            path, f"is not valid YAML: {' '.join(str(error).split())}"
        ) from None


def read_yolo_settings(path: Path) -> dict[str, Any]:
    """An Ultralytics .yaml file or a Darknet .data file."""
    if path.suffix.lower() == ".data":
        pairs = [line.partition("=") for _, line in read_lines(path)]
        settings: Any = {key.strip().lower(): value.strip() for key, _, value in pairs}
    else:
        settings = parse_yaml(path)
    if not isinstance(settings, dict):
        raise bad_data(path, "is not a YOLO data file, with `names` and `train`")
    return {
        key.lower(): value
        for key, value in settings.items()
        if value not in ("", "null", "~")
    }


def find_yolo_settings(folder: Path) -> list[Path]:
    return [
        path
        for path in find_files(folder, {".yaml", ".yml", ".data"}, depth=0)
        if path.stat().st_size < MAX_TEXT_BYTES
        and any(
            re.match(r"(?i)\W*(names|nc)\W*[:=]", line) for _, line in read_lines(path)
        )
    ]


def relocate(written: str, bases: list[Path]) -> Path:
    """A path as written or, failing that, the longest end of it found under a base."""
    path = Path(written.replace("\\", "/"))
    if "\0" in written:
        raise bad_data(bases[0], f"{written!r} is no file's name")
    tails = [Path(*path.parts[start:]) for start in range(len(path.parts) or 1)]
    for tail in tails:
        for base in bases:
            if watch_for(base / tail):
                return base / tail
    return bases[0] / path


def listed_images(source: Path, bases: list[Path]) -> list[Path]:
    """The images in a folder, or those that a text file lists."""
    if source.is_dir():
        return find_files(source, IMAGE_SUFFIXES)
    lines = read_lines(source, MAX_TABLE_BYTES)
    return [relocate(line, [source.parent, *bases]) for _, line in lines]


def yolo_settings(root: Path) -> tuple[dict[str, Any], Path | None]:
    """The settings and their file, which for a part of a set may be further up."""
    if root.suffix.lower() in (".yaml", ".yml", ".data") and not root.is_dir():
        return read_yolo_settings(root), root
    for folder in [root, *root.parents[:2]]:
        found = find_yolo_settings(folder)
        if len(found) > 1:
            names = ", ".join(path.name for path in found)
            raise bad_data(folder, f"holds several: {names}. Pass the path of one.")
        if found:
            return read_yolo_settings(found[0]), found[0]
        files = find_files(
            folder, {".txt", ".names", ".labels"}, 2 if folder == root else 0
        )
        for file in sorted(files, key=lambda file: len(file.parts)):
            if YOLO_NAME_FILES.fullmatch(file.name):
                return {"names": file.name}, file
        is_part = re.fullmatch(r"(?i)images|labels|obj.*", folder.name)
        if not (
            is_part or folder.is_file() or SPLIT_WORD.fullmatch(folder.name.lower())
        ):
            break
    return {}, None


def yolo_images(
    root: Path, settings: dict[str, Any], file: Path | None, split: str | None
) -> list[Path]:
    """The images of a split, in any of the layouts."""
    if YOLO_NAME_FILES.fullmatch(root.name):
        root = root.parent
    lists = {
        key: settings[key]
        for key in settings
        if SPLIT_WORD.fullmatch(key) or key == split
    }
    lists.pop("eval", None)  # In Darknet, the name of a metric.
    if file and lists and root in (file, file.parent):
        written = str(settings.get("path", ".")).replace("\\", "/")
        bases = [file.parent / written, file.parent, file.parent / Path(written).name]
        sources = lists[choose_split(root, lists, split)]
        images = []
        for name in sources if isinstance(sources, list) else [sources]:
            if not (source := relocate(str(name), bases)).exists():
                raise bad_data(
                    file, f"{name!r} is not found. Pass its folder as images=."
                )
            images += listed_images(source, bases)
        return images
    if root.is_file():
        return listed_images(root, [])
    texts = find_files(root, {".txt"}, depth=0)
    if lists := {
        p.stem: p
        for p in texts
        if SPLIT_WORD.fullmatch(p.stem.lower())
        and not any(p.with_suffix(s).exists() for s in IMAGE_SUFFIXES)
    }:
        return listed_images(lists[choose_split(root, lists, split)], [])
    images = find_files(root, IMAGE_SUFFIXES)
    if not images and "labels" in root.parts:
        root = Path("/images/".join(f"{root}/".rsplit("/labels/", 1)))
        images = find_files(root, IMAGE_SUFFIXES)
    return folders_of_split(root, images, split)


def yolo_label_files(image: Path) -> list[Path]:
    """Where an image's labels may be: in a twin of its folder, or beside it."""
    beside = image.parent / f"{image.stem}.txt"
    twin = re.sub(r"(?i)(.*)/(JPEG)?images/", r"\1/labels/", str(beside))
    return [Path(twin), beside, image.parent / "labels" / beside.name]
