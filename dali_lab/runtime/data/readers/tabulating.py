"""Turns the records that a reader gives into columns."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...columns import Columns, Ragged, as_object_array, as_text_array, text_column
from ...outlines.stored import outline_bounds
from ..rows import Span
from ..schema import (
    FATAL,
    IMAGE_DATA,
    IMAGE_EXTENT,
    MASK_FILE,
    OUTLINE_BOUNDS,
    OUTLINES,
    PLANNED_FIELDS,
    PROBLEMS,
    RECORD_ID,
    TEXT,
    Schema,
)
from .reader import Reader

Records = Sequence[Mapping[str, Any]]
"""One that cannot be read is empty. It counts as an image of one pixel without objects."""


def tabulate(
    reader: Reader, fields: Collection[str], rows: Sequence[int], *, keeps_fetched: bool = True
) -> Columns:
    """With `keeps_fetched`, remote images come with their bytes, which reading had to fetch."""

    def read(row: int) -> Any:
        record, problems = reader.record_and_problems(row, fields)
        if not keeps_fetched:
            record.pop(IMAGE_DATA, None)
        return record, problems

    results = list(reader.for_each(read, rows))
    found, schema = [record for record, _ in results], reader.schema()
    problems = [each for _, own in results for each in own]
    counts = [len(own) for _, own in results]
    extents = [each.get(IMAGE_EXTENT, (1, 1)) for each in found]
    columns: Columns = {
        IMAGE_EXTENT: np.array(extents, np.float32).reshape(-1, 2),
        PROBLEMS: Ragged.of(counts, as_text_array(message for message, _ in problems)),
        FATAL: Ragged.of(counts, np.array([fatal for _, fatal in problems], bool)),
    }
    for name in fields:
        if name == "image":
            columns |= _image_columns(found)
        elif name == MASK_FILE:
            columns |= _mask_columns(found)
        elif name == RECORD_ID:
            ids = map(reader.id_of, rows) if schema.form.numbered_ids else rows
            columns[name] = np.fromiter(ids, np.int64)
        elif name in (OUTLINES, "polygons"):
            columns[name] = _points_column(found, name)
        else:
            columns[name] = _field_column(schema, found, name)
    if OUTLINES in fields:
        outlines = columns[OUTLINES]
        columns[OUTLINE_BOUNDS] = Ragged(outlines.offsets, outline_bounds(outlines.values))
    return columns


def _span_columns(name: str, spans: Sequence[Any]) -> Columns:
    spans = [each if isinstance(each, Span) else Span("", 0, 0) for each in spans]
    return {
        f"{name} file": as_text_array(each.path for each in spans),
        f"{name} offset": np.array([each.offset for each in spans], np.int64),
        f"{name} size": np.array([each.size for each in spans], np.int64),
        f"{name} version": np.array([each.pinned().version for each in spans], np.int64),
    }


def _image_columns(found: Records) -> Columns:
    images = [each.get("image") for each in found]
    data = [
        x.get(IMAGE_DATA) if isinstance(x.get("image"), Span) else x.get("image") for x in found
    ]
    return _span_columns("image", images) | {IMAGE_DATA: as_object_array(data)}


def _mask_columns(found: Records) -> Columns:
    stored = [each.get(MASK_FILE, (None, 8)) for each in found]
    # Decoded to 16 bits, a mask of 8 has its ids multiplied by 257.
    scales = np.array([257 if bits == 8 else 1 for _, bits in stored], np.float32)
    return _span_columns("mask", [span for span, _ in stored]) | {"mask scale": scales}


def _points_column(found: Records, name: str) -> Ragged:
    """A list of points for each object of each record."""
    lists = [each.get(name, ()) for each in found]
    empty = np.zeros((0, 3 if name == OUTLINES else 2), np.float32)
    objects = Ragged.joining([points for own in lists for points in own], empty)
    return Ragged.of([*map(len, lists)], objects)


def _field_column(schema: Schema, found: Records, name: str) -> Any:
    field = schema.fields[name]
    if field.dtype == TEXT:
        blank_text = [] if field.rank else [""]
        return text_column([x[name].ravel().tolist() if x else blank_text for x in found])
    if name not in PLANNED_FIELDS:
        return as_object_array([each.get(name) for each in found])
    empty = np.zeros((0, *schema.row_shape(name)), field.dtype)
    if field.is_per_object:
        return Ragged.joining([each.get(name, empty) for each in found], empty)
    blank = np.zeros(empty.shape[1:], field.dtype)
    return np.array([each.get(name, blank) for each in found], field.dtype) if found else empty
