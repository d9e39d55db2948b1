"""Writes the demo's scenes as a COCO data set."""

import json
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .car import KEYPOINTS, SKELETON
from .scene import CAR, PLATE, STREETS, draw_scenes


def write_scenes(folder: Path) -> None:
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
