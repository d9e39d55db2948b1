"""Pixel transforms that are more than one of DALI's operators under its own name."""

from collections.abc import Iterator
from dataclasses import replace

from dali_lab.catalog.arguments import varies
from dali_lab.catalog.operators.transform_op import SHARED_DRAWS, TARGETS, Use
from dali_lab.catalog.params import NUMPY_DTYPES, Param
from dali_lab.catalog.stages import Arg, Move, PixelOp, Seed, Stage, Traits
from dali_lab.catalog.types import SampleType, TensorType
from dali_lab.errors import GraphError
from dali_lab.graph.values import leaves
from dali_lab.runtime.geometry import turning
from dali_lab.runtime.ops import colour
from dali_lab.transforms._base import borrowed, declare
from dali_lab.transforms._cropping import FILL_VALUES, WINDOW, window_of
from dali_lab.transforms._params import COLOUR, FORMAT, given, needs_rgb, number

_NORMALIZE = "fn.crop_mirror_normalize"
_CHANNELS = {"vector": True}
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
    def changed(found: TensorType) -> TensorType:
        return replace(found, dtype=dtype, layout=layout or found.layout)

    return use.repainted(changed, keeps_levels=False)


def _check_lengths(use: Use) -> None:
    for name in use.targets("picture"):
        count = use.sample.fields[name].channels or 3
        for key in ("mean", "std"):
            if isinstance(use[key], tuple) and len(use[key]) not in {1, count}:
                raise GraphError(f"{key} needs 1 or {count} values, not {len(use[key])}.")


def _in_other_units(use: Use) -> str | None:
    """Albumentations and torchvision take them as shares of 255."""
    numbers = [*leaves(use["mean"]), *leaves(use["std"])]
    shares = all(isinstance(each, float) and 0 < each < 1 for each in numbers)
    if shares and any(use.sample.fields[name].dtype == "uint8" for name in use.painted()):
        return "mean and std are in the image's own units, 0 to 255 here. Multiply them by 255."
    return None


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
    caution=_in_other_units,
)
def CropMirrorNormalize(use: Use) -> Iterator[Stage]:
    """Crops and mirrors if asked, then gives (image - mean) / std, by default as float CHW."""
    _check_lengths(use)
    yield from window_of(use)
    if "mirror" in use:
        yield Move(turning.flip_step, {"horizontal": Arg("mirror")}, Traits())
    names = ("mean", "std", *(param.name for param in _OUTPUT))
    args = given(use, *names)
    fixed = all(key in _IMAGENET and not varies(use.spec.param(key), use[key]) for key in args)
    yield PixelOp(_NORMALIZE, args, on_planes=colour.normalize_planes if fixed else _NORMALIZE)


@declare(
    "Normalize",
    FORMAT,
    [
        replace(_MEAN, required=True, suggested=_IMAGENET["mean"]),
        replace(_STD, required=True, suggested=_IMAGENET["std"]),
        TARGETS,
    ],
    positional=2,
    retype=lambda use: _converted(use, "float32", None),
    caution=_in_other_units,
)
def Normalize(use: Use) -> Iterator[Stage]:
    """Gives (image - mean) / std as floats, in the layout that the image has."""
    _check_lengths(use)
    yield PixelOp(_NORMALIZE, {**given(use, "mean", "std"), "output_layout": ""})


@declare("ToTensor", FORMAT, [TARGETS], retype=lambda use: _converted(use, "float32", "CHW"))
def ToTensor(use: Use) -> Iterator[Stage]:
    """Gives float CHW. Whole levels are scaled to between 0 and 1; floats keep their values."""
    image = use.sample.fields["image"]
    args = {} if (image.dtype or "").startswith("float") else {"std": image.white or 255.0}
    yield PixelOp(_NORMALIZE, args, on_planes=colour.normalize_planes)


def needs_hwc(use: Use, dtype: str | None = None) -> None:
    for name in use.painted():
        found = use.sample.fields[name]
        if found.layout not in {None, "HWC"} or (dtype and found.dtype not in {None, dtype}):
            raise GraphError(
                f"it needs {dtype or ''} HWC images, but {name} is {found}. Move it before the "
                'step that normalises, or give that step output_layout="HWC".'.replace("  ", " ")
            )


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
