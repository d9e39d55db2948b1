"""A data set as a training run reads it: through its index, where that is enough."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from ..memory import release_freed_memory
from ..plan.schedule import Numbers
from .readers.indexing import has_current_stamps
from .storage.columns import OBJECT_COUNT, RECORD_COLUMNS, Columns, ranges_of
from .storage.records import (
    OUTLINES,
    PLANNED_FIELDS,
    DataForm,
    Span,
    has_object_rows,
    report_problem,
)


class LoaderRecords:
    """Base class for single-format data sets, subsets and concatenations."""

    storage: str
    count: int
    fields: dict[str, tuple[str, int]]
    classes: dict[int, str]
    flip_order: list[int]
    form: DataForm
    digest = ""

    def take_facts_of(self, records: Any) -> None:
        self.storage, self.count, self.form = (
            records.storage,
            len(records),
            records.form,
        )
        self.fields, self.classes = records.fields, records.classes
        self.flip_order = records.flip_order

    def __len__(self) -> int:
        return self.count

    def file(self, index: int) -> str:
        raise NotImplementedError

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        raise NotImplementedError

    def source_ids(self, indices: Numbers) -> Numbers:
        raise NotImplementedError

    def origin(self, index: int) -> tuple[Any, int]:
        """The data set of one format that a record comes from, and its index there."""
        raise NotImplementedError

    def whole_index(self, masks: bool = False) -> Columns:
        """Returns the index, building it if needed. `masks` adds the outlines of the
        objects and the places of mask images."""
        raise NotImplementedError

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        """Discards the index if its files changed, and returns whether it did. With
        `most_files`, only a random sample of that many files is checked."""
        raise NotImplementedError

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        """Tells the reader which batches come next, so that it can prefetch them."""

    def distinct_records(self) -> Numbers:
        """Returns an id for each record. Repeats of a record have the same id."""
        return np.arange(self.count)

    def index_for(self, fields: Collection[str]) -> Columns | None:
        """None if an index cannot give all of these fields."""
        known = {"image", OUTLINES, *PLANNED_FIELDS, *["mask"] * self.form.mask_files}
        usable = self.form.indexed and known.issuperset(fields)
        masks = "mask" in fields or OUTLINES in fields
        return self.whole_index(masks) if usable else None

    def fingerprint(self) -> str:
        """A digest of some of the records' names and images, wherever they are kept."""
        if not self.digest:
            digest = hashlib.sha256()
            for index in range(0, self.count, self.count // 1024 + 1):
                digest.update(os.fsencode(self.file(index)))
            for index in range(0, self.count, self.count // 8 + 1):
                records, own_index = self.origin(index)
                with (
                    suppress(ValueError, OSError),
                    warnings.catch_warnings(action="ignore"),
                ):
                    digest.update(records.image_bytes(own_index))
            self.digest = digest.hexdigest()[:16]
        return self.digest


class IndexedRecords(LoaderRecords):
    """A data set backed by its index. The reader is opened only when the index is
    missing or lacks a requested field."""

    def __init__(
        self,
        open_reader: Callable[[], Any],
        find_index: Callable[[bool], Columns | None] | None = None,
    ) -> None:
        self.open_reader, self.find_index = open_reader, find_index
        self.index = index = find_index and (find_index(False) or find_index(True))
        self.reader = None if index else open_reader()
        if index:
            facts = json.loads(index["data set facts"][0])
            self.storage, self.count = facts["storage"], len(index[OBJECT_COUNT])
            self.fields = {name: tuple(kind) for name, kind in facts["fields"].items()}
            self.classes, self.flip_order = dict(facts["classes"]), facts["flip_order"]
            self.form = DataForm(*facts["form"])
            for message in facts["warnings"]:
                warnings.warn(message, stacklevel=2)
        else:
            self.take_facts_of(self.reader)

    def __getstate__(self) -> dict[str, Any]:
        """Omits the index and reader when pickling; the copy reopens them."""
        return {**vars(self), "index": None, "reader": None}

    def opened(self) -> Any:
        if self.reader is None:
            reader = self.open_reader()
            if len(reader) != self.count or reader.classes != self.classes:
                raise DataError(
                    f"The data has changed: it had {self.count} records of "
                    f"{len(self.classes)} classes, and now has {len(reader)} of "
                    f"{len(reader.classes)}. Make the loader again."
                )
            self.reader = reader
        return self.reader

    def file(self, index: int) -> str:
        if self.index:
            return os.fsdecode(self.index["file names"][index])
        return str(self.opened().file(index))

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        return dict(self.opened().record(index, fields))

    def source_ids(self, indices: Numbers) -> Numbers:
        ids = self.index["ids"][indices] if self.index else self.opened().source_ids(indices)
        return np.asarray(ids)

    def origin(self, index: int) -> tuple[Any, int]:
        return self, index

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        self.opened().read_ahead(batches, fields)

    def whole_index(self, masks: bool = False) -> Columns:
        if not self.index or (masks and not has_masks(self.index, self)):
            index = self.find_index(masks) if self.find_index and not self.reader else None
            if not index or len(index[OBJECT_COUNT]) != self.count:
                index = self.opened().index_arrays(masks)
            self.index, self.reader = index, None
            release_freed_memory()
        assert self.index
        return self.index

    def image_bytes(self, index: int) -> bytes:
        if self.index and self.form.indexed:
            return span_in(self.index, "image", index).read()
        image = self.record(index, ())["image"]
        return Path(image).read_bytes() if self.storage == "path" else bytes(image)

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        if not self.index:
            return False
        count = len(self.index["record files"])
        places: Any = slice(None)
        if most_files and count > most_files:
            places = np.random.default_rng().integers(count, size=most_files)
        if not has_current_stamps(self.index, "record", places):
            self.index = None
        return self.index is None


def has_masks(index: Columns, records: LoaderRecords) -> bool:
    """Whether the index holds all that these records' masks are made from."""
    if records.form.mask_files:
        return "mask table" in index
    return OUTLINES in index or records.fields.keys().isdisjoint({"masks", "polygons"})


def span_in(columns: Columns, name: str, place: int) -> Span:
    offset, size = (int(columns[f"{name} {x}"][place]) for x in ("offset", "size"))
    return Span(os.fsdecode(columns[name][place]), offset, size)


def record_columns(index: Columns, fields: Mapping[str, tuple[str, int]]) -> list[str]:
    """The names of the columns that have a row for each record."""
    own = [name for name, kind in fields.items() if not has_object_rows(name, kind)]
    return [name for name in dict.fromkeys([*RECORD_COLUMNS, *own]) if name in index]


def object_columns(index: Columns, fields: Mapping[str, tuple[str, int]]) -> list[str]:
    """The names of the columns that have a row for each object."""
    own = [name for name, kind in fields.items() if has_object_rows(name, kind)]
    return own + [OUTLINES] * (OUTLINES in index)


def take_records(
    index: Columns, fields: Mapping[str, tuple[str, int]], indices: Numbers
) -> Columns:
    """The columns of these records, for fields with these types and ranks."""
    columns = {name: index[name][indices] for name in record_columns(index, fields)}
    rows = ranges_of(columns["first rows"], columns[OBJECT_COUNT])
    names = object_columns(index, fields)
    return columns | {name: index[name].take(rows, axis=0) for name in names}


def report_problems(index: Columns, indices: Numbers, only_fatal: bool = False) -> None:
    """Warns of what indexing found in these records, or raises it."""
    if len(index["problem is fatal"]):
        starts, counts = (
            index["first problems"][indices],
            index["problem count"][indices],
        )
        for row in ranges_of(starts, counts):
            if (fatal := index["problem is fatal"][row]) or not only_fatal:
                report_problem(os.fsdecode(index["problem messages"][row]), fatal)
