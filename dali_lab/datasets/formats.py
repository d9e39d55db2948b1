"""The formats, and the reader of each."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dali_lab.datasets.demo import demo_file
from dali_lab.errors import DataError, did_you_mean
from dali_lab.graph.data_ref import DataRef
from dali_lab.runtime.readers.base import Reader
from dali_lab.runtime.readers.coco import CocoRecords
from dali_lab.runtime.readers.folder import FolderRecords
from dali_lab.runtime.readers.memory import MemoryRecords
from dali_lab.runtime.readers.table import CsvRecords
from dali_lab.runtime.readers.tfrecord import TfRecords
from dali_lab.runtime.readers.voc import VocRecords
from dali_lab.runtime.readers.yolo import YoloRecords

_READERS: dict[str, Callable[..., Reader]] = {
    "coco": CocoRecords,
    "voc": VocRecords,
    "yolo": YoloRecords,
    "tfrecord": TfRecords,
    "csv": CsvRecords,
    "folder": FolderRecords,
}
YOLO_TASKS = {"yolo-obb": "obb", "yolo-seg": "segment"}


def opener_of(ref: DataRef) -> tuple[Callable[..., Reader], DataRef]:
    """The runtime reader for `ref`, and the ref with the paths to give it.

    Call it as `opener(ref.path, images=ref.images, split=ref.split, **ref.options)`, or for
    records in memory as `opener(ref.records, **ref.options)`.
    """
    if ref.format == "demo":
        return CocoRecords, replace(ref, path=str(demo_file()))
    if ref.format not in (*_READERS, "records"):
        known = [*_READERS, *YOLO_TASKS]
        hint = did_you_mean(ref.format, known)
        raise DataError(f"Unknown format {ref.format!r}.{hint} Formats: {', '.join(known)}.")
    reader = _READERS.get(ref.format, MemoryRecords)
    _check_options(ref.format, reader, ref.options)
    return reader, ref


def _check_options(format: str, reader: Callable[..., Reader], options: Mapping[str, Any]) -> None:
    known = {*inspect.signature(reader).parameters, *inspect.signature(Reader).parameters}
    for name in options:
        if name not in known:
            raise DataError(f"{name}= does not apply to {format} data. Omit it.")
