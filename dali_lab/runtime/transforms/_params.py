"""Arguments that several transforms have."""

from dataclasses import replace
from typing import Any

from ..catalog.operators.transform_op import Use
from ..catalog.params import NUMPY_DTYPES, Param, enum_param
from ..catalog.stages import Arg, Constant, PixelOp, Stage
from ..catalog.types import SampleType
from ..errors import GraphError, counted
from ..geometry.steps import MAX_SIDE
from ..graph.distributions import Choice, Uniform
from ..graph.values import Value
from ._units import WHITE, scaled_for_all

GEOMETRY, CROPS, COLOUR, OBJECTS, FORMAT = "Geometry", "Crop and pad", "Pixels", "Objects", "Format"


def number(name: str, default: Any, doc: str, **details: Any) -> Param:
    return Param(name, "float", default, doc, per_sample=True, **details)


def count(name: str, default: Any, doc: str, **details: Any) -> Param:
    """A whole number that steps do arithmetic with."""
    return Param(name, "int", default, doc, per_sample=True, dtype="float32", **details)


SIZE = count(
    "size", None, "The result's (height, width). One number gives a square.",
    vector=True, lengths=(1, 2), low=1, high=MAX_SIDE,
)  # fmt: skip
NEEDED_SIZE = replace(SIZE, required=True, suggested=(256, 256))
POSITION = number(
    "position", 0.5, "Where the image lies, from 0 (top, left) to 1 (bottom, right), as (y, x).",
    vector=True, lengths=(1, 2), low=0, high=1,
)  # fmt: skip
FILL = (
    Param(
        "fill_value",
        "float",
        0.0,
        "What lies outside the image: a level, or (r, g, b).",
        vector=True,
        lengths=(1, 3),
        is_level=True,
    ),
    Param(
        "mask_fill",
        "int",
        None,
        "What lies outside `mask`: by default the data's ignore index, void or background.",
    ),
    WHITE,
)
BORDER = Param(
    "border", "str", "constant",
    'How the image goes on past its edges. "constant" shows the fills. An object that shows in a '
    'mirrored or wrapped part is labelled there too. "reflect_101" does not repeat the edge pixel.',
    choices=("constant", "reflect", "replicate", "reflect_101", "wrap"),
)  # fmt: skip
OUTSIDE = (*FILL, BORDER)
WARP_INTERP = enum_param(
    "interp_type", "INTERP_TYPE", default="INTERP_LINEAR", choices=("INTERP_LINEAR", "INTERP_NN"),
    doc="How pictures are interpolated. Masks always take the nearest pixel.",
)  # fmt: skip
DTYPE = enum_param("dtype", "DATA_TYPE", doc="The type of the result, if not that of the input.")
POLICY = Param(
    "out_of_bounds_policy", "str", "error", "What to do where the window leaves the image.",
    choices=("error", "pad", "trim_to_shape"),
)  # fmt: skip

_FILTERS = ("interp_type", "min_filter", "mag_filter", "antialias")


def given(use: Use, *names: str) -> dict[str, Arg]:
    """Those of these arguments that differ from their defaults."""
    return {name: Arg(name) for name in names if name in use}


def filled(use: Use, name: str = "fill_value") -> dict[str, Any]:
    """The `fill`, `mask_fill` and `border` of a `Move`."""
    if "border" in use:
        return {"border": use["border"]}
    level = scaled_for_all(use, name)
    fill = level if isinstance(level, tuple) else (level,)
    if len(fill) == 3:
        needs_rgb(use, f"{name}=(r, g, b)")
    mask_fill = use.given.get("mask_fill", use.sample.mask_fill)
    return {"fill": fill, "mask_fill": mask_fill}


def needs_rgb(use: Use, what: str = "it") -> None:
    for name in use.targets("picture"):
        if (count := use.sample.fields[name].channels) not in {None, 3}:
            channels = counted(count or 0, "channel")
            raise GraphError(f"{what} needs RGB images, but {name} has {channels}.")


def sampling(use: Use) -> dict[str, Arg]:
    return given(use, *_FILTERS)


def with_dtype(use: Use, *moves: Stage) -> list[Stage]:
    """Floats are made before interpolating, and integers after, so that nothing is lost."""
    if "dtype" not in use:
        return list(moves)
    cast = PixelOp("fn.cast", {"dtype": Constant(f"types.{use['dtype']}")})
    if not use["dtype"].startswith("FLOAT"):
        return [*moves, cast]
    widen = PixelOp("fn.cast", {"dtype": Constant("types.FLOAT")})
    return [widen, *moves] + ([cast] if use["dtype"] != "FLOAT" else [])


def dtype_of(use: Use) -> SampleType:
    if "dtype" not in use:
        return use.sample
    return use.repainted(lambda found: replace(found, dtype=NUMPY_DTYPES[use["dtype"]]))


def at_most_one(use: Use, *groups: tuple[str, ...]) -> None:
    """Refuses arguments from more than one of the groups."""
    found = [name for group in groups for name in [n for n in group if n in use][:1]]
    if len(found) > 1:
        raise GraphError(f"give {found[0]} or {found[1]}, not both.")


def extremes(value: Value) -> tuple[float, ...]:
    """The least and the most that an argument can be. Empty if only a run can tell."""
    match value:
        case Uniform():
            return value.low, value.high
        case Choice():
            return min(value.values), max(value.values)
    return (value,) if isinstance(value, int | float) else ()


def log_range(use: Use, name: str) -> tuple[float, float]:
    """The ends of an argument whose logarithm is drawn evenly."""
    value = use[name]
    if isinstance(value, float):
        return value, value
    if not isinstance(value, Uniform) or value.per:
        raise GraphError(f"{name} is drawn by its logarithm, so it takes a number or a range.")
    return value.low, value.high
