"""Times opening a generated COCO file of real size, against pycocotools in the same run.

    python benchmarks/open_coco.py [--images 118000] [--rounds 3]

Each opening runs in a fresh process, so that its peak memory is its own. Times leave out
imports; memory includes them. Exits non-zero if a target is missed.
"""

import argparse
import contextlib
import io
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from PIL import Image

OBJECTS_PER_IMAGE = 860_000 / 118_000
# COCO's polygons have 28 points on average.
POINTS = range(6, 51)


def write_coco(folder: Path, count: int) -> Path:
    """Writes the annotations, and a link to one image for each of their images."""
    random = Random(0)
    (folder / "train").mkdir(parents=True)
    Image.new("RGB", (640, 480)).save(folder / "image.jpg")
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "height": 480, "width": 640, "license": 1}
        | {"coco_url": f"http://example.org/train/{n:012}.jpg", "date_captured": "2013-11-14"}
        for n in range(count)
    ]
    for image in images:
        (folder / "train" / str(image["file_name"])).symlink_to("../image.jpg")
    outlines = [
        json.dumps([[round(random.uniform(0, 480), 2) for _ in range(2 * random.choice(POINTS))]])
        for _ in range(1000)
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
    path = folder / "instances_train.json"
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for n in range(round(count * OBJECTS_PER_IMAGE)):
            box = [round(random.uniform(1, 240), 2) for _ in range(4)]
            file.write(
                f'{", " if n else ""}{{"segmentation": {random.choice(outlines)}, '
                f'"area": {box[2] * box[3]}, "iscrowd": 0, "image_id": {random.randrange(count)}, '
                f'"bbox": {box}, "category_id": {random.randint(1, 80)}, "id": {n}}}'
            )
        file.write(f'], "categories": {json.dumps(categories)}}}')
    return path


def open_once(library: str, path: str) -> None:
    """Prints the seconds that opening takes, and the peak memory in MiB."""
    if library == "pycocotools":
        from pycocotools.coco import COCO as opener  # noqa: N811
    else:
        from dali_lab import open_dataset as opener
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        opened = opener(path)
        seconds = time.perf_counter() - start
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    del opened


def measure(library: str, path: Path, cache: Path) -> tuple[float, float]:
    command = [sys.executable, __file__, "--open", library, str(path)]
    output = subprocess.check_output(command, env=os.environ | {"DALI_LAB_CACHE": str(cache)})
    seconds, memory = map(float, output.split())
    return seconds, memory


def compare(count: int, rounds: int) -> bool:
    results: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        full, tenth = (write_coco(Path(scratch, str(n)), n) for n in (count, count // 10))
        print(f"{count:,} images, {full.stat().st_size / 2**20:.0f} MiB; median of {rounds}")
        for turn in range(rounds):
            for name, library, path in (
                ("pycocotools", "pycocotools", full),
                ("first open", "dali_lab", full),
                ("second open", "dali_lab", full),
                ("a tenth", "dali_lab", tenth),
            ):
                cache = Path(scratch, f"cache{turn}")
                results.setdefault(name, []).append(measure(library, path, cache))
    seconds = {name: statistics.median(s for s, _ in runs) for name, runs in results.items()}
    memory = {name: statistics.median(m for _, m in runs) for name, runs in results.items()}
    for name in results:
        print(f"{name:14}{seconds[name]:7.2f} s{memory[name]:8.0f} MiB")
    targets = [
        ("time / pycocotools", seconds["first open"] / seconds["pycocotools"], 1),
        ("memory / pycocotools", memory["first open"] / memory["pycocotools"], 1),
        ("second open / first", seconds["second open"] / seconds["first open"], 0.2),
        ("ten times the records", seconds["first open"] / seconds["a tenth"], 15),
    ]
    for name, ratio, most in targets:
        print(f"{name:24}{ratio:6.2f}  (at most {most})")
    return all(ratio <= most for _, ratio, most in targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--open", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.open:
        open_once(*arguments.open)
    else:
        sys.exit(not compare(arguments.images, arguments.rounds))
