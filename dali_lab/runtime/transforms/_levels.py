"""Colour transforms on images that are not uint8.

DALI takes a float's white for 1, and an integer's for the most that its type holds. That is wrong
for an image that was only cast from uint8.
"""

from collections.abc import Mapping

from ..catalog.operators.dali_op import DaliOp
from ..catalog.operators.hints import INPUT_TYPES
from ..catalog.operators.transform_op import Use
from ..catalog.stages import Constant, PixelOp, White
from ..errors import GraphError
from ..graph.values import Value
from ..ops.colour import check_unit_range, in_unit_range

_BRIGHTNESS = {"brightness", "brightness_contrast", "contrast"}
"""These scale their result to the range of its type."""
_TAKE_FLOATS = {*_BRIGHTNESS, "color_twist", "grid_mask", "hsv", "hue", "saturation"}
_BYTES_ONLY = {"clahe", "color_space_conversion", "equalize", "jpeg_compression_distortion"}


def changes_levels(use: Use, spec: DaliOp) -> bool:
    """Whether white is at another level in the result."""
    rescales = spec.path in _BRIGHTNESS and "dtype" in use
    return rescales or spec.path in {"laplacian", "lookup_table", "normalize"}


def on_other_levels(use: Use, spec: DaliOp, args: Mapping[str, Value]) -> PixelOp | None:
    """The stage that suits the images' type and range, unless the operator does so itself."""
    pictures = {name: use.sample.fields[name] for name in use.targets("picture")}
    others = {name: x for name, x in pictures.items() if x.dtype not in {"uint8", None}}
    scalable = all(x.white_level for x in pictures.values()) and "dtype" not in args
    scaled = PixelOp(in_unit_range, {"operator": Constant(spec.op), "white": White(), **args})
    for name, found in others.items():
        if spec.path in _TAKE_FLOATS | _BYTES_ONLY and found.dtype not in INPUT_TYPES[spec.path]:
            if spec.path in _TAKE_FLOATS and scalable:
                return scaled
            raise GraphError(
                f"it takes {', '.join(INPUT_TYPES[spec.path])} images, but {name} is "
                f"{found.dtype}. Move it before the step that changes the type."
            )
    if not (others and _depends_on_white(spec, args)):
        return None
    if scalable:
        return scaled
    if len(others) == len(pictures) and all("float" in str(x) or x.white for x in others.values()):
        return PixelOp(check_unit_range, {"operator": Constant(spec.op), **args})
    return None


def _depends_on_white(spec: DaliOp, args: Mapping[str, Value]) -> bool:
    if spec.path == "noise.salt_and_pepper":
        return not {"salt_val", "pepper_val"} <= set(args)
    centred = "contrast" in args and "contrast_center" not in args
    return centred or "brightness_shift" in args or (spec.path in _BRIGHTNESS and "dtype" in args)
