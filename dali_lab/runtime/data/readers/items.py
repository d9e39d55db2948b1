"""A data set of another library, whose items are fetched only when they are read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import DataError
from ..storage.files import bad_data
from .classes import ClassNames, class_table, labels_by_name
from .entries import Entry
from .images import ImageHeader, opened_image
from .in_memory import MemoryRecords, fit_masks, fit_text, object_count, tidy_image, tidy_record
from .item_workers import ItemWorkers
from .reader import FIELD_TYPES, Reader, is_per_object

# This many of the first items show which fields there are.
SAMPLED_ITEMS = 8


class ItemNames(Sequence[str]):
    """A list of ten million names would take seconds to make."""

    def __init__(self, length: int) -> None:
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return f"item {range(self.length)[index]}"


def own_class_names(items: Any) -> ClassNames:
    """As torchvision's and Hugging Face's data sets give them."""
    features = getattr(items, "features", None)
    features = features if isinstance(features, Mapping) else {}
    label = features.get("label") or features.get("labels")
    names = getattr(items, "classes", None) or getattr(label, "names", None)
    usable = isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)
    return list(names or ()) if usable else []


class ItemRecords(Reader):
    """`items` is a pair: an object with `len()` and `[i]`, and None or a function that makes a
    dict of each item."""

    def __init__(self, items: Any, classes: ClassNames | None = None, **checks: Any) -> None:
        super().__init__(**checks)
        self.items, self.to_record = items
        if not (hasattr(self.items, "__len__") and hasattr(self.items, "__getitem__")):
            kind = type(self.items).__name__
            raise DataError(f"The items need len() and [i], which a {kind} lacks.")
        own = class_table(own_class_names(self.items))
        if own and classes and own != class_table(classes):
            raise DataError("The items have other classes than those at export.")
        self.classes = own or class_table(classes or ())
        self.labels = labels_by_name(self.classes)
        first = [self.fetched(row) for row in range(min(len(self.items), SAMPLED_ITEMS))]
        if not first:
            raise bad_data("items", "holds no images")
        sample = MemoryRecords(first, classes=self.classes or None)
        self.fields, self.model = sample.fields, sample.items[0]
        self.storage = "array" if sample.storage == "array" else "bytes"
        self.form = sample.form._replace(indexed=False, is_fetched=True)
        if self.flip_pairs is not None:
            self.pair_keypoints(sample.point_count)
        self.workers = ItemWorkers(self.record_and_problems_here)
        self.start("items", ItemNames(len(self.items)))

    def fetched(self, row: int) -> dict[str, Any]:
        try:
            item = self.items[row]
            item = self.to_record(item) if self.to_record else item
        except Exception as error:  # the user's own code may raise anything
            message = f"fetching it raised {type(error).__name__}: {error}"
            raise bad_data(f"item {row}", message) from error
        if isinstance(item, tuple) and len(item) == 2 and np.ndim(item[1]) == 0:
            item = {"image": item[0], "labels": item[1]}
        if isinstance(item, Mapping) and "label" in item and "labels" not in item:
            item = {**item, "labels": item["label"]}
        try:
            record = tidy_record(row, item)
        except DataError as error:
            hint = "Pass a to_record that makes such a dict of an item"
            raise bad_data(f"item {row}", f"{error.args[0].message}. {hint}") from None
        if "labels" in record and record["labels"].dtype.kind == "U":
            entry = Entry(f"item {row}", None)
            entry.label(record["labels"].ravel().tolist(), self.labels)
            if entry.problems:
                raise bad_data(entry.source, f"{entry.problems[0].message}. Give numbers")
            record["labels"] = entry.values["labels"].reshape(record["labels"].shape)
        return record

    def entry(self, row: int) -> Entry:
        values = self.fetched(row)
        entry = Entry(f"item {row}", values.pop("image"), values)
        if extra := sorted(values.keys() & FIELD_TYPES.keys() - self.fields.keys()):
            message = f"has {extra[0]!r}, which the first {SAMPLED_ITEMS} items lack"
            raise bad_data(entry.source, message)
        count = object_count(values)
        # What the first items lack is no field, and so does not follow the objects.
        entry.values = values = {name: x for name, x in values.items() if name in self.fields}
        for name, rank in (texts := self.text_ranks).items():
            try:
                values[name] = fit_text(name, values, rank)
            except ValueError as error:
                raise bad_data(entry.source, f"{name!r} {error}") from None
        for name in self.fields.keys() - {"image", *texts}:
            model, value = self.model[name], values.get(name)
            per_object = is_per_object(name, model)
            if per_object and not count:
                values[name] = model[:0]
            elif value is None or value.ndim != model.ndim:
                raise bad_data(entry.source, f"{name!r} is missing, or has another rank")
            elif value.dtype == object:
                raise bad_data(entry.source, f"{name!r} holds text, and in the first items none")
            elif per_object and len(value) != count:
                raise bad_data(entry.source, f"{name!r} has {len(value)} rows for {count} objects")
            elif name == "keypoints" and value.shape[1] != model.shape[1]:
                raise bad_data(
                    entry.source,
                    f"has {value.shape[1]} keypoints, not {model.shape[1]}",
                )
        return entry

    def prepare_image(self, entry: Entry, thorough: bool) -> ImageHeader:
        header, image = super().prepare_image(entry, thorough), entry.image
        if self.storage == "array" and not isinstance(image, np.ndarray):
            with opened_image(image) as opened:
                image = tidy_image(opened)
        if (dtype := getattr(image, "dtype", "uint8")) != self.fields["image"][0]:
            raise bad_data(entry.source, f"its image is {dtype}, unlike the first")
        entry.image = image
        return header

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Any) -> None:  # noqa: ARG002
        fit_masks(entry, size)

    def record_and_problems_here(self, index: int, fields: Collection[str]) -> Any:
        return super().record_and_problems(index, fields)

    def record_and_problems(self, index: int, fields: Collection[str]) -> Any:
        return self.workers.result(index, fields)

    def read_ahead(self, batches: Iterable[Any], fields: Collection[str]) -> None:
        self.workers.start(batches, fields)
