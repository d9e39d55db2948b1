"""Crops that search for a window by where the boxes are."""

from collections.abc import Iterator

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Extent, Keep, Let, Move, Outlines, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import cropping, random_windows
from ..graph.distributions import Uniform
from ._base import declare
from ._cropping import RATIO, SHARE
from ._params import CROPS, count, given, number, sampling
from ._sizing import FILTERS


@declare(
    "BoxSafeCrop",
    CROPS,
    [
        number("scale", Uniform(0.5, 1), "The window's share of the image's width.", **SHARE),
        number(
            "aspect_ratio", Uniform(0.75, 1.333), "The window's width over its height.", **RATIO
        ),
        number(
            "resize_scale",
            1.0,
            "How many times larger the result is than the window.",
            low=1,
            high=100,
        ),
        count("box", None, "Protect only this box, counted modulo their number. By default, all."),
        *FILTERS,
        TARGETS,
    ],
    positional=3,
)
def BoxSafeCrop(use: Use) -> Iterator[Stage]:
    """Cuts out a random window that leaves every box whole, or else every quad. The drawn scale
    and aspect ratio are corrected as far as that takes."""
    args = {
        "extent": Extent(),
        "outlines": Outlines(),
        "scale": Arg("scale"),
        "aspect_ratio": Arg("aspect_ratio"),
    }
    args |= {"uniform": Uniforms("position", (2,)), **given(use, "box")}
    yield Let(("window", "scale", "aspect_ratio"), cropping.box_safe_window, args)
    zoom = {"zoom": Arg("resize_scale")} if "resize_scale" in use else {}
    traits = Traits(cuts=True, resamples=bool(zoom))
    yield Move(
        cropping.window_crop_step,
        {"window": Arg("window"), **zoom},
        traits,
        grows=bool(zoom),
        sampling=sampling(use),
    )


@declare(
    "RandomBBoxCrop",
    CROPS,
    [
        Param(
            "thresholds",
            "float",
            (0.0, 0.1, 0.3, 0.5, 0.7, 0.9),
            "The least IoU with a box; each sample draws one.",
            vector=True,
            low=0,
            high=1,
        ),
        Param(
            "scaling",
            "float",
            (0.3, 1.0),
            "The range of each side, as a share of the image's.",
            vector=True,
            lengths=(2,),
            **SHARE,
        ),
        Param(
            "aspect_ratio",
            "float",
            (0.5, 2.0),
            "The allowed range of width over height.",
            vector=True,
            lengths=(2,),
            **RATIO,
        ),
        Param("allow_no_crop", "bool", True, "Add not cropping to the draw among thresholds."),
        Param(
            "all_boxes_above_threshold", "bool", False, "Hold every box to the threshold, not one."
        ),
        Param(
            "num_attempts",
            "int",
            50,
            "Windows to try before leaving the image whole.",
            low=1,
            high=1000,
        ),
        TARGETS,
    ],
)
def RandomBBoxCrop(use: Use) -> Iterator[Stage]:
    """SSD's crop: a random window that holds the centre of a box, and overlaps a box enough."""
    for name in ("scaling", "aspect_ratio"):
        if use[name][0] > use[name][1]:
            raise GraphError(f"{name}={use[name]} is a range with its low end last.")
    thresholds = use["thresholds"] if isinstance(use["thresholds"], tuple) else (use["thresholds"],)
    if not thresholds:
        raise GraphError("thresholds needs at least one value.")
    # No window reaches a threshold above 1.
    options = (*thresholds, 2.0) if use["allow_no_crop"] else thresholds
    yield Let(
        ("threshold",),
        cropping.one_of_values,
        {"values": options, "uniform": Uniforms("threshold")},
    )
    args = {
        "extent": Extent(),
        "outlines": Outlines(),
        "threshold": Arg("threshold"),
        "uniform": Uniforms("attempts", (use["num_attempts"], 4)),
        "attempts": use["num_attempts"],
        "scaling": use["scaling"],
        "aspect_ratio": use["aspect_ratio"],
        "all_boxes": use["all_boxes_above_threshold"],
    }
    yield Let(("window",), cropping.iou_window, args)
    yield Move(cropping.window_crop_step, {"window": Arg("window")}, Traits(cuts=True))


@declare(
    "RandomIoUCrop",
    CROPS,
    [
        Param("min_scale", "float", 0.3, "The least share of each side.", **SHARE),
        Param("max_scale", "float", 1.0, "The largest share of each side.", **SHARE),
        Param("min_aspect_ratio", "float", 0.5, "The least width over height.", **RATIO),
        Param("max_aspect_ratio", "float", 2.0, "The largest width over height.", **RATIO),
        Param(
            "sampler_options",
            "float",
            (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0),
            "The least IoU with a box, of which one is drawn. 1 leaves the image whole.",
            vector=True,
            low=0,
        ),
        Param("trials", "int", 40, "Windows to try before drawing another IoU.", low=1, high=200),
    ],
    positional=6,
)
def RandomIoUCrop(use: Use) -> Iterator[Stage]:
    """SSD's crop as torchvision defines it. Objects whose centre is outside are dropped."""
    if not use.sample.named("boxes", "points"):
        raise GraphError("the sample has neither boxes nor quads.")
    ranges = {name: (use[f"min_{name}"], use[f"max_{name}"]) for name in ("scale", "aspect_ratio")}
    for name, (low, high) in ranges.items():
        if low > high:
            raise GraphError(f"min_{name} is larger than max_{name}.")
    options = use["sampler_options"]
    if options == ():
        raise GraphError("sampler_options needs at least one value.")
    objects = {"extent": Extent(), "outlines": Outlines()}
    search = {
        "uniform": Uniforms("windows", (random_windows.IOU_ROUNDS * use["trials"], 4)),
        "choices": Uniforms("options", (random_windows.IOU_ROUNDS,)),
        "thresholds": options if isinstance(options, tuple) else (options,),
        "trials": use["trials"],
    }
    yield Let(("window",), random_windows.iou_crop_window, {**objects, **search, **ranges})
    yield Keep(random_windows.centred_rows, {**objects, "window": Arg("window")})
    yield Move(cropping.window_crop_step, {"window": Arg("window")}, Traits(cuts=True))
