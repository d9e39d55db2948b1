"""The colour of each class, which is the same on every page and at every node."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

PALETTE = (
    "#ffd23f", "#3ee6b0", "#5ec8ff", "#c9a2ff", "#ff9f45", "#a6e85a",
    "#f38bff", "#7f9bff", "#d9c7a3", "#4fd0d8", "#ffffff", "#58b368",
)  # fmt: skip
"""Light enough to carry black text, and to show on a dark photo. Red is kept for lost objects."""
NO_REGION = -1
MOST_REGIONS = 254
"""A palette has 256 places, of which the background and the hatching take one each."""

_LEAST_LUMINANCE = 0.33
"""Black text on such a colour has a contrast of over 7 to 1."""
_STRIPES = 64
"""How many light and dark stripes cross the longer side of a picture."""


@lru_cache(4096)
def colour_of(label: int) -> str:
    """Past the palette, the golden ratio spreads the hues from orange to purple."""
    if 0 <= label < len(PALETTE):
        return PALETTE[label]
    hue = 0.09 + 0.74 * (label * 0.618034 % 1)
    lightness, saturation = ((0.45, 0.9), (0.84, 0.9), (0.6, 0.45), (0.66, 1.0))[label % 4]
    while _luminance(rgb := colorsys.hls_to_rgb(hue, lightness, saturation)) < _LEAST_LUMINANCE:
        lightness += 0.02
    return "#" + bytes(round(255 * level) for level in rgb).hex()


def _luminance(rgb: Sequence[float]) -> float:
    return float(np.power(rgb, 2.2) @ (0.2126, 0.7152, 0.0722))


def region_image(
    regions: np.ndarray, labels: Sequence[int | None], size: tuple[int, int]
) -> Image.Image:
    """The regions in their classes' colours on a transparent ground, at this (width, height).
    The region whose label is None is ignored, and is hatched in white and black."""
    whole = Image.fromarray((regions - NO_REGION).astype(np.uint8))
    places = np.array(whole.resize(size, Image.Resampling.NEAREST))
    if None in labels:
        rows, columns = np.ogrid[: size[1], : size[0]]
        is_dark = (rows + columns) // max(max(size) // _STRIPES, 2) % 2 == 1
        places[is_dark & (places == labels.index(None) - NO_REGION)] = len(labels) - NO_REGION
    colours = ["#ffffff" if label is None else colour_of(label) for label in labels]
    image = Image.fromarray(places)
    image.putpalette(bytes.fromhex("".join(each[1:] for each in ["#000000", *colours, "#000000"])))
    image.info["transparency"] = 0
    return image
