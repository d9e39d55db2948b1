"""Peak memory against hand-written DALI, and how time and memory grow.

    python -m benchmarks.growth FOLDER

FOLDER holds coco_train50.
"""

import multiprocessing
import os
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dali_lab as dl
from benchmarks import contenders, sets
from benchmarks.contenders import Setting
from benchmarks.recipes import Recipe
from benchmarks.timing import ratio
from dali_lab import transforms as T
from dali_lab.preview.process.worker import shared_pool
from dali_lab.runtime.memory import pool_host_memory

BATCHES = 40  # malloc's heaps still grow fast over the first twenty
ROUNDS = 5


def memory(process: int | str = "self", line: str = "VmRSS") -> float:
    """In MiB."""
    return int(Path(f"/proc/{process}/status").read_text().split(f"{line}:")[1].split()[0]) / 1024


def peak_growth(setting: Setting, export: str | None, pooled: bool = False) -> float:
    """What a pipeline adds to the peak of a fresh process, whose imports are the same for both."""
    before = memory()
    if pooled:
        pool_host_memory()
    if export:
        module = runpy.run_path(export)
        run = module["build"](setting.batch_size, device="cpu", num_threads=setting.threads).run
    else:
        run = contenders.by_hand(setting)().__next__
    for _ in range(BATCHES):
        run()
    return memory(line="VmHWM") - before


def first_run(export: str, *, batches: int) -> tuple[float, float, float]:
    """In a fresh process: the seconds until a loader's first batch, and what that adds to the
    peak of memory. Then what the process holds alone, without the files that it has mapped."""
    module, before = runpy.run_path(export), memory()
    alone, start = memory(line="RssAnon"), time.perf_counter()
    stream = iter(module["loader"](128, framework="numpy", device="cpu", num_threads=2))
    next(stream)
    taken, peak = time.perf_counter() - start, memory(line="VmHWM") - before
    for _ in range(batches):
        next(stream)
    return taken, peak, memory(line="RssAnon") - alone


def drop_from_page_cache(folder: Path) -> None:
    """Otherwise the small set would be read from memory, and the large one from the disk."""
    os.sync()
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def index_growth(scratch: Path) -> None:
    for count in (sets.RECORDS, 10 * sets.RECORDS):
        setting = Setting(Recipe(size=8), *sets.tiny_images(scratch / str(count), count))
        setting.graph().export(path := f"{scratch}/{count}.py")
        drop_from_page_cache(setting.images)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            first, later = (pool.apply(first_run, [path], {"batches": BATCHES}) for _ in range(2))
        print(
            f"{count:,} records: indexed in {first[0]:.1f} s with {first[1]:.0f} MiB; "
            f"a later rank starts in {later[0]:.1f} s and holds {later[2]:.0f} MiB"
        )


def seconds(work: Callable[[], Any]) -> float:
    work()
    rounds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        rounds.append(time.perf_counter() - start)
    return statistics.median(rounds)


def scaled(nodes: int = 10, batch: int = 4, objects: int = 100) -> Callable[[], Any]:
    """A preview, from the graph to its arrays."""
    record = {"image": np.zeros((128, 128, 3), np.uint8), "boxes": [(40, 40, 80, 80)] * objects}
    steps = [T.Rotate((-9, 9), keep_size=True), T.Brightness(brightness=(0.9, 1.1))] * (nodes // 2)
    graph = dl.Graph(T.Compose(steps)(dl.read(dl.from_records([record] * batch))))
    return partial(graph.run, range(batch))


def main() -> None:
    folder = Path(sys.argv[1]).absolute() / "coco_train50"
    annotations = folder / "annotations/instances_train2017.json"
    setting = Setting(Recipe(), annotations, folder / "train2017", threads=2)
    with tempfile.TemporaryDirectory() as scratch:
        setting.graph().export(path := f"{scratch}/export.py")
        turns = [(setting, path), (setting, None), (setting, None, True)] * ROUNDS
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peaks = [pool.apply(peak_growth, turn) for turn in turns]
    ours, plain, pooled = (peaks[first::3] for first in range(3))
    for peer, theirs in (("hand-written DALI", plain), ("the same with a host pool", pooled)):
        medians = f"{statistics.median(ours):.0f} and {statistics.median(theirs):.0f} MiB"
        print(f"Peak memory against {peer}: {ratio(ours, theirs)}, {medians}")

    base = seconds(scaled())
    for name, tenfold in (("nodes", 100), ("batch", 40), ("objects", 1000)):
        print(f"Ten times the {name}: {seconds(scaled(**{name: tenfold})) / base:.1f}x the time")

    sample, sizes = dl.read(dl.open_dataset(annotations)), []
    for edit in range(1000):
        dl.Graph(T.Rotate(edit / 50, p=0.9)(T.Resize(32)(sample))).run([0])
        sizes.append(memory() + sum(memory(worker.pid) for worker in shared_pool()._idle))
    print(f"Kernel and worker after 100 and 1,000 edits: {sizes[99]:.0f} and {sizes[-1]:.0f} MiB")

    loader, sizes = setting.graph().loader(8, framework="numpy", device="cpu"), []
    for _ in range(50):
        sizes.append(statistics.median(memory() for _ in loader))
    early, late = statistics.median(sizes[5:10]), statistics.median(sizes[-5:])
    print(f"A loader after 10 and 50 epochs: {early:.0f} and {late:.0f} MiB")

    with sets.scratch_folder() as folder_of_sets:
        index_growth(folder_of_sets)


if __name__ == "__main__":
    main()
