"""Smooth warps."""

import math
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundZero,
    Step,
    UnsupportedError,
    between,
)
from dali_lab.importers.recipes.geometry import LINEAR, _Filled, _Interpolating

_NOISE_SPREADS = {"gaussian": 1 / 4.8, "uniform": 1 / math.sqrt(3)}
"""Gaussian noise is divided by its largest value, which for a photo is about 4.8 deviations."""
_APPROXIMATE_WINDOW = 17
_FULL_SHIFT = 1 / 28
"""Above this share of its spacing, `T.Elastic` scales a typical draw down."""


class _Distorting(_Interpolating):
    # Most of these keep the border in place, and so fill nothing.
    border_mode: int = 0
    fill: Any = 0
    fill_mask: Any = 0
    keypoint_remapping_method: str = "mask"

    def check_filters(self) -> None:
        self.check_masks()
        self.differs("it interpolates linearly", when=self.interpolation != LINEAR)


class ElasticTransform(_Distorting):
    alpha: NonNegativeFloat = 1
    sigma: PositiveFloat = 50
    approximate: bool = False
    same_dxdy: bool = False
    noise_distribution: Literal["gaussian", "uniform"] = "gaussian"

    def step(self) -> Step:
        self.check_filters()
        self.differs("it bends by waves of a like height and width, and keeps the border")
        if self.same_dxdy:
            raise UnsupportedError("same_dxdy=True has no counterpart")
        # Blurring divides the noise's spread by the width over which it averages.
        width = 2 * math.sqrt(math.pi) * self.sigma
        width = min(width, _APPROXIMATE_WINDOW) if self.approximate else width
        shift = self.alpha * _NOISE_SPREADS[self.noise_distribution] / width
        spacing = 1.25 * width
        if shift > spacing * _FULL_SHIFT * 2:
            raise UnsupportedError(
                "it is strong enough to fold the image, which T.Elastic never is"
            )
        self.differs(
            "it shifts less, so that the image cannot fold", when=shift > spacing * _FULL_SHIFT
        )
        return T.Elastic(round(shift, 6), round(spacing, 1))


class GridDistortion(_Distorting):
    num_steps: PositiveInt = 5
    distort_limit: AroundZero = (-0.3, 0.3)
    normalized: bool = True

    def step(self) -> Step:
        self.check_filters()
        low, high = self.distort_limit
        self.differs("the cells are equal and fill the image, whatever its size")
        if not self.normalized:
            raise UnsupportedError("normalized=False has no counterpart")
        return T.GridDistortion(
            self.num_steps, min(round((high - low) / (2 + high + low), 9), 0.95)
        )


class OpticalDistortion(_Filled, _Distorting):
    distort_limit: AroundZero = (-0.05, 0.05)
    mode: Literal["camera", "fisheye"] = "camera"

    def step(self) -> Step:
        self.check_filters()
        shifts = self.mode == "camera"
        self.differs("it is centred, where Albumentations shifts by half a pixel", when=shifts)
        return T.OpticalDistortion(between(self.distort_limit), mode=self.mode, **self.filling())
