"""What masks cost: time in `large_scale_jitter`, and memory for an image with 3,000 of them.

    python -m benchmarks.masks FOLDER [--only jitter|memory] [--quick]

FOLDER holds coco_train50.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

import dali_lab as dl
from benchmarks import sets
from benchmarks.contenders import Contender, export_of
from benchmarks.growth import memory
from benchmarks.options import Options, hold_to_cores, parse
from benchmarks.timing import in_turns, ratio
from benchmarks.yolo_export import coco_sample, yolo_export

OBJECTS = 3000
MOST_MIB = 6 * 1024
"""A process that needs more is stopped, before it takes the whole machine's memory."""

ONE_SAMPLE = """
import pathlib, runpy, sys, torch
def peak(): return pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
sys.path.insert(0, str(pathlib.Path(sys.argv[1]).parent))
module, before = runpy.run_path(sys.argv[1]), peak()
loader = module["loader"](1, collate="yolo", device="cpu", num_threads=2)
objects = max(len(batch["cls"]) for _ in range(3) for batch in loader)
print(before, peak(), objects)
"""


def jitter(options: Options, scratch: Path) -> None:
    """Both read the same file, and give each mask at the size of the image, 1024x1024."""
    data = sets.coco_photos(options.folder, scratch, options.records, masks=True)
    loading = {"device": "cpu", "num_threads": hold_to_cores(options.cores)}

    def first_epochs(*, masks: bool) -> Contender:
        sample = dl.recipes.large_scale_jitter()(coco_sample(*data, masks=masks))
        module, seeds = export_of(dl.Graph(sample)), count()
        return lambda: iter(module.loader(options.batch_size, seed=next(seeds), **loading))

    both = {"with": first_epochs(masks=True), "without": first_epochs(masks=False)}
    own, plain = in_turns(both, options.batch_size, options.rounds, options.seconds).values()
    rates = f"{statistics.median(own):,.0f} and {statistics.median(plain):,.0f} samples/s"
    print(f"`large_scale_jitter` with masks, against itself without: {ratio(own, plain)}, {rates}")


def crowded_image(folder: Path, side: int = 1024) -> tuple[Path, Path]:
    """One image full of small round objects, as of cells under a microscope."""
    (folder / "images").mkdir(parents=True)
    Image.new("RGB", (side, side), (90, 120, 200)).save(folder / "images/0.jpg")
    ring, objects = np.exp(2j * np.pi * np.arange(16) / 16), []
    for number, (x, y) in enumerate(np.random.default_rng(0).uniform(10, side - 10, (OBJECTS, 2))):
        outline = (complex(x, y) + 10 * ring).view(float).round(2).tolist()
        shape = {"bbox": [x - 10, y - 10, 20, 20], "segmentation": [outline]}
        objects.append({"id": number, "image_id": 0, "category_id": 1, "iscrowd": 0, **shape})
    images = [{"id": 0, "file_name": "0.jpg", "width": side, "height": side}]
    coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cell"}]}
    (folder / "set.json").write_text(json.dumps(coco))
    return folder / "set.json", folder / "images"


def peak_memory(options: Options, scratch: Path) -> str:
    """Of a fresh process that imports only PyTorch and the export, over three mosaics."""
    module = yolo_export(*crowded_image(scratch / "crowded"), options.size, masks=True)
    command = [sys.executable, "-c", ONE_SAMPLE, module.__file__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(IndexError):  # a process that has just ended reports no memory
                if memory(process.pid) > MOST_MIB:
                    process.kill()
                    return f"over {MOST_MIB:,} MiB, at which it was stopped"
            time.sleep(0.02)
        printed, _ = process.communicate()
    if process.returncode:
        raise RuntimeError(f"The process that ran the loader ended with {process.returncode}.")
    before, peak, objects = map(int, printed.split())
    return (
        f"{peak // 1024:,} MiB, of which {before // 1024:,} are the imports, "
        f"with up to {objects:,} objects in a sample"
    )


def main() -> None:
    options = parse(__doc__, batch_size=4)
    with sets.scratch_folder() as scratch:
        if options.wants("large_scale_jitter"):
            jitter(options, scratch)
        if options.wants("Peak memory"):
            print(f"Peak memory for an image with {OBJECTS:,} masks: ", end="", flush=True)
            print(peak_memory(options, scratch))


if __name__ == "__main__":
    main()
