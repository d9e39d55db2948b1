"""COCO data sets that are large enough to time a first epoch. Each record has its own file."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from PIL import Image

RECORDS = 20_480


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It also holds the cache, so that every index is built anew and none is left behind."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DALI_LAB_CACHE"] = f"{folder}/cache"
        yield Path(folder)
        del os.environ["DALI_LAB_CACHE"]


def repeated(
    annotations: Path, images: Path, folder: Path, records: int = RECORDS, *, masks: bool = False
) -> tuple[Path, Path]:
    """The photos over and over, as links. So their bytes come from the page cache."""
    coco, objects = json.loads(annotations.read_text()), defaultdict(list)
    for each in coco["annotations"]:
        objects[each["image_id"]].append(each if masks else {**each, "segmentation": []})
    (folder / "images").mkdir(parents=True)
    photos, coco["images"], coco["annotations"] = coco["images"], [], []
    for number, photo in zip(range(records), cycle(photos)):
        (folder / f"images/{number}.jpg").symlink_to(images / photo["file_name"])
        coco["images"].append({**photo, "id": number, "file_name": f"{number}.jpg"})
        for each in objects[photo["id"]]:
            coco["annotations"].append({**each, "id": len(coco["annotations"]), "image_id": number})
    (folder / "set.json").write_text(json.dumps(coco))
    return folder / "set.json", folder / "images"


def coco_photos(
    data: Path, scratch: Path, records: int = RECORDS, *, masks: bool = False
) -> tuple[Path, Path]:
    """A set that is already in the scratch folder is used again."""
    annotations = data / "coco_train50/annotations/instances_train2017.json"
    folder = scratch / f"{'masks' if masks else 'boxes'}{records}"
    if folder.exists():
        return folder / "set.json", folder / "images"
    return repeated(annotations, data / "coco_train50/train2017", folder, records, masks=masks)


def tiny_images(folder: Path, count: int = RECORDS, boxes: int = 7) -> tuple[Path, Path]:
    """8x8 images with some boxes, so that all the time goes to the host's overhead."""
    (folder / "images").mkdir(parents=True)
    images, objects = [], []
    for number in range(count):
        Image.new("RGB", (8, 8), (number % 256, 90, 200)).save(folder / f"images/{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 8, "height": 8})
        box = {"image_id": number, "category_id": 1, "iscrowd": 0, "bbox": [2, 2, 4, 4]}
        objects += [{**box, "id": boxes * number + each} for each in range(boxes)]
    coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "box"}]}
    (folder / "set.json").write_text(json.dumps(coco))
    return folder / "set.json", folder / "images"
