"""Transforms that resize, pad and crop."""

from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundZero,
    Span,
    Step,
    UnsupportedError,
    between,
    drawn,
    size_of,
    truncated,
)
from dali_lab.importers.recipes.geometry import (
    AREA,
    CUBIC,
    LANCZOS,
    LINEAR,
    NEAREST,
    _Filled,
    _Interpolating,
    _Moving,
)
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.graph.distributions import Choice, Uniform

Position = Literal["center", "top_left", "top_right", "bottom_left", "bottom_right", "random"]
_POSITIONS = {
    "center": 0.5, "top_left": 0, "top_right": (0, 1), "bottom_left": (1, 0), "bottom_right": 1,
    "random": (Uniform(0, 1), Uniform(0, 1)),
}  # fmt: skip
_FILTERS = {NEAREST: "INTERP_NN", CUBIC: "INTERP_CUBIC", LANCZOS: "INTERP_LANCZOS3"}


class _Resizing(_Interpolating):
    area_for_downscale: Literal["image", "image_mask"] | None = None

    def filters(self) -> dict[str, Any]:
        self.check_masks()
        averages = self.interpolation == AREA or self.area_for_downscale is not None
        other = averages or self.interpolation != LINEAR
        self.differs("DALI's filter is not quite OpenCV's", when=other)
        return {"interp_type": _FILTERS.get(self.interpolation), "antialias": averages}


class Resize(_Resizing):
    height: PositiveInt
    width: PositiveInt

    def step(self) -> Step:
        return T.Resize((self.height, self.width), **self.filters())


class _MaxSize(_Resizing):
    max_size: PositiveInt | list[PositiveInt] | None = None
    max_size_hw: tuple[PositiveInt | None, PositiveInt | None] | None = None

    def fitted(self, side: str, mode: str) -> Step:
        size: dict[str, Any] = {}
        if self.max_size:
            size = {
                side: Choice(self.max_size) if isinstance(self.max_size, list) else self.max_size
            }
        elif self.max_size_hw and any(self.max_size_hw):
            size = {"size": [each or 0 for each in self.max_size_hw], "mode": mode}
        else:
            raise ValueError("it needs max_size or max_size_hw")
        return T.Resize(**size, subpixel_scale=False, **self.filters())


class LongestMaxSize(_MaxSize):
    def step(self) -> Step:
        return self.fitted("resize_longer", "not_larger")


class SmallestMaxSize(_MaxSize):
    def step(self) -> Step:
        return self.fitted("resize_shorter", "not_smaller")


class RandomScale(_Resizing):
    scale_limit: AroundZero = (-0.1, 0.1)

    def step(self) -> Step:
        scale, filters = between(self.scale_limit, plus=1), self.filters()
        return self.computed(lambda s: T.Resize(math.floor(size_of(s) * scale), **filters)(s))


class Pad(_Filled):
    padding: int | tuple[int, int] | tuple[int, int, int, int] = 0

    def step(self) -> Step:
        return T.Pad(*np.resize(self.padding, 4).tolist(), **self.filling())


class PadIfNeeded(Pad):
    min_height: PositiveInt | None = 1024
    min_width: PositiveInt | None = 1024
    pad_height_divisor: PositiveInt | None = None
    pad_width_divisor: PositiveInt | None = None
    position: Position = "center"

    def step(self) -> Step:
        options = {"position": _POSITIONS[self.position], **self.filling()}
        least = [self.min_height or 1, self.min_width or 1]
        units = [self.pad_height_divisor or 1, self.pad_width_divisor or 1]
        if units == [1, 1]:
            return T.Pad(size=least, **options)
        return self.computed(
            lambda s: T.Pad(size=math.max(math.ceil(size_of(s) / units) * units, least), **options)(
                s
            )
        )


class _Cropping(_Filled):
    pad_if_needed: bool = False
    pad_position: Position = "center"

    def padded(self, size: tuple[int, int], crop: Step) -> Step:
        if not self.pad_if_needed:
            return crop
        pad = T.Pad(size=size, position=_POSITIONS[self.pad_position], **self.filling())
        return T.Compose([pad, crop])


class Crop(_Cropping):
    x_min: int = 0
    y_min: int = 0
    x_max: int = 1024
    y_max: int = 1024

    def step(self) -> Step:
        crop = T.Slice(start=(self.x_min, self.y_min), end=(self.x_max, self.y_max))
        return self.padded((self.y_max, self.x_max), crop)


class CenterCrop(_Cropping):
    height: PositiveInt
    width: PositiveInt

    def step(self) -> Step:
        size = self.height, self.width
        return self.padded(size, T.Crop(size, rounding="truncate"))


class RandomCrop(CenterCrop):
    def step(self) -> Step:
        size = self.height, self.width
        return self.padded(size, T.RandomCrop(size))


