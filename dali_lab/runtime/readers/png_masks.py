"""Masks kept as PNG images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.readers.files import PathName, bad_data
from dali_lab.runtime.readers.images import opened_image


def decode_mask(data: bytes, size: tuple[int, int], file: PathName) -> NDArray[Any]:
    """The ids in a palette or grey PNG. DALI's decoder would give the colours."""
    try:
        with opened_image(data, ["PNG"]) as image:
            found = (image.height, image.width)
            ids = np.asarray(image) if found == size else None
    except ValueError:
        raise bad_data(file, "the mask is not a readable PNG") from None
    if ids is None:
        sizes = f"{found[0]}x{found[1]}, and its image {size[0]}x{size[1]}"
        raise bad_data(file, f"the mask is {sizes}")
    if ids.ndim == 3 and (ids[..., :3] != ids[..., :1]).any():
        raise bad_data(
            file, "the mask has colours; save its ids as a palette or grey PNG"
        )
    return ids[..., 0] if ids.ndim == 3 else ids
