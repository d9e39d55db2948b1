"""Ultralytics' trainers, with their training data from a graph."""

import os
from pathlib import Path
from typing import Any, ClassVar

import torch
from ultralytics.models import yolo
from ultralytics.utils import DEFAULT_CFG_DICT, LOGGER, RANK
from ultralytics.utils.torch_utils import torch_distributed_zero_first

from dali_lab.api.graph import Graph, load
from dali_lab.runtime.errors import GraphError, LabError
from dali_lab.trainers.yolo_feed import YoloFeed
from dali_lab.trainers.yolo_settings import (
    check_settings,
    classification_graph,
    detection_graph,
    image_paths,
)

_TRAINERS = {
    "detect": yolo.detect.DetectionTrainer,
    "segment": yolo.segment.SegmentationTrainer,
    "pose": yolo.pose.PoseTrainer,
    "obb": yolo.obb.OBBTrainer,
    "classify": yolo.classify.ClassificationTrainer,
}
BUILT_FILE, GIVEN_FILE = "pipeline.dalilab", "own_pipeline.dalilab"


class _Given:
    """The user's graph. For several GPUs Ultralytics pickles the trainer's class, and those
    processes then read the graph from the run's folder, which has its operators' source too."""

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Given, ()


class _Fed:
    """It goes before one of Ultralytics' trainers among the bases of a class."""

    given: ClassVar[_Given | None] = None
    args: Any
    data: Any
    device: Any
    epoch: int
    epochs: int
    save_dir: Path
    train_loader: Any
    world_size: int

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        super().__init__(*positional, **keywords)
        check_settings(self.args, DEFAULT_CFG_DICT, has_graph=self.given is not None)
        own_file = self.save_dir / GIVEN_FILE
        if self.given and self.given.graph:
            self._save(self.given.graph, GIVEN_FILE)
        elif not self.given and self.args.resume and own_file.exists():
            raise GraphError(
                "This run was fed by a graph of your own. Pass it again, as in "
                f"dl.trainers.ultralytics(dl.load({str(own_file)!r}))."
            )
        self._closing: int | None = None

    def _save(self, graph: Graph, name: str) -> None:
        if RANK in (-1, 0):
            try:
                graph.save(self.save_dir / name)
            except LabError as error:
                LOGGER.warning(f"dali_lab: the graph is not saved with the run. {error}")

    def get_dataloader(
        self, dataset_path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train"
    ) -> Any:
        base: Any = super()
        if mode != "train":
            return base.get_dataloader(dataset_path, batch_size, rank, mode)
        cache, self.args.cache = self.args.cache, False  # It would decode every image.
        try:
            with torch_distributed_zero_first(rank):
                dataset = base.build_dataset(dataset_path, mode, batch_size)
        finally:
            self.args.cache = cache
        # With a time limit, the number of epochs is not known yet.
        if self.args.close_mosaic and not self.args.time:
            self._closing = self.epochs - self.args.close_mosaic
        return self._feed(dataset, batch_size)

    def _feed(self, dataset: Any, batch_size: int) -> YoloFeed:
        args, data, on_gpu = self.args, None, self.device.type == "cuda"
        if self.given:
            graph = self.given.graph or load(self.save_dir / GIVEN_FILE, trust=True)
        else:
            graph, data = (
                classification_graph(dataset)
                if args.task == "classify"
                else detection_graph(
                    args, self.data, dataset.im_files, self.save_dir, self._closing
                )
            )
            self._save(graph, BUILT_FILE)
        shards = max(self.world_size, 1)
        cores = max(len(os.sched_getaffinity(0)) // shards, 1)
        options = {
            "batch_size": batch_size,
            "collate": "list" if args.task == "classify" else "yolo",
            "device": "gpu" if on_gpu else "cpu",
            "device_id": torch.cuda.current_device() if on_gpu else None,
            "num_threads": min(args.workers or 8, cores),
            "seed": args.seed,
            "shard_id": max(RANK, 0),
            "num_shards": shards,
            "last_batch": "drop" if args.compile else "pad" if shards > 1 else "partial",
            "cache": "ram" if args.cache else None,
        }
        loader, files = graph.loader(**options), image_paths(data) if data else []
        if data is None:
            classes = self._numbers_by_name(loader.classes)
        elif args.task == "classify":
            theirs = {os.path.normpath(each[0]): each[1] for each in dataset.samples}
            labels = data.to_arrow(["labels"])["labels"].to_pylist()
            known = {x: theirs[os.path.normpath(y)] for x, y in zip(labels, files, strict=True)}
            classes = [known.get(label, label) for label in range(max(known) + 1)]
        elif args.single_cls:
            classes = [0] * len(loader.classes)
        else:  # The loader closes the gaps that `classes` leaves, unless the names are numbers.
            is_closed = len(loader.classes) == len(data.classes)
            classes = sorted(data.classes if is_closed else loader.classes)
        return YoloFeed(loader, dataset, options, files, classes, lambda: self.epoch)

    def _numbers_by_name(self, classes: dict[int, str]) -> list[int]:
        numbers = {str(name): number for number, name in self.data["names"].items()}
        if unknown := [name for name in classes.values() if name not in numbers]:
            raise GraphError(
                f"The graph's data has the class {unknown[0]!r}, which {self.args.data} lacks."
            )
        return [numbers.get(classes.get(x, ""), x) for x in range(max(classes, default=-1) + 1)]

    def _close_dataloader_mosaic(self) -> None:
        """The graph has that schedule in it, unless a time limit decides the number of epochs."""
        if not self.given and self.args.task != "classify" and self._closing is None:
            self._closing, feed = self.epoch, self.train_loader
            feed.loader = self._feed(feed.dataset, feed.batch_size).loader

    def preprocess_batch(self, batch: dict[str, Any]) -> Any:
        """Our images are floats from 0 to 1 already."""
        base: Any = super()
        if self.args.task == "classify":
            return base.preprocess_batch(batch)
        if self.args.multi_scale:
            return base.preprocess_batch(batch | {"img": batch["img"] * 255})
        return {
            key: x.to(self.device, non_blocking=self.device.type == "cuda")
            if torch.is_tensor(x)
            else x
            for key, x in batch.items()
        }


def trainer_class(graph: Any) -> type:
    if not (graph is None or isinstance(graph, Graph)):
        if not (hasattr(graph, "loader") and hasattr(graph, "__file__")):
            raise GraphError(f"It needs a graph or an exported module, not {graph!r:.60}.")
        graph = load(graph.__file__, trust=True)  # Importing it has run its code already.
    given = None if graph is None else _Given(graph)

    class Trainer:
        """Makes the trainer for the task that the settings name."""

        def __new__(cls, *positional: Any, **keywords: Any) -> Any:
            task = (keywords.get("overrides") or {}).get("task") or "detect"
            if task not in _TRAINERS:
                raise GraphError(f"dali_lab feeds the tasks {', '.join(_TRAINERS)}, not {task!r}.")
            base = _TRAINERS[task]
            return type(base.__name__, (_Fed, base), {"given": given})(*positional, **keywords)

    return Trainer
