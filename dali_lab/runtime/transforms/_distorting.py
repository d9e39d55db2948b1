"""Smooth warps. They keep the frame, so they fill nothing and lose no object."""

from collections.abc import Iterator

from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Displace, Extent, Stage, Uniforms
from ..catalog.types import SampleType
from ..errors import GraphError
from ..geometry import displacement
from ._base import declare
from ._params import GEOMETRY, number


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
