"""Shadows, fog and rain. Their definitions and defaults are those of Albumentations 2.0.8."""

from collections.abc import Iterator

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, PixelOp, Redraws, Stage, Uniforms
from ..errors import GraphError
from ..graph.distributions import Uniform
from ..graph.values import leaves
from ..ops import weather
from ._base import declare
from ._params import COLOUR, count, number
from ._pixels import needs_rgb_bytes, needs_type

_MOST_SHADOWS = 32
_PLACES = Uniforms("places", (2,))


@declare(
    "RandomShadow",
    COLOUR,
    [
        count("count", Uniform(1, 2), "The number of shadows.", low=0, high=_MOST_SHADOWS),
        number("darkness", 0.5, "The share of the light that each one takes.", low=0, high=1),
        Param("corners", "int", 5, "The number that each shadow has.", low=3, high=64),
        Param(
            "region",
            "float",
            (0.0, 0.5, 1.0, 1.0),
            "Where the corners lie: left, top, right and bottom, as shares of the image.",
            vector=True,
            lengths=(4,),
            low=0,
            high=1,
        ),
        TARGETS,
    ],
    positional=2,
    drawn_in_stages=lambda _: ("darkness",),
)
def RandomShadow(use: Use) -> Iterator[Stage]:
    """Darkens random polygons."""
    needs_type(use, "uint8")
    left, top, right, bottom = region = use["region"]
    if left > right or top > bottom:
        raise GraphError(f"region={region} ends before it starts.")
    args = {"count": Arg("count"), "darkness": Redraws("darkness", _MOST_SHADOWS)}
    fixed = {"corners": use["corners"], "region": region, "uniform": _PLACES}
    yield PixelOp(weather.add_shadows, args | fixed)


@declare(
    "RandomFog",
    COLOUR,
    [
        number("density", Uniform(0.3, 1), "The size and strength of the patches.", low=0, high=1),
        number("opacity", 0.08, "That of one patch, at a density of 1.", low=0, high=1),
        TARGETS,
    ],
    positional=2,
)
def RandomFog(use: Use) -> Iterator[Stage]:
    """Lays faint white discs over the image, most of them near its centre, and blurs it."""
    needs_type(use, "uint8")
    args = {"density": Arg("density"), "opacity": Arg("opacity"), "uniform": _PLACES}
    yield PixelOp(weather.add_fog, args)


@declare(
    "RandomRain",
    COLOUR,
    [
        number("slant", Uniform(-10, 10), "How many pixels to the right a drop ends."),
        number("drops", 1 / 3, "Their number for each row of the image.", low=0, high=16),
        count("length", None, "In pixels. By default, an eighth of the height.", low=1),
        Param("thickness", "int", 1, "In pixels.", low=1, high=32),
        Param(
            "color",
            "float",
            200.0,
            "What a drop adds: a level, or (r, g, b).",
            vector=True,
            lengths=(1, 3),
            low=0,
            high=255,
        ),
        Param("blur", "int", 7, "The side of the window that blurs the drops.", low=1, high=255),
        number("brightness", 0.7, "A factor for the whole image.", low=0, high=1),
        TARGETS,
    ],
    positional=1,
)
def RandomRain(use: Use) -> Iterator[Stage]:
    """Adds blurred streaks, and darkens the image."""
    needs_rgb_bytes(use)
    args = {name: Arg(name) for name in ("slant", "drops", "length", "brightness")}
    fixed = {"thickness": use["thickness"], "blur": use["blur"], "uniform": _PLACES}
    yield PixelOp(weather.add_rain, {**args, **fixed, "color": tuple(leaves(use["color"]))})
