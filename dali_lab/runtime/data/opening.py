"""What an exported `build` does with its `data` argument."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dali_lab.runtime.data.indexed import IndexedRecords, LoaderRecords
from dali_lab.runtime.readers.indexing import (
    IndexSource,
    has_current_stamps,
    index_file,
)
from dali_lab.runtime.storage.array_file import map_arrays
from dali_lab.runtime.storage.columns import Columns
from dali_lab.runtime.storage.files import reading_text_as
from dali_lab.runtime.storage.records import BadDataError
from dali_lab.runtime.storage.watching import watch, watching


def cache_key(reader: Callable[..., Any], path: Any, options: Mapping[str, Any]) -> str:
    given = sorted(
        (key, str(value)) for key, value in options.items() if value is not None
    )
    return f"{reader.__name__} {path} {given}"


def open_files(
    reader: Callable[..., Any], path: Any, options: Mapping[str, Any]
) -> Any:
    """Opens the reader, and notes what its index will depend on."""
    with watching() as stamps, reading_text_as(options.get("encoding")):
        records = reader(path, **options)
        for source in records.sources:
            watch(source)
    records.index_source = IndexSource(cache_key(reader, path, options), stamps)
    return records


def already_open(records: Any) -> Any:
    return records


def cached_index(key: str, masks: bool) -> Columns | None:
    """None unless the cache has one, and all its files are as they were."""
    index = map_arrays(index_file(key, masks))
    current = index and all(has_current_stamps(index, x) for x in ("opening", "record"))
    return index if current else None


def given_records(data: Any, classes: Mapping[int, str]) -> LoaderRecords | None:
    """The records of a data set that dali_lab has opened. None for anything else."""
    if (records := getattr(data, "_records", None)) is None:
        return None
    if classes and not records.classes.items() <= classes.items():
        raise BadDataError("The data has other classes. Open it with classes=CLASSES.")
    return as_loader_records(records)


def as_loader_records(records: Any) -> LoaderRecords:
    """Wraps a reader as `LoaderRecords`, unless it already is one. The test uses
    `hasattr` because an exported module has its own copy of that class."""
    is_ready = hasattr(records, "index_for")
    return records if is_ready else IndexedRecords(partial(already_open, records))


def open_records(
    reader: Callable[..., Any], data: Any, classes: Mapping[int, str], **options: Any
) -> LoaderRecords:
    """Opens `data` with its classes mapped to these by name."""
    if records := given_records(data, classes):
        return records
    options["classes"] = classes or None
    if not isinstance(data, str | os.PathLike) or "images" not in options:
        return IndexedRecords(partial(already_open, reader(data, **options)))
    path = Path(data).absolute()
    for name in options.keys() & {"images", "masks"}:
        options[name] = options[name] and Path(options[name]).absolute()
    find_index = partial(cached_index, cache_key(reader, path, options))
    return IndexedRecords(partial(open_files, reader, path, options), find_index)


def data_for_parts(data: Any, count: int) -> Sequence[Any]:
    """For a pipeline on several data sets, each one's data or None."""
    given = [None] * count if data is None else data
    if not isinstance(given, list | tuple) or len(given) != count:
        raise BadDataError(
            f"The pipeline reads {count} data sets, so data is a list of that many, "
            "in which None stands for the one at export."
        )
    return given
