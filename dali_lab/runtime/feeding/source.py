"""Where Python hands DALI what a batch needs: file names, annotations and draws."""

import copy
import inspect
import itertools
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, types
from nvidia.dali.data_node import DataNode

from ..data.table import Table
from ..plan.batch_plan import Plan, PlannedBatch
from ..plan.planned import Planned
from ..plan.schedule import Samples, Schedule, samples_in, stable_hash, uniform_numbers
from .background import Background
from .decoding import Decoding
from .fetching_ahead import FetchingAhead
from .outline_table import OutlineTable
from .pooled import PooledImages
from .reading import Reading, Record

# The batches that are planned together have up to this many samples, and this many
# numbers in the largest value. More would save little, and would delay a training step.
MOST_SAMPLES_PLANNED = 512
MOST_NUMBERS_PLANNED = 2**21


def batch_numbers(stream: int, count: int, samples: Samples) -> list[NDArray[Any]]:
    return uniform_numbers([stream], [count], samples_in(samples.batches))


class Source:
    """Each draw has a key, and depends on (seed, epoch, record index, key) alone."""

    mask_shrink = 0
    """If set, the output `masks` is one map of objects, this many times smaller."""

    def __init__(
        self,
        schedule: Schedule,
        records: Table | None,
        seed: int,
        shard_id: int = 0,
        num_shards: int = 1,
        first_epoch: int = 0,
        decoding: Decoding | None = None,
    ) -> None:
        if not 0 <= shard_id < num_shards:
            raise ValueError(f"There is no shard {shard_id} among {num_shards}.")
        self.schedule, self.records, self.seed = schedule, records, seed
        self.shard_id, self.num_shards = shard_id, num_shards
        self.first_epoch, self.decoding = first_epoch, decoding or Decoding()
        can_pool = bool(records and records.form.indexed)
        if self.decoding.cache and not can_pool:
            message = f"cache={self.decoding.cache!r} has no effect: it keeps images "
            warnings.warn(f"{message}from the files that dl.read opens.", stacklevel=3)
        self.is_pooled = bool(self.decoding.cache and can_pool)
        """Whether images come through the pool, and not from a decoder in the graph."""
        self.background, self.outlines = Background(), OutlineTable()
        is_fetchable = records and records.form.is_remote and records.storage == "bytes"
        self.fetching = FetchingAhead(self) if is_fetchable else None
        self.images: dict[str, PooledImages] = {}
        self.in_flight: deque[PlannedBatch] = deque(maxlen=1)
        """The latest batches, which DALI may still be working on."""
        self.plan = plan = Plan(self.next_batch)
        self.readings: list[Reading] = []
        self.ahead: dict[tuple[int, int], PlannedBatch] = {}
        self.streams: list[int] = []
        self.counts: list[int] = []
        self.uniform = plan.add(partial(uniform_numbers, self.streams, self.counts), 0)
        self.per_batch = False
        self.failure: Exception | None = None
        """The latest error of a user's operator. DALI passes on only its text."""
        plan.keep(0)

    @property
    def hw_decoder_load(self) -> float | None:
        return self.decoding.hw_decoder_load

    def next_batch(self, info: types.BatchInfo) -> PlannedBatch:
        return self.planned_batch(info.iteration, info.epoch_idx)

    def planned_batch(self, number: int, resets: int) -> PlannedBatch:
        """Raises if a sample of this batch has a bad record, or fails a check."""
        if (number, resets) not in self.ahead:
            self.plan_ahead(number, resets)
        if self.fetching:
            self.fetching.advance(number, resets)
        batch = self.ahead.pop((number, resets))
        for reading in self.readings:
            reading.report_problems(batch)
        if self.plan.checks:
            self.raise_for_failed_check(batch)
        if self.background.tasks:
            self.background.start(batch)
            # A pipeline that runs once, as a preview does, has no next batch.
            if number:
                self.start_early(number + 1, resets)
            self.background.finish(batch)
        for earlier in self.in_flight:
            earlier.prepared.clear()  # DALI has its own reference or copy
        self.in_flight.append(batch)
        return batch

    def start_early(self, number: int, resets: int) -> None:
        """Starts a batch's background work. An error waits for the batch's turn."""
        with suppress(Exception):
            if (number, resets) not in self.ahead:
                self.plan_ahead(number, resets)
            self.raise_for_failed_check(self.ahead[number, resets])
            self.background.start(self.ahead[number, resets])

    def raise_for_failed_check(self, batch: PlannedBatch) -> None:
        values, start, stop, _ = batch
        indices = values[0].indices[start:stop]
        for slot, check, partner in self.plan.checks:
            if not (flags := values[slot][..., start:stop]).all():
                index = int(indices[place := flags.argmin() % len(indices)])
                file = f" ({self.records.file(index)})" if self.records else ""
                reason = f"{check.__name__} encountered: {inspect.getdoc(check)}"
                reason += f" {partner.described(batch, place)}." if partner else ""
                raise RuntimeError(f"Sample {index}{file}: {reason}")

    def failed_at(self, indices: Sequence[int], error: Exception) -> Exception:
        """The error with the names of the samples that an operator was working on."""
        assert self.records
        names = ", ".join(f"{index} ({self.records.file(index)})" for index in indices[:8])
        more = ", ..." if len(indices) > 8 else ""
        self.failure = RuntimeError(f"Sample {names}{more}: {error}")
        return self.failure

    def plan_ahead(self, number: int, resets: int) -> None:
        """Plans this batch, and more of the next ones as the pipeline keeps running."""
        plan, batches = self.plan, [self.schedule(number, resets)]
        size = len(batches[0].indices)
        objects = sum(each.objects_per_record for each in self.readings)
        numbers = max(plan.sample_size, int(plan.row_size * objects))
        samples = min(MOST_SAMPLES_PLANNED, MOST_NUMBERS_PLANNED // numbers)
        count = min(samples // size, number + 1)
        if slow := [each for each in self.readings if not each.is_indexed]:
            count = 1
            coming = (self.schedule(number + n, resets) for n in itertools.count())
            wanted = ([each.indices_for(x) for each in slow] for x in coming)
            slow[0].records.read_ahead(map(np.concatenate, wanted), slow[0].stored)
        batches += [self.schedule(number + n, resets) for n in range(1, count)]
        values = plan.run(Samples(*map(np.concatenate, zip(*batches, strict=True))))
        self.ahead = {
            (number + n, resets): PlannedBatch(values, n * size, (n + 1) * size, {})
            for n in range(len(batches))
        }

    def read(
        self,
        fields: Sequence[str],
        device: str,
        pooled: bool = False,
        whole: bool = True,
    ) -> Record:
        """The fields of each record, with the image decoded on `device`. Images are
        `pooled` for recent partners. Unless the `whole` image is used, `Record.region`
        may decode just its own part of it."""
        assert self.records is not None
        self.is_pooled |= pooled and self.records.form.indexed
        self.is_pooled |= self.decoding.on_host and self.records.storage != "array"
        depth = Pipeline.current().cpu_queue_size + Pipeline.current().gpu_queue_size
        self.in_flight = deque(maxlen=depth + 1)
        weakref.finalize(Pipeline.current(), Source.close, weakref.ref(self)).atexit = False
        record = Record(Reading(self, fields), device, whole)
        # Made here, outside any branch, each field is read or decoded only once.
        eager = [name for name in fields if name != "image" or not self.is_pooled]
        record.update({name: record[name] for name in eager})
        return record

    @staticmethod
    def close(reference: Callable[[], Any]) -> None:
        """Frees threads and images when the pipeline ends. The source itself is part of
        a cycle, which Python may not collect for a long time."""
        if source := reference():
            source.background.close()
            if source.fetching:
                source.fetching.close()
            for batch in (*source.ahead.values(), *source.in_flight):
                batch.prepared.clear()
            for images in source.images.values():
                images.close()

    def images_on(self, device: str) -> PooledImages:
        if device not in self.images:
            self.images[device] = PooledImages(self, device)
        return self.images[device]

    def usable(self, samples: Samples) -> Samples:
        """The samples, with other records in place of those that have gone bad. Only a loader
        knows of any."""
        return samples

    def outputs(self, *nodes: DataNode) -> tuple[DataNode, ...]:
        """Returns the pipeline's outputs. `LoaderSource` lets some bypass DALI."""
        return nodes

    def compare(self, node: str, *values: Any) -> None:
        """Offers a node's results to `verify=True`, which compares them on both
        devices. It does nothing in a pipeline that trains."""

    def seed_of(self, name: str) -> int:
        """A seed for one of DALI's own random operators."""
        return stable_hash(self.seed, self.first_epoch, self.shard_id, name) % 2**31

    def seed_from(self, written: int) -> int:
        """Returns the seed to use for an operator whose node sets `seed`."""
        return written

    def shuffle_seed(self, written: int | None = None) -> int | None:
        """The seed for a reader's `shuffle_after_epoch`."""
        return written

    def reader_shard(self, shard_id: int, num_shards: int) -> tuple[int, int]:
        """The shard for a reader whose node sets these arguments. They hold only if the
        pipeline is not sharded."""
        if self.num_shards == 1:
            return shard_id, num_shards
        if num_shards not in (1, self.num_shards):
            raise ValueError(
                f"A reader has num_shards={num_shards} written on it, and there are "
                f"{self.num_shards} shards. Clear its shard_id and num_shards."
            )
        return self.shard_id, self.num_shards

    def user_source(self, given: Any, **_settings: Any) -> Any:
        """The `source` of one of the user's `fn.external_source`, with its settings."""
        return given

    def draw(
        self,
        key: str,
        shape: tuple[int, ...],
        convert: Callable[[NDArray[np.float64]], NDArray[Any]],
    ) -> DataNode:
        """`convert` turns a batch of uniform numbers of `shape` into values."""
        # Without records, each shard has different samples at the same index, so the
        # shard id is part of the seed.
        shard = 0 if self.records or self.per_batch else self.shard_id
        stream, size = stable_hash(self.seed, key, shard), int(np.prod(shape))
        if self.per_batch:
            number, uniform = 0, self.plan.add(partial(batch_numbers, stream, size), 0)
        else:
            number, uniform = len(self.streams), self.uniform
            self.streams.append(stream)
            self.counts.append(size)
        example = convert(np.zeros((1, *shape)))
        axes = (*range(1, example.ndim), 0)

        def values(uniform: Sequence[NDArray[np.float64]]) -> NDArray[Any]:
            return convert(uniform[number].reshape(-1, *shape)).transpose(axes).copy()

        return Planned(example.transpose(axes), self.plan, self.plan.add(values, uniform))

    def batches(self) -> Self:
        """The same source, but each draw depends on (seed, epoch, step, key) alone."""
        source = copy.copy(self)
        source.per_batch = True
        return source
