"""Brings the fields of records into a pipeline, from the rows of their table."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn, newaxis, types
from nvidia.dali.data_node import DataNode

from ..columns import Columns, Ragged
from ..data.clips import frame_columns
from ..data.lazy_pixels import image_bytes
from ..data.object_rows import has_object_rows
from ..data.rows import report_problems, span_in
from ..data.schema import (
    IMAGE_DATA,
    IMAGE_EXTENT,
    MASK_FILE,
    OUTLINES,
    PLANNED_FIELDS,
    RECORD_ID,
    SOURCE_FIELDS,
    TEXT,
)
from ..data.texts import with_numbered_text
from ..devices import to_device
from ..errors import DataError
from ..plan.array_ops import cast
from ..plan.batch_plan import PlannedBatch, row_set
from ..plan.planned import Planned
from ..plan.schedule import Numbers, Samples
from .decoder import as_batch, decoded_image, unchanged_since_indexing
from .outline_table import OutlineTable
from .videos import WHOLE_CLIP, video_clips

Item = Callable[[Columns, int], Any]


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
        self.frames = [
            Record(reading.of_frame(n), device, whole) for n in range(reading.frame_count)
        ]
        """For a clip, a record for each frame, of which only the image is used."""
        for frame in self.frames if "image" in reading.stored and not reading.path else ():
            if not reading.source.is_pooled:  # Made outside any branch, it is decoded only once.
                frame["image"] = frame["image"]

    def __missing__(self, name: str) -> DataNode:
        if name == "image":
            return self.frames[0][name] if self.frames else self.reading.image(self.device)
        if name == WHOLE_CLIP:
            return self.reading.video(self.device)[0]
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
    frame = 0
    """Which frame of a clip it reads."""

    def __init__(self, source: Any, fields: Sequence[str], samples: int = 0) -> None:
        records, plan = source.records, source.plan
        stored = {*records.fields, *([OUTLINES] if records.has_outlines else [])}
        if missing := set(fields) - {"index", "sources", *SOURCE_FIELDS, *stored}:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")
        self.source, self.records, self.plan, self.samples = source, records, plan, samples
        self.stored = [name for name in fields if name in stored]
        if "source_id" in fields and "source_id" not in stored:
            self.stored.append(RECORD_ID)
        if "mask" in fields and records.is_indexed and records.form.mask_files:
            self.stored[self.stored.index("mask")] = MASK_FILE
        self.feeds: dict[str, DataNode] = {}
        self.frame_count = records.form.frames
        self.clips: dict[str, tuple[DataNode, list[DataNode]]] = {}
        """The clips of the videos on each device, which the readings of all frames share."""
        self.is_indexed = records.prepare(self.stored)
        self.objects_per_record = 0.0
        if self.is_indexed:
            some = np.linspace(0, len(records) - 1, 256).astype(np.int64)
            self.objects_per_record = self.counts_in(records.rows(some, self.stored)).mean()
        self.columns = plan.add(self.columns_of, samples)
        self.rows = plan.add(lambda found: row_set(self.counts_in(found)), self.columns)
        plan.keep(samples, self.columns)
        source.readings.append(self)

    def columns_of(self, samples: Samples) -> Columns:
        columns: Columns = self.records.rows(samples.indices, self.stored)
        columns = with_numbered_text(self.records, samples.indices, columns)
        outlines: OutlineTable = self.source.outlines
        return outlines.numbered(columns) if OUTLINES in columns else columns

    def of_frame(self, number: int) -> "Reading":
        reading = copy.copy(self)
        reading.frame, reading.frame_count, reading.feeds = number, 0, {}
        if "image" in self.stored and not self.records.form.is_video:
            reading.columns = self.plan.add(partial(frame_columns, number), self.columns)
            self.plan.keep(reading.columns)
        return reading

    def counts_in(self, columns: Columns) -> Numbers:
        """How many objects each record has."""
        own = (columns.get(x) for x in self.stored if has_object_rows(self.records.fields, x))
        lists = (x for x in own if isinstance(x, Ragged))
        return next((x.counts for x in lists), np.zeros(len(columns[IMAGE_EXTENT]), np.int64))

    def unreadable(self, error: DataError) -> DataError:
        """The error to raise for a record that cannot be read."""
        return error

    def indices_for(self, samples: Samples) -> Numbers:
        """The records that it may read for these samples."""
        return samples.indices

    def indices_in(self, batch: PlannedBatch) -> Numbers:
        return np.asarray(batch.values[self.samples].indices[batch.start : batch.stop])

    def images_in(self, batch: PlannedBatch) -> Numbers:
        """The pool's key for each sample's image."""
        keys = self.records.image_keys(self.indices_in(batch))
        return np.asarray(keys * (self.records.form.frames or 1) + self.frame)

    def report_problems(self, batch: PlannedBatch) -> None:
        """A partner's warnings come when it is read as a sample."""
        places = range(batch.start, batch.stop)
        try:
            report_problems(batch.values[self.columns], places, only_fatal=bool(self.path))
        except DataError as error:
            raise self.unreadable(error) from None

    def planned(self, name: str, example: NDArray[Any], rows: int | None = None) -> Any:
        axes = (*range(1, example.ndim), 0)

        def values(found: Columns) -> NDArray[Any]:
            return np.array(
                (found[name].values if rows else found[name]).transpose(axes), order="C"
            )

        return Planned(example, self.plan, self.plan.add(values, self.columns), rows)

    def fed(self, name: str, layout: str = "", item: Item | None = None) -> DataNode:
        """Gives DALI the column, or else what `item` makes of each record's columns."""

        def part(batch: PlannedBatch) -> Any:
            columns, places = batch.values[self.columns], range(batch.start, batch.stop)
            if name.endswith(" file"):
                return as_batch(columns[name][places.start : places.stop], layout)
            return as_batch(
                [item(columns, n) if item else columns[name][n] for n in places], layout
            )

        if name not in self.feeds:
            self.feeds[name] = self.plan.feed(part, layout)
        return self.feeds[name]

    def loaded(self, name: str, load: Callable[[Any], Any]) -> Callable[[PlannedBatch], Any]:
        """Gives what `load` makes of each item of a column of lazy pixels. Several threads do
        that, one batch ahead."""
        threads = ThreadPoolExecutor(Pipeline.current().num_threads, "dali_lab pixels")

        def load_batch(batch: PlannedBatch) -> list[Any]:
            items = batch.values[self.columns][name][batch.start : batch.stop]
            try:
                return list(threads.map(load, items))
            except DataError as error:
                raise self.unreadable(error) from None

        return self.source.background.add("pixels", load_batch)  # type: ignore[no-any-return]

    def fed_pixels(self, name: str, layout: str) -> DataNode:
        """As `fed`, for a column that may point at the pixels of tiles."""
        if self.records.form.cut_into == "tiles" and name not in self.feeds:
            loaded = self.loaded(name, np.asarray)
            self.feeds[name] = self.plan.feed(lambda x: as_batch(loaded(x), layout), layout)
        return self.fed(name, layout)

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
        if name == "index":
            return Planned(np.zeros(1, np.int64), plan, plan.add(itemgetter(0), self.samples))
        if name not in records.fields:
            return self.planned(RECORD_ID, np.zeros(1, np.int64))
        field = records.fields[name]
        if field.dtype == TEXT:
            rows_slot = self.rows if field.is_per_object else None
            return self.planned(name, np.zeros(1, np.int64), rows_slot)
        if name in PLANNED_FIELDS:
            example = np.ones((*records.row_shape(name), 1), field.dtype)
            return self.planned(name, example, self.rows if field.is_per_object else None)
        if name == "mask":
            return self.decoded_mask() if MASK_FILE in self.stored else self.fed_pixels(name, "")
        return self.fed(name, "HWC" if field.kind == "picture" and field.rank == 3 else "")

    def encoded(self, name: str) -> DataNode:
        """The bytes of each record's "image" or "mask"."""
        if self.records.storage == "path":
            size = self.planned(f"{name} size", np.ones(1, np.int64))
            encoded = fn.io.file.read(self.fed(f"{name} file"))
            return unchanged_since_indexing(encoded, cast(size, "int32")[newaxis])
        if name == "image":
            return self.fed(name, item=image_bytes)
        return self.fed(name, item=lambda columns, n: span_in(columns, name, n).read())

    def decoded_mask(self) -> DataNode:
        """The CPU decodes it, since a GPU has no decoder for PNG."""
        encoded, table = self.encoded("mask"), self.records.mask_labels
        indexes = [store.index_for([MASK_FILE]).columns for store in self.records.stores]
        if all((index["mask scale"] > 1).all() for index in indexes):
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

    def video(self, device: str) -> tuple[DataNode, list[DataNode]]:
        if device not in self.clips:
            self.clips[device] = video_clips(self, device)
        return self.clips[device]

    def image(self, device: str) -> DataNode:
        records, source = self.records, self.source
        if records.form.is_video:
            return self.video(device)[1][self.frame]
        if records.storage == "array":
            return to_device(self.fed_pixels(IMAGE_DATA, "HWC"), device)
        if not source.is_pooled:
            load = source.decoding.hw_decoder_load
            return decoded_image(self.encoded("image"), records, device, load)
        image = self.pooled_image(device)
        return fn.copy(image) if device == "cpu" else image  # users may write to it

    def pooled_image(self, device: str) -> DataNode:
        if "pooled" not in self.feeds:
            self.feeds["pooled"] = self.source.images_on(device).fed(self)
        return self.feeds["pooled"]
