"""Transforms that cut holes."""

from typing import Any, ClassVar

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    FromZero,
    Span,
    Step,
    Translation,
    UnsupportedError,
    as_one,
    between,
    whole_between,
    written_white,
)
from dali_lab.runtime.geometry.steps import MAX_SIDE
from dali_lab.runtime.graph.distributions import Uniform
from dali_lab.runtime.graph.values import Vector


class _Dropout(Translation):
    moves: ClassVar[bool] = True

    fill: float | tuple[float, ...] | str = 0
    fill_mask: int | None = None

    def covering(self) -> dict[str, Any]:
        if isinstance(self.fill, str):
            raise UnsupportedError(f"fill={self.fill!r} has no counterpart")
        return {
            "fill_value": self.fill,
            "mask_fill": self.fill_mask,
            "white": written_white(self.fill),
            "min_visibility": self._min_visibility,
        }


def _pixels(span: tuple[float, float]) -> Any:
    """A side is rounded down, so the range reaches one past its last whole number."""
    low, high = map(int, span)
    return low if low == high else Uniform(low, high + 1)


class CoarseDropout(_Dropout):
    num_holes_range: Span = (1, 2)
    hole_height_range: Span = (0.1, 0.2)
    hole_width_range: Span = (0.1, 0.2)

    def step(self) -> Step:
        in_pixels = self.hole_height_range[1] >= 1
        sides = map(
            _pixels if in_pixels else between, (self.hole_height_range, self.hole_width_range)
        )
        count = whole_between(self.num_holes_range)
        return T.CoarseDropout(count, *sides, in_pixels=in_pixels, **self.covering())


class GridDropout(_Dropout):
    ratio: float = 0.5
    random_offset: bool = True
    unit_size_range: tuple[int, int] | None = None
    holes_number_xy: tuple[int, int] | None = None
    shift_xy: tuple[int, int] = (0, 0)

    def step(self) -> Step:
        # Despite its name, Albumentations reads holes_number_xy as (rows, columns).
        grid: dict[str, Any] = {"cells": self.holes_number_xy}
        if self.unit_size_range and not self.holes_number_xy:
            low, high = self.unit_size_range
            grid = {"cell_size": whole_between((low, max(low, high - 1)))}
        offset = None if self.random_offset else self.shift_xy[::-1]
        return T.GridDropout(self.ratio, **grid, offset=offset, **self.covering())


class XYMasking(_Dropout):
    num_masks_x: FromZero = (0, 0)
    num_masks_y: FromZero = (0, 0)
    mask_x_length: FromZero = (0, 0)
    mask_y_length: FromZero = (0, 0)

    def step(self) -> Step:
        stripes = [
            (self.num_masks_x, MAX_SIDE, _pixels(self.mask_x_length)),
            (self.num_masks_y, _pixels(self.mask_y_length), MAX_SIDE),
        ]
        steps: list[Step] = [
            T.CoarseDropout(whole_between(count), *sides, in_pixels=True, **self.covering())
            for count, *sides in stripes
            if any(count)
        ]
        return as_one(steps)


class TimeMasking(XYMasking):
    time_mask_param: int = 40

    def step(self) -> Step:
        self.num_masks_x, self.mask_x_length = (0, 1), (0, self.time_mask_param)
        return super().step()


class FrequencyMasking(XYMasking):
    freq_mask_param: int = 30

    def step(self) -> Step:
        self.num_masks_y, self.mask_y_length = (0, 1), (0, self.freq_mask_param)
        return super().step()


class Erasing(_Dropout):
    moves: ClassVar[bool] = False

    scale: Span = (0.02, 0.33)
    ratio: Span = (0.3, 3.3)

    def step(self) -> Step:
        white = self.covering()["white"]
        if self.fill_mask is not None:
            raise UnsupportedError("fill_mask has no counterpart")
        if min(self.ratio) <= 0:
            raise ValueError("ratio must be above 0")
        self.differs("the ratio is log-uniform, and annotations under the hole stay as they are")
        ratio = between((1 / self.ratio[1], 1 / self.ratio[0]))
        value = Vector(*self.fill) if isinstance(self.fill, tuple) else self.fill
        return T.RandomErasing(
            scale=between(self.scale), ratio=ratio, value=value, white=white, p=1
        )
