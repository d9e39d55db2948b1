"""Shuffled Parquet files, against Hugging Face's `datasets` with a `DataLoader`.

    python -m benchmarks.parquet FOLDER [--records 4000] [--rounds 5] [--seconds 5]

FOLDER holds coco_train50, whose photos are repeated. Both sides crop at random to 224 pixels, flip,
and give normalised floats, with a thread or a worker for each core. The peer reads the Arrow files
into which `datasets` has converted the Parquet files, and decodes with Pillow or with torchvision.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch

import dali_lab as dl
from benchmarks.sets import scratch_folder
from benchmarks.timing import endless, in_turns, ratio
from dali_lab import transforms as T

BATCH_SIZE = 64
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

datasets: Any = import_module("datasets")
vision: Any = import_module("torchvision")


def write_tables(photos: list[Path], count: int, folder: Path) -> dict[str, Path]:
    """As `datasets` writes them, and compressed, as most of the Hub's older files are."""
    # Bytes after a JPEG's end make each image different, so that no dictionary shortens the file.
    images = [
        {"bytes": photo.read_bytes() + b"%d" % number, "path": f"{number}.jpg"}
        for number, photo in enumerate(islice(cycle(photos), count))
    ]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(10))
    columns = {"image": images, "label": [number % 10 for number in range(count)]}
    paths = {name: folder / f"{name}.parquet" for name in ("uncompressed", "snappy")}
    table = datasets.Dataset.from_dict(columns, features).data.table
    pq.write_table(table, paths["uncompressed"], 100, compression=None, use_dictionary=False)
    pq.write_table(table, paths["snappy"], 100)
    return paths


def our_loader(path: Path, cores: int) -> Any:
    mean, std = ([255 * value for value in each] for each in (MEAN, STD))
    steps = [T.RandomResizedCrop(224), T.Flip(horizontal=True, p=0.5)]
    augment = T.Compose([*steps, T.CropMirrorNormalize(mean=mean, std=std)])
    graph = dl.Graph(augment(dl.read(dl.open_dataset(path))))
    return graph.loader(BATCH_SIZE, device="cpu", num_threads=cores)


def peer_loader(path: Path, cores: int, decoder: str) -> Any:
    v2 = import_module("torchvision.transforms.v2")
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ToImage()]
    augment = v2.Compose([*steps, v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD)])

    def decoded(image: Any) -> Any:
        if decoder == "Pillow":
            return image if image.mode == "RGB" else image.convert("RGB")
        encoded = torch.frombuffer(bytearray(image["bytes"]), dtype=torch.uint8)
        return vision.io.decode_image(encoded, "RGB")

    data = datasets.Dataset.from_parquet(str(path), cache_dir=str(path.parent / "datasets"))
    data = data.cast_column("image", datasets.Image(decode=decoder == "Pillow"))
    data.set_transform(lambda rows: rows | {"image": [augment(decoded(x)) for x in rows["image"]]})
    return torch.utils.data.DataLoader(
        data, BATCH_SIZE, shuffle=True, num_workers=cores, persistent_workers=True, drop_last=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--records", type=int, default=4000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=5)
    given, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    datasets.disable_progress_bars()
    with scratch_folder() as scratch:
        photos = sorted((given.folder / "coco_train50").rglob("*.jpg"))
        paths = write_tables(photos, given.records, scratch)
        makers: dict[str, Callable[[], Any]] = {
            f"datasets, {name}": partial(peer_loader, paths["snappy"], cores, name)
            for name in ("Pillow", "torchvision")
        }
        makers |= {f"dali_lab, {name}": partial(our_loader, x, cores) for name, x in paths.items()}
        loaders, starts = dict[str, Any](), {}
        for name, make in makers.items():
            start = time.perf_counter()
            next(iter(loaders.setdefault(name, make())))
            starts[name] = time.perf_counter() - start
        contenders = {name: partial(endless, loader) for name, loader in loaders.items()}
        speeds = in_turns(contenders, BATCH_SIZE, given.rounds, given.seconds)
    best = max(list(speeds.values())[:2], key=statistics.median)
    print("| Loader | First batch | Samples a second | Against the faster peer |")
    print("|---|---|---|---|")
    for name, own in speeds.items():
        speed = f"{statistics.median(own):.0f} | {ratio(own, best)}"
        print(f"| {name} | {starts[name]:.1f} s | {speed} |")


if __name__ == "__main__":
    main()
