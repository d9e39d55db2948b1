"""Ultralytics' own loader, on the photos and annotations of a COCO file."""

import io
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import endless, timed, wait_until_idle

CLASSES = 91
"""COCO's category ids are below this."""

_settings = tempfile.TemporaryDirectory()


def ultralytics(part: str) -> Any:
    """Imports a module of Ultralytics, which stays offline and leaves the user's settings alone."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ["YOLO_CONFIG_DIR"] = _settings.name
    return import_module(f"ultralytics.{part}")


def label_line(annotation: dict[str, Any], photo: dict[str, Any], *, masks: bool) -> str:
    if masks:  # a line holds one polygon, so Ultralytics' converter joins an object's parts
        parts, join = annotation["segmentation"], ultralytics("data.converter").merge_multi_segment
        points = np.concatenate(join(parts)) if len(parts) > 1 else np.reshape(parts, (-1, 2))
    else:
        x, y, width, height = annotation["bbox"]
        points = np.array([[x + width / 2, y + height / 2], [width, height]])
    shares = (points / [photo["width"], photo["height"]]).clip(0, 1)
    return f"{annotation['category_id']} {' '.join(f'{x:.6f}' for x in shares.flat)}\n"


def write_labels(annotations: Path, images: Path, *, masks: bool) -> None:
    """Writes YOLO's label files beside a set of `sets.repeated`, unless they are there."""
    if (labels := images.with_name("labels")).exists():
        return
    coco, objects = json.loads(annotations.read_text()), defaultdict(list)
    for each in coco["annotations"]:
        if not each["iscrowd"]:
            objects[each["image_id"]].append(each)
    labels.mkdir()
    texts: dict[Path, str] = {}
    for photo in coco["images"]:
        if (original := (images / photo["file_name"]).readlink()) not in texts:
            lines = [label_line(each, photo, masks=masks) for each in objects[photo["id"]]]
            texts[original] = "".join(lines)
        (labels / f"{photo['id']}.txt").write_text(texts[original])


def for_the_model(batch: dict[str, Any], device: str) -> dict[str, Any]:
    """A trainer moves each batch to the model's device, and turns whole levels into floats."""
    target = "cuda" if device == "gpu" else "cpu"
    moved = {k: v.to(target, non_blocking=True) for k, v in batch.items() if hasattr(v, "to")}
    if not moved["img"].is_floating_point():
        moved["img"] = moved["img"].float().div_(255)
    return moved


class Peer:
    """It has a worker for each core, and Ultralytics' defaults for whatever `settings` leaves out.

    Only the rare blurs and greys that it adds where Albumentations is installed are turned off,
    because our recipe has none.
    """

    def __init__(
        self, images: Path, batch_size: int, cores: int, device: str, **settings: Any
    ) -> None:
        reading, about = ultralytics("data"), {"names": dict.fromkeys(range(CLASSES), "")}
        config = ultralytics("cfg").get_cfg(overrides={"augmentations": [], **settings})
        with redirect_stdout(io.StringIO()):  # a progress bar would break up the table
            dataset = reading.build_yolo_dataset(config, str(images), batch_size, about)
        if len(dataset) != len(list(images.iterdir())):
            raise RuntimeError(f"Ultralytics refused some of the images or labels of {images}.")
        target = "cuda" if device == "gpu" else "cpu"
        self.loader = reading.build_dataloader(
            dataset, batch_size, cores, drop_last=True, device=target
        )
        self.batch_size, self.workers = batch_size, self.loader.num_workers
        self.batches = endless(self.loader)
        # Each worker first has to fill its buffer of recent images.
        for _ in islice(self.batches, self.workers * dataset.max_buffer_length // batch_size):
            pass
        wait_until_idle()

    def rate(self, seconds: float, use: Callable[[dict[str, Any]], object] = id) -> float:
        """Samples a second, with `use` called on each batch.

        The workers finish their batches at about the same time, so the clock starts and stops
        only after a batch from each. Those that they made while others were timed do not count.
        """

        def groups() -> Iterator[None]:
            while True:
                for batch in islice(self.batches, self.workers):
                    use(batch)
                yield

        samples, made_ahead = self.workers * self.batch_size, self.loader.prefetch_factor
        return timed(groups(), samples, seconds, warm_up=made_ahead + 1).samples_per_second

    def close(self) -> None:
        self.loader.close()
