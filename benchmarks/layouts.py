"""A folder of masks and WebDataset shards, against their usual loaders on the same cores.

    python -m benchmarks.layouts FOLDER

FOLDER holds coco_train50. torchvision and webdataset take part where they are installed.
"""

import argparse
import io
import os
import statistics
import tarfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

import dali_lab as dl
from benchmarks import sets
from benchmarks.contenders import Contender, export_of
from benchmarks.timing import in_turns, ratio
from dali_lab import transforms as T

BATCH_SIZE, SHARD_SIZE, RECORDS = 16, 512, 2048
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
Pairs = list[tuple[bytes, bytes]]


def photos_and_masks(folder: Path) -> Pairs:
    data = dl.open_dataset(folder / "coco_train50/annotations/instances_train2017.json")
    masks = dl.Graph(dl.read(data, ["mask"])).run(range(len(data)), device="cpu")["mask"]
    pairs = []
    for name, mask in zip(data.files, masks, strict=True):
        Image.fromarray(mask.astype("u1")).save(encoded := io.BytesIO(), "PNG")
        pairs.append(((folder / "coco_train50/train2017" / name).read_bytes(), encoded.getvalue()))
    return pairs


def write_mask_folder(root: Path, pairs: Pairs, records: int) -> None:
    for part, (kind, suffix) in enumerate([("images", "jpg"), ("masks", "png")]):
        (root / kind).mkdir(parents=True)
        for number in range(records):
            (root / kind / f"{number}.{suffix}").write_bytes(pairs[number % len(pairs)][part])


def write_shards(root: Path, pairs: Pairs, records: int) -> None:
    root.mkdir()
    for start in range(0, records, SHARD_SIZE):
        with tarfile.open(root / f"{start // SHARD_SIZE:04}.tar", "w") as shard:
            for number in range(start, start + SHARD_SIZE):
                members = {"jpg": pairs[number % len(pairs)][0], "cls": b"%d" % (number % 10)}
                for suffix, content in members.items():
                    member = tarfile.TarInfo(f"{number}.{suffix}")
                    member.size = len(content)
                    shard.addfile(member, io.BytesIO(content))


def ours(root: Path, size: int, scale: tuple[float, float], cores: int) -> Contender:
    steps = [
        T.RandomResizedCrop(size, scale=scale, aspect_ratio=(3 / 4, 4 / 3)),
        T.Flip(horizontal=True, p=0.5),
        T.CropMirrorNormalize(mean=[255 * x for x in MEAN], std=[255 * x for x in STD]),
    ]
    module, seeds = export_of(dl.Graph(T.Compose(steps)(dl.read(dl.open_dataset(root))))), count()
    return lambda: iter(
        module.loader(BATCH_SIZE, device="cpu", num_threads=cores, seed=next(seeds))
    )


def torchvision_recipe(size: int, scale: tuple[float, float]) -> Any:
    torch, v2 = import_module("torch"), import_module("torchvision.transforms.v2")
    steps = [v2.ToImage(), v2.RandomResizedCrop(size, scale), v2.RandomHorizontalFlip()]
    return v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])


def data_loader(items: Any, cores: int, **options: Any) -> Contender:
    loader = import_module("torch.utils.data").DataLoader
    return lambda: iter(loader(items, BATCH_SIZE, num_workers=cores, **options))


class MaskPairs:
    def __init__(self, root: Path, recipe: Any) -> None:
        self.root, self.recipe = root, recipe

    def __len__(self) -> int:
        return RECORDS

    def __getitem__(self, number: int) -> Any:
        torchvision = import_module("torchvision")
        image = torchvision.io.decode_image(str(self.root / f"images/{number}.jpg"), "RGB")
        mask = torchvision.io.decode_image(str(self.root / f"masks/{number}.png"))
        return self.recipe(image, torchvision.tv_tensors.Mask(mask))


def mask_peer(root: Path, recipe: Any, cores: int) -> Contender:
    return data_loader(MaskPairs(root, recipe), cores, shuffle=True)


def shard_peer(root: Path, recipe: Any, cores: int) -> Contender:
    shards = sorted(map(str, root.glob("*.tar")))
    samples = import_module("webdataset").WebDataset(shards, shardshuffle=False).decode("pil")
    return data_loader(samples.to_tuple("jpg", "cls").map_tuple(recipe, int), cores)


def opening_seconds(write: Callable[[Path, Pairs, int], None], root: Path, records: int) -> float:
    """The least of three first openings, each of new files of 8x8 images."""
    encoded = {kind: io.BytesIO() for kind in ("JPEG", "PNG")}
    for kind, file in encoded.items():
        Image.new("L", (8, 8)).save(file, kind)
    write(root, [(encoded["JPEG"].getvalue(), encoded["PNG"].getvalue())], records)
    times = []
    for number in range(3):
        root = root.rename(f"{root}-{number}")
        start = time.perf_counter()
        dl.open_dataset(root)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    pairs, cores = photos_and_masks(parser.parse_args().folder), len(os.sched_getaffinity(0))
    print(f"| Layout | Export, samples/s on {cores} cores | Against its peer | Opening 10x |")
    print("|---|---|---|---|")
    with sets.scratch_folder() as scratch:
        for name, write, peer, package, size, scale in (
            ("masks", write_mask_folder, mask_peer, "torchvision", 512, (0.5, 1.0)),
            ("shards", write_shards, shard_peer, "webdataset", 224, (0.08, 1.0)),
        ):
            write(root := scratch / name, pairs, RECORDS)
            contenders = {"export": ours(root, size, scale, cores)}
            if find_spec(package) and find_spec("torchvision"):
                contenders["peer"] = peer(root, torchvision_recipe(size, scale), cores)
            found = in_turns(contenders, BATCH_SIZE, rounds=5, seconds=1.5)
            few, many = (opening_seconds(write, scratch / f"{name}{n}", n) for n in (2048, 20480))
            speed = f"{statistics.median(found['export']):,.0f}"
            against = ratio(found["export"], found.get("peer"))
            print(f"| {name} | {speed} | {against} | {many / few:.1f}x, {many:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
