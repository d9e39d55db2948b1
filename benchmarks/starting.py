"""How long large data sets take from the start of a process to its first batch.

    python -m benchmarks.starting [--images 118000] [--folder-images 300000]

The data is generated: a COCO file with polygons, and a folder with a class folder for each 300
images. All images are links to one JPEG. Each row runs in a fresh process. Its time leaves out the
imports, and its peak memory includes them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.open_coco import write_coco

_MEASURED = """
import resource, sys, time, warnings
import dali_lab as dl
warnings.simplefilter("ignore")
path, options = sys.argv[1], dict(framework="numpy", device="cpu")
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
print(f"{{seconds:.1f}} s | {{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}} MiB")
"""
_GRAPH = "graph = dl.Graph(dl.read(dl.open_dataset(path{}){}))\n"
_BATCH = "next(iter(graph.loader(8, **options)))\n"
_EXPORT = "graph.export('exported.py')\n"
_MASKS = ", ['image', 'boxes', 'labels', 'masks']"


def write_folder(folder: Path, count: int) -> Path:
    folder.mkdir()
    Image.new("RGB", (64, 48)).save(folder / "image.jpg")
    for number in range(count):
        own = folder / "images" / f"class_{number // 300:04}"
        own.mkdir(parents=True, exist_ok=True)
        (own / f"{number:08}.jpg").symlink_to("../../image.jpg")
    return folder / "images"


def show(row: str, code: str, path: Path, cache: Path) -> None:
    command = [sys.executable, "-c", _MEASURED.format(code), str(path)]
    variables = os.environ | {"DALI_LAB_CACHE": str(cache)}
    result = subprocess.check_output(command, env=variables, cwd=cache.parent, text=True)
    if row:
        print(f"| {row} | {result.strip()} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--folder-images", type=int, default=300_000)
    given = parser.parse_args()
    plain, skipping = _GRAPH.format("", ""), _GRAPH.format(", on_error='skip'", "")
    print("| Start | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        coco, cache = write_coco(scratch / "coco", given.images), scratch / "cache"
        show("COCO, the first time", plain + _BATCH, coco, cache)
        show("COCO, again", plain + _BATCH, coco, cache)
        show(
            "COCO with masks, the first time",
            _GRAPH.format("", _MASKS) + _BATCH,
            coco,
            scratch / "masks",
        )
        folder = write_folder(scratch / "folder", given.folder_images)
        show("The folder, only opened", plain, folder, cache)
        show("The folder, only opened again", plain, folder, cache)
        show("The folder, the first time", plain + _BATCH, folder, cache)
        show("", plain + _EXPORT, folder, cache)
        show("Its export, the first time", "import exported as graph\n" + _BATCH, folder, cache)
        show('The folder with `on_error="skip"`, the first time', skipping + _BATCH, folder, cache)
        show("The same, again", skipping + _BATCH, folder, cache)


if __name__ == "__main__":
    main()
