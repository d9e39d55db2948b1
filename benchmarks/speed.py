"""Exports against hand-written DALI, Albumentations and torchvision, in turns within one run.

    python -m benchmarks.speed FOLDER [--device gpu] [--cores N]

FOLDER holds coco_train50 and coco_roboflow_chess. torchvision takes part where it is installed.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import contenders
from benchmarks.contenders import Contender, Setting
from benchmarks.recipes import Recipe

ROUND_SECONDS = 0.8
BY_HAND = "hand-written DALI"
PEERS = {"Albumentations": contenders.albumentations, "torchvision v2": contenders.torchvision}


def settings(folder: Path, scratch: Path) -> Iterator[tuple[str, Setting]]:
    coco = (
        folder / "coco_train50/annotations/instances_train2017.json",
        folder / "coco_train50/train2017",
    )
    chess = folder / "coco_roboflow_chess/test"
    yield "Reference recipe", Setting(Recipe(), *coco)
    yield "Without hue and saturation", Setting(Recipe(colour=("brightness", "contrast")), *coco)
    yield (
        "Host ceiling",
        Setting(Recipe(size=8), *tiny_set(scratch), batch_size=64, cpu_twins=False),
    )
    yield "SSD300", Setting(Recipe(300, rotate=False, crop="iou"), *coco)
    imagenet = Recipe(224, rotate=False, colour=(), scale=(0.08, 1.0), boxes=False)
    yield "Classification", Setting(imagenet, *coco)
    yield "With a mask", Setting(Recipe(mask=True), *coco)
    yield (
        "2048x1371 photos",
        Setting(Recipe(), chess / "_annotations.coco.json", chess, batch_size=4),
    )


def tiny_set(folder: Path) -> tuple[Path, Path]:
    """8x8 images with 7 boxes, so that all the time goes to the operators' overhead."""
    images, objects = [], []
    for number in range(256):
        Image.new("RGB", (8, 8), (number, 90, 200)).save(folder / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 8, "height": 8})
        box = {"image_id": number, "category_id": 1, "iscrowd": 0, "bbox": [2, 2, 4, 4]}
        objects += [{**box, "id": 7 * number + each} for each in range(7)]
    coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "box"}]}
    (folder / "set.json").write_text(json.dumps(coco))
    return folder / "set.json", folder


def started(setting: Setting) -> dict[str, Contender]:
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools reports on its progress
        peers = {name: start(setting) for name, start in PEERS.items() if setting.cpu_twins}
    found = {"export": contenders.export(setting), BY_HAND: contenders.by_hand(setting)}
    return found | {name: run for name, run in peers.items() if run}


def check_equivalent(setting: Setting, scratch: Path) -> None:
    """With the random choices fixed, all must give the same pictures and boxes."""

    def arrays(batch: Any) -> list[Any]:
        return [np.array(each) for each in (batch.as_cpu() if hasattr(batch, "as_cpu") else batch)]

    coco = json.loads(setting.annotations.read_text())
    coco["images"].sort(key=lambda image: image["id"])  # the order of DALI's reader
    (scratch / "sorted.json").write_text(json.dumps(coco))
    fixed = replace(setting.recipe, fixed=True)
    runners = started(
        replace(setting, recipe=fixed, annotations=scratch / "sorted.json", batch_size=4)
    )
    ours = runners.pop("export")()
    for name, run in runners.items():
        theirs = run()
        gap = np.abs(np.subtract(arrays(ours[0]), arrays(theirs[0]))).mean()
        edges = 1 / fixed.size  # which resampling twice blends more than resampling once
        assert gap < 0.08 + edges, f"{name}: the normalised images differ by {gap:.2f}"
        if fixed.boxes:
            boxes = [np.concatenate(arrays(each[1])) for each in (ours, theirs)]
            np.testing.assert_allclose(boxes[0], boxes[1], atol=0.1, err_msg=name)


def rates(setting: Setting, rounds: int) -> dict[str, list[float]]:
    runners = started(setting)
    found: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            for _ in range(4):  # empties the queue that filled while the others ran
                run()
            start, batches = time.perf_counter(), 0
            while time.perf_counter() - start < ROUND_SECONDS or batches < 3:
                run()
                batches += 1
            found[name].append(batches * setting.batch_size / (time.perf_counter() - start))
            while_idle()
    return found


def while_idle() -> None:
    """Waits for a pipeline to finish prefetching, which would count against the next one."""
    while True:
        before = time.process_time()
        time.sleep(0.03)
        if time.process_time() - before < 0.005:
            return


def ratio(ours: list[float], theirs: list[float] | None) -> str:
    if not theirs:
        return ""
    each = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{statistics.median(each):.2f}x ({each[0]:.2f} to {each[-1]:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--cores", type=int, default=1, help="for every contender alike")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="rows whose name has this")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])

    others = [BY_HAND, *PEERS]
    print(f"| Recipe | Export, samples/s | Against {' | Against '.join(others)} |")
    print("|---|---|" + "---|" * len(others))
    with tempfile.TemporaryDirectory() as scratch:
        for name, plain in settings(options.folder.absolute(), Path(scratch)):
            if options.only in name:
                setting = replace(plain, device=options.device, threads=options.cores)
                check_equivalent(setting, Path(scratch))
                found = rates(setting, options.rounds)
                peers = [ratio(found["export"], found.get(p)) for p in others]
                print(
                    f"| {name} | {statistics.median(found['export']):,.0f} | {' | '.join(peers)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
