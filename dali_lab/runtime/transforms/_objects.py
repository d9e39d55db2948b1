"""Transforms of the objects alone."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Call, Extent, Field, Keep, Outlines, Put, SeenBoxes, Stage
from ..catalog.types import SampleType, TensorType
from ..data.schema import PER_OBJECT
from ..errors import GraphError
from ..geometry import targets
from ..graph.values import Value
from ._base import borrowed, declare
from ._params import OBJECTS, given, number

_ENCODER = ("anchors", "criteria", "offset", "scale", "means", "stds")


def _needs_plain_boxes(use: Use) -> None:
    if use.sample.finalized_by:
        raise GraphError(
            f"{use.sample.finalized_by} has given the boxes their final form. Put it last."
        )


@declare(
    "FilterBoxes",
    OBJECTS,
    [
        number("min_area", 0.0, "The least area, in square pixels.", low=0),
        number("min_side", 0.0, "The least width and height, in pixels.", low=0, suggested=8),
        number(
            "min_visibility",
            0.0,
            "The least share of the box that is left in frame.",
            low=0,
            high=1,
        ),
        number(
            "min_outline_visibility",
            None,
            "Replaces min_visibility if the objects have masks, polygons or quads, to whose "
            "visible part their boxes are fitted.",
            low=0,
            high=1,
        ),
        number("min_width", 0.0, "The least width, in pixels.", low=0),
        number("min_height", 0.0, "The least height, in pixels.", low=0),
        number("max_aspect_ratio", None, "The most that one side is of the other.", low=1),
    ],
)
def FilterBoxes(use: Use) -> Iterator[Stage]:
    """Drops the objects that are too small or too far out of frame, from every field."""
    _needs_plain_boxes(use)
    if not use.sample.named("boxes", "points"):
        raise GraphError("the sample has neither boxes nor quads.")
    args: dict[str, Value] = {"outlines": Outlines(), "seen": SeenBoxes()}
    args |= given(use, "min_area", "min_side", "min_visibility", "max_aspect_ratio")
    args |= given(use, "min_width", "min_height")
    if "min_outline_visibility" in use and use.sample.named("points", "masks"):
        args["min_visibility"] = Arg("min_outline_visibility")
    yield Keep(targets.large_enough, args)


def _formatted(use: Use) -> SampleType:
    return replace(
        use.sample,
        box_format=use["format"],
        relative_boxes=use["relative"],
        finalized_by="FormatBoxes",
    )


@declare(
    "FormatBoxes",
    OBJECTS,
    [
        Param(
            "format",
            "str",
            "ltrb",
            "Corners, corner and size, or centre and size.",
            choices=("ltrb", "xywh", "cxcywh"),
        ),
        Param("relative", "bool", False, "As shares of the image's size, not pixels."),
    ],
    positional=1,
    needs=("image", "boxes"),
    retype=_formatted,
)
def FormatBoxes(use: Use) -> Iterator[Stage]:
    """Converts the boxes for a model. No geometry can follow."""
    _needs_plain_boxes(use)
    args = {"boxes": Field("boxes"), "extent": Extent(), "layout": use["format"]}
    yield Put(("boxes",), targets.reformat_boxes, args | given(use, "relative"))


def _counted(use: Use) -> SampleType:
    fields = {**use.sample.fields, "count": TensorType("int32", 0, "")}
    return replace(use.sample, fields=fields, finalized_by="PadObjects")


@declare(
    "PadObjects",
    OBJECTS,
    [
        Param(
            "max_objects",
            "int",
            None,
            "The number of rows.",
            required=True,
            low=1,
            high=2**20,
            suggested=100,
        ),
        Param("truncate", "bool", False, "Drop the objects past that, where it would be an error."),
    ],
    positional=1,
    needs=(),
    retype=_counted,
)
def PadObjects(use: Use) -> Iterator[Stage]:
    """Pads each per-object field to the same length, so that samples stack: labels with -1, and
    the others with 0. The new field `count` says how many rows are real."""
    names = use.sample.named(*PER_OBJECT)
    if not names:
        raise GraphError("the sample has no objects: no boxes, quads, keypoints or masks.")
    args = {
        "fields": tuple(map(Field, names)),
        "fills": tuple(-1.0 if name == "labels" else 0.0 for name in names),
        "limit": use["max_objects"],
        "truncate": use["truncate"],
    }
    yield Put(("count", *names), targets.pad_objects, args)


def _encoded(use: Use) -> SampleType:
    fields = {**use.sample.fields, "labels": TensorType("int32", 1, "")}
    layout = "offsets" if use["offset"] else "cxcywh"
    return replace(
        use.sample, fields=fields, box_format=layout, relative_boxes=True, finalized_by="BoxEncoder"
    )


@declare(
    "BoxEncoder",
    OBJECTS,
    [
        *borrowed(
            "box_encoder",
            "anchors",
            required=False,
            doc="Relative left, top, right, bottom of each. By default, the 8,732 of SSD300.",
        ),
        *borrowed("box_encoder", "criteria", low=0, high=1),
        *borrowed("box_encoder", "offset", "scale"),
        *borrowed("box_encoder", "means", "stds", lengths=(4,)),
    ],
    needs=("image", "boxes", "labels"),
    retype=_encoded,
)
def BoxEncoder(use: Use) -> Iterator[Stage]:
    """Matches boxes to anchors, as SSD trains. `boxes` and `labels` get a row for each anchor:
    relative centre and size, or offsets, and label 0 for the background."""
    _needs_plain_boxes(use)
    if use.sample.role("labels") != "object":
        raise GraphError("it needs a label for each box, not one for the image.")
    if "anchors" in use and (not isinstance(use["anchors"], tuple) or len(use["anchors"]) % 4):
        raise GraphError("anchors needs four numbers for each anchor.")
    labels = Call(targets.check_foreground, (Field("labels"),))
    args = {"boxes": Field("boxes"), "labels": labels, "extent": Extent()}
    yield Put(("boxes", "labels"), targets.encode_boxes, args | given(use, *_ENCODER))
