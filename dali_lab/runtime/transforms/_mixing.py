"""Transforms that mix a sample with other records of the data set, its partners."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog import stages
from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Beta, Extent, Let, Redraws, Stage, Uniforms
from ..catalog.types import TRACKED_COVER, SampleType
from ..data.schema import SOURCE_FIELDS, TEXT
from ..errors import GraphError
from ..geometry import mixing, tiles
from ..graph.distributions import Uniform
from ..plan import tensors
from ._base import declare
from ._params import FILL, NEEDED_SIZE, filled, number
from ._pixels import needs_hwc

MIXING = "Mixing"
_ABOUT_THE_RECORD = {"index", "sources", *SOURCE_FIELDS}
_ALPHA = Param(
    "alpha", "float", None, "The sample's own share is drawn from Beta(alpha, alpha).",
    required=True, low=0, above_low=True, high=1e6, suggested=1.0,
)  # fmt: skip
_PARTNERS = Param(
    "partners", "str", "all",
    'Where partners come from: "all" the records, or "recent" ones, which are decoded already.',
    choices=("all", "recent"),
)  # fmt: skip


def _mixed(use: Use) -> SampleType:
    sample = use.sample
    if sample.finalized_by:
        raise GraphError(
            f"{sample.finalized_by} has given the objects their final form. Put it last."
        )
    _refuse(use, sample.named("matrix"), "its records each have their own")
    unknown = [n for n in sample.named("other") if n not in {"labels", *_ABOUT_THE_RECORD}]
    unknown = [name for name in unknown if sample.fields[name].dtype != TEXT]
    _refuse(use, unknown, "its name does not start with image_, depth_, mask_ or object_")
    return sample.with_mixed_labels() if sample.has_image_label() else sample


def _refuse(use: Use, names: list[str], why: str) -> None:
    for name in names:
        raise GraphError(
            f"{use.spec.op} cannot mix the field {name!r}: {why}. Leave it out of the sample."
        )


def _needs_places(use: Use) -> None:
    """Without boxes or quads, nothing tells which objects are cut off."""
    sample = use.sample
    if not sample.named("boxes", "points", "masks", "keypoints") and (
        loose := sample.named("object") + sample.loose_labels()
    ):
        raise GraphError(
            f"the field {loose[0]!r} has a row for each object, and mixing hides some objects. "
            "Read their boxes too."
        )


@declare(
    "Mosaic",
    MIXING,
    [
        replace(NEEDED_SIZE, doc="The canvas's (height, width).", suggested=(1024, 1024)),
        number(
            "center",
            Uniform(0.25, 0.75),
            "Where the four meet, as a share of the canvas. A range is drawn for x and for y.",
            low=0,
            high=1,
        ),
        *FILL,
        _PARTNERS,
    ],
    positional=3,
    retype=_mixed,
)
def Mosaic(use: Use) -> Iterator[Stage]:
    """The sample and three partners meet, unscaled, at a random point of a canvas. Geometry that
    follows is applied to each of the four, so the canvas itself is never made."""
    needs_hwc(use)
    _needs_places(use)
    args = {"size": Arg("size"), "share": Redraws("center", 2)}
    yield Let(("canvas", "center"), tiles.mosaic_centre, args)
    yield stages.Mosaic(Arg("canvas"), Arg("center"), **filled(use))


@declare("MixUp", MIXING, [_ALPHA, _PARTNERS], positional=1, retype=_mixed)
def MixUp(use: Use) -> Iterator[Stage]:
    """Blends the image with that of a partner of the same size. The objects of both are kept, and
    a label for the whole image becomes a vector of each class's share."""
    maps = [name for name in use.sample.named("mask", "depth") if name != TRACKED_COVER]
    _refuse(use, maps, "a pixel cannot have two values. CutMix can mix it")
    yield Let(("weight",), tensors.as_tensor, {"value": Beta("weight", use["alpha"])})
    yield stages.Blend(Arg("weight"))


@declare("CutMix", MIXING, [_ALPHA, _PARTNERS], positional=1, retype=_mixed)
def CutMix(use: Use) -> Iterator[Stage]:
    """Replaces a random window with that of a partner of the same size, objects included. A label
    for the whole image becomes a vector of each class's share of the pixels."""
    _needs_places(use)
    args = {"extent": Extent(), "weight": Beta("weight", use["alpha"])}
    yield Let(("window",), mixing.cut_mix_window, {**args, "uniform": Uniforms("position", (2,))})
    yield stages.PasteWindow(Arg("window"))


@declare(
    "CopyPaste",
    MIXING,
    [
        number("share", 1.0, "The share of the partner's objects to paste.", low=0, high=1),
        _PARTNERS,
    ],
    positional=1,
    needs=("image", "masks"),
    retype=_mixed,
)
def CopyPaste(use: Use) -> Iterator[Stage]:
    """Pastes the objects of a partner of the same size, by their instance masks. What they cover
    leaves the masks, boxes and keypoints beneath."""
    _refuse(
        use, ["labels"] if use.sample.has_image_label() else [], "it is not that of the objects"
    )
    yield stages.PasteObjects(Arg("share"), Uniforms("first"))
