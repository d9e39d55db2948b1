"""Applies pending geometry to pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nvidia.dali import fn, math, newaxis, types
from nvidia.dali.data_node import DataNode

from dali_lab.runtime.devices import has_faster_twin
from dali_lab.runtime.steps import (
    AnyStep,
    ProjectiveStep,
    Step,
    as_projective,
    extent_of,
    fuse,
    move_points,
    stretch_step,
)


def warp(
    image: DataNode,
    view: AnyStep,
    fill: float | None = None,
    nearest: bool = False,
    plain: bool = True,
) -> DataNode:
    """Without a `fill`, edge pixels repeat. A `plain` image is uint8 or float32 with
    at most four channels, for which the CPU has a warp that is several times faster."""
    options = {
        "size": view.extent[::-1],
        "inverse_map": False,
        "interp_type": types.INTERP_NN if nearest else types.INTERP_LINEAR,
        "fill_value": fill,
    }
    if isinstance(view, ProjectiveStep) or (plain and has_faster_twin(image)):
        return fn.experimental.warp_perspective(
            image,
            matrix=as_projective(view).matrix,
            border_mode="replicate" if fill is None else "constant",
            **options,
        )
    return fn.warp_affine(image, matrix=view.matrix, **options)


def warp_antialiased(
    image: DataNode, view: AnyStep, fill: float | None = None, plain: bool = True
) -> DataNode:
    """Warps do not antialias, so samples that shrink a lot are resized first."""
    extent = extent_of(image)
    if isinstance(view, ProjectiveStep):
        probes = extent / 2 + np.array([[[0, 0], [1, 0], [0, 1]]], np.float32)
        moved = move_points(probes, view)[0]
        slopes = fn.transpose(moved[1:] - moved[:1], perm=[1, 0])
    else:
        slopes = view.matrix[:, :2]
    scale = math.sqrt(fn.reductions.sum(slopes * slopes, axes=0))
    if fn.reductions.min(scale) < 0.75:
        smaller = math.ceil(extent * math.min(scale, 1.0))
        image = fn.resize(image, size=smaller[::-1], subpixel_scale=False)
        view = fuse(stretch_step(smaller, extent), view)
    return warp(image, view, fill, plain=plain)


def resize_window(image: DataNode, view: Step, **filters: Any) -> DataNode:
    """For a view that only crops, scales and flips."""
    scale = fn.reductions.sum(view.matrix[::-1, :2], axes=1)
    size = view.extent[::-1]
    start = -view.matrix[::-1, 2] / scale
    return fn.resize(
        image, size=size, roi_start=start, roi_end=start + size / scale, **filters
    )


def fill_outside(
    image: DataNode, extent: DataNode, view: AnyStep, fill: Sequence[float]
) -> DataNode:
    """Paints over what lay outside an earlier canvas, which `view` maps to this one."""
    dot = types.Constant(
        np.ones((1, 1, 1), np.uint8), layout="HWC", device=image.device
    )
    canvas = Step(fn.transforms.scale(scale=extent), extent)
    inside = warp(dot, fuse(canvas, view), fill=0, nearest=True)
    if not any(fill):
        return image * inside
    colour = fn.cast_like(
        types.Constant(np.array(fill, np.float32), device=image.device), image
    )
    return image * inside + (inside == 0) * colour


def map_to_image(values: DataNode) -> DataNode:
    """[H, W] to [H, W, 1]."""
    return fn.reshape(values[:, :, newaxis], layout="HWC")


def image_to_map(image: DataNode) -> DataNode:
    return fn.reshape(image[:, :, 0], layout="")


def masks_to_frames(masks: DataNode) -> DataNode:
    """[N, H, W] to a sequence of N + 1 images, since DALI cannot warp an empty one."""
    shape = masks.shape(dtype=types.INT32) + np.array([1, 0, 0], np.int32)
    return fn.reshape(fn.pad(masks, shape=shape)[:, :, :, newaxis], layout="FHWC")


def frames_to_masks(frames: DataNode) -> DataNode:
    return fn.reshape(frames[:-1, :, :, 0], layout="")
