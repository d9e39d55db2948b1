"""A loader, with the attributes and the batches that an Ultralytics trainer expects."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from dali_lab.runtime.loader.epochs import Loader


class _Sampler:
    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def set_epoch(self, epoch: int) -> None:
        """Ultralytics calls this only on several GPUs, so the feed asks for the epoch itself."""


class YoloFeed:
    def __init__(
        self,
        loader: Loader,
        dataset: Any,
        options: dict[str, Any],
        files: Sequence[str],
        classes: Sequence[int],
        epoch: Callable[[], int],
    ) -> None:
        """`dataset` is Ultralytics' own, which it asks for the labels and their number. `classes`
        has Ultralytics' number for each label of the loader."""
        self.loader, self.dataset = loader, dataset
        self.batch_size, self.num_workers = options["batch_size"], options["num_threads"]
        self.drop_last = options["last_batch"] == "drop"
        self.sampler = _Sampler(-(-(loader.samples or 0) // options["num_shards"]))
        self._files, self._epoch = files, epoch
        self._classes = None if [*classes] == [*range(len(classes))] else torch.tensor(classes)

    def __len__(self) -> int:
        return len(self.loader)

    def reset(self) -> None:
        """Ultralytics restarts its workers with this, and the loader has none."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.loader.set_epoch(self._epoch())
        for batch in self.loader:
            if "img" not in batch:
                batch["img"], batch["cls"] = batch.pop("image"), batch.pop("labels")
            indices = batch["index"].tolist() if "index" in batch else []
            batch["im_file"] = [self._files[index] for index in indices] if self._files else None
            if self._classes is not None:
                batch["cls"] = self._renumbered(batch["cls"])
                if "sem_masks" in batch:
                    batch["sem_masks"] = self._renumbered(batch["sem_masks"]) * (batch["masks"] > 0)
            # Ultralytics plots every entry that it gets.
            yield {key: x for key, x in batch.items() if key == "im_file" or torch.is_tensor(x)}

    def _renumbered(self, labels: torch.Tensor) -> torch.Tensor:
        assert self._classes is not None
        return self._classes.to(labels.device)[labels.long()].to(labels.dtype)
