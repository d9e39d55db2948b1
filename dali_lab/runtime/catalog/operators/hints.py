"""What DALI's schemas leave out: bounds, choices, and which operators keep pixels in place.

An operator that is not mentioned here still works; it is only checked less.
"""

from dataclasses import replace
from typing import Any

from ..params import Param

KEEPS_GEOMETRY = {
    "brightness", "brightness_contrast", "clahe", "color_space_conversion", "color_twist",
    "contrast", "equalize", "erase", "gaussian_blur", "grid_mask", "hsv", "hue", "jitter",
    "jpeg_compression_distortion", "laplacian", "lookup_table", "noise.gaussian",
    "noise.salt_and_pepper", "noise.shot", "normalize", "saturation", "cast",
    "experimental.dilate", "experimental.erode", "experimental.median_blur",
}  # fmt: skip

WRONG_ON_A_GPU = {"multi_paste"}
"""There it shears inputs that differ in width, and spreads an empty region, with no error."""

RESHAPES_IMAGES = {"reshape", "tensor_resize", "slice", "pad"}
"""Operators on images whose schemas list no layouts."""

_WHOLE_NUMBERS = "uint8 int8 uint16 int16 uint32 int32 uint64 int64"
_BY_TYPES = {
    "clahe color_space_conversion equalize jpeg_compression_distortion paste": "uint8",
    "dilate erode median_blur": "uint8 uint16 float32",
    "remap resize resize_crop_mirror warp_perspective": "uint8 int16 uint16 float32",
    "brightness brightness_contrast contrast grid_mask": "uint8 int16 int32 float32",
    "multi_paste rotate warp_affine": "uint8 int16 int32 float32",
    "color_twist hsv hue saturation": "uint8 int16 int32 float16 float32",
    "coord_transform": "uint8 int16 uint16 int32 float32",
    "filter": "uint8 int8 uint16 int16 float16 float32",
    "gaussian_blur": f"{_WHOLE_NUMBERS} float32 float64",
    "erase laplacian": f"{_WHOLE_NUMBERS} float32",
}
INPUT_TYPES = {name: types.split() for names, types in _BY_TYPES.items() for name in names.split()}
"""By operator, the types that its first input may have on a GPU, as DALI's source lists them."""

_PATHS = {
    "annotations_file", "file_list", "file_root", "filenames", "index_path", "index_paths",
    "manifest_filepaths", "path", "paths", "preprocessed_annotations",
    "save_preprocessed_annotations_dir",
}  # fmt: skip

_SHARE: dict[str, Any] = {"low": 0, "high": 1}
_GAIN: dict[str, Any] = {"low": 0}
_SIDE: dict[str, Any] = {"low": 0, "high": 32768}
_RESIZE_MODES = {"choices": ("default", "stretch", "not_larger", "not_smaller")}

_HINTS: dict[str, dict[str, Any]] = {
    # By argument, for every operator that has it.
    "angle": {"suggested": (-15, 15)},
    "brightness": {**_GAIN, "suggested": (0.8, 1.2)},
    "contrast": {**_GAIN, "suggested": (0.8, 1.2)},
    "saturation": {**_GAIN, "suggested": (0.8, 1.2)},
    "hue": {"suggested": (-10, 10)},
    "crop_pos_x": _SHARE, "crop_pos_y": _SHARE, "crop_pos_z": _SHARE,
    "crop": _SIDE, "crop_h": _SIDE, "crop_w": _SIDE,
    "paste_x": _SHARE, "paste_y": _SHARE, "probability": _SHARE,
    "out_of_bounds_policy": {"choices": (
        "error", "pad", "trim_to_shape", "constant", "clamp", "reflect_1001", "reflect_101", "wrap",
    )},
    "rounding": {"choices": ("round", "truncate")},
    "border_mode": {"choices": ("constant", "replicate", "reflect", "reflect_101", "wrap")},
    # By operator and argument.
    "resize.mode": _RESIZE_MODES, "resize_crop_mirror.mode": _RESIZE_MODES,
    "tensor_resize.mode": _RESIZE_MODES,
    "resize.size": {"suggested": (512, 512)},
    "bbox_rotate.mode": {"choices": ("expand", "halfway", "fixed")},
    "random_bbox_crop.threshold_type": {"choices": ("iou", "overlap")},
    "hsv.value": _GAIN,
    "clahe.tiles_x": {"low": 1, "suggested": 8}, "clahe.tiles_y": {"low": 1, "suggested": 8},
    "clahe.clip_limit": {"low": 0, "suggested": 2.0},
    "color_space_conversion.image_type": {"suggested": "RGB"},
    "color_space_conversion.output_type": {"suggested": "BGR"},
    "gaussian_blur.sigma": {"low": 0, "high": 1000, "suggested": 2.0},
    "gaussian_blur.window_size": {"low": 0, "high": 6001},
    "grid_mask.angle": {}, "grid_mask.ratio": _SHARE, "grid_mask.tile": {"low": 1},
    "erase.anchor": {"suggested": (40, 40)}, "erase.shape": {"suggested": (80, 80)},
    "jitter.nDegree": {"low": 1, "high": 16},
    "jpeg_compression_distortion.quality": {"low": 1, "high": 100, "suggested": (10, 60)},
    "noise.gaussian.stddev": {**_GAIN, "suggested": (0, 20)},
    "noise.salt_and_pepper.prob": _SHARE, "noise.salt_and_pepper.salt_vs_pepper": _SHARE,
    "noise.shot.factor": _GAIN,
    "paste.ratio": {"low": 1, "suggested": 2.0}, "paste.fill_value": {"suggested": 0},
    "readers.tfrecord.index_path": {
        "required": False, "doc": "The index of each file. By default it is made and cached.",
    },
    "cast.dtype": {"suggested": "FLOAT"},
}  # fmt: skip


def with_hints(operator: str, param: Param) -> Param:
    if "readers." in operator and param.name in _PATHS:
        param = replace(param, kind="path")
    return replace(param, **_HINTS.get(f"{operator}.{param.name}", _HINTS.get(param.name, {})))
