"""Maps a model's results back to the image as the data set has it."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_host_array(value: Any) -> NDArray[Any]:
    return np.asarray(
        value.detach().cpu().double() if hasattr(value, "detach") else value, float
    )


def to_source(boxes: Any, matrix: Any, source_size: Any = None) -> Any:
    """Boxes or points of a transformed image, in the source image's pixels.

    Args:
        boxes: A NumPy array or a tensor. Its last axis is (left, top, right, bottom)
            or (x, y). Further columns, such as a score or a keypoint's visibility, stay
            as they are. A turned box gives the box around it.
        matrix: The sample's `matrix` field. With a batch of them, `boxes` has the batch
            as its first axis, or is a list with an item for each sample.
        source_size: The sample's `source_size` field, to clip to the image.
    """
    matrices = as_host_array(matrix)
    if matrices.shape[-2:] != (3, 3) or matrices.ndim > 3:
        raise ValueError(
            f"matrix needs the shape [3, 3] or [B, 3, 3], not {matrices.shape}."
        )
    sizes = None if source_size is None else as_host_array(source_size)
    if matrices.ndim == 2:
        return as_type_of(boxes, in_source(as_host_array(boxes), matrices, sizes))
    if len(boxes) != len(matrices):
        raise ValueError(
            f"There are {len(matrices)} matrices, but boxes for {len(boxes)} samples."
        )
    each_size = (
        [None] * len(boxes)
        if sizes is None
        else np.broadcast_to(sizes, (len(boxes), 2))
    )
    if isinstance(boxes, list | tuple):
        return list(map(to_source, boxes, matrices, each_size))
    return as_type_of(
        boxes, np.array(list(map(in_source, as_host_array(boxes), matrices, each_size)))
    )


def in_source(values: NDArray[Any], matrix: NDArray[Any], size: Any) -> NDArray[Any]:
    if not values.size:
        return values
    if not values.ndim or values.shape[-1] < 2:
        raise ValueError(
            f"boxes needs two or more columns, not the shape {values.shape}."
        )
    are_boxes = values.shape[-1] > 3
    corners = [[0, 1], [2, 1], [2, 3], [0, 3]] if are_boxes else [[0, 1]]
    inverse = np.linalg.inv(matrix)
    moved = values[..., corners] @ inverse[:, :2].T + inverse[:, 2]
    points = moved[..., :2] / moved[..., 2:]
    points = points if size is None else points.clip(0, size[::-1])
    ends = [points.min(-2), points.max(-2)][: 1 + are_boxes]
    return np.concatenate([*ends, values[..., 2 * len(ends) :]], axis=-1)


def as_type_of(model: Any, values: NDArray[Any]) -> Any:
    """The values as floats of the model's library, on its device."""
    if hasattr(model, "detach"):
        dtype = (
            model.dtype if model.is_floating_point() else sys.modules["torch"].float32
        )
        return model.new_tensor(values, dtype=dtype)
    floats = (
        values if getattr(model, "dtype", None) == np.float64 else values.astype("f4")
    )
    library = getattr(model, "__array_namespace__", None)
    return library().asarray(floats) if library else floats
