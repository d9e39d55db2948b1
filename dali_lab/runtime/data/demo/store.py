"""Writes the scenes to the cache folder, once."""

import os
import shutil
from pathlib import Path

from ...cache import cache_folder, locked
from ...errors import DataError
from ...graph.textfile import reason

DEMO_FOLDER = "demo-2"
"""The number changes with the drawing, so that older pictures are not reused."""
SCENES = 200


def demo_file() -> Path:
    """The demo's COCO file, drawn first if it or one of its images is missing."""
    folder = cache_folder() / DEMO_FOLDER
    if not _is_whole(folder):
        try:
            _renew(folder)
        except OSError as error:
            raise DataError(f"Cannot write the demo data to {folder}: {reason(error)}.") from None
    return folder / "annotations.json"


def _renew(folder: Path) -> None:
    from .writing import write_scenes

    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.with_suffix(".lock")):
        if _is_whole(folder):
            return
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)  # of a process that was killed
        try:
            write_scenes(partial)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    images = folder / "images"
    if not (folder / "annotations.json").exists() or not images.exists():
        return False
    return len(os.listdir(images)) >= SCENES  # noqa: PTH208
