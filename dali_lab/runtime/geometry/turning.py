"""Steps that rotate, mirror and shear."""

import numpy as np
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..outlines.edges import EDGE_SLACK
from ..plan.array_ops import (
    Math,
    concatenate,
    in_sequence,
    max_of,
    reshape,
    stack,
    sum_of,
    take,
    transposed,
)
from ..plan.checks import required
from ..plan.tensors import Scalar, Vector, as_tensor, as_vector, first_true, swapped
from .matrices import IDENTITY, inverse_of, matrix_about, shear_part, shift_matrix, turn_matrix
from .steps import AnyStep, ProjectiveStep, Step, determinant, fuse

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def rotated_extent(extent: DataNode, angle: DataNode) -> DataNode:
    """The canvas of `fn.rotate`: large enough, and odd or even as the image is."""
    radians = angle * (np.pi / 180)
    cos, sin = Math.abs(Math.cos(radians)), Math.abs(Math.sin(radians))
    needed = Math.ceil(extent * cos + extent[::-1] * sin - 0.01)
    like = extent * (sin <= cos) + extent[::-1] * (sin > cos)
    return needed + (needed + like) - 2 * Math.floor((needed + like) / 2)


def rotate_step(
    extent: DataNode, angle: Scalar, keep_size: bool = False, size: Vector | None = None
) -> Step:
    """Counter-clockwise about the centre."""
    angle = as_tensor(angle)
    turn = turn_matrix(angle, extent / 2)
    if size is None and keep_size:
        return Step(turn, extent)
    canvas = rotated_extent(extent, angle) if size is None else swapped(size)
    return Step(in_sequence(turn, shift_matrix((canvas - extent) / 2)), canvas)


def angle_in_frame(
    extent: DataNode,
    outlines: DataNode,
    draws: DataNode,
    count: int,
    size: Vector | None = None,
) -> tuple[DataNode, DataNode]:
    """The angle to use, and the first draw. It is the first of `count` draws that keeps
    every outline in frame, or else the first draw shrunk until it does, down to 0."""
    shares = np.linspace(0.95, 0, 20, dtype=np.float32)
    angles = concatenate(draws, draws[0] * shares)
    radians = angles * (np.pi / 180)
    cos, sin = Math.cos(radians), Math.sin(radians)
    points = outlines - extent / 2
    x, y = points[:, :, :1], points[:, :, 1:]
    room = (extent if size is None else swapped(size)) / 2
    past_x = Math.abs(x * cos + y * sin) - room[0]
    past_y = Math.abs(y * cos - x * sin) - room[1]
    past = max_of(max_of(Math.max(past_x, past_y), axis=1), axis=0, empty=0)
    return take(angles, first_true(past <= EDGE_SLACK, count + len(shares))), draws[0]


def quarter_turn_step(extent: DataNode, times: Scalar) -> Step:
    return rotate_step(extent, times * 90.0)


def flip_step(extent: DataNode, horizontal: Scalar = 0, vertical: Scalar = 0) -> Step:
    flags = as_vector(horizontal, vertical)
    signs = 1.0 - 2.0 * (flags != 0)
    return Step(matrix_about(signs * IDENTITY, extent / 2), extent)


def transpose_step(extent: DataNode) -> Step:
    return Step(as_tensor([[0, 1, 0], [1, 0, 0]]), extent[::-1])


def affine_step(
    extent: DataNode,
    scale: Scalar = 1,
    shear_x: Scalar = 0,
    shear_y: Scalar = 0,
    rotate: Scalar = 0,
    translate_x: Scalar = 0,
    translate_y: Scalar = 0,
    size: Vector | None = None,
    scale_y: Scalar | None = None,
    rounding: str = "none",
    perspective_x: Scalar | None = None,
    perspective_y: Scalar | None = None,
) -> AnyStep:
    """Scales, shears and rotates about the centre, then shifts by a share of a side."""
    centre = extent / 2
    zoom = as_tensor(scale) if scale_y is None else as_vector(scale, scale_y)
    matrices = [matrix_about(zoom * IDENTITY, centre)]
    # One shear after the other keeps the area; both at once can flatten the image.
    for angles in ((shear_x, 0.0), (0.0, shear_y)):
        if any(isinstance(angle, DataNode) or angle for angle in angles):
            slopes = Math.tan_degrees(as_vector(*angles))
            matrices.append(matrix_about(shear_part(slopes), centre))
    turn = turn_matrix(as_tensor(rotate), centre)
    canvas = extent if size is None else swapped(size)
    offset = canvas * as_vector(translate_x, translate_y)
    if rounding != "none":
        whole = Math.floor(Math.abs(offset) + (0.5 if rounding == "round" else 1e-4))
        offset = Math.where(offset < 0, -whole, whole)
    shift = shift_matrix(offset if size is None else offset + canvas / 2 - centre)
    step = Step(in_sequence(*matrices, turn, shift), canvas)
    if perspective_x is None and perspective_y is None:
        return step
    row = as_vector(*(0.0 if x is None else x for x in (perspective_x, perspective_y)), 1.0)
    tilt = ProjectiveStep(concatenate(np.eye(2, 3, dtype=np.float32), row[newaxis]), extent)
    there, back = (Step(shift_matrix(each), extent) for each in (-centre, centre))
    return fuse(there, tilt, back, step)


