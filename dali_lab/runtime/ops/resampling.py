"""Applies pending geometry to pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import fn, newaxis, types
from nvidia.dali.data_node import DataNode

from ..devices import is_on_cpu
from ..geometry.matrices import inverse_of, scale_matrix
from ..geometry.steps import (
    AnyStep,
    ProjectiveStep,
    Step,
    as_projective,
    fuse,
    move_points,
    stretch_step,
)
from ..plan.array_ops import Math, min_of, transposed
from ..plan.branching import if_else
from ..plan.checks import required
from .regions import window_in


def warp(
    image: DataNode,
    view: AnyStep,
    fill: float | Sequence[float] | None = None,
    nearest: bool = False,
    plain: bool = True,
    border_mode: str = "replicate",
) -> DataNode:
    """The `border_mode` holds unless there is a `fill`. A `plain` image is uint8 or float32 with
    one, three or four channels, for which the CPU has a warp that is several times faster."""
    needs_3x3 = isinstance(view, ProjectiveStep) or border_mode != "replicate"
    if needs_3x3 and not plain:  # one band at a time
        return frames_to_bands(warp(bands_to_frames(image), view, fill, nearest, True, border_mode))
    options = {
        "size": view.extent[::-1],
        "inverse_map": False,
        "interp_type": types.INTERP_NN if nearest else types.INTERP_LINEAR,
        "fill_value": fill,
    }
    if needs_3x3 or (plain and is_on_cpu(image)):
        matrix = as_projective(view).matrix
        if not is_on_cpu(image):
            # CV-CUDA aborts if it has to invert over 1024 matrices, as for many masks.
            matrix, options["inverse_map"] = inverse_of(matrix), True
        border_mode = border_mode if fill is None else "constant"
        return fn.experimental.warp_perspective(
            image, matrix=matrix, border_mode=border_mode, **options
        )
    return fn.warp_affine(image, matrix=view.matrix, **options)


def warp_labels(
    image: DataNode, view: AnyStep, fill: float | None = None, border_mode: str = "replicate"
) -> DataNode:
    """Warps a one-channel int32 mask. It is reinterpreted as four uint8 channels for the warp that
    is fast on the CPU, and that alone can mirror at the border."""
    if not is_on_cpu(image) and border_mode == "replicate":
        return warp(image, view, fill, nearest=True)
    parts = None if fill is None else [*map(float, np.int32(fill).tobytes())]
    as_bytes = fn.reinterpret(image, dtype=types.UINT8)
    return fn.reinterpret(warp(as_bytes, view, parts, True, True, border_mode), dtype=types.INT32)


class Border(NamedTuple):
    """Border data for a warp that slants the image's edges in only some samples."""

    slanted: DataNode
    canvas: AnyStep
    """From `canvas_view`."""


def warp_with_border(
    image: DataNode, view: AnyStep, fill: float, border: Border, plain: bool = True
) -> DataNode:
    """The warp's own fill blends into the edge pixels. That is right for a slanted
    edge, and would darken a straight one where the image is enlarged."""
    return if_else(
        border.slanted,
        lambda: warp(image, view, fill, plain=plain),
        lambda: paint_outside(warp(image, view, plain=plain), border.canvas, [fill]),
    )


def warp_antialiased(
    image: DataNode,
    extent: DataNode,
    view: AnyStep,
    fill: float | None = None,
    plain: bool = True,
    border: Border | None = None,
    border_mode: str = "replicate",
    is_detail: bool = False,
) -> DataNode:
    """Warps do not antialias, so samples that shrink a lot are resized first. A perspective's scale
    is measured at the image's centre, or for a detail at the detail's own."""
    slopes = view.matrix
    if isinstance(view, ProjectiveStep):
        centre = extent / 2
        if is_detail:
            back = ProjectiveStep(inverse_of(view.matrix), extent)
            centre = move_points((view.extent / 2)[newaxis, newaxis], back)
        probes = centre + np.array([[[0, 0], [1, 0], [0, 1]]], np.float32)
        moved = move_points(probes, view)[0]
        slopes = transposed(moved[1:] - moved[:1])
    squares = slopes * slopes
    scale = Math.sqrt(squares[0] + squares[1])[:2]
    shrinks = min_of(scale) < 0.75
    smaller = Math.ceil(extent * Math.min(scale + (1.0 - shrinks), 1.0))
    image = if_else(
        shrinks, lambda: fn.resize(image, size=smaller[::-1], subpixel_scale=False), lambda: image
    )
    view = fuse(stretch_step(smaller, extent), view)
    if border is None or fill is None:
        return warp(image, view, fill, plain=plain, border_mode=border_mode)
    return warp_with_border(image, view, fill, border, plain)


