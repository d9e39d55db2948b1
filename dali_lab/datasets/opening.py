"""The ways to get a data set, and opening one again from its reference."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.datasets.dataset import Dataset
from dali_lab.datasets.formats import opener_of
from dali_lab.errors import DataError
from dali_lab.graph.data_ref import DataRef
from dali_lab.runtime.readers.classes import ClassNames, class_table
from dali_lab.runtime.readers.files import PathName, file_stamp
from dali_lab.runtime.readers.memory import MemoryRecords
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
) -> Dataset:
    """Opens annotated images from a file or a folder."""
    folder = None if images is None else _absolute(images)
    return _open(DataRef(format or "coco", _absolute(path), folder, split))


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
    return _open(DataRef("records", options=options, records=items, digest=_digest(items)))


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
            records = opener(real.path, images=real.images, split=real.split, **real.options)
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
    # A saved graph keeps its digest when it moves, but its images' paths change.
    paths = [item["image"] for item in ref.records if isinstance(item.get("image"), str)]
    digest = ref.digest or _digest(ref.records)
    parts = [ref.format, ref.path, ref.images, ref.split, ref.options, digest, paths]
    return json.dumps(parts, sort_keys=True, default=str)


def _stamps(data: Dataset) -> list[str]:
    watched = data._records.sources[:_MOST_WATCHED]
    return [file_stamp(path) if path.exists() else "" for path in watched]


def _digest(records: Iterable[Mapping[str, Any]]) -> str:
    digest = hashlib.sha256()
    for place, record in enumerate(records):
        for name, value in sorted(record.items()):
            array = (
                np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
            )
            digest.update(f"{place} {name} {array.dtype} {array.shape}".encode())
            digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _as_json(classes: ClassNames) -> dict[str, str]:
    return {str(label): name for label, name in class_table(classes).items()}


def _absolute(path: PathName) -> str:
    # Not `resolve`: images are often found beside a link, and not beside its target.
    return os.path.normpath(Path(path).expanduser().absolute())


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except BadDataError as error:
        raise DataError(str(error)) from None
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}") from error
