"""COCO's AP of a pretrained DETR, through our validation recipe and through its own processor.

    python -m benchmarks.detr_quality ANNOTATIONS IMAGES

It downloads `facebook/detr-resnet-50` from Hugging Face.
"""

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from transformers import AutoImageProcessor, DetrForObjectDetection

import dali_lab as dl

MODEL = "facebook/detr-resnet-50"


def average_precisions(annotations: str, rows: list[Any]) -> list[float]:
    """Each row has an image's id, a box as left, top, right and bottom, a score and a class."""
    table = np.concatenate(rows)
    table[:, 3:5] -= table[:, 1:3]
    with redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        truth.dataset.setdefault("info", {})
        evaluation = COCOeval(truth, truth.loadRes(table), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [*evaluation.stats[:2]]


@torch.no_grad()
def main(annotations: str, images: str) -> None:
    model, processor = (
        x.from_pretrained(MODEL) for x in (DetrForObjectDetection, AutoImageProcessor)
    )
    data = dl.open_dataset(annotations, images=images)
    graph = dl.Graph(dl.recipes.detr(train=False)(dl.read(data, ["image", "matrix"])))

    def detected(pixels: Any, size: Any) -> Any:
        (found,) = processor.post_process_object_detection(model(pixels.cpu()), 0, [tuple(size)])
        return torch.column_stack([found["boxes"], found["scores"], found["labels"]]).numpy()

    results: dict[str, list[Any]] = {"Its own processor": [], "`dl.recipes.detr(train=False)`": []}
    for index, batch in enumerate(graph.loader(1, shuffle=False)):
        image = Image.open(Path(images, data.files[index])).convert("RGB")
        theirs = detected(processor(image, return_tensors="pt")["pixel_values"], image.size[::-1])
        ours = dl.to_source(detected(batch["image"], batch["image"].shape[2:]), batch["matrix"][0])
        for rows, found in zip(results.values(), (theirs, ours), strict=True):
            rows.append(np.column_stack([np.full(len(found), data.ids[index]), found]))
    print("| Input from | AP | AP at 0.5 |\n|---|---|---|")
    for name, rows in results.items():
        print("| {} | {:.3f} | {:.3f} |".format(name, *average_precisions(annotations, rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
