"""The YOLO recipe at 640 against Ultralytics' own loader, on the same cores.

    python -m benchmarks.mosaic FOLDER

FOLDER holds coco_train50. Where Ultralytics is not installed, the ratios are left out.
"""

import argparse
import importlib
import importlib.util
import json
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import dali_lab as dl
from benchmarks import sets
from benchmarks.contenders import Contender, export_of
from benchmarks.growth import memory
from benchmarks.timing import in_turns, ratio, timed

ROUNDS, SECONDS, SIZE = 5, 4.0, 640


def yolo_export(data: Any, size: int) -> Any:
    return export_of(dl.Graph(dl.recipes.yolo(size, close_mosaic_at=90)(dl.read(data))))


def ultralytics(annotations: Path, images: Path, batch_size: int, cores: int) -> Contender:
    """With its default settings and a worker for each core, on the same boxes."""
    coco = json.loads(annotations.read_text())
    lines: dict[int, str] = defaultdict(str)
    for each in coco["annotations"]:
        photo, (x, y, width, height) = coco["images"][each["image_id"]], each["bbox"]
        sides = [photo["width"], photo["height"]] * 2
        box = np.divide([x + width / 2, y + height / 2, width, height], sides).clip(0, 1)
        lines[each["image_id"]] += f"0 {' '.join(map(str, box))}\n" * (not each["iscrowd"])
    (labels := images.with_name("labels")).mkdir()
    for number, text in lines.items():
        (labels / f"{number}.txt").write_text(text)

    os.environ["YOLO_VERBOSE"] = "false"
    config, reading = (importlib.import_module(f"ultralytics.{x}") for x in ("cfg", "data"))
    about = {"names": {0: "object"}, "channels": 3}
    settings = config.get_cfg(overrides={"imgsz": SIZE, "augmentations": []})
    dataset = reading.build_yolo_dataset(settings, str(images), batch_size, about)
    loader = reading.build_dataloader(dataset, batch_size, cores)

    def batches() -> Iterator[Any]:
        """Without those that its workers made while the others were timed."""
        return islice(loader, loader.prefetch_factor * cores, None)

    return batches


def against_ultralytics(folder: Path, scratch: Path, device: str, cores: int) -> None:
    annotations, images = sets.coco_photos(folder, scratch)
    module = yolo_export(dl.open_dataset(annotations, images=images), SIZE)
    size = 64 if device == "gpu" else 16
    options = {"collate": "yolo", "device": device, "num_threads": cores}
    loaders = {device.upper(): module.loader(size, **options)}
    if device == "gpu":
        loaders['GPU with cache="gpu"'] = cached = module.loader(size, cache="gpu", **options)
        for _ in cached:  # the first epoch fills the cache
            pass
    runners: dict[str, Contender] = {name: each.__iter__ for name, each in loaders.items()}
    if importlib.util.find_spec("ultralytics"):
        runners["Ultralytics"] = ultralytics(annotations, images, size, cores)
    rates = in_turns(runners, size, ROUNDS, SECONDS)
    print("| Loader | Samples/s | Against Ultralytics |\n|---|---|---|")
    for name, own in rates.items():
        against = ratio(own, rates.get("Ultralytics")) if name in loaders else ""
        print(f"| {name} | {statistics.median(own):,.0f} | {against} |")


def host_costs(scratch: Path) -> None:
    """On 8x8 images, with the operators of the GPU pipeline."""

    def loader(boxes: int) -> Any:
        annotations, images = sets.tiny_images(scratch / str(boxes), boxes=boxes)
        module = yolo_export(dl.open_dataset(annotations, images=images), 8)
        module.is_on_cpu = lambda _: False
        return module.loader(128, collate="yolo", device="cpu", num_threads=2)

    few, many = loader(7), loader(70)
    rounds = [(timed(iter(few), 128, 2), timed(iter(many), 128, 2)) for _ in range(ROUNDS)]
    rate, thread = map(statistics.median, zip(*[each for each, _ in rounds], strict=True))
    print(f"\nOn 8x8 images: {rate:,.0f} samples/s")
    print(f"Python, which all runs on the training thread: {thread:.0f} µs a sample")
    rates = ([each[side].samples_per_second for each in rounds] for side in (0, 1))
    print(f"The time with ten times the objects: {ratio(*rates)}")

    held: list[float] = []
    start = time.perf_counter()
    while time.perf_counter() - start < 30 or len(held) < 3:
        for _ in few:
            pass
        held.append(memory(line="RssAnon"))
    print(f"Memory after 1 and {len(held)} more epochs: {held[0]:.0f} and {held[-1]:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--cores", type=int, help="by default, all")
    options = parser.parse_args()
    os.sched_setaffinity(0, cores := sorted(os.sched_getaffinity(0))[: options.cores])
    with sets.scratch_folder() as scratch:
        against_ultralytics(options.folder.absolute(), scratch, options.device, len(cores))
        if options.device == "cpu":
            host_costs(scratch)


if __name__ == "__main__":
    main()
