"""Writes the scenes to the cache folder, once."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dali_lab.datasets.demo.car import KEYPOINTS, SKELETON
from dali_lab.datasets.demo.scene import CAR, PLATE, SCENES, STREETS, draw_scenes
from dali_lab.errors import DataError
from dali_lab.graph.textfile import reason
from dali_lab.runtime.data.data_paths import DEMO_FOLDER
from dali_lab.runtime.storage.cache import cache_folder, locked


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
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.with_suffix(".lock")):
        if _is_whole(folder):
            return
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)  # of a process that was killed
        try:
            _write(partial)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    images = folder / "images"
    if not (folder / "annotations.json").exists() or not images.exists():
        return False
    return len(os.listdir(images)) >= SCENES  # noqa: PTH208


def _write(folder: Path) -> None:
    (folder / "images").mkdir(parents=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for street in tqdm(range(STREETS), "Drawing the demo data", delay=10, leave=False):
        for index, picture, objects in draw_scenes(street):
            name = f"street_{index:04}.jpg"
            picture.save(folder / "images" / name, quality=93, subsampling=0)
            size = {"height": picture.height, "width": picture.width}
            images.append({"id": index, "file_name": name, **size})
            for item in objects:
                annotations.append({"id": len(annotations) + 1, "image_id": index, **item})
    images.sort(key=lambda image: image["id"])
    skeleton = [(a + 1, b + 1) for a, b in SKELETON]
    categories = [
        {"id": CAR, "name": "car", "keypoints": KEYPOINTS, "skeleton": skeleton},
        {"id": PLATE, "name": "plate"},
    ]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(document))
