"""Where Python hands DALI what a batch needs: file names, annotations and draws."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert
from nvidia.dali.tensors import TensorListCPU

from dali_lab.runtime.array_ops import cast
from dali_lab.runtime.columns import (
    FILE_SIZE,
    OBJECT_COUNT,
    Columns,
    as_columns,
    row_shape,
)
from dali_lab.runtime.decoding import Decoding
from dali_lab.runtime.devices import decoder_device, to_device
from dali_lab.runtime.image_cache import cache_budget, named_file_sizes
from dali_lab.runtime.indexed import IndexedRecords, report_problems, take_records
from dali_lab.runtime.plan import Plan, PlannedBatch, as_tensor_list, row_set
from dali_lab.runtime.planned import Planned
from dali_lab.runtime.records import IMAGE_EXTENT, PLANNED_FIELDS, Records
from dali_lab.runtime.schedule import Samples, Schedule, stable_hash, uniform_numbers

# The batches that are planned together have up to this many samples, and this many
# numbers in the largest value. More would save little, and would delay a training step.
MOST_SAMPLES_PLANNED = 512
MOST_NUMBERS_PLANNED = 2**21


class Record(dict[str, DataNode]):
    """The fields of each record of a batch."""

    extent: DataNode
    """The image's (width, height), which takes no decoding."""
    decode: Callable[..., DataNode] | None = None

    @do_not_convert
    def region(self, start: DataNode, end: DataNode) -> DataNode:
        """The image from one (x, y) to another. Decodes no more, where that saves."""
        cut = self.decode or partial(fn.slice, self["image"])
        return cut(start=cast(start, "int32"), end=cast(end, "int32"), axis_names="WH")


def as_batch(values: Any, layout: str) -> Any:
    """A part of a column that is not planned, in the form that DALI takes fastest."""
    if isinstance(values, np.ndarray):  # the system reads a path up to its first zero
        return TensorListCPU(values.view(np.uint8).reshape(len(values), -1))
    if isinstance(values[0], bytes):
        return [np.frombuffer(each, np.uint8) for each in values]
    return as_tensor_list(values, layout) if values[0].ndim else np.array(values)


def unchanged_since_indexing(encoded: DataNode, size: DataNode) -> DataNode:
    """Fails for a file whose size is no longer that in the index."""
    return fn.reshape(encoded, size)


