"""The formats, and the reader of each."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from dali_lab.datasets.demo import demo_file
from dali_lab.errors import DataError, did_you_mean
from dali_lab.graph.data_ref import DataRef
from dali_lab.runtime.readers.base import Reader
from dali_lab.runtime.readers.classes import whole_number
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

_FLAG, _TEXT, _NAMES = TypeAdapter(bool), TypeAdapter(str), TypeAdapter(dict[str, str] | None)
_OPTIONS: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("contiguous_labels", "crowds", "difficult"), _FLAG),
    **dict.fromkeys(("on_error", "frame"), _TEXT),
    "task": TypeAdapter(Literal["obb", "segment"]),
    **dict.fromkeys(("classes", "features"), _NAMES),
    "flip_pairs": TypeAdapter(list[list[int]]),
}
"""What a graph file may hand a reader."""


def opener_of(ref: DataRef) -> tuple[Callable[..., Reader], DataRef]:
    """The runtime reader for `ref`, and the ref with the paths to give it.

    Call it as `opener(ref.path, images=ref.images, split=ref.split, **ref.options)`, or for
    records in memory as `opener(ref.records, **ref.options)`.
    """
    if ref.format == "demo":
        _check_options(ref, CocoRecords)
        return CocoRecords, replace(ref, path=str(demo_file()))
    if ref.format not in (*_READERS, "records"):
        known = [*_READERS, *YOLO_TASKS]
        hint = did_you_mean(ref.format, known)
        raise DataError(f"Unknown format {ref.format!r}.{hint} Formats: {', '.join(known)}.")
    reader = _READERS.get(ref.format, MemoryRecords)
    if ref.path is None and ref.format != "records":
        raise DataError(f"{ref.format} data needs a path.")
    _check_options(ref, reader)
    return reader, ref


def _check_options(ref: DataRef, reader: Callable[..., Reader]) -> None:
    known = {*inspect.signature(reader).parameters, *inspect.signature(Reader).parameters}
    for name, value in ref.options.items():
        if name not in known or name not in _OPTIONS:
            raise DataError(f"{name}= does not apply to {ref.format} data. Omit it.")
        try:
            _OPTIONS[name].validate_python(value, strict=value not in (0, 1))
        except ValidationError as error:
            raise DataError(f"{name}={value!r}: {error.errors()[0]['msg']}.") from None
    # With "1" and "01" both allowed, one name would silently replace the other.
    for label in ref.options.get("classes") or ():
        if (plain := str(whole_number(label))) != label:
            raise DataError(f"classes: write the label {label!r} as {plain!r}.")
