"""Pixel transforms that are more than one of DALI's operators under its own name."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.arguments import varies
from ..catalog.operators.transform_op import SHARED_DRAWS, TARGETS, Use
from ..catalog.params import NUMPY_DTYPES, Param
from ..catalog.stages import Arg, Move, PixelOp, Seed, Stage, Traits
from ..catalog.types import SampleType, TensorType
from ..catalog.whites import usual_white
from ..errors import GraphError
from ..geometry import turning
from ..graph.values import leaves
from ..ops import colour
from ._base import borrowed, declare
from ._cropping import FILL_VALUES, WINDOW, window_of
from ._params import COLOUR, FORMAT, given, needs_rgb, number
from ._units import WHITE, level_factor, numbers_in, scaled

_NORMALIZE = "fn.crop_mirror_normalize"
_CHANNELS = {"vector": True, "is_level": True}
_MEAN = number("mean", None, "Subtracted from each channel, in the image's own units.", **_CHANNELS)
_STD = number(
    "std", None, "What each channel is then divided by.", **_CHANNELS, low=0, above_low=True
)
_IMAGENET = {"mean": (123.7, 116.3, 103.5), "std": (58.4, 57.1, 57.4)}
_OUTPUT = (
    *borrowed("crop_mirror_normalize", "scale", "shift", "pad_output"),
    *borrowed("crop_mirror_normalize", "dtype", choices=("FLOAT", "FLOAT16", "INT8", "UINT8")),
    *borrowed("crop_mirror_normalize", "output_layout", choices=("CHW", "HWC")),
)


def _converted(use: Use, dtype: str, layout: str | None) -> SampleType:
    """The type after (image - mean) / std. A plain division keeps a white."""
    changed = {}
    for name in use.painted():
        old = use.sample.fields[name]
        mean, std = (set(leaves(scaled(use, key, old))) for key in ("mean", "std"))
        divides = mean == {0} and len(std) == 1 and not given(use, "scale", "shift")
        white, divisor = old.white_level, std.pop()
        is_known = white and divides and isinstance(divisor, float)
        changed[name] = replace(
            old,
            dtype=dtype,
            layout=layout or old.layout,
            white=usual_white(white / divisor) if is_known else None,
            is_normalized=old.is_normalized or _standardizes(use),
        )
    return replace(use.sample, fields={**use.sample.fields, **changed})


def _standardizes(use: Use) -> bool:
    """Whether it takes out a mean and a deviation, which leaves levels around 0."""
    return {"mean", "std"} <= set(use.given) and any(numbers_in(use["mean"])) and "scale" not in use


def _in_own_units(use: Use, stage: PixelOp) -> PixelOp:
    """The stage with its mean and std scaled for each picture that needs it."""
    by_field = {}
    for name in use.targets("picture"):
        if level_factor(use, image := use.sample.fields[name]) != 1:
            own = {key: scaled(use, key, image) for key in ("mean", "std")}
            by_field[name] = replace(stage, args={**stage.args, **own})
    return replace(stage, by_field=by_field)


def _check_lengths(use: Use) -> None:
    for name in use.targets("picture"):
        count = use.sample.fields[name].channels or 3
        for key in ("mean", "std"):
            if isinstance(use[key], tuple) and len(use[key]) not in {1, count}:
                raise GraphError(f"{key} needs 1 or {count} values, not {len(use[key])}.")


@declare(
    "CropMirrorNormalize",
    FORMAT,
    [
        *WINDOW,
        *FILL_VALUES,
        *borrowed("crop_mirror_normalize", "mirror", dtype="float32", low=0, high=1),
        replace(_MEAN, default=0.0, suggested=_IMAGENET["mean"]),
        replace(_STD, default=1.0, suggested=_IMAGENET["std"]),
        *_OUTPUT,
        TARGETS,
    ],
    retype=lambda use: _converted(use, NUMPY_DTYPES[use["dtype"]], use["output_layout"]),
)
def CropMirrorNormalize(use: Use) -> Iterator[Stage]:
    """Crops and mirrors if asked, then gives (image - mean) / std, by default as float CHW."""
    _check_lengths(use)
    yield from window_of(use)
    if "mirror" in use:
        yield Move(turning.flip_step, {"horizontal": Arg("mirror")}, Traits(), mirrors=True)
    names = ("mean", "std", *(param.name for param in _OUTPUT))
    args = given(use, *names)
    fixed = all(key in _IMAGENET and not varies(use.spec.param(key), use[key]) for key in args)
    on_planes = colour.normalize_planes if fixed else _NORMALIZE
    yield _in_own_units(use, PixelOp(_NORMALIZE, args, on_planes=on_planes))


@declare(
    "Normalize",
    FORMAT,
    [
        replace(_MEAN, required=True, suggested=_IMAGENET["mean"]),
        replace(_STD, required=True, suggested=_IMAGENET["std"]),
        WHITE,
        TARGETS,
    ],
    positional=2,
    retype=lambda use: _converted(use, "float32", None),
)
def Normalize(use: Use) -> Iterator[Stage]:
    """Gives (image - mean) / std as floats, in the layout that the image has."""
    _check_lengths(use)
    args = {**given(use, "mean", "std"), "output_layout": ""}
    yield _in_own_units(use, PixelOp(_NORMALIZE, args))


def _divisor(image: TensorType) -> float | None:
    """What scales a picture to between 0 and 1. None for floats that keep their values."""
    return image.white_level or (None if "float" in (image.dtype or "") else 255.0)


def _as_tensor(use: Use) -> SampleType:
    changed = {
        name: replace(old, dtype="float32", layout="CHW", white=1.0 if _divisor(old) else None)
        for name, old in use.sample.fields.items()
        if name in use.painted()
    }
    return replace(use.sample, fields={**use.sample.fields, **changed})


@declare("ToTensor", FORMAT, [TARGETS], retype=_as_tensor)
def ToTensor(use: Use) -> Iterator[Stage]:
    """Gives float CHW from 0 to 1. Floats whose white is not known keep their values."""
    by_field = {}
    for name in use.painted():
        divisor = _divisor(use.sample.fields[name])
        args = {"std": divisor} if divisor else {}
        by_field[name] = PixelOp(_NORMALIZE, args, on_planes=colour.normalize_planes)
    yield PixelOp(None, {}, by_field=by_field)


def needs_hwc(use: Use, dtype: str | None = None) -> None:
    for name in use.painted():
        found = use.sample.fields[name]
        if found.layout not in {None, "HWC"} or (dtype and found.dtype not in {None, dtype}):
            raise GraphError(
                f"it needs {dtype or ''} HWC images, but {name} is {found}. Move it before the "
                'step that normalises, or give that step output_layout="HWC".'.replace("  ", " ")
            )


def needs_type(use: Use, *dtypes: str) -> None:
    """For a step on HWC images that would silently misread any other type."""
    needs_hwc(use)
    for name in use.painted():
        if (found := use.sample.fields[name]).dtype not in dtypes:
            remedy = "Move it before the step that changes the type"
            raise GraphError(
                f"it takes {' or '.join(dtypes)} images, but {name} is {found}. "
                f"{remedy if found.dtype else 'Give its source a dtype, or put T.Cast first'}."
            )


def needs_rgb_bytes(use: Use) -> None:
    needs_type(use, "uint8")
    needs_rgb(use)


@declare("Grayscale", COLOUR, [TARGETS])
def Grayscale(use: Use) -> Iterator[Stage]:
    """Takes the colour out, and keeps three channels."""
    needs_hwc(use)
    needs_rgb(use)
    yield PixelOp(colour.grayscale, {})


@declare(
    "Jitter",
    COLOUR,
    [
        *borrowed("jitter", "nDegree"),
        Param("mask", "int", 1, "0 leaves the sample as it is.", per_sample=True, dtype="float32"),
        SHARED_DRAWS,
        TARGETS,
    ],
)
def Jitter(use: Use) -> Iterator[Stage]:
    """Moves each pixel at random by up to nDegree / 2. Unlike `fn.jitter`, on any device."""
    needs_hwc(use)
    yield PixelOp(colour.jitter, {"degree": Arg("nDegree"), "mask": Arg("mask"), "seed": Seed()})
