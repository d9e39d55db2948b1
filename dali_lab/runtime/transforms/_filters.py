"""Blurs, and other transforms that mix each pixel with its neighbours. Their definitions and
defaults are those of Albumentations 2.0.8."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import SHARED_DRAWS, TARGETS, Use
from ..catalog.params import Param, enum_param
from ..catalog.stages import Arg, Constant, Let, PixelOp, Stage, Uniforms
from ..errors import GraphError
from ..geometry import cropping
from ..graph.distributions import Choice, Uniform
from ..graph.values import leaves
from ..ops import filters
from ._base import declare
from ._params import COLOUR, count, number
from ._pixels import needs_type

_TYPES = ("uint8", "uint16", "float32")
_SIZE = count(
    "size", Uniform(3, 7), "The window's side, in pixels. A range draws its odd numbers.",
    low=1, high=255,
)  # fmt: skip


def _odd_size(use: Use) -> Iterator[Stage]:
    """An even window has no centre, and would shift the pixels against the annotations."""
    needs_type(use, *_TYPES)
    size = use["size"]
    if isinstance(size, Uniform) and not size.per:
        sizes = tuple(range(int(size.low) | 1, (int(size.high) | 1) + 1, 2))
        yield Let(("size",), cropping.one_of_values, {"values": sizes, "uniform": Uniforms("size")})
        return
    _check_odd("size", size)
    yield Let(("size",), cropping.next_odd, {"value": Arg("size")})


def _check_odd(name: str, value: object) -> None:
    for leaf in leaves(value):
        for each in leaves(leaf.values) if isinstance(leaf, Choice) else [leaf]:
            if isinstance(each, int | float) and each % 2 == 0:
                raise GraphError(f"{name} needs odd numbers, not {each:g}.")


@declare("Blur", COLOUR, [_SIZE, TARGETS], positional=1)
def Blur(use: Use) -> Iterator[Stage]:
    """Gives each pixel the mean of a square around it."""
    yield from _odd_size(use)
    yield PixelOp(filters.box_blur, {"size": Arg("size")})


@declare(
    "MotionBlur",
    COLOUR,
    [
        replace(_SIZE, suggested=(9, 15)),
        number("angle", Uniform(0, 360), "The streak's direction, in degrees clockwise."),
        number(
            "direction",
            Uniform(-1, 1),
            "0 blurs both ways alike, and 1 or -1 only one way.",
            low=-1,
            high=1,
        ),
        Param("allow_shifted", "bool", True, "Move the streak off the centre at random."),
        TARGETS,
    ],
    positional=1,
)
def MotionBlur(use: Use) -> Iterator[Stage]:
    """Smears the image along a line, as a moving camera does. The annotations stay in place."""
    yield from _odd_size(use)
    args = {name: Arg(name) for name in ("size", "angle", "direction")}
    uniform = Uniforms("shift", (2,)) if use["allow_shifted"] else None
    yield PixelOp(filters.motion_blur, {**args, "uniform": uniform})


@declare(
    "MedianBlur",
    COLOUR,
    [
        Param(
            "window_size",
            "int",
            (3, 3),
            "The window's odd side, or its (width, height). For several, give a dl.Choice.",
            per_sample=True,
            vector=True,
            lengths=(1, 2),
            low=1,
            high=255,
            suggested=5,
        ),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=1,
)
def MedianBlur(use: Use) -> Iterator[Stage]:
    """Gives each pixel the median of a window around it, which keeps edges sharp."""
    _check_odd("window_size", use["window_size"])
    needs_type(use, *_TYPES)
    yield PixelOp(filters.median_blur, {"window_size": Arg("window_size")})


@declare(
    "Defocus",
    COLOUR,
    [
        count("radius", Uniform(3, 10), "That of the disc, in pixels.", low=1, high=127),
        number("alias_blur", Uniform(0.1, 0.5), "The sigma that softens the disc's edge.", low=0),
        TARGETS,
    ],
    positional=2,
)
def Defocus(use: Use) -> Iterator[Stage]:
    """Spreads each pixel over a disc, as a lens that is out of focus does."""
    needs_type(use, *_TYPES)
    yield PixelOp(filters.defocus, {"radius": Arg("radius"), "softness": Arg("alias_blur")})


@declare(
    "Sharpen",
    COLOUR,
    [
        number("alpha", Uniform(0.2, 0.5), "The share of the sharpened image.", low=0, high=1),
        number("lightness", Uniform(0.5, 1), "The brightness of the sharpened image.", low=0),
        TARGETS,
    ],
    positional=2,
)
def Sharpen(use: Use) -> Iterator[Stage]:
    """Strengthens the edges, by blending the image with its 3x3 Laplacian."""
    needs_type(use, "uint8", "uint16")
    args = {"alpha": Arg("alpha"), "lightness": Arg("lightness")}
    yield PixelOp(filters.sharpen_by_laplacian, args)


@declare(
    "Downscale",
    COLOUR,
    [
        number(
            "scale", 0.25, "The share of each side that is left.", low=0, above_low=True, high=1
        ),
        enum_param(
            "interp_type",
            "INTERP_TYPE",
            default="INTERP_NN",
            choices=("INTERP_NN", "INTERP_LINEAR", "INTERP_CUBIC"),
            doc="How it is shrunk and enlarged.",
        ),
        TARGETS,
    ],
    positional=1,
)
def Downscale(use: Use) -> Iterator[Stage]:
    """Shrinks the image and enlarges it again, which loses its detail."""
    needs_type(use, "uint8", "float32")
    args = {
        "scale": Arg("scale"),
        "interp_type": Constant(f"types.{use['interp_type']}"),
        "plain": all(use.sample.fields[name].few_channels for name in use.painted()),
    }
    yield PixelOp(filters.downscale, args)
