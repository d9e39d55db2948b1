"""Geometry that has not been applied yet.

Coordinates are continuous: (0, 0) is the top-left corner of the top-left pixel.
"""

from typing import NamedTuple

from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import (
    Math,
    all_true,
    apply_matrix,
    concatenate,
    in_sequence,
    matrix_product,
    min_of,
    sum_of,
)
from ..plan.checks import required
from ..plan.tensors import as_tensor
from .matrices import cofactors, scale_matrix

MAX_SIDE = 32767  # the CPU's fast warp counts pixels in 16 bits
MAX_AREA = 2.0**28  # 768 MiB of RGB for one sample


class Step(NamedTuple):
    """A 2x3 matrix from one canvas to the next, and the next one's (width, height)."""

    matrix: DataNode
    extent: DataNode


class ProjectiveStep(NamedTuple):
    """A step whose matrix is 3x3."""

    matrix: DataNode
    extent: DataNode


AnyStep = Step | ProjectiveStep


def extent_of(image: DataNode) -> DataNode:
    return image.shape(dtype=types.FLOAT)[1::-1]


def still_step(extent: DataNode) -> Step:
    return Step(as_tensor([[1, 0, 0], [0, 1, 0]]), extent)


def stretch_step(extent: DataNode, new_extent: DataNode) -> Step:
    return Step(scale_matrix(new_extent / extent), new_extent)


def only_if(flag: DataNode, step: Step, extent: DataNode) -> Step:
    """Returns `step` where `flag` is true and the identity step elsewhere. This takes
    fewer DALI operators than an `if`."""
    matrix = Math.where(flag, step.matrix, still_step(extent).matrix)
    if step.extent is extent:
        return Step(matrix, extent)
    return Step(matrix, Math.where(flag, step.extent, extent))


def as_projective(step: AnyStep) -> ProjectiveStep:
    if isinstance(step, ProjectiveStep):
        return step
    return ProjectiveStep(concatenate(step.matrix, as_tensor([[0, 0, 1]])), step.extent)


def fuse(*steps: AnyStep) -> AnyStep:
    """One step that does all of these in order."""
    if all(isinstance(step, Step) for step in steps):
        return Step(in_sequence(*[step.matrix for step in steps]), steps[-1].extent)
    matrix = as_projective(steps[0]).matrix
    for step in steps[1:]:
        matrix = matrix_product(as_projective(step).matrix, matrix)
    return ProjectiveStep(matrix, steps[-1].extent)


def move_points(points: DataNode, step: AnyStep) -> DataNode:
    """Transforms points [N, P, 2]. If the whole batch has no points, DALI drops the
    size of the last axis."""
    moved = apply_matrix(points, step.matrix)
    if isinstance(step, ProjectiveStep):
        moved = moved[:, :, :2] / Math.max(moved[:, :, 2:], 1e-6)
    return moved


def move_matrix(matrix: DataNode, step: AnyStep) -> DataNode:
    return matrix_product(as_projective(step).matrix, matrix)


def determinant(step: AnyStep) -> DataNode:
    """Negative where the step mirrors."""
    rows = step.matrix
    if isinstance(step, ProjectiveStep):
        return sum_of(rows[0] * cofactors(rows)[0])
    return rows[0, 0] * rows[1, 1] - rows[0, 1] * rows[1, 0]


def check_extent(extent: DataNode) -> DataNode:
    """The image or mask that reaches it is empty."""
    return required(min_of(extent) >= 1, extent, check_extent)


def check_image(image: DataNode) -> DataNode:
    """The image that reaches it is empty."""
    shape = image.shape(dtype=types.INT32)
    return fn.reshape(image, shape=required(all_true(shape > 0), shape, check_image))


def check_canvas(step: AnyStep, before: DataNode) -> AnyStep:
    """Its result would have a side outside 1 to 32767 pixels, or over 2**28 pixels and
    twice those of its input."""
    extent = step.extent
    sides = all_true((extent >= 1) & (extent <= MAX_SIDE))
    room = Math.max(before[0] * before[1] * 2, MAX_AREA)
    fits = sides & (extent[0] * extent[1] <= room)
    return type(step)(step.matrix, required(fits, extent, check_canvas))


def check_step(step: AnyStep) -> AnyStep:
    """Its arguments give a matrix that is flat or not finite."""
    sound = all_true(Math.abs(step.matrix) < 1e9) & (Math.abs(determinant(step)) > 1e-12)
    return type(step)(required(sound, step.matrix, check_step), step.extent)
