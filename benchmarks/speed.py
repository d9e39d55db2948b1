"""An export's loader against hand-written DALI, Albumentations and torchvision, on the CPU.

    python -m benchmarks.speed FOLDER [--only classification] [--quick]

FOLDER holds coco_train50 and coco_roboflow_chess. torchvision takes part where it is installed.
"""

import contextlib
import io
import json
import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import contenders, sets
from benchmarks.contenders import Contender, Setting
from benchmarks.options import Options, hold_to_cores, parse
from benchmarks.recipes import CLASSIFICATION, Recipe
from benchmarks.timing import in_turns, ratio

BY_HAND = "hand-written DALI"
PEERS = {"Albumentations": contenders.albumentations, "torchvision v2": contenders.torchvision}


def settings(options: Options, scratch: Path) -> dict[str, Callable[[], Setting]]:
    """A row's data set is written only when its setting is asked for."""

    def on_coco(recipe: Recipe) -> Setting:
        data = sets.coco_photos(options.folder, scratch, options.records, masks=recipe.mask)
        return Setting(recipe, *data, options.batch_size)

    def on_large_photos() -> Setting:
        chess = options.folder / "coco_roboflow_chess/test"
        annotations = chess / "_annotations.coco.json"
        data = sets.repeated(annotations, chess, scratch / "chess", options.records)
        return Setting(Recipe(), *data, batch_size=4)

    recipes = {
        "Reference recipe": Recipe(),
        "Without hue and saturation": Recipe(colour=("brightness", "contrast")),
        "SSD300": Recipe(300, rotate=False, crop="iou"),
        "Classification": CLASSIFICATION,
        "Classification, drawing again": replace(CLASSIFICATION, sampling="torchvision"),
        "With a mask": Recipe(mask=True),
    }
    rows = {name: partial(on_coco, recipe) for name, recipe in recipes.items()}
    return {**rows, "2048x1371 photos": on_large_photos}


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
    options = parse(__doc__, cores=1, seconds=1.5)
    cores = hold_to_cores(options.cores)

    others = [BY_HAND, *PEERS]
    print(f"| Recipe | Export, samples/s | Against {' | Against '.join(others)} |")
    print("|---|---|" + "---|" * len(others))
    with sets.scratch_folder() as scratch:
        for name, make_setting in settings(options, scratch).items():
            if options.wants(name):
                setting = replace(make_setting(), threads=cores)
                check_equivalent(setting, scratch)
                found = in_turns(
                    started(setting), setting.batch_size, options.rounds, options.seconds
                )
                peers = [ratio(found["export"], found.get(p)) for p in others]
                print(
                    f"| {name} | {statistics.median(found['export']):,.0f} | {' | '.join(peers)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
