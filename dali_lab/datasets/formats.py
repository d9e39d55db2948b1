"""The formats, and the reader of each."""

from collections.abc import Callable
from dataclasses import replace

from dali_lab.datasets.demo import demo_file
from dali_lab.errors import DataError, did_you_mean
from dali_lab.graph.data_ref import DataRef
from dali_lab.runtime.readers.base import Reader
from dali_lab.runtime.readers.coco import CocoRecords
from dali_lab.runtime.readers.memory import MemoryRecords

READERS: dict[str, Callable[..., Reader]] = {"coco": CocoRecords}


def reader_for(format: str) -> Callable[..., Reader]:
    if format not in READERS:
        known = ", ".join(map(repr, READERS))
        hint = did_you_mean(str(format), READERS)
        raise DataError(f"Unknown format {format!r}.{hint} The formats are {known}.")
    return READERS[format]


def opener_of(ref: DataRef) -> tuple[Callable[..., Reader], DataRef]:
    """The runtime reader for `ref`, and the ref with the paths to give it.

    Call it as `opener(ref.path, images=ref.images, split=ref.split, **ref.options)`, or for
    records in memory as `opener(ref.records, **ref.options)`.
    """
    if ref.format == "records":
        return MemoryRecords, ref
    if ref.format == "demo":
        return CocoRecords, replace(ref, path=str(demo_file()))
    return reader_for(ref.format), ref
