"""Tells whether two devices gave the same tensor, up to rounding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_STRAY = 0.04
"""A pixel strays if it is this share of the range beyond all those around its place."""
MOST_STRAYING = 0.005
"""The share of a picture's pixels that may stray."""
MOST_BIAS = 0.012
"""The share of the range by which a channel's mean may differ."""


def as_planes(values: NDArray[Any], layout: str) -> NDArray[Any]:
    """With the height and the width last. Some steps give HWC on one device only."""
    return np.moveaxis(values, -1, -3) if layout.endswith("HWC") else values


def nearby(function: np.ufunc, planes: NDArray[Any]) -> NDArray[Any]:
    """The minimum or the maximum over each pixel and its eight neighbours."""
    wide = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, mode="edge")
    rows = function(function(wide[..., :-2, :], wide[..., 1:-1, :]), wide[..., 2:, :])
    return np.asarray(function(function(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:]))


def difference_between(expected: NDArray[Any], found: NDArray[Any], is_picture: bool) -> str:
    """Describes the difference, or gives empty text if there is none that matters.

    Devices may take either pixel where a centre lies between two, so a pixel is held
    against its neighbours too. A tensor of a higher rank is taken for planes of pixels.
    """
    if expected.shape != found.shape and (expected.size or found.size):
        return f"its shape is {found.shape}, and {expected.shape} on the CPU"
    if not expected.size:
        return ""
    least_range = 32 if is_picture and expected.dtype.kind in "iu" else 0
    expected, found = expected.astype(np.float32), found.astype(np.float32)
    is_finite = np.isfinite(expected)
    if (is_finite != np.isfinite(found)).mean() > MOST_STRAYING:
        return "its values are finite on one device only"
    expected, found = (np.where(is_finite & np.isfinite(x), x, 0) for x in (expected, found))
    span = max(float(np.ptp(expected)), float(np.abs(expected).max()), least_range, 1e-6)
    if expected.ndim < 2:
        gap = np.abs(found - expected).max()
        return f"it differs by {gap:.3g}" if gap > LEAST_STRAY * span else ""
    slack = LEAST_STRAY * span
    strays = np.zeros(expected.shape, bool)
    for one, other in ((expected, found), (found, expected)):
        strays |= other < nearby(np.minimum, one) - slack
        strays |= other > nearby(np.maximum, one) + slack
    if strays.sum() > MOST_STRAYING * strays.size + 4:
        return f"{strays.mean():.1%} of its values are wrong"
    bias = np.abs((found - expected).mean((-2, -1), dtype=float)).max()
    # In a small picture, a few pixels that fall the other way move the mean.
    allowed = MOST_BIAS + 1 / min(expected.shape[-2:])
    if is_picture and bias > allowed * span:
        return f"its mean level is off by {bias:.3g}"
    return ""
