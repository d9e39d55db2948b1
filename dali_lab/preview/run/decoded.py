"""Keeps decoded images between previews, so that an edit does not decode them again."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from nvidia.dali import Pipeline

from dali_lab.preview.process.job import JobRecords
from dali_lab.runtime.feeding.decoding import Decoding
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.schedule import samples_in

MAX_BYTES = 512 * 2**20

_cache: LRUCache[object, np.ndarray] = LRUCache(MAX_BYTES, lambda image: image.nbytes)


def with_decoded_images(records: JobRecords, device: str, own: Collection[int]) -> JobRecords:
    """The same records with arrays for images, decoded by the code that an export runs. Those
    that are not the job's `own` are partners, and fail only when a sample uses them."""
    if records.storage == "array":
        return records
    keys = {
        index: (identity_of(row["image"]), device, records.form.channels)
        for index, row in records.rows.items()
    }
    images = {index: _cache[key] for index, key in keys.items() if key in _cache}
    missing, faults = [index for index in keys if index not in images], dict(records.faults)
    try:
        images |= _decode(records, missing, device)
    except RuntimeError:
        images |= _decode(records, [index for index in missing if index in own], device)
        for index in [each for each in missing if each not in own]:
            try:
                images |= _decode(records, [index], device)
            except RuntimeError:
                faults[index] = f"record {index} ({records.file(index)}) cannot be decoded."
    _cache.update(
        {keys[n]: images[n] for n in missing if n in images and images[n].nbytes <= MAX_BYTES}
    )
    rows = {index: {**records.rows[index], "image": image} for index, image in images.items()}
    return replace(records, storage="array", rows=rows, faults=faults)


def replay_decoding(device: str) -> Decoding:
    """Disables the hardware decoder, whose use depends on an image's position in the batch."""
    return Decoding(device, hw_decoder_load=0)


def identity_of(image: Any) -> object:
    if isinstance(image, bytes):
        return hashlib.blake2b(image).digest()
    status = Path(os.fsdecode(image)).stat()
    return image, status.st_mtime_ns, status.st_size


def _decode(records: JobRecords, indices: list[int], device: str) -> dict[int, np.ndarray]:
    if not indices:
        return {}
    samples = samples_in(np.array(indices))
    source = Source(lambda *_: samples, records, seed=0, decoding=replay_decoding(device))
    device_id = 0 if device == "gpu" else None
    pipeline = Pipeline(len(indices), num_threads=4, device_id=device_id, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(source.read(["image"], device)["image"])
    return dict(zip(indices, map(np.array, pipeline.run()[0].as_cpu()), strict=True))
