"""The loader: a pipeline, one epoch at a time."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from nvidia.dali import Pipeline

from dali_lab.runtime.collating import (
    PlannedOutput,
    collated,
    detection_pairs,
    tensor_converter,
)
from dali_lab.runtime.decoding import Decoding
from dali_lab.runtime.devices import choose_device
from dali_lab.runtime.indexed import IndexedRecords
from dali_lab.runtime.memory import pool_host_memory, release_freed_memory
from dali_lab.runtime.prefetching import (
    Delivery,
    LoaderSource,
    PipelineOptions,
    Prefetcher,
)
from dali_lab.runtime.ranks import choose_shard, local_device_id
from dali_lab.runtime.records import BadDataError
from dali_lab.runtime.schedule import endless_stream, padded_epochs

# Looking at this many files takes under a millisecond on a local disk.
FILES_CHECKED_EACH_EPOCH = 256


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

    One pipeline serves all epochs. Only a stateful one is built again for each.
    """

    def __init__(
        self,
        recipe: Recipe,
        records: IndexedRecords | None,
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
        annotations: str,
        options: Mapping[str, Any],
        **decoding: Any,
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
        if annotations not in ("cpu", "gpu"):
            raise ValueError(f"annotations is 'cpu' or 'gpu', not {annotations!r}.")
        pool_host_memory()
        self._recipe, self._records, self._collate = recipe, records, collate
        self._shard, shards, from_rank = choose_shard(shard_id, num_shards)
        gpu = local_device_id() if isinstance(device_id, str) else device_id
        self._device, gpu = choose_device(device, gpu, recipe.gpu_only, depth=2)
        self._decoding = Decoding(self._device, gpu, num_threads, **decoding)
        self._options = {"num_threads": num_threads, "device_id": gpu}
        self._options |= PipelineOptions(options)
        self._choose_delivery(framework, annotations == self._device == "gpu")
        self._prefetcher: Prefetcher | None = None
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
        if state["seed"] != self._seed:
            self._prefetcher = None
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
        if self._drop_stale_index(FILES_CHECKED_EACH_EPOCH):
            self._prefetcher = None
        own = self._build(epoch) if self._recipe.stateful else None
        start = 0 if own else first
        steps = (
            itertools.count(start) if self._total is None else range(start, len(self))
        )
        for step in steps:
            try:
                outputs = own.next_outputs() if own else self._outputs_at(epoch, step)
            except StopIteration:
                return
            if step >= first:
                self._position = (epoch, step + 1)
                yield self._batch(outputs, step)

    def _outputs_at(self, epoch: int, step: int) -> dict[str, Any]:
        """From the pipeline that the epochs share, which is kept unless it fails."""
        prefetcher, self._prefetcher = self._prefetcher or self._build(epoch), None
        try:
            prefetcher.seek(epoch, step)
        except RuntimeError:  # in a batch that nobody asked for
            return self._outputs_at(epoch, step)
        try:
            outputs = prefetcher.next_outputs()
        except RuntimeError:
            if self._drop_stale_index():
                return self._outputs_at(epoch, step)
            raise
        self._prefetcher = prefetcher
        return outputs

    def _drop_stale_index(self, most_files: int | None = None) -> bool:
        stale = self._records is not None and self._records.drop_stale_index(most_files)
        if stale and self._decoding.caches:
            raise BadDataError(
                "The data's files have changed, and cache='gpu' would give the old "
                "images. Delete the loaders on this GPU, and make them again."
            )
        return stale

    def _choose_delivery(self, framework: str, to_gpu: bool) -> None:
        options, names = self._options, self._recipe.outputs
        executor = ("exec_dynamic", "exec_async", "exec_pipelined")
        reuses_outputs = any(options.get(name) is False for name in executor)
        reuses_outputs |= isinstance(options.get("prefetch_queue_depth"), dict)
        if reuses_outputs and self._device == "gpu":
            raise ValueError(
                "On a GPU the loader needs DALI's default executor, because the others "
                "overwrite batches that are still in use. Use build() for those."
            )
        to_gpu &= framework != "numpy"
        moved = [name for name in (*names, "count") if to_gpu and name != "index"]
        padded = self._recipe.ragged if self._collate == "padded" else ()
        # These options describe every output, so DALI has to see them all.
        described = {"output_dtype", "output_ndim", "output_layout"} & set(options)
        direct = not described and (framework == "torch" or not to_gpu)
        self._delivery = Delivery(names, padded, moved, direct)
        gpu = f"cuda:{options['device_id']}" if to_gpu else None
        self._convert = tensor_converter(framework, reuses_outputs)
        self._convert_to_gpu = tensor_converter(framework, torch_device=gpu)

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
        readers = self._build(0).pipeline.reader_meta().values()
        return min((reader["epoch_size"] for reader in readers), default=None)

    def _own(self, total: int) -> int:
        """How many of the samples are this shard's. DALI's readers cut, and we deal."""
        shard, shards = self._shard, self._shards
        if self._records is None:
            return total * (shard + 1) // shards - total * shard // shards
        return len(range(shard, total, shards))

    def _build(self, epoch: int) -> Prefetcher:
        release_freed_memory()
        recipe, records, size = self._recipe, self._records, self._batch_size
        shard, schedule = (self._shard, self._shards), endless_stream(size)
        if records is not None:
            schedule = padded_epochs(
                len(records), size, self._seed, self._shuffle, *shard
            )
        steps = None if recipe.stateful or self._total is None else len(self)
        settings = (records, self._seed, *shard, epoch, self._decoding)
        source = LoaderSource(schedule, steps, self._delivery, *settings)
        options = {"batch_size": size, "seed": source.seed_of(""), **self._options}
        return Prefetcher(
            source, recipe.define(source, self._device, *recipe.arguments, **options)
        )

    def _batch(self, outputs: Mapping[str, Any], step: int) -> Any:
        """The pipeline always gives full batches, so the padding is cut off here."""
        made = (len(x) for x in outputs.values() if not isinstance(x, PlannedOutput))
        size = real = next(made, self._batch_size)
        if self._total is not None:
            real = min(size, self._own(self._total) - step * self._batch_size)
        count = size if self._last_batch == "pad" else real
        lists = () if self._collate == "padded" else self._recipe.ragged
        batch = {}
        for name, output in outputs.items():
            moved = name in self._delivery.to_gpu
            convert = self._convert_to_gpu if moved else self._convert
            batch[name] = collated(output, count, name not in lists, convert)
        if self._last_batch == "pad":
            batch["is_padding"] = self._convert(np.arange(size) >= real)
        if self._collate == "torchvision":
            return detection_pairs(batch, outputs["image"].layout())
        return batch
