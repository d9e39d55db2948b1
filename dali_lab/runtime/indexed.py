"""A data set as a training run reads it: through its index, where that is enough."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.runtime.columns import FILE_SIZE, OBJECT_COUNT, Columns
from dali_lab.runtime.memory import release_freed_memory
from dali_lab.runtime.plan import row_set
from dali_lab.runtime.readers.indexing import has_current_stamps
from dali_lab.runtime.records import (
    IMAGE_EXTENT,
    PLANNED_FIELDS,
    BadDataError,
    report_problem,
)
from dali_lab.runtime.schedule import Numbers


class IndexedRecords:
    """With an index at hand, the reader is opened only for a field that it lacks."""

    def __init__(
        self,
        open_reader: Callable[[], Any],
        find_index: Callable[[], Columns | None] = dict,
    ) -> None:
        self.open_reader, self.find_index = open_reader, find_index
        self.index = index = find_index() or None
        self.reader = reader = None if index else open_reader()
        self.digest = ""
        if index:
            facts = json.loads(index["data set facts"][0])
            self.storage, self.count = "path", len(index[OBJECT_COUNT])
            self.fields = {name: tuple(kind) for name, kind in facts["fields"].items()}
            self.classes, self.flip_order = dict(facts["classes"]), facts["flip_order"]
            for message in facts["warnings"]:
                warnings.warn(message, stacklevel=2)
        elif reader:
            self.storage, self.count = reader.storage, len(reader)
            self.fields, self.classes = reader.fields, reader.classes
            self.flip_order = reader.flip_order

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the index for itself."""
        return {**vars(self), "index": None, "reader": None}

    def __len__(self) -> int:
        return self.count

    def opened(self) -> Any:
        if self.reader is None:
            reader = self.open_reader()
            if len(reader) != self.count or reader.classes != self.classes:
                raise BadDataError(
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

    def index_for(self, fields: Collection[str]) -> Columns | None:
        """None if it lacks any of these fields. Otherwise it is built, if need be."""
        if self.storage != "path" or not set(fields) <= {"image", *PLANNED_FIELDS}:
            return None
        if self.index is None:
            index = None if self.reader else self.find_index()
            if not index or len(index[OBJECT_COUNT]) != self.count:
                index = self.opened().index_arrays()
            self.index, self.reader = index, None
            release_freed_memory()
        return self.index

    def fingerprint(self) -> str:
        """A digest of some of the records' names and images, wherever they are kept."""
        if not self.digest:
            digest = hashlib.sha256()
            for index in range(0, self.count, self.count // 1024 + 1):
                digest.update(os.fsencode(self.file(index)))
            for index in range(0, self.count, self.count // 8 + 1):
                with (
                    suppress(ValueError, OSError),
                    warnings.catch_warnings(action="ignore"),
                ):
                    digest.update(self.image_bytes(index))
            self.digest = digest.hexdigest()[:16]
        return self.digest

    def image_bytes(self, index: int) -> bytes:
        image = (
            self.index["image"][index]
            if self.index
            else self.record(index, ())["image"]
        )
        return (
            Path(os.fsdecode(image)).read_bytes()
            if self.storage == "path"
            else bytes(image)
        )

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        """Whether files had changed. With `most_files`, it looks at a random sample."""
        if self.index is None:
            return False
        count = len(self.index["record files"])
        places: Any = slice(None)
        if most_files and count > most_files:
            places = np.random.default_rng().integers(count, size=most_files)
        if not has_current_stamps(self.index, "record", places):
            self.index = None
        return self.index is None


def take_records(
    index: Columns, fields: Mapping[str, tuple[str, int]], indices: Numbers
) -> Columns:
    """The columns of these records, for fields with these types and ranks."""
    by_object = {name for name, (_, rank) in fields.items() if rank} - {"image"}
    by_record = {IMAGE_EXTENT, FILE_SIZE, OBJECT_COUNT, *fields} - by_object
    columns = {name: index[name][indices] for name in by_record}
    _, starts, owners = row_set(columns[OBJECT_COUNT])
    rows = (index["first rows"][indices] - starts[:-1])[owners] + np.arange(len(owners))
    return columns | {name: index[name].take(rows, axis=0) for name in by_object}


def report_problems(index: Columns, indices: Numbers) -> None:
    """Warns of what indexing found in these records, or raises it."""
    if len(owners := index["problem records"]):
        starts, ends = owners.searchsorted([indices, indices + 1])
        for place in np.flatnonzero(ends > starts):
            for row in range(starts[place], ends[place]):
                message = os.fsdecode(index["problem messages"][row])
                report_problem(message, index["problem is fatal"][row])
