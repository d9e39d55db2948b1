"""Finds the records that have the same image, so that a split keeps them together."""

import hashlib
import os
import zlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..columns import Columns
from ..plan.schedule import Numbers
from .rows import Span, encoded_image, span_in
from .schema import IMAGE_DATA
from .storage.parallel import in_runs
from .storage.paths import is_url
from .storage.publishing import shared
from .storage.threads import in_threads
from .store import Store
from .table import Table

SKETCH_BYTES = 4096


def image_numbers(table: Table) -> Numbers:
    """A number for each record, which records with the same image share. An image is the same if
    its bytes are, so this is the same on every machine."""
    origins = table.all_origins()
    # To fetch every item of another library's data set would take an epoch's time.
    sketches = {x: _sketches(x) for x in table.stores if not x.schema.form.is_fetched}
    groups: dict[Hashable, list[int]] = {}
    for place, (store, row) in enumerate(origins):
        key = int(sketches[store][row]) if store in sketches else (id(store.reader.items), row)
        groups.setdefault(key, []).append(place)
    alike = [places for places in groups.values() if len(places) > 1]
    merged = _merged(table.all_identities(), origins, alike, _content)
    # A set of placeholders has one picture in all its files, and is split by file.
    if len(np.unique(merged)) == 1:
        return _merged(table.all_identities(), origins, alike, _place)
    return merged


def _sketches(store: Store) -> Any:
    """A number for each image, which equal images share and few others."""
    index = store.index_for(["image"])
    work = partial(_sketches_of_run, store)

    def compare() -> tuple[Any, Columns]:
        return stamps, {"sketches": np.concatenate(in_runs(work, store.count, "Comparing images"))}

    stamps = zlib.crc32(index.stamps.stamps.data, index.facts["opening"])
    if not store.key:
        return work(range(store.count))
    return shared(store.place, f"sketches {store.key}", compare, stamps.__eq__).columns["sketches"]


def _sketches_of_run(store: Store, rows: range) -> list[int]:
    sketch = partial(_sketch, store.look_up(np.array(rows), ["image"]))
    return [*(in_threads if store.schema.form.is_remote else map)(sketch, range(len(rows)))]


def _sketch(columns: Columns, place: int) -> int:
    with suppress(OSError):
        if columns[IMAGE_DATA][place] is None:
            path, offset, size, version = span_in(columns, "image", place)
            length = min(SKETCH_BYTES, size - size // 2)
            middle = Span(path, offset + size // 2, length, version).read()
        else:
            size = len(image := encoded_image(columns, place))
            middle = image[size // 2 :][:SKETCH_BYTES]
        return size % 2**31 << 32 | zlib.crc32(middle)
    return 0


def _content(store: Store, row: int) -> Hashable:
    if not store.schema.form.is_fetched:
        with suppress(OSError):
            image = encoded_image(store.look_up(np.array([row]), ["image"]), 0)
            return hashlib.sha256(image).digest()
    return _place(store, row)


def _place(store: Store, row: int) -> Hashable:
    """Where an image is kept, whichever data set it was reached through."""
    if store.schema.form.is_fetched:
        return row
    path, offset, *_ = span_in(store.look_up(np.array([row]), ["image"]), "image", 0)
    return (path if is_url(path) else os.path.realpath(path), offset) if path else (id(store), row)


def _merged(
    numbers: Numbers, origins: list[Any], groups: list[list[int]], key_of: Callable[..., Hashable]
) -> Numbers:
    """Within each group, records of one key take the number of the first of them."""
    merged = numbers.copy()
    for places in groups:
        keys = {origin: key_of(*origin) for origin in {origins[x] for x in places}}
        first: dict[Hashable, int] = {}
        for place in places:
            merged[place] = first.setdefault(keys[origins[place]], numbers[place])
    return merged
