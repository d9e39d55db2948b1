"""Transforms that cut holes. Their definitions and defaults are those of Albumentations 2.0.8."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Cover, Extent, Let, PixelOp, Redraws, Stage, Uniforms
from ..errors import GraphError
from ..graph.distributions import Uniform
from ..graph.values import leaves
from ..ops import holes
from ._base import declare
from ._params import COLOUR, FILL, at_most_one, count, extremes, filled, number
from ._units import WHITE

MOST_HOLES = 256
_COVERING = (
    replace(FILL[0], doc="What the holes show: a level, or (r, g, b)."),
    replace(FILL[1], doc="The label of the holes in `mask`. With one, `masks` get holes too."),
    WHITE,
    number("min_visibility", 0.0, "The least share of a box that has to show.", low=0, high=1),
)


def _cut_out(use: Use) -> Iterator[Stage]:
    if use.sample.finalized_by:
        raise GraphError(
            f"{use.sample.finalized_by} has given the objects their final form. Put it last."
        )
    has_halves = any(use.sample.fields[name].dtype == "float16" for name in use.painted())
    erase = holes.erase_holes_in_halves if has_halves else holes.erase_holes
    yield PixelOp(erase, {"holes": Arg("holes"), "value": filled(use)["fill"]})
    yield Cover(Arg("holes"), Arg("min_visibility"), use["mask_fill"])


@declare(
    "CoarseDropout",
    COLOUR,
    [
        count("count", Uniform(1, 2), "The number of holes.", low=0, high=MOST_HOLES),
        number("height", Uniform(0.1, 0.2), "Drawn for each hole.", low=0),
        number("width", Uniform(0.1, 0.2), "Drawn for each hole.", low=0),
        Param("in_pixels", "bool", False, "Otherwise the sides are shares of the image's."),
        *_COVERING,
    ],
    positional=3,
    drawn_in_stages=lambda _: ("height", "width"),
)
def CoarseDropout(use: Use) -> Iterator[Stage]:
    """Fills rectangles at random places. Boxes shrink to what shows of them, keypoints in a hole
    become invisible, and an object that is wholly hidden leaves."""
    if not use["in_pixels"] and max(*extremes(use["height"]), *extremes(use["width"]), 0, 0) > 1:
        raise GraphError("height and width are shares of the image. For pixels, set in_pixels.")
    most = max(int(max(extremes(use["count"]), default=MOST_HOLES)), 1)
    args = {
        "extent": Extent(),
        "count": Arg("count"),
        "heights": Redraws("height", most),
        "widths": Redraws("width", most),
        "in_pixels": use["in_pixels"],
        "uniform": Uniforms("places", (2,)),
    }
    yield Let(("holes",), holes.scattered_holes, args)
    yield from _cut_out(use)


@declare(
    "GridDropout",
    COLOUR,
    [
        number("ratio", 0.5, "A hole's share of each side of its cell.", low=0, high=1),
        count("cell_size", None, "In pixels. By default, a tenth of each side.", low=2),
        Param("cells", "int", doc="The (rows, columns).", vector=True, lengths=(1, 2), low=1),
        Param(
            "offset",
            "int",
            doc="The (y, x) of each hole in its cell. By default, each is drawn.",
            vector=True,
            lengths=(2,),
            low=0,
        ),
        *_COVERING,
    ],
    positional=1,
)
def GridDropout(use: Use) -> Iterator[Stage]:
    """Fills a rectangle in each cell of a grid. Annotations follow as in `CoarseDropout`."""
    at_most_one(use, ("cell_size",), ("cells",))
    args = {
        "extent": Extent(),
        "ratio": Arg("ratio"),
        "cells": tuple(leaves(use["cells"])) if "cells" in use else None,
        "cell_size": Arg("cell_size") if "cell_size" in use else None,
        "offset": use["offset"],
        "uniform": Uniforms("places", (2,)),
    }
    yield Let(("holes",), holes.grid_holes, args)
    yield from _cut_out(use)
