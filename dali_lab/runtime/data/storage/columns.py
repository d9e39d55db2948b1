"""Records as columns: one array for each field, with the rows of all the records."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .records import IMAGE_EXTENT, MULTI_LABEL, PLANNED_FIELDS, Records, has_object_rows

Columns = dict[str, Any]

OBJECT_COUNT = "object count"
FILE_SIZE = "image size"

# The columns of an index that have a row for each record, besides its fields.
RECORD_COLUMNS = (
    *(IMAGE_EXTENT, OBJECT_COUNT, "first rows", "first problems", "problem count"),
    *("image", "image offset", FILE_SIZE, "mask", "mask offset", "mask size"),
    "mask scale",
)


def row_shape(records: Records, name: str) -> tuple[int, ...]:
    """Returns the shape of one row. An unknown keypoint count is given as 1."""
    if (name, records.fields[name][0]) == MULTI_LABEL:
        return (len(records.classes),)
    points = len(records.flip_order) or 1
    return {"boxes": (4,), "quads": (4, 2), "keypoints": (points, 3)}.get(name, ())


def as_text_array(texts: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([os.fsencode(each) for each in texts], np.bytes_)


def starts_of(counts: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(counts.cumsum() - counts)


def ranges_of(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Concatenates `range(start, start + count)` for each start and count."""
    return np.asarray((starts - starts_of(counts)).repeat(counts) + np.arange(counts.sum()))


def join_rows(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The shape of an empty part does not count."""
    return np.concatenate([each for each in parts if len(each)] or parts[-1:])


def as_columns(
    records: Records, found: Sequence[Mapping[str, Any]], fields: Collection[str]
) -> Columns:
    """A planned field is one array, and any other is a list. A record that could not be
    read is an empty dict, and counts as one without objects."""
    extents = [each.get(IMAGE_EXTENT, (1, 1)) for each in found]
    columns = {
        IMAGE_EXTENT: np.array(extents, np.float32),
        OBJECT_COUNT: np.zeros(len(found), np.int64),
    }
    for name in fields:
        dtype, rank = records.fields[name]
        if name == "image" and records.storage == "path":
            columns[name] = as_text_array(each.get(name, "") for each in found)
        elif name not in PLANNED_FIELDS:
            columns[name] = [each[name] for each in found]
        elif not has_object_rows(name, (dtype, rank)):
            blank = np.zeros(row_shape(records, name), dtype)
            columns[name] = np.array([each.get(name, blank) for each in found], dtype)
        else:
            nothing = np.zeros((0, *row_shape(records, name)), dtype)
            parts = [each[name] for each in found if each]
            columns[name] = join_rows([nothing, *parts])
            columns[OBJECT_COUNT] = np.array([len(x.get(name, ())) for x in found])
    return columns
