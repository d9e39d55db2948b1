"""Smooth warps. They keep the canvas's size."""

import inspect
from collections.abc import Iterator

from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import (
    Arg,
    Call,
    Displace,
    Extent,
    Let,
    Move,
    Refract,
    Stage,
    Traits,
    Uniforms,
)
from ..catalog.types import SampleType
from ..data.schema import PER_OBJECT
from ..errors import GraphError
from ..geometry import displacement, lenses
from ..graph.distributions import Uniform
from ..graph.values import Value
from ._base import declare
from ._params import GEOMETRY, OUTSIDE, extremes, filled, number


def _without_matrix(use: Use) -> SampleType:
    if use.sample.named("matrix"):
        raise GraphError("no matrix can describe this warp. Leave the field 'matrix' out.")
    return use.sample


@declare(
    "Elastic",
    GEOMETRY,
    [
        number("shift", 6.0, "The typical shift, in pixels.", low=0, high=1000),
        number("spacing", 320.0, "The typical width of a bulge, in pixels.", low=1),
    ],
    positional=2,
    retype=_without_matrix,
)
def Elastic(_: Use) -> Iterator[Stage]:
    """Bends the image by random waves. A shift that would fold the image is scaled down."""
    uniform = Uniforms("waves", (2, displacement.WAVES, displacement.WAVES))
    args = {"extent": Extent(), "shift": Arg("shift"), "spacing": Arg("spacing")}
    yield Displace(displacement.elastic_waves, {**args, "uniform": uniform})


@declare(
    "GridDistortion",
    GEOMETRY,
    [
        Param("steps", "int", 5, "The number of columns, and of rows.", low=1, high=32),
        number("limit", 0.3, "By what share each is stretched or squeezed.", low=0, high=0.95),
    ],
    positional=2,
    retype=_without_matrix,
)
def GridDistortion(use: Use) -> Iterator[Stage]:
    """Stretches each column and each row of a grid by a random factor."""
    args = {"extent": Extent(), "limit": Arg("limit"), "steps": use["steps"]}
    yield Displace(
        displacement.grid_cells, {**args, "uniform": Uniforms("cells", (use["steps"], 2))}
    )


@declare(
    "OpticalDistortion",
    GEOMETRY,
    [
        number(
            "strength",
            Uniform(-0.05, 0.05),
            "Above 0 the image bulges like a barrel, and below 0 its corners are pulled outward.",
            low=-10,
            high=10,
            suggested=(-0.3, 0.3),
        ),
        Param("mode", "str", "camera", "The model of the lens.", choices=("camera", "fisheye")),
        *OUTSIDE,
    ],
    positional=1,
    retype=_without_matrix,
)
def OpticalDistortion(use: Use) -> Iterator[Stage]:
    """Bends the image about its centre, as a lens does."""
    strength: Value = Arg("strength")
    if use.sample.named(*PER_OBJECT):
        if min(extremes(use["strength"]), default=0) < lenses.LEAST_UNFOLDED:
            raise GraphError(" ".join((inspect.getdoc(lenses.check_unfolded) or "").split()))
        strength = Call(lenses.check_unfolded, (strength,))
    args = {"extent": Extent(), "strength": strength, "mode": use["mode"]}
    yield Let(("_lens",), lenses.lens_for, args)
    if "border" not in use:
        yield Refract(Arg("_lens"), **filled(use))
        return
    yield Let(("_margin",), lenses.lens_margin, {"extent": Extent(), "lens": Arg("_lens")})
    outward, inward = ({"margin": Arg("_margin"), "sign": sign} for sign in (1, -1))
    yield Move(lenses.margin_step, outward, Traits(reveals=True), **filled(use), grows=True)
    yield Refract(Arg("_lens"), (0.0,), 0)
    yield Move(lenses.margin_step, inward, Traits(cuts=True))
