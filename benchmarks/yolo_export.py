"""The export of YOLO's recipe, and how its loaders are timed in their steady state."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import dali_lab as dl
from benchmarks.contenders import export_of
from benchmarks.timing import WARM_UP, endless

SETTLING_SAMPLES = 1024
"""A mosaic takes its partners from about this many recent images, which have to be decoded first.
The plan also needs this long to reach the number of batches that it makes at a time."""


def coco_sample(annotations: Path, images: Path, *, masks: bool = False) -> Any:
    fields = ["image", "boxes", "labels"] + ["masks"] * masks
    return dl.read(dl.open_dataset(annotations, images=images), fields)


def yolo_export(annotations: Path, images: Path, size: int, *, masks: bool = False) -> Any:
    recipe = dl.recipes.yolo(size, close_mosaic_at=10_000)  # which no benchmark reaches
    return export_of(dl.Graph(recipe(coco_sample(annotations, images, masks=masks))))


class FirstEpochs:
    """Each call gives the next part of a first epoch, in which no file has been met before.

    When the rest of the epoch may be too short for a turn, a new loader takes over.
    """

    def __init__(self, module: Any, batch_size: int, **options: Any) -> None:
        self.module, self.batch_size, self.options = module, batch_size, options
        self.seeds = count()
        self.batches: Iterator[Any] = iter(())
        self.left = self.last_turn = 0

    def __call__(self) -> Iterator[Any]:
        if self.left <= 2 * self.last_turn:
            self.start_again()
        self.last_turn = 0
        return self.turn()

    def turn(self) -> Iterator[Any]:
        for batch in self.batches:
            self.left, self.last_turn = self.left - 1, self.last_turn + 1
            yield batch

    def start_again(self) -> None:
        self.batches = iter(())  # frees the last loader's memory
        options = {"seed": next(self.seeds), "last_batch": "drop", **self.options}
        loader = self.module.loader(self.batch_size, collate="yolo", **options)
        settling = min(SETTLING_SAMPLES // self.batch_size, len(loader) // 2)
        self.batches, self.left = iter(loader), len(loader) - settling
        if self.left <= WARM_UP:
            raise ValueError(f"An epoch of {len(loader)} batches is too short. Raise --records.")
        for _ in islice(self.batches, settling):
            pass


def later_epochs(module: Any, batch_size: int, **options: Any) -> Callable[[], Iterator[Any]]:
    """Each call continues the epochs of one loader, after a first one that fills its cache."""
    loader = module.loader(batch_size, collate="yolo", last_batch="drop", **options)
    for _ in loader:
        pass
    batches = endless(loader)
    return lambda: batches
