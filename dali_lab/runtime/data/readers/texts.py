"""Fields of text. A reader holds one record's text as an array of `str` objects."""

import keyword
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...columns import as_object_array
from ..schema import PLANNED_FIELDS, SOURCE_FIELDS

_TAKEN_NAMES = frozenset(
    {"image", "polygons", "mask", "masks", "matrix", "index", "sources", "file", "size"}
    | {*PLANNED_FIELDS, *SOURCE_FIELDS}
)
_TEXT_KEY = re.compile(
    r".*(?<!con)text|texts|.*captions?|transcript(ion)?|sentence|description|prompt|words|ocr"
    r"|(licen[cs]e|number)?plate(number)?"
)


def is_named_for_text(key: str) -> bool:
    """Under such a key, "007" and 12 are text too."""
    return bool(_TEXT_KEY.fullmatch(re.sub(r"[\W_]", "", key.lower())))


def can_name_text(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in _TAKEN_NAMES


def text_field_name(key: str, *, per_object: bool = False) -> str:
    """The field for a file's key or column, such as `plate_number` for "Plate number". It is empty
    if that is no name, or is the name of another kind of field."""
    name = re.sub(r"\W+", "_", key).strip("_").lower()
    if name and per_object and not name.startswith("object_"):
        name = f"object_{name}"
    return name if can_name_text(name) else ""


def text_rank(key: str, values: Iterable[Any]) -> int | None:
    """For the JSON values of one key: 0 if they are strings, 1 if any is a list of strings, and
    None if they are no text."""
    rank, kinds = 0, set[type]()
    for value in values:
        if isinstance(value, list):
            rank = 1
            kinds.update(map(type, value))
        else:
            kinds.add(type(value))
    if not kinds <= {str, int, float, type(None)}:
        return None
    return rank if str in kinds or (is_named_for_text(key) and float not in kinds) else None


def as_string(value: Any) -> str:
    """What is missing is empty. That includes NaN, which pandas puts in place of a string."""
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, float) or value is None:
        return "" if value is None or np.isnan(value) else str(value)
    raise ValueError(f"must hold text, not a {type(value).__name__}")


def text_array(value: Any, rank: int) -> NDArray[np.object_]:
    """At rank 1, a lone string is a list of one."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not rank:
        return np.array(as_string(value), object)
    if not isinstance(value, list | tuple):
        value = [text] if (text := as_string(value)) else []
    return as_object_array([as_string(each) for each in value])


def text_of_record(name: str, value: Any, rank: int, objects: int) -> NDArray[np.object_]:
    """As `text_array`. If the objects have no text at all, each gets an empty string."""
    texts = text_array(value, rank)
    if not (rank and name.startswith("object_")) or len(texts) == objects:
        return texts
    if len(texts):
        raise ValueError(f"has {len(texts)} rows for {objects} objects")
    return as_object_array([""] * objects)
