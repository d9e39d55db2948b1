"""Transforms that resize and pad."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Call, Move, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import sizing
from ..geometry.steps import MAX_SIDE
from ..graph.distributions import Uniform
from ..graph.values import Value
from ..plan.tensors import as_vector
from ._base import borrowed, declare
from ._params import (
    CROPS,
    DTYPE,
    GEOMETRY,
    NEEDED_SIZE,
    OUTSIDE,
    POSITION,
    SIZE,
    at_most_one,
    count,
    dtype_of,
    filled,
    given,
    number,
    sampling,
    with_dtype,
)

FILTERS = borrowed("resize", "interp_type", "min_filter", "mag_filter", "antialias")
SCALES = Traits(resamples=True, shrinks=True)
_SIDES = ("left", "top", "right", "bottom")


@declare(
    "Resize",
    GEOMETRY,
    [
        *borrowed("resize", "size", lengths=(1, 2), low=0, high=MAX_SIDE),
        *borrowed(
            "resize",
            "resize_x",
            "resize_y",
            "resize_shorter",
            "resize_longer",
            low=0,
            high=MAX_SIDE,
        ),
        *borrowed("resize", "mode", "subpixel_scale", "roi_relative"),
        Param(
            "rounding",
            "str",
            "round",
            "How a computed side becomes whole pixels.",
            choices=("round", "truncate"),
        ),
        *borrowed("resize", "max_size", lengths=(1, 2), low=1),
        *borrowed("resize", "roi_start", "roi_end", lengths=(2,), low=0),
        *FILTERS,
        DTYPE,
        TARGETS,
    ],
    positional=1,
    retype=dtype_of,
)
def Resize(use: Use) -> list[Stage]:
    """Resizes, in any of the modes of `fn.resize`."""
    at_most_one(use, ("size",), ("resize_x", "resize_y"), ("resize_shorter",), ("resize_longer",))
    at_most_one(use, ("mode",), ("resize_shorter", "resize_longer"))
    if ("roi_start" in use) != ("roi_end" in use):
        raise GraphError("give both roi_start and roi_end, or neither.")
    args: dict[str, Value] = dict(given(use, "size", "mode", "max_size", "subpixel_scale"))
    if "rounding" in use and use["subpixel_scale"]:
        raise GraphError("rounding needs subpixel_scale=False.")
    args |= given(use, "rounding")
    if "resize_shorter" in use:
        args |= {"size": Arg("resize_shorter"), "mode": "not_smaller"}
    elif "resize_longer" in use:
        args |= {"size": Arg("resize_longer"), "mode": "not_larger"}
    elif "resize_x" in use or "resize_y" in use:
        args["size"] = Call(as_vector, (Arg("resize_y"), Arg("resize_x")))
    elif "size" not in use:
        raise GraphError("give size, resize_x, resize_y, resize_shorter or resize_longer.")
    if "roi_start" in use:
        args |= {"roi": (Arg("roi_start"), Arg("roi_end")), **given(use, "roi_relative")}

    sides = use["size"] if isinstance(use["size"], tuple) else (use["size"],)
    plain = len(args) == 1 and all(
        isinstance(s, float) and s >= 1 and s.is_integer() for s in sides
    )
    step = sizing.stretch_to_step if plain else sizing.resize_step
    traits = replace(SCALES, cuts="roi" in args)
    return with_dtype(use, Move(step, args, traits, needs_check=not plain, sampling=sampling(use)))


@declare("Letterbox", GEOMETRY, [NEEDED_SIZE, POSITION, *OUTSIDE, *FILTERS, TARGETS], positional=1)
def Letterbox(use: Use) -> Iterator[Stage]:
    """Resizes to fit in `size` without changing shape, and pads the rest."""
    yield Move(sizing.fit_step, {"size": Arg("size")}, SCALES, sampling=sampling(use))
    args = {"size": Arg("size"), "position": Arg("position")}
    yield Move(sizing.pad_to_step, args, Traits(reveals=True), **filled(use))


@declare(
    "Pad",
    CROPS,
    [
        *(count(side, 0, f"Pixels to add at the {side}.", low=0, high=MAX_SIDE) for side in _SIDES),
        replace(
            SIZE,
            doc="Pad up to this (height, width). Longer sides stay as they are.",
            suggested=(640, 640),
        ),
        POSITION,
        *OUTSIDE,
        Param(
            "ignore_padding",
            "bool",
            False,
            "Fill `mask` with the data's ignore index or void, or else 255, never the background.",
        ),
        TARGETS,
    ],
    positional=4,
)
def Pad(use: Use) -> Iterator[Stage]:
    """Pads by so many pixels on each side, or up to a size."""
    at_most_one(use, _SIDES, ("size", "position"))
    at_most_one(use, ("mask_fill",), ("ignore_padding",))
    fills = filled(use)
    if use["ignore_padding"] and "mask" in use.targets("mask"):
        if use.sample.void is None:
            raise GraphError(
                "255 is a class, so no label is left for the padding. Open the data with "
                "ignore_index=, such as -100."
            )
        fills["mask_fill"] = use.sample.void
    if "size" in use:
        step, args = sizing.pad_to_step, {"size": Arg("size"), "position": Arg("position")}
        yield Move(step, args, Traits(reveals=True), **fills, grows=True)
    else:
        yield Move(sizing.pad_step, given(use, *_SIDES), Traits(reveals=True), **fills, grows=True)


@declare(
    "ZoomOut",
    CROPS,
    [
        number("ratio", Uniform(1, 4), "How many times larger the canvas is.", low=1, high=100),
        *OUTSIDE,
        TARGETS,
    ],
    positional=1,
)
def ZoomOut(use: Use) -> Iterator[Stage]:
    """Puts the image at a random place on a larger canvas, as SSD does to make small objects."""
    args = {"ratio": Arg("ratio"), "uniform": Uniforms("position", (2,))}
    yield Move(sizing.zoom_out_step, args, Traits(reveals=True), **filled(use), grows=True)
