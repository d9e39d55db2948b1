"""Turns annotations and masks upright, as an image's EXIF orientation says."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# For each EXIF orientation, how the stored image becomes upright: swap the axes,
# then mirror x, then mirror y.
EXIF_MOVES = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def upright_planes(planes: NDArray[Any], orientation: int) -> NDArray[Any]:
    """For an array whose last axes are the height and the width."""
    swap, mirror_x, mirror_y = EXIF_MOVES.get(orientation, (False, False, False))
    planes = planes.swapaxes(-1, -2) if swap else planes
    return planes[..., :: 1 - 2 * mirror_y, :: 1 - 2 * mirror_x]


def turn_upright(
    record: dict[str, Any], orientation: int, size: tuple[int, int], order: list[int]
) -> None:
    """Moves what was labelled on the stored image onto the upright one, of `size`."""
    swap, mirror_x, mirror_y = EXIF_MOVES[orientation]

    def move(points: NDArray[Any]) -> NDArray[Any]:
        moved = points.copy()
        x, y = points[..., int(swap)], points[..., int(not swap)]
        moved[..., 0] = size[1] - x if mirror_x else x
        moved[..., 1] = size[0] - y if mirror_y else y
        return moved

    for name, value in record.items():
        if name == "boxes":
            record[name] = np.sort(move(value.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)
        elif name in ("quads", "polygons", "keypoints"):
            record[name] = move(value)
        elif name in ("mask", "masks"):
            record[name] = upright_planes(value, orientation)
    if order and "keypoints" in record and swap ^ mirror_x ^ mirror_y:
        record["keypoints"] = record["keypoints"][:, order]
