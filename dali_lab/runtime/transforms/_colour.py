"""Pixel transforms that DALI has no operator for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..catalog.operators.transform_op import SHARED_DRAWS, TARGETS, P, Use
from ..catalog.stages import (
    Arg,
    Constant,
    Extent,
    Let,
    PixelOp,
    ReadsRecords,
    Redraws,
    Stage,
    Uniforms,
    White,
)
from ..errors import GraphError
from ..geometry import random_windows
from ..graph.distributions import Uniform
from ..graph.values import Value
from ..ops import colour, hsv, jittering, noise, photometric
from ._base import declare
from ._params import COLOUR, given, log_range, needs_rgb, number
from ._pixels import needs_hwc, needs_rgb_bytes
from ._units import WHITE, scaled_for_all

_JITTERS = ("brightness", "contrast", "saturation", "hue")


def _on_rgb(use: Use, function: Callable[..., Any], args: dict[str, Value]) -> PixelOp:
    needs_rgb(use)
    return with_white(use, function, args)


def with_white(use: Use, function: Callable[..., Any], args: dict[str, Value]) -> PixelOp:
    """The stage for a function that has to know the level of white."""
    needs_hwc(use)
    found = {name: use.sample.fields[name] for name in use.painted()}
    if all(each.white_level for each in found.values()):
        return PixelOp(function, {**args, "white": White()})
    for name, each in found.items():
        if each.dtype != "float32":
            raise GraphError(
                f"it takes uint8 images, or float32 from 0 to 1, but {name} is {each}."
            )
    operator = Constant(function.__name__, function)
    return PixelOp(colour.check_unit_range, {"operator": operator, **args, "white": 1})


@declare(
    "HueSaturationValue",
    COLOUR,
    [
        number("hue", 0.0, "Degrees to add to the hue.", suggested=(-10, 10)),
        number("saturation", 1.0, "The saturation's factor.", low=0, suggested=(0.7, 1.3)),
        number("value", 1.0, "The value's factor.", low=0, suggested=(0.7, 1.3)),
        number("saturation_shift", 0.0, "Then added to the saturation.", low=-1, high=1),
        number("value_shift", 0.0, "Then added to the value, as a share of white.", low=-1, high=1),
        SHARED_DRAWS,
        TARGETS,
    ],
    positional=3,
)
def HueSaturationValue(use: Use) -> Iterator[Stage]:
    """Changes hue, saturation and value in true HSV, which `Hsv` only approximates."""
    args: dict[str, Value] = dict(given(use, "hue", "saturation", "value"))
    if shifts := given(use, "saturation_shift", "value_shift"):
        needs_rgb_bytes(use)
        yield PixelOp(jittering.offset_hsv, args | shifts)
        return
    stage = _on_rgb(use, hsv.shift_hsv, args)
    if all(use.sample.fields[name].dtype == "uint8" for name in use.painted()):
        args |= {"extent": Extent(), "uses_python": ReadsRecords()}
        stage = PixelOp(hsv.shift_hsv_to_planes, args, gives_planes=True)
    yield stage


@declare(
    "ColorJitter",
    COLOUR,
    [
        number("brightness", 1.0, "A factor.", low=0, suggested=(0.8, 1.2)),
        number("contrast", 1.0, "A factor, about the mean grey.", low=0, suggested=(0.8, 1.2)),
        number("saturation", 1.0, "A factor, about each grey.", low=0, suggested=(0.8, 1.2)),
        number("hue", 0.0, "A share of a whole turn.", low=-0.5, high=0.5, suggested=(-0.05, 0.05)),
        TARGETS,
    ],
)
def ColorJitter(use: Use) -> Iterator[Stage]:
    """Changes brightness, contrast, saturation and hue in a random order, as torchvision and
    Albumentations do."""
    needs_rgb_bytes(use)
    args = {"uniform": Uniforms("order", (4,)), **given(use, *_JITTERS)}
    yield PixelOp(jittering.jitter_colours, args)


@declare(
    "PhotometricDistort",
    COLOUR,
    [
        number("brightness", Uniform(0.875, 1.125), "A factor.", low=0),
        number("contrast", Uniform(0.5, 1.5), "A factor, about the mean grey.", low=0),
        number("saturation", Uniform(0.5, 1.5), "A factor, about each pixel's grey.", low=0),
        number("hue", Uniform(-0.05, 0.05), "A share of a whole turn.", low=-0.5, high=0.5),
        TARGETS,
    ],
    positional=4,
    chance=replace(P, default=0.5, doc="The chance of each of the five changes."),
    uses_p_itself=True,
)
def PhotometricDistort(use: Use) -> Iterator[Stage]:
    """SSD's colour changes, as torchvision defines them: brightness, contrast, saturation, hue and
    a shuffle of the channels. The contrast changes first or last."""
    args = {name: Arg(name) for name in (*_JITTERS, "p")} | {"uniform": Uniforms("changes", (7,))}
    yield Let(("factors", "order"), photometric.photometric_factors, args)
    yield _on_rgb(use, hsv.distort_colours, {"factors": Arg("factors"), "order": Arg("order")})


@declare(
    "RandomErasing",
    COLOUR,
    [
        number("scale", Uniform(0.02, 0.33), "The window's share of the area.", low=0, high=1),
        number("ratio", Uniform(0.3, 3.3), "Its height over its width.", low=0, above_low=True),
        number(
            "value",
            0.0,
            "A level, or one for each channel.",
            vector=True,
            pair_is_range=True,
            is_level=True,
        ),
        number("noise", 0.0, "The deviation of normal noise in the window.", low=0),
        WHITE,
        TARGETS,
    ],
    chance=replace(P, default=0.5),
    drawn_in_stages=lambda _: ("scale", "ratio"),
)
def RandomErasing(use: Use) -> Iterator[Stage]:
    """Fills a random window, as torchvision defines it. The annotations stay as they are."""
    count = random_windows.ATTEMPTS
    args = {
        "extent": Extent(),
        "scales": Redraws("scale", count),
        "ratios": log_range(use, "ratio"),
        "uniform": Uniforms("attempts", (count + 2,)),
    }
    yield Let(("window",), random_windows.erased_window, args)
    value = scaled_for_all(use, "value") if "white" in use else Arg("value")
    args = {"window": Arg("window"), "value": value}
    if "noise" in use:
        layout = use.sample.fields["image"].layout or "HWC"
        args |= {"std": Arg("noise"), "uniform": Uniforms("rng", (2,)), "layout": layout}
    yield PixelOp(noise.noisy_window if "noise" in use else colour.erase_window, args)
