"""Steps that resize and pad."""

from collections.abc import Callable, Sequence
from typing import Any

from nvidia.dali import types
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, all_true, max_of, min_of
from ..plan.checks import required
from ..plan.tensors import Scalar, Vector, as_tensor, as_vector, swapped
from .matrices import shift_matrix, window_matrix
from .steps import Step, stretch_step


def whole_pixels(extent: DataNode) -> DataNode:
    return Math.max(Math.floor(extent + 0.5), 1.0)


def shift_step(offset: DataNode, extent: DataNode) -> Step:
    return Step(shift_matrix(offset), extent)


def window_step(start: DataNode, end: DataNode, extent: DataNode) -> Step:
    """Stretches a window of the old canvas over the new one."""
    return Step(window_matrix(start, end, extent), extent)


def resized_extent(
    extent: DataNode, wanted: DataNode, mode: str, max_size: Sequence[float] | None
) -> DataNode:
    """The fractional size that `fn.resize` aims for. A wanted side of 0 is free."""
    scales, free = wanted / extent, wanted == 0
    scale = max_of(scales)
    scale = scale + (scale == 0)
    if mode in ("default", "stretch"):
        exact = wanted + free * (extent if mode == "stretch" else extent * scale)
        return exact if max_size is None else Math.min(exact, swapped(max_size))
    if mode == "not_larger":
        scale = min_of(scales + free * scale)
    if max_size is not None:
        scale = Math.min(scale, min_of(swapped(max_size) / extent))
    return extent * scale


def check_roi(extent: Scalar, start: DataNode, end: DataNode) -> DataNode:
    """The region from roi_start to roi_end is empty, or reaches outside the image."""
    inside = (Math.min(start, end) >= 0) & (Math.max(start, end) <= extent)
    return required(all_true(inside & (start != end)), end, check_roi)


def with_roi_inside(
    image: DataNode,
    operator: Callable[..., DataNode],
    along: Sequence[int],
    **args: Any,
) -> DataNode:
    """One of DALI's own resizes, which crash on a region outside the image."""
    shape = image.shape(dtype=types.FLOAT)
    sides = 1.0 if args.get("roi_relative") else as_vector(*[shape[n] for n in along])
    start, end = as_tensor(args["roi_start"]), as_tensor(args["roi_end"])
    return operator(image, **args | {"roi_end": check_roi(sides, start, end)})


def resize_step(
    extent: DataNode,
    size: Vector,
    mode: str = "default",
    max_size: Sequence[float] | None = None,
    subpixel_scale: bool = True,
    roi: tuple[Vector, Vector] | None = None,
    roi_relative: bool = False,
    rounding: str = "round",
) -> Step:
    """As `fn.resize`."""
    start, end = as_tensor([0, 0]), extent
    if roi is not None:
        unit = extent if roi_relative else 1.0
        start, end = swapped(roi[0]) * unit, swapped(roi[1]) * unit
        end = check_roi(extent, start, end)
    source = extent if roi is None else Math.abs(end - start)
    exact = resized_extent(source, swapped(size), mode, max_size)
    canvas = whole_pixels(exact if rounding == "round" else exact * (1 + 2e-7) - 0.5)
    if subpixel_scale:  # the scale stays exact, and the window gives way
        slack = (end - start) * (1 - canvas / exact) / 2
        start, end = start + slack, end - slack
    return window_step(start, end, canvas)


def stretch_to_step(extent: DataNode, size: Vector) -> Step:
    return stretch_step(extent, swapped(size))


def fit_step(extent: DataNode, size: Vector) -> Step:
    """The largest whole size of the same shape that fits in `size`."""
    canvas = whole_pixels(extent * min_of(swapped(size) / extent))
    return stretch_step(extent, canvas)


def pad_step(
    extent: DataNode,
    left: Scalar = 0,
    top: Scalar = 0,
    right: Scalar = 0,
    bottom: Scalar = 0,
) -> Step:
    offset = as_vector(left, top)
    return shift_step(offset, extent + offset + as_vector(right, bottom))


def pad_to_step(extent: DataNode, size: Vector, position: Vector) -> Step:
    """Pads each side that is shorter than `size`. `position` shares out the padding."""
    canvas = Math.max(extent, swapped(size))
    return shift_step(Math.floor((canvas - extent) * swapped(position)), canvas)


def random_offset(room: DataNode, uniform: DataNode) -> DataNode:
    """Whole numbers from 0 to `room`, all equally likely."""
    return Math.min(Math.floor((room + 1) * uniform), room)


def zoom_out_step(extent: DataNode, ratio: Scalar, uniform: DataNode) -> Step:
    canvas = Math.max(whole_pixels(extent * ratio), extent)
    return shift_step(random_offset(canvas - extent, uniform), canvas)
