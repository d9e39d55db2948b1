"""Transformers' `Trainer`, with its data from graphs."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, zip_longest
from typing import Any

import torch
import transformers
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.state import GradientState
from accelerate.utils import gather_object, send_to_device

from dali_lab.runtime.loader.epochs import Loader


def _is_graph(given: Any) -> bool:
    return callable(getattr(given, "loader", None)) and not hasattr(given, "__getitem__")


def _whole_image_inputs(batch: dict[str, Any]) -> dict[str, Any]:
    """For a model that classifies the image, or each of its pixels."""
    images, targets = batch["image"], batch.get("mask", batch.get("labels"))
    if not (torch.is_tensor(images) and images.is_floating_point() and images.shape[1] <= 4):
        raise ValueError(
            "The model needs float CHW images of one size. End the graph with a resize or a crop, "
            "and then T.ToTensor or T.CropMirrorNormalize, or pass collate=."
        )
    return {"pixel_values": images} | ({} if targets is None else {"labels": targets})


class _Records:
    """The Trainer asks a data set for its length, and needs nothing else of it."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph

    def __len__(self) -> int:
        return int(self.graph.loader(1, device="cpu", num_shards=1).samples)


class _Feed(DataLoaderStateMixin):  # type: ignore[misc]
    def __init__(self, loader: Loader, batch_size: int, rank: int, ranks: int) -> None:
        self.loader, self.dataset = loader, range(loader.samples or 0)
        self.gradient_state = GradientState()
        self._own_samples, self._batch_size = len(self.dataset[rank::ranks]), batch_size
        self.real = batch_size
        """How many samples of the latest batch are no padding."""
        self.skipped = 0
        """How many batches the next pass leaves out."""

    def __len__(self) -> int:
        return len(self.loader)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def __iter__(self) -> Iterator[Any]:
        first, self.skipped = self.skipped, 0
        if first:
            self.loader.load_state_dict(self.loader.state_dict() | {"step": first})
        self.begin()
        try:
            for step, batch in enumerate(self.loader, first):
                self.end_of_dataloader = step == len(self) - 1
                self.real = max(self._own_samples - step * self._batch_size, 0)
                yield batch
        finally:
            self.end()


def _merged(parts: list[Any], counts: list[int]) -> Any:
    """The ranks' results for one step, without their padding and in the order of the records."""

    def in_turn(rows: list[Any]) -> list[Any]:
        own = (each[:count] for each, count in zip(rows, counts, strict=True))
        return [row for row in chain(*zip_longest(*own)) if row is not None]

    first = parts[0]
    if torch.is_tensor(first):
        return torch.stack(in_turn(parts)) if first.ndim else torch.stack(parts)
    if isinstance(first, Mapping):
        return {key: _merged([each[key] for each in parts], counts) for key in first}
    if isinstance(first, list) and first and isinstance(first[0], Mapping):
        return in_turn(parts)  # These are a detector's labels, with a dict for each image.
    if isinstance(first, list | tuple):
        return type(first)(_merged([*items], counts) for items in zip(*parts, strict=True))
    return first


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A `Trainer` whose data sets may be graphs of dali_lab, or exported modules.

    Args:
        collate: As for a loader. By default a graph with boxes gives "detr" batches, and any other
            gives `pixel_values`, with its `mask` or else its `labels` as `labels`.
        loader_options: Further arguments for the loaders, such as `{"cache": "ram"}`.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        *others: Any,
        collate: str | Callable[[dict[str, Any]], Any] | None = None,
        loader_options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        if _is_graph(train_dataset):
            if data_collator is not None:
                raise ValueError("A graph gives whole batches. Pass collate=, not data_collator=.")
            train_dataset = _Records(train_dataset)
        self._collate, self._loader_options = collate, dict(loader_options or {})
        super().__init__(model, args, data_collator, train_dataset, *others, **keywords)

    def _feed(self, graph: Any, batch_size: int, *, is_training: bool) -> _Feed:
        args = self.args
        rank, ranks, on_gpu = args.process_index, args.world_size, args.device.type == "cuda"
        options = {
            "device": "gpu" if on_gpu else "cpu",
            "device_id": args.device.index or 0 if on_gpu else None,
            "seed": args.seed if args.data_seed is None else args.data_seed,
            "num_threads": args.dataloader_num_workers or 4,
            "shuffle": is_training,
            "shard_id": rank,
            "num_shards": ranks,
            "last_batch": "pad" if ranks > 1 else "partial",
        }
        if is_training and args.dataloader_drop_last:
            options["last_batch"] = "drop"
        options |= self._loader_options
        collate = self._collate
        if collate is None:
            has_boxes = "boxes" in graph.loader(batch_size, **options).outputs
            collate = "detr" if has_boxes else _whole_image_inputs
        return _Feed(graph.loader(batch_size, collate=collate, **options), batch_size, rank, ranks)

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, _Records):
            return super().get_train_dataloader()
        return self._feed(self.train_dataset.graph, self._train_batch_size, is_training=True)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, _Feed):
            return super().get_resumed_dataloader(dataloader, num_batches)
        dataloader.skipped = num_batches
        return dataloader

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        given = self.eval_dataset if eval_dataset is None else eval_dataset
        given = self.eval_dataset[given] if isinstance(given, str) else given
        if not _is_graph(given):
            return super().get_eval_dataloader(eval_dataset)
        return self._feed(given, self.args.eval_batch_size, is_training=False)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not _is_graph(test_dataset):
            return super().get_test_dataloader(test_dataset)
        return self._feed(test_dataset, self.args.eval_batch_size, is_training=False)

    def evaluation_loop(self, dataloader: Any, *positional: Any, **keywords: Any) -> Any:
        """Each record counts once. Accelerate's own gathering expects other padding."""

        def gathered(results: Any) -> Any:
            own = send_to_device(results, "cpu"), dataloader.real
            parts, counts = zip(*gather_object([own]), strict=True)
            return _merged([*parts], [*counts])

        usual = self.gather_function  # type: ignore[has-type]
        self.gather_function = gathered if isinstance(dataloader, _Feed) else usual
        try:
            return super().evaluation_loop(dataloader, *positional, **keywords)
        finally:
            self.gather_function = usual
