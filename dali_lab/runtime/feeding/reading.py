"""Brings the fields of records into a pipeline, from the index or one by one."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode

from ..data.indexed import report_problems, span_in, take_records
from ..data.storage.columns import OBJECT_COUNT, Columns, as_columns, row_shape
from ..data.storage.records import (
    IMAGE_EXTENT,
    OUTLINE_POINTS,
    OUTLINES,
    PLANNED_FIELDS,
    SOURCE_FIELDS,
    has_object_rows,
)
from ..devices import to_device
from ..errors import DataError
from ..plan.array_ops import cast
from ..plan.batch_plan import PlannedBatch, row_set
from ..plan.planned import Planned
from ..plan.schedule import Numbers, Samples
from .decoder import as_batch, decoded_image, unchanged_since_indexing


class Record(dict[str, DataNode]):
    """The fields of each record of a batch. A missing one is read on demand."""

    def __init__(self, reading: Any, device: str, whole: bool) -> None:
        """`device` is where the image goes. Unless the `whole` image is used, `region`
        decodes just its own part on a CPU."""
        records, self.reading, self.device = reading.records, reading, device
        self.extent = reading.planned(IMAGE_EXTENT, np.ones((2, 1), np.float32))
        """The image's (width, height), which takes no decoding."""
        is_plain = records.storage != "array" and not records.form.channels
        self.decodes_regions = (
            is_plain and device == "cpu" and not (whole or reading.source.is_pooled)
        )

    def __missing__(self, name: str) -> DataNode:
        if name == "image":
            return self.reading.image(self.device)
        field = self.reading.field(name)
        return self.setdefault(name, field) if isinstance(field, Planned) else field

    def region(self, start: DataNode, end: DataNode) -> DataNode:
        """Crops the image from `start` to `end`, both (x, y)."""
        reading, is_on_cpu = self.reading, self.device == "cpu"
        window = {"start": cast(start, "int32"), "end": cast(end, "int32")}
        if self.decodes_regions:
            encoded = reading.encoded("image")
            return fn.decoders.image_slice(encoded, axis_names="WH", **window)
        is_pooled = reading.source.is_pooled  # cutting copies, so the pool stays safe
        image = reading.pooled_image(self.device) if is_pooled else self["image"]
        if is_on_cpu and reading.records.fields["image"][0] == "uint8":
            # The CPU pastes whole rows, which is ten times as fast as its slice.
            size = cast((end - start)[::-1], "int32")
            anchors = cast(start[::-1], "int32")[newaxis]
            return fn.multi_paste(image, output_size=size, in_anchors=anchors, shapes=size[newaxis])
        return fn.slice(image, axis_names="WH", **window)


class Reading:
    """Reads one record per sample. `samples` is the plan slot with their indices."""

    path: Sequence[tuple[str, int]] = ()
    """Which partner it reads. It is empty for the sample's own record."""
    reach = 0
    """How many places earlier in the epoch's shuffle its records lie at most, if they
    are recent partners."""

    def __init__(self, source: Any, fields: Sequence[str], samples: int = 0) -> None:
        records, plan = source.records, source.plan
        stored = {*records.fields}
        stored |= {OUTLINES} if stored & {"masks", "polygons"} else set()
        if missing := set(fields) - {"index", "sources", *SOURCE_FIELDS, *stored}:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")
        self.source, self.records, self.plan = source, records, plan
        self.samples, self.stored = samples, [x for x in fields if x in stored]
        self.feeds: dict[str, DataNode] = {}
        self.index: Columns | None = records.index_for(self.stored)
        self.objects_per_record = self.index[OBJECT_COUNT].mean() if self.index else 0
        self.columns = plan.add(self.columns_of, samples)
        self.rows = plan.add(lambda found: row_set(found[OBJECT_COUNT]), self.columns)
        plan.keep(samples)
        if OUTLINES in self.stored and self.index:
            source.outlines.points = self.index[OUTLINE_POINTS]
        elif OUTLINES in self.stored:
            plan.keep(self.columns)  # which hold the outlines' points
        source.readings.append(self)

    def columns_of(self, samples: Samples) -> Columns:
        records, names = self.records, [x for x in self.stored if x != OUTLINES]
        if self.index:
            kinds = {name: records.fields[name] for name in names}
            return take_records(self.index, kinds, samples.indices)
        found = [self.unindexed(index) for index in samples.indices.tolist()]
        columns = as_columns(records, found, names)
        if OUTLINES in self.stored:
            columns |= self.source.outlines.columns_for(found)
        return columns

    def unindexed(self, index: int) -> dict[str, Any]:
        wanted, found = (*self.stored, IMAGE_EXTENT), self.source.found
        if (index, wanted) not in found:
            try:
                found[index, wanted] = self.records.record(index, wanted)
            except DataError as error:
                raise self.unreadable(error) from None
        return dict(found[index, wanted])

    def unreadable(self, error: DataError) -> DataError:
        """The error to raise for a record that cannot be read."""
        return error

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

    def planned(self, name: str, example: NDArray[Any], rows: int | None = None) -> Any:
        axes = (*range(1, example.ndim), 0)
        slot = self.plan.add(lambda found: found[name].transpose(axes).copy(), self.columns)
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
        if name == OUTLINES:
            return self.planned(name, np.zeros((7, 1)), self.rows)
        if name not in records.fields:
            slot = plan.add(itemgetter(0), self.samples)
            slot = slot if name == "index" else plan.add(records.source_ids, slot)
            return Planned(np.zeros(1, np.int64), plan, slot)
        dtype, rank = kind = records.fields[name]
        if name in PLANNED_FIELDS:
            example = np.ones((*row_shape(records, name), 1), dtype)
            return self.planned(name, example, self.rows if has_object_rows(name, kind) else None)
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
            labels = fn.lookup_table(ids, keys=keys.tolist(), values=values, dtype=types.INT32)
        return fn.reshape(fn.squeeze(labels, axes=[2]), layout="")

    def image(self, device: str) -> DataNode:
        records, source = self.records, self.source
        if records.storage == "array":
            return to_device(self.fed("image", "HWC"), device)
        if not source.is_pooled:
            load = source.decoding.hw_decoder_load
            return decoded_image(self.encoded("image"), records, device, load)
        image = self.pooled_image(device)
        return fn.copy(image) if device == "cpu" else image  # users may write to it

    def pooled_image(self, device: str) -> DataNode:
        if "pooled" not in self.feeds:
            self.feeds["pooled"] = self.source.images_on(device).fed(self)
        return self.feeds["pooled"]
