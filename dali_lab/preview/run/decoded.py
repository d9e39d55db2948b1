"""Keeps decoded images between previews, so that an edit does not decode them again."""

import hashlib
import os
import pickle
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
from cachetools import LRUCache
from nvidia.dali import Pipeline

from dali_lab.preview.process.excerpt import Excerpt
from dali_lab.runtime.columns import Columns, Ragged, as_object_array, as_text_array
from dali_lab.runtime.data.clips import frame_columns
from dali_lab.runtime.data.lazy_pixels import LazyPixels
from dali_lab.runtime.data.rows import Span, encoded_image, span_in, unreadable
from dali_lab.runtime.data.schema import FATAL, IMAGE_DATA, PROBLEMS
from dali_lab.runtime.data.storage.watching import stamp_of, status_of
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.errors import DataError
from dali_lab.runtime.feeding.decoding import Decoding
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.schedule import samples_in

MAX_BYTES = 512 * 2**20

_cache: LRUCache[object, np.ndarray] = LRUCache(MAX_BYTES, lambda image: image.nbytes)


def with_decoded_images(excerpt: Excerpt, device: str, own: Collection[int]) -> Excerpt:
    """The same records with arrays for images, decoded by the code that an export runs. Those
    that are not the job's `own` are partners, and fail only when a sample uses them."""
    columns, schema = excerpt.columns, excerpt.schema
    if IMAGE_DATA not in columns:
        return excerpt
    if schema.form.frames and not schema.form.is_video:
        return _with_decoded_frames(excerpt, device, own)
    if schema.storage == "array" and not any(
        isinstance(x, LazyPixels) for x in columns[IMAGE_DATA]
    ):
        return excerpt
    places = {index: place for place, index in enumerate(excerpt.indices.tolist())}
    keys = {
        index: (identity_of(columns, place), device, schema.form.channels)
        for index, place in places.items()
        if not unreadable(columns)[place]
    }
    images = {index: _cache[key] for index, key in keys.items() if key in _cache}
    missing = [index for index in keys if index not in images]
    try:
        images |= _decode(excerpt, missing, device)
    except (RuntimeError, DataError):
        images |= _decode(excerpt, [index for index in missing if index in own], device)
        for index in [each for each in missing if each not in own]:
            with suppress(RuntimeError, DataError):
                images |= _decode(excerpt, [index], device)
    _cache.update(
        {keys[n]: images[n] for n in missing if n in images and images[n].nbytes <= MAX_BYTES}
    )
    columns = columns | {IMAGE_DATA: as_object_array([images.get(index) for index in places])}
    if failed := keys.keys() - images.keys():
        messages = [
            [*map(os.fsdecode, columns[PROBLEMS][n][columns[FATAL][n]])] for n in places.values()
        ]
        for index in failed:
            messages[places[index]] = [f"record {index} ({excerpt.name(index)}) cannot be decoded."]
        texts, counts = as_text_array(chain(*messages)), [*map(len, messages)]
        columns |= {
            PROBLEMS: Ragged.of(counts, texts),
            FATAL: Ragged.of(counts, np.ones(len(texts), bool)),
        }
    return replace(excerpt, schema=replace(schema, storage="array"), columns=columns)


def _with_decoded_frames(excerpt: Excerpt, device: str, own: Collection[int]) -> Excerpt:
    columns, schema = excerpt.columns, excerpt.schema
    of_images = replace(schema, form=schema.form._replace(frames=0))
    for number in range(schema.form.frames):
        frame = replace(excerpt, schema=of_images, columns=frame_columns(number, columns))
        found = with_decoded_images(frame, device, own).columns
        columns = found | {f"{IMAGE_DATA} {number}": found[IMAGE_DATA]}
    return replace(excerpt, schema=replace(schema, storage="array"), columns=columns)


def replay_decoding(device: str) -> Decoding:
    """Disables the hardware decoder, whose use depends on an image's position in the batch."""
    return Decoding(device, hw_decoder_load=0)


def identity_of(columns: Columns, place: int) -> object:
    """It differs for any two images."""
    if isinstance(data := columns[IMAGE_DATA][place], LazyPixels):
        stamp = stamp_of(status_of(data.source.path)) if isinstance(data.source, Span) else 0
        return hashlib.blake2b(pickle.dumps(data)).digest(), stamp
    if data is not None:
        return hashlib.blake2b(encoded_image(columns, place)).digest()
    span = span_in(columns, "image", place)
    return span, stamp_of(status_of(span.path))


def _decode(excerpt: Excerpt, indices: list[int], device: str) -> dict[int, np.ndarray]:
    if not indices:
        return {}
    if excerpt.schema.storage == "array":
        lazy = excerpt.read(np.array(indices), ["image"])[IMAGE_DATA]
        with ThreadPoolExecutor(4) as threads:
            return dict(zip(indices, threads.map(np.asarray, lazy), strict=True))
    samples = samples_in(np.array(indices))
    source = Source(lambda *_: samples, Table.of(excerpt), seed=0, decoding=replay_decoding(device))
    device_id = 0 if device == "gpu" else None
    pipeline = Pipeline(len(indices), num_threads=4, device_id=device_id, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(source.read(["image"], device)["image"])
    return dict(zip(indices, map(np.array, pipeline.run()[0].as_cpu()), strict=True))
