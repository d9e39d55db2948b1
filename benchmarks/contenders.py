"""Starts each library on a recipe. A contender is a function that gives the next batch."""

import importlib.util
import itertools
import sys
import tempfile
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from nvidia.dali import pipeline_def
from pycocotools.coco import COCO

import dali_lab as dl
from benchmarks.recipes import Recipe

Contender = Callable[[], Any]

_exports = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Setting:
    recipe: Recipe
    annotations: Path
    images: Path
    batch_size: int = 16
    threads: int = 1
    device: str = "cpu"
    cpu_twins: bool = True

    def graph(self) -> dl.Graph:
        fields = ["image"] + ["boxes", "labels"] * self.recipe.boxes + ["mask"] * self.recipe.mask
        data = dl.open_dataset(self.annotations, images=self.images)
        return dl.Graph(self.recipe.ours()(dl.read(data, fields)))


def export(setting: Setting) -> Contender:
    path = Path(_exports.name, f"export_{uuid.uuid4().hex}.py")
    setting.graph().export(path)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    module: Any = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    if not setting.cpu_twins:  # the operators that a GPU would run
        module.has_faster_twin = lambda _: False
    options = {"device": setting.device, "num_threads": setting.threads}
    run: Contender = module.build(
        setting.batch_size, shuffle=not setting.recipe.fixed, **options
    ).run
    return run


def by_hand(setting: Setting) -> Contender:
    define = setting.recipe.by_hand(str(setting.annotations), str(setting.images), setting.device)
    device_id = 0 if setting.device == "gpu" else None
    pipeline = pipeline_def(define)(
        batch_size=setting.batch_size, num_threads=setting.threads, device_id=device_id
    )
    run: Contender = pipeline.run
    return run


def albumentations(setting: Setting) -> Contender | None:
    recipe = setting.recipe
    if recipe.albumentations() is None:
        return None
    cv2.setNumThreads(0)
    coco, transform = COCO(str(setting.annotations)), recipe.albumentations()
    records = []
    for image in coco.dataset["images"]:
        objects = [each for each in coco.imgToAnns[image["id"]] if not each["iscrowd"]]
        boxes = np.array([each["bbox"] for each in objects], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes.clip(0, [image["width"], image["height"]] * 2)
        records.append((str(setting.images / image["file_name"]), boxes, objects))

    def one(record: tuple[str, Any, list[Any]]) -> Any:
        path, boxes, objects = record
        given: dict[str, Any] = {"image": cv2.imread(path, cv2.IMREAD_COLOR_RGB)}
        if recipe.boxes:
            given |= {"bboxes": boxes, "labels": [each["category_id"] for each in objects]}
        if recipe.mask:
            given["mask"] = np.zeros(given["image"].shape[:2], np.uint8)
            for each in objects:
                given["mask"][coco.annToMask(each) > 0] = each["category_id"]
        return transform(**given)

    stream = itertools.cycle(records)
    each_of = ThreadPoolExecutor(setting.threads).map if setting.threads > 1 else map

    def run() -> Any:
        results = list(each_of(one, itertools.islice(stream, setting.batch_size)))
        images = np.empty((len(results), 3, recipe.size, recipe.size), np.float32)
        for place, result in enumerate(results):
            cv2.split(result["image"], list(images[place]))
        return images, [result.get("bboxes") for result in results]

    return run
