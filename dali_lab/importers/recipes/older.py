"""The arguments of Albumentations 1.x, in the names and units of 2.0.8."""

from collections.abc import Callable
from typing import Any

Arguments = dict[str, Any]

_FILLS = {"value": "fill", "mask_value": "fill_mask"}
_CROP_FILLS = {"pad_mode": "border_mode", "pad_cval": "fill", "pad_cval_mask": "fill_mask"}
_RENAMED = {
    **dict.fromkeys(("Rotate", "SafeRotate", "ShiftScaleRotate", "PadIfNeeded"), _FILLS),
    **dict.fromkeys(("Crop", "CenterCrop", "RandomCrop"), _CROP_FILLS),
    **dict.fromkeys(("ElasticTransform", "GridDistortion", "OpticalDistortion"), _FILLS),
    "Perspective": {"pad_mode": "border_mode", "pad_val": "fill", "mask_pad_val": "fill_mask"},
    "Affine": {"cval": "fill", "cval_mask": "fill_mask", "mode": "border_mode"},
    "CoarseDropout": {"fill_value": "fill", "mask_fill_value": "fill_mask"},
}
# By transform: each pair that was once two arguments.
_PAIRED = {
    "RandomResizedCrop": {"size": ("height", "width")},
    "RandomSizedCrop": {"size": ("height", "width")},
    "ImageCompression": {"quality_range": ("quality_lower", "quality_upper")},
    "Downscale": {"scale_range": ("scale_min", "scale_max")},
    "RandomFog": {"fog_coef_range": ("fog_coef_lower", "fog_coef_upper")},
    "RandomRain": {"slant_range": ("slant_lower", "slant_upper")},
    "RandomShadow": {"num_shadows_limit": ("num_shadows_lower", "num_shadows_upper")},
    "CoarseDropout": {
        "num_holes_range": ("min_holes", "max_holes"),
        "hole_height_range": ("min_height", "max_height"),
        "hole_width_range": ("min_width", "max_width"),
    },
}


def _ends(value: Any, low: float | None = None) -> tuple[float, float]:
    first, second = (
        value if isinstance(value, list | tuple) else (value if low is None else low, value)
    )
    return first, second


# By transform: each argument that now has other units, with its new name.
_CONVERTED: dict[str, dict[str, tuple[str, Callable[[Any], Any]]]] = {
    "GaussNoise": {
        "var_limit": ("std_range", lambda x: [abs(end) ** 0.5 / 255 for end in _ends(x, low=0)]),
        "mean": ("mean_range", lambda x: x / 255),
    },
    "Solarize": {"threshold": ("threshold_range", lambda x: [end / 255 for end in _ends(x)])},
}
_COMPRESSIONS = {0: "jpeg", 1: "webp"}


def current_arguments(name: str, saved: Arguments) -> tuple[Arguments, list[str]]:
    """Also says how the result differs. Version 1.4 saves both names, the unused one as None."""
    args, differences = dict(saved), []
    for old, new in _RENAMED.get(name, {}).items():
        if (value := args.pop(old, None)) is not None:
            args[new] = value
    for new, olds in _PAIRED.get(name, {}).items():
        first, second = (args.pop(old, None) for old in olds)
        if first is not None or second is not None:
            args[new] = (second if first is None else first, second)
    for old, (new, convert) in _CONVERTED.get(name, {}).items():
        if (value := args.pop(old, None)) is not None:
            args[new] = convert(value)
    if name == "GaussNoise" and saved.get("var_limit") is not None:
        differences.append("var_limit is drawn evenly as a deviation, not as a variance")
    if name == "ImageCompression" and args.get("compression_type") in tuple(_COMPRESSIONS):
        args["compression_type"] = _COMPRESSIONS[args["compression_type"]]
    if name == "RandomGamma":  # its eps was never used
        args.pop("eps", None)
    return args, differences
