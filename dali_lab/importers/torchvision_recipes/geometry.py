"""Transforms that resize, crop, pad and warp."""

from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import Step, UnsupportedError, between
from dali_lab.importers.torchvision_recipes.base import Context, filter_names, translates
from dali_lab.runtime.graph.distributions import Choice, Uniform


def _filters(given: Any, context: Context) -> dict[str, Any]:
    names = filter_names(getattr(given, "interpolation", "bilinear"))
    context.differs("DALI's filter is not quite Pillow's", when=set(names) != {"INTERP_LINEAR"})
    filters = {"interp_type": Choice(names) if len(names) > 1 else names[0]}
    return filters | {"antialias": getattr(given, "antialias", True) is not False}


def _pair(size: Any) -> tuple[int, int]:
    height, width = np.resize(size, 2).tolist()
    return height, width


def _fitted(given: Any, context: Context, **size: Any) -> Step:
    return T.Resize(**size, subpixel_scale=False, rounding="truncate", **_filters(given, context))


@translates("Resize", needs="nothing")
def resize(given: Any, context: Context) -> Step:
    if given.size is None:
        return _fitted(given, context, resize_longer=given.max_size)
    if np.size(given.size) == 2:
        return T.Resize(_pair(given.size), **_filters(given, context))
    return _fitted(given, context, resize_shorter=_pair(given.size)[0], max_size=given.max_size)


@translates("RandomResize", needs="nothing")
def random_resize(given: Any, context: Context) -> Step:
    sides = Uniform(given.min_size, max(given.max_size, given.min_size + 0.5))
    return _fitted(given, context, resize_shorter=sides)


@translates("RandomShortestSize", needs="nothing")
def random_shortest_size(given: Any, context: Context) -> Step:
    return _fitted(given, context, resize_shorter=Choice(given.min_size), max_size=given.max_size)


@translates("ScaleJitter", needs="nothing")
def scale_jitter(given: Any, context: Context) -> Step:
    width, height = given.target_size  # torchvision reads it in this order
    if width != height:
        raise UnsupportedError("only a square target_size has a counterpart")
    return _fitted(given, context, resize_longer=between(given.scale_range, width))


@translates("timm.ResizeKeepRatio", needs="nothing")
def resize_keeping_ratio(given: Any, context: Context) -> Step:
    if given.random_scale_prob or given.random_aspect_prob or given.longest not in (0, 1):
        raise UnsupportedError("its random scale and aspect ratio have no counterpart")
    mode = "not_larger" if given.longest else "not_smaller"
    return T.Resize(given.size, mode=mode, subpixel_scale=False, **_filters(given, context))


@translates("RandomResizedCrop", "timm.RandomResizedCropAndInterpolation", needs="nothing")
def random_resized_crop(given: Any, context: Context) -> Step:
    spans, filters = map(between, (given.scale, given.ratio)), _filters(given, context)
    return T.RandomResizedCrop(_pair(given.size), *spans, sampling="torchvision", **filters)


@translates("CenterCrop", "timm.CenterCropOrPad", needs="nothing")
def center_crop(given: Any, context: Context) -> Step:
    fills = context.filling(getattr(given, "fill", 0), getattr(given, "padding_mode", "constant"))
    return T.CenterCrop(
        _pair(given.size), out_of_bounds_policy="pad", rounding="torchvision", **fills
    )


@translates("Pad", needs="levels")
def pad(given: Any, context: Context) -> Step:
    if min(sides := np.resize(given.padding, 4).tolist()) < 0:
        raise UnsupportedError("negative padding has no counterpart")
    return T.Pad(*sides, **context.filling(given.fill, given.padding_mode))


@translates("RandomCrop", needs="nothing")
def random_crop(given: Any, context: Context) -> Step:
    size = _pair(given.size)
    if not hasattr(given, "padding"):  # That of the references pads a small image first.
        return T.Compose([T.Pad(size=size, position=0, mask_fill=255), T.RandomCrop(size)])
    fills, steps = context.filling(given.fill, given.padding_mode), []
    if (given.padding or given.pad_if_needed) and not context.white:
        raise UnsupportedError("it pads an image that is normalised already")
    if given.padding:
        sides = np.resize(given.padding, 4).tolist()
        # v2 keeps them as left, right, top and bottom.
        order = (0, 2, 1, 3) if ".v2." in type(given).__module__ else range(4)
        steps.append(T.Pad(*(sides[n] for n in order), **fills))
    padded = {"out_of_bounds_policy": "pad", **fills} if given.pad_if_needed else {}
    crop = T.RandomCrop(size, **padded)
    return T.Compose([*steps, crop]) if steps else crop


@translates("PadIfSmaller", needs="levels")
def pad_if_smaller(given: Any, context: Context) -> Step:
    return T.Pad(size=given.size, position=0, **context.filling(given.fill))


@translates("FixedSizeCrop", needs="levels")
def fixed_size_crop(given: Any, context: Context) -> Step:
    size = given.crop_height, given.crop_width
    context.differs("the window's two offsets are drawn apart")
    padding = T.Pad(size=size, position=0, **context.filling(given.fill, given.padding_mode))
    return T.Compose([T.RandomCrop(size, out_of_bounds_policy="trim_to_shape"), padding])


@translates("RandomZoomOut", needs="levels")
def random_zoom_out(given: Any, context: Context) -> Step:
    return T.ZoomOut(between(given.side_range), **context.filling(given.fill))


@translates("RandomIoUCrop", needs="nothing")
def random_iou_crop(given: Any, _: Context) -> Step:
    scales = given.min_scale, given.max_scale, given.min_aspect_ratio, given.max_aspect_ratio
    return T.RandomIoUCrop(*scales, given.options, given.trials)


@translates("RandomHorizontalFlip", needs="nothing")
def horizontal_flip(_: Any, __: Context) -> Step:
    return T.Flip(horizontal=True)


@translates("RandomVerticalFlip", needs="nothing")
def vertical_flip(_: Any, __: Context) -> Step:
    return T.Flip(vertical=True)


def _about_centre(given: Any, context: Context) -> dict[str, Any]:
    if given.center is not None:
        raise UnsupportedError("center has no counterpart")
    return context.warping(given.interpolation, given.fill)


@translates("RandomRotation", needs="levels")
def random_rotation(given: Any, context: Context) -> Step:
    context.differs("the canvas may differ by a pixel", when=given.expand)
    options = _about_centre(given, context)
    return T.Rotate(between(given.degrees), keep_size=not given.expand, **options)


@translates("RandomAffine", needs="levels")
def random_affine(given: Any, context: Context) -> Step:
    across, down = given.translate or (0, 0)
    shear = [*(given.shear or (0, 0)), 0, 0]
    return T.Affine(
        scale=between(given.scale or (1, 1)),
        shear_x=between((shear[0], shear[1]), -1),
        shear_y=between((shear[2], shear[3]), -1),
        rotate=between(given.degrees, -1),
        translate_x=between((-across, across)),
        translate_y=between((-down, down)),
        rounding="round" if given.translate else None,
        antialias=False,
        **_about_centre(given, context),
    )


@translates("RandomPerspective", needs="levels")
def random_perspective(given: Any, context: Context) -> Step:
    if given.distortion_scale > 0.65:
        raise UnsupportedError("a distortion_scale above 0.65 can fold the image")
    return T.Perspective(given.distortion_scale, **context.warping(given.interpolation, given.fill))


@translates("SanitizeBoundingBoxes", needs="nothing")
def sanitize_boxes(given: Any, _: Context) -> Step:
    return T.FilterBoxes(min_side=given.min_size, min_area=given.min_area)
