"""Shrinks images on their own device, so that only thumbnails cross to the host."""

from typing import Any


def shrunk(xp: Any, image: Any, layout: str, side: int) -> Any:
    """Means over squares of pixels, in the image's own type. `xp` is NumPy or CuPy."""
    first = layout.index("H")
    height, width = image.shape[first : first + 2]
    factor = min(max(height, width) // side, height, width)
    if factor < 2:
        return image
    rows, columns = height // factor, width // factor
    whole = image[(slice(None),) * first + (slice(rows * factor), slice(columns * factor))]
    squares = (*image.shape[:first], rows, factor, columns, factor, *image.shape[first + 2 :])
    # One axis at a time is several times faster than both at once.
    sums = whole.reshape(squares).sum(axis=first + 1, dtype=xp.float32).sum(axis=first + 2)
    means = sums / factor**2
    return (means if image.dtype.kind == "f" else xp.rint(means)).astype(image.dtype)
