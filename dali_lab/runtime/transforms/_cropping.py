"""Crops whose window is given or drawn, without regard to the boxes."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.transform_op import TARGETS, Use
from ..catalog.params import Param
from ..catalog.stages import Arg, Call, Extent, Field, Let, Move, Redraws, Stage, Traits, Uniforms
from ..errors import GraphError
from ..geometry import cropping, random_windows
from ..graph.distributions import Uniform
from ..graph.values import Value, leaves
from ..ops import holes
from ..plan.tensors import as_vector, swapped
from ._base import borrowed, declare
from ._params import (
    CROPS,
    DTYPE,
    NEEDED_SIZE,
    OUTSIDE,
    POLICY,
    at_most_one,
    dtype_of,
    filled,
    given,
    log_range,
    number,
    sampling,
    with_dtype,
)
from ._sizing import FILTERS, SCALES

FILL_VALUES = (replace(OUTSIDE[0], name="fill_values"), *OUTSIDE[1:])
WINDOW = (
    *borrowed("crop", "crop", lengths=(1, 2)),
    *borrowed("crop", "crop_h", "crop_w", "crop_pos_x", "crop_pos_y", "rounding"),
    POLICY,
)
_BOUNDS = ("start", "rel_start", "end", "rel_end", "shape", "rel_shape")
SHARE: dict[str, Value] = {"low": 0, "above_low": True, "high": 1}
RATIO: dict[str, Value] = {"low": 0, "above_low": True}


def _cut(
    use: Use, step: Value, args: dict[str, Value], fill: str, *, needs_check: bool = False
) -> Move:
    policy = use["out_of_bounds_policy"]
    if "border" in use and policy != "pad":
        raise GraphError('a border shows only with out_of_bounds_policy="pad".')
    args |= {"policy": policy} if "out_of_bounds_policy" in use else {}
    traits = Traits(cuts=True, reveals=policy == "pad")
    return Move(
        step, args, traits, **filled(use, fill), needs_check=needs_check, refuses=policy == "error"
    )


def window_of(use: Use) -> Iterator[Move]:
    """The crop that DALI's `crop` arguments ask for, if they ask for one."""
    at_most_one(use, ("crop",), ("crop_h", "crop_w"))
    if given(use, "crop", "crop_h", "crop_w"):
        size = Arg("crop") if "crop" in use else Call(as_vector, (Arg("crop_h"), Arg("crop_w")))
        args: dict[str, Value] = {"size": size, **given(use, "rounding")}
        if given(use, "crop_pos_x", "crop_pos_y"):
            args["position"] = Call(as_vector, (Arg("crop_pos_y"), Arg("crop_pos_x")))
        yield _cut(use, cropping.crop_step, args, "fill_values")


@declare(
    "Crop",
    CROPS,
    [replace(WINDOW[0], suggested=(200, 200)), *WINDOW[1:], *FILL_VALUES, DTYPE, TARGETS],
    positional=1,
    retype=dtype_of,
)
def Crop(use: Use) -> list[Stage]:
    """Cuts out a window of a given size at a given place, as `fn.crop` does."""
    if not (moves := list(window_of(use))):
        raise GraphError("give crop, crop_h or crop_w.")
    return with_dtype(use, *moves)


@declare(
    "Slice",
    CROPS,
    [
        *borrowed("slice", "start", "end", lengths=(1, 2), dtype="float32"),
        *borrowed("slice", "shape", lengths=(1, 2), low=1, dtype="float32"),
        *borrowed("slice", "rel_start", "rel_end", lengths=(1, 2)),
        *borrowed(
            "slice", "rel_shape", lengths=(1, 2), low=0, above_low=True, suggested=(0.5, 0.5)
        ),
        *borrowed("slice", "axes", per_sample=False, lengths=(1, 2), low=0, high=1),
        *borrowed("slice", "axis_names", default=None, choices=("WH", "HW", "W", "H")),
        POLICY,
        *FILL_VALUES,
        DTYPE,
        TARGETS,
    ],
    retype=dtype_of,
)
def Slice(use: Use) -> list[Stage]:
    """Cuts out a window by its start and its end or shape, as `fn.slice` does. Like there, they
    are (x, y) unless `axes` or `axis_names` says otherwise."""
    at_most_one(use, ("start",), ("rel_start",))
    at_most_one(use, *((name,) for name in _BOUNDS[2:]))
    at_most_one(use, ("axes",), ("axis_names",))
    axes = tuple(map("HW".index, use["axis_names"])) if "axis_names" in use else use["axes"]
    axes = axes if isinstance(axes, tuple) else (axes,)
    if len(set(axes)) < len(axes):
        raise GraphError(f"axes={axes} names an axis twice.")
    for name in _BOUNDS:
        if isinstance(use[name], tuple) and len(use[name]) != len(axes):
            raise GraphError(f"{name} needs {len(axes)} values, one for each axis.")
    args = {"axes": axes, **given(use, *_BOUNDS)}
    return with_dtype(use, _cut(use, cropping.slice_step, args, "fill_values", needs_check=True))


