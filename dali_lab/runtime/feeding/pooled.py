"""Gives a pipeline its images through the pool, decoding only those that it lacks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, backend
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorListCPU, TensorListGPU

from ..data.lazy_pixels import image_bytes
from ..data.schema import IMAGE_DATA
from ..errors import DataError
from ..plan.batch_plan import PlannedBatch
from ..plan.planned import Planned
from .decoder import Decoder
from .pool import Pool

Images = Mapping[int, Any]
Wanted = dict[int, tuple[Any, int]]
"""For each image's key, a reading of it and its place among the planned samples."""


class PooledImages:
    """Serves one pipeline, on a background thread. The pool may outlive it."""

    def __init__(self, source: Any, device: str) -> None:
        self.source, self.device, pipeline = source, device, Pipeline.current()
        self.readings: list[tuple[Any, int | None]] = []
        """Each comes with the slot of flags for the samples that need its image."""
        records, decoding = source.records, source.decoding
        # Nothing says that a user's data set gives the same item twice.
        self.pool = decoding.pool if records.form.indexed else Pool(0)
        own = {"device_id": pipeline.device_id, "num_threads": pipeline.num_threads}
        size, load = pipeline.max_batch_size, decoding.hw_decoder_load
        decodes_on = "cpu" if decoding.on_host else device
        self.decoder = Decoder(records, records.storage, size, decodes_on, load, own)
        self.uploader = Decoder(records, "array", size, device, None, own)
        self.fetched = source.background.add("images", self.fetch)

    def close(self) -> None:
        self.pool, self.decoder.pipeline, self.uploader.pipeline = Pool(0), None, None

    def want(self, reading: Any, flags: Planned | None = None) -> None:
        """Has the reading's images fetched, for the flagged samples or else for all."""
        slot = None if flags is None else flags.slot
        self.source.plan.keep(slot)
        self.readings.append((reading, slot))

    def fed(self, reading: Any) -> DataNode:
        """The reading's images. On a CPU they are the pool's own memory."""

        def as_list(batch: PlannedBatch, images: Images) -> Any:
            own = [images[index] for index in reading.images_in(batch).tolist()]
            if self.device == "cpu":
                return TensorListCPU(own, "HWC", contiguous=False)
            return TensorListGPU(own, "HWC")

        self.want(reading)
        return self.made_by(as_list, "HWC", no_copy=self.device == "cpu")

    def made_by(
        self, make: Callable[[PlannedBatch, Images], Any], layout: str, **options: Any
    ) -> DataNode:
        """What `make` gives for each batch and its wanted images."""
        part = self.source.background.add("images", lambda batch: make(batch, self.fetched(batch)))
        return self.source.plan.feed(part, layout, device=self.device, **options)

    def fetch(self, batch: PlannedBatch) -> Images:
        if self.device == "gpu":  # each thread has a current GPU of its own
            backend.SetCUDACurrentDevice(self.decoder.options["device_id"])
        own: Wanted = {}
        partners: Wanted = {}
        for reading, slot in self.readings:
            indices, places = (
                reading.images_in(batch),
                np.arange(batch.start, batch.stop),
            )
            flags = slice(None) if slot is None else batch.stacked(slot)
            pairs = zip(indices[flags].tolist(), places[flags].tolist(), strict=True)
            (partners if reading.path else own).update(
                (index, (reading, place)) for index, place in pairs
            )
        with (pool := self.pool).lock:
            self.fill(pool, batch, own, as_partners=False)
            self.fill(pool, batch, partners, as_partners=True)
            images = {index: pool.images[index] for index in (*own, *partners)}
            pool.end_step()
        return images

    def fill(self, pool: Pool, batch: PlannedBatch, wanted: Wanted, as_partners: bool) -> None:
        size = self.decoder.most
        missing = [index for index in wanted if index not in pool.images]
        reach = max(each.reach for each in self.source.readings)
        steps = -(-reach // (self.source.num_shards * size))
        on_host = [index for index in missing if index in pool.on_host]
        on_disk = [index for index in missing if index not in pool.on_host]
        for indices in (on_host, on_disk):
            for start in range(0, len(indices), size):
                some = indices[start : start + size]
                if indices is on_host:
                    images = self.uploader.tensors_of([pool.on_host[n] for n in some])
                else:
                    images = self.decoded(batch, [wanted[index] for index in some])
                    pool.decoded += len(some)
                pool.add(dict(zip(some, images, strict=True)), steps, as_partners)

    def decoded(self, batch: PlannedBatch, wanted: list[tuple[Any, int]]) -> list[Any]:
        given = [self.stored(batch, reading, place) for reading, place in wanted]
        try:
            images = self.decoder.tensors_of(given)
        except RuntimeError as error:
            if len(wanted) > 1:  # DALI does not say which image it was
                return [self.decoded(batch, [each])[0] for each in wanted]
            reading, place = wanted[0]
            index = int(batch.values[reading.samples].indices[place])
            reason = str(error).rpartition("encountered:")[2].split("\n\n")[:2]
            cause = f"record {index} ({self.source.records.file(index)}) cannot be "
            cause += f"decoded. {' '.join(' '.join(reason).split())}"
            raise reading.unreadable(DataError(cause)) from error
        if self.decoder.device != self.device:
            return self.uploader.tensors_of([*map(np.asarray, images)])
        return images

    def stored(self, batch: PlannedBatch, reading: Any, place: int) -> Any:
        """An image in the form that the decoder takes."""
        columns = batch.values[reading.columns]
        if self.decoder.storage == "path":
            return columns["image file"][place], columns["image size"][place]
        if self.decoder.storage == "array":
            return np.asarray(columns[IMAGE_DATA][place])
        return image_bytes(columns, place)
