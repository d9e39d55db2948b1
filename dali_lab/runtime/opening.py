"""What an exported `build` does with its `data` argument."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from dali_lab.runtime.columns import Columns
from dali_lab.runtime.indexed import IndexedRecords
from dali_lab.runtime.readers.array_file import map_arrays
from dali_lab.runtime.readers.indexing import has_current_stamps, index_file
from dali_lab.runtime.readers.watching import watch, watching
from dali_lab.runtime.records import BadDataError


def cache_key(reader: Callable[..., Any], path: Any, options: Mapping[str, Any]) -> str:
    given = sorted(
        (key, str(value)) for key, value in options.items() if value is not None
    )
    return f"{reader.__name__} {path} {given}"


def open_files(
    reader: Callable[..., Any], path: Any, options: Mapping[str, Any]
) -> Any:
    """Opens the reader, and notes what its index will depend on."""
    with watching() as stamps:
        records = reader(path, **options)
        for source in records.sources:
            watch(source)
    records.opened_as, records.opened_from = cache_key(reader, path, options), stamps
    return records


def already_open(records: Any) -> Any:
    return records


def cached_index(key: str) -> Columns | None:
    """None unless the cache has one, and all its files are as they were."""
    index = map_arrays(index_file(key))
    current = index and all(has_current_stamps(index, x) for x in ("opening", "record"))
    return index if current else None


def open_records(
    reader: Callable[..., Any], data: Any, classes: Mapping[int, str], **options: Any
) -> IndexedRecords:
    """Opens `data` with its classes mapped to these by name."""
    if (records := getattr(data, "_records", None)) is not None:  # opened by dali_lab
        if classes and not records.classes.items() <= classes.items():
            raise BadDataError(
                "The data has other classes. Open it with classes=CLASSES."
            )
        return IndexedRecords(partial(already_open, records))
    options["classes"] = classes or None
    if not isinstance(data, str | os.PathLike) or "images" not in options:
        return IndexedRecords(partial(already_open, reader(data, **options)))
    path, images = Path(data).absolute(), options["images"]
    options["images"] = images and Path(images).absolute()
    find_index = partial(cached_index, cache_key(reader, path, options))
    return IndexedRecords(partial(open_files, reader, path, options), find_index)
