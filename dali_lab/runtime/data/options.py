"""Checks the options with which a data set is opened, which may come from a graph file."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from ..errors import DataError
from ..graph.data_ref import DataRef
from ..validation import complaint
from .formats.registry import format_named
from .readers.classes import whole_number
from .readers.mask_coding import MASK_IDS

_Level = Annotated[StrictInt, Field(ge=0, le=255)]
_Id = Annotated[StrictInt, Field(ge=0, lt=MASK_IDS)]
# DALI's table of labels holds them as float32.
_Label = Annotated[StrictInt, Field(gt=-(2**24), lt=2**24)]
_LABEL_MAP: TypeAdapter[Any] = TypeAdapter(
    list[tuple[_Id, _Label]] | list[tuple[tuple[_Level, _Level, _Level], _Label]]
)
_FLAG, _TEXT, _NAMES = TypeAdapter(bool), TypeAdapter(str), TypeAdapter(dict[str, str] | None)
_OPTIONS: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("contiguous_labels", "crowds", "difficult"), _FLAG),
    **dict.fromkeys(("on_error", "frame", "pixels", "encoding", "box_format", "index"), _TEXT),
    "ignore_index": TypeAdapter(_Label),
    "label_map": _LABEL_MAP,
    "task": TypeAdapter(Literal["obb", "segment"]),
    **dict.fromkeys(("classes", "features"), _NAMES),
    "columns": TypeAdapter(dict[str, str | list[str]]),
    "flip_pairs": TypeAdapter(list[list[int]]),
}
"""What a graph file may hand a reader."""


def arguments_of(ref: DataRef) -> dict[str, Any]:
    """Those with which `dl.open_dataset` gives this reference, besides the path."""
    given = {"images": ref.images, "split": ref.split, "format": ref.format, **ref.options}
    for alias, implied in format_named(ref.format)[0].aliases.items():
        if all(given.get(name) == value for name, value in implied.items()):
            given |= dict.fromkeys(implied) | {"format": alias}
    given["masks"] = ref.masks
    if pairs := ref.options.get("label_map"):
        given["label_map"] = {key if isinstance(key, int) else tuple(key): x for key, x in pairs}
    return {name: value for name, value in given.items() if value is not None}


def options_of(kind: str) -> list[str]:
    """The arguments of `dl.open_dataset` that apply to a format."""
    found, implied = format_named(kind)
    applies = {
        "ignore_index": found.has_masks or implied.get("task") == "segment",
        "flip_pairs": found.has_keypoints and not implied,
        "layout": False,
    }
    return [name for name in found.options() if applies.get(name, True)]


def check_encoding(encoding: Any) -> None:
    try:
        b"a".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, TypeError, ValueError):
        raise DataError(f"encoding={encoding!r} is no text encoding that Python knows.") from None


def check_options(ref: DataRef, known: Collection[str]) -> None:
    """`known` has the names of those that apply to its format."""
    if ref.masks and "masks" not in known:
        raise DataError(f"masks= does not apply to {ref.format} data. Omit it.")
    for name, value in ref.options.items():
        if name not in known or name not in _OPTIONS:
            raise DataError(f"{name}= does not apply to {ref.format} data. Omit it.")
        try:
            _OPTIONS[name].validate_python(
                value, strict=name != "label_map" and value not in (0, 1)
            )
        except ValidationError as error:
            if name == "label_map":
                raise DataError(
                    "label_map needs a dict to whole numbers, either from ids up to 65535 or from "
                    "(r, g, b) colours."
                ) from None
            raise DataError(complaint(error, name)) from None
    check_encoding(ref.options.get("encoding"))
    # With "1" and "01" both allowed, one name would silently replace the other.
    for label in ref.options.get("classes") or ():
        if (plain := str(whole_number(label))) != label:
            raise DataError(f"classes: write the label {label!r} as {plain!r}.")
