"""Finds the records that have the same image, so that a split keeps them together."""

import hashlib
import os
import warnings
import zlib
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..cache import cache_file
from ..plan.schedule import Numbers
from .indexed import LoaderRecords, span_in
from .storage.array_file import map_arrays, save_arrays
from .storage.columns import FILE_SIZE, Columns
from .storage.files import in_runs

SKETCH_BYTES = 4096


def sketch_of(size: int, middle: bytes) -> int:
    """A number that equal images share, and few others."""
    return size % 2**31 << 32 | zlib.crc32(middle)


def sketches_of_run(index: Columns, places: range) -> list[int]:
    sketches = [0] * len(places)
    for n, place in enumerate(places):
        span = span_in(index, "image", place)
        half = span.size // 2
        size = min(SKETCH_BYTES, span.size - half)
        with suppress(OSError):
            middle = span._replace(offset=span.offset + half, size=size).read()
            sketches[n] = sketch_of(span.size, middle)
    return sketches


def image_sketches(records: Any) -> Numbers:
    """For a data set of one format. Those of files are kept in the cache folder."""
    if not records.form.indexed:
        images = (image_or_nothing(records, n) for n in range(len(records)))
        return np.array([sketch_of(len(x), x[len(x) // 2 :][:SKETCH_BYTES]) for x in images])
    index, digest = records.whole_index(), hashlib.sha256()
    for name in ("image", "image offset", "record stamps"):
        digest.update(index[name].tobytes())
    kept = cache_file(f"sketches {digest.hexdigest()}", ".index")
    if not (found := map_arrays(kept)):
        work, count = partial(sketches_of_run, index), len(index[FILE_SIZE])
        runs = in_runs(work, count, "Comparing images", threaded=False)
        found = {"sketches": np.concatenate(runs)}
        with suppress(OSError):  # A full disk costs only time.
            save_arrays(kept, found)
    return np.asarray(found["sketches"])


def image_or_nothing(records: Any, index: int) -> bytes:
    with suppress(ValueError, OSError), warnings.catch_warnings(action="ignore"):
        return bytes(records.image_bytes(index))
    return b""


def image_place(records: Any, index: int) -> Hashable:
    """Where an image is kept, whichever data set it was reached through."""
    if not records.form.indexed:
        return id(records.opened()), index
    path, offset, _ = span_in(records.whole_index(), "image", index)
    return (os.path.realpath(path), offset) if path else (id(records), index)


def image_numbers(records: LoaderRecords) -> Numbers:
    """A number for each record, which records with the same image share. An image is
    the same if its bytes are, so this is the same on every machine."""
    origins = [records.origin(index) for index in range(len(records))]
    # To fetch every item of another library's data set would take an epoch's time.
    sketches = {
        part: None if part.form.is_fetched else image_sketches(part)
        for part in {part for part, _ in origins}
    }
    groups: dict[Hashable, list[int]] = {}
    for place, (part, index) in enumerate(origins):
        own = sketches[part]
        key = (id(part.opened().items), index) if own is None else int(own[index])
        groups.setdefault(key, []).append(place)
    numbers = records.distinct_records()
    alike = [places for places in groups.values() if len(places) > 1]

    def content(part: Any, index: int) -> Hashable:
        if part.form.is_fetched:
            return index
        image = image_or_nothing(part, index)
        return hashlib.sha256(image).digest() if image else image_place(part, index)

    merged = merged_numbers(numbers, origins, alike, content)
    # A set of placeholders has one picture in all its files, and is split by file.
    if len(np.unique(merged)) == 1:
        return merged_numbers(numbers, origins, alike, image_place)
    return merged


def merged_numbers(
    numbers: Numbers, origins: list[Any], groups: list[list[int]], key_of: Any
) -> Numbers:
    """Within each group, records of one key take the number of the first of them."""
    merged = numbers.copy()
    for places in groups:
        keys = {origin: key_of(*origin) for origin in {origins[x] for x in places}}
        first: dict[Hashable, int] = {}
        for place in places:
            merged[place] = first.setdefault(keys[origins[place]], numbers[place])
    return merged
