"""Builds the index of a data set, and keeps it in the cache folder.

The index is the columns of every record, after checking and clipping. It also holds the
problems that were found, and the stamps of the files that it was made from.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cache import cache_file, locked
from ...outlines.stored import outlines_as_columns, with_joined_points
from ..storage.array_file import map_arrays, save_arrays
from ..storage.columns import OBJECT_COUNT, Columns, as_columns, as_text_array, join_rows, starts_of
from ..storage.files import in_runs
from ..storage.records import IMAGE_EXTENT, IMAGE_PLACE, MASK_PLACE, OUTLINES, PLANNED_FIELDS, Span
from ..storage.watching import are_unchanged, watching

# Exports of different releases share the cache folder. Raise this number whenever the
# layout of the index changes, or a reader gives another result for the same files.
INDEX_VERSION = 3


class IndexSource(NamedTuple):
    """What a cached index was made from."""

    key: str
    """The reader, the path and the options."""
    stamps: Mapping[str, int]
    """The change stamp of each path that was accessed while opening the data."""


def index_file(key: str, masks: bool) -> Path:
    """Returns the index's cache path. The index with masks is a separate file, because
    building it means parsing every outline, and may mean converting mask images."""
    return cache_file(f"index {INDEX_VERSION} {masks} {key}", ".index")


def stamp_columns(kind: str, stamps: Mapping[str, int]) -> Columns:
    return {
        f"{kind} files": as_text_array(stamps),
        f"{kind} stamps": np.array(list(stamps.values()), np.int64),
    }


def has_current_stamps(index: Columns, kind: str, places: Any = slice(None)) -> bool:
    """`kind` is "opening" or "record": what the files were read for."""
    files, stamps = index[f"{kind} files"], index[f"{kind} stamps"]
    return are_unchanged(files[places], stamps[places])


def span_columns(name: str, spans: Sequence[Span | None]) -> Columns:
    paths, offsets, sizes = zip(*(x or Span("", 0, 0) for x in spans), strict=True)
    return {
        name: as_text_array(paths),
        f"{name} offset": np.array(offsets, np.int64),
        f"{name} size": np.array(sizes, np.int64),
    }


def index_part(reader: Any, masks: bool, indices: range) -> Columns:
    fields = [name for name in reader.fields if name in PLANNED_FIELDS]
    wanted = {*fields, IMAGE_EXTENT, *[IMAGE_PLACE] * reader.form.indexed}
    if masks and reader.form.mask_files:
        wanted.add(MASK_PLACE)
    if masks and not reader.fields.keys().isdisjoint({"masks", "polygons"}):
        wanted.add(OUTLINES)
    found, problems = [], []
    with watching() as stamps:
        for index in indices:
            record, own = reader.record_and_problems(index, wanted)
            found.append({name: record[name] for name in wanted} if record else {})
            problems.append(own)
    listed = [problem for own in problems for problem in own]
    columns = {
        **as_columns(reader, found, fields),
        **span_columns("image", [each.get(IMAGE_PLACE) for each in found]),
        **stamp_columns("record", stamps),
        "file names": as_text_array(map(reader.file, indices)),
        "ids": reader.source_ids(np.array(indices)),
        "problem count": np.array([len(own) for own in problems], np.int64),
        "problem messages": as_text_array(message for message, _ in listed),
        "problem is fatal": np.array([fatal for _, fatal in listed], bool),
    }
    if OUTLINES in wanted:
        columns |= outlines_as_columns(found)
    if MASK_PLACE in wanted:
        stored = [each.get(MASK_PLACE, (None, 8)) for each in found]
        columns |= span_columns("mask", [span for span, _ in stored])
        # Decoded to 16 bits, a mask of 8 has its ids multiplied by 257.
        scales = [257 if bits == 8 else 1 for _, bits in stored]
        columns["mask scale"] = np.array(scales, np.float32)
    return columns


def build_index(reader: Any, masks: bool) -> Columns:
    parts = in_runs(partial(index_part, reader, masks), len(reader), "Indexing", threaded=masks)
    parts = with_joined_points(parts) if OUTLINES in parts[0] else parts
    index = {name: join_rows([x.pop(name) for x in parts]) for name in list(parts[0])}
    facts = {
        "fields": reader.fields,
        "classes": list(reader.classes.items()),
        "flip_order": reader.flip_order,
        "form": reader.form,
        "storage": reader.storage,
        "warnings": reader.warnings,
    }
    if masks and reader.form.mask_files:
        index["mask table"] = reader.coding.table
    source = reader.index_source
    return {
        **index,
        **stamp_columns("opening", source.stamps if source else {}),
        "first rows": starts_of(index[OBJECT_COUNT]),
        "first problems": starts_of(index["problem count"]),
        "data set facts": as_text_array([json.dumps(facts, default=int)]),
    }


def current_index(reader: Any, masks: bool) -> Columns:
    """Returns the cached index, or rebuilds it under a lock shared by all ranks."""
    if not (source := reader.index_source):
        return build_index(reader, masks)
    path = index_file(source.key, masks)

    def cached() -> Columns | None:
        index = map_arrays(path)
        stamps = sorted(source.stamps.values())
        if index is None or not np.array_equal(np.sort(index["opening stamps"]), stamps):
            return None
        return index if has_current_stamps(index, "record") else None

    if index := cached():
        return index
    with locked(path.with_suffix(".lock")):
        if index := cached():
            return index
        index = build_index(reader, masks)
        with suppress(OSError):  # such as a full disk, which leaves it in memory
            save_arrays(path, index)
            return map_arrays(path) or index
    return index
