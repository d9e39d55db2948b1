"""The ways to get a data set, and opening one again from its reference."""

import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ..errors import DataError
from ..graph.data_ref import DataRef, digest_of
from .dataset import Dataset
from .demo import demo_file
from .deriving import as_data_error, derived_table
from .detect import detect_format
from .formats.registry import Format, format_named
from .formats.tables import naming_columns
from .formats.tfrecord import read_label_map
from .keeping import kept, key_of
from .options import check_encoding, check_options
from .places import check_access, named_places, opening_errors, untrusted_places
from .readers.classes import ClassNames, class_table
from .readers.in_memory import MemoryRecords
from .readers.items import ItemRecords
from .readers.reader import Reader
from .storage.files import PathName, read_lines, reading_text_as
from .storage.paths import as_path, is_url
from .storage.publishing import shared
from .storage.remote.access import decoded, untrusted_message
from .store import Store
from .table import Table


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
    columns: Mapping[str, str | Sequence[str]] | None = None,
    box_format: str | None = None,
    masks: PathName | None = None,
    label_map: Mapping[Any, int] | None = None,
    ignore_index: int | None = None,
    flip_pairs: Iterable[Sequence[int]] | None = None,
    encoding: str | None = None,
    pixels: Literal["rgb", "native"] = "rgb",
    storage_options: Mapping[str, Any] | None = None,
    index: PathName | None = None,
) -> Dataset:
    """Opens annotated images, in whichever format they are.

    Args:
        path: An annotation file, the data set's folder, or a pattern of shards. It may be a URL,
            such as "s3://bucket/pets" or "https://host/train-{00..99}.tar".
        images: The images' folder, if it is not near the annotations.
        split: Such as "train" or "val", where there are several.
        format: "coco", "voc", "yolo", "yolo-obb", "yolo-seg", "dota", "tfrecord", "webdataset",
            "parquet", "csv" for a table of boxes, "labels" for one of images' labels or text,
            "masks" or "folder".
        classes: Names in the order of their labels, a dict from label to name, or a file
            of names or a label map. The data's own classes are matched to them by name.
        on_error: "raise" when a bad record is read, or "skip" to check every record now
            and leave the bad ones out.
        contiguous_labels: Number the classes from 0, in the order of the file's ids.
        crowds: Keep crowd regions as objects, flagged in the field `crowd`.
        difficult: Keep the objects flagged in the field `difficult`.
        frame: "stored" if the labelling tool ignored EXIF orientation.
        features: Other names for TFRecord features, such as `{"image": "jpeg"}`.
        columns: The column of a table that holds each field, such as `{"labels": "choice"}`.
        box_format: How a Parquet file writes its boxes: "ltrb", "xywh", "cxcywh" or "tlbr", in
            pixels or as shares of the image.
        masks: The folder of class masks, if it is not near the images.
        label_map: The label for each id, or each (r, g, b), in the masks.
        ignore_index: The label of pixels that do not count. Geometry fills masks with it, and
            what `label_map` does not list becomes it.
        flip_pairs: The keypoints that swap in a mirror, such as `[(0, 1)]`, in place of what the
            data says. An empty list says that the keypoints have no sides.
        encoding: That of the annotations' text, such as "shift_jis".
        pixels: "native" keeps the files' depth and channels, in place of 8-bit RGB.
        storage_options: For the URL's file system in fsspec, such as an endpoint or a key. They
            are kept in this process only.
        index: A folder or a URL at which the index of remote data is published, so that other
            machines neither list the data nor index it again.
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
        "columns": as_columns(columns),
        "box_format": box_format,
        "label_map": _as_pairs(label_map),
        "ignore_index": ignore_index.item()
        if isinstance(ignore_index, np.generic)
        else ignore_index,
        "flip_pairs": _as_lists(flip_pairs),
        "encoding": encoding,
        "pixels": pixels,
    }
    path, images, masks, options["index"] = named_places(
        storage_options, path, images, masks, index
    )
    check_encoding(encoding)
    with opening_errors(), reading_text_as(encoding), naming_columns(options["columns"]):
        named = str(format).lower() if format is not None else "masks" if masks else None
        found, implied = _format_of(path, images, named, options)
        if classes is not None:
            options["classes"] = _as_json(_class_names(classes, storage_options))
    if "contiguous_labels" not in found.options():  # Its labels count from 0 as it is.
        del options["contiguous_labels"]
    split = None if split is None else str(split)
    return open_anew(DataRef(found.name, path, images, split, {**options, **implied}, masks=masks))


def _format_of(
    path: str, images: str | None, named: str | None, options: dict[str, Any]
) -> tuple[Format, Mapping[str, Any]]:
    """Finding it out may list the data, so the answer is published with the index."""
    root, place = as_path(decoded(path)), _place_of_index(options, [path, images])

    def detect() -> tuple[Any, Any]:
        check_access(root)
        name = named or detect_format(root, images and decoded(images))
        return [name, format_named(name)[0].for_path(root).name], {}

    key = f"format {path} {images} {named} {options['columns']}"
    name, variant = shared(place, key, detect).facts if place else detect()[0]
    return format_named(variant)[0], format_named(name)[1]


def from_records(
    records: Iterable[Mapping[str, Any]],
    flip_pairs: Iterable[Sequence[int]] | None = None,
    *,
    classes: ClassNames | None = None,
) -> Dataset:
    """A data set from dicts in memory, which are copied.

    Args:
        records: Each has `image` (an array, a path or encoded bytes) and any of `boxes`,
            `labels`, `quads`, `keypoints`, `mask` and `masks`, in pixels. Other arrays, numbers
            and strings become fields too. `object_text` is a list with a string for each object.
        flip_pairs: The keypoints that swap in a mirror, such as `[(0, 1)]`. An empty list says
            that the keypoints have no sides.
        classes: Class names in the order of their labels, or a dict from label to name.
    """
    options: dict[str, Any] = {"flip_pairs": _as_lists(flip_pairs)}
    with as_data_error():
        reader = MemoryRecords(records, options["flip_pairs"], classes)
    if flip_pairs is not None:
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
    return open_anew(DataRef("records", options=options, records=items, digest=digest_of(items)))


def from_dataset(
    items: Any,
    to_record: Callable[[Any], Mapping[str, Any]] | None = None,
    *,
    flip_pairs: Iterable[Sequence[int]] | None = None,
) -> Dataset:
    """A data set from anything with `len()` and `[i]`, such as torchvision's or Hugging Face's.

    An item is fetched when it is read. A loader fetches slow ones in worker processes.

    Args:
        items: Each is a dict as for `from_records`, or a pair of an image and its label.
        to_record: Makes such a dict of an item.
        flip_pairs: The keypoints that swap in a mirror, as for `from_records`.
    """
    if not (to_record is None or callable(to_record)):
        raise DataError(f"to_record needs a function, not {to_record!r}.")
    return from_items((items, to_record), {"flip_pairs": _as_lists(flip_pairs)})


def from_items(items: tuple[Any, Any], options: dict[str, Any]) -> Dataset:
    return open_anew(DataRef("items", options=options, digest=uuid.uuid4().hex, items=items))


def demo_dataset() -> Dataset:
    """Drawn street scenes with cars and licence plates, made on first use.

    Every object has an exact box, quad and mask, and cars have keypoints.
    """
    return resolve(DataRef("demo"))


def resolve(ref: DataRef) -> Dataset:
    """Opens `ref`, or gives the data set last opened for it if its files are unchanged."""
    data: Dataset | None = kept(ref)
    is_alike = data is not None and ref.layout in (None, data._ref.layout)
    return data if data is not None and is_alike and data._is_current() else open_anew(ref)


def open_anew(ref: DataRef) -> Dataset:
    if ref.parts:
        parts = list(map(resolve, ref.parts))
        return Dataset(ref, derived_table(ref, [part._table for part in parts]), resolve)
    with opening_errors():
        store = _store_in_memory(ref) if ref.is_in_memory else _store_of_files(ref)
    is_guessed = store.layout and ref.format != "demo"
    return Dataset(
        replace(ref, layout=store.layout) if is_guessed else ref, Table.of(store), resolve
    )


def _store_in_memory(ref: DataRef) -> Store:
    check_options(ref, ["classes", "flip_pairs"])
    if ref.format == "records":
        return Store(partial(MemoryRecords, ref.records, **ref.options))
    if ref.items is None:
        raise DataError(
            "The data came from dl.from_dataset, which no file holds. Pass it again, as in "
            'dl.load(path, objects={"read": data}).'
        )
    return Store(partial(ItemRecords, ref.items, **ref.options))


def _store_of_files(ref: DataRef) -> Store:
    if ref.format == "demo":
        ref = replace(ref, format="coco", path=str(demo_file()))
    check_options(ref, [*format_named(ref.format)[0].options(), "index"])
    if ref.path is None:
        raise DataError(f"{ref.format} data needs a path.")
    for url in untrusted_places(ref):
        raise DataError(untrusted_message(url))
    place = _place_of_index(ref.options, ref.urls())
    return Store(partial(_reader_of, ref), key_of(ref), ref.layout, ref.urls(), place)


def _place_of_index(options: Mapping[str, Any], paths: Iterable[str | None]) -> str | None:
    if (place := options.get("index")) and not any(map(is_url, paths)):
        raise DataError("index= is for data at a URL. Share a local index through DALI_LAB_CACHE.")
    return place and decoded(place)


def _reader_of(ref: DataRef) -> Reader:
    path, images, masks = (x and decoded(x) for x in (ref.path, ref.images, ref.masks))
    given = {"images": images, "split": ref.split, "layout": ref.layout, **ref.options}
    given |= {"masks": masks} if masks else {}
    given.pop("index", None)
    check_access(as_path(path or ""))
    with as_data_error(), reading_text_as(ref.options.get("encoding")):
        return format_named(ref.format)[0].reader(path, **given)


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _class_names(classes: ClassNames | PathName, storage_options: Any) -> ClassNames:
    if not isinstance(classes, Iterable | os.PathLike):
        raise DataError(f"classes needs a list of names, a dict or a file, not {classes!r}.")
    if not isinstance(classes, str | os.PathLike):
        return classes
    file = as_path(decoded(named_places(storage_options if is_url(classes) else None, classes)[0]))
    if file.suffix == ".pbtxt":
        return read_label_map(file)
    return [line for _, line in read_lines(file)]


def _as_json(classes: ClassNames) -> dict[str, str]:
    return {str(label): name for label, name in class_table(classes).items()}


def as_columns(columns: Any) -> dict[str, Any] | None:
    """As JSON can hold them."""
    if columns is None:
        return None
    if isinstance(columns, Mapping):
        given = {k: list(x) if isinstance(x, tuple) else x for k, x in columns.items()}
        names = [y for x in given.values() for y in (x if x and isinstance(x, list) else [x])]
        if all(isinstance(name, str) for name in (*given, *names)):
            return given or None
    example = '{"labels": "choice"}'
    raise DataError(f"columns needs a dict of names, such as {example}, not {columns!r:.60}.")


def _as_pairs(label_map: Any) -> list[Any] | None:
    """As JSON can hold it."""
    if not isinstance(label_map, Mapping | None):
        raise DataError(f"label_map needs a dict, such as {{255: 1}}, not {label_map!r:.60}.")
    return [[np.asarray(x).tolist() for x in pair] for pair in (label_map or {}).items()] or None


def _as_lists(flip_pairs: Any) -> list[Any] | None:
    """As JSON can hold them."""
    if flip_pairs is None:
        return None
    if isinstance(flip_pairs, str) or not isinstance(flip_pairs, Iterable):
        raise DataError(f"flip_pairs needs a list, such as [(0, 1)], not {flip_pairs!r:.60}.")
    return [np.asarray(pair).tolist() for pair in flip_pairs]