def matrix_step(
    extent: DataNode,
    matrix: Vector,
    inverse_map: bool = True,
    size: Vector | None = None,
) -> Step:
    """As `fn.warp_affine`, whose matrix by default maps the result to the source."""
    rows = reshape(as_tensor(matrix), [2, 3])
    if inverse_map:
        a, b, c, d = rows[0, 0], rows[0, 1], rows[1, 0], rows[1, 1]
        x, y = rows[0, 2], rows[1, 2]
        inverse = stack(d, -b, b * y - d * x, -c, a, c * x - a * y) / (a * d - b * c)
        rows = reshape(inverse, [2, 3])
    return Step(rows, extent if size is None else swapped(size))


def check_unmirrored_step(
    extent: DataNode,
    matrix: Vector,
    inverse_map: bool = True,
    size: Vector | None = None,
) -> Step:
    """Its matrix mirrors the keypoints, and nothing says which swap left and right.
    Give the data flip_pairs=[(0, 1), ...], or flip_pairs=[] if they have no sides."""
    step = matrix_step(extent, matrix, inverse_map, size)
    keeps_sides = (determinant(step) < 0) == 0
    return Step(required(keeps_sides, step.matrix, check_unmirrored_step), step.extent)


def perspective_step(extent: DataNode, distortion: Scalar, uniform: DataNode) -> ProjectiveStep:
    """Moves each corner inward, by up to `distortion` of half of each side."""
    quad = (uniform * distortion * (0.5 - SQUARE) + SQUARE) * extent
    return ProjectiveStep(onto_quad(quad, extent), extent)


def zooming_perspective_step(
    extent: DataNode, distortion: Scalar, uniform: DataNode
) -> ProjectiveStep:
    """As Albumentations does it. A quad whose corners lie inside the image's by normal shares is
    stretched over the frame, and then enlarged once more by the ratio of their sides."""
    normal = Math.sqrt(-2 * Math.log(1 - uniform[0])) * Math.cos(uniform[1] * (2 * np.pi))
    shares = Math.remainder(Math.abs(normal) * distortion, 0.32)
    quad = (shares * (1 - 2 * SQUARE) + SQUARE) * extent
    sides = quad - concatenate(quad[1:], quad[:1])
    lengths = Math.sqrt(sum_of(sides * sides, axis=1))
    zoom = extent / Math.max(Math.floor(Math.max(lengths[:2], lengths[2:])), 1.0)
    rows = concatenate(zoom, np.ones(1, np.float32))[:, newaxis]
    return ProjectiveStep(inverse_of(onto_quad(quad, extent)) * rows, extent)


def onto_quad(quad: DataNode, extent: DataNode) -> DataNode:
    """The 3x3 matrix that takes the corners of a canvas, clockwise from its top left, to these."""
    start, right, far, down = quad[0], quad[1], quad[2], quad[3]

    def cross(first: DataNode, second: DataNode) -> DataNode:
        products = first * second[::-1]
        return products[0] - products[1]

    # The map from the unit square to the quad, in closed form.
    bend = start - right + far - down
    area = cross(right - far, down - far)
    g, h = cross(bend, down - far) / area, cross(right - far, bend) / area
    columns = right * (1 + g) - start, down * (1 + h) - start, start
    rows = concatenate(transposed(stack(*columns)), as_vector(g, h, 1.0)[newaxis])
    to_unit = concatenate(1 / extent, np.ones(1, np.float32))
    return rows * to_unit
