"""Steps that frame one object, and tests of whether objects stay in frame."""

from collections.abc import Sequence

from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import Math, apply_matrix, concatenate, in_sequence, max_of, min_of, sum_of
from ..plan.checks import required
from ..plan.rows import pad_rows, row_count
from ..plan.tensors import Scalar, Vector, as_flag, as_tensor, swapped
from .matrices import inverse_of, turn_matrix, window_matrix
from .objects import in_frame, move_outlines
from .steps import AnyStep, ProjectiveStep, Step, determinant
from .turning import SQUARE, onto_quad

LEAST_AREA = 1e-3
"""In pixels, of the parallelogram between the two sides at a quad's corner."""


def check_has_object(rows: DataNode) -> DataNode:
    """The sample has no object. Read data.objects(), or data.filter(min_objects=1)."""
    count = row_count(rows)
    first = pad_rows(rows, Math.min(count, 1), 1, 0.0)[0]
    return required(count > 0, first, check_has_object)


def object_crop_step(
    extent: DataNode,  # noqa: ARG001
    boxes: DataNode,
    size: Vector,
    padding: Scalar,
    scale: Scalar = 1,
    shift: Vector = 0,
    rotate: Scalar | None = None,
) -> Step:
    """The smallest window of the canvas's shape that holds the first box, padded and jittered."""
    box, canvas = check_has_object(boxes), swapped(size)
    sides = box[2:] - box[:2]
    half = canvas * Math.max(max_of(sides / canvas), 1e-6) * padding * scale / 2
    centre = (box[:2] + box[2:]) / 2 + sides * shift
    window = window_matrix(centre - half, centre + half, canvas)
    if rotate is None:
        return Step(window, canvas)
    return Step(in_sequence(turn_matrix(as_tensor(rotate), centre), window), canvas)


def check_quad(quad: DataNode) -> DataNode:
    """The first object's quad has no area, or its corners do not go around it in turn."""
    sides = concatenate(quad[1:], quad[:1]) - quad
    products = sides * concatenate(sides[1:], sides[:1])[:, ::-1]
    turns = products[:, 0] - products[:, 1]
    is_convex = (min_of(turns) > LEAST_AREA) | (max_of(turns) < -LEAST_AREA)
    return required(is_convex, quad, check_quad)


def check_horizon(corners: DataNode) -> DataNode:
    """The first object's quad is so slanted that its padding would reach the horizon."""
    return required(min_of(corners[:, 2]) > 1e-3, corners, check_horizon)


def check_keeps_sides(step: ProjectiveStep) -> ProjectiveStep:
    """The first object's quad goes counter-clockwise, which mirrors the keypoints, and nothing says
    which of them swap left and right. Give the data flip_pairs=."""
    return step._replace(matrix=required(determinant(step) > 0, step.matrix, check_keeps_sides))


def rectify_step(
    extent: DataNode,  # noqa: ARG001
    quads: DataNode,
    size: Vector,
    padding: Scalar,
    jitter: Scalar = 0,
    uniform: Vector = 0.5,
    may_mirror: bool = True,
) -> ProjectiveStep:
    """Padding and jitter are measured on the object's own plane."""
    quad, canvas = check_quad(check_has_object(quads)), swapped(size)
    # Measured from its first corner, a quad in a large image keeps the precision of float32.
    to_quad = onto_quad(quad - quad[:1], as_tensor([1, 1]))
    unit = ((as_tensor(uniform) * 2 - 1) * jitter + (SQUARE - 0.5)) * padding + 0.5
    corners = check_horizon(apply_matrix(unit, to_quad))
    matrix = inverse_of(onto_quad(corners[:, :2] / corners[:, 2:], canvas))
    last = matrix[:, 2] - sum_of(matrix[:, :2] * quad[0], axis=1)
    step = ProjectiveStep(concatenate(matrix[:, :2], last[:, newaxis], axis=1), canvas)
    return step if may_mirror else check_keeps_sides(step)


def stays_in_frame(outlines: DataNode, extent: DataNode, views: Sequence[AnyStep]) -> DataNode:
    """Whether all that shows of the objects on a canvas of this extent shows in each view."""
    points, fits = Math.clamp(outlines, 0.0, extent), as_flag(True)
    for view in views:
        moved = move_outlines(points, view)
        margins = min_of(min_of(Math.min(moved, view.extent - moved), axis=2), axis=1)
        fits = fits & (min_of(margins, axis=0, empty=0) >= -EDGE_SLACK)
    return fits


def keypoints_stay(keypoints: DataNode, views: Sequence[AnyStep]) -> DataNode:
    fits = as_flag(True)
    for view in views:
        lost = keypoints[:, :, 2:] * (in_frame(keypoints, view) == 0)
        fits = fits & (max_of(max_of(lost[:, :, 0], axis=1), axis=0, empty=0) == 0)
    return fits


def has_all_rows(before: DataNode, after: DataNode) -> DataNode:
    return row_count(after) == row_count(before)
