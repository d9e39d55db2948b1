"""Which of a YOLO data set's label files belong to which split, or to no image."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..storage.files import IMAGE_SUFFIXES, SPLIT_WORD, find_files, read_lines, split_named_in
from ..storage.splits import all_splits
from .yolo_layout import YOLO_NAME_FILES


def class_lists_of_splits(file: Path | None) -> list[dict[int, str]]:
    """Labelling tools write a list such as classes.txt into each split's own folder."""
    paths = all_splits(file) if file and YOLO_NAME_FILES.fullmatch(file.name) else []
    return [dict(enumerate(line for _, line in read_lines(path))) for path in paths]


def class_list_of_split(file: Path, images: Sequence[Path]) -> Path:
    """Of such lists, the one for these images. Any other file stays as it is."""
    if not (images and YOLO_NAME_FILES.fullmatch(file.name)):
        return file
    split = split_named_in(images[0].parts[-4:-1])
    own = (x for x in all_splits(file) if split_named_in(x.parts[-4:-1]) == split)
    return next(own, file)


def is_no_label_file(file: Path) -> bool:
    name = file.stem.lower()
    is_text = name.startswith(("readme", "licen", "notes"))
    is_list = YOLO_NAME_FILES.fullmatch(file.name) or SPLIT_WORD.fullmatch(name)
    return is_text or bool(is_list)


def texts_of_splits(folders: Iterable[Path]) -> dict[Path, list[Path]]:
    """The text files in each of these folders, and in those of the other splits."""
    splits = dict.fromkeys(x for folder in folders for x in all_splits(folder))
    return {folder: find_files(folder, {".txt"}, depth=0) for folder in splits}


def without_images(texts: Iterable[Path], folders: Iterable[Path]) -> list[Path]:
    """Those label files that no image in these folders is named like. Splits may share
    a folder of labels, so an image of any split counts."""
    if not (files := [file for file in texts if not is_no_label_file(file)]):
        return []
    splits = {x for folder in folders for x in all_splits(folder)}
    known = {x.stem for folder in splits for x in find_files(folder, IMAGE_SUFFIXES, 0)}
    return [file for file in files if file.stem not in known]
