"""Builds the index of a data set, and keeps it in the cache folder.

The index is the columns of every record, after checking and clipping. It also holds the
problems that were found, and the stamps of the files that it was made from.
"""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.runtime.columns import (
    FILE_SIZE,
    OBJECT_COUNT,
    Columns,
    as_columns,
    as_text_array,
    join_rows,
)
from dali_lab.runtime.readers.array_file import map_arrays, save_arrays
from dali_lab.runtime.readers.files import cache_file, in_runs
from dali_lab.runtime.readers.watching import are_unchanged, watch, watching
from dali_lab.runtime.records import IMAGE_EXTENT, PLANNED_FIELDS

# Exports of different releases share the cache folder. Raise this number whenever the
# layout of the index changes, or a reader gives another result for the same files.
INDEX_VERSION = 1


def index_file(opened_as: str) -> Path:
    return cache_file(f"index {INDEX_VERSION} {opened_as}", ".index")


def stamp_columns(kind: str, stamps: Mapping[str, int]) -> Columns:
    return {
        f"{kind} files": as_text_array(stamps),
        f"{kind} stamps": np.array(list(stamps.values()), np.int64),
    }


def has_current_stamps(index: Columns, kind: str, places: Any = slice(None)) -> bool:
    """`kind` is "opening" or "record": what the files were read for."""
    files, stamps = index[f"{kind} files"], index[f"{kind} stamps"]
    return are_unchanged(files[places], stamps[places])


def index_part(reader: Any, indices: range) -> Columns:
    fields = [name for name in reader.fields if name in ("image", *PLANNED_FIELDS)]
    wanted = {*fields, IMAGE_EXTENT}
    with watching() as stamps:
        results = [reader.record_and_problems(index, wanted) for index in indices]
        statuses = [watch(found["image"]) if found else None for found, _ in results]
    problems = [
        (index, message, fatal)
        for index, (_, own) in zip(indices, results, strict=True)
        for message, fatal in own
    ]
    return {
        **as_columns(reader, [found for found, _ in results], fields),
        **stamp_columns("record", stamps),
        FILE_SIZE: np.array([getattr(each, "st_size", 0) for each in statuses]),
        "file names": as_text_array(map(reader.file, indices)),
        "problem records": np.array([each[0] for each in problems], np.int64),
        "problem messages": as_text_array(each[1] for each in problems),
        "problem is fatal": np.array([each[2] for each in problems], bool),
    }


def build_index(reader: Any) -> Columns:
    parts = in_runs(
        partial(index_part, reader), len(reader), "Indexing", threaded=False
    )
    index = {name: join_rows([x.pop(name) for x in parts]) for name in list(parts[0])}
    facts = {
        "fields": reader.fields,
        "classes": list(reader.classes.items()),
        "flip_order": reader.flip_order,
        "warnings": reader.warnings,
    }
    return {
        **index,
        **stamp_columns("opening", reader.opened_from),
        "first rows": index[OBJECT_COUNT].cumsum() - index[OBJECT_COUNT],
        "data set facts": as_text_array([json.dumps(facts, default=int)]),
    }


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The lock ends with its process. Where locks fail, each process does the work."""
    with ExitStack() as stack:
        with suppress(OSError):
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield


def current_index(reader: Any) -> Columns:
    """From the cache if that is up to date. Of several ranks, one builds it."""
    if not reader.opened_as:
        return build_index(reader)
    path = index_file(reader.opened_as)

    def cached() -> Columns | None:
        index = map_arrays(path)
        stamps = sorted(reader.opened_from.values())
        if index is None or not np.array_equal(
            np.sort(index["opening stamps"]), stamps
        ):
            return None
        return index if has_current_stamps(index, "record") else None

    if index := cached():
        return index
    with locked(path.with_suffix(".lock")):
        if index := cached():
            return index
        index = build_index(reader)
        with suppress(OSError):  # such as a full disk, which leaves it in memory
            save_arrays(path, index)
            return map_arrays(path) or index
    return index