@declare(
    "CenterCrop",
    CROPS,
    [
        NEEDED_SIZE,
        POLICY,
        Param(
            "rounding",
            "str",
            "round",
            'Where a window goes that cannot be centred. "torchvision" starts at the even pixel.',
            choices=("round", "truncate", "torchvision"),
        ),
        *OUTSIDE,
        TARGETS,
    ],
    positional=1,
)
def CenterCrop(use: Use) -> Iterator[Stage]:
    """Cuts a window out of the middle."""
    yield _cut(
        use, cropping.crop_step, {"size": Arg("size"), **given(use, "rounding")}, "fill_value"
    )


@declare("RandomCrop", CROPS, [NEEDED_SIZE, POLICY, *OUTSIDE, TARGETS], positional=1)
def RandomCrop(use: Use) -> Iterator[Stage]:
    """Cuts out a window at a random place."""
    args = {"size": Arg("size"), "uniform": Uniforms("position", (2,))}
    yield _cut(use, cropping.random_crop_step, args, "fill_value")


@declare(
    "CropNonEmptyMask",
    CROPS,
    [
        NEEDED_SIZE,
        Param("ignore_values", "int", doc="Labels besides 0 that count as empty.", vector=True),
    ],
    positional=1,
)
def CropNonEmptyMask(use: Use) -> Iterator[Stage]:
    """Cuts out a window that holds a random labelled pixel of `mask`, or else of `masks`. If there
    is none, the window lies anywhere. The data's ignore index is no label."""
    if not (name := next((x for x in ("mask", "masks") if x in use.sample.fields), None)):
        raise GraphError("the sample has neither `mask` nor `masks`.")
    ignored = (*leaves(use["ignore_values"]), use.sample.ignore_index)
    args = {
        "extent": Extent(),
        "mask": Field(name),
        "size": Call(swapped, (Arg("size"),)),
        "ignored": tuple(label for label in ignored if label is not None),
        "uniform": Uniforms("position", (3,)),
    }
    yield Let(("start",), holes.window_on_mask, args)
    args = {"start": Arg("start"), "size": Arg("size")}
    yield Move(cropping.crop_from_step, args, Traits(cuts=True), refuses=True)


@declare(
    "RandomResizedCrop",
    CROPS,
    [
        NEEDED_SIZE,
        number(
            "scale",
            Uniform(0.08, 1),
            "The window's share of the area.",
            **SHARE,
            suggested=(0.5, 1),
        ),
        number(
            "aspect_ratio", Uniform(0.75, 1.333), "The window's width over its height.", **RATIO
        ),
        Param(
            "sampling",
            "str",
            "shrink",
            "torchvision draws the ratio by its logarithm, tries ten windows, then the centre.",
            choices=("shrink", "torchvision"),
        ),
        *FILTERS,
        TARGETS,
    ],
    positional=3,
    drawn_in_stages=lambda use: (
        ("scale", "aspect_ratio") if use["sampling"] == "torchvision" else ()
    ),
)
def RandomResizedCrop(use: Use) -> Iterator[Stage]:
    """Cuts out a window of random size and shape at a random place, and resizes it. A window
    that does not fit in the image shrinks until it does, unless `sampling` says otherwise."""
    traits = replace(SCALES, cuts=True)
    if use["sampling"] == "torchvision":
        search = {
            "extent": Extent(),
            "scales": Redraws("scale", random_windows.ATTEMPTS),
            "ratios": log_range(use, "aspect_ratio"),
            "uniform": Uniforms("attempts", (random_windows.ATTEMPTS + 2,)),
        }
        yield Let(("window",), random_windows.resized_crop_window, search)
        window = {"window": Arg("window"), "size": Arg("size")}
        yield Move(random_windows.resized_window_step, window, traits, sampling=sampling(use))
        return
    args = {name: Arg(name) for name in ("size", "scale", "aspect_ratio")}
    yield Move(
        cropping.random_resized_crop_step,
        {**args, "uniform": Uniforms("position", (2,))},
        traits,
        sampling=sampling(use),
    )
