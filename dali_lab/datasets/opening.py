"""The ways to get a data set, and opening one again from its reference."""

import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dali_lab.datasets.dataset import Dataset
from dali_lab.datasets.detect import detect_format
from dali_lab.datasets.formats import YOLO_TASKS, opener_of
from dali_lab.errors import DataError
from dali_lab.graph.data_ref import DataRef, digest_of
from dali_lab.graph.values import plain_path
from dali_lab.runtime.opening import open_files
from dali_lab.runtime.readers.classes import ClassNames, class_table
from dali_lab.runtime.readers.files import PathName, file_stamp, read_lines
from dali_lab.runtime.readers.memory import MemoryRecords
from dali_lab.runtime.readers.tfrecord import read_label_map
from dali_lab.runtime.records import BadDataError

# A notebook works with a few sets at a time, and one of COCO's size takes about 100 MB.
_MOST_KEPT = 8
# Looking at this many files takes a few milliseconds. Readers list their folders first.
_MOST_WATCHED = 2000

_kept: OrderedDict[str, tuple[Dataset, list[str]]] = OrderedDict()
_lock = threading.Lock()


def open_dataset(
    path: PathName,
    *,
    images: PathName | None = None,
    split: str | None = None,
    format: str | None = None,
    classes: ClassNames | PathName | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    contiguous_labels: bool = False,
    crowds: bool = False,
    difficult: bool = True,
    frame: Literal["upright", "stored"] = "upright",
    features: Mapping[str, str] | None = None,
) -> Dataset:
    """Opens annotated images, in whichever format they are.

    Args:
        path: An annotation file, the data set's folder, or a pattern of TFRecord shards.
        images: The images' folder, if it is not near the annotations.
        split: Such as "train" or "val", where there are several.
        format: "coco", "voc", "yolo", "yolo-obb", "yolo-seg", "tfrecord", "csv" or "folder".
        classes: Names in the order of their labels, a dict from label to name, or a file
            of names or a label map. The data's own classes are matched to them by name.
        on_error: "raise" when a bad record is read, or "skip" to check every record now
            and leave the bad ones out.
        contiguous_labels: Number the classes from 0, in the order of the file's ids.
        crowds: Keep crowd regions as objects, flagged in the field `crowd`.
        difficult: Keep the objects flagged in the field `difficult`.
        frame: "stored" if the labelling tool ignored EXIF orientation.
        features: Other names for TFRecord features, such as `{"image": "jpeg"}`.
    """
    if not isinstance(features, Mapping | None):
        raise DataError(f'features needs a dict, such as {{"image": "jpeg"}}, not {features!r}.')
    options: dict[str, Any] = {
        "on_error": on_error,
        "contiguous_labels": contiguous_labels,
        "crowds": crowds,
        "difficult": difficult,
        "frame": frame,
        "features": features and dict(features),
    }
    path, images = _absolute(path), None if images is None else _absolute(images)
    with _as_data_error():
        kind = detect_format(Path(path)) if format is None else str(format).lower()
        if classes is not None:
            options["classes"] = _as_json(_class_names(classes))
    if kind in YOLO_TASKS:
        kind, options["task"] = "yolo", YOLO_TASKS[kind]
    if kind in ("voc", "yolo", "folder"):  # Their labels count from 0 as it is.
        del options["contiguous_labels"]
    return _open(DataRef(kind, path, images, None if split is None else str(split), options))


def from_records(
    records: Iterable[Mapping[str, Any]],
    flip_pairs: Iterable[Sequence[int]] | None = None,
    *,
    classes: ClassNames | None = None,
) -> Dataset:
    """A data set from dicts in memory, which are copied.

    Args:
        records: Each has `image` (an array, a path or encoded bytes) and any of `boxes`,
            `labels`, `quads`, `keypoints`, `mask` and `masks`, in pixels. Other arrays and
            numbers become fields too.
        flip_pairs: The keypoints that swap in a mirror, such as `[(0, 1)]`.
        classes: Class names in the order of their labels, or a dict from label to name.
    """
    with _as_data_error():
        reader = MemoryRecords(records, flip_pairs, classes)
    options: dict[str, Any] = {}
    if reader.flip_order:
        options["flip_pairs"] = [[a, b] for a, b in enumerate(reader.flip_order) if a < b]
    named = any(isinstance(key, str) for key in reader.labels)
    if named or classes is not None:
        options["classes"] = _as_json(reader.classes)
    items = tuple({name: _own(value) for name, value in item.items()} for item in reader.items)
    for place, item in enumerate(items if named else ()):
        entry = reader.entry(place)
        if entry.problems:
            raise DataError(str(entry.problems[0]))
        item["labels"] = entry.values["labels"]
    return _open(DataRef("records", options=options, records=items, digest=digest_of(items)))


def demo_dataset() -> Dataset:
    """Drawn street scenes with cars and licence plates, made on first use.

    Every object has an exact box, quad and mask, and cars have keypoints.
    """
    return resolve(DataRef("demo"))


def resolve(ref: DataRef) -> Dataset:
    """Opens `ref`, or gives the data set last opened for it if its files are unchanged."""
    with _lock:
        data, stamps = _kept.get(_key(ref), (None, None))
    if data is None or stamps != _stamps(data):
        return _open(ref)
    return _keep(data, stamps)


def _open(ref: DataRef) -> Dataset:
    with _as_data_error():
        opener, real = opener_of(ref)
        if ref.format == "records":
            records = opener(real.records, **real.options)
        else:
            options = {"images": real.images, "split": real.split, **real.options}
            records = open_files(opener, real.path, options)
    data = Dataset(ref, records)
    return _keep(data, _stamps(data))


def _keep(data: Dataset, stamps: list[str]) -> Dataset:
    key = _key(data._ref)
    with _lock:
        _kept[key] = data, stamps
        _kept.move_to_end(key)
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return data


def _key(ref: DataRef) -> str:
    paths = [item["image"] for item in ref.records if isinstance(item.get("image"), str)]
    digest = ref.digest or digest_of(ref.records)
    parts = [ref.format, ref.path, ref.images, ref.split, ref.options, digest, paths]
    return json.dumps(parts, sort_keys=True, default=str)


def _stamps(data: Dataset) -> list[str]:
    watched = data._records.sources[:_MOST_WATCHED]
    return [file_stamp(path) if path.exists() else "" for path in watched]


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _class_names(classes: ClassNames | PathName) -> ClassNames:
    if not isinstance(classes, Iterable | os.PathLike):
        raise DataError(f"classes needs a list of names, a dict or a file, not {classes!r}.")
    if not isinstance(classes, str | os.PathLike):
        return classes
    file = Path(_absolute(classes))
    if file.suffix == ".pbtxt":
        return read_label_map(file)
    return [line for _, line in read_lines(file)]


def _as_json(classes: ClassNames) -> dict[str, str]:
    return {str(label): name for label, name in class_table(classes).items()}


def _absolute(path: PathName) -> str:
    if not isinstance(path, str | os.PathLike):
        hint = "For dicts in memory, use dl.from_records."
        raise DataError(f"Expected a path, not a {type(path).__name__}. {hint}")
    # Not `resolve`: images are often found beside a link, and not beside its target.
    if "\0" in str(path):
        raise DataError(f"{str(path)!r} is no file's name.")
    return plain_path(os.path.expanduser(path))  # noqa: PTH111 ("~a" may be a file)


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except BadDataError as error:
        raise DataError(str(error)) from None
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}") from error