class RandomResizedCrop(_Resizing):
    size: tuple[PositiveInt, PositiveInt]
    scale: Span = (0.08, 1)
    ratio: Span = (3 / 4, 4 / 3)

    def step(self) -> Step:
        return T.RandomResizedCrop(
            self.size,
            between(self.scale),
            between(self.ratio),
            sampling="torchvision",
            **self.filters(),
        )


class RandomSizedCrop(_Resizing):
    min_max_height: tuple[PositiveInt, PositiveInt]
    size: tuple[PositiveInt, PositiveInt]
    w2h_ratio: float = 1

    def step(self) -> Step:
        heights = range(min(self.min_max_height), max(self.min_max_height) + 1)
        windows = Choice([(height, int(height * self.w2h_ratio)) for height in heights])
        return T.Compose([T.RandomCrop(windows), T.Resize(self.size, **self.filters())])


class BBoxSafeRandomCrop(_Moving):
    erosion_rate: float = 0

    def step(self) -> Step:
        self.differs("an image without boxes stays whole", when=self.erosion_rate)
        return self.computed(self._crop)

    def _crop(self, sample: Sample) -> Sample:
        """Each edge lies anywhere between the image's and that of the boxes' union."""
        extent, count = size_of(sample)[::-1], sample.boxes.shape()[0]
        # With a row that never wins, a sample with no boxes has something to reduce.
        rows = fn.cat(sample.boxes, np.array([[1e6, 1e6, 0, 0]], np.float32))
        low = fn.reductions.min(rows[:, :2], axes=0) * (count > 0)
        high = fn.reductions.max(rows[:, 2:], axes=0) + extent * (count == 0)
        if self.erosion_rate:
            worn = (high - low) * (count > 1) * (self.erosion_rate / 2)
            low, high = low + worn, high - worn
        before, after = (fn.stack(drawn(Uniform(0, 1)), drawn(Uniform(0, 1))) for _ in range(2))
        start = math.floor(low * before)
        end = math.max(math.floor(high + (extent - high) * after), start + 1)
        return T.Slice(start=start, end=end, out_of_bounds_policy="trim_to_shape")(sample)


class RandomSizedBBoxSafeCrop(BBoxSafeRandomCrop, Resize):
    def step(self) -> Step:
        return T.Compose([BBoxSafeRandomCrop.step(self), Resize.step(self)])


class CropNonEmptyMaskIfExists(_Moving):
    height: PositiveInt
    width: PositiveInt
    ignore_values: list[int] | None = None
    ignore_channels: list[int] | None = None

    def step(self) -> Step:
        if self.ignore_channels:
            raise UnsupportedError("ignore_channels has no counterpart")
        size = self.height, self.width
        return T.CropNonEmptyMask(size, ignore_values=self.ignore_values or None)


class RandomCropFromBorders(_Moving):
    crop_left: float = 0.1
    crop_right: float = 0.1
    crop_top: float = 0.1
    crop_bottom: float = 0.1

    def step(self) -> Step:
        return T.Slice(
            rel_start=[between((0, each)) for each in (self.crop_left, self.crop_top)],
            rel_end=[between((1 - each, 1)) for each in (self.crop_right, self.crop_bottom)],
        )


class CropAndPad(_Filled, _Resizing):
    px: Any = None
    percent: Any = None
    keep_size: bool = True
    sample_independently: bool = True

    def step(self) -> Step:
        given = self.percent if self.px is None else self.px
        if isinstance(given, int | float):
            given = [given] * 4
        if len(given) == 4 and not all(isinstance(each, int | float) for each in given):
            raise UnsupportedError("a range for each side has no counterpart")
        options, filters = self.filling(), self.filters()

        def cut(sample: Sample) -> Sample:
            size, sides = size_of(sample), given
            if len(given) == 2:
                draw = between(given) if self.px is None else Choice(range(*given) or given[:1])
                sides = (
                    [drawn(draw) for _ in range(4)]
                    if self.sample_independently
                    else [drawn(draw)] * 4
                )
            # The top and the left, and then the bottom and the right, in whole pixels.
            before, after = (
                fn.cast(fn.stack(sides[a], sides[b]), dtype="FLOAT") for a, b in ((0, 3), (2, 1))
            )
            if self.px is None:
                before, after = (truncated(each * size) for each in (before, after))
            window = {"start": -before, "end": size + after, "axis_names": "HW"}
            fills = {"fill_values" if k == "fill_value" else k: v for k, v in options.items()}
            sample = T.Slice(**window, out_of_bounds_policy="pad", **fills)(sample)
            return T.Resize(size, **filters)(sample) if self.keep_size else sample

        return self.computed(cut)