def window_arguments(view: Step) -> dict[str, DataNode]:
    start, end, _ = window_in(view)
    return {"size": view.extent[::-1], "roi_start": start[::-1], "roi_end": end[::-1]}


def resize_window(image: DataNode, view: Step, **filters: Any) -> DataNode:
    """For a view that only crops, scales and flips."""
    return fn.resize(image, **window_arguments(view), **filters)


def sample_window(image: DataNode, view: Step) -> DataNode:
    """`resize_window` without antialiasing, for a plain image. The CPU is faster with its warp."""
    return warp(image, view) if is_on_cpu(image) else resize_window(image, view, antialias=False)


def is_faster_transposed(scale: DataNode) -> DataNode:
    """Whether the CPU's resize would begin with its horizontal pass, which takes two to
    three times as long as the other order. The numbers follow DALI's own estimate
    of the cost. If they change, the pixels stay the same."""
    across, down = Math.abs(scale[0]), Math.abs(scale[1])
    return (5 * across < 5.8 * down - 0.78) & (down < 0.95)


def swap_axes(image: DataNode, dtype: Any, is_clip: bool) -> DataNode:
    """This operator takes half the time of `fn.transpose`."""
    frames = "F" if is_clip else ""
    swapped = fn.crop_mirror_normalize(image, dtype=dtype, output_layout=f"{frames}WHC")
    return fn.reshape(swapped, layout=f"{frames}HWC")


def scale_window(
    image: DataNode, view: Step, dtype: Any = types.UINT8, is_clip: bool = False
) -> DataNode:
    """`resize_window` for a plain image. The CPU enlarges it faster with its warp, and
    narrows it faster when it is transposed."""
    if not is_on_cpu(image):
        return resize_window(image, view)
    start, end, scale = window_in(view)

    def transposed_resize() -> DataNode:
        swapped = swap_axes(image, dtype, is_clip)
        tall = fn.resize(swapped, size=view.extent, roi_start=start, roi_end=end)
        return swap_axes(tall, dtype, is_clip)

    def shrunk() -> DataNode:
        transposes = is_faster_transposed(scale)
        return if_else(transposes, transposed_resize, lambda: resize_window(image, view))

    return if_else(min_of(Math.abs(scale)) >= 1, lambda: warp(image, view), shrunk)


def canvas_view(extent: DataNode, view: AnyStep) -> AnyStep:
    """Returns the step that maps a 1x1 image onto the whole of an earlier canvas of
    size `extent`, and then through `view` to the current canvas."""
    return fuse(Step(scale_matrix(extent), extent), view)


def paint_outside(image: DataNode, canvas: AnyStep, fill: Sequence[float]) -> DataNode:
    """Paints over what lay outside an earlier canvas, given as its `canvas_view`."""
    dot = types.Constant(np.ones((1, 1, 1), np.uint8), layout="HWC", device=image.device)
    inside = warp(dot, canvas, fill=0, nearest=True)
    if not any(fill):
        return image * inside
    colour = fn.cast_like(types.Constant(np.array(fill, np.float32), device=image.device), image)
    return image * inside + (inside == 0) * colour


def check_picture_rank(extent: DataNode, image: DataNode) -> DataNode:
    """An extra image is not [H, W, C]. Give each frame a field of that shape."""
    return required(image.shape().shape()[0] == 3, extent, check_picture_rank)


def map_to_image(values: DataNode) -> DataNode:
    """[H, W] to [H, W, 1]."""
    return fn.reshape(values[:, :, newaxis], layout="HWC")


def image_to_map(image: DataNode) -> DataNode:
    return fn.reshape(fn.squeeze(image, axes=[2]), layout="")


def bands_to_frames(image: DataNode) -> DataNode:
    """[H, W, C] to a sequence of C images with one channel each."""
    planes = fn.transpose(image, perm=[2, 0, 1])
    return fn.reshape(planes[:, :, :, newaxis], layout="FHWC")


def frames_to_bands(frames: DataNode) -> DataNode:
    return fn.transpose(frames[:, :, :, 0], perm=[1, 2, 0], output_layout="HWC")


def masks_to_frames(masks: DataNode) -> DataNode:
    """[N, H, W] to a sequence of N + 1 images, since DALI cannot warp an empty one."""
    shape = masks.shape(dtype=types.INT32) + np.array([1, 0, 0], np.int32)
    return fn.reshape(fn.pad(masks, shape=shape)[:, :, :, newaxis], layout="FHWC")


def frames_to_masks(frames: DataNode) -> DataNode:
    return fn.reshape(frames[:-1, :, :, 0], layout="")
