"""The formats, and the reader of each."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from ..errors import DataError, did_you_mean
from ..graph.data_ref import DataRef
from .demo import demo_file
from .formats.box_table import CsvRecords
from .formats.coco import CocoRecords
from .formats.dota import DotaRecords
from .formats.folder import FolderRecords
from .formats.label_table import LabelRecords
from .formats.mask_folder import MaskRecords
from .formats.tfrecord import TfRecords
from .formats.voc import VocRecords
from .formats.webdataset import WebRecords
from .formats.yolo import YoloRecords
from .readers.classes import whole_number
from .readers.in_memory import MemoryRecords
from .readers.items import ItemRecords
from .readers.mask_coding import MASK_IDS
from .readers.reader import Reader

_READERS: dict[str, Callable[..., Reader]] = {
    "coco": CocoRecords,
    "voc": VocRecords,
    "yolo": YoloRecords,
    "tfrecord": TfRecords,
    "csv": CsvRecords,
    "folder": FolderRecords,
    "masks": MaskRecords,
    "labels": LabelRecords,
    "dota": DotaRecords,
    "webdataset": WebRecords,
}
_IN_MEMORY: dict[str, Callable[..., Reader]] = {"records": MemoryRecords, "items": ItemRecords}
YOLO_TASKS = {"yolo-obb": "obb", "yolo-seg": "segment"}

_Level = Annotated[StrictInt, Field(ge=0, le=255)]
_Id = Annotated[StrictInt, Field(ge=0, lt=MASK_IDS)]
# DALI's table of labels holds them as float32.
_Label = Annotated[StrictInt, Field(gt=-(2**24), lt=2**24)]
_LABEL_MAP: TypeAdapter[Any] = TypeAdapter(
    list[tuple[_Id, _Label]] | list[tuple[tuple[_Level, _Level, _Level], _Label]]
)
_FLAG, _TEXT, _NAMES = TypeAdapter(bool), TypeAdapter(str), TypeAdapter(dict[str, str] | None)
_OPTIONS: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("contiguous_labels", "crowds", "difficult"), _FLAG),
    **dict.fromkeys(("on_error", "frame", "pixels", "encoding"), _TEXT),
    "ignore_index": TypeAdapter(_Label),
    "label_map": _LABEL_MAP,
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
    if ref.format not in (*_READERS, *_IN_MEMORY):
        known = [*_READERS, *YOLO_TASKS]
        hint = did_you_mean(ref.format, known)
        raise DataError(f"Unknown format {ref.format!r}.{hint} Formats: {', '.join(known)}.")
    reader = (_READERS | _IN_MEMORY)[ref.format]
    if ref.masks and ref.format != "masks":
        raise DataError(f"masks= does not apply to {ref.format} data. Omit it.")
    if ref.path is None and not ref.is_in_memory:
        raise DataError(f"{ref.format} data needs a path.")
    _check_options(ref, reader)
    return reader, ref


def arguments_of(ref: DataRef) -> dict[str, Any]:
    """Those with which `dl.open_dataset` gives this reference, besides the path."""
    given = {"images": ref.images, "split": ref.split, "format": ref.format, **ref.options}
    task, given["masks"] = given.pop("task", None), ref.masks
    given["format"] = next((f for f, each in YOLO_TASKS.items() if each == task), ref.format)
    if pairs := ref.options.get("label_map"):
        given["label_map"] = {key if isinstance(key, int) else tuple(key): x for key, x in pairs}
    return {name: value for name, value in given.items() if value is not None}


def options_of(kind: str) -> list[str]:
    """The arguments of `dl.open_dataset` that apply to a format."""
    reader = _READERS.get("yolo" if kind in YOLO_TASKS else kind)
    names = _parameters(reader) if reader else []
    has_masks = "label_map" in names or kind in {"coco", "yolo-seg"}
    applies = {"ignore_index": has_masks, "flip_pairs": kind in {"coco", "yolo", "webdataset"}}
    return [name for name in names if applies.get(name, True)]


def check_encoding(encoding: Any) -> None:
    try:
        b"a".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, TypeError, ValueError):
        raise DataError(f"encoding={encoding!r} is no text encoding that Python knows.") from None


def _parameters(reader: Callable[..., Reader]) -> list[str]:
    return [*inspect.signature(reader).parameters, *inspect.signature(Reader).parameters]


def _check_options(ref: DataRef, reader: Callable[..., Reader]) -> None:
    known = _parameters(reader)
    for name, value in ref.options.items():
        if name not in known or name not in _OPTIONS:
            raise DataError(f"{name}= does not apply to {ref.format} data. Omit it.")
        try:
            _OPTIONS[name].validate_python(
                value, strict=name != "label_map" and value not in (0, 1)
            )
        except ValidationError as error:
            if name == "label_map":
                raise DataError(
                    "label_map needs a dict to whole numbers, either from ids up to 65535 or from "
                    "(r, g, b) colours."
                ) from None
            raise DataError(f"{name}={value!r}: {error.errors()[0]['msg']}.") from None
    check_encoding(ref.options.get("encoding"))
    # With "1" and "01" both allowed, one name would silently replace the other.
    for label in ref.options.get("classes") or ():
        if (plain := str(whole_number(label))) != label:
            raise DataError(f"classes: write the label {label!r} as {plain!r}.")
