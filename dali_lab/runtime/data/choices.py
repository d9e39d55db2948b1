"""What a path can be opened as, for the editor's data picker."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from .dataset import Dataset
from .deriving import as_data_error
from .detect import possible_formats
from .formats.registry import format_named
from .formats.tables import naming_columns
from .opening import as_columns, open_dataset
from .options import options_of
from .places import check_access, named_places, opening_errors
from .problems import find_problems
from .storage.files import Problem
from .storage.paths import as_path
from .storage.remote.access import decoded

CHECKED_RECORDS = 100
_NO_SUCH_SPLIT = "?"


@dataclass
class Choices:
    formats: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    """The arguments of `dl.open_dataset` that apply."""
    data: Dataset | None = None
    refusal: str = ""
    """Why there is no data, which may be that a choice is still open."""


def choices_for(path: Path | str, given: Mapping[str, Any]) -> Choices:
    """With the arguments that are `given` so far. Text may be a URL."""
    found = Choices()
    try:
        with warnings.catch_warnings(action="ignore"), opening_errors():
            given_places = path, given.get("images") or None
            place, images, *_ = named_places(given.get("storage_options"), *given_places)
            check_access(root := as_path(decoded(place)))
            with naming_columns(as_columns(given.get("columns"))):
                found.formats = _formats(root, {**given, "images": images and decoded(images)})
            kind = given.get("format") or found.formats[0]
            found.options = options_of(kind)
            found.splits = _splits(path, {**given, "format": kind})
            found.data = open_dataset(path, **given)
    except DataError as error:
        found.refusal = str(error)
    return found


def some_problems(data: Dataset) -> list[Problem]:
    """Those of the whole data set, and of records from all over it."""
    reader = data._table.stores[0].reader
    count = len(reader.names)
    rows = np.linspace(0, count - 1, min(count, CHECKED_RECORDS)).round().astype(int)
    return find_problems(reader, rows.tolist())


def _formats(path: Path, given: Mapping[str, Any]) -> list[str]:
    """The likeliest comes first."""
    try:
        with as_data_error():
            formats = (
                ["masks"] if given.get("masks") else possible_formats(path, given.get("images"))
            )
            formats = [format_named(name)[0].for_path(path).name for name in formats]
    except DataError:
        if not (given.get("format") and path.exists()):
            raise
        formats = [given["format"]]
    formats += [alias for name in formats for alias in format_named(name)[0].aliases]
    has_images = path.is_dir() and formats[0] not in {"tfrecord", "webdataset"}
    return list(
        dict.fromkeys(
            [
                *formats,
                *(["folder"] if has_images else []),
                *(["masks"] if formats == ["folder"] else []),
            ]
        )
    )


def _splits(path: Path | str, given: Mapping[str, Any]) -> list[str]:
    """Each reader lists its splits when it is asked for one that it lacks."""
    try:
        open_dataset(path, **{**given, "split": _NO_SUCH_SPLIT})
    except DataError as error:
        return list(error.splits)
    return []
