"""The ways to make a data set of others, and the arguments that each takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import DataError
from ..graph.data_ref import DataRef
from ..validation import complaint
from . import clips, joining, objects, subsets, tiling
from .table import Table

MOST_FRAMES = 256

_Share = Annotated[float, Field(ge=0, le=1)]
_Side = Annotated[int, Field(ge=1, le=32767)]
_Positive = Annotated[float, Field(gt=0)]
_Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class _Slice(_Options):
    start: int | None = None
    stop: int | None = None
    step: Annotated[int, Field(gt=0)] | Annotated[int, Field(lt=0)] | None = None


class _Pick(_Options):
    indices: list[int]


class _Split(_Options):
    share: Annotated[float, Field(gt=0, lt=1)]
    seed: _Count
    part: Annotated[int, Field(ge=0, le=1)]


class _Filter(_Options):
    classes: Annotated[list[int | str], Field(min_length=1)] | None = None
    min_objects: _Count = 0


class _Balanced(_Options):
    threshold: Annotated[float, Field(gt=0, le=1)]


class _Concat(_Options):
    weights: list[_Positive] | None = None


class _Tiles(_Options):
    size: _Side | Annotated[list[_Side], Field(min_length=2, max_length=2)]
    overlap: Annotated[float, Field(ge=0, lt=1)]
    min_visibility: _Share
    keep_empty: _Share


class _Clips(_Options):
    length: Annotated[int, Field(ge=1, le=MOST_FRAMES)]
    step: Annotated[int, Field(ge=1, lt=2**31)]
    stride: Annotated[int, Field(ge=1, lt=2**31)] | None = None


_WAYS: dict[str, tuple[Callable[..., Table], type[_Options]]] = {
    "slice": (subsets.sliced, _Slice),
    "pick": (subsets.picked, _Pick),
    "split": (subsets.split_part, _Split),
    "filter": (subsets.filtered, _Filter),
    "balanced": (subsets.balanced, _Balanced),
    "concat": (joining.joined, _Concat),
    "objects": (objects.objects_of, _Options),
    "tiles": (tiling.tiles_of, _Tiles),
    "clips": (clips.clips_of, _Clips),
}


def _deriver_of(ref: DataRef) -> Callable[..., Table]:
    """The function for a reference that has parts. It takes the table of the one part,
    or for "concat" a list of them, and then the options."""
    if ref.format not in _WAYS or (ref.format != "concat" and len(ref.parts) != 1):
        raise DataError(f"No data set is made by {ref.format!r} from {len(ref.parts)} others.")
    function, model = _WAYS[ref.format]
    try:
        model.model_validate(ref.options)
    except ValidationError as error:
        raise DataError(complaint(error)) from None
    if (weights := ref.options.get("weights")) is not None and len(weights) != len(ref.parts):
        raise DataError(f"There are {len(weights)} weights for {len(ref.parts)} data sets.")
    return function


def derived_table(ref: DataRef, parts: Sequence[Table]) -> Table:
    function = _deriver_of(ref)
    with as_data_error():
        return function(parts if ref.format == "concat" else parts[0], **ref.options)


@contextmanager
def as_data_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}") from error
