"""RandAugment and TrivialAugment, with the steps and strengths of DALI's `auto_aug`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Call, Move, Pick, PixelOp, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import turning
from ..graph.distributions import Uniform
from ..graph.values import Value
from ..ops import policies
from ._base import declare
from ._params import COLOUR, OUTSIDE, count, filled, needs_rgb
from ._pixels import needs_hwc

STEPS = (
    "translate_x", "translate_y", "shear_x", "shear_y", "rotate", "brightness", "contrast",
    "color", "sharpness", "posterize", "solarize", "equalize", "auto_contrast", "identity",
)  # fmt: skip
_BINS = 31
_WARPS = Traits(cuts=True, reveals=True, resamples=True, turns=True)
_SHARED = (
    Param("excluded", "str", doc="Steps to leave out.", vector=True, choices=STEPS),
    *OUTSIDE,
    TARGETS,
)


@dataclass(frozen=True)
class _Limits:
    """Each step at its strongest."""

    shift: float
    shear: float
    angle: float
    change: tuple[float, float]
    bits: float


@dataclass(frozen=True)
class Round(Pick):
    """A policy's choice of one step."""

    steps: tuple[str, ...]
    """The name of each option."""


def _round(use: Use, name: str, magnitude: Value, limits: _Limits) -> Round:
    sign = Uniforms(f"{name}_sign")

    def signed(limit: float) -> Call:
        return Call(policies.signed, (magnitude, limit, sign))

    def move(step: Value, **args: Value) -> tuple[Stage, ...]:
        return (Move(step, args, _WARPS, **filled(use)),)

    gain = Call(policies.random_gain, (magnitude, *limits.change, sign))
    options = {
        "translate_x": move(policies.translate_step, x=signed(limits.shift)),
        "translate_y": move(policies.translate_step, y=signed(limits.shift)),
        "shear_x": move(policies.shear_step, x=signed(limits.shear)),
        "shear_y": move(policies.shear_step, y=signed(limits.shear)),
        "rotate": move(turning.rotate_step, angle=signed(limits.angle), keep_size=True),
        "brightness": (PixelOp("fn.brightness", {"brightness": gain}),),
        "contrast": (PixelOp(policies.mean_contrast, {"contrast": gain}),),
        "color": (PixelOp("fn.saturation", {"saturation": gain}),),
        "sharpness": (PixelOp(policies.sharpen, {"gain": gain}),),
        "posterize": (
            PixelOp(
                policies.posterize, {"bits": Call(policies.between, (magnitude, 8, limits.bits))}
            ),
        ),
        "solarize": (
            PixelOp(policies.solarize, {"threshold": Call(policies.between, (magnitude, 256, 0))}),
        ),
        "equalize": (PixelOp("fn.equalize", {}),),
        "auto_contrast": (PixelOp(policies.auto_contrast, {}),),
        "identity": (),
    }
    excluded = (use["excluded"],) if isinstance(use["excluded"], str) else use["excluded"] or ()
    kept = tuple(step for step in STEPS if step not in excluded)
    if len(kept) < 2:
        raise GraphError("excluded leaves fewer than two steps to choose from.")
    return Round(name, tuple(options[step] for step in kept), kept)


_MAGNITUDE = count("m", 9, f"The strength, from 0 to {_BINS - 1}.", low=0, high=_BINS - 1)


@declare(
    "RandAugment",
    COLOUR,
    [
        Param("n", "int", 2, "How many steps each sample takes.", low=1, high=8),
        _MAGNITUDE,
        *_SHARED,
    ],
    positional=2,
)
def RandAugment(use: Use) -> Iterator[Stage]:
    """Applies `n` steps, each drawn from fourteen, at strength `m`. Annotations follow."""
    needs_hwc(use, "uint8")
    needs_rgb(use)
    magnitude = Call(policies.share_of, (Arg("m"), _BINS))
    for number in range(use["n"]):
        yield _round(use, f"step_{number + 1}", magnitude, _Limits(100, 0.3, 30, (0, 0.9), 4))


@declare("TrivialAugment", COLOUR, [replace(_MAGNITUDE, default=Uniform(0, _BINS - 1)), *_SHARED])
def TrivialAugment(use: Use) -> Iterator[Stage]:
    """Applies one of fourteen steps at a random, often great strength. Annotations follow."""
    needs_hwc(use, "uint8")
    needs_rgb(use)
    magnitude = Call(policies.share_of, (Arg("m"), _BINS))
    yield _round(use, "step", magnitude, _Limits(32, 0.99, 135, (0.01, 0.99), 2))
