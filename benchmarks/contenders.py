"""Starts each library on a recipe. A contender starts a pass over the batches."""

import importlib.util
import itertools
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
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

Contender = Callable[[], Iterator[Any]]

_exports = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Setting:
    recipe: Recipe
    annotations: Path
    images: Path
    batch_size: int = 16
    threads: int = 1
    device: str = "cpu"
    cpu_operators: bool = True
    """False for the operators that a GPU would run, even on a CPU."""

    def graph(self) -> dl.Graph:
        fields = ["image"] + ["boxes", "labels"] * self.recipe.boxes + ["mask"] * self.recipe.mask
        data = dl.open_dataset(self.annotations, images=self.images)
        return dl.Graph(self.recipe.ours()(dl.read(data, fields)))


def export_of(graph: dl.Graph) -> Any:
    path = Path(_exports.name, f"export_{uuid.uuid4().hex}.py")
    graph.export(path)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def exported(setting: Setting) -> Any:
    module = export_of(setting.graph())
    if not setting.cpu_operators:
        for name, part in list(sys.modules.items()):
            if name.startswith(f"{module.dl.__name__}.") and hasattr(part, "is_on_cpu"):
                vars(part)["is_on_cpu"] = lambda _: False
    return module


def loaders(setting: Setting, **options: Any) -> Callable[[], Any]:
    """Makes new loaders of the export, as a training script does, each with another seed."""
    module, seeds = exported(setting), itertools.count()
    options |= {"device": setting.device, "num_threads": setting.threads}
    shuffle = not setting.recipe.fixed
    return lambda: module.loader(setting.batch_size, shuffle=shuffle, seed=next(seeds), **options)


def export(setting: Setting) -> Contender:
    """Each pass is the first epoch of a new loader."""
    make = loaders(setting)
    return lambda: ([batch[name] for name in batch] for batch in make())


def by_hand(setting: Setting, **decoding: float) -> Contender:
    """Its batches stay DALI's own, which spares it the step into a framework."""
    annotations, images = str(setting.annotations), str(setting.images)
    define = setting.recipe.by_hand(annotations, images, setting.device, **decoding)
    pipeline = pipeline_def(define)(
        batch_size=setting.batch_size,
        num_threads=setting.threads,
        device_id=0 if setting.device == "gpu" else None,
    )
    return lambda: iter(pipeline.run, None)


def albumentations(setting: Setting) -> Contender | None:
    recipe = setting.recipe
    transform = recipe.albumentations()
    if transform is None:
        return None
    cv2.setNumThreads(0)

    def one(path: str, boxes: Any, labels: list[int], mask: Any) -> Any:
        given: dict[str, Any] = {"image": cv2.imread(path, cv2.IMREAD_COLOR_RGB)}
        given |= {"bboxes": boxes, "labels": labels} if recipe.boxes else {}
        given |= {"mask": mask} if recipe.mask else {}
        return transform(**given)

    def collate(results: list[Any]) -> Any:
        images = np.empty((len(results), 3, recipe.size, recipe.size), np.float32)
        for place, result in enumerate(results):
            cv2.split(result["image"], list(images[place]))
        return images, [result.get("bboxes") for result in results]

    return _in_python(setting, one, collate)


def torchvision(setting: Setting) -> Contender | None:
    """On uint8 tensors from its own decoder, as its guide to performance says."""
    if not importlib.util.find_spec("torchvision"):
        return None
    torch, io, tensors, v2 = map(
        importlib.import_module,
        ("torch", "torchvision.io", "torchvision.tv_tensors", "torchvision.transforms.v2"),
    )
    torch.set_num_threads(1)
    recipe, transform = setting.recipe, setting.recipe.torchvision(v2, torch)

    def one(path: str, boxes: Any, labels: list[int], mask: Any) -> Any:
        image = tensors.Image(io.decode_image(path, "RGB", apply_exif_orientation=True))
        given = {"image": image}
        if recipe.boxes:
            size = image.shape[1:]
            given["boxes"] = tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size)
            given["labels"] = torch.tensor(labels)
        given |= {"mask": tensors.Mask(mask)} if recipe.mask else {}
        return transform(given)

    def collate(results: list[Any]) -> Any:
        images = torch.stack([result["image"] for result in results]).numpy()
        return images, [result["boxes"].numpy() for result in results if recipe.boxes]

    return _in_python(setting, one, collate)


def _in_python(
    setting: Setting, one: Callable[..., Any], collate: Callable[[list[Any]], Any]
) -> Contender:
    """`one(path, boxes, labels, mask)` for each record, with annotations from pycocotools."""
    coco, records = COCO(str(setting.annotations)), []
    for image in coco.dataset["images"]:
        objects = [each for each in coco.imgToAnns[image["id"]] if not each["iscrowd"]]
        boxes = np.array([each["bbox"] for each in objects], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes.clip(0, np.array([image["width"], image["height"]] * 2, np.float32))
        records.append((image, str(setting.images / image["file_name"]), boxes, objects))

    def sample(record: tuple[Any, str, Any, list[Any]]) -> Any:
        image, path, boxes, objects = record
        mask = None
        if setting.recipe.mask:  # in the order that pycocotools decodes to
            mask = np.zeros((image["height"], image["width"]), np.uint8, order="F")
            for each in objects:
                np.copyto(mask, each["category_id"], where=coco.annToMask(each).view(bool))
            mask = np.ascontiguousarray(mask)
        return one(path, boxes, [each["category_id"] for each in objects], mask)

    stream = itertools.cycle(records)
    each_of = ThreadPoolExecutor(setting.threads).map if setting.threads > 1 else map
    return lambda: (
        collate(list(each_of(sample, itertools.islice(stream, setting.batch_size))))
        for _ in itertools.count()
    )
