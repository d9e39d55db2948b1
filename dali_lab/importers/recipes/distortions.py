"""Smooth warps, and erasing."""

import math
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundZero,
    Span,
    Step,
    Translation,
    UnsupportedError,
    between,
    written_white,
)
from dali_lab.importers.recipes.geometry import LINEAR, _Interpolating
from dali_lab.runtime.graph.values import Vector

_NOISE_SPREADS = {"gaussian": 1 / 4.8, "uniform": 1 / math.sqrt(3)}
"""Gaussian noise is divided by its largest value, which for a photo is about 4.8 deviations."""
_APPROXIMATE_WINDOW = 17
_FULL_SHIFT = 1 / 28
"""Above this share of its spacing, `T.Elastic` scales a typical draw down."""


class _Distorting(_Interpolating):
    # The border stays in place, so nothing is filled.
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
        self.differs("normalized=False is ignored", when=not self.normalized)
        return T.GridDistortion(
            self.num_steps, min(round((high - low) / (2 + high + low), 9), 0.95)
        )


class Erasing(Translation):
    scale: Span = (0.02, 0.33)
    ratio: Span = (0.3, 3.3)
    fill: float | tuple[float, ...] | str = 0
    fill_mask: Any = None

    def step(self) -> Step:
        if isinstance(self.fill, str):
            raise UnsupportedError(f"fill={self.fill!r} has no counterpart")
        if self.fill_mask is not None:
            raise UnsupportedError("fill_mask has no counterpart")
        if min(self.ratio) <= 0:
            raise ValueError("ratio must be above 0")
        self.differs("the ratio is log-uniform, and annotations under the hole stay as they are")
        ratio = between((1 / self.ratio[1], 1 / self.ratio[0]))
        value = Vector(*self.fill) if isinstance(self.fill, tuple) else self.fill
        white = written_white(self.fill)
        return T.RandomErasing(
            scale=between(self.scale), ratio=ratio, value=value, white=white, p=1
        )
