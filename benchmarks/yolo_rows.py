"""A row of YOLO's recipe against Ultralytics' loader, for either device."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from benchmarks import sets
from benchmarks.contenders import Contender
from benchmarks.options import Options, hold_to_cores
from benchmarks.timing import ratio, timed, wait_until_idle
from benchmarks.yolo_export import FirstEpochs, later_epochs, yolo_export
from benchmarks.yolo_peer import Peer, for_the_model, write_labels

CACHED_RECORDS = 2048
MIB_A_PHOTO = 1.25
"""No photo of COCO is larger than 640x640, which takes 1.17 MiB."""


@dataclass(frozen=True)
class Row:
    name: str
    masks: bool = False
    cached: bool = False
    """Whether later epochs are timed, on a smaller set that fits in the cache."""
    cores: int | None = None
    loader_options: dict[str, Any] = field(default_factory=dict)


def photos(options: Options, scratch: Path, *, masks: bool = False) -> tuple[Path, Path]:
    """The same records as a COCO file for us, and as label files for Ultralytics."""
    data = sets.coco_photos(options.folder, scratch, options.records, masks=masks)
    write_labels(*data, masks=masks)
    return data


def use_cores(count: int) -> int:
    torch.set_num_threads(1)  # as in any process that imports Ultralytics first
    return hold_to_cores(count)


def check_same_work(ours: Iterator[Any], theirs: Iterator[Any]) -> None:
    """Both must give images and masks of the same shapes, and about as many objects."""
    shapes, objects = [], []
    for batches in (ours, theirs):
        objects.append(0)
        for batch in islice(batches, 8):
            objects[-1] += len(batch["cls"])
        shapes.append({key: batch[key].shape for key in ("img", "masks") if key in batch})
    if shapes[0] != shapes[1] or not 0.5 < objects[0] / objects[1] < 2:
        raise RuntimeError(f"The loaders do different work: {shapes}, with {objects} objects.")
    wait_until_idle()


def compare(row: Row, options: Options, scratch: Path) -> None:
    device, batch_size, seconds = options.device, options.batch_size, options.seconds
    cores = use_cores(row.cores or options.cores)
    data = photos(options, scratch, masks=row.masks)
    settings = {"imgsz": options.size, "task": "segment" if row.masks else "detect"}
    loading = {"device": device, "num_threads": cores, **row.loader_options}
    with ExitStack() as stack:

        def start_peer(images: Path, **more: Any) -> Peer:
            peer = Peer(images, batch_size, cores, device, **settings, **more)
            return stack.enter_context(closing(peer))

        # Our batches are floats on the model's device. Ultralytics leaves that to its trainer.
        peer, floats = start_peer(data[1]), partial(for_the_model, device=device)
        peers = {"Defaults": partial(peer.rate, seconds)} if device == "cpu" else {}
        peers["Defaults, and its trainer's floats"] = partial(peer.rate, seconds, floats)
        if row.cached:
            few = min(options.records, CACHED_RECORDS)
            data = photos(replace(options, records=few), scratch, masks=row.masks)
            peers['`cache="ram"`'] = partial(start_peer(data[1], cache="ram").rate, seconds)
            loading["cache"] = "gpu" if device == "gpu" else "ram"
            loading["cache_size"] = int(few * MIB_A_PHOTO)
        module = yolo_export(*data, options.size, masks=row.masks)
        start: Callable[..., Contender] = later_epochs if row.cached else FirstEpochs
        ours = start(module, batch_size, **loading)
        check_same_work(ours(), peer.batches)
        rounds = [
            (timed(ours(), batch_size, seconds).samples_per_second, *(x() for x in peers.values()))
            for _ in range(options.rounds)
        ]
    own, *others = map(list, zip(*rounds, strict=True))
    for setting, theirs in zip(peers, others, strict=True):
        rates = f"{statistics.median(own):,.0f} | {statistics.median(theirs):,.0f}"
        print(f"| {row.name} | {cores} | {setting} | {rates} | {ratio(own, theirs)} |", flush=True)


def print_table(rows: list[Row], options: Options, scratch: Path) -> None:
    """Rows with fewer cores must come last, because the process does not get its cores back."""
    if wanted := [row for row in rows if options.wants(row.name)]:
        print("| Row | Cores | Ultralytics' setting | Export, samples/s | Ultralytics | Ratio |")
        print("|---|---|---|---|---|---|")
    for row in wanted:
        compare(row, options, scratch)
