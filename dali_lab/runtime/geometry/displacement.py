"""Smooth warps that keep the frame. Each says where every point of the result comes
from, and where a point of the image goes."""

from typing import NamedTuple

import numpy as np
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, concatenate, shaped_like, sum_of
from ..plan.tensors import Scalar
from .lenses import Lens, through_lens
from .objects import box_corners, enclose

WAVES = 3
MOST_SLOPE = 0.7
"""The warp's maximum slope. Below 1 it cannot fold, and its inverse converges."""
ITERATIONS = 20
POINTS_A_SIDE = 64


class Waves(NamedTuple):
    """The pixel at (x, y) comes from a point that is shifted along axis `a` by the sum
    of `amplitudes[a, i, j] * sin(across[i] * x) * sin(down[j] * y)`."""

    amplitudes: DataNode
    across: DataNode
    down: DataNode


class Cells(NamedTuple):
    """The result is a grid of equal cells. `shown[k]` is the (width, height) of the
    image that column k and row k show, and `starts[k]` is where that begins."""

    starts: DataNode
    shown: DataNode
    cell: DataNode


Field = Waves | Cells | Lens


def elastic_waves(extent: DataNode, shift: Scalar, spacing: Scalar, uniform: DataNode) -> Waves:
    """Whole numbers of half waves fit the image, so its border stays where it is."""
    orders = np.arange(1, WAVES + 1, dtype=np.float32)
    stretch = Math.max(extent / (2 * spacing), 1.0)[:, newaxis]
    rates = Math.floor(stretch * orders + 0.5) * np.pi / extent[:, newaxis]
    amplitudes = (uniform * 2 - 1) * (shift * 12**0.5 / WAVES)
    steepest = Math.max(rates[0][:, newaxis], rates[1])
    slopes = sum_of(sum_of(Math.abs(amplitudes) * steepest, axis=2), axis=1)
    slope = Math.max(Math.max(slopes[0], slopes[1]), MOST_SLOPE)
    return Waves(amplitudes * (MOST_SLOPE / slope), rates[0], rates[1])


def grid_cells(extent: DataNode, limit: Scalar, uniform: DataNode, steps: int) -> Cells:
    factors = 1 + (uniform * 2 - 1) * limit
    shown = factors * (extent / sum_of(factors, axis=0))
    earlier = np.tri(steps, k=-1, dtype=np.float32)[:, :, None]
    return Cells(sum_of(shown * earlier, axis=1), shown, extent / steps)


def wave_shifts(points: DataNode, waves: Waves) -> DataNode:
    """For points [N, P, 2]."""
    across = Math.sin(points[:, :, :1] * waves.across)[:, :, newaxis, :, newaxis]
    down = Math.sin(points[:, :, 1:] * waves.down)[:, :, newaxis, newaxis, :]
    return sum_of(sum_of(across * down * waves.amplitudes, axis=4), axis=3)


def displace_points(points: DataNode, field: Field, extent: DataNode) -> DataNode:
    """Points [N, P, 2]. One outside the frame moves as the nearest one inside does."""
    if isinstance(field, Lens):
        return shaped_like(through_lens(points, field, extent), points)
    inside = Math.min(Math.max(points, 0.0), extent)
    if isinstance(field, Cells):
        shares = (inside[:, :, newaxis] - field.starts) / field.shown
        moved = sum_of(Math.min(Math.max(shares, 0.0), 1.0), axis=2) * field.cell
    else:
        moved = inside
        for _ in range(ITERATIONS):
            moved = inside - shaped_like(wave_shifts(moved, field), points)
    return shaped_like(shaped_like(moved, points) + (points - inside), points)


def displace_boxes(boxes: DataNode, field: Waves | Cells, extent: DataNode) -> DataNode:
    """The box around each box's bent sides."""
    points = box_corners(boxes)
    if isinstance(field, Waves):
        along = np.linspace(0, 1, POINTS_A_SIDE, dtype=np.float32)
        sides = [np.stack([along, along * 0 + end], axis=1) for end in (0, 1)]
        shares = np.concatenate([*sides, *[each[:, ::-1] for each in sides]])
        start, end = points[:, :1], points[:, 1:2]
        points = start + (end - start) * shares
    moved = enclose(displace_points(points, field, extent))
    return Math.min(Math.max(moved, 0.0), concatenate(extent, extent))


def displace_keypoints(keypoints: DataNode, field: Field, extent: DataNode) -> DataNode:
    points = displace_points(keypoints[:, :, :2], field, extent)
    return shaped_like(concatenate(points, keypoints[:, :, 2:], axis=2), keypoints)
