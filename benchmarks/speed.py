"""An export's loader against hand-written DALI, Albumentations and torchvision, on the CPU.

    python -m benchmarks.speed FOLDER [--cores N]

FOLDER holds coco_train50 and coco_roboflow_chess. torchvision takes part where it is installed.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import contenders, sets
from benchmarks.contenders import Contender, Setting
from benchmarks.recipes import CLASSIFICATION, Recipe
from benchmarks.timing import in_turns, ratio

ROUND_SECONDS = 1.5
BY_HAND = "hand-written DALI"
PEERS = {"Albumentations": contenders.albumentations, "torchvision v2": contenders.torchvision}


def settings(folder: Path, scratch: Path) -> Iterator[tuple[str, Setting]]:
    coco = sets.coco_photos(folder, scratch)
    yield "Reference recipe", Setting(Recipe(), *coco)
    yield "Without hue and saturation", Setting(Recipe(colour=("brightness", "contrast")), *coco)
    yield "SSD300", Setting(Recipe(300, rotate=False, crop="iou"), *coco)
    yield "Classification", Setting(CLASSIFICATION, *coco)
    redrawing = replace(CLASSIFICATION, sampling="torchvision")
    yield "Classification, drawing again", Setting(redrawing, *coco)
    yield "With a mask", Setting(Recipe(mask=True), *sets.coco_photos(folder, scratch, masks=True))
    chess = folder / "coco_roboflow_chess/test"
    photos = sets.repeated(chess / "_annotations.coco.json", chess, scratch / "chess")
    yield "2048x1371 photos", Setting(Recipe(), *photos, batch_size=4)


def started(setting: Setting) -> dict[str, Contender]:
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools reports on its progress
        peers = {name: start(setting) for name, start in PEERS.items() if setting.cpu_operators}
    found = {"export": contenders.export(setting), BY_HAND: contenders.by_hand(setting)}
    return found | {name: run for name, run in peers.items() if run}


def check_equivalent(setting: Setting, scratch: Path) -> None:
    """With the random choices fixed, all must give the same pictures and boxes."""

    def arrays(batch: Any) -> list[Any]:
        samples = batch.as_cpu() if hasattr(batch, "as_cpu") else batch
        return [np.asarray(each.cpu() if hasattr(each, "cpu") else each) for each in samples]

    coco = json.loads(setting.annotations.read_text())
    coco["images"] = coco["images"][:4]  # whose ids are 0 to 3
    coco["annotations"] = [each for each in coco["annotations"] if each["image_id"] < 4]
    (scratch / "four.json").write_text(json.dumps(coco))
    fixed = replace(setting.recipe, fixed=True)
    runners = started(
        replace(setting, recipe=fixed, annotations=scratch / "four.json", batch_size=4)
    )
    ours = next(runners.pop("export")())
    for name, run in runners.items():
        theirs = next(run())
        gap = np.abs(np.subtract(arrays(ours[0]), arrays(theirs[0]))).mean()
        edges = 1 / fixed.size  # which resampling twice blends more than resampling once
        assert gap < 0.08 + edges, f"{name}: the normalised images differ by {gap:.2f}"
        if fixed.boxes:
            boxes = [np.concatenate(arrays(each[1])) for each in (ours, theirs)]
            np.testing.assert_allclose(boxes[0], boxes[1], atol=0.1, err_msg=name)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cores", type=int, default=1, help="for every contender alike")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="rows whose name has this")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])

    others = [BY_HAND, *PEERS]
    print(f"| Recipe | Export, samples/s | Against {' | Against '.join(others)} |")
    print("|---|---|" + "---|" * len(others))
    with sets.scratch_folder() as scratch:
        for name, plain in settings(options.folder.absolute(), scratch):
            if options.only in name:
                setting = replace(plain, threads=options.cores)
                check_equivalent(setting, scratch)
                found = in_turns(
                    started(setting), setting.batch_size, options.rounds, ROUND_SECONDS
                )
                peers = [ratio(found["export"], found.get(p)) for p in others]
                print(
                    f"| {name} | {statistics.median(found['export']):,.0f} | {' | '.join(peers)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
