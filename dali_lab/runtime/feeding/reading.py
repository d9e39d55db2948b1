"""Brings the fields of records into a pipeline, from the index or one by one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert
from nvidia.dali.tensors import TensorListCPU

from dali_lab.runtime.data.indexed import report_problems, span_in, take_records
from dali_lab.runtime.devices import decoder_device, to_device
from dali_lab.runtime.feeding.decoding import Decoding
from dali_lab.runtime.feeding.image_cache import cache_budget, named_file_sizes
from dali_lab.runtime.plan.array_ops import cast
from dali_lab.runtime.plan.batch_plan import Plan, PlannedBatch, as_tensor_list, row_set
from dali_lab.runtime.plan.planned import Planned
from dali_lab.runtime.plan.schedule import Numbers, Samples
from dali_lab.runtime.storage.columns import (
    OBJECT_COUNT,
    Columns,
    as_columns,
    row_shape,
)
from dali_lab.runtime.storage.records import (
    IMAGE_EXTENT,
    PLANNED_FIELDS,
    SOURCE_FIELDS,
    Records,
    has_object_rows,
)


class Record(dict[str, DataNode]):
    """The fields of each record of a batch."""

    extent: DataNode
    """The image's (width, height), which takes no decoding."""
    device = "cpu"
    """Where the image is decoded."""
    is_uint8 = False
    decode: Callable[..., DataNode] | None = None

    @do_not_convert
    def region(self, start: DataNode, end: DataNode) -> DataNode:
        """Crops the image from `start` to `end`, both (x, y). If `decode` is set, only
        that region is decoded."""
        if self.is_uint8 and self.device == "cpu" and not self.decode:
            # The CPU pastes whole rows, which is ten times as fast as its slice.
            size = cast((end - start)[::-1], "int32")
            return fn.multi_paste(
                self["image"],
                output_size=size,
                in_anchors=cast(start[::-1], "int32")[newaxis],
                shapes=size[newaxis],
            )
        cut = self.decode or partial(fn.slice, self["image"])
        return cut(start=cast(start, "int32"), end=cast(end, "int32"), axis_names="WH")


def can_cache(records: Records | None) -> bool:
    return bool(records and records.storage == "path" and not records.form.channels)


def as_batch(values: Any, layout: str) -> Any:
    """Converts a batch of raw column values to DALI's fastest input form."""
    if isinstance(values, np.ndarray):  # the system reads a path up to its first zero
        return TensorListCPU(values.view(np.uint8).reshape(len(values), -1))
    if isinstance(values[0], bytes):
        return as_tensor_list([np.frombuffer(each, np.uint8) for each in values])
    return as_tensor_list(values, layout) if values[0].ndim else np.array(values)


def unchanged_since_indexing(encoded: DataNode, size: DataNode) -> DataNode:
    """Fails for a file whose size is no longer that in the index."""
    return fn.reshape(encoded, size)


