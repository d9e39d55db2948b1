"""Records that are dicts in memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DataError
from ..schema import TEXT
from ..storage.files import bad_data
from ..storage.paths import is_url
from .background import VOID_ID, are_class_ids, with_background
from .classes import ClassNames, class_table, labels_by_name, named_classes
from .deep_images import loses_its_levels
from .entries import Entry
from .images import upright_pixels
from .keypoint_pairs import order_of_names
from .mask_coding import SAMPLED_MASKS, spread_over
from .reader import FIELD_TYPES, Reader, is_per_object
from .texts import is_named_for_text, text_array, text_of_record

# A letter stands for any length.
FIELD_SHAPES: dict[str, tuple[int | str, ...]] = {
    "boxes": ("N", 4),
    "quads": ("N", 4, 2),
    "keypoints": ("N", "K", 3),
    "polygons": ("N", "P", 2),
    "masks": ("N", "H", "W"),
    "mask": ("H", "W"),
    "crowd": ("N",),
    "difficult": ("N",),
    "labels": ("N",),
    "object_frame": ("N",),
    "object_track": ("N",),
}


def pixels_of_pillow(image: Any) -> NDArray[Any]:
    """The pixels that its file would give."""
    if image.mode == "F":
        return np.asarray(image)
    pixels = np.asarray(upright_pixels(image))
    if pixels.dtype != np.uint8 and (pixels.astype(np.uint16) != pixels).any():
        raise ValueError("has 32-bit or signed samples")
    return pixels if pixels.dtype == np.uint8 else pixels.astype(np.uint16)


def tidy_image(image: Any) -> Any:
    """An absolute path, bytes, or an RGB array of uint8 or float32."""
    if isinstance(image, str | os.PathLike):
        if is_url(image):
            raise ValueError("is a URL. Give its bytes, or open its folder with dl.open_dataset")
        return str(Path(image).expanduser().absolute())
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    pixels = pixels_of_pillow(image) if hasattr(image, "getbands") else np.asarray(image)
    if pixels.ndim == 1 and pixels.dtype == np.uint8:
        return pixels.tobytes()
    shape = pixels.shape
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise ValueError(f"must be a path, bytes or a [H, W, 3] array, not {shape}")
    if pixels.dtype == np.uint16:
        if loses_its_levels(pixels):
            fault = "uses only a small part of its 16 bits, so 8 would leave few levels"
            raise ValueError(f"{fault}. Give it as float32, or scale it to uint8")
        pixels = np.rint(pixels / 257).astype(np.uint8)
    elif pixels.dtype.kind != "f" and (pixels.astype(np.uint8) != pixels).any():
        raise ValueError(f"is {pixels.dtype}, with values outside 0 to 255")
    rgb = pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3]
    return np.ascontiguousarray(rgb, "f4" if pixels.dtype.kind == "f" else "u1")


def is_text(name: str, value: Any) -> bool:
    """Whether it is a string or a list of them. An empty list goes by its name."""
    if name in FIELD_SHAPES or name == "matrix":
        return False
    if isinstance(value, list | tuple):
        is_blank = all(each is None for each in value) and is_named_for_text(name)
        return is_blank or any(isinstance(each, str) for each in value)
    array = np.asarray(value)
    if array.dtype == object:
        return not array.size or any(isinstance(each, str) for each in array.flat)
    return array.dtype.kind in "UT"


def fit_text(name: str, record: Mapping[str, Any], rank: int) -> NDArray[np.object_]:
    """Raises ValueError if the record has something else under that name."""
    value = record.get(name)
    if value is not None and value.dtype != object and not np.isnan(value).all():
        raise ValueError("holds numbers, and elsewhere text")
    if value is not None and value.ndim > rank:
        raise ValueError("is a list, and elsewhere one string")
    return text_of_record(name, value, rank, object_count(record))


def tidy_field(name: str, value: Any) -> NDArray[Any]:
    if is_text(name, value):
        return text_array(texts := np.array(value, object), min(texts.ndim, 1))
    array = np.asarray(value)
    if name == "labels" and array.dtype.kind in "UO" and array.ndim < 2:
        return array.astype(str)
    if array.dtype.kind not in "biuf":
        raise ValueError("must hold numbers" + ("" if name in FIELD_SHAPES else " or text"))
    if name not in FIELD_SHAPES:
        untyped = array.dtype.kind == "f" and not hasattr(value, "dtype")
        return array.astype(np.float32) if untyped else array
    if name == "keypoints" and array.ndim == 3 and array.shape[2] == 2:
        array = np.concatenate([array, np.full_like(array[..., :1], 2)], axis=2)
    shape = FIELD_SHAPES[name]
    fits = array.ndim == len(shape) and all(
        isinstance(a, str) or a == b for a, b in zip(shape, array.shape, strict=True)
    )
    if not (fits or array.shape == (0,) or (name == "labels" and array.ndim == 0)):
        wanted = ", ".join(map(str, shape))
        raise ValueError(f"must have shape [{wanted}], not {list(array.shape)}")
    dtype = np.dtype(FIELD_TYPES[name][0])
    with np.errstate(invalid="ignore"):
        typed = array.astype(dtype, copy=False)
    if dtype.kind != "f" and (typed != array).any():
        raise ValueError(f"must hold whole numbers that fit {dtype}")
    return typed


def tidy_record(place: int, record: Any) -> dict[str, Any]:
    if not isinstance(record, Mapping) or "image" not in record:
        raise bad_data(f"record {place}", "must be a dict with an 'image'")
    tidy = {}
    for name, value in record.items():
        try:
            if name == "index" or not str(name).isidentifier():
                raise ValueError("cannot be a field's name")
            if name == "image":
                tidy[name] = tidy_image(value)
            elif value is not None:
                tidy[name] = tidy_field(name, value)
        except (ValueError, TypeError) as error:
            raise bad_data(f"record {place}", f"{name!r} {error}") from None
    return tidy


def object_count(record: Mapping[str, Any]) -> int:
    known = (x for name, x in record.items() if name in FIELD_SHAPES and is_per_object(name, x))
    return max(map(len, known), default=0)


def fit_masks(entry: Entry, size: tuple[int, int]) -> None:
    for name in entry.values.keys() & {"mask", "masks"}:
        value = entry.values[name]
        if name == "masks" and not len(value):
            entry.values[name] = np.zeros((0, *size), np.uint8)
        elif value.shape[-2:] != size:
            message = f"{name!r} has size {value.shape[-2:]}, and the image {size}"
            raise bad_data(entry.source, message)


class MemoryRecords(Reader):
    """Each dict has `image`, as an array, a path or encoded bytes, and other fields."""

    def __init__(
        self,
        records: Iterable[Mapping[str, Any]],
        flip_pairs: Iterable[Sequence[int]] | None = None,
        classes: ClassNames | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(flip_pairs=flip_pairs, **checks)
        if isinstance(records, Mapping | str) or not isinstance(records, Iterable):
            kind = type(records).__name__
            raise DataError(f"records must be a list of dicts, not a {kind}")
        self.items = [tidy_record(*item) for item in enumerate(records)]
        self.choose_storage()
        self.number_labels(classes)
        for name in dict.fromkeys(name for item in self.items for name in item):
            if name != "image":
                self.align(name)
        points = self.items[0].get("keypoints") if self.items else None
        count = 0 if points is None else points.shape[1]
        self.point_count = count
        if count:
            self.pair_keypoints(count, order_of_names([], count))
        if "mask" in self.fields:
            self.find_background()
        names = [
            Path(item["image"]).name if isinstance(item["image"], str) else f"record {n}"
            for n, item in enumerate(self.items)
        ]
        self.start("records", names)

    def find_background(self) -> None:
        """Beside `labels`, the classes are those of the labels and not of the mask."""
        names = {} if "labels" in self.fields else self.classes
        masks = [item["mask"] for item in spread_over(self.items, SAMPLED_MASKS)]
        seen = {level for mask in masks for level in np.unique(mask).tolist()}
        is_void = VOID_ID in seen - names.keys() and are_class_ids(seen)
        self.form = with_background(self.form, names, VOID_ID if is_void else None)

    def choose_storage(self) -> None:
        images = [item["image"] for item in self.items]
        kinds = {str(getattr(image, "dtype", type(image).__name__)) for image in images}
        if "float32" in kinds and len(kinds) > 1:
            raise DataError("records: float images cannot be mixed with others")
        only = kinds.pop() if len(kinds) == 1 else "bytes"
        self.storage = {"str": "path", "bytes": "bytes"}.get(only, "array")
        self.form = self.form._replace(indexed=self.storage == "path")
        self.fields["image"] = ("float32" if only == "float32" else "uint8", 3)

    def number_labels(self, classes: ClassNames | None) -> None:
        items = [item for item in self.items if "labels" in item]
        found = {key for item in items for key in item["labels"].ravel().tolist()}
        names = {key for key in found if isinstance(key, str)}
        if names and names != found:
            raise DataError("records: labels must be all names or all numbers")
        self.classes = named_classes(names, classes)
        # Classes without names of their own do not limit the labels.
        if not names and all(str(key) == name for key, name in self.classes.items()):
            self.classes = class_table(self.classes | {key: str(key) for key in found})
        own = {label: label for label in self.classes}
        self.labels = labels_by_name(self.classes) if names else own

    def align(self, name: str) -> None:
        """Gives every record the field, in one type. Without objects it is empty."""
        given = [item[name] for item in self.items if name in item]
        if ranks := [value.ndim for value in given if value.dtype == object]:
            self.align_text(name, max(ranks))
            return
        model = next((value for value in given if value.size), given[0])
        per_object = name in FIELD_SHAPES and is_per_object(name, model)
        dtype, rank = FIELD_TYPES.get(name) or (np.result_type(*given).name, model.ndim)
        rank = rank if model.ndim else 0  # A label may be the whole image's.
        self.fields[name] = dtype, rank
        for place, item in enumerate(self.items):
            count = object_count(item)
            if per_object and not count and np.ndim(item.get(name, ())):
                rest = [n if isinstance(n, int) else 1 for n in FIELD_SHAPES[name][1:]]
                item[name] = np.zeros((0, *(model.shape[1:] or rest)), dtype)
            value, fault = item.get(name), ""
            if value is None:
                fault = "is missing, though other records have it"
            elif is_per_object(name, value) and len(value) != count:
                fault = f"has {len(value)} rows for {count} objects"
            elif value.ndim != rank or (
                name == "keypoints" and count and value.shape[1] != model.shape[1]
            ):
                fault = f"has shape {value.shape}, and elsewhere {model.shape}"
            if fault:
                raise bad_data(f"record {place}", f"{name!r} {fault}")

    def align_text(self, name: str, rank: int) -> None:
        self.fields[name] = TEXT, rank
        for place, item in enumerate(self.items):
            try:
                item[name] = fit_text(name, item, rank)
            except ValueError as error:
                raise bad_data(f"record {place}", f"{name!r} {error}") from None

    def entry(self, row: int) -> Entry:
        values = dict(self.items[row])
        entry = Entry(f"record {row}", values.pop("image"), values)
        if "labels" in values:
            shape = values["labels"].shape
            entry.label(values["labels"].ravel().tolist(), self.labels)
            values["labels"] = values["labels"].reshape(shape)
        return entry

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Any) -> None:  # noqa: ARG002
        fit_masks(entry, size)
