"""Keeps decoded images between previews, so that an edit does not decode them again."""

import hashlib
import os
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import Pipeline

from dali_lab.preview.job import Excerpt
from dali_lab.runtime.source import Source

MAX_BYTES = 512 * 2**20

_cache: OrderedDict[object, np.ndarray] = OrderedDict()


def with_decoded_images(records: Excerpt, device: str) -> Excerpt:
    """The same records with arrays for images, decoded by the code that an export runs."""
    if records.storage == "array":
        return records
    keys = {index: (_identity(row["image"]), device) for index, row in records.rows.items()}
    missing = [index for index, key in keys.items() if key not in _cache]
    if missing:
        _cache.update(
            zip([keys[i] for i in missing], _decode(records, missing, device), strict=True)
        )
    rows = {}
    for index, key in keys.items():
        _cache.move_to_end(key)
        rows[index] = {**records.rows[index], "image": _cache[key]}
    size = sum(image.nbytes for image in _cache.values())
    while size > MAX_BYTES:
        size -= _cache.popitem(last=False)[1].nbytes
    return replace(records, storage="array", rows=rows)


def _identity(image: Any) -> object:
    if isinstance(image, bytes):
        return hashlib.blake2b(image).digest()
    status = Path(os.fsdecode(image)).stat()
    return image, status.st_mtime_ns, status.st_size


def _decode(records: Excerpt, indices: list[int], device: str) -> list[np.ndarray]:
    source = Source(lambda *_: (np.array(indices), np.array(indices) * 0), records, seed=0)
    device_id = 0 if device == "gpu" else None
    pipeline = Pipeline(len(indices), num_threads=4, device_id=device_id, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(source.read(["image"], device)["image"])
    return [np.array(image) for image in pipeline.run()[0].as_cpu()]