class Source:
    """Each draw has a key, and depends on (seed, epoch, record index, key) alone."""

    def __init__(
        self,
        schedule: Schedule,
        records: Records | None,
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
        self.caches = self.decoding.caches and getattr(records, "storage", "") == "path"
        if self.decoding.caches and not self.caches:
            message = (
                "cache='gpu' has no effect: it keeps image files that dl.read opens."
            )
            warnings.warn(message, stacklevel=3)
        self.plan = plan = Plan(self.next_batch)
        self.index: Columns | None = None
        self.reads_each_record = False
        self.objects_per_record = 0.0
        self.ahead: dict[tuple[int, int], PlannedBatch] = {}
        self.streams: list[int] = []
        self.counts: list[int] = []
        self.uniform = plan.add(partial(uniform_numbers, self.streams, self.counts), 0)
        plan.keep(0)

    def next_batch(self, info: types.BatchInfo) -> PlannedBatch:
        return self.planned_batch(info.iteration, info.epoch_idx)

    def planned_batch(self, number: int, resets: int) -> PlannedBatch:
        """Raises if a sample of this batch has a bad record, or fails a check."""
        if (number, resets) not in self.ahead:
            self.plan_ahead(number, resets)
        batch = values, start, stop = self.ahead.pop((number, resets))
        indices = values[0].indices[start:stop]
        if self.index:
            report_problems(self.index, indices)
        for slot, check in self.plan.checks:
            if not (flags := values[slot][..., start:stop]).all():
                index = int(indices[flags.argmin() % len(indices)])
                file = f" ({self.records.file(index)})" if self.records else ""
                reason = f"{check.__name__} encountered: {inspect.getdoc(check)}"
                raise RuntimeError(f"Sample {index}{file}: {reason}")
        return batch

    def plan_ahead(self, number: int, resets: int) -> None:
        """Plans this batch, and more of the next ones as the pipeline keeps running."""
        plan, batches = self.plan, [self.schedule(number, resets)]
        size = len(batches[0].indices)
        numbers = max(plan.sample_size, int(plan.row_size * self.objects_per_record))
        samples = min(MOST_SAMPLES_PLANNED, MOST_NUMBERS_PLANNED // numbers)
        count = 1 if self.reads_each_record else min(samples // size, number + 1)
        batches += [self.schedule(number + n, resets) for n in range(1, count)]
        values = plan.run(Samples(*map(np.concatenate, zip(*batches, strict=True))))
        self.ahead = {
            (number + n, resets): PlannedBatch(values, n * size, (n + 1) * size)
            for n in range(len(batches))
        }

    @do_not_convert
    def read(self, fields: Sequence[str], device: str, whole: bool = True) -> Record:
        """The fields of each record, with the image decoded on `device`. Unless the
        `whole` image is used, `Record.region` decodes its own part of it."""
        records, plan = self.records, self.plan
        assert records is not None
        if missing := set(fields) - {"index", *records.fields}:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")
        stored = [name for name in fields if name != "index"]
        columns = plan.add(self.column_reader(records, stored), 0)
        rows = plan.add(lambda found: row_set(found[OBJECT_COUNT]), columns)

        def planned(name: str, example: NDArray[Any], rows: int | None) -> DataNode:
            axes = (*range(1, example.ndim), 0)
            slot = plan.add(lambda found: found[name].transpose(axes).copy(), columns)
            return Planned(example, plan, slot, rows)

        def field(name: str) -> DataNode:
            if name == "index":
                return Planned(np.zeros(1, np.int64), plan, plan.add(itemgetter(0), 0))
            dtype, rank = records.fields[name]
            if name in PLANNED_FIELDS:
                example = np.ones((*row_shape(records, name), 1), dtype)
                return planned(name, example, rows if rank else None)
            picture = name.partition("_")[0] == "image" and rank == 3
            encoded = name == "image" and records.storage != "array"
            layout = "HWC" if picture and not encoded else ""
            plan.keep(slot := plan.add(itemgetter(name), columns))
            return plan.feed(
                lambda b: as_batch(b.values[slot][b.start : b.stop], layout), layout
            )

        record = Record({name: field(name) for name in fields})
        if "image" not in fields:
            return record
        record.extent = planned(IMAGE_EXTENT, np.ones((2, 1), np.float32), None)
        image = record["image"]
        if records.storage == "array":
            record["image"] = to_device(image, device)
            return record
        options: dict[str, Any] = {"device": decoder_device(device)}
        cache: dict[str, Any] = {}
        if records.storage == "path":
            image = fn.io.file.read(image)
        if self.caches:
            budget = cache_budget(self.decoding.device_id, self.decoding.cache_size)
            cache = {"cache_size": budget, "cache_type": "threshold"}
            image = unchanged_since_indexing(image, self.named_sizes(budget))
        elif self.index:
            size = planned(FILE_SIZE, np.ones(1, np.int64), None)
            image = unchanged_since_indexing(image, cast(size, "int32")[newaxis])
        if device == "gpu":
            options["hw_decoder_load"] = self.decoding.hw_decoder_load
        record["image"] = fn.decoders.image(image, **options, **cache)
        if not whole and not cache:  # the cache holds only whole images
            record.decode = partial(fn.decoders.image_slice, image, **options)
        return record

    def named_sizes(self, budget: int) -> DataNode:
        assert isinstance(self.records, IndexedRecords)
        sizes = named_file_sizes(self.records.index_for(["image"]) or {}, budget)
        return self.plan.feed(
            lambda batch: sizes(
                batch.values[0].indices[batch.start : batch.stop].tolist()
            )
        )

    def column_reader(
        self, records: Records, fields: Sequence[str]
    ) -> Callable[[Samples], Columns]:
        """Takes the columns from the index, or else reads the records one by one."""
        if isinstance(records, IndexedRecords) and (index := records.index_for(fields)):
            self.index, self.objects_per_record = index, index[OBJECT_COUNT].mean()
            kinds = {name: records.fields[name] for name in fields}
            return lambda samples: take_records(index, kinds, samples.indices)
        self.reads_each_record, wanted = True, (*fields, IMAGE_EXTENT)

        def read_each(samples: Samples) -> Columns:
            found = [records.record(n, wanted) for n in samples.indices.tolist()]
            return as_columns(records, found, fields)

        return read_each

    @do_not_convert
    def outputs(self, *nodes: DataNode) -> tuple[DataNode, ...]:
        """What the pipeline function returns. A loader takes some past DALI."""
        return nodes

    @do_not_convert
    def seed_of(self, name: str) -> int:
        """A seed for one of DALI's own random operators."""
        return stable_hash(self.seed, self.first_epoch, self.shard_id, name) % 2**31

    @do_not_convert
    def seed_from(self, written: int) -> int:
        """The seed for an operator that has one written on its node."""
        return written

    @do_not_convert
    def shuffle_seed(self, written: int | None = None) -> int | None:
        """The seed for a reader's `shuffle_after_epoch`."""
        return written

    @do_not_convert
    def reader_shard(self, shard_id: int, num_shards: int) -> tuple[int, int]:
        """The shard of a reader that has these written on its node."""
        if self.num_shards > 1 and (shard_id, num_shards) != (
            self.shard_id,
            self.num_shards,
        ):
            warnings.warn(
                f"A reader reads shard {shard_id} of {num_shards}, as written on it, "
                f"and not {self.shard_id} of {self.num_shards}.",
                stacklevel=2,
            )
        return shard_id, num_shards

    @do_not_convert
    def user_source(self, given: Any, **_settings: Any) -> Any:
        """The `source` of one of the user's `fn.external_source`, with its settings."""
        return given

    @do_not_convert
    def draw(
        self,
        key: str,
        shape: tuple[int, ...],
        convert: Callable[[NDArray[np.float64]], NDArray[Any]],
    ) -> DataNode:
        """`convert` turns a batch of uniform numbers of `shape` into values."""
        # The places in two shards' streams are not the same records.
        stream = stable_hash(self.seed, key, 0 if self.records else self.shard_id)
        number = len(self.streams)
        self.streams.append(stream)
        self.counts.append(int(np.prod(shape)))
        example = convert(np.zeros((1, *shape)))
        axes = (*range(1, example.ndim), 0)

        def values(uniform: Sequence[NDArray[np.float64]]) -> NDArray[Any]:
            return convert(uniform[number].reshape(-1, *shape)).transpose(axes).copy()

        slot = self.plan.add(values, self.uniform)
        return Planned(example.transpose(axes), self.plan, slot)
