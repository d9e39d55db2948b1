"""The radial distortion of a lens, and where it takes points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, concatenate, sum_of
from ..plan.checks import required
from ..plan.in_python import for_objects
from ..plan.tensors import Scalar, as_tensor, as_vector
from .sizing import shift_step
from .steps import Step
from .turning import SQUARE

LEAST_UNFOLDED = -1 / 3
"""With a lower strength, the corners show a part of the image a second time."""
_BISECTIONS = 20
_AROUND = np.concatenate(np.linspace(SQUARE, np.roll(SQUARE, -1, 0), 64, False, axis=1))
"""Points along the sides of the unit square, in order."""


class Lens(NamedTuple):
    """The pixel at the offset d from the centre comes from d * (1 + k1 * r**2 + k2 * r**4), where r
    is the length of d / radius."""

    radius: DataNode
    factors: DataNode
    """k1 and k2."""


def check_unfolded(strength: Scalar) -> DataNode:
    """A strength below -1/3 folds the image, so that objects would show twice. Raise it, or read
    the data without objects."""
    strength = as_tensor(strength)
    return required(strength >= LEAST_UNFOLDED, strength, check_unfolded)


def lens_for(extent: DataNode, strength: Scalar, mode: str) -> Lens:
    if mode == "camera":
        return Lens(extent, as_vector(strength, strength))
    half_diagonal = Math.sqrt(sum_of(extent * extent)) / 2
    return Lens(as_vector(half_diagonal, half_diagonal), as_vector(strength, 0.0))


def lens_margin(extent: DataNode, lens: Lens) -> DataNode:
    """How far outside the image the lens looks, in whole pixels."""
    reach = extent / 2 / lens.radius
    square = sum_of(reach * reach)
    growth = lens.factors[0] * square + lens.factors[1] * square * square
    return Math.ceil(extent / 2 * Math.max(growth, 0.0))


def margin_step(extent: DataNode, margin: DataNode, sign: int) -> Step:
    """Adds the margin on all sides, or with a negative sign takes it off."""
    return shift_step(margin * sign, extent + margin * (2 * sign))


def _moved(points: NDArray[Any], numbers: NDArray[Any]) -> NDArray[Any]:
    """`numbers` has the canvas's extent, the lens's radius and its factors."""
    if not points.size:
        return points
    centre, radius, (k1, k2) = numbers[:2] / 2, numbers[2:4], numbers[4:]
    wanted = np.hypot(*((points - centre) / radius).swapaxes(0, 1))
    corner = np.hypot(*(centre / radius))
    low, high = np.zeros_like(wanted), corner * np.float32(1.01) + np.zeros_like(wanted)
    for _ in range(_BISECTIONS):
        r = (low + high) / 2
        is_short = r * (1 + k1 * r**2 + k2 * r**4) < wanted
        low, high = np.where(is_short, r, low), np.where(is_short, high, r)
    scale = np.where(high > corner, np.maximum(high, wanted), high) / np.maximum(wanted, 1e-9)
    return np.asarray(centre + (points - centre) * scale[:, None], np.float32)


def _moved_boxes(boxes: NDArray[Any], numbers: NDArray[Any]) -> NDArray[Any]:
    """The part that shows is bounded by the box's bent sides, and by the frame."""
    boxes, extent, (k1, k2) = boxes.reshape(4, -1), numbers[:2], numbers[4:]
    around = _moved(boxes[:2] + (boxes[2:] - boxes[:2]) * _AROUND[..., None], numbers)
    inside = ((around > 0) & (around < extent)).all(1)
    # A side that leaves the frame between two points reaches the frame's edge.
    neighbours = [np.roll(around, turn, 0) for turn in (1, -1)]
    ends = [np.where((x > 0) & (x < extent), around, x.clip(0, extent)) for x in neighbours]
    offsets = (SQUARE[..., None] - 0.5) * extent
    square = ((offsets / numbers[2:4]) ** 2).sum(1, keepdims=True)
    sources = extent / 2 + offsets * (1 + k1 * square + k2 * square**2)
    has_corner = ((sources >= boxes[:2]) & (sources <= boxes[2:])).all(1)
    corners = np.broadcast_to(SQUARE[..., None] * extent, (4, *around.shape[1:]))
    points = np.concatenate([around, *ends, corners])
    counts = np.concatenate([inside, inside, inside, has_corner])[:, None]
    start, end = np.where(counts, points, extent).min(0), np.where(counts, points, 0).max(0)
    return np.concatenate([np.minimum(start, end), end], dtype="f4")


def through_lens(points: DataNode, lens: Lens, extent: DataNode) -> DataNode:
    """Where points [N, P, 2] of the image go. Those that no pixel shows land outside the frame."""
    return for_objects(_moved, [points], concatenate(extent, lens.radius, lens.factors))


def boxes_through_lens(boxes: DataNode, lens: Lens, extent: DataNode) -> DataNode:
    """A box of which nothing shows has no area."""
    return for_objects(_moved_boxes, [boxes], concatenate(extent, lens.radius, lens.factors))
