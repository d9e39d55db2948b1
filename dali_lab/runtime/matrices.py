"""2x3 matrices, as `fn.transforms` makes them. What is known stays known."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.known import fold, stacked


def matrix_of(*entries: Any) -> NDArray[Any]:
    """A batch of matrices with three columns, from their entries row by row."""
    return stacked(*entries).reshape(len(entries) // 3, 3, -1)


@do_not_convert
def scale_matrix(scale: DataNode, centre: DataNode | None = None) -> DataNode:
    def in_numpy(scale: Any, centre: Any = 0) -> Any:
        x, y = centre - centre * scale
        return matrix_of(scale[0], 0, x, 0, scale[1], y)

    def in_dali(scale: DataNode, centre: DataNode | None = None) -> DataNode:
        return fn.transforms.scale(scale=scale, center=centre)

    operands = [scale] if centre is None else [scale, centre]
    return fold(in_numpy, in_dali, *operands, layout="**")


@do_not_convert
def shift_matrix(offset: DataNode) -> DataNode:
    return fold(
        lambda offset: matrix_of(1, 0, offset[0], 0, 1, offset[1]),
        lambda offset: fn.transforms.translation(offset=offset),
        offset,
        layout="**",
    )


@do_not_convert
def turn_matrix(angle: DataNode, centre: DataNode) -> DataNode:
    """By degrees, counter-clockwise."""

    def in_numpy(angle: Any, centre: Any) -> Any:
        radians, (x, y) = np.radians(angle, dtype=float), centre
        cos, sin = np.cos(radians), np.sin(radians)
        return matrix_of(
            cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y
        )

    def in_dali(angle: DataNode, centre: DataNode) -> DataNode:
        return fn.transforms.rotation(angle=-angle, center=centre)

    return fold(in_numpy, in_dali, angle, centre, layout="**")


@do_not_convert
def window_matrix(start: DataNode, end: DataNode, extent: DataNode) -> DataNode:
    """Takes `start` to (0, 0), and `end` to `extent`."""

    def in_numpy(start: Any, end: Any, extent: Any) -> Any:
        x, y = extent / (end - start)
        return matrix_of(x, 0, -start[0] * x, 0, y, -start[1] * y)

    def in_dali(start: DataNode, end: DataNode, extent: DataNode) -> DataNode:
        return fn.transforms.crop(
            from_start=start, from_end=end, to_start=[0.0, 0.0], to_end=extent
        )

    return fold(in_numpy, in_dali, start, end, extent, layout="**")


@do_not_convert
def in_sequence(*matrices: DataNode) -> DataNode:
    """One matrix that does all of these in order."""

    def then(first: Any, second: Any) -> Any:
        product = second[:, :1] * first[:1] + second[:, 1:2] * first[1:]
        product[:, 2] += second[:, 2]
        return product

    def in_dali(matrix: DataNode, *later: DataNode) -> DataNode:
        for first in range(0, len(later), 98):  # the operator takes up to 99
            matrix = fn.transforms.combine(matrix, *later[first : first + 98])
        return matrix

    return fold(lambda *each: reduce(then, each), in_dali, *matrices, layout="**")
