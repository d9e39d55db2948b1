"""Noise that replays. The definitions and defaults are those of Albumentations 2.0.8."""

from collections.abc import Iterator

from ..catalog.operators.transform_op import SHARED_DRAWS, TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, PixelOp, Stage, Uniforms
from ..graph.distributions import Uniform
from ..graph.values import Value
from ..ops import noise
from ._base import declare
from ._colour import with_white
from ._params import COLOUR, number
from ._pixels import needs_hwc, needs_rgb_bytes

_SEED = Uniforms("rng", (2,))
"""`verify` leaves out what depends on a draw of this name, since a GPU makes other noise of it."""


@declare(
    "GaussNoise",
    COLOUR,
    [
        number(
            "std",
            Uniform(0.2, 0.44),
            "The deviation, as a share of white.",
            low=0,
            high=1,
            suggested=(0.02, 0.1),
        ),
        number("mean", 0.0, "As a share of white.", low=-1, high=1),
        Param("per_channel", "bool", True, "Otherwise a pixel's channels get the same noise."),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=2,
)
def GaussNoise(use: Use) -> Iterator[Stage]:
    """Adds normal noise. Unlike that of `GaussianNoise`, it replays with the sample."""
    args: dict[str, Value] = {"std": Arg("std"), "mean": Arg("mean"), "uniform": _SEED}
    args["per_channel"] = use["per_channel"]
    if all(use.sample.fields[name].dtype == "uint8" for name in use.painted()):
        needs_hwc(use)
        yield PixelOp(noise.add_noise_to_bytes, args)
    else:
        yield with_white(use, noise.add_noise, args)


@declare(
    "ISONoise",
    COLOUR,
    [
        number("color_shift", Uniform(0.01, 0.05), "How far the hues scatter.", low=0, high=1),
        number("intensity", Uniform(0.1, 0.5), "The strength of all the noise.", low=0, high=1),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=2,
)
def ISONoise(use: Use) -> Iterator[Stage]:
    """Adds the bright specks and the colour noise of a camera's sensor."""
    needs_rgb_bytes(use)
    args = {"color_shift": Arg("color_shift"), "intensity": Arg("intensity"), "uniform": _SEED}
    yield PixelOp(noise.iso_noise, args)
