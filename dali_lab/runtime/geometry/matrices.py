"""2x3 matrices, which take a point (x, y) from one canvas to another."""

import numpy as np
from nvidia.dali import newaxis
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, concatenate, sum_of, transposed
from ..plan.tensors import as_tensor

IDENTITY = np.eye(2, dtype=np.float32)


def affine_matrix(linear: DataNode, offset: DataNode) -> DataNode:
    """From its 2x2 part and its last column."""
    return concatenate(linear, offset[:, newaxis], axis=1)


def matrix_about(linear: DataNode, centre: DataNode) -> DataNode:
    """The matrix with this 2x2 part that leaves `centre` where it is."""
    return affine_matrix(linear, centre - sum_of(linear * centre, axis=1))


def scale_matrix(scale: DataNode) -> DataNode:
    return scale[:, newaxis] * np.eye(2, 3, dtype=np.float32)


def shift_matrix(offset: DataNode) -> DataNode:
    return affine_matrix(as_tensor(IDENTITY), offset)


def shear_part(slopes: DataNode) -> DataNode:
    """The 2x2 part that adds `slopes[0] * y` to x, and `slopes[1] * x` to y."""
    return slopes[:, newaxis] * (1 - IDENTITY) + IDENTITY


def turn_matrix(angle: DataNode, centre: DataNode) -> DataNode:
    """By degrees, counter-clockwise."""
    quarter_turn = np.array([[0, 1], [-1, 0]], np.float32)
    linear = Math.cos_degrees(angle) * IDENTITY + Math.sin_degrees(angle) * quarter_turn
    return matrix_about(linear, centre)


def window_matrix(start: DataNode, end: DataNode, extent: DataNode) -> DataNode:
    """Takes `start` to (0, 0), and `end` to `extent`."""
    scale = extent / (end - start)
    return affine_matrix(scale * IDENTITY, -start * scale)


def cofactors(matrix: DataNode) -> DataNode:
    """Of a 3x3 matrix."""

    def rolled(values: DataNode, rows: int, columns: int) -> DataNode:
        values = concatenate(values[rows:], values[:rows])
        return concatenate(values[:, columns:], values[:, :columns], axis=1)

    first = rolled(matrix, 1, 1) * rolled(matrix, 2, 2)
    return first - rolled(matrix, 1, 2) * rolled(matrix, 2, 1)


def inverse_of(matrix: DataNode) -> DataNode:
    """Of a 3x3 matrix."""
    minors = cofactors(matrix)
    return transposed(minors) / sum_of(matrix[0] * minors[0])
