"""Transforms that give each level a new one."""

from collections.abc import Callable, Iterator
from typing import Any

from ..catalog.operators.transform_op import SHARED_DRAWS, TARGETS, Use
from ..catalog.stages import Arg, Constant, PixelOp, Stage
from ..graph.distributions import Uniform
from ..graph.values import Value
from ..ops import curves, policies
from ._base import declare
from ._colour import with_white
from ._params import COLOUR, count, needs_rgb, number
from ._pixels import needs_hwc, needs_type

_CHANNELS = ("red", "green", "blue")


def _curve(use: Use, function: Callable[..., Any], *names: str) -> PixelOp:
    args: dict[str, Value] = {name: Arg(name) for name in names}
    if any(use.sample.fields[name].dtype != "uint8" for name in use.painted()):
        return with_white(use, function, args)
    needs_hwc(use)
    return _by_table(function, {**args, "white": 255})


def _by_table(function: Callable[..., Any], args: dict[str, Value]) -> PixelOp:
    return PixelOp(curves.by_table, {"operator": Constant(function.__name__, function), **args})


@declare(
    "RandomGamma",
    COLOUR,
    [
        number(
            "gamma",
            Uniform(0.8, 1.2),
            "The exponent. Above 1 it darkens.",
            low=0,
            above_low=True,
            high=20,
        ),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=1,
)
def RandomGamma(use: Use) -> Iterator[Stage]:
    """Raises each level, as a share of white, to a power."""
    yield _curve(use, curves.apply_gamma, "gamma")


@declare(
    "RGBShift",
    COLOUR,
    [
        *(
            number(name, Uniform(-20, 20), "What to add, in levels of 255.", low=-255, high=255)
            for name in _CHANNELS
        ),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=3,
)
def RGBShift(use: Use) -> Iterator[Stage]:
    """Adds a level of its own to each channel."""
    needs_rgb(use)
    yield _curve(use, curves.shift_channels, *_CHANNELS)


@declare(
    "Solarize",
    COLOUR,
    [
        number("threshold", 0.5, "As a share of white. 0 inverts every level.", low=0, high=1.01),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=1,
)
def Solarize(use: Use) -> Iterator[Stage]:
    """Inverts the levels from a threshold up."""
    yield _curve(use, curves.invert_above, "threshold")


@declare(
    "Posterize",
    COLOUR,
    [count("bits", 4, "How many of each level's bits stay.", low=0, high=8), SHARED_DRAWS, TARGETS],
    positional=1,
)
def Posterize(use: Use) -> Iterator[Stage]:
    """Clears the lower bits of each level."""
    needs_type(use, "uint8")
    yield PixelOp(curves.keep_bits, {"bits": Arg("bits")})


@declare("AutoContrast", COLOUR, [TARGETS])
def AutoContrast(use: Use) -> Iterator[Stage]:
    """Stretches each channel, so that its darkest level is black and its brightest is white."""
    needs_type(use, "uint8")
    yield PixelOp(policies.auto_contrast, {})
