"""The loader: a pipeline, one epoch at a time."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from nvidia.dali import Pipeline

from dali_lab.runtime.collating import (
    collated,
    detection_pairs,
    tensor_converter,
    with_padded_objects,
)
from dali_lab.runtime.devices import choose_device
from dali_lab.runtime.memory import pool_host_memory, release_freed_memory
from dali_lab.runtime.ranks import choose_shard, local_device_id
from dali_lab.runtime.records import Records
from dali_lab.runtime.schedule import endless_stream, one_epoch
from dali_lab.runtime.source import Source
from dali_lab.runtime.tensors import explain


class Recipe(NamedTuple):
    """What a loader has to know of a pipeline function."""

    define: Callable[..., Pipeline]
    outputs: Sequence[str]
    ragged: Sequence[str] = ()
    """The outputs with one row for each object."""
    arguments: Sequence[Any] = ()
    gpu_only: Sequence[str] = ()
    stateful: bool = False
    """Whether a batch depends on those before it, as with DALI's random operators."""


class Loader:
    """Each pass is one epoch, with a shuffle and draws of its own.

    Every pass builds its own pipeline, so one that is left early leaves nothing behind.
    """

    def __init__(
        self,
        recipe: Recipe,
        records: Records | None,
        batch_size: int,
        *,
        framework: str,
        last_batch: str,
        collate: str,
        device: str,
        device_id: int | str | None,
        num_threads: int,
        seed: int,
        shuffle: bool,
        shard_id: int | str,
        num_shards: int | str,
    ) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
        if last_batch not in ("auto", "partial", "drop", "pad"):
            raise ValueError(
                f"last_batch is auto, partial, drop or pad: {last_batch!r}"
            )
        if collate not in ("list", "padded", "torchvision"):
            raise ValueError(f"collate is list, padded or torchvision: {collate!r}")
        if collate == "torchvision" and (
            framework != "torch" or "image" not in recipe.outputs
        ):
            raise ValueError("collate='torchvision' needs torch, and an image output.")
        pool_host_memory()
        self._recipe, self._records, self._collate = recipe, records, collate
        self._convert = tensor_converter(framework)
        self._shard, shards, from_rank = choose_shard(shard_id, num_shards)
        gpu = local_device_id() if isinstance(device_id, str) else device_id
        self._device, gpu = choose_device(device, gpu, recipe.gpu_only, depth=2)
        self._options = {"num_threads": num_threads, "device_id": gpu}
        self._seed, self._shuffle = seed, shuffle
        self._batch_size, self._shards = batch_size, shards
        if last_batch == "auto":  # a rank with fewer steps would leave the rest waiting
            last_batch = "pad" if from_rank else "partial"
        self._last_batch = last_batch
        self._next_epoch = 0
        self._resume_at: int | None = None
        self._position = (0, 0)
        self._total = self._count_samples()

    @property
    def epoch(self) -> int:
        """The epoch of the pass in progress, which `graph.run` needs for a replay."""
        return self._position[0]

    @property
    def sampler(self) -> Self:
        """Where Lightning, and loops written for a DataLoader, look for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass. A loaded state of that epoch still holds."""
        if self._resume_at is not None and epoch == self._position[0]:
            self._next_epoch, self._resume_at = self._position
        else:
            self._next_epoch, self._resume_at, self._position = epoch, None, (epoch, 0)

    def state_dict(self) -> dict[str, Any]:
        """Plain data, the same on every rank."""
        epoch, step = self._position
        return {"version": 1, "epoch": epoch, "step": step, **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass gives the batches that would have followed the saved one."""
        if state.get("version") != 1:
            raise ValueError("This is not the state of a loader of this version.")
        for key, value in self._settings().items():
            if key != "seed" and state[key] != value:
                raise ValueError(f"The state has {key}={state[key]}, not {value}.")
        self._seed, self._position = state["seed"], (state["epoch"], state["step"])
        self._next_epoch, self._resume_at = self._position
        if self._total is not None and state["step"] >= len(self):
            self._next_epoch, self._resume_at = state["epoch"] + 1, 0

    def __len__(self) -> int:
        if self._total is None:
            raise TypeError("The length of an external source is not known.")
        if self._last_batch == "drop":
            return self._total // self._shards // self._batch_size
        longest = len(range(0, self._total, self._shards))
        samples = longest if self._last_batch == "pad" else self._own(self._total)
        return len(range(0, samples, self._batch_size))

    def __iter__(self) -> Iterator[Any]:
        epoch, first = self._next_epoch, self._resume_at or 0
        self._next_epoch, self._resume_at = epoch + 1, None
        self._position = (epoch, first)
        start = 0 if self._recipe.stateful else first
        release_freed_memory()
        pipeline = self._pipeline(epoch, start)
        steps = (
            itertools.count(start) if self._total is None else range(start, len(self))
        )
        for step in steps:
            try:
                outputs = pipeline.run()
            except StopIteration:
                return
            except RuntimeError as error:
                explain(error)
                raise
            if step >= first:
                self._position = (epoch, step + 1)
                yield self._batch(outputs, step)

    def _settings(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "shuffle": self._shuffle,
            "batch_size": self._batch_size,
            "num_shards": self._shards,
            "last_batch": self._last_batch,
            "samples": self._total,
        }

    def _count_samples(self) -> int | None:
        if self._records is not None:
            return len(self._records)
        if self._recipe.arguments:  # building would take samples from the user's source
            return None
        readers = self._pipeline(0, 0).reader_meta().values()
        return min((reader["epoch_size"] for reader in readers), default=None)

    def _own(self, total: int) -> int:
        """How many of the samples are this shard's. DALI's readers cut, and we deal."""
        shard, shards = self._shard, self._shards
        if self._records is None:
            return total * (shard + 1) // shards - total * shard // shards
        return len(range(shard, total, shards))

    def _pipeline(self, epoch: int, start: int) -> Pipeline:
        recipe, size, shard = (
            self._recipe,
            self._batch_size,
            (self._shard, self._shards),
        )
        schedule = endless_stream(size, epoch)
        if self._records is not None:
            order = (self._seed, self._shuffle, *shard)
            schedule = one_epoch(len(self._records), size, epoch, start, *order)
        source = Source(schedule, self._records, self._seed, *shard, epoch)
        define, arguments = recipe.define, (source, self._device, *recipe.arguments)
        if self._collate == "padded" and recipe.ragged:
            arguments = (define, recipe.outputs, recipe.ragged, arguments)
            define = with_padded_objects
        return define(
            *arguments, batch_size=size, seed=source.seed_of(""), **self._options
        )

    def _batch(self, outputs: Sequence[Any], step: int) -> Any:
        """The pipeline always gives full batches, so the padding is cut off here."""
        size = real = len(outputs[0])
        if self._total is not None:
            real = min(size, self._own(self._total) - step * self._batch_size)
        count = size if self._last_batch == "pad" else real
        named = dict(zip([*self._recipe.outputs, "count"], outputs, strict=False))
        lists = () if self._collate == "padded" else self._recipe.ragged
        batch = {
            name: collated(output, count, name not in lists, self._convert)
            for name, output in named.items()
        }
        if self._last_batch == "pad":
            batch["is_padding"] = self._convert(np.arange(size) >= real)
        if self._collate == "torchvision":
            return detection_pairs(batch, named["image"].layout())
        return batch