class Reading:
    """Reads one record per sample. `samples` is the plan slot with their indices."""

    def __init__(
        self,
        records: Any,
        plan: Plan,
        fields: Sequence[str],
        decoding: Decoding,
        found: dict[object, dict[str, Any]],
        samples: int = 0,
    ) -> None:
        if missing := set(fields) - {
            "index",
            "sources",
            *SOURCE_FIELDS,
            *records.fields,
        }:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")
        self.records, self.plan, self.decoding = records, plan, decoding
        self.fields, self.found, self.samples = fields, found, samples
        self.feeds: dict[str, DataNode] = {}
        self.stored = [name for name in fields if name in records.fields]
        self.index: Columns | None = records.index_for(self.stored)
        self.objects_per_record = self.index[OBJECT_COUNT].mean() if self.index else 0
        self.columns = plan.add(self.columns_of, samples)
        self.rows = plan.add(lambda found: row_set(found[OBJECT_COUNT]), self.columns)
        plan.keep(samples)

    def columns_of(self, samples: Samples) -> Columns:
        records = self.records
        if self.index:
            kinds = {name: records.fields[name] for name in self.stored}
            return take_records(self.index, kinds, samples.indices)
        found = [self.unindexed(index) for index in samples.indices.tolist()]
        return as_columns(records, found, self.stored)

    def unindexed(self, index: int) -> dict[str, Any]:
        wanted = (*self.stored, IMAGE_EXTENT)
        if (index, wanted) not in self.found:
            self.found[index, wanted] = self.records.record(index, wanted)
        return self.found[index, wanted]

    def indices_for(self, samples: Samples) -> Numbers:
        """The records that it may read for these samples."""
        return samples.indices

    def indices_in(self, batch: PlannedBatch) -> Numbers:
        return np.asarray(batch.values[self.samples].indices[batch.start : batch.stop])

    def report_problems(self, batch: PlannedBatch) -> None:
        if self.index:
            report_problems(self.index, self.indices_in(batch))

    def read_ahead(self, batches: Iterable[Numbers]) -> None:
        self.records.read_ahead(batches, (*self.stored, IMAGE_EXTENT))

    def record(self, device: str, whole: bool) -> Record:
        record = Record({x: self.field(x) for x in self.fields if x != "image"})
        if "image" in self.fields:
            record["image"] = self.image(device)
        return self.completed(record, device, whole)

    def completed(self, record: Record, device: str, whole: bool) -> Record:
        record.extent = self.planned(IMAGE_EXTENT, np.ones((2, 1), np.float32))
        records, record.device = self.records, device
        record.is_uint8 = np.dtype(records.fields["image"][0]) == np.uint8
        is_plain = records.storage != "array" and not records.form.channels
        if is_plain and not whole and not (self.decoding.caches and can_cache(records)):
            record.decode = lambda **window: fn.decoders.image_slice(
                self.encoded("image"), **self.decoder_options(device), **window
            )
        return record

    def planned(self, name: str, example: NDArray[Any], rows: int | None = None) -> Any:
        axes = (*range(1, example.ndim), 0)
        slot = self.plan.add(
            lambda found: found[name].transpose(axes).copy(), self.columns
        )
        return Planned(example, self.plan, slot, rows)

    def fed(self, name: str, layout: str = "") -> DataNode:
        def part(batch: PlannedBatch) -> Any:
            return as_batch(batch.values[slot][batch.start : batch.stop], layout)

        if name not in self.feeds:
            self.plan.keep(slot := self.plan.add(itemgetter(name), self.columns))
            self.feeds[name] = self.plan.feed(part, layout)
        return self.feeds[name]

    def field(self, name: str) -> DataNode:
        records, plan = self.records, self.plan
        if name == "source_size" and name not in records.fields:
            extent = self.planned(IMAGE_EXTENT, np.ones((2, 1), np.float32))
            return cast(extent[::-1], "int32")
        if name == "sources" and name not in records.fields:
            slot = plan.add(itemgetter(0), self.samples)
            rows = plan.add(lambda indices: row_set(np.ones_like(indices)), slot)
            return Planned(np.zeros(1, np.int64), plan, slot, rows)
        if name not in records.fields:
            slot = plan.add(itemgetter(0), self.samples)
            slot = slot if name == "index" else plan.add(records.source_ids, slot)
            return Planned(np.zeros(1, np.int64), plan, slot)
        dtype, rank = kind = records.fields[name]
        if name in PLANNED_FIELDS:
            example = np.ones((*row_shape(records, name), 1), dtype)
            return self.planned(
                name, example, self.rows if has_object_rows(name, kind) else None
            )
        if name == "mask" and self.index:
            return self.decoded_mask(self.index)
        return self.fed(name, "HWC" if name.startswith("image_") and rank == 3 else "")

    def encoded(self, name: str) -> DataNode:
        """The bytes of each record's "image" or "mask"."""
        if self.records.storage == "path":
            encoded = fn.io.file.read(self.fed(name))
            if not self.index:
                return encoded
            size = self.planned(f"{name} size", np.ones(1, np.int64))
            return unchanged_since_indexing(encoded, cast(size, "int32")[newaxis])
        if not self.index:
            return self.fed(name)
        self.plan.keep(self.columns)

        def read_spans(batch: PlannedBatch) -> Any:
            columns, places = batch.values[self.columns], range(batch.start, batch.stop)
            return as_batch([span_in(columns, name, n).read() for n in places], "")

        return self.plan.feed(read_spans)

    def decoded_mask(self, index: Columns) -> DataNode:
        """The CPU decodes it, since a GPU has no decoder for PNG."""
        encoded, table = self.encoded("mask"), index["mask table"]
        if (index["mask scale"] > 1).all():
            ids, table = fn.decoders.image(encoded, output_type=types.GRAY), table[:256]
        else:
            ids = fn.decoders.image(encoded, output_type=types.GRAY, dtype=types.UINT16)
            scale = self.planned("mask scale", np.ones(1, np.float32))
            ids = fn.cast(ids / scale, dtype=types.INT32)
        keys = np.arange(len(table))
        if (table == keys).all():
            labels = fn.cast(ids, dtype=types.INT32)
        else:
            values = table.astype(float).tolist()
            labels = fn.lookup_table(
                ids, keys=keys.tolist(), values=values, dtype=types.INT32
            )
        return fn.reshape(fn.squeeze(labels, axes=[2]), layout="")

    def decoder_options(self, device: str) -> dict[str, Any]:
        load = {"hw_decoder_load": self.decoding.hw_decoder_load}
        return {"device": decoder_device(device), **(load if device == "gpu" else {})}

    def image(self, device: str) -> DataNode:
        records = self.records
        if records.storage == "array":
            return to_device(self.fed("image", "HWC"), device)
        if records.form.channels:  # Only the CPU's decoder takes any number of bands.
            dtype = types.to_dali_type(np.dtype(records.fields["image"][0]))
            native = {"output_type": types.ANY_DATA, "dtype": dtype}
            return to_device(fn.decoders.image(self.encoded("image"), **native), device)
        if self.decoding.caches and can_cache(records):
            return self.cached_image(self.decoder_options(device))
        return fn.decoders.image(self.encoded("image"), **self.decoder_options(device))

    def cached_image(self, options: dict[str, Any]) -> DataNode:
        budget = cache_budget(self.decoding.device_id, self.decoding.cache_size)
        if (sizes := self.decoding.file_sizes) is None:
            sizes = named_file_sizes(self.records.whole_index(), budget)
            self.decoding.file_sizes = sizes
        named = self.plan.feed(lambda batch: sizes(self.indices_in(batch).tolist()))
        encoded = unchanged_since_indexing(fn.io.file.read(self.fed("image")), named)
        return fn.decoders.image(
            encoded, **options, cache_size=budget, cache_type="threshold"
        )
