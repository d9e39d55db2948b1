"""Transforms that cut out a sample's first object, as `data.objects()` gives it."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Field, Move, Redraws, SeenBoxes, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import framing
from ..graph.values import Value
from ._base import declare
from ._params import CROPS, NEEDED_SIZE, OUTSIDE, WARP_INTERP, filled, given, number, sampling

_ANTIALIAS = Param("antialias", "bool", True, "Filter an object that shrinks a lot.")
_PADDING = number(
    "padding", 1.0, "How many times as large as the object the window is.",
    low=0, above_low=True, high=100,
)  # fmt: skip
_DETAIL = Traits(
    cuts=True, reveals=True, resamples=True, shrinks=True, turns=True, is_detail=True, slants=True
)
"""The window's edges blend into the fill even where they are not slanted, as in a plain warp."""


@declare(
    "CropToObject",
    CROPS,
    [
        replace(NEEDED_SIZE, suggested=(256, 192)),
        replace(_PADDING, default=1.25),
        number("scale", 1.0, "A further factor for the window.", low=0, above_low=True, high=100),
        number(
            "shift",
            0.0,
            "How far the window moves, as a share of the box. Each axis has a draw of its own.",
            low=-10,
            high=10,
        ),
        number("rotate", 0.0, "Degrees by which the object turns, counter-clockwise."),
        *OUTSIDE,
        WARP_INTERP,
        _ANTIALIAS,
        TARGETS,
    ],
    positional=2,
    drawn_in_stages=lambda _: ("shift",),
)
def CropToObject(use: Use) -> Iterator[Stage]:
    """Takes a window of the shape of `size` around the first object's box."""
    if not use.sample.named("boxes", "points"):
        raise GraphError("it needs boxes or quads.")
    args: dict[str, Value] = {"boxes": SeenBoxes(), "size": Arg("size"), "padding": Arg("padding")}
    args |= given(use, "scale", "rotate") | (
        {"shift": Redraws("shift", 2)} if "shift" in use else {}
    )
    yield Move(
        framing.object_crop_step, args, _DETAIL, **filled(use), refuses=True, sampling=sampling(use)
    )


@declare(
    "Rectify",
    CROPS,
    [
        replace(NEEDED_SIZE, suggested=(64, 192)),
        _PADDING,
        number(
            "jitter",
            0.0,
            "How far each corner moves at most, as a share of the quad's sides.",
            low=0,
            high=0.24,
        ),
        *OUTSIDE,
        WARP_INTERP,
        _ANTIALIAS,
        TARGETS,
    ],
    positional=2,
    needs=("image", "quads"),
)
def Rectify(use: Use) -> Iterator[Stage]:
    """Maps the first object's quad onto the canvas. Its corners go to the top left, top right,
    bottom right and bottom left, in that order."""
    args: dict[str, Value] = {
        "quads": Field("quads"),
        "size": Arg("size"),
        "padding": Arg("padding"),
    }
    args |= (
        {"jitter": Arg("jitter"), "uniform": Uniforms("corners", (4, 2))} if "jitter" in use else {}
    )
    args |= {"may_mirror": False} if use.has_unpaired_keypoints else {}
    traits = replace(_DETAIL, projective=True)
    yield Move(
        framing.rectify_step, args, traits, **filled(use), refuses=True, sampling=sampling(use)
    )
