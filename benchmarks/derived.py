"""Objects, tiles and clips, against the way that each is usually read.

    python -m benchmarks.derived FOLDER [--only crops tiles clips huge]

FOLDER holds coco_train50. Both sides get two cores: ours two threads, and a DataLoader two workers.
The aerial images and the videos are made of its photos.
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pyvips
import torch
from torchvision.transforms import v2

import dali_lab as dl
from benchmarks.sets import coco_photos, scratch_folder
from benchmarks.timing import endless, in_turns, ratio
from dali_lab import transforms as T

CORES = 2
Row = tuple[str, dl.Graph, Sequence[Any], Callable[[Any], Any], int]
"""A name, our graph, the peer's items, what it does with each, and the batch size."""

_HUGE = """
import re, sys
import dali_lab as dl
loader = dl.Graph(dl.read(dl.open_dataset(sys.argv[1]).tiles(1024))).loader(
    8, device="cpu", framework="numpy", num_threads=2
)
print(sum(len(batch["mask"]) for batch in loader))
# The peak that getrusage gives starts at that of the parent process.
print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) >> 10)
"""


class Items(torch.utils.data.Dataset[Any]):
    def __init__(self, items: Sequence[Any], load: Callable[[Any], Any]) -> None:
        self.items, self.load = items, load

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.load(self.items[index])


def photos_in(folder: Path) -> list[Any]:
    files = sorted((folder / "coco_train50/train2017").glob("*.jpg"))
    return [cv2.resize(cv2.imread(str(file)), (500, 500)) for file in files]


def person_crop(item: tuple[str, list[float]]) -> Any:
    file, (left, top, width, height) = item
    random = np.random.default_rng()
    centre = np.array([left + width / 2, top + height / 2])
    zoom = min(192 / width, 256 / height) / 1.25 / random.uniform(0.7, 1.3)
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(-30, 30), zoom)
    matrix[:, 2] += (96, 128) - centre
    return cv2.warpAffine(cv2.imread(file, cv2.IMREAD_COLOR_RGB), matrix, (192, 256))


def crops(folder: Path, scratch: Path) -> Iterator[Row]:
    annotations, images = coco_photos(folder, scratch, 4096)
    coco = json.loads(annotations.read_text())
    people = [x for x in coco["annotations"] if x["category_id"] == 1 and not x["iscrowd"]]
    items = [(f"{images}/{each['image_id']}.jpg", each["bbox"]) for each in people]
    sample = dl.read(dl.open_dataset(annotations).filter(classes=["person"]).objects())
    for name, antialias in (("Person crops", True), ("The same with `antialias=False`", False)):
        crop = T.CropToObject((256, 192), scale=(0.7, 1.3), rotate=(-30, 30), antialias=antialias)
        yield name, dl.Graph(crop(sample)), items, person_crop, 32


def tiles(folder: Path, scratch: Path) -> Iterator[Row]:
    photos, random = photos_in(folder), np.random.default_rng(0)
    for name in ("whole", "cut"):
        (scratch / name).mkdir()
    for number in range(16):
        rows = [np.hstack([photos[n] for n in row]) for row in random.integers(50, size=(8, 8))]
        cv2.imwrite(f"{scratch}/whole/{number}.jpg", np.vstack(rows))
    graph = dl.Graph(dl.read(dl.open_dataset(scratch / "whole").tiles(1024)))
    for batch in graph.loader(1, device="cpu", framework="numpy"):
        cv2.imwrite(f"{scratch}/cut/{batch['index'][0]}.jpg", batch["image"][0, ..., ::-1])
    files = [*map(str, (scratch / "cut").iterdir())]
    yield "Tiles", graph, files, lambda file: cv2.imread(file, cv2.IMREAD_COLOR_RGB), 8


def clips(folder: Path, scratch: Path) -> Iterator[Row]:
    (scratch / "videos").mkdir()
    for number, photo in enumerate(photos_in(folder)[:8]):
        with av.open(f"{scratch}/videos/{number}.mp4", "w") as container:
            stream = container.add_stream("libx264", 30, {"g": "30"}, width=340, height=256)
            for time in range(300):
                turn = cv2.getRotationMatrix2D((250, 250), time / 3, 1 + time / 600)
                pixels = cv2.warpAffine(photo, turn, (340, 256), borderMode=cv2.BORDER_REFLECT)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
            container.mux(stream.encode())
    theirs = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])

    def load(item: tuple[str, int]) -> Any:
        file, start = item
        with av.open(file) as container:
            stream, frames = container.streams.video[0], []
            container.seek(int(start / 30 / stream.time_base), stream=stream)
            for frame in container.decode(stream):
                if round(frame.time * 30) in range(start, start + 32, 2):
                    frames.append(frame.to_ndarray(format="rgb24"))
                if len(frames) == 16:
                    break
        return theirs(torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2))

    items = [(str(x), n) for x in (scratch / "videos").iterdir() for n in range(0, 270, 4)]
    ours = T.Compose([T.RandomResizedCrop(224, sampling="torchvision"), T.Flip(p=0.5)])
    data = dl.open_dataset(scratch / "videos").clips(16, step=2, stride=4)
    yield "Clips", dl.Graph(ours(dl.read(data))), items, load, 4


def huge(folder: Path, scratch: Path) -> None:
    photo = pyvips.Image.new_from_array(photos_in(folder)[0]).replicate(40, 40)
    for name, image in (("images/a.jpg", photo), ("masks/a.png", (photo[0] / 64).cast("uchar"))):
        (scratch / "huge" / name).parent.mkdir(parents=True)
        image.write_to_file(str(scratch / "huge" / name))
    command = [sys.executable, "-c", _HUGE, str(scratch / "huge")]
    count, peak = subprocess.check_output(command, text=True).split()
    print(f"\nAll {count} tiles of an image of 20,000 px with a mask take {peak} MiB at the peak.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["crops", "tiles", "clips", "huge"])
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    cv2.setNumThreads(0)
    warnings.simplefilter("ignore")
    print("| Records | Samples/s | Against the peer |\n|---|---|---|")
    with scratch_folder() as scratch:
        makers = [each for each in (crops, tiles, clips) if each.__name__ in given.only]
        for name, graph, items, load, size in chain(*(x(given.folder, scratch) for x in makers)):
            options: dict[str, Any] = {"num_workers": CORES, "persistent_workers": True}
            loaders: dict[str, Any] = {
                "theirs": torch.utils.data.DataLoader(Items(items, load), size, True, **options),
                "ours": graph.loader(size, device="cpu", num_threads=CORES),
            }
            contenders = {side: partial(endless, loader) for side, loader in loaders.items()}
            found = in_turns(contenders, size, given.rounds, 1.5)
            speed = np.median(found["ours"])
            print(
                f"| {name} | {speed:,.0f} | {ratio(found['ours'], found['theirs'])} |", flush=True
            )
        if "huge" in given.only:
            huge(given.folder, scratch)


if __name__ == "__main__":
    main()
