"""What an exported `build` does with its `data` argument."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .indexed import IndexedRecords, LoaderRecords
from .readers.indexing import IndexSource
from .storage.files import reading_text_as
from .storage.watching import watch, watching


def cache_key(reader: Callable[..., Any], path: Any, options: Mapping[str, Any]) -> str:
    given = sorted((key, str(value)) for key, value in options.items() if value is not None)
    return f"{reader.__name__} {path} {given}"


def open_files(reader: Callable[..., Any], path: Any, options: Mapping[str, Any]) -> Any:
    """Opens the reader, and notes what its index will depend on."""
    with watching() as stamps, reading_text_as(options.get("encoding")):
        records = reader(path, **options)
        for source in records.sources:
            watch(source)
    records.index_source = IndexSource(cache_key(reader, path, options), stamps)
    return records


def already_open(records: Any) -> Any:
    return records


def as_loader_records(records: Any) -> LoaderRecords:
    """Wraps a reader as `LoaderRecords`, unless it already is one. The test uses
    `hasattr` because an exported module has its own copy of that class."""
    is_ready = hasattr(records, "index_for")
    return records if is_ready else IndexedRecords(partial(already_open, records))
