"""Maps a model's results back to the image as the data set has it."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_host_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value, float)


def to_source(boxes: Any, matrix: Any, source_size: Any = None) -> Any:
    """Boxes or points of a transformed image, in the source image's pixels.

    Args:
        boxes: A NumPy array or a tensor, whose last axis says what it holds. 2 is
            (x, y), 4 is (left, top, right, bottom), and 8 is the corners of a quad.
            A point may have one more column and a box two, such as a visibility, or a
            score and a class, which stay. A turned box gives the box around it.
        matrix: The sample's `matrix` field. With a batch of them, `boxes` has the batch
            as its first axis, or is a list with an item for each sample.
        source_size: The sample's `source_size` field, to clip to the image.
    """
    if re.search("bool|uint8", str(getattr(boxes, "dtype", ""))):
        raise ValueError(f"It maps coordinates, but {boxes.dtype} is a mask or an image.")
    matrices = as_host_array(matrix)
    if matrices.shape[-2:] != (3, 3) or matrices.ndim > 3:
        raise ValueError(f"matrix needs the shape [3, 3] or [B, 3, 3], not {matrices.shape}.")
    sizes = None if source_size is None else as_host_array(source_size)
    if matrices.ndim == 2:
        return as_type_of(boxes, in_source(as_host_array(boxes), matrices, sizes))
    if len(boxes) != len(matrices):
        raise ValueError(f"There are {len(matrices)} matrices, but boxes for {len(boxes)} samples.")
    each_size = [None] * len(boxes) if sizes is None else np.broadcast_to(sizes, (len(boxes), 2))
    if isinstance(boxes, list | tuple):
        return list(map(to_source, boxes, matrices, each_size))
    return as_type_of(
        boxes, np.array(list(map(in_source, as_host_array(boxes), matrices, each_size)))
    )


def in_source(values: NDArray[Any], matrix: NDArray[Any], size: Any) -> NDArray[Any]:
    if not values.size:
        return values
    if not values.ndim or values.shape[-1] not in {2, 3, 4, 5, 6, 8}:
        raise ValueError(
            f"It maps points (2 or 3 columns), boxes (4 to 6) and quads (8), not the "
            f"shape {values.shape}. Pass just the coordinates, and polygons as "
            "[N, P, 2]. It cannot map a mask."
        )
    if values.shape[-1] == 8:
        return in_source(values.reshape(-1, 2), matrix, size).reshape(values.shape)
    are_boxes = values.shape[-1] > 3
    if are_boxes and (values[..., 2:4] < values[..., :2]).any():
        raise ValueError(
            "A box ends before it starts. Boxes are (left, top, right, bottom), so "
            "convert those with a centre or a size, and pass turned ones as quads."
        )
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
        dtype = model.dtype if model.is_floating_point() else sys.modules["torch"].float32
        return model.new_tensor(values, dtype=dtype)
    floats = values if getattr(model, "dtype", None) == np.float64 else values.astype("f4")
    library = getattr(model, "__array_namespace__", None)
    return library().asarray(floats) if library else floats
