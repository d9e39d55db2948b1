"""Keeps decoded images between previews, so that an edit does not decode them again."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from nvidia.dali import Pipeline

from dali_lab.preview.job import Excerpt
from dali_lab.runtime.decoding import Decoding
from dali_lab.runtime.schedule import Samples
from dali_lab.runtime.source import Source

MAX_BYTES = 512 * 2**20

_cache: LRUCache[object, np.ndarray] = LRUCache(MAX_BYTES, lambda image: image.nbytes)


def with_decoded_images(records: Excerpt, device: str) -> Excerpt:
    """The same records with arrays for images, decoded by the code that an export runs."""
    if records.storage == "array":
        return records
    keys = {
        index: (identity_of(row["image"]), device, records.form.channels)
        for index, row in records.rows.items()
    }
    images = {index: _cache[key] for index, key in keys.items() if key in _cache}
    if missing := [index for index in keys if index not in images]:
        for index, image in zip(missing, _decode(records, missing, device), strict=True):
            images[index] = image
            if image.nbytes <= MAX_BYTES:
                _cache[keys[index]] = image
    rows = {index: {**row, "image": images[index]} for index, row in records.rows.items()}
    return replace(records, storage="array", rows=rows)


def replay_decoding(device: str) -> Decoding:
    """Without the hardware decoder, which takes an image or not by its place in the batch."""
    return Decoding(device, hw_decoder_load=0)


def identity_of(image: Any) -> object:
    if isinstance(image, bytes):
        return hashlib.blake2b(image).digest()
    status = Path(os.fsdecode(image)).stat()
    return image, status.st_mtime_ns, status.st_size


def _decode(records: Excerpt, indices: list[int], device: str) -> list[np.ndarray]:
    samples = Samples(np.array(indices), np.zeros(len(indices), np.int64))
    source = Source(lambda *_: samples, records, seed=0, decoding=replay_decoding(device))
    device_id = 0 if device == "gpu" else None
    pipeline = Pipeline(len(indices), num_threads=4, device_id=device_id, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(source.read(["image"], device)["image"])
    return [np.array(image) for image in pipeline.run()[0].as_cpu()]
