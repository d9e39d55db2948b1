"""Transforms that rotate, mirror and warp."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Extent, Fit, Let, Move, Outlines, Redraws, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import turning
from ..graph.distributions import Choice, Normal, Uniform
from ..graph.values import Value
from ._base import declare
from ._params import (
    DTYPE,
    GEOMETRY,
    OUTSIDE,
    SIZE,
    WARP_INTERP,
    count,
    dtype_of,
    extremes,
    filled,
    given,
    number,
    sampling,
    with_dtype,
)

REDRAWS = 10
"""How many angles `keep_in_frame` draws before it shrinks the first one."""

_FIT_FIELDS = {"polygon": "polygons", "quad": "quads"}
BOX_FIT = Param(
    "box_fit",
    "str",
    "corners",
    "What the new box is fitted around: the old one's corners, the ellipse inside it, or the "
    "object's own polygon or quad. The last two need that field in the sample.",
    choices=("corners", "ellipse", *_FIT_FIELDS),
)


def _fit(use: Use) -> Iterator[Stage]:
    shape: str = _FIT_FIELDS.get(use["box_fit"]) or use["box_fit"]
    if shape in _FIT_FIELDS.values() and shape not in use.sample.fields:
        raise GraphError(
            f"box_fit={use['box_fit']!r} needs the field {shape!r}. "
            f"Read it with dl.read(data, fields=[..., {shape!r}])."
        )
    if shape != "corners" and use.targets("boxes"):
        yield Fit(shape)


def _is_slanted(angle: Value) -> bool:
    """Whether all but a vanishing share of the samples turn by other than quarters."""
    match angle:
        case Uniform():
            return angle.low < angle.high
        case Normal():
            return angle.std > 0
        case Choice():
            return all(map(_is_slanted, angle.values))
    return isinstance(angle, float) and angle % 90 != 0


@declare(
    "Rotate",
    GEOMETRY,
    [
        number("angle", None, "Degrees, counter-clockwise.", required=True, suggested=(-15, 15)),
        Param("keep_size", "bool", False, "Keep the canvas. Otherwise it grows to hold the image."),
        SIZE,
        Param(
            "keep_in_frame",
            "bool",
            False,
            f"Redraw the angle, up to {REDRAWS} times, until no box leaves the frame; then shrink "
            "it toward 0. Implies keep_size.",
        ),
        BOX_FIT,
        *OUTSIDE,
        WARP_INTERP,
        DTYPE,
        TARGETS,
    ],
    positional=1,
    retype=dtype_of,
)
def Rotate(use: Use) -> Iterator[Stage]:
    """Rotates about the centre."""
    angle, guarded = use["angle"], use["keep_in_frame"]
    yield from _fit(use)
    if guarded:
        tries = REDRAWS if isinstance(angle, Uniform | Normal | Choice) else 1
        search = {"extent": Extent(), "outlines": Outlines(), "draws": Redraws("angle", tries)}
        yield Let(
            ("angle", "first_angle"),
            turning.angle_in_frame,
            {**search, "count": tries, **given(use, "size")},
        )
    framed = guarded or use["keep_size"] or "size" in use
    exact = not framed and isinstance(angle, float) and angle % 90 == 0
    # An angle that has to keep boxes in frame is often 0.
    slants = _is_slanted(angle) and not guarded
    traits = Traits(cuts=framed, reveals=not exact, resamples=not exact, turns=True, slants=slants)
    args = {"angle": Arg("angle"), **given(use, "size")} | ({"keep_size": True} if framed else {})
    yield from with_dtype(
        use,
        Move(
            turning.rotate_step,
            args,
            traits,
            **filled(use),
            grows=not framed,
            sampling=sampling(use),
        ),
    )


@declare(
    "Rotate90",
    GEOMETRY,
    [count("times", Uniform(0, 3), "Quarter turns, counter-clockwise."), TARGETS],
    positional=1,
)
def Rotate90(_: Use) -> Iterator[Stage]:
    """Rotates by quarter turns, which loses nothing."""
    yield Move(turning.quarter_turn_step, {"times": Arg("times")}, Traits(turns=True))


def _is_left_out(use: Use) -> bool:
    return use["unpaired_keypoints"] == "skip" and use.has_unpaired_keypoints


@declare(
    "Flip",
    GEOMETRY,
    [
        Param(
            "horizontal",
            "bool",
            False,
            "Mirror left to right.",
            per_sample=True,
            dtype="float32",
            suggested=True,
        ),
        Param("vertical", "bool", False, "Mirror top to bottom.", per_sample=True, dtype="float32"),
        Param(
            "unpaired_keypoints",
            "str",
            "error",
            'What to do with keypoints whose left and right are not known: "skip" flips no sample.',
            choices=("error", "skip"),
        ),
        TARGETS,
    ],
    is_left_out=_is_left_out,
    one_of={"horizontal": True, "vertical": False},
)
def Flip(use: Use) -> Iterator[Stage]:
    """Mirrors in the directions given, or left to right if none is. Paired keypoints swap."""
    args = given(use, "horizontal", "vertical")
    is_half_turn = use["horizontal"] is True and use["vertical"] is True
    yield Move(turning.flip_step, args, Traits(), mirrors=bool(args) and not is_half_turn)


@declare("Transpose", GEOMETRY, [TARGETS])
def Transpose(_: Use) -> Iterator[Stage]:
    """Swaps x and y."""
    yield Move(turning.transpose_step, {}, Traits(turns=True), mirrors=True)


_TILTS = ("perspective_x", "perspective_y")
_TILT: dict[str, Value] = {"low": -0.01, "high": 0.01}
_AFFINE = (
    number("scale", 1.0, "The zoom.", low=0, above_low=True, suggested=(0.9, 1.1)),
    number("shear_x", 0.0, "Degrees by which vertical lines lean.", low=-80, high=80),
    number("shear_y", 0.0, "Degrees by which horizontal lines lean.", low=-80, high=80),
    number("rotate", 0.0, "Degrees, counter-clockwise.", suggested=(-10, 10)),
    number("translate_x", 0.0, "The shift to the right, as a share of the width."),
    number("translate_y", 0.0, "The shift down, as a share of the height."),
)


@declare(
    "Affine",
    GEOMETRY,
    [
        *_AFFINE,
        number("scale_y", None, "The vertical zoom, if it is not `scale`.", low=0, above_low=True),
        *(
            number(name, 0.0, "How fast things shrink along that axis, for each pixel.", **_TILT)
            for name in _TILTS
        ),
        Param(
            "rounding",
            "str",
            "none",
            "How the shift becomes whole pixels, if it does.",
            choices=("none", "round", "truncate"),
        ),
        replace(SIZE, doc="The result's (height, width), if not that of the image."),
        BOX_FIT,
        *OUTSIDE,
        WARP_INTERP,
        Param("antialias", "bool", True, "Filter an image that shrinks a lot, before warping it."),
        TARGETS,
    ],
)
def Affine(use: Use) -> Iterator[Stage]:
    """Scales, shears, rotates and shifts, in that order, about the centre."""
    yield from _fit(use)
    traits = Traits(
        cuts=True, reveals=True, resamples=True, shrinks=bool(given(use, "scale", "scale_y")),
        turns=bool(given(use, "rotate", "shear_x", "shear_y")), slants=_is_slanted(use["rotate"]),
    )  # fmt: skip
    args = given(use, *(param.name for param in _AFFINE), "size", "scale_y", "rounding", *_TILTS)
    if given(use, *_TILTS):
        traits = replace(traits, projective=True, turns=True, shrinks=True)
    yield Move(turning.affine_step, args, traits, **filled(use), sampling=sampling(use))


def _may_mirror(matrix: Value) -> bool | None:
    """None if the matrix is computed, so that only a run can tell."""
    if isinstance(matrix, Choice):
        return any(map(_may_mirror, matrix.values))
    if not isinstance(matrix, tuple):
        return None
    linear = [extremes(matrix[place]) for place in (0, 1, 3, 4)]
    return any(a * d < b * c for a, b, c, d in product(*linear)) if all(linear) else None


@declare(
    "WarpAffine",
    GEOMETRY,
    [
        number(
            "matrix",
            None,
            "The 2x3 matrix, row by row.",
            vector=True,
            lengths=(6,),
            required=True,
            suggested=(1, 0.2, 0, 0, 1, 0),
        ),
        Param(
            "inverse_map",
            "bool",
            True,
            "The matrix maps the result to the source, not the reverse.",
        ),
        SIZE,
        BOX_FIT,
        *OUTSIDE,
        WARP_INTERP,
        DTYPE,
        TARGETS,
    ],
    positional=1,
    retype=dtype_of,
)
def WarpAffine(use: Use) -> Iterator[Stage]:
    """Applies a matrix of your own, as `fn.warp_affine` does."""
    yield from _fit(use)
    traits = Traits(cuts=True, reveals=True, resamples=True, turns=True, shrinks=True)
    args = given(use, "matrix", "inverse_map", "size")
    mirrors = _may_mirror(use["matrix"])
    is_guarded = mirrors is None and use.has_unpaired_keypoints
    yield from with_dtype(
        use,
        Move(
            turning.check_unmirrored_step if is_guarded else turning.matrix_step,
            args,
            traits,
            **filled(use),
            needs_check=True,
            mirrors=bool(mirrors),
            sampling=sampling(use),
        ),
    )


@declare(
    "Perspective",
    GEOMETRY,
    [
        # Past 2/3, a corner can cross the line between its neighbours.
        number(
            "distortion",
            0.3,
            "How far inward a corner may move, as a share of half a side.",
            low=0,
            high=0.65,
        ),
        Param(
            "sampling",
            "str",
            "inward",
            '"albumentations" moves the corners outward, with `distortion` as its `scale`.',
            choices=("inward", "albumentations"),
        ),
        BOX_FIT,
        *OUTSIDE,
        WARP_INTERP,
        TARGETS,
    ],
    positional=1,
)
def Perspective(use: Use) -> Iterator[Stage]:
    """Views the image from a random direction, by moving each of its corners inward."""
    yield from _fit(use)
    if use["sampling"] == "albumentations":
        traits = Traits(cuts=True, resamples=True, turns=True, projective=True)
        args = {"distortion": Arg("distortion"), "uniform": Uniforms("corners", (2, 4, 2))}
        yield Move(turning.zooming_perspective_step, args, traits, sampling=sampling(use))
        return
    traits = Traits(reveals=True, resamples=True, turns=True, shrinks=True, projective=True)
    args = {"distortion": Arg("distortion"), "uniform": Uniforms("corners", (4, 2))}
    yield Move(turning.perspective_step, args, traits, **filled(use), sampling=sampling(use))
